"""The archs of cards and generations, by name."""

import re
from collections.abc import Mapping, Sequence
from functools import cache

from gpuimg.cuda.arch import Arch
from gpuimg.cuda.tables import load_table
from gpuimg.text.files import load_data

# Words that do not tell one capability from another.
_PADDING = re.compile(
    r"nvidia|geforce|tesla|grid|ti|super|sff|oem|laptop|mobile|embedded|gpu|generation|edition|server|workstation"
    r"|with|max-?q|design|active|[al]c|v2|nvl\d*|pcie|sxm\d?|hbm\d\w?|\d+gb?"
)
_MIG_PROFILE = re.compile(r"(?<![0-9])(?:[1-9]c\.)?[1-9]g\.[1-9][0-9]*gb(?:\+[a-z.]+)?")


def significant(words: Sequence[str]) -> list[str]:
    return [word for word in words if not _PADDING.fullmatch(word)]


def _words(name: str) -> list[str]:
    return significant(re.findall(r"[a-z0-9]+", name.lower()))


def card_key(name: str) -> str:
    """A card's name, normalised so that all spellings of one model are equal."""
    return "".join(_words(name))


@cache
def cards() -> Mapping[str, Arch]:
    rows = load_table("cards", lambda arch, names: dict.fromkeys(map(str.strip, names), Arch.parse(arch)))
    return {name: arch for row in rows for name, arch in row.items()}


@cache
def families() -> Mapping[str, tuple[Arch, ...]]:
    named = load_data("cuda/data/families.yaml")["families"]
    return {name: tuple(map(Arch.parse, archs.split())) for name, archs in named.items()}


@cache
def _by_key() -> Mapping[str, Arch]:
    full = {card_key(name): arch for name, arch in cards().items()}
    # "3090" is enough, but "RTX 6000" could be any of four generations.
    short = {re.sub(r"^(rtx|gtx|jetson|quadro(?!rtx))", "", key): arch for key, arch in full.items()}
    return short | full


def leading_card(words: Sequence[str]) -> tuple[Arch, int] | None:
    """The card that these lower-case words start with, and how many of them name it."""
    for count in range(min(len(words), 4), 0, -1):
        key = re.sub(r"(?<=\d)(ti|super)$", "", "".join(words[:count]).replace("-", "").replace("_", ""))
        if "." not in key and key in _by_key():  # A plain 8.6 need not load the table.
            return _by_key()[key], count
    return None


def arch_of_card(name: str) -> Arch | None:
    """The arch of a card as the driver names it, such as "NVIDIA A100-SXM4-80GB"."""
    words = _words(name)
    found = leading_card(words)
    if not found:
        return None
    arch, count = found
    # A letter after the number can mean another chip: the RTX 3050 is Ampere, and the RTX 3050 A is Ada.
    is_unknown_variant = re.match(r"[0-9]+ [a-z]\b", " ".join(words[count - 1 :]))
    return None if is_unknown_variant else arch


def arch_of_type(name: str) -> Arch | None:
    """The arch of a Slurm GPU type, such as a100_80gb. Every word must be recognised: a2_highgpu is not an A2."""
    words = _words(_MIG_PROFILE.sub("", name.lower()))
    found = leading_card(words)
    if not found:
        return None
    arch, count = found
    # Some write the memory without its unit, as in v100-32, or add the family.
    is_whole = all(re.fullmatch(r"[1-9][0-9]{1,2}|mig", word) or word in families() for word in words[count:])
    return arch if is_whole else None


def mig_profile_in(name: str) -> str | None:
    match = _MIG_PROFILE.search(name.lower())
    return match[0] if match else None


def stated_memory_mib(name: str) -> int | None:
    """The memory size in a GPU type's name. If there are several, the last is the MIG profile's."""
    sizes = re.findall(r"(?<![a-z0-9])([0-9]{1,3})gb?(?![a-z0-9.])", name.lower())
    return int(sizes[-1]) * 1024 if sizes else None


def archs_of_cut_name(start: str) -> list[Arch]:
    """The archs of the cards whose name may begin with `start`, which can end inside a word."""
    key = card_key(start)
    if archs := {arch for name, arch in cards().items() if card_key(name).startswith(key)}:
        return sorted(archs)
    found = leading_card(_words(start))
    return [found[0]] if found else []


@cache
def arm_only_archs() -> frozenset[Arch]:
    """The archs whose GPUs come only in Arm machines."""
    return frozenset(map(Arch.parse, load_data("cuda/data/families.yaml")["arm_only"]["archs"].split()))


def arm_only_cards_in(text: str) -> list[str]:
    """The cards named in a text that exist only in Arm machines, although other cards of their arch do not."""
    words = _words(text)
    return [card for card in load_data("cuda/data/families.yaml")["arm_only"]["cards"] if card.lower() in words]
