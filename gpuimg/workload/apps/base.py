"""The three points at which knowledge of an app is used. A profile without `app` needs none of them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from gpuimg.findings import Finding
from gpuimg.workload.model import Workload

if TYPE_CHECKING:
    from gpuimg.workload.apps.service import Service


class App:
    def tune(self, workload: Workload) -> Workload:
        """Fit its arguments and variables to the GPUs."""
        return workload

    def check(self, workload: Workload, *, online: bool) -> Iterable[Finding]:
        """What would stop it from starting. With `online`, a model hub may be asked."""
        return ()

    def prove(self, workload: Workload, service: "Service") -> Iterable[Finding]:
        """Have the started app do real work. Raises GpuimgError if it cannot."""
        return ()

    def check_log(self, workload: Workload, log: str) -> None:
        """Raise GpuimgError if the log of an app that answers shows that it is not on its GPUs."""
