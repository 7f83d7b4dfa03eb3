"""tables.yaml, in which a user adds or replaces rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from gpuimg.text.files import read_text
from gpuimg.text.yaml_reader import About, Document


@dataclass(frozen=True)
class UserTables:
    version: Annotated[int, About("The version of this format: 1.")] = 1
    toolkits: Annotated[Mapping[str, Any], About("CUDA toolkits, by version.")] = field(default_factory=dict)
    torch: Annotated[Mapping[str, Any], About("Releases of torch, by version.")] = field(default_factory=dict)
    cards: Annotated[Mapping[str, Any], About("Names of cards, by arch.")] = field(default_factory=dict)


def read_user_tables(path: Path) -> UserTables:
    document = Document(read_text(path, "table file").replace("\xa0", " "), str(path))
    tables = document.read(UserTables, may_be_empty=True)
    document.finish()
    return tables or UserTables()
