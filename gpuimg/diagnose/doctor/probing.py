"""Asking a Python about its torch, and making a finding of its failure."""

import json
import os
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from gpuimg.diagnose.injected import probe
from gpuimg.diagnose.injected.probe import MARK
from gpuimg.explain import explain_text
from gpuimg.explain.reading import safe_text
from gpuimg.findings import Finding

_SECONDS = 180  # The driver may have to compile PTX.


@dataclass(frozen=True)
class ProbeResult:
    """What `injected/probe.py` printed. `facts` is empty if there is no torch, or if the probe failed."""

    facts: Mapping[str, Any] = field(default_factory=dict)
    failure: Finding | None = None


def source() -> str:
    return Path(probe.__file__).read_text(encoding="utf-8")


def ask(command: Sequence[str], where: str, variables: Mapping[str, str] | None = None) -> ProbeResult:
    """Run a command that runs the probe. `where` names the place, as in "in IMAGE"."""
    try:
        done = subprocess.run(
            command,
            env=os.environ | dict(variables or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        cause = f"Torch {where} gave no answer in {_SECONDS} s."
        fix = "See if a GPU is stuck: sudo dmesg | gpuimg explain"
        return ProbeResult(failure=Finding("torch-hangs", "error", cause, fix))
    except OSError as error:
        cause = f"Cannot start {command[0]}: {error.strerror}."
        return ProbeResult(failure=Finding("torch-failed", "error", cause, "Name another Python with --python."))
    _, marked, facts = done.stdout.rpartition(MARK)
    if marked and not done.returncode:
        return ProbeResult(json.loads(facts.partition("\n")[0]))
    return ProbeResult(failure=failure(done.stderr.strip() or f"exit code {done.returncode}", where))


def failure(log: str, where: str) -> Finding:
    if known := explain_text(log):
        return replace(known[0], severity="error")
    last_line = safe_text(log.rpartition("\n")[2].encode())
    fix = 'See the whole error by running there: python -c "import torch; torch.ones(1).cuda()"'
    return Finding("torch-failed", "error", f"Torch does not work {where}.", fix, last_line)
