"""The tables in `data/`, with the rows that a user has added or replaced."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, TypeVar

from gpuimg.errors import InputError
from gpuimg.text.files import load_data, read_text
from gpuimg.text.yaml_reader import About, Document

Row = TypeVar("Row")
_IGNORED_COLUMNS = {"cudnn", "min_nccl", "nccl"}  # Version 1 of a user's file may have them.


@dataclass(frozen=True)
class UserTables:
    version: Annotated[int, About("The version of this format: 1.")] = 1
    toolkits: Annotated[Mapping[str, Any], About("CUDA toolkits, by version.")] = field(default_factory=dict)
    torch: Annotated[Mapping[str, Any], About("Releases of torch, by version.")] = field(default_factory=dict)
    cards: Annotated[Mapping[str, Any], About("Names of cards, by arch.")] = field(default_factory=dict)


def user_file() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "gpuimg" / "tables.yaml"


def load_table(name: str, make_row: Callable[[str, Any], Row]) -> list[Row]:
    """Load a table's rows, followed by the user's. A user's row with `like: KEY` starts as a copy of that row."""
    rows = dict(load_data(f"cuda/data/{name}.yaml")[name])
    made = {key: make_row(key, row) for key, row in rows.items()}
    for key, row in _user_rows(name).items():
        try:
            rows[key] = _merged(rows, key, row)
            made[key] = make_row(key, rows[key])
        except (InputError, KeyError, TypeError, ValueError, AttributeError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else str(error).splitlines()[0]
            problem = f"In {user_file()}, the row {key} of {name} cannot be used: {cause.rstrip('.')}."
            raise InputError(problem, "Correct it; docs/building.md shows the form.") from error
    return list(made.values())


def _merged(rows: Mapping[str, Any], key: str, row: Any) -> Any:
    if not isinstance(row, Mapping):
        return [*rows.get(key, ()), *([row] if isinstance(row, str) else row)]
    columns = {column for known in rows.values() for column in known}
    if unknown := row.keys() - columns - _IGNORED_COLUMNS - {"like"}:
        raise ValueError(f"{min(unknown)} is none of {', '.join(sorted(columns))}")
    if "like" in row and row["like"] not in rows:
        raise ValueError(f"there is no row {row['like']} to be like; the last is {list(rows)[-1]}")
    return {**rows.get(row.get("like", key), {}), **row}


def _user_rows(name: str) -> Mapping[str, Any]:
    path = user_file()
    if not os.access(path, os.F_OK):
        return {}
    document = Document(read_text(path, "table file").replace("\xa0", " "), str(path))
    tables = document.read(UserTables, may_be_empty=True)
    document.finish()
    return dict(getattr(tables or UserTables(), name))
