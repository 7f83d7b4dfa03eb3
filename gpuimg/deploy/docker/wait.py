"""Waiting until a started service does real work, and saying why when it does not."""

import time

from gpuimg.deploy.docker.prepare import Preparer
from gpuimg.deploy.docker.spec import ContainerSpec
from gpuimg.engine.client import Engine
from gpuimg.errors import GpuimgError
from gpuimg.explain import explain_text
from gpuimg.findings import Finding, Notify
from gpuimg.workload.apps import app_of
from gpuimg.workload.apps.service import Service
from gpuimg.workload.model import url_of

_POLL_SECONDS = 0.25
_PROBE_INSIDE_SECONDS = 5
_NOTE_SECONDS = 15
_LINES_READ = 2000
_LINES_SHOWN = 20


class EndedError(GpuimgError):
    """The container ended before it was ready."""


def wait_until_ready(preparer: Preparer, spec: ContainerSpec, container: str, *, quiet: bool = False) -> None:
    """Wait for an answer, fetch the model and have the app do real work. `quiet` is for a log that is shown already."""
    engine, workload, app = preparer.engine, spec.workload, app_of(spec.workload.profile)
    assert workload.port
    service = Service(url_of(workload.bind, workload.port), workload.profile.health.start_seconds, spec.secrets)
    reachable = _wait_for_answer(engine, spec, container, service, (lambda _: None) if quiet else preparer.notify)
    app.check_log(workload, _log(engine, spec, container))
    if workload.fetch_command and engine.execute_aloud(container, workload.fetch_command):
        _check_running(engine, spec, container)
        raise GpuimgError(f"Cannot fetch the model {workload.model}.", "Check its name, and the container's network.")
    if reachable:
        preparer.show(list(app.prove(workload, service)))
    else:
        cause = f"{workload.name} is up, but {service.url} cannot be reached from here, so it was sent no request."
        fix = "From another machine, use an SSH tunnel." if engine.remote else "Check that it listens on 0.0.0.0."
        preparer.show([Finding("port-unreachable", "info" if engine.remote else "warning", cause, fix)])


def explain_failure(
    preparer: Preparer, spec: ContainerSpec, container: str, error: str = "", *, quiet: bool = False
) -> None:
    """Show the end of its log, unless `quiet`, and the likeliest cause."""
    state = preparer.engine.container(container)
    log = _log(preparer.engine, spec, container)
    if log.strip() and not quiet:
        lines = log.rstrip().split("\n")[-_LINES_SHOWN:]
        preparer.notify("\n".join([f"The end of {spec.workload.name}'s log:", *(f"  {line[:500]}" for line in lines)]))
    if state and state.out_of_memory:
        cause = "The container was killed because the machine ran out of RAM."
        preparer.show([Finding("host-out-of-memory", "error", cause, "Use less, such as with fewer data workers.")])
    else:
        preparer.show(explain_text(f"{log}\n{state.error if state else ''}\n{error}")[:1])


def _wait_for_answer(engine: Engine, spec: ContainerSpec, container: str, service: Service, notify: Notify) -> bool:
    """Wait until the service is up, and return whether this process can reach it."""
    workload, health = spec.workload, spec.workload.profile.health
    probe = workload.fill(health.command)
    started = probed = noted = time.monotonic()
    while True:
        _check_running(engine, spec, container)
        if not engine.remote and service.answers(health.path):
            return True
        now = time.monotonic()
        if now - probed > (1 if engine.remote else _PROBE_INSIDE_SECONDS):
            probed = now
            # A remote service without a probe cannot be asked at all.
            up_inside = _succeeds(engine, container, probe) if probe else engine.remote
            if up_inside:
                return not engine.remote and service.answers(health.path)
        if now - started > health.start_seconds:
            raise GpuimgError(
                f"{workload.name} did not answer {service.url}{health.path} within {health.start_seconds} s.",
                f"Check that it listens on 0.0.0.0:{workload.container_port}, or raise its profile's start_seconds.",
            )
        if now - noted > _NOTE_SECONDS:
            noted = now
            last = _log(engine, spec, container, 1).strip().rpartition("\r")[2]
            notify(f"Waiting for {workload.name} ({now - started:.0f} s). {last[-160:]}".rstrip())
        time.sleep(_POLL_SECONDS)


def _succeeds(engine: Engine, container: str, command: tuple[str, ...]) -> bool:
    try:
        return engine.execute(container, command)[0] == 0
    except GpuimgError:  # It has just ended, which the next look will show.
        return False


def _check_running(engine: Engine, spec: ContainerSpec, container: str) -> None:
    state, name = engine.container(container), spec.workload.name
    if not state:
        raise EndedError(f"{name} was removed before it was ready.")
    if state.state != "running" or state.restarts:
        code = f" with exit code {state.exit_code}" if state.exit_code else ""
        raise EndedError(f"{name} ended{code} before it was ready.")


def _log(engine: Engine, spec: ContainerSpec, container: str, lines: int = _LINES_READ) -> str:
    """Read the end of its log, without its secrets."""
    try:
        text = engine.logs(container, tail=lines)
    except GpuimgError:  # Some logging drivers cannot be read back.
        return ""
    for value in spec.secrets.values():
        text = text.replace(value, "***") if len(value) > 3 else text
    return text
