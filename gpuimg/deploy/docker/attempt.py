"""Creating a container under a unique label, so that it can be removed even if its creation is interrupted."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from gpuimg import labels
from gpuimg.deploy.docker import ownership, removal, volumes
from gpuimg.deploy.docker.spec import ContainerSpec
from gpuimg.engine.client import Engine
from gpuimg.errors import GpuimgError
from gpuimg.findings import Notify
from gpuimg.signals import uninterrupted


@dataclass(frozen=True)
class Attempt:
    """One attempt to run a container, which is found by a label since an interrupted `create` returns no ID."""

    engine: Engine
    spec: ContainerSpec
    notify: Notify
    scratch: bool = False  # whether it runs only gpuimg's own command
    id: str = field(default_factory=lambda: os.urandom(6).hex())

    def arguments(self) -> list[str]:
        """Create the volumes, and list the arguments of `create`. The settings digest omits its additions."""
        engine, workload = self.engine, self.spec.workload
        owner = ownership.owner_for(workload.file)
        marks = {labels.OWNER: owner, labels.KIND: "service" if workload.is_service else "job", labels.ATTEMPT: self.id}
        options = [f"--label={name}={value}" for name, value in marks.items()]
        if not self.scratch:
            kept = volumes.provide(engine, self.spec, owner, partial(ownership.is_absent, engine), self.notify)
            options += [f"--volume={volume}:{path}" for path, volume in kept.items()]
        return [*options, *self.spec.arguments]

    def create(self, options: Sequence[str]) -> str:
        return self.engine.create([*options, *self.arguments()], self.spec.secrets)

    def discard(self, *, free_name: bool = False) -> bool:
        """Remove the container if it exists, and report a failure. Return whether it is gone."""
        engine, name = self.engine, self.spec.workload.name
        with uninterrupted():
            try:
                engine.check_answering()
                for container in engine.listed_containers({labels.ATTEMPT: self.id}):
                    removal.remove(engine, container.id, self.notify, scratch=self.scratch, free_name=free_name)
            except removal.UnsavedError as error:
                self.notify(str(error))
            except GpuimgError:
                fix = f"Once the engine answers, run: gpuimg stop {name}"
                self.notify(f"The container {name} could not be removed. {fix}")
            else:
                return True
        return False
