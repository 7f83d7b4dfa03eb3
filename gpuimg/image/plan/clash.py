"""Why a request cannot be met, and the nearest one that can."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from gpuimg.cuda.arch import Arch, ArchList
from gpuimg.cuda.releases import releases
from gpuimg.cuda.toolkits import known_archs
from gpuimg.cuda.version import Version
from gpuimg.errors import InputError
from gpuimg.image.plan.choices import Choice, choices, python_for
from gpuimg.image.plan.compiler import oldest_driver_for
from gpuimg.image.plan.overrides import nearest
from gpuimg.image.plan.pins import fits, lines_that_choose_torch, releases_of
from gpuimg.image.plan.request import Request
from gpuimg.image.plan.requirements import Line
from gpuimg.image.plan.rules import SOUND_COMPILER, Rule, best, rules, settle


class ClashError(InputError):
    """No combination of versions meets the whole request."""


def clash(asked: Request) -> ClashError:
    """Explain why a request, whose method may still be `auto`, has no choice."""
    request = settle(asked)[0]
    if asked.method == "auto" and not asked.source_only and _has_only_wheels(asked):
        request = replace(asked, method="wheel")
    error = _clash(request)
    return ClashError(error.problem, "\n".join([*_nearest_torch(asked), error.fix]))


def _has_only_wheels(request: Request) -> bool:
    """Whether torch is held to releases that are too old to compile."""
    compiled = [release for release in releases() if not release.is_wheel_only]
    if request.torch:
        return request.torch < compiled[0].version.series
    if (cuda := request.cuda_range) and not any(cuda.allows_series(it.cuda) for new in compiled for it in new.wheels):
        return True
    lines = lines_that_choose_torch(request)
    allowed = ([release for release in releases() if fits(line, release, request)] for line in lines)
    return any(its_releases and its_releases[-1].is_wheel_only for its_releases in allowed)


def _nearest_torch(asked: Request) -> Iterator[str]:
    moved = None if asked.torch or asked.wants_nearest or not asked.has_torch else nearest(asked)
    choice = moved and settle(moved)[1]
    if choice and choice.release:
        settings = replace(asked.settings, archs=asked.settings.archs or (asked.archs.option,), torch="nearest")
        yield f"Take the nearest torch that fits, {choice.release.version}: {settings.command()}"


def _clash(request: Request) -> ClashError:
    options = choices(request)
    culprits = rules(request)
    # Drop each rule that the failure does not depend on, so that only the clash is left.
    for rule in reversed(culprits.copy()):
        others = [other for other in culprits if other is not rule]
        if not any(all(other.holds(choice) for other in others) for choice in options):
            culprits = others
    if any(rule.subject == SOUND_COMPILER for rule in culprits) and (faulty := _best_but_for_the_compiler(request)):
        return _miscompile(request, faulty, culprits)
    kind = "official wheel" if request.method == "wheel" else "build"
    if len(culprits) > 1 and all(rule.option and rule.option == culprits[0].option for rule in culprits):
        reach = " and ".join(rule.subject for rule in culprits) + " rule each other out"
    else:
        reach = "; ".join(limits(rule, options) for rule in culprits)
    problem = f"No {kind} for {request.platform} meets this: {reach}."
    return ClashError(problem, "\n".join(_ways_out(request, culprits)) or "Ask for other archs or fewer pins.")


def _best_but_for_the_compiler(request: Request) -> Choice | None:
    others = [rule for rule in rules(request) if rule.subject != SOUND_COMPILER]
    return next((choice for choice in choices(request) if all(rule.holds(choice) for rule in others)), None)


def _miscompile(request: Request, faulty: Choice, culprits: Sequence[Rule]) -> ClashError:
    toolkit = faulty.toolkit
    assert toolkit.fault
    affected = toolkit.miscompiled(request.archs)
    blamed = [rule for rule in culprits if rule.subject != SOUND_COMPILER and rule.arch not in affected.archs]
    subjects = " and ".join(rule.subject for rule in blamed) or "this request"
    fault = f"{toolkit.fault.description} for arch {affected}"
    problem = f"Only CUDA {toolkit.version} or older fits {subjects}, and there {fault}."
    ways_out = [*_ways_out(request, culprits)]
    can_download = request.method == "source" and not (request.source_only or request.recipe.without_torch)
    if can_download and best(replace(request, method="wheel")):
        ways_out.append("Take the official wheel: --method wheel")
    return ClashError(problem, "\n".join([*ways_out, f"Accept the risk: --cuda {toolkit.version}"]))


def limits(rule: Rule, options: Sequence[Choice]) -> str:
    """What one rule allows, such as "arch 6.1 needs CUDA 11.8 to 12.9"."""
    allowed = [choice for choice in options if rule.holds(choice)]
    if not allowed:
        return f"none is possible with {rule.subject}"
    spans = {"cuda": _span("CUDA", [it.toolkit.version for it in allowed], [it.toolkit.version for it in options])}
    spans["torch"] = _span("torch", _torches(allowed), _torches(options))
    said = " and ".join(span for option, span in spans.items() if span and option != rule.option)
    return f"{rule.subject} needs {said}" if said else f"{rule.subject} was asked for"


def _torches(options: Sequence[Choice]) -> list[Version]:
    return [choice.release.version for choice in options if choice.release]


def _span(what: str, allowed: Sequence[Version], possible: Sequence[Version]) -> str:
    if not allowed:
        return ""
    low, high = min(allowed), max(allowed)
    if low == high:
        return f"{what} {low}"
    if low == min(possible):
        return "" if high == max(possible) else f"{what} {high} or older"
    return f"{what} {low} or newer" if high == max(possible) else f"{what} {low} to {high}"


def _ways_out(request: Request, culprits: Sequence[Rule]) -> Iterator[str]:
    for rule in culprits:
        if rule.line:
            yield _other_line(rule, rule.line, request.without(rule.line))
        elif rule.option and (other := best(relaxed := replace(request, **{rule.option: None}))):  # type: ignore[arg-type]
            yield _other_pin(rule.option, other, relaxed)
    if request.method == "wheel" and best(replace(request, method="source")):
        yield "Compile it: --method source"
    if request.method == "source" and _has_only_wheels(request):
        yield "A torch of that age is not compiled. Take its official wheel: --method wheel"
    yield from dict.fromkeys(rule.way_out for rule in culprits if rule.way_out and not rule.line)
    archs = [*dict.fromkeys(rule.arch for rule in culprits if rule.arch)]
    if len(archs) > 1 and len(groups := _split(request)) > 1:
        yield f"Build {len(groups)} images: " + " and ".join(f"--archs {group.option}" for group in groups)
    elif len(archs) == 1:
        yield from _other_arch(archs[0], request)


def _other_pin(option: str, other: Choice, relaxed: Request) -> str:
    if option == "driver":
        fitting = (it for it in choices(relaxed) if all(rule.holds(it) for rule in rules(relaxed)))
        oldest = min(oldest_driver_for(relaxed, it) for it in fitting)
        return f"Update the driver to {oldest} or newer, or build for other machines: --driver any"
    values = {
        "torch": other.release and other.release.version,
        "cuda": other.toolkit.version,
        "python": python_for(other, relaxed),
    }
    return f"Use --{option} {values[option]}"


def _other_line(rule: Rule, line: Line, relaxed: Request) -> str:
    other = best(relaxed)
    if not other or not other.release or rule.way_out:
        return f"{rule.way_out} Change {line.place}.".strip()
    if rule.option == "cuda":
        return f"Change {line.place}, or choose another toolkit with --cuda."
    if line.name == "python":
        return f"Change {line.place}, or add: --python {python_for(other, relaxed)}"
    fitting = releases_of(line.name, other.release, relaxed)
    return f"Change {line.place}: {line.name} {fitting[0]} would fit." if fitting else f"Change {line.place}."


def _other_arch(arch: Arch, request: Request) -> Iterator[str]:
    if arch not in known_archs():
        yield f"Arch {arch} is newer than gpuimg's tables: name a toolkit that has it with --cuda."
        return
    rest = [other for other in request.archs if other != arch]
    for near in sorted((other for other in known_archs() if not other.suffix and other.runs_on(arch)), reverse=True):
        archs = ArchList.of([*rest, near], request.archs.ptx - {arch})
        if best(replace(request, archs=archs)):
            yield f"Use --archs {archs.option}: code for {near} also runs on {arch.plain}"
            return
    if rest and best(replace(request, archs=(archs := ArchList.of(rest, request.archs.ptx - {arch})))):
        yield f"Leave out {arch}: --archs {archs.option}"
    elif (kept := request.recipe.archs_on(choices(request)[0].toolkit.version)) and arch.plain not in kept:
        yield f"{request.profile.name} drops all archs but {ArchList.of(kept).option}. llama.cpp runs on older cards."


def _split(request: Request) -> list[ArchList]:
    """Split the archs into the fewest consecutive lists that can each be built. Empty if some arch never can."""
    groups: list[ArchList] = []
    for arch in reversed(request.archs.archs):
        alone = ArchList.of([arch], request.archs.ptx & {arch})
        joined = ArchList.of([*groups[0], arch], groups[0].ptx | alone.ptx) if groups else alone
        if best(replace(request, archs=joined)):
            groups[:1] = [joined]
        elif best(replace(request, archs=alone)):
            groups.insert(0, alone)
        else:
            return []
    return groups
