"""The report of `nvidia-smi -q`, as text or with `-x` as XML. It has the UUIDs of GPUs, but not of MIG devices."""

import re
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from gpuimg.errors import InputError
from gpuimg.gpus.inventory.values import Description, read_count
from gpuimg.gpus.model import clean_pci_bus_id

_XML_LOG = re.compile(r"<nvidia_smi_log>.*?(?:</nvidia_smi_log>|\Z)", re.DOTALL)
# The generations that have one arch. This outranks the name, since a vGPU may pose as an older card.
_ARCHS = {"turing": "7.5", "ada lovelace": "8.9", "hopper": "9.0"}
_GPU_KEYS = {"product name": "name", "gpu uuid": "uuid"}
_MIG_KEYS = {"index": "index", "gpu instance id": "gpu_instance", "compute instance id": "compute_instance"}


def read_report(lines: Sequence[str]) -> Iterator[Description]:
    report = _Report()
    for line in lines:
        if "nvsmi log" in line.lower():
            yield from _numbered(report.gpus, report.attached)
            report = _Report()
        elif " : " in line:
            key, _, value = line.partition(" : ")
            report.read_value(key.lower(), value)
        elif line:
            report.read_heading(line.lower())
    yield from _numbered(report.gpus, report.attached)


class _Report:
    """A parser for one text report. It goes by headings, not by indentation, which pasting loses."""

    def __init__(self) -> None:
        self.gpus: list[Description] = []
        self.attached: str | None = None
        self._driver: str | None = None
        self._heading = ""

    def read_heading(self, heading: str) -> None:
        self._heading = heading
        if heading.startswith("gpu ") and (address := clean_pci_bus_id(heading[4:])):
            self._start_gpu(address)
        elif heading == "mig device" and self.gpus:
            self.gpus[-1].mig_devices.append({})

    def read_value(self, key: str, value: str) -> None:
        if key in ("driver version", "kmd version") and not self.gpus:
            self._driver = _without_notes(value)
        elif key == "attached gpus":
            self.attached = value
        elif key in _GPU_KEYS:
            if not self.gpus or _GPU_KEYS[key] in self.gpus[-1].cells:  # grep has taken the headings out.
                self._start_gpu(None)
            self.gpus[-1].cells[_GPU_KEYS[key]] = value
        elif self.gpus:
            self._read_detail(self.gpus[-1], key, value)

    def _start_gpu(self, address: str | None) -> None:
        self.gpus.append(Description({"pci_bus_id": address, "driver": self._driver}))

    def _read_detail(self, gpu: Description, key: str, value: str) -> None:
        if key == "product architecture":
            gpu.cells["arch"] = _ARCHS.get(value.lower())
        elif (self._heading, key) == ("mig mode", "current"):
            gpu.cells["mig_enabled"] = value
        elif self._heading == "mig device" and gpu.mig_devices and key in _MIG_KEYS:
            gpu.mig_devices[-1][_MIG_KEYS[key]] = value
        elif self._heading.endswith("fb memory usage") and key == "total":
            is_of_device = gpu.mig_devices and "memory_mib" not in gpu.mig_devices[-1]
            owner = gpu.mig_devices[-1] if is_of_device else gpu.cells
            owner["memory_mib"] = value


def read_xml_report(lines: Sequence[str]) -> Iterator[Description]:
    for text in _XML_LOG.findall("\n".join(lines)):
        try:
            log = ElementTree.fromstring(text)  # Its DOCTYPE is left behind, so it can define no entities.
        except ElementTree.ParseError as error:
            fix = "Save all of it: nvidia-smi -q -x > gpus.xml"
            raise InputError(f"its XML is cut off or damaged ({str(error).partition(':')[0]}).", fix) from error
        driver = _without_notes(log.findtext("kmd_version") or log.findtext("driver_version") or "")
        gpus = [_described_in_xml(gpu, driver) for gpu in log.findall("gpu")]
        yield from _numbered(gpus, log.findtext("attached_gpus"))


def _described_in_xml(gpu: Element, driver: str) -> Description:
    cells: dict[str, object] = {
        "uuid": gpu.findtext("uuid"),
        "name": gpu.findtext("product_name"),
        "arch": _ARCHS.get(gpu.findtext("product_architecture", "").lower()),
        "memory_mib": gpu.findtext("fb_memory_usage/total"),
        "driver": driver,
        "pci_bus_id": gpu.get("id"),
        "mig_enabled": gpu.findtext("mig_mode/current_mig"),
    }
    paths = {field: key.replace(" ", "_") for key, field in _MIG_KEYS.items()} | {"memory_mib": "fb_memory_usage/total"}
    devices = gpu.findall("mig_devices/mig_device")
    return Description(cells, [{field: device.findtext(path) for field, path in paths.items()} for device in devices])


def _without_notes(version: str) -> str:
    """Strip the "[Deprecated; ...]" that follows the version from driver 610 on."""
    return version.partition("[")[0]


def _numbered(gpus: list[Description], attached: str | None) -> list[Description]:
    """Index the GPUs by their order in the report, unless `-i` has left some out."""
    if read_count(attached, "number of GPUs") == len(gpus):
        for index, gpu in enumerate(gpus):
            gpu.cells["index"] = index
    return [gpu for gpu in gpus if gpu.cells.get("uuid") or gpu.cells.get("name")]  # With `-d` it has neither.
