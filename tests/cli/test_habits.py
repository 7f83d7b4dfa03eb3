"""What people type from habit either works or gets advice, and is never taken for something else."""

import shlex

import pytest
from typer.main import get_command

from gpuimg.cli.habits import HABITS
from gpuimg.cli.main import NAMES, make_app
from gpuimg.cli.words import read_command_line
from tests.lab.programs import ROOT

APP = get_command(make_app(NAMES))


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("version", "--version"),
        ("-V", "--version"),
        ("help run", "run --help"),
        ("run -it --rm --gpus all torch bash", "run --gpu=all torch bash"),
        (
            "run --gpus=device=0,1 -u0:0 --publish 80 --net host a",
            "run --gpu=device=0,1 --user=0:0 --port=80 --network=host a",
        ),
        ("run -dp80 -e=A=1 -eB=2 --pull always vllm", "run --detach --port=80 --env=A=1 --env=B=2 --pull vllm"),
        ("run --engine-arg --rm -e -it torch -- rm -it --rm", "run --engine-arg=--rm --env=-it torch -- rm -it --rm"),
        ("exec --gpu 0 python -i a.py --gpus 2 --verbose", "exec --gpu=0 python -i a.py --gpus 2 --verbose"),
        ("shell -it chat -- sh", "shell chat -- sh"),
        ("build -t a -o a.tar . --verbose", "build --tag=a --output=a.tar ."),
        ("build -f dockerfiles.yaml", "build --file=dockerfiles.yaml"),
        ("render -o json", "render --output=json"),
        ("bench cifar10 -o json", "bench cifar10 --output=json"),
        ("ps -aq", "ps --quiet"),
        ("ps -o json -n lab", "ps --json --namespace=lab"),
        ("gpus -L -ojson", "gpus --json"),
        ("inspect - --format=json", "inspect - --json"),
        ("logs -f --tail all chat", "logs --follow chat"),
        ("logs --namespace 50 --tail 5", "logs --namespace=50 --tail=5"),
        ("stop -a", "stop --all"),
        ("deploy --dry-run=client --kube-context c vllm", "deploy --dry-run --context=c vllm"),
    ],
)
def test_a_habit_with_a_true_meaning_gets_it(typed, meant):
    assert read_command_line(APP, shlex.split(typed)).words == shlex.split(meant)


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("rm chat", "gpuimg stop NAME"),
        ("up -d", "gpuimg run -f"),
        ("biuld", "Did you mean build?"),
        ("-n lab ps", "after the command's name"),
        ("run --gpus 2 torch", "--gpu auto:2. For that index, use --gpu 2"),
        ("run -itd --gpu 0 torch", "-i is for a container in the foreground"),
        ("run --rm -f gpuimg.yaml", "`gpuimg stop` removes it"),
        ("run --rm=false torch", "takes no value"),
        ("run --gpu 0 torch --pull never", "does not take --pull never"),
        ("run --ipc host torch", "--engine-arg=--ipc=VALUE"),
        ("run --env-file .env torch", "-e NAME"),
        ("run --gpu 0 vllm --max-model-len 4096", "An option for the app goes after --"),
        ("run --modle a vllm", "Did you mean --model?"),
        ("run --gpu 0 torch python -i a.py", "whose options follow 'python'"),
        ("deploy --gpu 0 torch python a.py -n 5", "whose options follow 'python'"),
        ("generate docker --gpu 0 torch python a.py --model a", "whose options follow 'python'"),
        ("shell chat df -h", "whose options follow 'df'"),
        ("deploy -name chat vllm", "Write --name"),
        ("exec -it chat bash", "gpuimg shell NAME"),
        ("build -f Dockerfile.gpu .", "writes its own Dockerfile"),
        ("build --no-cache", "docker builder prune"),
        ("logs -n 50 chat", "--tail"),
        ("logs -fn50 chat", "--tail"),
        ("ps -o wide", "--json"),
        ("stop -v chat", "Volumes always stay"),
        ("gpus -l 1", "--watch"),
        ("gpus --query-gpu=uuid --format=csv", "--json"),
    ],
)
def test_any_other_gets_the_next_step(cli, typed, said):
    result = cli(*shlex.split(typed))
    assert (result.code, result.out) == (2, "")
    assert said in result.err


def test_dockers_spelling_gives_the_same_container(cli):
    common = ["generate", "docker", "vllm", "--inventory", ROOT / "examples/inventory.json"]
    own = cli(*common, "--gpu", "0", "--user", "7:7", "--port", "81:8000")
    assert own.code == 0
    assert cli(*common, "--gpus", '"device=0"', "-u", "7:7", "--publish", "81:8000") == own


def test_every_habit_names_real_commands_and_options():
    commands = {"gpuimg": APP, **APP.commands}
    for habit in HABITS:
        named = [commands[name] for name in habit.commands.split()] or commands.values()
        assert habit.means in {"", *(flag for command in named for option in command.params for flag in option.opts)}
