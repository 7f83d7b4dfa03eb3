"""What users of Docker, Compose, kubectl, Helm and nvidia-smi type from habit, and what to make of it."""

import re
from collections.abc import Iterator
from typing import NamedTuple


class Habit(NamedTuple):
    """One with neither `means` nor `advice` asks for what happens anyway, and is passed over."""

    commands: str  # empty for every command that has no such flag
    typed: str  # a pattern of a flag or a command's name, or of FLAG=VALUE
    means: str = ""  # gpuimg's word for it
    advice: str = ""  # if it has no meaning here. It may use the pattern's groups

    @property
    def has_value(self) -> bool:
        return "=" in self.typed


# A container in the foreground gets the terminal and is removed at its end, with or without these.
ONLY_IN_THE_FOREGROUND = "-i|-t|--interactive|--tty|--rm"
_FOR_THE_ENGINE = "--(add-host|cap-add|cap-drop|cpus|device|dns|entrypoint|hostname|ipc|label|memory|mount|ulimit)"
_OWN_DOCKERFILE = "gpuimg writes its own Dockerfile. Name the project's folder instead, as in: gpuimg build ."
_WORKLOADS = "run deploy generate"

# The first match counts.
HABITS = (
    Habit("gpuimg", "version", "--version"),
    Habit("gpuimg", "-v", advice="Use --version or --verbose."),
    Habit("gpuimg", "rm|down|delete|kill|uninstall", advice="Use `gpuimg stop NAME`, or `gpuimg stop -f FILE`."),
    Habit("gpuimg", "up|compose", advice="Use `gpuimg run -f gpuimg.yaml`, or `gpuimg generate compose`."),
    Habit("gpuimg", "apply|install|upgrade", advice="Use `gpuimg deploy`."),
    Habit("gpuimg", "start|create|pull", advice="`gpuimg run` pulls and starts. For a stopped one: `gpuimg restart`."),
    Habit("gpuimg", "ls|list|get|status|describe", advice="Use `gpuimg ps`, `gpuimg images` or `gpuimg gpus`."),
    Habit("gpuimg", "top|stats|smi|-L", advice="Use `gpuimg gpus`."),
    Habit("gpuimg", "rmi|prune", advice="Use `gpuimg images --prune`."),
    Habit("gpuimg", "push|tag", advice="Use `gpuimg build --tag NAME --push`."),
    Habit("gpuimg", "attach", advice="Use `gpuimg logs -f` or `gpuimg shell`."),
    Habit("gpuimg", "-f|--file|-n|--namespace|--context", advice="Put it after the command's name."),
    Habit("", "--gpus=([0-9]+)", advice=r"For that many GPUs, use --gpu auto:\1. For that index, use --gpu \1."),
    Habit("", "--gpus", "--gpu"),
    Habit("", "(-o|--output|--format)=json", "--json"),
    Habit("", "-o", "--output"),
    Habit("", "-u", "--user"),
    Habit("", "-a", "--all"),
    Habit("", "--publish", "--port"),
    Habit("", "--net", "--network"),
    Habit("", "--kube-context", "--context"),
    Habit("", "--filename", "--file"),
    Habit("", "--kubeconfig", advice="Set KUBECONFIG instead."),
    Habit("run shell", ONLY_IN_THE_FOREGROUND),
    Habit("run deploy", "--pull=always", "--pull"),
    Habit(_WORKLOADS, "--pull=(always|missing|never)", advice="Give --pull alone to pull again, or leave it out."),
    Habit("run", "--runtime|--privileged", advice="Choose the GPUs with --gpu, and their route with --via."),
    Habit("run", "-m", advice="For a model, use --model. For a memory limit, use --engine-arg=--memory=SIZE."),
    Habit("run", _FOR_THE_ENGINE, advice=r"Pass it to the engine: --engine-arg=\g<0>=VALUE"),
    Habit(_WORKLOADS, "--env-file", advice="Export the file's variables, and name each with -e NAME."),
    Habit("exec", "-i|-t", advice="exec runs a process on the host. For a container, use `gpuimg shell NAME`."),
    Habit("build", "(-f|--file)=.*(?i:docker|container)file[^/]*(?<!ml)", advice=_OWN_DOCKERFILE),
    Habit("build", "--no-cache", advice="Empty the cache with `docker builder prune`, or see --as-of now."),
    Habit("build", "--build-arg", advice="For a variable of the compile, use --build-var."),
    Habit("build", "--load|--rm", advice="Leave it out. Without --push, the image goes to your engine."),
    Habit("deploy", "--dry-run=(client|server)", "--dry-run"),
    Habit("deploy", "--wait|--install", advice="Leave it out: deploy installs or updates, and then waits."),
    Habit("deploy", "--set|--values", advice='Those are for Helm: helm install NAME "$(gpuimg chart)" --set ...'),
    Habit("ps", "-a|--all"),
    Habit("ps logs stop", "-A|--all-namespaces", advice="Name one namespace with -n."),
    Habit("ps logs", "-n=[0-9]+", advice="For the last lines, use `logs --tail`. For a namespace, use --namespace."),
    Habit("logs", "--tail=(all|-1)"),
    Habit("logs", "-t|--timestamps|--since|--until", advice="Use --tail, or ask `docker logs` or `kubectl logs`."),
    Habit("stop", "-t|--time|--timeout|--force", advice="Leave it out. Each workload has its own time to end."),
    Habit("stop", "-v|--volumes", advice="Volumes always stay. `gpuimg images` lists them for `docker volume rm`."),
    Habit("gpus", "-L|--list-gpus"),
    Habit("gpus", "-l|--loop|-w", advice="Use --watch."),
    Habit("gpus", "-q|--query(-[a-z-]+)?|-i|--id|-x", advice="Use --json, which has every field of every GPU."),
    Habit("gpus ps images inspect", "-o|--output|--format|-f|--filter", advice="Use --json, and filter it with jq."),
)


def habits_for(command: str, flag: str, value: str | None, *, is_known: bool) -> Iterator[Habit]:
    """Yield the habits that a flag fits, with their advice filled in. `value` is the word that may be its value."""
    for habit in HABITS:
        applies = command in habit.commands.split() if habit.commands else not is_known
        typed = f"{flag}={value}" if habit.has_value else flag
        if applies and (match := re.fullmatch(habit.typed, typed)):
            yield habit._replace(advice=match.expand(habit.advice))
