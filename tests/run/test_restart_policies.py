"""Which workloads of a file are restarted and which are waited for, under `run` and in each format."""

import pytest
import yaml

from tests.lab.programs import wait_for
from tests.run.conftest import BOX, SAVED
from tests.run.test_formats import generated, verified

SLEEPER = "localhost/sleeper"
POLICIES = f"""
workloads:
  db: {{image: {SLEEPER}}}
  once: {{image: {SLEEPER}, restart: no}}
  job: {{image: {SLEEPER}, args: sleep 600}}
  worker: {{image: {SLEEPER}, args: sleep 600, restart: always}}
  retried: {{image: {SLEEPER}, args: sleep 600, restart: "on-failure:2"}}
"""
DEPENDENT = f"""
workloads:
  migrate: {{profile: torch, gpus: none, image: {BOX}, args: [sh, -c, "sleep 1; exit $CODE"], secrets: [CODE]}}
  app: {{image: {SLEEPER}, depends_on: migrate}}
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "gpuimg.yaml").write_text(POLICIES)
    return tmp_path / "gpuimg.yaml"


@pytest.fixture
def start(cli, machine, file):
    """A function that starts the file's workloads in one of the forms."""
    machine.add_image(SLEEPER, 'CMD ["sleep", "600"]')

    def start(form, **env):
        if form == "run":
            return machine.gpuimg("run", "-f", file, env=env)
        text = generated(cli, form, "-f", file, *SAVED)
        program = ["sh"] if form == "docker" else ["docker", "compose", "-p", "policies", "-f", "-", "up", "--detach"]
        return machine.run(*program, input=text, env=env)

    return start


def policy_of(machine, name):
    return tuple(machine.inspect(name)["HostConfig"]["RestartPolicy"].values())


@pytest.mark.parametrize("form", ["run", "docker", "compose"])
def test_each_container_gets_its_policy(machine, start, form):
    done = start(form)
    assert done.returncode == 0, done.stderr
    assert {name: policy_of(machine, name) for name in machine.names()} == {
        "db": ("unless-stopped", 0),
        "once": ("no", 0),
        "job": ("no", 0),
        "worker": ("always", 0),
        "retried": ("on-failure", 2),
    }


def test_a_database_comes_back_and_a_new_policy_is_a_change(machine, start, file):
    file.write_text(f"workloads: {{db: {{image: {SLEEPER}}}}}")
    start("run")
    machine.run("docker", "exec", "db", "killall", "sleep")
    wait_for(lambda: machine.inspect("db")["RestartCount"] == 1, "the restart")
    file.write_text(f"workloads: {{db: {{image: {SLEEPER}, restart: always}}}}")
    assert ("replaced" in start("run").stdout, policy_of(machine, "db")) == (True, ("always", 0))


@pytest.mark.parametrize("form", ["docker", "compose"])
@pytest.mark.parametrize(("code", "running"), [("0", "app"), ("3", "")])
def test_what_depends_on_a_job_starts_once_that_has_succeeded(machine, start, file, form, code, running):
    file.write_text(DEPENDENT)
    start(form, CODE=code)
    assert machine.docker("ps", "--format", "{{.Names}}") == running


@pytest.mark.parametrize(
    ("name", "restart", "kind"),
    [
        ("db", "always", "Deployment"),
        ("once", None, "Job"),
        ("job", None, "Job"),
        ("worker", "always", "Deployment"),
        ("retried", "on-failure", "Job"),
    ],
)
def test_systemd_and_a_cluster_restart_it_in_the_engines_place(cli, file, name, restart, kind):
    options, unit = ("-f", file, "--name", name, *SAVED), file.with_name("mine.service")
    unit.write_text(generated(cli, "systemd", *options))
    settings = dict(line.split("=", 1) for line in unit.read_text().splitlines() if "=" in line)
    assert (settings.get("Restart"), settings.get("StartLimitBurst")) == (restart, "3" if name == "retried" else None)
    assert "--restart" not in unit.read_text()
    kinds = [yaml.safe_load(generated(cli, form, *options, "--storage=none"))["kind"] for form in ("k8s", "helm")]
    assert kinds == [kind, kind]


def test_a_unit_requires_the_job_that_it_depends_on(cli, file):
    file.write_text(DEPENDENT)
    job, app = (file.with_name(f"gpuimg-{name}.service") for name in ("migrate", "app"))
    job.write_text(generated(cli, "systemd", "-f", file, "--name=migrate", *SAVED))
    app.write_text(generated(cli, "systemd", "-f", file, "--name=app", *SAVED))
    assert "Type: oneshot" in verified(job)
    assert f"Requires: {job.name}" in verified(app)
