"""Facts from Linux itself, which explain a driver that does not respond."""

import subprocess
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

_NVIDIA = "0x10de"
_DISPLAY_CLASS = "0x03"


@dataclass(frozen=True)
class System:
    cards: dict[str, str] = field(default_factory=dict)  # NVIDIA's, by PCI address, with the kernel driver bound
    module: str = ""  # the version of the loaded kernel module
    secure_boot: bool = False
    in_container: bool = False
    wsl: bool = False
    kernel_log: str = ""  # empty where only root may read it


def read_system(root: Path = Path("/")) -> System:
    cards = {
        device.name: (device / "driver").resolve().name if (device / "driver").is_symlink() else ""
        for device in sorted(root.glob("sys/bus/pci/devices/*"))
        if _read(device / "vendor") == _NVIDIA and _read(device / "class").startswith(_DISPLAY_CLASS)
    }
    return System(
        cards=cards,
        module=_read(root / "sys/module/nvidia/version"),
        secure_boot=any(_read(flag).endswith("\1") for flag in root.glob("sys/firmware/efi/efivars/SecureBoot-*")),
        in_container=any((root / sign).exists() for sign in (".dockerenv", "run/.containerenv")),
        wsl="microsoft" in _read(root / "proc/sys/kernel/osrelease").lower(),
        kernel_log=_kernel_log() if cards else "",
    )


def _read(path: Path) -> str:
    with suppress(OSError):
        return path.read_text(errors="replace").strip()
    return ""


def _kernel_log() -> str:
    with suppress(OSError, subprocess.TimeoutExpired):
        return subprocess.run(
            ["dmesg"], capture_output=True, text=True, errors="replace", timeout=10, check=False
        ).stdout
    return ""
