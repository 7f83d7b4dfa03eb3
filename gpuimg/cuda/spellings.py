"""Reading an arch list, however it was typed."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from difflib import get_close_matches

from gpuimg.cuda.arch import Arch, ArchList
from gpuimg.cuda.cards import arch_of_card, arch_of_type, cards, families, leading_card, significant
from gpuimg.cuda.toolkits import known_archs
from gpuimg.errors import InputError

Keywords = Callable[[str], Iterable[Arch]]

_HOW = "Give capabilities (8.0,8.6), families (ampere), cards ('RTX 3090') or native."
_ASK_THE_CARD = "Give a capability, such as 8.6. A card's is in `nvidia-smi --query-gpu=compute_cap --format=csv`."
_KEYWORDS = {"native": "native", "auto": "native", "all": "all"}
# CMake's autodetection writes 8.6(8.0), and CMAKE_CUDA_ARCHITECTURES takes 86-real.
_NUMBER = re.compile(
    r"(?P<kind>sm|compute)?_?(?P<number>[0-9]+(\.[0-9])?)\.?(?P<suffix>[af]?)(\([0-9.]+\))?(-real|(?P<virtual>-virtual))?"
)
_MAX_LENGTH = 2000


def parse_archs(text: str, keywords: Keywords | None = None) -> ArchList:
    """Parse an arch list. `keywords` resolves `native` and `all`, which are errors without it."""
    if len(text) > _MAX_LENGTH:
        raise InputError(f"The arch list {text[:20]!r}... is over {_MAX_LENGTH} characters long.", _HOW)
    plain = re.sub(r"^\s*(export\s+)?torch_cuda_arch_list\s*=", "", unicodedata.normalize("NFKC", text).lower())
    if comma := re.search(r"(?<![\w.])([0-9]|1[0-2]),([0-9])(?![\d.])", plain):
        raise InputError(f"{comma[0]!r} could be one arch or two.", f"Write {comma[1]}.{comma[2]}, with a dot.")
    plain = re.sub(r"\s*\+\s*", "+", re.sub(r"[\"'`\[\]\u2018\u2019\u201c\u201d\ufeff]", " ", plain))
    archs: list[Arch] = []
    ptx: list[Arch] = []
    for entry in re.split(r"[,;\n\u3001]", plain):
        for found, with_ptx in _read_entry(entry, keywords):
            archs += found
            if with_ptx:
                ptx.append(max(found))
    if not archs:
        raise InputError(f"The arch list {text!r} is empty.", _HOW)
    return ArchList.of(archs, ptx)


def _read_entry(entry: str, keywords: Keywords | None) -> Iterator[tuple[list[Arch], bool]]:
    """Yield the archs of each name in one list entry, and whether PTX is wanted. A card's name may span words."""
    marked = [(word.removesuffix("ptx").rstrip("+"), word.endswith("ptx")) for word in entry.split()]
    marked = [(word, with_ptx) for word, with_ptx in marked if significant([word]) or with_ptx]
    if entry.split() and not marked:
        raise _unknown(entry.strip())
    while marked:
        words = [word for word, _ in marked]
        if card := leading_card(words):
            found, count = [card[0]], card[1]
            # As in "RTX PRO 6000 Blackwell", where the family only describes the card.
            if words[count : count + 1] == ["blackwell"] and words[0] in ("rtx", "pro"):
                count += 1
        elif found := _read_word(words[0], keywords):
            count = 1
        else:
            raise _unknown(" ".join(words[:3]) if words[0].isalpha() else words[0])
        yield found, marked[count - 1][1] or words[0].startswith("compute") or words[0].endswith("-virtual")
        del marked[:count]


def _read_word(word: str, keywords: Keywords | None) -> list[Arch]:
    if word in families():
        return list(families()[word])
    if word in _KEYWORDS and keywords:
        return list(keywords(_KEYWORDS[word]))
    if match := _NUMBER.fullmatch(word):
        number = match["number"]
        # YAML and spreadsheets turn 8.0 into 8.
        if number.isdigit() and int(number) < 20 and not match["kind"]:
            number += ".0"
        if 2 <= len(number.replace(".", "")) <= 3 and number[0] != "0":
            return [_existing(Arch.parse(number + match["suffix"]), word)]
    # As Slurm's types and Kubernetes' labels spell it: a100_80gb, NVIDIA-A100-SXM4-80GB
    card = arch_of_type(word) if "_" in word else arch_of_card(word) if "-" in word else None
    return [card] if card else []


def _existing(arch: Arch, word: str) -> Arch:
    known = known_archs()
    if arch in known or max(known).plain < arch.plain < Arch(20, 0):
        return arch
    if arch < min(known):
        raise InputError(
            f"Arch {arch} is older than any toolkit supports.", f"Leave it out: the oldest is {min(known)}."
        )
    near = sorted(other for other in known if other.major == arch.major and (arch.suffix or not other.suffix))
    fix = f"Those of that generation are {', '.join(map(str, near))}." if near else _HOW
    raise InputError(f"There is no arch {word!r}.", fix)


def _unknown(name: str) -> InputError:
    """The error for an unknown name. It suggests only cards with every typed word: a lookalike may be any arch."""
    problem = f"{name!r} is not a compute capability, a family or a known card."
    if not re.search(r"[0-9]{2}", name):
        close = get_close_matches(name, families(), cutoff=0.75)
        return InputError(problem, f"Did you mean {' or '.join(map(repr, close))}?" if close else _HOW)
    typed = set(re.findall(r"[a-z]+|[0-9]+", name))
    fuller = [
        f"{card!r} ({arch})"
        for card, arch in cards().items()
        if typed <= set(re.findall(r"[a-z]+|[0-9]+", card.lower()))
    ]
    return InputError(problem, f"Did you mean {' or '.join(fuller)}?" if fuller else _ASK_THE_CARD)
