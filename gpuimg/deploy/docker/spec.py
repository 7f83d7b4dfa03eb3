"""A container that is yet to be created, and whether an existing one is the same."""

import hashlib
import json
from dataclasses import asdict, dataclass
from itertools import chain
from typing import Any

from gpuimg import labels
from gpuimg.deploy.docker.arguments import command, image_name, options
from gpuimg.deploy.docker.gpu_routes import EngineSetup
from gpuimg.deploy.docker.host_settings import with_host_settings
from gpuimg.engine.records import Container, Image
from gpuimg.image.plan.planner import FullPlan
from gpuimg.profiles import BUILT_IN
from gpuimg.profiles.model import LOCAL_REPOSITORY
from gpuimg.text.yaml_reader import fields_of
from gpuimg.workload.model import Workload
from gpuimg.workload.options import Options
from gpuimg.workload.owner import as_folder_owner
from gpuimg.workload.planning import PlannedWorkload

# The image is compared by its ID, and the mounts by their full paths.
_OPTIONS_NOT_HASHED = ("data", "image", "share", "volumes")
_PROFILE_KEYS_NOT_HASHED = ("build", "description", "images", "source")


@dataclass(frozen=True)
class ContainerSpec:
    workload: Workload
    setup: EngineSetup
    asked: Workload | None = None  # the workload before this machine's user and settings were added
    plan: FullPlan | None = None  # of its image, if that is yet to be built
    digest: str = ""  # of what the user asked for

    @classmethod
    def of(cls, planned: PlannedWorkload, setup: EngineSetup, *, local: bool) -> "ContainerSpec":
        asked = planned.workload
        workload = with_host_settings(as_folder_owner(asked) if local else asked, local=local)
        return cls(workload, setup, asked, planned.build, _digest(planned, setup))

    @property
    def image(self) -> str:
        return image_name(self.workload, self.setup)

    @property
    def secrets(self) -> dict[str, str]:
        """The secrets that are set, by name."""
        return self.workload.available_secrets

    @property
    def arguments(self) -> list[str]:
        """The arguments of `create` or `run`, apart from those that say how it is attached."""
        words = [*chain.from_iterable(options(self.workload, self.setup)), *command(self.workload, self.setup)]
        return ["--name", self.workload.name, "--label", f"{labels.SETTINGS}={self.digest}", *words]

    def matches(self, container: Container, image: Image | None) -> bool:
        """Whether a container is what this would create. A secret that is not set just now is no change."""
        secrets = (self.asked or self.workload).available_secrets
        same_secrets = all(container.env.get(name) == value for name, value in secrets.items())
        same_image = image.id == container.image_id if image else self.image == container.image
        return container.labels.get(labels.SETTINGS) == self.digest and same_secrets and same_image

    def resembles(self, container: Container) -> bool:
        """Whether a container has the image, command, variables and mount points asked for. It needs no digest."""
        asked = self.asked or self.workload
        is_built = self.image.startswith(f"{LOCAL_REPOSITORY}/")  # Its tag changes with the release of gpuimg.
        volumes = {mount.target: None if mount.from_host else mount.source for mount in asked.mounts}
        return (
            (is_built or self.image == container.image)
            and (not asked.args or asked.args == container.args)
            and asked.workdir in (None, container.workdir, f"{container.workdir}/")
            and asked.env.items() <= container.env.items()
            and volumes.items() <= container.mounts.items()
        )


def _digest(planned: PlannedWorkload, setup: EngineSetup) -> str:
    """Hash the user's request. Derived settings are left out, so that upgrading gpuimg replaces no container."""
    given, workload = planned.request.options, planned.workload
    settings = {key: getattr(given, key) for key in fields_of(Options) if key not in _OPTIONS_NOT_HASHED}
    profile = {"name": workload.profile.name}
    if workload.profile.source not in BUILT_IN:  # Editing a user's own profile must count as a change.
        profile = {key: value for key, value in asdict(workload.profile).items() if key not in _PROFILE_KEYS_NOT_HASHED}
    asked = [
        *(_given(it, workload.secrets) for it in (settings, profile)),
        [asdict(mount) for mount in workload.all_mounts],
        workload.uuids,
        workload.is_service,
        setup.route.value,
    ]
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:16]


def _given(settings: dict[str, Any], secrets: tuple[str, ...]) -> dict[str, Any]:
    """Leave out the settings that are empty, and the values of secrets."""
    env = {name: None if name in secrets else value for name, value in settings.get("env", {}).items()}
    return {key: value for key, value in (settings | {"env": env}).items() if value}
