"""Reading a YAML file into dataclasses, with every mistake reported at its line.

The dataclass says what each value is, so YAML's own guesses never apply: `8.0`, `0:1` and `no` stay as typed.
"""

import dataclasses
import difflib
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, Union, get_args, get_origin, get_type_hints

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from gpuimg.errors import InputError

VERSION = 1
MAX_DEPTH = 16
MAX_VALUES = 50_000
_SHOWN = 30
LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_PROMPT = r"(?:PS [^\n]*>|[A-Z]:\\[^\n]*>|(?:\(\S+\) )?(?:\[?\w[\w.-]*@[^\n#$%]*)?[$%]|\[?\w[\w.-]*@[^\n#]*#)"
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}

Record = TypeVar("Record")
KeyPath = tuple[str, ...]


@dataclass(frozen=True)
class About:
    """A field's description and validator. `check` is called on a value, on each list item, or on each map key."""

    description: str
    check: Callable[[Any], object] | None = None
    words: bool = False  # a list that may be written as one shell-like line
    pairs: bool = False  # a map that may be written as a list of NAME=VALUE


class Field(NamedTuple):
    kind: Any
    about: About
    required: bool


@cache
def fields_of(record: type) -> dict[str, Field]:
    """List the fields that a file may set: those annotated with About."""
    hints = get_type_hints(record, include_extras=True)
    found = {}
    for field in dataclasses.fields(record):
        if get_origin(hints[field.name]) is Annotated:
            kind, about = get_args(hints[field.name])
            if get_origin(kind) in (Union, UnionType):
                kind = get_args(kind)[0]  # Always `X | None`.
            required = field.default is field.default_factory is dataclasses.MISSING
            found[field.name] = Field(kind, about, required)
    return found


class NotYamlError(InputError):
    """The text is not YAML. The parser's message is left out, since it quotes a line that may hold a token."""


def load_yaml(text: str) -> Any:
    """Parse gpuimg's own data or another program's file, with YAML's own types."""
    try:
        return yaml.load(text, LOADER)
    except yaml.YAMLError as error:
        raise NotYamlError("it is not YAML") from error


def not_yaml(error: yaml.YAMLError, text: str, source: str) -> InputError:
    """Turn a parser's error into one that gives the line's number but not its text."""
    mark = getattr(error, "problem_mark", None)
    line = mark.line if mark else 0
    reason = getattr(error, "problem", None) or str(error).splitlines()[0]
    tabbed = "\t" in "".join(text.split("\n")[line : line + 1])
    fix = "Indent with spaces, not tabs." if tabbed else "Check the indentation, quotes and brackets there."
    return InputError(f"{source}:{line + 1}: this is not YAML: {reason}.", fix)


def suggest(word: str, known: Iterable[str]) -> str:
    choices = list(known)
    close = difflib.get_close_matches(word.lower(), choices, 1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(choices)}."


class _LimitError(InputError):
    """The file is over a limit, so reading stops at once."""


