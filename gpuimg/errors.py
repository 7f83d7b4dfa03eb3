"""The errors that users see. Each names the value and the cause, then the next step."""

from __future__ import annotations


class GpuimgError(Exception):
    """The work or a check failed."""

    exit_code = 1

    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(problem, fix)
        self.problem = problem
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.problem}\n{self.fix}" if self.fix else self.problem


class InputError(GpuimgError):
    """An option, selector or file is wrong, or asks for what cannot exist."""

    exit_code = 2


class NoDriverError(GpuimgError):
    """NVML cannot be initialised. `code` is NVML's error code."""

    def __init__(self, problem: str, fix: str = "", code: int | None = None) -> None:
        super().__init__(problem, fix)
        self.code = code
