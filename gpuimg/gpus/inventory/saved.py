"""Saved inventories: `gpuimg gpus --json`, or text that holds the output of nvidia-smi or collect_env."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpuimg.errors import InputError
from gpuimg.gpus.inventory.collect_env import read_collect_env
from gpuimg.gpus.inventory.merging import complete, merge_by_position, merge_by_uuid
from gpuimg.gpus.inventory.smi import read_smi
from gpuimg.gpus.inventory.smi_report import read_report, read_xml_report
from gpuimg.gpus.inventory.smi_table import read_table
from gpuimg.gpus.inventory.values import gpu_from_cells, mig_from_cells, read_count
from gpuimg.gpus.model import FORMAT_VERSION, Gpu, Inventory, LostGpu, printable
from gpuimg.text.files import read_text

LIMIT_MIB = 16
_SAVE_AGAIN = "Save it again with `gpuimg gpus --json` or `nvidia-smi -L`."
# A bug report holds these among all sorts of text, which may include JSON that is no inventory.
_REPORT_TITLE = re.compile(r"NVIDIA-SMI|NVSMI|<nvidia_smi_log|GPU models and")
_JSON_START = re.compile(r'^[ \t]*(?:\[\s*)?\{\s*["\']', re.MULTILINE)
_LONGEST_LINE = 20_000
_INVISIBLE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\0\u200b\ufeff]")
_REPORT_READERS = (read_table, read_report, read_xml_report, read_collect_env)


def read_saved(paths: Sequence[Path]) -> Inventory:
    """Read several files as one inventory, merging the entries for the same GPU."""
    gpus: list[Gpu] = []
    lost: list[LostGpu] = []
    for path in paths:
        found = parse_inventory(read_text(path, "inventory", limit_mib=LIMIT_MIB), str(path))
        gpus += found.gpus
        lost += found.lost
    source = ", ".join(map(str, paths))
    return Inventory(complete(merge_by_uuid(gpus, source)), source, lost=tuple(dict.fromkeys(lost)))


def parse_inventory(text: str, source: str) -> Inventory:
    """Parse an inventory in any format, ignoring any shell prompt or title that was saved with it."""
    try:
        start = _JSON_START.search(text)
        if start and ('"gpus"' in text or not _REPORT_TITLE.search(text)):
            gpus, lost = _read_json(text, start.end() - len(start[0].lstrip()))
        else:
            gpus, lost = _read_output(text, source)
        return Inventory(complete(merge_by_uuid(gpus, source)), source, lost=tuple(lost))
    except InputError as error:
        raise InputError(f"Cannot use the inventory {source}: {error.problem}", error.fix or _SAVE_AGAIN) from error


def _read_json(text: str, start: int) -> tuple[list[Gpu], list[LostGpu]]:
    try:
        document, end = json.JSONDecoder().raw_decode(text, start)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno} is not valid JSON ({error.msg}).") from error
    except (RecursionError, ValueError) as error:
        raise InputError("its JSON is nested too deeply, or holds a number that is too long.") from error
    if _JSON_START.search(text[end:]):
        raise InputError("it holds several JSON documents.", "Keep each in its own file, and repeat --inventory.")
    document = {"gpus": document} if isinstance(document, list) else _lower_keys(document, "it")
    if "apiversion" in document:
        fix = "Save `gpuimg gpus --cluster --json` instead."
        raise InputError("it is kubectl's output, which only an audit of manifests without --cluster reads.", fix)
    version = read_count(document.get("version"), "version") or FORMAT_VERSION
    if version > FORMAT_VERSION:
        raise InputError(f"it has format version {version}, and this gpuimg reads {FORMAT_VERSION}.", "Upgrade gpuimg.")
    entries, lost = document.get("gpus"), document.get("lost") or []
    if not isinstance(entries, list) or not isinstance(lost, list):
        raise InputError('it has no list "gpus".' if isinstance(lost, list) else '"lost" is not a list.')
    gpus = []
    for number, entry in enumerate(entries, 1):
        try:
            gpus.append(_gpu_from_json({"node": document.get("node")} | _lower_keys(entry, "it")))
        except InputError as error:
            raise InputError(f'entry {number} of "gpus": {error.problem}') from error
    return gpus, [_lost_from_json(_lower_keys(entry, 'an entry of "lost"')) for entry in lost]


def _lower_keys(value: Any, what: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{what} is not a JSON object.")
    return {key.strip().lower(): item for key, item in value.items() if item is not None}


def _gpu_from_json(entry: dict[str, Any]) -> Gpu:
    gpu = gpu_from_cells(entry)
    is_mig = gpu.is_mig if gpu.uuid else "mig" in entry
    return replace(gpu, index=None, mig=mig_from_cells(_lower_keys(entry.get("mig", {}), '"mig"'))) if is_mig else gpu


def _lost_from_json(entry: dict[str, Any]) -> LostGpu:
    return LostGpu(read_count(entry.get("index"), "index"), printable(str(entry.get("reason", "lost"))))


def _read_output(text: str, source: str) -> tuple[list[Gpu], list[LostGpu]]:
    """Parse the output of nvidia-smi or collect_env. A file may hold several, and each reader picks out its own."""
    lines = _INVISIBLE.sub("", text).replace("\u2026", "...").splitlines()
    for number, line in enumerate(lines, 1):
        if len(line) > _LONGEST_LINE:
            raise InputError(f"line {number}: it is over the limit of {_LONGEST_LINE} characters.")
    single_spaced = [" ".join(line.split()) for line in lines]
    reported = [gpu for read in _REPORT_READERS for described in read(single_spaced) for gpu in described.gpus()]
    listed, lost = read_smi(lines, among_other_text=bool(reported))
    if not (reported or listed or lost):
        problem = "it names no GPU." if text.strip() else "it is empty."
        raise InputError(problem, "Save `gpuimg gpus --json`, `nvidia-smi -L` or `nvidia-smi -q`.")
    return merge_by_position(merge_by_uuid([*listed, *reported], source)), lost
