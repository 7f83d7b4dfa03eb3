"""From what was asked for to a checked container that an engine is ready to create."""

import errno
import hashlib
import json
import os
import socket
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gpuimg import labels
from gpuimg.deploy.docker import arguments, containers
from gpuimg.deploy.docker.gpu_routes import EngineRoute, EngineSetup, check_route
from gpuimg.deploy.image_checks import check_image
from gpuimg.engine.cdi import cdi_devices
from gpuimg.engine.client import Container, Engine, Image, NoEngineError
from gpuimg.errors import GpuimgError, InputError
from gpuimg.findings import Finding
from gpuimg.gpus.inventory import inventory_files, load_inventory, load_inventory_if_any
from gpuimg.gpus.model import Gpu, Inventory, NoDriverError, clean_uuid
from gpuimg.gpus.picking import Needs
from gpuimg.gpus.selectors import Selector
from gpuimg.kernels import inspect_image, judge
from gpuimg.profiles.flags import flags_in
from gpuimg.profiles.model import LOCAL_REPOSITORY
from gpuimg.profiles.options import Options
from gpuimg.profiles.workloads_file import Resolver, WorkloadRequest
from gpuimg.workload import preflight
from gpuimg.workload.making import make_workload
from gpuimg.workload.model import Workload
from gpuimg.workload.official import official_objection


def connect(check_input: Callable[[Resolver], object], inventories: Sequence[Path] | None) -> Engine:
    """The engine. If there is none, a mistake that `check_input` finds is the more useful error."""
    try:
        return Engine.connect()
    except NoEngineError:
        known = load_inventory_if_any(inventories)
        check_input(lambda one: one.selector.resolve(known) if known else None)
        raise


