"""Reading the requirements in setup.cfg and setup.py. The script is never run here, so only its literals count."""

import ast
import configparser
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from gpuimg.errors import InputError
from gpuimg.image.plan.project.model import Dependencies
from gpuimg.image.plan.requirements import Line, parse_line, read_requirements
from gpuimg.text.files import read_text

_PIN_OF_TORCH = re.compile(r"torch *[=<>~]=? *\d[\w.+*,<>=!~ ]*")


def read_setup_files(folder: Path, top: Path, extras: Sequence[str]) -> Iterator[Dependencies]:
    if (folder / "setup.cfg").exists():
        yield _read_settings(folder / "setup.cfg", top, extras)
    if (folder / "setup.py").exists():
        yield _Script(folder / "setup.py", top).dependencies(extras)


def _read_settings(path: Path, top: Path, extras: Sequence[str]) -> Dependencies:
    name, text = os.path.relpath(path, top), read_text(path, "project file")
    settings = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
    try:
        settings.read_string(text)
    except configparser.Error as error:
        raise InputError(f"{path} is not in setuptools' form: {error.message}", "Correct it.") from error

    def place_of(value: str) -> str:
        numbers = (
            number for number, line in enumerate(text.splitlines(), 1) if line.partition(" #")[0].endswith(value)
        )
        return f"line {number} of {name}" if (number := next(numbers, None)) else name

    lines: list[Line] = []
    for section, key in [("options", "install_requires"), *(("options.extras_require", extra) for extra in extras)]:
        value = settings.get(section, key, fallback="")
        if value.startswith("file:"):
            for file in value.removeprefix("file:").split(","):
                lines += read_requirements(path.parent / file.strip(), top)
        else:
            entries = value.splitlines() if "\n" in value else value.split(";")
            lines += [parse_line(entry, place_of(entry.strip())) for entry in entries if entry.strip()]
    allowed = settings.get("options", "python_requires", fallback="")
    pythons = [_python_range(allowed, place_of(allowed))] if allowed else []
    return Dependencies((name,), tuple(lines), tuple(pythons))


def _python_range(allowed: str, place: str) -> Line:
    """Parse `python_requires`. Like older setuptools, it takes `>=3.6.*` for `>=3.6`."""
    return parse_line("python" + re.sub(r"([<>]=? *[\d.]+)\.\*", r"\1", str(allowed)), place)


def name_in_setup(folder: Path) -> str:
    """The package's name, if its setup.py writes it out."""
    return _Script(folder / "setup.py", folder).package_name if (folder / "setup.py").exists() else ""


class _Script:
    def __init__(self, path: Path, top: Path) -> None:
        self._folder, self._name = path.parent, os.path.relpath(path, top)
        self._nodes: list[ast.AST] = []
        # A script that this Python cannot parse may still run on the image's.
        with suppress(SyntaxError, RecursionError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._nodes = list(ast.walk(ast.parse(read_text(path, "build script"))))

    @property
    def package_name(self) -> str:
        calls = (
            node for node in self._nodes if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("setup")
        )
        names = (self._value_of(it.value) for call in calls for it in call.keywords if it.arg == "name")
        return next((str(name.value) for name in names if isinstance(name, ast.Constant)), "")

    def dependencies(self, extras: Sequence[str]) -> Dependencies:
        required = self._argument("install_requires")
        texts = self._texts(required)
        optional = self._argument("extras_require")
        if isinstance(optional, ast.Dict):
            for key, value in zip(optional.keys, optional.values, strict=True):
                if isinstance(key, ast.Constant) and key.value in extras:
                    texts += self._texts(self._value_of(value))
        lines = [parse_line(str(it.value), self._place(it)) for it in texts if str(it.value).strip()]
        if required and not self._texts(required):
            lines += self._only_pin_of_torch()
        allowed = self._argument("python_requires")
        is_text = isinstance(allowed, ast.Constant) and allowed.value
        pythons = [_python_range(ast.literal_eval(allowed), self._place(allowed))] if allowed and is_text else []
        unread = f"{self._name} cannot be parsed here, so its pins do not count in the plan."
        return Dependencies((self._name,), tuple(lines), tuple(pythons), warnings=() if self._nodes else (unread,))

    def _argument(self, name: str) -> ast.expr | None:
        keywords = (node for node in self._nodes if isinstance(node, ast.keyword) and node.arg == name)
        return next((self._value_of(keyword.value) for keyword in keywords), None)

    def _value_of(self, expression: ast.expr) -> ast.expr:
        """The value of a name that is assigned exactly once. Any other expression is returned as it is."""
        if not isinstance(expression, ast.Name):
            return expression
        assignments = (node for node in self._nodes if isinstance(node, ast.Assign))
        values = [it.value for it in assignments if ast.unparse(it.targets[0]) == expression.id]
        return values[0] if len(values) == 1 else expression

    def _texts(self, expression: ast.expr | None) -> list[ast.Constant]:
        if isinstance(expression, ast.BinOp) and isinstance(expression.op, ast.Add):
            return [*self._texts(self._value_of(expression.left)), *self._texts(self._value_of(expression.right))]
        items = expression.elts if isinstance(expression, ast.List | ast.Tuple) else []
        return [item for item in items if isinstance(item, ast.Constant) and isinstance(item.value, str)]

    def _only_pin_of_torch(self) -> list[Line]:
        """The script's one string that pins torch, as a constraint. It is for a computed `install_requires`."""
        constants = (node for node in self._nodes if isinstance(node, ast.Constant))
        pins = {str(it.value): it for it in constants if _PIN_OF_TORCH.fullmatch(str(it.value))}
        lines = [parse_line(text, self._place(node)) for text, node in pins.items()] if len(pins) == 1 else []
        return [replace(line, is_constraint=True) for line in lines]

    def _place(self, node: ast.expr) -> str:
        return f"line {node.lineno} of {self._name}"
