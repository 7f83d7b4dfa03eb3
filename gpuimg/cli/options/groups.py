"""Letting a command take a whole dataclass of options as one parameter."""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from functools import wraps
from typing import Any

from typer import Option


def option_in(panel: str) -> Callable[..., Any]:
    """Return a function that makes options under one heading of --help. It takes the flags separated by spaces."""
    return lambda flags, metavar, help, **more: Option(
        *flags.split(), metavar=metavar, help=help, rich_help_panel=panel, **more
    )


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Turn each field of a command's dataclass parameters into an option, and rebuild the dataclasses for the call."""
    groups: dict[str, Any] = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            parameters += inspect.signature(groups[name]).parameters.values()
        else:
            parameters.append(parameter)

    @wraps(command)
    def gathering(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field: given.pop(field) for field in group.__dataclass_fields__})
        command(**given)

    flat = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]
    gathering.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return gathering