class Document:
    """A user's YAML file. It collects mistakes, including those that the caller reports, until `finish`."""

    def __init__(self, text: str, source: str, *, trusted: bool = False) -> None:
        """A `trusted` file ships with gpuimg and is tested, so no time goes into checking its values."""
        self.source = source
        self._trusted = trusted
        self._text = text if trusted else as_written(text)
        self._lines: dict[KeyPath, int] = {(): 1}
        self._mistakes: dict[KeyPath, str] = {}
        self._visits = 0

    def read(self, record: type[Record], *, may_be_empty: bool = False) -> Record | None:
        """Read the file as a `record`, skipping invalid values. Return None if a required one is invalid or missing."""
        root = self._compose(may_be_empty=may_be_empty)
        top = root.value if isinstance(root, MappingNode) else ()
        version = next((value for key, value in top if key.value in ("version", "Version", "VERSION")), None)
        if isinstance(version, ScalarNode) and version.value.strip().removesuffix(".0") not in ("", str(VERSION)):
            problem = f"{self.source}:{version.start_mark.line + 1}: this gpuimg reads version {VERSION} of the format"
            raise InputError(f"{problem}, not {version.value!r}.", f"Upgrade gpuimg, or write `version: {VERSION}`.")
        found: Record | None = self._value(root, record, About(""), ())
        return found

    def complain(self, place: KeyPath, problem: str, fix: str = "") -> None:
        self._mistakes.setdefault(place, f"{problem} {fix}".strip())

    @contextmanager
    def blaming(self, *place: str) -> Iterator[None]:
        """Record an InputError from the block as a mistake at that place."""
        try:
            yield
        except InputError as error:
            self.complain(place, error.problem, error.fix)

    def finish(self) -> None:
        located = sorted((self.line_of(place), ".".join(place), text) for place, text in self._mistakes.items())
        lines = [f"{self.source}:{line}: {f'{key}: ' if key else ''}{text}" for line, key, text in located if text]
        if lines:
            more = [f"And {len(lines) - _SHOWN} more."] if len(lines) > _SHOWN else []
            raise InputError("\n".join(lines[:_SHOWN] + more))

    def line_of(self, place: KeyPath) -> int:
        return self._lines.get(place) or self.line_of(place[:-1])

    def _compose(self, *, may_be_empty: bool) -> Node:
        try:
            depth = 0
            for event in yaml.parse(self._text, LOADER):  # The composer recurses in C, with no limit of its own.
                depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
                self._visit(depth)
            documents = [node for node in yaml.compose_all(self._text, LOADER) if not _is_null(node)]
        except yaml.YAMLError as error:
            raise not_yaml(error, self._text, self.source) from error
        if may_be_empty and not documents:
            return MappingNode("", [])
        if len(documents) != 1:
            problem = f"holds {len(documents)} YAML documents" if documents else "is empty"
            raise InputError(f"{self.source} {problem}.", "Write one document of `key: value` lines.")
        root: Node = documents[0]
        return root

    def _visit(self, depth: int = 0) -> None:
        self._visits += 1
        if self._visits > MAX_VALUES or depth > MAX_DEPTH:
            problem = f"{self.source} is over the limit of {MAX_VALUES:,} values or {MAX_DEPTH} levels."
            raise _LimitError(problem, "Check that it is the right file, and that no alias refers to itself.")

    def _value(self, node: Node, kind: Any, about: About, place: KeyPath) -> Any:
        self._visit()
        try:
            if dataclasses.is_dataclass(kind) and isinstance(kind, type):
                return self._record(node, kind, place)
            if kind is Any and not isinstance(node, ScalarNode):
                return self._untyped(node, place)
            if get_origin(kind) is tuple:
                return self._list(node, get_args(kind)[0], about, place)
            if get_origin(kind) is Mapping:
                return self._map(node, get_args(kind)[1], about, place)
            value = _scalar(node, kind)
            if about.check and not self._trusted:
                about.check(value)
        except _LimitError:
            raise
        except InputError as error:
            self.complain(place, error.problem, error.fix)
            return None
        return value

    def _record(self, node: Node, record: type, place: KeyPath) -> Any:
        fields = fields_of(record)
        values = {}
        given = set()
        entries = self._entries(node, place)
        for key, child in entries.items():
            name = key.lower().replace("-", "_")
            if name in given:
                self.complain((*place, key), "This key is given twice.", "Keep one.")
            elif name in fields and not _is_null(child):
                given.add(name)
                self._lines[(*place, name)] = self.line_of((*place, key))
                values[name] = self._value(child, fields[name].kind, fields[name].about, (*place, name))
            elif name not in fields and not name.startswith("x_"):  # `x-` keys hold anchors, as in Compose.
                self.complain((*place, key), "There is no such key.", suggest(name, fields))
                for meant in difflib.get_close_matches(name, fields.keys() - entries.keys(), 1):
                    self.complain((*place, meant), "")  # Suppresses a second error about the missing key.
        for name, field in fields.items():
            if field.required and name not in given:
                self.complain((*place, name), "This key is missing.", f"Add it: {field.about.description}")
        values = {name: value for name, value in values.items() if value is not None}
        return record(**values) if all(name in values for name, field in fields.items() if field.required) else None

    def _list(self, node: Node, kind: Any, about: About, place: KeyPath) -> tuple[Any, ...]:
        if about.words and isinstance(node, ScalarNode):
            try:
                return _words(node.value)
            except ValueError as error:
                raise InputError(f"{error}.", "Write it as a list, one argument an item.") from error
        items = []
        for number, child in enumerate(node.value if isinstance(node, SequenceNode) else [node], 1):
            self._lines[(*place, str(number))] = child.start_mark.line + 1
            if not _is_null(child):
                items.append(self._value(child, kind, about, (*place, str(number))))
        return tuple(item for item in items if item is not None)

    def _map(self, node: Node, kind: Any, about: About, place: KeyPath) -> dict[str, Any]:
        if about.pairs and isinstance(node, SequenceNode):
            node = MappingNode(node.tag, [_pair(child) for child in node.value])
        found = {}
        for key, child in self._entries(node, place).items():
            if kind is str and _is_null(child):
                self.complain((*place, key), "This has no value.", 'Write "" for an empty one.')
            checked = self._value(ScalarNode("", key), str, about, (*place, key))
            found[checked] = self._value(child, kind, About(""), (*place, key))
        return {key: value for key, value in found.items() if key is not None and value is not None}

    def _untyped(self, node: Node, place: KeyPath) -> Any:
        """Read a list or a map whose shape the caller checks. Every value in it stays text."""
        self._visit(len(place))
        if isinstance(node, MappingNode):
            return self._map(node, Any, About(""), place)
        children = {(*place, str(number)): child for number, child in enumerate(node.value, 1)}
        self._lines |= {where: child.start_mark.line + 1 for where, child in children.items()}
        return [self._value(child, Any, About(""), where) for where, child in children.items()]

    def _entries(self, node: Node, place: KeyPath, depth: int = 0) -> dict[str, Node]:
        """Return a mapping's keys and values, with those that `<<` merges in."""
        if not isinstance(node, MappingNode):
            raise InputError(f"Expected `key: value` lines, not {_described(node)}.")
        own: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for key, child in node.value:
            self._visit(depth)
            name = _scalar(key, str)
            self._lines[(*place, name)] = key.start_mark.line + 1
            if name == "<<":
                for other in child.value if isinstance(child, SequenceNode) else [child]:
                    merged = self._entries(other, place, depth + 1) | merged
            elif own.setdefault(name, child) is not child:
                self.complain((*place, name), "This key is given twice.", "Keep one.")
        return merged | own


