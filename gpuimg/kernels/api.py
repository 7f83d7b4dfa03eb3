"""Inspecting whatever a user names, and the result as `--json` and the Python API give it."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from gpuimg import labels
from gpuimg.cuda.arch import Arch
from gpuimg.cuda.spellings import parse_archs
from gpuimg.cuda.toolkits import known_archs
from gpuimg.cuda.version import Version
from gpuimg.errors import InputError
from gpuimg.gpus.inventory import select
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.selectors import Selector
from gpuimg.kernels.images import inspect_image
from gpuimg.kernels.paths import inspect_path
from gpuimg.kernels.report import FORMAT_VERSION, Report
from gpuimg.kernels.verdict import Verdict, judge, roles_of

_LOOKS_LIKE_A_PATH = re.compile(r"^[./~]|/$|^[^:]*\.(whl|zip|so(\.[0-9]+)*|[ao]|tar|tgz|gz|xz|zst|cubin|fatbin)$")


def inspect(target: str | os.PathLike[str], *, archs: str | None = None, driver: str | None = None) -> dict[str, Any]:
    """The GPU code in a path or local image, with a verdict for each arch: what `gpuimg inspect --json` prints."""
    asked = sorted({arch.plain for arch in parse_archs(archs)}) if archs else []
    version = Version.parse(driver) if driver else None
    report, profile = read_target(target) if isinstance(target, str) else (inspect_path(Path(target)), None)
    return document(os.fspath(target), report, [(None, judge(report, it, version, profile=profile)) for it in asked])


def archs_to_judge(
    archs: list[str] | None, selectors: list[str] | None, inventory: list[Path] | None
) -> list[tuple[Gpu | None, Arch]]:
    """List the archs that --archs and --gpu name, each with its GPU if it has one."""

    def cards(selector: str | list[str]) -> list[tuple[Gpu | None, Arch]]:
        return [(card, _arch_of(card)) for card in select(Selector.parse(selector), inventory)]

    def keyword(word: str) -> list[Arch]:
        return [arch for _, arch in cards("all")] if word == "native" else list(known_archs())

    listed = sorted({arch.plain for arch in parse_archs(",".join(archs), keyword)}) if archs else []
    return [*((None, arch) for arch in listed), *(cards(selectors) if selectors else [])]


def _arch_of(card: Gpu) -> Arch:
    if not card.arch:
        raise InputError(f"The architecture of {card} is not known.", "Give it with --archs, or pass an --inventory.")
    return card.arch


def read_target(target: str, notify: Callable[[str], object] | None = None) -> tuple[Report, str | None]:
    """The report, and the profile that an image was built for. A path wins over an image of the same name."""
    if target and (Path(target).exists() or _LOOKS_LIKE_A_PATH.search(target)):
        return inspect_path(target), None
    from gpuimg.engine.client import Engine, NoEngineError

    try:
        engine = Engine.connect()
    except NoEngineError as error:
        problem = f"There is no file or folder {target!r}, and it cannot be looked up as an image. {error.problem}"
        raise InputError(problem, "Check the path, or start the engine.") from error
    if not (image := engine.image(target)):
        fix = f"Check the name. An image must be local: {engine.program} pull {target}"
        raise InputError(f"There is no file, folder or local image {target!r}.", fix)
    profile = image.labels.get(labels.PROFILE, "")
    return inspect_image(engine, target, notify), profile if re.fullmatch(r"\w[\w.-]*", profile) else None


def document(target: str, report: Report, verdicts: Iterable[tuple[Gpu | None, Verdict]]) -> dict[str, Any]:
    roles = roles_of(report)
    return {
        "version": FORMAT_VERSION,
        "target": target,
        "files": [
            {
                "path": library.path,
                "role": roles[library.path],
                "kernels": library.kernels,
                "bytes": {code: library.sizes[code] for code in library.kernels},
            }
            for library in report.libraries
        ],
        "skipped": [{"path": skipped.path, "reason": skipped.reason} for skipped in report.skipped],
        "verdicts": [verdict.to_json() | {"gpu": card and card.uuid} for card, verdict in verdicts],
    }
