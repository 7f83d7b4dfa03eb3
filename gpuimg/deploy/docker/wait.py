"""Waiting until a started service does real work or a job succeeds, and saying why when it does not."""

import re
import time
from concurrent import futures
from dataclasses import replace

from gpuimg.deploy.docker.site import EngineSite
from gpuimg.deploy.docker.spec import ContainerSpec
from gpuimg.deploy.docker.start_limit import StartLimit
from gpuimg.engine.client import Container, Engine
from gpuimg.errors import GpuimgError
from gpuimg.explain import explain_text
from gpuimg.findings import Finding, Notify
from gpuimg.text.sizes import MIB
from gpuimg.workload.apps import app_of
from gpuimg.workload.apps.service import Service
from gpuimg.workload.model import url_of

_POLL_SECONDS = 0.25
_PROBE_INSIDE_SECONDS = 5
_NOTE_SECONDS = 15
_SETTLE_SECONDS = 2
_LISTEN_SECONDS = 60
_LINES_READ = 2000
_LINES_SHOWN = 20
_REQUEST_LINE = re.compile(r"\b(?:GET|HEAD)\b")
_RECEIVED_BYTES = re.compile(r"^ *(?!lo:)\S+: *([0-9]+)", re.MULTILINE)  # in /proc/net/dev
# A listening socket in /proc/net/tcp, except on loopback, where the engine's own DNS listens.
_LISTENER = re.compile(r"^ *[0-9]+: (?![0-9A-F]{6}7F:)\S+ \S+ 0A ", re.MULTILINE)


class EndedError(GpuimgError):
    """The container ended before it was ready."""


def wait_until_ready(site: EngineSite, spec: ContainerSpec, container: str, *, quiet: bool = False) -> None:
    """Wait until a service answers, fetch its model, and send it a test request. `quiet` hides the progress notes."""
    engine = site.engine
    workload = spec.workload
    app = app_of(spec.workload.profile)
    if not workload.port:
        _confirm_gpus(engine, spec, container)
        time.sleep(_SETTLE_SECONDS)  # It has no port to probe, but a bad setting ends most apps at once.
        _check_running(engine, spec, container)
        return
    service = Service(url_of(workload.bind, workload.port), workload.profile.health.start_seconds, spec.secrets)
    limit = StartLimit(workload.name, workload.profile.health.start_seconds, site.timeout)
    _confirm_gpus(engine, spec, container)
    notify = (lambda _: None) if quiet else site.notify
    reachable = _wait_for_answer(engine, spec, container, service, limit, notify)
    started = _check_running(engine, spec, container).started  # Its log also holds the runs before a restart.
    site.show(list(app.check_log(workload, _log(engine, spec, container, since=started))))
    if workload.fetch_command:
        _fetch_model(engine, spec, container, limit)
    if reachable:
        limit.check_timeout()
        service = replace(service, seconds=limit.seconds_left or service.seconds)
        site.show(list(app.prove(workload, service)))
    else:
        cause = f"{workload.name} is up, but {service.url} cannot be reached from here, so it was sent no request."
        fix = "From another machine, use an SSH tunnel." if engine.remote else "Check that it listens on 0.0.0.0."
        site.show([Finding("port-unreachable", "info" if engine.remote else "warning", cause, fix)])


def wait_until_listening(site: EngineSite, spec: ContainerSpec, container: Container) -> None:
    """Wait until a service with no published port, such as a database, listens, if its image exposes a port."""
    engine = site.engine
    image = site.engine.image(container.image_id)
    deadline = time.monotonic() + _LISTEN_SECONDS  # A worker may share a server's image, and never listen.
    while image and image.exposes_ports and time.monotonic() < deadline:
        _check_running(engine, spec, container.id)
        sockets = _execute(engine, container.id, ("cat", "/proc/net/tcp", "/proc/net/tcp6"))[1]
        if "local_address" not in sockets or _LISTENER.search(sockets):  # An image may have no cat.
            return
        time.sleep(_POLL_SECONDS)


def wait_for_success(site: EngineSite, job: ContainerSpec, container: str, dependent: str) -> None:
    """Wait for the end of a job that `dependent` depends on, and raise unless it succeeded."""
    engine, name = site.engine, job.workload.name
    state = engine.container(container)
    if state and state.active:
        site.notify(f"{dependent} starts when {name} has succeeded. See `gpuimg logs {name} --follow`.")
    while state and state.active:
        time.sleep(_POLL_SECONDS)
        state = engine.container(container)
    if not state:
        raise GpuimgError(f"{dependent} was not started, because {name} was removed before its end.")
    if state.exit_code:
        explain_failure(site, job, container)
        problem = f"{dependent} was not started, because {name} failed with exit code {state.exit_code}."
        raise GpuimgError(problem, f"See `gpuimg logs {name}`. The same command runs it again.")