def as_written(text: str) -> str:
    """Strip what comes along from a terminal or a web page: prompts, fences, and no-break spaces round keys."""
    bare = re.sub(rf"\A(\s*)(?:{_PROMPT} [^\n]*|```\w*)|\n(?:{_PROMPT}|```) *\n*\Z", r"\1", text)
    return re.sub(r"(?m)^[ \xa0]*(?:[\w.-]+\xa0*:|-)?\xa0*", lambda start: start[0].replace("\xa0", " "), bare)


def _words(line: str) -> tuple[str, ...]:
    """Split a command line as a shell would, and also at the unquoted no-break spaces of a web page."""
    splitter = shlex.shlex(line, posix=True)
    splitter.whitespace_split = True
    splitter.commenters = ""
    splitter.whitespace += "\xa0"
    return tuple(splitter)


def _is_null(node: Node) -> bool:
    return node.tag.endswith(":null")


def _described(node: Node) -> str:
    return "one value" if isinstance(node, ScalarNode) else "a list" if isinstance(node, SequenceNode) else "a map"


def _pair(node: Node) -> tuple[Node, Node]:
    name, equals, value = _scalar(node, str).partition("=")
    if not equals:
        raise InputError(f"{name} has no value.", "Write NAME=VALUE, or list it under `secrets` to pass yours on.")
    return ScalarNode("", name, node.start_mark), ScalarNode("", value, node.start_mark)


def _scalar(node: Node, kind: Any) -> Any:
    if not isinstance(node, ScalarNode):
        raise InputError(f"Expected one value, not {_described(node)}.", "Put it in quotes if it is text.")
    word = node.value.strip().lower()
    if kind is int:
        if not re.fullmatch(r"[0-9]{1,12}(\.0)?", word):
            raise InputError(f"{node.value!r} is not a whole number.")
        return int(word.removesuffix(".0"))
    if kind is bool:
        if word not in _BOOLEANS:
            raise InputError(f"{node.value!r} is neither true nor false.")
        return _BOOLEANS[word]
    if get_origin(kind) is Literal:
        if word not in get_args(kind):
            raise InputError(f"{node.value!r} is not known.", suggest(word, get_args(kind)))
        return word
    if "\0" in node.value:
        raise InputError("Text cannot hold a NUL character.")
    return node.value.strip() if kind is Any else node.value
