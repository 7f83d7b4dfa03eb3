"""The archs of cards and generations, by name."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from gpuimg.cuda.arch import Arch
from gpuimg.cuda.tables import load_table
from gpuimg.text.files import load_data

# Words that do not tell one capability from another.
_PADDING = re.compile(
    r"nvidia|geforce|tesla|ti|super|sff|laptop|gpu|generation|edition|server|workstation|maxq|nvl|pcie"
    r"|sxm\d?|hbm\d\w?|\d+gb"
)


def significant(words: Sequence[str]) -> list[str]:
    return [word for word in words if not _PADDING.fullmatch(word)]


def _words(name: str) -> list[str]:
    return significant(re.findall(r"[a-z0-9]+", name.lower()))


@cache
def cards() -> Mapping[str, Arch]:
    rows = load_table("cards", lambda arch, names: dict.fromkeys(map(str.strip, names), Arch.parse(arch)))
    return {name: arch for row in rows for name, arch in row.items()}


@cache
def families() -> Mapping[str, tuple[Arch, ...]]:
    named = load_data("cuda/data/cards.yaml")["families"]
    return {name: tuple(map(Arch.parse, archs.split())) for name, archs in named.items()}


@cache
def _by_key() -> Mapping[str, Arch]:
    full = {"".join(_words(name)): arch for name, arch in cards().items()}
    # "3090" is enough, but "RTX 6000" could be any of four generations.
    short = {re.sub(r"^(rtx|gtx|jetson|quadro(?!rtx))", "", key): arch for key, arch in full.items()}
    return short | full


def leading_card(words: Sequence[str]) -> tuple[Arch, int] | None:
    """The card that these lower-case words start with, and how many of them name it."""
    for count in range(min(len(words), 4), 0, -1):
        key = re.sub(r"(?<=\d)(ti|super)$", "", "".join(words[:count]).replace("-", "").replace("_", ""))
        if key in _by_key():
            return _by_key()[key], count
    return None


def arch_of_card(name: str) -> Arch | None:
    """The arch of a card as the driver names it, such as "NVIDIA A100-SXM4-80GB"."""
    found = leading_card(_words(name))
    return found[0] if found else None


@cache
def arm_only_archs() -> frozenset[Arch]:
    """The archs whose GPUs come only in Arm machines."""
    return frozenset(map(Arch.parse, load_data("cuda/data/cards.yaml")["arm_only"]["archs"].split()))


def arm_only_cards_in(text: str) -> list[str]:
    """The cards named in a text that come only in Arm machines, though their archs do not."""
    words = _words(text)
    return [card for card in load_data("cuda/data/cards.yaml")["arm_only"]["cards"] if card.lower() in words]