@dataclass(frozen=True)
class ContainerSpec:
    workload: Workload
    target: EngineSetup

    @property
    def secrets(self) -> dict[str, str]:
        """Those that have a value."""
        given: Mapping[str, str] = os.environ | dict(self.workload.secret_values)
        return {name: given[name] for name in self.workload.secrets if name in given}

    @property
    def arguments(self) -> list[str]:
        """For `create` or `run`, after the options that say how it is attached."""
        own = ["--name", self.workload.name, "--label", f"{labels.SETTINGS}={self._digest}"]
        return own + arguments.arguments(self.workload, self.target)

    def made(self, existing: Container, image: Image | None) -> bool:
        """Whether a container is what this plan would create. A secret that is not set just now is no change."""
        same_secrets = all(existing.env.get(name) == value for name, value in self.secrets.items())
        same_image = not image or image.id.removeprefix("sha256:") == existing.image_id.removeprefix("sha256:")
        return existing.labels.get(labels.SETTINGS) == self._digest and same_secrets and same_image

    @property
    def _digest(self) -> str:
        settings = [arguments.arguments(self.workload, self.target), self.workload.fetch_command]
        return hashlib.sha256(json.dumps(settings).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Preparer:
    """An engine, with the options that hold for every workload of one command."""

    engine: Engine
    notify: Callable[[str], None]
    show: Callable[[Sequence[Finding]], None]
    inventories: Sequence[Path] | None = None
    route: EngineRoute | None = None
    force: bool = False

    def inventory(self, selector: Selector) -> Inventory:
        """The engine's GPUs. This machine's driver is asked only if the engine is on this machine."""
        problem = f"The engine at {self.engine.host} may be on another machine, and does not list its GPUs."
        if inventory_files(self.inventories) or not self.engine.remote:
            try:
                return load_inventory(self.inventories)
            except NoDriverError as error:
                problem = error.problem
        if listed := [Gpu(uuid) for name in cdi_devices(self.engine) or () if (uuid := clean_uuid(name))]:
            return Inventory(tuple(listed), "the engine's CDI specs")
        if (unchecked := selector.without_inventory()) is not None:
            return Inventory(unchecked)
        raise InputError(
            f"Cannot tell which GPU {str(selector)!r} is. {problem}",
            "Give full UUIDs, or save that machine's `nvidia-smi -L` and pass the file with --inventory.",
        )

    def needs(self, wanted: WorkloadRequest) -> Needs:
        """With these, `auto` passes over a GPU that the image cannot serve."""
        if wanted.selector.kind != "auto" or self.force:
            return wanted.needs
        if not (name := wanted.options.image):

            def objection(gpu: Gpu) -> str | None:
                reason = official_objection(wanted.profile, gpu, self.engine.architecture)
                return reason if reason and not self._built(wanted, [gpu]) else None

            return wanted.needs_with(objection)
        if not self.engine.image(name):
            self._pull(name)
        report = inspect_image(self.engine, name, self.notify)

        def lacks_kernels(gpu: Gpu) -> str | None:
            missing = gpu.arch and judge(report, gpu.arch, gpu.driver).verdict == "missing"
            return f"cannot run the kernels in {name}" if missing else None

        return wanted.needs_with(lacks_kernels)

    def plan(self, wanted: WorkloadRequest, gpus: Sequence[Gpu]) -> ContainerSpec:
        """Nothing is pulled, built or changed."""
        options: Options = replace(wanted.options, image=wanted.options.image or self._built(wanted, gpus))
        workload = make_workload(wanted.profile, gpus, options, local=not self.engine.remote)
        return ContainerSpec(workload, EngineSetup.of(self.engine, workload.uuids, self.route))

    def check(self, plan: ContainerSpec, *, leaving: Collection[Container] = ()) -> list[Finding]:
        """All that can be checked without the image. The ports of those `leaving` count as free."""
        workload = plan.workload
        return [
            *preflight.check(workload, cpu=self.engine.architecture, online=True),
            *check_route(self.engine, plan.target, workload.uuids),
            *self._check_port(workload, leaving),
            *self._check_wsl(plan),
            *_check_secrets(plan),
        ]

    def prepare(
        self, wanted: Sequence[WorkloadRequest], plans: Sequence[ContainerSpec], *, leaving: Collection[Container] = ()
    ) -> list[ContainerSpec]:
        """Check them all, get their images, check those, and make their folders. No container is touched."""
        self._enforce([finding for plan in plans for finding in self.check(plan, leaving=leaving)])
        for plan in plans if not self.engine.remote else ():
            _check_folders(plan.workload)
        ready = [self._with_image(one, plan) for one, plan in zip(wanted, plans, strict=True)]
        self._enforce([finding for plan in ready for finding in self._check_image(plan)])
        for plan in ready if not self.engine.remote else ():
            _make_folders(plan.workload)
        return ready

    def image(self, plan: ContainerSpec) -> Image | None:
        return self.engine.image(arguments.image_name(plan.workload, plan.target))

    def _enforce(self, findings: list[Finding]) -> None:
        preflight.enforce(dict.fromkeys(findings), self.show, force=self.force)

    def _built(self, wanted: WorkloadRequest, gpus: Sequence[Gpu]) -> str | None:
        from gpuimg.image.ensure import built_image

        return built_image(wanted.profile, gpus, self.engine)

    def _with_image(self, wanted: WorkloadRequest, plan: ContainerSpec) -> ContainerSpec:
        workload = plan.workload
        if not wanted.options.image and workload.image == workload.profile.local_image:
            from gpuimg.image.ensure import ensure_image

            # One from plain `docker build` has no record of its kernels, and is checked like any other image.
            if (latest := self.image(plan)) and (self.force or labels.KERNELS not in latest.labels):
                return plan
            built = ensure_image(workload.profile, workload.gpus, self.engine, self.notify)
            return replace(plan, workload=replace(workload, image=built))
        if not self.image(plan):
            self._pull(arguments.image_name(workload, plan.target))
        return plan

    def _pull(self, name: str) -> None:
        if name.startswith(f"{LOCAL_REPOSITORY}/"):
            raise GpuimgError(f"There is no image {name} here.", "Make it with `gpuimg build`, or leave --image out.")
        self.notify(f"Pulling {name}.")
        self.engine.pull(name)

    def _check_image(self, plan: ContainerSpec) -> Iterator[Finding]:
        if image := self.image(plan):
            enforced = plan.target.route is not EngineRoute.CDI
            yield from check_image(self.engine, image, plan.workload, self.notify, enforced=enforced)

    def _check_port(self, workload: Workload, leaving: Collection[Container]) -> Iterator[Finding]:
        port = workload.port
        if not port or any(port == theirs for old in leaving if old.active for _, theirs in old.ports):
            return
        holders = [
            other.name
            for other in containers.workloads(self.engine)
            for address, theirs in other.ports
            if other.active and theirs == port and (address == workload.bind or "0.0.0.0" in (address, workload.bind))
        ]
        refusal = None if self.engine.remote else _refusal_to_bind(workload.bind, port)
        if holders or refusal == errno.EADDRINUSE:
            cause = f"Port {port} is in use by {holders[0] if holders else 'another program'}."
            yield Finding("port-in-use", "error", cause, "Choose another with --port.")
        elif refusal == errno.EADDRNOTAVAIL:
            yield Finding("no-such-address", "error", f"This machine has no address {workload.bind}.", "Check --bind.")

    def _check_wsl(self, plan: ContainerSpec) -> Iterator[Finding]:
        workload = plan.workload
        if not plan.target.wsl or not workload.gpus:
            return
        with suppress(InputError):
            if len(self.inventory(Selector("all")).usable) == len(workload.gpus):
                return
        cause = "Under WSL2 a container sees every GPU."
        if workload.profile.takes_uuids:
            yield Finding("wsl-no-isolation", "warning", f"{cause} Only CUDA_VISIBLE_DEVICES keeps it to its own.")
        elif not (flags := workload.profile.device_flags) or flags[0] not in flags_in(workload.args):
            fix = f"Add: -- {flags[0]} {','.join(workload.uuids)}" if flags else "Choose them all."
            yield Finding("wsl-no-isolation", "error", f"{cause} {workload.profile.name} would take the first.", fix)


def _refusal_to_bind(address: str, port: int) -> int | None:
    try:
        socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET).close()
    except OSError as error:
        return error.errno
    return None


def _check_secrets(plan: ContainerSpec) -> Iterator[Finding]:
    for name in plan.workload.secrets:
        if name not in plan.secrets and name not in plan.workload.profile.secrets:
            yield Finding("secret-unset", "warning", f"{name} is to be passed on, but is not set.", "Export it first.")


def _check_folders(workload: Workload) -> None:
    for mount in workload.all_mounts:
        if mount.from_host and mount.read_only and not Path(mount.source).exists():
            raise InputError(f"{mount.source} does not exist, so there is nothing to read in it.", "Check the path.")


def _make_folders(workload: Workload) -> None:
    """As the user, where the engine would make them as root."""
    for folder in (Path(mount.source) for mount in workload.all_mounts if mount.from_host):
        try:
            if not folder.exists():
                folder.mkdir(parents=True)
        except OSError as error:
            fix = "Make it yourself, or choose another with --data or -v."
            raise GpuimgError(f"Cannot make the folder {folder}: {error.strerror}.", fix) from error
