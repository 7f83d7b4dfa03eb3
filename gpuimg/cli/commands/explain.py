import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Annotated

from typer import Argument, Option

from gpuimg.cli import options
from gpuimg.cli.options.cluster import KubeContext, Namespace
from gpuimg.cli.views import note, print_findings, print_json
from gpuimg.cluster import connect
from gpuimg.engine.client import Engine
from gpuimg.errors import InputError
from gpuimg.explain import explain_pieces, sources
from gpuimg.findings import Finding

Logs = Annotated[
    list[str] | None, Argument(metavar="LOG", help="Log files, plain or gzipped. By default, standard input.")
]
ContainerName = Annotated[str | None, Option("--container", metavar="NAME", help="Read a container's state and log.")]
Pod = Annotated[
    str | None, Option("--pod", metavar="NAME", help="Read the events and logs of a pod, or of a deployed workload.")
]


def command(
    logs: Logs = None,
    container: ContainerName = None,
    pod: Pod = None,
    context: KubeContext = None,
    namespace: Namespace = None,
    as_json: options.Json = False,
) -> None:
    """Name the causes of the failure in a log, the most likely first. Each comes with its evidence and a fix.

    Examples:

        gpuimg explain train.log
        python train.py 2>&1 | gpuimg explain
        sudo dmesg | gpuimg explain
        gpuimg explain --container vllm
        gpuimg explain --pod chat --namespace models
    """
    if sum(given is not None for given in (logs or None, container, pod)) > 1:
        raise InputError("More than one of LOG, --container and --pod is given.", "Give one of them.")
    if (context or namespace) and pod is None:
        raise InputError("--context and --namespace only say where a pod is.", "Add --pod NAME, or leave them out.")
    if "" in (container, pod):
        raise InputError("The name after --container or --pod is empty.", "Check the variable that should hold it.")
    causes, pieces = sources.from_pod(connect(context, namespace), pod) if pod else ([], _read(logs, container))
    log = _Log(pieces)
    explanation = explain_pieces(log)
    findings, unrecognised = [*causes, *explanation.findings], explanation.unrecognised
    if as_json:
        print_json({"findings": [finding.to_json() for finding in findings], "unrecognised": unrecognised or None})
    elif unrecognised:
        fix = "It matches no known failure. `gpuimg doctor` checks the machine itself."
        error = Finding("unrecognised", "error", "gpuimg does not recognise this error.", fix, unrecognised)
        print_findings([error, *findings], as_result=True)
    elif findings:
        print_findings(findings, as_result=True)
    elif log.blank:
        print("The log is empty. Programs write their errors to standard error, which a pipe gets only after 2>&1.")
    else:
        print("gpuimg recognises no known failure in this log. `gpuimg doctor` checks the machine itself.")


def _read(logs: list[str] | None, container: str | None) -> Iterable[bytes]:
    if container:
        return sources.from_container(Engine.connect(), container)
    if not logs and sys.stdin.isatty():
        note("Paste the log, then press Ctrl-D.")
    return chain.from_iterable(map(sources.from_file, logs or [sources.STANDARD_INPUT]))


class _Log:
    """A log's pieces. Once they are read, `blank` tells whether they held no text."""

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._pieces = pieces
        self.blank = True

    def __iter__(self) -> Iterator[bytes]:
        for piece in self._pieces:
            self.blank = self.blank and not piece.strip()
            yield piece
