"""Reading another program's YAML documents as plain lists and maps that know their lines.

Every value stays text, and an entry whose value is null is left out.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from gpuimg.errors import InputError
from gpuimg.text.yaml_reader import LOADER, as_written, not_yaml

_MAX_DEPTH = 200
_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_SURROGATE_PAIR = re.compile(r"(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}")  # JSON's emoji, which YAML lacks
_TEMPLATE_MARK = re.compile(r"\{\{|\{%|\$\{")
_TEMPLATE_LINE = re.compile(r"^[ \t]*(\{\{|\{%)", re.MULTILINE)


class LinedMap(dict[str, Any]):
    """A map, with the line on which it starts and that of each key."""

    __slots__ = ("line", "lines")

    def __init__(self, line: int) -> None:
        self.line = line
        self.lines: dict[str, int] = {}

    def line_of(self, key: str) -> int:
        return self.lines.get(key, self.line)


def is_unrendered(text: str) -> bool:
    """Whether it has a placeholder of Helm, Jinja or envsubst."""
    return _TEMPLATE_MARK.search(text) is not None


def unrendered(source: str, line: int) -> InputError:
    fix = "Render it first, as in: helm template CHART | gpuimg inspect -"
    return InputError(f"{source}:{line}: this is a template that has not been rendered.", fix)


def read_documents(text: str, source: str) -> list[Any]:
    """Read every document that is not empty. An alias and its anchor share one object."""
    try:
        return _documents(yaml.parse(text, LOADER))
    except yaml.YAMLError as error:
        if (bare := _SURROGATE_PAIR.sub(lambda pair: json.loads(f'"{pair[0]}"'), as_written(text))) != text:
            return read_documents(bare, source)
        lines = text.split("\n")
        for mark in filter(None, (getattr(error, name, None) for name in ("context_mark", "problem_mark"))):
            if is_unrendered("".join(lines[mark.line : mark.line + 1])):
                raise unrendered(source, mark.line + 1) from error
        if action := _TEMPLATE_LINE.search(text):
            raise unrendered(source, text.count("\n", 0, action.start()) + 1) from error
        raise not_yaml(error, text, source) from error


def _documents(events: Iterator[Any]) -> list[Any]:
    """Build the documents from the parser's events. The library's own builder is slower, and has no limit of depth."""
    anchors: dict[str, Any] = {}

    def value_of(event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.ScalarEvent:
            value = None if event.implicit[0] and event.value in _NULLS else event.value
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise _fault(f"the anchor {event.anchor} is not defined before it", event)
            return anchors[event.anchor]
        elif depth > _MAX_DEPTH:
            raise _fault(f"it is nested over {_MAX_DEPTH} levels deep", event)
        else:
            value = map_of(event, depth + 1) if kind is yaml.MappingStartEvent else list_of(depth + 1)
        if event.anchor:
            anchors[event.anchor] = value
        return value

    def list_of(depth: int) -> list[Any]:
        items = []
        while type(event := next(events)) is not yaml.SequenceEndEvent:
            items.append(value_of(event, depth))
        return [item for item in items if item is not None]

    def map_of(start: Any, depth: int) -> LinedMap:
        found = LinedMap(start.start_mark.line + 1)
        while type(event := next(events)) is not yaml.MappingEndEvent:
            _add(found, event, value_of(event, depth), value_of(next(events), depth), is_top=depth == 1)
        return found

    roots = (value_of(next(events), 0) for event in events if type(event) is yaml.DocumentStartEvent)
    return [root for root in roots if root is not None]


def _add(found: LinedMap, event: Any, key: Any, value: Any, *, is_top: bool) -> None:
    if not isinstance(key, str | None):
        raise _fault("a key is not text", event)
    if key == "<<":
        for other in value if isinstance(value, list) else [value]:
            if not isinstance(other, LinedMap):
                raise _fault("only a map can be merged", event)
            found.lines = other.lines | found.lines
            found.update(other | found)
    elif is_top and key == "kind" and key in found:
        raise _fault("a second object starts without a line of `---`", event)
    elif key is not None and value is not None:
        found[key] = value
        found.lines[key] = event.start_mark.line + 1


def _fault(problem: str, event: Any) -> yaml.YAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
