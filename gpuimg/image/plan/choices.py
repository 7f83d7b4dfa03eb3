"""The pairs of torch and CUDA that can be built, best first, and the Python that goes with each."""

import re
from dataclasses import replace
from datetime import date
from functools import cache
from typing import NamedTuple, TypeVar

from gpuimg.cuda.releases import Release, Wheel, releases
from gpuimg.cuda.toolkits import Toolkit, toolkits
from gpuimg.cuda.version import Version
from gpuimg.errors import InputError
from gpuimg.image.plan.pins import pinned_torch, satisfies
from gpuimg.image.plan.request import Request
from gpuimg.text.files import load_data

Row = TypeVar("Row", Release, Toolkit)


class Choice(NamedTuple):
    release: Release | None  # None for an app without torch
    toolkit: Toolkit
    wheel: Wheel | None  # the official wheel of this pair
    shipped: bool  # whether the makers themselves build this pair


def choices(request: Request) -> list[Choice]:
    """What the request's method can build, best first."""
    kits = _toolkits_with(request.cuda)
    if request.recipe.without_torch:
        own = [
            Choice(None, kit, None, str(kit.version) in request.recipe.cuda) for kit in kits if kit.version.major > 11
        ]
        return sorted(own, key=lambda it: (it.shipped, it.toolkit.is_mended, it.toolkit.version), reverse=True)
    if request.is_torch_free:
        return sorted((Choice(None, kit, None, True) for kit in kits), key=lambda it: _rank_without_torch(it, request))
    wants_cusparselt = request.method == "source" and "optional-libraries" in request.features
    ranked = []
    for release in _releases_with(request.torch or pinned_torch(request)):
        if release.is_wheel_only and request.method == "source":
            continue
        closeness = _closeness(release, request)
        newest_shipped = max((wheel.cuda for wheel in release.wheels), default=release.min_cuda)
        for kit in kits:
            wheel = release.wheel(request.platform, kit.version)
            compiles = release.min_cuda <= kit.version <= (release.max_cuda or kit.version)
            if wheel or (request.method == "source" and compiles):
                on_pypi = bool(wheel and wheel.on_pypi) and request.method == "wheel"
                # The index has no cuSPARSELt for CUDA 11, which sets such a pair back by one release.
                setback = wants_cusparselt and kit.version.major < 12
                age = (release.version.major, release.version.minor - setback, not setback, release.version)
                nearest_mended = kit.is_mended and not wheel
                is_usual = kit.version <= newest_shipped
                rank = (bool(wheel), is_usual, closeness, age, on_pypi, nearest_mended, kit.version)
                ranked.append((rank, Choice(release, kit, wheel, bool(wheel))))
    return [choice for _, choice in sorted(ranked, key=lambda entry: entry[0], reverse=True)]


def _closeness(release: Release, request: Request) -> tuple[bool, int]:
    """A release's rank by date. Best is the nearest to a lifted pin; else the last before --as-of, then the next."""
    if request.nearest_to:
        pinned = next(it for it in releases() if it.version == request.nearest_to)
        return True, -abs((release.released - pinned.released).days)
    if request.as_of and not request.torch:
        return release.released <= request.as_of, -abs((release.released - request.as_of).days)
    return True, 0


def _rank_without_torch(choice: Choice, request: Request) -> tuple[bool, bool, Version]:
    """Rank base images for a project whose packages bring their own CUDA. The lowest rank is best.

    That is the oldest Ubuntu 24.04 image of the packages' CUDA major, since it asks least of the driver.
    """
    majors = [int(found[1]) for name in request.versions if (found := re.search(r"-cu(?:da)?(1\d)", name))]
    toolkit = choice.toolkit
    return toolkit.version.major != max(majors, default=12), toolkit.ubuntu == "22.04", toolkit.version


def cuda_series(pin: Version) -> Version:
    """The series of a --cuda value: 12.8 for 12.8.1, whose third number only chooses the image."""
    return pin.series if len(pin.parts) > 2 else pin


def _toolkits_with(pin: Version | None) -> list[Toolkit]:
    if pin is None or not (like := _row_to_copy(toolkits(), cuda_series(pin), "CUDA")):
        return list(toolkits())
    return [*toolkits(), replace(like, version=pin.series, image_version=_three_parts(pin))]


def _releases_with(pin: Version | None) -> list[Release]:
    if pin is None or not (like := _row_to_copy(releases(), pin, "torch")):
        return list(releases())
    return [*releases(), replace(like, version=_three_parts(pin))]


def _three_parts(version: Version) -> Version:
    return Version.parse(".".join(map(str, (*version.parts, 0, 0)[:3])))


def _row_to_copy(table: tuple[Row, ...], pin: Version, what: str) -> Row | None:
    """The nearest row to a version that came out after the table was made. None if the table has that version."""
    if any(row.version.within(pin) for row in table):
        return None
    same_series = [row for row in table if row.version.series == pin.series]
    if not same_series and pin < table[-1].version:
        near = [row.version for row in table if row.version.major == pin.major and what == "CUDA"]
        near = near or [row.version for row in table]
        listed = ", ".join(dict.fromkeys(str(version.series) for version in near))
        raise InputError(f"gpuimg cannot build with {what} {pin}.", f"Choose from {listed}.")
    return (same_series or table)[-1]


def python_for(choice: Choice, request: Request) -> Version | None:
    """The pinned Python, else the image's own, else the nearest that all allow."""
    release, toolkit = choice.release, choice.toolkit
    if request.recipe.without_torch:
        return toolkit.python
    oldest, newest = (release.min_python, release.max_python) if release else (every_python()[-1], every_python()[0])
    allowed = pythons_between(oldest, newest, request.profile.build.python)
    for line in request.python_ranges:
        allowed = list(filter(line.allows_series, allowed))
        if line.needs_newer_than(_release_of_system_python(toolkit)):
            allowed = [python for python in allowed if python != toolkit.python]
    if request.python:
        return request.python if request.python in allowed else None
    if request.as_of:
        allowed = [python for python in allowed if wheels_common_from(python) <= request.as_of] or allowed[-1:]
    near = request.python_near or toolkit.python
    if request.project:  # Its packages may have no wheels yet for the newest.
        return min(allowed, key=lambda python: abs(python.minor - near.minor), default=None)
    return near if near in allowed else next(iter(allowed), None)


def _release_of_system_python(toolkit: Toolkit) -> Version:
    """The patch release of Ubuntu's own Python, which Ubuntu never raises."""
    return Version.parse(load_data("cuda/data/toolkits.yaml")["ubuntu"][toolkit.ubuntu]["python_release"])


def wheels_common_from(python: Version) -> date:
    """The day by which most packages had wheels for a Python: the March after its release."""
    return date(2012 + python.minor, 3, 1)


def every_python() -> list[Version]:
    return pythons_between(releases()[0].min_python, releases()[-1].max_python, "")


@cache
def pythons_between(oldest: Version, newest: Version, specifier: str) -> list[Version]:
    """Newest first."""
    every = (Version.parse(f"3.{minor}") for minor in range(newest.minor, oldest.minor - 1, -1))
    return [python for python in every if satisfies(python, specifier)]
