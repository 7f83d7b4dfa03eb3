"""Filling $NAME and ${NAME} into a text, in the syntax of Compose."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from gpuimg.errors import InputError
from gpuimg.text.yaml_reader import MAX_DEPTH

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_MARK = re.compile(rf"\$(\$|\{{|{_NAME})")
_IN_BRACES = re.compile(rf"({_NAME})(?:(:?)([-+?])(.*))?", re.DOTALL)
_FOR_A_DOLLAR = "For a dollar sign, write $$."


@dataclass(frozen=True)
class Interpolated:
    text: str
    outline: str  # the same with one letter in place of each variable's value
    names: tuple[str, ...] = ()  # of the variables that it asked for

    def __add__(self, other: "Interpolated") -> "Interpolated":
        return Interpolated(self.text + other.text, self.outline + other.outline, self.names + other.names)


def interpolate(template: str, variables: Mapping[str, str], *, is_private: bool = False) -> Interpolated:
    """Substitute `variables`. An unset one without a default is an error, where Compose only warns.

    With `is_private`, errors never quote a bare $word, which may be part of a password.
    """
    filled = _literal("")
    rest = template
    while mark := _MARK.search(rest):
        filled += _literal(rest[: mark.start()])
        rest = rest[mark.end() :]
        if mark[1] == "$":
            filled += _literal("$")
        elif mark[1] == "{":
            inside, rest = _split_at_closing_brace(rest)
            filled += _expression(inside, variables, is_private=is_private)
        elif is_private and mark[1] not in variables:
            raise InputError("The word after a $ names no variable that is set.", f"Export it. {_FOR_A_DOLLAR}")
        else:
            filled += _value(mark[1], variables)
    return filled + _literal(rest)


def _literal(text: str) -> Interpolated:
    return Interpolated(text, text)


def _value(name: str, variables: Mapping[str, str]) -> Interpolated:
    if name not in variables:
        raise InputError(f"{name} is not set.", f"Export it, or write ${{{name}:-default}}. {_FOR_A_DOLLAR}")
    return Interpolated(variables[name], "x", (name,))


def _split_at_closing_brace(text: str) -> tuple[str, str]:
    depth = 1
    for place, letter in enumerate(text):
        depth += (letter == "{") - (letter == "}")
        if depth > MAX_DEPTH:
            raise InputError(f"Its braces are over the limit of {MAX_DEPTH} levels.", "Nest fewer defaults.")
        if not depth:
            return text[:place], text[place + 1 :]
    raise InputError("A ${ is never closed.", f"Add the }}. {_FOR_A_DOLLAR}")


def _expression(inside: str, variables: Mapping[str, str], *, is_private: bool) -> Interpolated:
    """Evaluate NAME, alone or with -default, +replacement or ?message. After a colon, empty counts as unset."""
    match = _IN_BRACES.fullmatch(inside)
    if not match:
        raise InputError("This is neither ${NAME} nor ${NAME:-default}.", f"Correct it. {_FOR_A_DOLLAR}")
    name, colon, operator, operand = match.groups()
    is_set = bool(variables.get(name)) if colon else name in variables
    if operator == "?" and not is_set:
        raise InputError(f"{name} has no value.", operand or "Export it.")
    if operator == "+":
        return interpolate(operand if is_set else "", variables, is_private=is_private)
    if operator == "-" and not is_set:
        return Interpolated("", "", (name,)) + interpolate(operand, variables, is_private=is_private)
    return _value(name, variables)
