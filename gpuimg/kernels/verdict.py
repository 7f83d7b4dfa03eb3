"""Whether the libraries in a report, taken together, serve a GPU. A false refusal is as bad as a miss."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal

from gpuimg.cuda.arch import Arch
from gpuimg.cuda.version import Version
from gpuimg.findings import Finding, Severity
from gpuimg.kernels.coverage import BEST_FIRST, Coverage, Fit, coverage, has_kernels
from gpuimg.kernels.report import Library, Loading, Report
from gpuimg.kernels.roles import (
    ARCH_SETTINGS,
    BUILDS_ITS_TORCH,
    OLDEST_ARCH,
    Role,
    is_build_for_one_cuda,
    is_system_library,
    may_hide_main,
    rule_for,
)

Answer = Literal["native", "jit", "partial", "missing", "unknown"]
Rebuild = Callable[[Arch, str], str]  # the command that builds an image again, for an arch and by a method
_SEVERITY: dict[Answer, Severity] = {"missing": "error", "partial": "warning", "jit": "warning", "unknown": "info"}
_MOST_RECORDED_FAULTS = 20


@dataclass(frozen=True)
class Verdict:
    arch: Arch
    verdict: Answer
    libraries: tuple[str, ...] = ()  # the paths of those at fault, the gravest first
    cause: str = ""
    fix: str = ""
    warning: str = ""  # what may keep the image from starting, whatever its kernels

    @property
    def finding(self) -> Finding | None:
        """The verdict as a finding, or None for `native`. Only `missing` is an error."""
        if self.verdict == "native":
            return None
        evidence = "\n".join(self.libraries[:5])
        return Finding(f"kernels-{self.verdict}", _SEVERITY[self.verdict], self.cause, self.fix, evidence)

    def to_json(self) -> dict[str, object]:
        return {
            "arch": str(self.arch),
            "verdict": self.verdict,
            "libraries": list(self.libraries),
            "cause": self.cause,
            "fix": self.fix,
            "warning": self.warning,
        }


def roles_of(report: Report) -> dict[str, Role]:
    """Each library's role, by path. Without a known app, a lone library or the extensions count as the app."""
    roles = {library.path: rule_for(library.path).role for library in report.libraries}
    if len(roles) == 1:
        return dict.fromkeys(roles, "main")
    if {"main", "backend"}.isdisjoint(roles.values()):
        return {path: "vendor" if role == "support" else role for path, role in roles.items()}
    return roles


def essentials(report: Report) -> Report:
    """The report without the libraries and faults that no verdict rests on, small enough for a label."""
    roles = roles_of(report)
    faults = [fault for fault in report.loading.faults if fault.effect != "unused"]
    report = replace(report, loading=replace(report.loading, faults=tuple(faults[:_MOST_RECORDED_FAULTS])))
    if {"main", "backend", "extension"}.isdisjoint(roles.values()):
        return report
    kept = (library for library in report.libraries if roles[library.path] not in ("vendor", "optional"))
    unread = (skipped for skipped in report.skipped if may_hide_main(skipped.path))
    return replace(report, libraries=tuple(kept), skipped=tuple(unread))