def explain_failure(
    site: EngineSite, spec: ContainerSpec, container: str, error: str = "", *, quiet: bool = False
) -> None:
    """Show a failed container's likeliest cause and, unless `quiet`, the end of its log."""
    state = site.engine.container(container)
    log = _log(site.engine, spec, container)
    if log.strip() and not quiet:
        lines = log.rstrip().split("\n")[-_LINES_SHOWN:]
        site.notify("\n".join([f"The end of {spec.workload.name}'s log:", *(f"  {line[:500]}" for line in lines)]))
    if state and state.out_of_memory:
        cause = "The container was killed because the machine ran out of RAM."
        site.show([Finding("host-out-of-memory", "error", cause, "Use less, such as with fewer data workers.")])
    else:
        intended = () if spec.workload.gpus else app_of(spec.workload.profile).cpu_findings
        findings = explain_text(f"{log}\n{state.error if state else ''}\n{error}")
        site.show([finding for finding in findings if finding.id not in intended][:1])


def _confirm_gpus(engine: Engine, spec: ContainerSpec, container: str) -> None:
    """Check that a new container sees exactly its GPUs, before it loads a model onto another's."""
    workload = spec.workload
    if not workload.gpus or _execute(engine, container, ("sh", "-c", workload.gpu_probe))[0] != 1:
        return
    listed = _execute(engine, container, ("nvidia-smi", "-L"))[1].strip()
    _check_running(engine, spec, container)
    raise GpuimgError(
        f"{workload.name} was to get exactly {', '.join(workload.uuids)}, but nvidia-smi in it says:\n{listed}",
        "Run `gpuimg doctor` on the engine's machine. If its CDI spec is stale, write it again or use --via runtime.",
    )


def _fetch_model(engine: Engine, spec: ContainerSpec, container: str, limit: StartLimit) -> None:
    workload = spec.workload
    pool = futures.ThreadPoolExecutor(1)
    fetching = pool.submit(engine.execute_to_stderr, container, workload.fetch_command)
    pool.shutdown(wait=False)  # After a timeout, the fetch ends with the container.
    if not futures.wait([fetching], limit.seconds_left).done:
        raise limit.timed_out()
    if fetching.result():
        _check_running(engine, spec, container)
        raise GpuimgError(f"Cannot fetch the model {workload.model}.", "Check its name, and the container's network.")


def _wait_for_answer(
    engine: Engine, spec: ContainerSpec, container: str, service: Service, limit: StartLimit, notify: Notify
) -> bool:
    """Wait until the service is up, and return whether this process can reach it."""
    workload, health = spec.workload, spec.workload.profile.health
    probe = workload.fill(health.command)
    probed = noted = time.monotonic()
    while True:
        _check_running(engine, spec, container)
        if not engine.remote and service.answers(health.path):
            return True
        now = time.monotonic()
        if now - probed > (1 if engine.remote else _PROBE_INSIDE_SECONDS):
            probed = now
            # A remote service with no probe cannot be checked, so it counts as up.
            up_inside = _execute(engine, container, probe)[0] == 0 if probe else engine.remote
            if up_inside:
                return not engine.remote and service.answers(health.path)
        limit.check_timeout()
        if limit.has_stalled(lambda: _progress(engine, spec, container)):
            raise GpuimgError(
                f"{workload.name} did not answer {service.url}{health.path} within {health.start_seconds} s.",
                f"Check that it listens on 0.0.0.0:{workload.container_port}, or give it longer with --timeout.",
            )
        if now - noted > _NOTE_SECONDS:
            noted = now
            last = _log(engine, spec, container, 1).strip().rpartition("\r")[2]
            notify(f"Waiting for {workload.name} ({limit.waited:.0f} s). {last[-160:]}".rstrip())
        time.sleep(_POLL_SECONDS)


def _progress(engine: Engine, spec: ContainerSpec, container: str) -> tuple[list[str], int]:
    """Return signs of progress: the last log line that is not about a probe, and the amount downloaded."""
    lines = [line for line in _log(engine, spec, container).splitlines() if not _REQUEST_LINE.search(line)]
    counters = _RECEIVED_BYTES.findall(_execute(engine, container, ("cat", "/proc/net/dev"))[1])
    return lines[-1:], sum(map(int, counters)) // (16 * MIB)  # Rounding hides the probes' own traffic.


def _execute(engine: Engine, container: str, command: tuple[str, ...]) -> tuple[int | None, str]:
    try:
        return engine.execute(container, command)
    except GpuimgError:  # The container has just ended, which the next check will report.
        return None, ""


def _check_running(engine: Engine, spec: ContainerSpec, container: str) -> Container:
    state = engine.container(container)
    name = spec.workload.name
    if not state:
        raise EndedError(f"{name} was removed before it was ready.")
    if state.state != "running" or state.restarts:
        code = f" with exit code {state.exit_code}" if state.exit_code else ""
        fix = "" if spec.workload.port else "If it is a job that is meant to end, give it `restart: no`."
        raise EndedError(f"{name} ended{code} before it was ready.", fix)
    return state


def _log(engine: Engine, spec: ContainerSpec, container: str, lines: int = _LINES_READ, since: float = 0) -> str:
    """Read the end of a container's log, with its secrets masked."""
    try:
        text = engine.logs(container, tail=lines, since=since)
    except GpuimgError:  # Some logging drivers cannot be read back.
        return ""
    for value in spec.secrets.values():
        text = text.replace(value, "***") if len(value) > 3 else text
    return text
