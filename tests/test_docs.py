"""The manual says what the product does: its examples run, its links lead somewhere, and its reference is current."""

import re
import shlex
import shutil

import pytest

from scripts.generate_commands import PAGE, commands, generated
from tests.lab.compose import use_compose
from tests.lab.programs import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), ROOT / "helm/gpuimg/README.md"]
COMMANDS = dict(commands())
EXAMPLE = re.compile(r"^(?:    |\$ |)(gpuimg [a-z]+\b.*?)(?: +[#>|] .*)?$", re.MULTILINE)
EXAMPLES = sorted(
    {
        found
        for page in PAGES
        for found in EXAMPLE.findall(page.read_text().replace("\\\n", " "))
        if " ".join(found.split()[:2]) in COMMANDS
    }
)


@pytest.fixture
def example_machine(tmp_path, monkeypatch):
    """A folder with the files that the examples name."""
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for name in ("gpuimg.yaml", "compose.yaml"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    shutil.copytree(ROOT / "tests/image/small_extension", tmp_path / "my-ops")
    (tmp_path / "requirements.txt").write_text("torch\n")
    for name in ("server.txt", "node.txt", "cluster.json"):
        shutil.copy(ROOT / "examples/inventory.json", tmp_path / name)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GPUIMG_INVENTORY", "examples/inventory.json")


def test_the_command_reference_is_current():
    assert PAGE.read_text() == generated(), "run `make generate`"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_an_example_and_help_that_fits(cli, name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    shown = cli(*name.split()[1:], "--help")
    assert shown.code == 0
    assert name in shown.out.partition("Examples:")[2]
    assert "\u2026" not in shown.out


def test_a_flag_means_one_thing_everywhere():
    kinds = {}
    for command in COMMANDS.values():
        for option in command.params:
            for flag in option.opts if option.param_type_name == "option" else ():
                kinds.setdefault(flag, set()).add((max(option.opts, key=len), option.is_flag))
    assert {flag: found for flag, found in kinds.items() if len(found) > 1} == {
        "-f": {("--file", False), ("--follow", True)}  # `logs -f`, as with docker and kubectl
    }


@pytest.mark.parametrize("example", EXAMPLES)
def test_each_example_runs_or_at_least_names_real_options(cli, example, example_machine, tmp_path, monkeypatch):
    words = shlex.split(example)
    own = words[: words.index("--")] if "--" in words else words
    command = COMMANDS.get(" ".join(own[:3])) or COMMANDS[" ".join(own[:2])]
    flags = {flag for option in command.params for flag in (*option.opts, *option.secondary_opts)}
    assert {word.partition("=")[0] for word in own if re.match(r"--?[a-z]", word)} <= flags | {"--help"}

    if "-f compose.yaml" in example:
        use_compose(tmp_path / "docker", monkeypatch)
    needs_more = {"--cluster", "--slurm", "--watch"} & set(words) or "--image train.sif" in example
    if words[1] in ("render", "generate", "build", "gpus") and not needs_more:
        done = cli(*words[1:], *(["--dry-run"] if words[1] == "build" else []))
        assert done.code == 0, done.err


def test_the_readme_shows_real_output(cli, example_machine):
    shown = re.findall(r"^\$ gpuimg (.*)\n((?:(?!\$ |```).*\n)*)", PAGES[0].read_text(), re.MULTILINE)
    assert len(shown) >= 2
    for command, output in shown:
        start, _, _ = output.partition("  ...")
        assert cli(*shlex.split(command)).out.startswith(start.rstrip("\n"))


def test_the_home_server_that_is_shown_is_the_example_and_works(cli, example_machine):
    page = (ROOT / "docs/home-server.md").read_text()
    assert f"```yaml\n{(ROOT / 'examples/home-server.yaml').read_text()}```" in page
    assert cli("generate", "compose", "-f", "examples/home-server.yaml").code == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
