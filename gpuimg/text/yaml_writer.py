"""Writing YAML with enough quoting that Kubernetes and Compose read strings as strings."""

import math
import re

import yaml

# Their parser takes more words for numbers and booleans than PyYAML does, such as 1e3, 0o7 and y.
_PLAIN = re.compile(r"(?![yYnN]$)(-{0,2}[A-Za-z/][\w./:@=-]*|[0-9]+[MG]i)", re.ASCII)


class OneLine(dict[str, object]):
    """A map that is written on one line."""


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, style=None if _PLAIN.fullmatch(data) else '"')

    def represent_one_line(self, data: OneLine) -> yaml.MappingNode:
        return self.represent_mapping("tag:yaml.org,2002:map", data, flow_style=True)


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(OneLine, _Dumper.represent_one_line)


def dump(value: object) -> str:
    """Write YAML in which no text spans lines."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, width=math.inf, allow_unicode=True)
