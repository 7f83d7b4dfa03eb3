"""What gpuimg knows of particular apps, beyond what a profile can say. Each has a module here with its `APP`."""

from collections.abc import Iterable
from importlib import import_module

from gpuimg.cuda.arch import Arch
from gpuimg.findings import Finding
from gpuimg.profiles import Profile
from gpuimg.workload.apps.service import Service
from gpuimg.workload.model import Workload
from gpuimg.workload.model_shape import Shape


class App:
    """An app's hooks. A profile without `app` gets these defaults."""

    protection = "may have no authentication"  # how its port is guarded, in words that follow its name
    key_guards_its_work = True  # whether a key, if it takes one, is needed for every request that uses the model
    links_its_gpus = False  # whether it fails on several GPUs that cannot talk to each other
    cpu_findings: tuple[str, ...] = ()  # the ids of `explain` that say only that it runs on the CPU

    def read_model(self, workload: Workload, *, quick: bool) -> Shape | None:
        """Read its model's shape. This is the only hook that may use the network before the app starts."""
        return None

    def tune(self, workload: Workload) -> Workload:
        """Fit its arguments and variables to the GPUs and the model."""
        return workload

    def check(self, workload: Workload) -> Iterable[Finding]:
        """Find what would stop it from starting."""
        return ()

    def advice_for_old_card(self, oldest: Arch) -> str | None:
        """Advise on a card older than the official image's `oldest` arch. None means to build an image."""
        return None

    def prove(self, workload: Workload, service: Service) -> Iterable[Finding]:
        """Send the started app a real request. Raises GpuimgError if it fails."""
        return ()

    def check_log(self, workload: Workload, log: str) -> Iterable[Finding]:
        """Find faults in the log of an app that answers. Raises GpuimgError if it is not on its GPUs."""
        return ()


def app_of(profile: Profile) -> App:
    if not profile.app:
        return App()
    app: App = import_module(f"{__name__}.{profile.app.replace('.', '_')}").APP
    return app
