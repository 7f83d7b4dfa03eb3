"""The disk space and time that a pod needs to download its model. For an unknown size, the profile's apply."""

import math

from gpuimg.text.sizes import MIB, parse_size_mib
from gpuimg.workload.model import Workload

_SLOW_BYTES_PER_SECOND = 10_000_000
_ESTIMATE_MARGIN = 1.1
_CACHES_MIB = 5 * 1024  # for what the app compiles
_CLAIM_STEP_MIB = 10 * 1024


def room_mib(workload: Workload) -> int:
    """Estimate the room for the model's files and the app's caches; 0 if the model's size is not known."""
    weights = _weight_bytes(workload)
    return math.ceil(weights * _ESTIMATE_MARGIN / MIB) + _CACHES_MIB if weights else 0


def fitting_claim_mib(workload: Workload) -> int:
    """The size for a new claim: the profile's, unless the model needs more."""
    usual = usual_claim_mib(workload)
    needed = room_mib(workload)
    return usual if needed <= usual else math.ceil(needed / _CLAIM_STEP_MIB) * _CLAIM_STEP_MIB


def usual_claim_mib(workload: Workload) -> int:
    return parse_size_mib(workload.profile.data.size) if workload.profile.data else 0


def start_seconds(workload: Workload) -> int:
    """Return the time limit of a first start: the smallest multiple of the profile's that covers a slow download."""
    usual = workload.profile.health.start_seconds
    download = _weight_bytes(workload) / _SLOW_BYTES_PER_SECOND
    return usual * math.ceil(download / usual) if download > usual > 0 else usual


def _weight_bytes(workload: Workload) -> int:
    return (workload.model_shape and workload.model_shape.weight_bytes) or 0
