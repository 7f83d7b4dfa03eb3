"""The tables in `data/`, with the rows that a user has added or replaced."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from gpuimg.errors import InputError
from gpuimg.text.files import load_data, read_text

Row = TypeVar("Row")
TABLES = ("toolkits", "torch", "cards")
FORMAT_VERSION = "1"
_MAX_DEPTH = 4


def user_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "gpuimg" / "tables.yaml"


def load_table(name: str, make_row: Callable[[str, Any], Row]) -> list[Row]:
    """Each row of a table, the user's last. A row of theirs with `like: KEY` starts as a copy of that one."""
    rows = dict(load_data(f"cuda/data/{name}.yaml")[name])
    made = {key: make_row(key, row) for key, row in rows.items()}
    for key, row in _user_rows(name).items():
        try:
            rows[key] = _merged(rows, key, row)
            made[key] = make_row(key, rows[key])
        except (InputError, KeyError, TypeError, ValueError, AttributeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).splitlines()[0]
            raise _wrong(f"the row {key} of {name} cannot be used: {cause}") from error
    return list(made.values())


def _merged(rows: Mapping[str, Any], key: str, row: Any) -> Any:
    if not isinstance(row, Mapping):
        return [*rows.get(key, ()), *([row] if isinstance(row, str) else row)]
    columns = {column for known in rows.values() for column in known}
    if unknown := row.keys() - columns - {"like"}:
        raise ValueError(f"{min(unknown)} is none of {', '.join(sorted(columns))}")
    if "like" in row and row["like"] not in rows:
        raise ValueError(f"there is no row {row['like']} to be like; the last is {list(rows)[-1]}")
    return {**rows.get(row.get("like", key), {}), **row}


def _user_rows(name: str) -> Mapping[str, Any]:
    if not os.access(user_file(), os.F_OK):
        return {}
    import yaml

    try:
        tables = _as_text(yaml.compose(read_text(user_file(), "table file").replace("\xa0", " "))) or {}
    except yaml.MarkedYAMLError as error:
        raise _wrong(f"line {error.problem_mark.line + 1 if error.problem_mark else 1}: {error.problem}") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise _wrong("the text is not plain YAML") from error
    if not isinstance(tables, dict) or not isinstance(tables.get(name) or {}, dict):
        raise _wrong(f"{name} must be a mapping")
    if (tables.get("version") or FORMAT_VERSION) not in (FORMAT_VERSION, f"{FORMAT_VERSION}.0"):
        raise InputError(f"{user_file()} has version {tables['version']}, not {FORMAT_VERSION}.", "Upgrade gpuimg.")
    if unknown := tables.keys() - {"version", *TABLES}:
        raise _wrong(f"{min(unknown)} is none of {', '.join(TABLES)}")
    return tables.get(name) or {}


def _as_text(node: Any, depth: int = 0) -> Any:
    """A YAML node with every value left as text, or 2.20 would be read as 2.2."""
    if node is None or node.id == "scalar":
        return node and node.value.strip()
    line = f"line {node.start_mark.line + 1}"
    if depth > _MAX_DEPTH:
        raise _wrong(f"{line} is nested more deeply than any table")
    if node.id == "sequence":
        return [_as_text(item, depth + 1) for item in node.value]
    mapping = {}
    for key, value in node.value:
        if (name := str(_as_text(key, depth + 1))) in mapping:
            raise _wrong(f"line {key.start_mark.line + 1} gives {name} a second time")
        mapping[name] = _as_text(value, depth + 1)
    return mapping


def _wrong(cause: str) -> InputError:
    return InputError(f"In {user_file()}, {cause.rstrip('.')}.", "Correct it; docs/building.md shows the form.")
