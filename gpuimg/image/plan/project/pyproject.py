"""A project's TOML files, of which pyproject.toml is the main one."""

import os
import re
import sys
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from gpuimg.errors import InputError
from gpuimg.image.plan.inputs import normalised
from gpuimg.text.files import read_text

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

NAME = "pyproject.toml"
MAX_LOCK_MIB = 32
Value = TypeVar("Value", str, bool, list[Any], dict[str, Any])
_KINDS = {str: "text", bool: "true or false", list: "a list", dict: "a table"}


class TomlFile:
    """A TOML file, taken as empty if it is absent. Messages name it relative to `top`."""

    def __init__(self, path: Path, top: Path | None = None) -> None:
        self.path, self.folder = path, path.parent
        self.name = os.path.relpath(path, top or self.folder)
        self.text = read_text(path, "project file", limit_mib=MAX_LOCK_MIB) if path.exists() else ""
        self.tables = parse_toml(self.text, path)

    def get(self, key: str, default: Value) -> Value:
        """The value at a dotted key, which must be of the default's type."""
        value: Any = self.tables
        for part in key.split("."):
            value = value.get(part, default) if isinstance(value, dict) and value is not default else default
        if not isinstance(value, type(default)):
            raise InputError(f"{key} in {self.path} is not {_KINDS[type(default)]}.", "Correct it.")
        return value

    def tables_at(self, key: str) -> list[dict[str, Any]]:
        return [table for table in self.get(key, []) if isinstance(table, dict)]

    def place_of(self, text: str, key: str = "") -> str:
        """Name the line that has `text` in quotes, or else the one that sets `key`."""
        number = self._line_numbers.get(f'"{text}"') or self._line_numbers.get(normalised(key))
        return f"line {number} of {self.name}" if number else self.name

    @cached_property
    def _line_numbers(self) -> dict[str, int]:
        """The first line of each key, and of each text in its quotes."""
        numbers: dict[str, int] = {}
        for number, line in enumerate(self.text.splitlines(), 1):
            keys = map(normalised, re.findall(r'^"?([\w.-]+)"? *=', line))
            texts = (f'"{text}"' for _, text in re.findall(r"""(["'])(.+?)\1""", line))
            for found in (*keys, *texts):
                numbers.setdefault(found, number)
        return numbers


class Pyproject(TomlFile):
    def __init__(self, folder: Path, top: Path | None = None, name: str = NAME) -> None:
        super().__init__(folder / name, top)

    @property
    def is_package(self) -> bool:
        has_build = "build-system" in self.tables or (self.folder / "setup.py").exists()
        return self.get("tool.uv.package", has_build and self.get("tool.poetry.package-mode", True))

    @property
    def extras(self) -> dict[str, Any]:
        return {normalised(name): it for name, it in self.get("project.optional-dependencies", {}).items()}

    @property
    def built_against_torch(self) -> frozenset[str]:
        """The requirements that the project tells uv to build with torch at hand."""
        given_more = self.get("tool.uv.extra-build-dependencies", {})
        given_torch = [name for name, more in given_more.items() if "torch" in str(more)]
        return frozenset(
            normalised(str(it)) for it in [*given_torch, *self.get("tool.uv.no-build-isolation-package", [])]
        )


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not TOML: {error}.", "Check the quotes and brackets there.") from error
