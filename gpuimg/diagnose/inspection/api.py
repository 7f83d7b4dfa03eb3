"""The questions that `inspect` answers, and its result for `--json` and the Python API."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gpuimg.cuda.arch import Arch
from gpuimg.cuda.releases import PLATFORMS
from gpuimg.cuda.spellings import parse_archs
from gpuimg.cuda.toolkits import known_archs
from gpuimg.cuda.version import Version
from gpuimg.diagnose.inspection.subjects import Inspector, Subject, require_something_to_judge
from gpuimg.errors import InputError
from gpuimg.gpus.inventory import select
from gpuimg.gpus.model import Gpu
from gpuimg.gpus.selectors import Selector
from gpuimg.image.plan import inputs
from gpuimg.kernels.report import FORMAT_VERSION, Report
from gpuimg.kernels.verdict import Verdict, roles_of


@dataclass(frozen=True)
class Question:
    """An arch and a driver to judge a subject against."""

    arch: Arch
    driver: Version | None
    card: Gpu | None = None  # if it is about a particular one

    @property
    def gpu(self) -> Gpu:
        return replace(self.card or Gpu(""), arch=self.arch, driver=self.driver)

    def verdict_on(self, subject: Subject) -> Verdict:
        return subject.facts.verdict(self.gpu, self.arch)


def inspect(
    target: str | os.PathLike[str],
    *,
    archs: str | None = None,
    driver: str | None = None,
    platform: str | None = None,
    remote: bool = False,
) -> dict[str, Any]:
    """The GPU code in a path or image, with a verdict for each arch: what `gpuimg inspect --json` prints."""
    version = Version.parse(driver) if driver else None
    questions = (
        [Question(arch, version) for arch in sorted({arch.plain for arch in parse_archs(archs)})] if archs else []
    )
    cpu = parse_cpu(platform)
    if isinstance(target, str):
        [subject] = Inspector().read([target], [question.gpu for question in questions], cpu, remote=remote)
    else:
        subject = Subject.of_path(Path(target), cpu, os.fspath(target))
        require_something_to_judge(subject, asks_of_gpus=bool(questions))
    return document(subject, questions)


def parse_cpu(platform: str | None) -> str | None:
    """The CPU in a --platform, as images name it."""
    if platform is None:
        return None
    return PLATFORMS[inputs.platform(platform)].removeprefix("linux/")


def read_questions(
    archs: list[str] | None, selectors: list[str] | None, driver: Version | None, inventory: list[Path] | None
) -> list[Question]:
    """One question for each arch of --archs and each GPU of --gpu."""

    def of_cards(selector: str | list[str]) -> list[Question]:
        cards = select(Selector.parse(selector), inventory)
        return [Question(_arch_of(card), driver or card.driver, card) for card in cards]

    def keyword(word: str) -> list[Arch]:
        return [question.arch for question in of_cards("all")] if word == "native" else list(known_archs())

    listed = sorted({arch.plain for arch in parse_archs(",".join(archs), keyword)}) if archs else []
    return [*(Question(arch, driver) for arch in listed), *(of_cards(selectors) if selectors else [])]


def _arch_of(card: Gpu) -> Arch:
    if not card.arch:
        raise InputError(f"The architecture of {card} is not known.", "Name its arch with --archs, in place of --gpu.")
    return card.arch


def document(subject: Subject, questions: Sequence[Question]) -> dict[str, Any]:
    report = subject.facts.kernels or Report()
    roles = roles_of(report)
    return {
        "version": FORMAT_VERSION,
        "target": subject.facts.name,
        "source": subject.source,
        "digest": subject.remote.digest if subject.remote else None,
        "platform": f"linux/{subject.facts.cpu}" if subject.facts.cpu else None,
        "platforms": [f"linux/{cpu}" for cpu in subject.facts.archs],
        "files": [
            {
                "path": library.path,
                "role": roles[library.path],
                "kernels": library.kernels,
                "bytes": {code: library.sizes[code] for code in library.kernels},
            }
            for library in report.libraries
        ],
        "files_read": subject.facts.kernels is not None,
        "loading": report.loading.to_json(),
        "skipped": [{"path": skipped.path, "reason": skipped.reason} for skipped in report.skipped],
        "verdicts": [
            question.verdict_on(subject).to_json() | {"gpu": (question.card and question.card.uuid) or None}
            for question in questions
        ],
    }
