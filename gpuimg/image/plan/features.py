"""Which parts of torch a source build keeps."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from gpuimg.cuda.arch import Arch, ArchList
from gpuimg.errors import InputError
from gpuimg.text.files import load_data


class Feature(NamedTuple):
    switches: Sequence[str]
    insist: bool = False
    min_arch: str = ""
    needs: str = ""
    links: Sequence[str] = ()
    apt: Sequence[str] = ()

    def suits(self, archs: ArchList) -> bool:
        return not self.min_arch or max(archs) >= Arch.parse(self.min_arch)


@cache
def features() -> Mapping[str, Feature]:
    return {name: Feature(**row) for name, row in load_data("image/plan/data/features.yaml").items()}


def choose_features(archs: ArchList, *, lean: bool, keep: Iterable[str], drop: Iterable[str]) -> frozenset[str]:
    """The features to compile: all that the archs can run (none with `lean`), plus `keep`, less `drop`."""
    kept, dropped = _named(keep), _named(drop)
    for name in sorted(kept):
        feature = features()[name]
        if clash := dropped & {name, feature.needs}:
            raise InputError(f"--with {name} contradicts --without {min(clash)}.", "Leave one of them out.")
        if not feature.suits(archs):
            raise InputError(
                f"{name} needs arch {feature.min_arch} or newer, and the list is {archs}.", f"Leave out --with {name}."
            )
    wanted = kept | {features()[name].needs for name in kept} if lean else features().keys()
    return frozenset(
        name
        for name, feature in features().items()
        if name in wanted and feature.suits(archs) and not dropped & {name, feature.needs}
    )


def _named(lists: Iterable[str]) -> set[str]:
    names = {name.lower().replace("_", "-") for text in lists for name in text.replace(",", " ").split()}
    if unknown := names - features().keys():
        raise InputError(f"There is no feature {min(unknown)!r}.", f"Choose from {', '.join(features())}.")
    return names
