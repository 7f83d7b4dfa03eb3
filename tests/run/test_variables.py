"""${NAME} in a file's `env`: what Compose makes of it, what a container gets, and where a secret must not show."""

import json
import random

import pytest

from gpuimg.errors import InputError
from gpuimg.text.interpolation import interpolate
from tests.run.conftest import BOX, SAVED

MINE = {"SET": "a $B ${C} $$", "EMPTY": ""}
PLAIN = ["$$", "$${SET}", "$SET.", "${SET}", "${EMPTY}", "text", " ", "$ ", "$1", "$(id)", ":-", '{"a": 1}', "\u00e4"]
OPENINGS = ["${SET:-", "${SET-", "${SET:+", "${SET+", "${SET:?", "${EMPTY:-", "${EMPTY-", "${EMPTY:+", "${EMPTY+"]
OPENINGS += ["${EMPTY?", "${UNSET:-", "${UNSET-", "${UNSET:+", "${UNSET+"]

PASSWORD = "hush/hush {@"  # In a URL, it does not look like a login.
SECRETS = {"DB_PASSWORD": PASSWORD, "PLAIN": PASSWORD, "LISTED": PASSWORD}
FILE = f"""
workloads:
  db:
    image: {BOX}
    profile: torch
    gpus: none
    args: sleep 600
    cluster: {{storage: none}}
    secrets: [LISTED]
    env:
      POSTGRES_PASSWORD: ${{DB_PASSWORD}}
      RENAMED: --login=me:$DB_PASSWORD
      URL: postgres://me:${{PLAIN}}@db/main
      DSN: host=db password=${{PLAIN}}
      FROM_LISTED: ${{UNSET:-${{LISTED}}}}
      LEVEL: ${{UNSET:-info}}
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "gpuimg.yaml").write_text(FILE)
    return tmp_path / "gpuimg.yaml"


def by_compose(machine, templates):
    text = json.dumps({"services": {"one": {"image": BOX, "environment": templates}}})
    return machine.run("docker", "compose", "-p", "one", "-f", "-", "config", "--format=json", input=text, env=MINE)


def random_template(rng, depth=2):
    def piece():
        is_nested = depth and rng.random() < 0.5
        return f"{rng.choice(OPENINGS)}{random_template(rng, depth - 1)}}}" if is_nested else rng.choice(PLAIN)

    return "".join(piece() for _ in range(rng.randint(0, 3)))


def test_values_are_filled_in_as_compose_does(machine):
    rng = random.Random(0)
    templates = {f"V{number}": random_template(rng) for number in range(300)} | {"LAST": "}5$"}
    theirs = json.loads(by_compose(machine, templates).stdout)["services"]["one"]["environment"]
    for name, template in templates.items():
        assert interpolate(template, MINE).text == theirs[name].replace("$$", "$"), template  # It prints them escaped.


@pytest.mark.parametrize("template", ["${}", "${SET", "${1}", "${SET:=a}", "${ SET }", "${EMPTY:?}", "${UNSET?why}"])
def test_what_compose_refuses_is_refused(machine, template):
    assert by_compose(machine, {"ONE": template}).returncode
    with pytest.raises(InputError):
        interpolate(template, MINE)


def test_a_container_gets_the_values_and_stops_without_them(machine, file):
    planned = machine.gpuimg("run", "-f", file, "--dry-run", env=SECRETS, check=True)
    done = machine.gpuimg("run", "-f", file, env=SECRETS, check=True)
    config = machine.inspect("db")["Config"]
    assert {f"POSTGRES_PASSWORD={PASSWORD}", f"URL=postgres://me:{PASSWORD}@db/main", "LEVEL=info"} <= {
        *config.pop("Env")
    }
    assert "hush" not in json.dumps(config) + planned.stdout + planned.stderr + done.stdout + done.stderr

    refused = machine.gpuimg("run", "-f", file)
    assert (refused.returncode, "env.POSTGRES_PASSWORD: DB_PASSWORD is not set" in refused.stderr) == (2, True)
    assert machine.gpuimg("stop", "-f", file, check=True).stdout == "db\n"


@pytest.mark.parametrize(
    "form", ["docker", "podman", "compose", "systemd", "systemd --service=db", "env", "k8s", "helm"]
)
def test_no_format_shows_a_secret_that_was_filled_in(cli, monkeypatch, file, form):
    for name, value in SECRETS.items():
        monkeypatch.setenv(name, value)
    result = cli("generate", *form.split(), "-f", file, *SAVED)
    assert (result.code, "info" in result.out, "hush" in result.out + result.err) == (0, True, False), result.err


def test_an_error_quotes_no_part_of_a_password(cli, file):
    file.write_text(f"workloads: {{db: {{image: {BOX}, env: {{DB_PASSWORD: pa$hush}}}}}}")
    result = cli("generate", "docker", "-f", file, *SAVED)
    assert (result.code, "write $$" in result.err, "hush" in result.err) == (2, True, False)
