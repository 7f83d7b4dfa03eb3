"""Letting --torch, --python and --pip override the pins in files, and finding the nearest torch that fits."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gpuimg.cuda.releases import releases
from gpuimg.cuda.version import Version
from gpuimg.image.plan import pins
from gpuimg.image.plan.request import Request
from gpuimg.image.plan.requirements import EVERY_PYTHON, Line, torch_variant_of
from gpuimg.image.plan.rules import settle


def with_overrides(request: Request) -> Request:
    if request.recipe.without_torch:
        return request
    request = _with_python_option(_with_pip_option(request))
    if request.wants_nearest:
        request = nearest(request) or request
    elif request.settings.torch and not settle(request)[1]:
        ways = [_without_toolkit_pins(request), _without_torch_pins(request)]
        request = next((way for way in ways if settle(way)[1]), ways[-1])
    return _with_preferred_python(request)


def nearest(request: Request) -> Request | None:
    """Lift as few of the files' pins as gives an official wheel or, failing that, a source build."""
    pinned = _pinned_release(request)
    moved = replace(_without_torch_pins(request), nearest_to=pinned)
    ways = [request, _without_toolkit_pins(request), moved, _without_python_pins(moved)]
    settled = [(way, *settle(way)) for way in ways]
    possible = [(its_request.method != "wheel", way) for way, its_request, choice in settled if choice]
    return min(possible, key=lambda it: it[0])[1] if possible else None


def _pinned_release(request: Request) -> Version | None:
    """The newest release that the pins allow. For pins that are older than the tables, it is their oldest."""
    lines = [line for line in pins.lines_that_choose_torch(request) if line.is_pin]
    lines = [line for line in lines if line.name == "torch"] or lines
    for line in lines:
        allowed = [it.version for it in releases() if pins.fits(line, it, request)]
        if not allowed or allowed[-1] < releases()[-1].version:
            return allowed[-1] if allowed else releases()[0].version
    if (cuda := request.cuda_range) and not request.as_of:
        shipped = [it.version for it in releases() if any(cuda.allows_series(wheel.cuda) for wheel in it.wheels)]
        return max(shipped, default=releases()[0].version)
    return None


def _without_toolkit_pins(request: Request) -> Request:
    """Lift the files' choice of CUDA: endings such as +cu126, PyTorch's indexes and conda's toolkit."""

    def without_build(line: Line) -> Line:
        version = line.exact_version.partition("+")[0]
        if version or line.url:
            return line.asking(version and f"=={version}")
        return replace(line, index="")

    pinned = None if request.cuda else pins.pinned_toolkit(request)
    lifted = [line for line in (request.cuda_range, pinned.line if pinned and pinned.is_named else None) if line]
    kept = (line for line in request.requirements if line.requirement or not torch_variant_of(line.index))
    lines = tuple(without_build(line) if line.name in pins.TORCH_FAMILY else line for line in kept)
    notes = [f"--torch lifts the choice of CUDA in {line}." for line in lifted]
    return replace(request, requirements=lines, cuda_range=None, notes=(*request.notes, *notes))


def _without_torch_pins(request: Request) -> Request:
    """Lift the pins of torch, of the packages built against it, and of its own requirements such as sympy."""
    names = (*pins.FOLLOWING_TORCH, *pins.NEEDED_BY_TORCH)
    lifted = [line for line in request.requirements if line.name in names and line.is_pin]
    if not any(line.name in pins.FOLLOWING_TORCH for line in lifted):
        return _without_toolkit_pins(request)
    request = replace(request, requirements=tuple(_lifting(request.requirements, lifted)))
    lifted.sort(key=lambda line: names.index(line.name))
    return _noting(replace(_without_toolkit_pins(request), overrides_torch=True), "--torch", lifted)


def _without_python_pins(request: Request) -> Request:
    ranges = request.python_ranges
    allowed = [python for python in EVERY_PYTHON if all(line.allows_series(python) for line in ranges)]
    moved = replace(request, python_ranges=(), python_near=max(allowed, default=None))
    return _noting(moved, "--torch", ranges)


def _with_python_option(request: Request) -> Request:
    if not (python := request.python):
        return request
    lifted = [line for line in request.python_ranges if not line.allows_series(python)]
    kept = tuple(line for line in request.python_ranges if line not in lifted)
    return _noting(replace(request, python_ranges=kept), "--python", lifted)


def _with_preferred_python(request: Request) -> Request:
    """Follow .python-version, unless other pins rule it out or it would turn a wheel into a source build."""
    line = request.project and request.project.preferred_python
    if not line or request.python or line in request.python_ranges:
        return request
    preferring = replace(request, python_ranges=(*request.python_ranges, line))
    settled, choice = settle(preferring)
    if choice and settled.method == settle(request)[0].method:
        return preferring
    return replace(request, notes=(*request.notes, f"The plan cannot follow {line}, which its other pins rule out."))


def _with_pip_option(request: Request) -> Request:
    given = {line.name: line for line in request.pip if line.is_pin and line.name not in pins.TORCH_FAMILY}
    request = _with_origins_replaced(request, given)
    lifted = [line for line in request.requirements if line.name in given and line.clashes_with(given[line.name])]
    if not lifted:
        return request
    return _noting(replace(request, requirements=tuple(_lifting(request.requirements, lifted))), "--pip", lifted)


def _with_origins_replaced(request: Request, given: Mapping[str, Line]) -> Request:
    """Put a --pip line in place of the files' lines for its package, if it or one of them names a URL."""
    differing = [line for line in request.requirements if line.name in given and line.source != given[line.name].source]
    names = {line.name for line in differing if line.url or given[line.name].url}
    if not names:
        return request
    kept = [line for line in request.requirements if line.name not in names]
    request = replace(request, requirements=(*kept, *(given[name] for name in sorted(names))))
    if project := request.project:
        settings = project.dependencies.uv
        sources = {name: source for name, source in settings.get("sources", {}).items() if name not in names}
        dependencies = replace(project.dependencies, uv={**settings, "sources": sources})
        request = replace(request, project=replace(project, dependencies=dependencies))
    return _noting(request, "--pip", [line for line in differing if line.name in names and line.is_pin])


def _lifting(lines: Sequence[Line], lifted: Sequence[Line]) -> Iterator[Line]:
    chosen = set(map(id, lifted))
    return (line.asking("") if id(line) in chosen else line for line in lines)


def _noting(request: Request, option: str, lifted: Sequence[Line]) -> Request:
    """Add the plan's note of the pins that an option overrode."""
    first_of_each = {line.name: line for line in reversed(lifted)}
    notes = [f"{option} overrides {', '.join(map(str, reversed(first_of_each.values())))}."] if lifted else []
    return replace(request, notes=(*request.notes, *notes))