def judge(
    report: Report,
    gpu: Arch,
    driver: Version | None = None,
    *,
    profile: str | None = None,
    rebuild: Rebuild | None = None,
) -> Verdict:
    """The verdict for one GPU. Its fix is `rebuild`'s command, or else a plain build of `profile`."""
    gpu = gpu.plain
    if unread := [skipped for skipped in report.skipped if may_hide_main(skipped.path)]:
        return Verdict(gpu, "unknown", tuple(skipped.path for skipped in unread), f"{unread[0]}.")
    if report.cpu_torch:
        return _beside_a_cpu_torch(report, gpu, driver)
    if not report.libraries:
        return Verdict(gpu, "unknown", cause="It holds no compiled GPU code.")

    roles = roles_of(report)
    found: dict[Role, list[Coverage]] = defaultdict(list)
    for library in report.libraries:
        if has_kernels(library) or roles[library.path] != "extension":
            found[roles[library.path]].append(_coverage(library, gpu, driver, report.compat_driver))

    # One working copy of a main library prevents a refusal. A worse copy may be the one in use, so it still warns.
    copies: dict[str, list[Coverage]] = defaultdict(list)
    for entry in found["main"]:
        copies[entry.library.name].append(entry)
    needed = [_best(group) for group in (*copies.values(), found["backend"]) if group]
    others = (
        found["main"]
        + _in_use(found["extension"], found["main"])
        + ([_best(found["support"])] if found["support"] else [])
    )
    if not needed and others:
        needed = [_best(others)]
    if not needed:
        return _without_an_app(gpu, found["vendor"] + found["optional"])

    gravest_first: list[tuple[Answer, list[Coverage], Fit]] = [
        ("missing", needed, "missing"),
        ("unknown", needed, "unknown"),
        ("partial", others, "missing"),
        ("jit", needed + others, "jit"),
        ("unknown", [entry for entry in others if has_kernels(entry.library)], "unknown"),
    ]
    for answer, entries, status in gravest_first:
        if at_fault := [entry for entry in entries if entry.status == status]:
            return _verdict_for_gaps(at_fault, gpu, answer, profile, rebuild)
    return Verdict(gpu, "native")


def with_loading(verdict: Verdict, loading: Loading) -> Verdict:
    """Add the load check's result to a verdict. A package that cannot be imported is `missing` on every GPU."""
    faults = [fault for fault in loading.faults if fault.effect == ("fails" if loading.fails else "degrades")]
    is_graver = verdict.verdict != "missing" if loading.fails else verdict.verdict in ("native", "jit")
    if not faults or not is_graver:
        return verdict
    cause = str(faults[0])
    if len(faults) > 1:
        cause += f" {len(faults) - 1} more {'package has' if len(faults) == 2 else 'packages have'} such a fault."
    paths = tuple(fault.path for fault in faults)
    return Verdict(verdict.arch, "missing" if loading.fails else "partial", paths, cause, faults[0].fix)


def load_findings(loading: Loading) -> list[Finding]:
    """An error for each import that fails, and a warning for each package that is impaired."""
    return [
        Finding(
            f"load-{fault.effect}", "error" if fault.effect == "fails" else "warning", str(fault), fault.fix, fault.path
        )
        for fault in loading.faults
        if fault.effect != "unused"
    ]


def _beside_a_cpu_torch(report: Report, gpu: Arch, driver: Version | None) -> Verdict:
    """The verdict when torch lacks CUDA: `missing`, unless another program, such as Ollama or JAX, has kernels."""
    roles = {library.path: rule_for(library.path).role for library in report.libraries}
    others = tuple(
        library
        for library in report.libraries
        if roles[library.path] == "backend"
        or (roles[library.path] == "extension" and not library.links_torch and not is_build_for_one_cuda(library.path))
    )
    theirs = judge(replace(report, libraries=others, cpu_torch=""), gpu, driver)
    if "backend" in roles.values():
        return theirs
    cause = "Its torch was built without CUDA, so it would run on the CPU."
    fix = f"Install a torch with CUDA, or build an image: {_plain_build('', gpu, 'auto')}"
    answer: Answer = "missing" if theirs.verdict in ("missing", "unknown") else "partial"
    return Verdict(gpu, answer, (report.cpu_torch,), cause, fix)


def _in_use(extensions: list[Coverage], main: list[Coverage]) -> list[Coverage]:
    """The extensions that may be loaded. Of one's builds for several CUDA versions, the best for torch's is kept."""
    builds = [entry for entry in extensions if is_build_for_one_cuda(entry.library.path)]
    torchs_cuda = {entry.library.cuda for entry in main}
    picked = [entry for entry in builds if entry.library.cuda in torchs_cuda] or builds
    return [entry for entry in extensions if entry not in builds] + ([_best(picked)] if picked else [])


def _coverage(library: Library, gpu: Arch, driver: Version | None, compat_driver: str) -> Coverage:
    found = coverage(library, gpu, driver, uneven=rule_for(library.path).role == "vendor")
    if found.needs_driver and int(compat_driver.partition(".")[0] or 0) >= found.needs_driver.major:
        doubt = "the forward-compatibility driver beside it serves only data-centre GPUs"
        return replace(found, status="unknown", reason=f"{found.reason}; {doubt}")
    return found


