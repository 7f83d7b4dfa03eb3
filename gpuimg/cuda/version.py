"""Dotted version numbers, as drivers, CUDA, torch and Python use them."""

import re
from dataclasses import dataclass, field
from functools import lru_cache

from gpuimg.errors import InputError


@dataclass(frozen=True, order=True)
class Version:
    """A dotted version. It compares by number, so 12.8 equals 12.8.0, and prints as written: 580.65.06."""

    _key: tuple[int, ...] = field(repr=False)
    text: str = field(compare=False)

    @classmethod
    @lru_cache(maxsize=1024)  # The tables repeat a few versions many times.
    def parse(cls, text: str) -> "Version":
        text = text.strip()
        if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]{1,6}){0,3}", text):
            raise InputError(f"{text!r} is not a version.", "Write numbers joined by dots, like 12.8.")
        parts = [int(part) for part in text.split(".")]
        return cls((*parts, 0, 0, 0)[:4], text)

    def __str__(self) -> str:
        return self.text

    @property
    def parts(self) -> tuple[int, ...]:
        return self._key[: self.text.count(".") + 1]

    @property
    def major(self) -> int:
        return self._key[0]

    @property
    def minor(self) -> int:
        return self._key[1]

    @property
    def series(self) -> "Version":
        """The version without its patch number: 12.8 for 12.8.1."""
        return Version.parse(f"{self.major}.{self.minor}")

    def within(self, prefix: "Version") -> bool:
        """Whether this is one of the versions that `prefix` names: 2.14.1 is within 2.14."""
        return self._key[: len(prefix.parts)] == prefix.parts
