"""The tables in `data/`, with the rows that a user has added or replaced."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from gpuimg.errors import InputError
from gpuimg.files import load_data, read_text

Row = TypeVar("Row")
TABLES = ("toolkits", "torch", "cards")
FORMAT_VERSION = "1"


def user_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "gpuimg" / "tables.yaml"


def load_table(name: str, make_row: Callable[[str, Any], Row]) -> list[Row]:
    """Each row of a table, the user's last. A row of theirs with `like: KEY` starts as a copy of that one."""
    rows = dict(load_data(f"cuda/data/{name}.yaml")[name])
    made = {key: make_row(key, row) for key, row in rows.items()}
    for key, row in _user_rows(name).items():
        try:
            if isinstance(row, Mapping):
                rows[key] = {**(rows[row["like"]] if "like" in row else rows.get(key, {})), **row}
            else:
                rows[key] = [*rows.get(key, ()), *([row] if isinstance(row, str) else row)]
            made[key] = make_row(key, rows[key])
        except (InputError, KeyError, TypeError, ValueError, AttributeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).splitlines()[0]
            raise _wrong(f"the row {key} of {name} cannot be used: {cause}") from error
    return list(made.values())


def _user_rows(name: str) -> Mapping[str, Any]:
    if not os.access(user_file(), os.F_OK):
        return {}
    import yaml

    try:
        # Every value stays text, or 2.20 would be read as 2.2.
        tables = yaml.load(read_text(user_file(), "table file"), yaml.BaseLoader) or {}
    except yaml.YAMLError as error:
        raise _wrong(" ".join(str(error).split())) from error
    if not isinstance(tables, dict) or not isinstance(tables.get(name) or {}, dict):
        raise _wrong(f"{name} must be a mapping")
    if tables.get("version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InputError(f"{user_file()} has version {tables['version']}, not {FORMAT_VERSION}.", "Upgrade gpuimg.")
    if unknown := tables.keys() - {"version", *TABLES}:
        raise _wrong(f"{min(unknown)} is none of {', '.join(TABLES)}")
    return tables.get(name) or {}


def _wrong(cause: str) -> InputError:
    return InputError(f"In {user_file()}, {cause.rstrip('.')}.", "Correct it; docs/building.md shows the form.")
