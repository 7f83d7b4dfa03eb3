"""The conditions on a GPU that the scheduler chooses, as a node affinity and as a DRA claim's selectors.

The chart's _affinity.tpl and _gpus.tpl write the same, and a test compares them.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from gpuimg.cluster.kinds import DRA_DRIVER, Object
from gpuimg.cuda.arch import Arch, ArchList
from gpuimg.cuda.toolkits import known_archs
from gpuimg.gpus import karpenter
from gpuimg.gpus.inventory import device_plugin as plugin
from gpuimg.gpus.model import Gpu

ATTRIBUTES = f"device.attributes['{DRA_DRIVER}']"
_CAPACITY = f"device.capacity['{DRA_DRIVER}']"
_LEAST_MIG_PERCENT = 85  # of the memory in a profile's name
_SHARING_LABEL = f"{plugin.GPU_RESOURCE}.sharing-strategy"
_GKE_SHARING_LABEL = "cloud.google.com/gke-gpu-sharing-strategy"
_GKE_DRIVER_LABEL = "cloud.google.com/gke-gpu-driver-version"


@dataclass(frozen=True)
class GpuConditions:
    capabilities: tuple[Arch, ...] = ()  # empty for any
    min_memory_mib: int | None = None
    min_driver: int | None = None  # a major version
    mig: str | None = None  # a profile
    mig_as_gpu: bool = False  # the plugin offers it as nvidia.com/gpu: NVIDIA's `single` strategy, and GKE
    whole: bool = False  # excludes MIG devices offered as nvidia.com/gpu, and shared cards
    # Unfit nodes that the GPU labels alone would not exclude
    avoided_groups: tuple[tuple[str, str], ...] = ()  # each a label and its value
    avoided_nodes: tuple[str, ...] = ()
    card: tuple[str, str] | None = None  # a label and its value, where several pods need one model

    @property
    def resource(self) -> str:
        """The name of the extended resource to request from the device plugin."""
        return plugin.mig_resource(self.mig) if self.mig and not self.mig_as_gpu else plugin.GPU_RESOURCE

    def are_met_by(self, gpu: Gpu) -> bool:
        """Whether a GPU meets the conditions. Facts that are unknown count as met."""
        failures = [
            self.capabilities and gpu.arch and gpu.arch not in self.capabilities,
            self.min_memory_mib and gpu.memory_mib and gpu.memory_mib < self.min_memory_mib,
            self.min_driver and gpu.driver and gpu.driver.major < self.min_driver,
        ]
        return not any(failures)

    def selectors(self) -> Iterator[str]:
        """Yield CEL expressions. Reading an attribute that some device lacks would abort the whole allocation."""
        if self.capabilities:
            versions = ", ".join(f"semver('{arch}.0')" for arch in self.capabilities)
            yield f"{ATTRIBUTES}.cudaComputeCapability in [{versions}]"
        if self.min_memory_mib:
            yield f"'memory' in {_CAPACITY} && {_CAPACITY}.memory.compareTo(quantity('{self.min_memory_mib}Mi')) >= 0"
        if self.min_driver:
            yield f"'driverVersion' in {ATTRIBUTES} && {ATTRIBUTES}.driverVersion.major() >= {self.min_driver}"
        if self.mig:
            yield f"'profile' in {ATTRIBUTES} && {ATTRIBUTES}.profile == '{self.mig}'"

    @classmethod
    def from_selectors(cls, expressions: Iterable[str]) -> "GpuConditions":
        """Parse the CEL expressions that `selectors` wrote."""
        text = " ".join(expressions)
        patterns = (r"quantity\('([0-9]+)Mi", r"major\(\) >= ([0-9]+)", r"profile == '([^']+)")
        memory, driver, mig = (found[1] if (found := re.search(pattern, text)) else None for pattern in patterns)
        capabilities = tuple(map(Arch.parse, re.findall(r"semver\('([0-9]+\.[0-9]+)\.0", text)))
        return cls(capabilities, int(memory) if memory else None, int(driver) if driver else None, mig)

    def label_terms(self) -> list[list[Object]]:
        """List the node affinity's terms, of which a node must match one. There is at least one; it may be empty."""
        by_nvidia = list(self._by_nvidia_labels())
        unshared = [_lacks(plugin.MIG_SLICES_LABEL), match(_SHARING_LABEL, ["time-slicing", "mps"], "NotIn")]
        unshared_on_gke = [_lacks(plugin.GKE_MIG_LABEL), _lacks(_GKE_SHARING_LABEL)]
        terms = [[*matches, *unshared, *unshared_on_gke] if self.whole else matches for matches in by_nvidia]
        if by_nvidia == [[]]:
            return terms
        terms += [[*matches, *unshared_on_gke] if self.whole else matches for matches in self._by_gke_labels()]
        return [*terms, *self._by_karpenter_labels()]

    def autopilot_selector(self, card: str) -> dict[str, str]:
        """The nodeSelector for GKE Autopilot, which takes one card and refuses NVIDIA's labels."""
        partition = {plugin.GKE_MIG_LABEL: self.mig} if self.mig else {}
        return {plugin.GKE_CARD_LABEL: card, _GKE_DRIVER_LABEL: "latest", **partition}

    def avoiding(self) -> Object:
        """The term that excludes the avoided nodes and other card models. `matchFields` takes one value per entry."""
        by_label = groupby(sorted(self.avoided_groups), lambda group: group[0])
        groups = [match(label, [value for _, value in pairs], "NotIn") for label, pairs in by_label]
        card = [match(self.card[0], [self.card[1]])] if self.card else []
        return term([*card, *groups], [match("metadata.name", [node], "NotIn") for node in self.avoided_nodes])

    def _by_capability(self) -> list[list[Object]]:
        """List a term for each major compute capability. Majors whose minors are all allowed share one term."""
        label = plugin.CAPABILITY_LABEL
        minors = _minors_by_major(self.capabilities)
        known = known_minors()
        complete = [major for major in minors if major in known and set(known[major]) <= set(minors[major])]
        merged = complete if len(complete) > 1 else []
        apart = [
            [match(f"{label}.major", [major]), match(f"{label}.minor", minors[major])]
            for major in minors
            if major not in merged
        ]
        return [*apart, [match(f"{label}.major", merged)]] if merged else apart

    def _by_nvidia_labels(self) -> Iterator[list[Object]]:
        memory = self.min_memory_mib or 0
        sizes = []
        if self.mig and self.mig_as_gpu:
            # The product label has the card's name before the profile, so match on memory and slices instead.
            memory = max(memory, (plugin.nominal_mig_mib(self.mig) or 0) * _LEAST_MIG_PERCENT // 100)
            sizes.append(match(plugin.MIG_SLICES_LABEL, [self.mig.partition("g.")[0][-1]]))
        sizes += [_at_least(f"{self.resource}.memory", memory)] if memory else []
        driver = self.min_driver
        drivers = [[_at_least(f"{name}.major", driver)] for name in plugin.DRIVER_LABELS] if driver else [[]]
        return ([*chip, *sizes, *recent] for chip in self._by_capability() or [[]] for recent in drivers)

    def _by_gke_labels(self) -> Iterator[list[Object]]:
        """Yield the term for GKE's labels, which name the card and its partition but not the driver."""
        cards = [gpu.name for gpu in plugin.gke_cards() if self.are_met_by(gpu)]
        if not cards or self.resource != plugin.GPU_RESOURCE:
            return
        matches = [match(plugin.GKE_CARD_LABEL, cards), _lacks(f"{plugin.CAPABILITY_LABEL}.major")]
        if self.mig:
            matches.append(match(plugin.GKE_MIG_LABEL, [self.mig]))
        elif self.min_memory_mib and not self.whole:
            matches.append(_lacks(plugin.GKE_MIG_LABEL))
        yield matches

    def _by_karpenter_labels(self) -> Iterator[list[Object]]:
        """Yield terms for Karpenter's labels. They match only until NVIDIA's feature discovery labels the node."""
        for provider in () if self.mig else karpenter.PROVIDERS:
            if cards := [gpu.name for gpu in provider.gpus if self.are_met_by(gpu)]:
                matches = [match(provider.card_label, cards), _lacks(f"{plugin.CAPABILITY_LABEL}.major")]
                if self.min_memory_mib and provider.memory_label:
                    matches.append(_at_least(provider.memory_label, self.min_memory_mib))
                yield matches


ANY_GPU = GpuConditions()


def capabilities_for(archs: ArchList) -> tuple[Arch, ...]:
    """The compute capabilities of the GPUs that can run code for `archs`."""
    chips = {arch.plain for arch in (*known_archs(), *archs)}
    return tuple(sorted(chip for chip in chips if archs.serves(chip)))


def known_minors() -> dict[int, list[int]]:
    """The minor versions of every known compute capability, by major version."""
    return _minors_by_major(sorted({arch.plain for arch in known_archs()}))


def _minors_by_major(chips: Iterable[Arch]) -> dict[int, list[int]]:
    return {major: [chip.minor for chip in group] for major, group in groupby(chips, lambda chip: chip.major)}


def match(key: str, values: Sequence[object], operator: str = "In") -> Object:
    return {"key": key, "operator": operator, "values": [str(value) for value in values]}


def term(labels: list[Object], fields: list[Object]) -> Object:
    return {part: matches for part, matches in (("matchFields", fields), ("matchExpressions", labels)) if matches}


def _at_least(key: str, value: int) -> Object:
    return match(key, [value - 1], "Gt")


def _lacks(key: str) -> Object:
    return {"key": key, "operator": "DoesNotExist"}