def _best(entries: Iterable[Coverage]) -> Coverage:
    """The best coverage. Ties go to the library that needs the oldest driver upgrade, and then to the largest."""

    def rank(entry: Coverage) -> tuple[int, int, int]:
        driver = entry.needs_driver.major if entry.needs_driver else 10_000
        return BEST_FIRST.index(entry.status), driver, -sum(entry.library.sizes.values())

    return min(entries, key=rank)


def _without_an_app(gpu: Arch, entries: list[Coverage]) -> Verdict:
    readable = [entry for entry in entries if has_kernels(entry.library)]
    if readable and all(entry.status == "native" for entry in readable):
        return Verdict(gpu, "native")
    cause = "It holds only libraries that a program may or may not use, and no kernels of a program's own."
    return Verdict(gpu, "unknown", tuple(entry.library.path for entry in readable if entry.status == "missing"), cause)


def _verdict_for_gaps(
    at_fault: list[Coverage], gpu: Arch, answer: Answer, profile: str | None, rebuild: Rebuild | None
) -> Verdict:
    paths = tuple(dict.fromkeys(entry.library.path for entry in at_fault))
    first = at_fault[0]
    cause = f"{_name(first.library)} {first.reason}."
    if len(paths) > 1:
        cause += f" {len(paths) - 1} more {'library has' if len(paths) == 2 else 'libraries have'} such a gap."
    if answer == "partial":
        cause += " The rest runs; whatever calls into that library will fail."
    apps = {rule_for(path).profile for path in paths}
    app = min(apps & BUILDS_ITS_TORCH, default=rule_for(paths[0]).profile)
    if answer == "unknown":
        return Verdict(gpu, answer, paths, cause)
    # A gap in one of an app's lesser libraries is in its official wheel too.
    method = "source" if app and answer == "partial" else "auto"
    command = rebuild(gpu, method) if rebuild else _plain_build(profile or app, gpu, method)
    return Verdict(gpu, answer, paths, cause, _fix(first, gpu, app, command))


def _name(library: Library) -> str:
    """A library's name for messages. An extension's includes its package, since many are called _C.so."""
    return library.name if rule_for(library.path).profile else library.import_path


def _plain_build(profile: str, gpu: Arch, method: str) -> str:
    subject = [] if profile in ("", "torch") else [profile]
    return shlex.join(["gpuimg", "build", *subject, "--archs", str(gpu), "--method", method])


def _fix(entry: Coverage, gpu: Arch, app: str, command: str) -> str:
    if app in OLDEST_ARCH and gpu < OLDEST_ARCH[app][0]:
        return OLDEST_ARCH[app][1]
    if not app and is_system_library(entry.library.path):
        or_driver = f", or upgrade the driver to {entry.needs_driver.major} or newer" if entry.needs_driver else ""
        return f"{entry.library.name} is the system's, which gpuimg does not compile. Install one for {gpu}{or_driver}."
    if not app and not entry.library.links_torch:
        return _fix_without_torch(entry, gpu)
    if entry.needs_driver:
        return f"Upgrade the driver to {entry.needs_driver.major} or newer, or build on that machine: {command}"
    if not app:
        return f"Compile {_name(entry.library)} again with TORCH_CUDA_ARCH_LIST={gpu}, as set by: {command}"
    return f"Build for this GPU: {command}"


def _fix_without_torch(entry: Coverage, gpu: Arch) -> str:
    """The fix for a library that does not link torch, on which TORCH_CUDA_ARCH_LIST has no effect."""
    if entry.needs_driver:
        return f"Upgrade the driver to {entry.needs_driver.major} or newer, or install a build for an older CUDA."
    known = (setting for name, setting in ARCH_SETTINGS.items() if name in entry.library.import_path)
    setting = next(known, "nvcc's -gencode arch=compute_{code},code=sm_{code}").format(arch=gpu, code=gpu.code)
    return f"Install a build that has code for {gpu}, or compile it with {setting}."
