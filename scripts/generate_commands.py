"""Write docs/commands.md from the commands' own help. A test fails when it is stale."""

import inspect
import textwrap
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from typer.main import get_command

from gpuimg.cli.main import NAMES, make_app
from gpuimg.text.files import write_file

PAGE = Path(__file__).parents[1] / "docs/commands.md"
INTRODUCTION = """\
# Commands

<!-- Written by scripts/generate_commands.py. -->

Results go to standard output; progress, notes and errors to standard error. The exit code is 0 for success, 1 when the
work or a check fails, and 2 for bad input. `run`, `exec`, `shell` and `debug` pass on their child's.

Every command takes `-h` for help, and `--verbose` for an error's traceback. `gpuimg -V` prints the version, and
`gpuimg --install-completion` sets up your shell. `NO_COLOR` turns colour off.

Put `--` before a command of your own, so that its options stay its own.

These spellings of Docker, kubectl and nvidia-smi work too. Other flags of theirs get an error that says what to type.

| You type | It means |
|---|---|
| `--gpus all`, `--gpus device=0,1` | `--gpu`. A bare number is refused, since Docker reads it as a count |
| `-o json`, `--format json` | `--json` |
| `-u`, `--publish`, `--net` | `--user`, `--port`, `--network` |
| `stop -a`, `build -o`, `--kube-context` | `--all`, `--output`, `--context` |
| `run -it --rm`, `shell -it`, `ps -a`, `gpus -L` | the default behaviour |
"""


class Row(NamedTuple):
    flag: str  # empty for an argument
    written: str
    meaning: str
    group: str  # its heading in --help

    @classmethod
    def of(cls, parameter):
        metavar = parameter.metavar or parameter.name.upper()
        has_default = parameter.default not in (None, False, "") and isinstance(parameter.default, str | int | float)
        meaning = parameter.help + (f" Default: `{parameter.default}`." if has_default else "")
        if parameter.param_type_name == "argument":
            return cls("", metavar, meaning, "")
        flags = sorted(parameter.opts, key=len)
        written = ", ".join(flags) + ("" if parameter.is_flag else f" {metavar}")
        return cls(flags[-1], written, meaning, parameter.rich_help_panel or "General")


def commands():
    """Yield each command and subcommand, with the words that call it."""
    by_name = get_command(make_app(NAMES)).commands
    for name in NAMES:
        yield f"gpuimg {name}", by_name[name]
        for subname, subcommand in getattr(by_name[name], "commands", {}).items():
            yield f"gpuimg {name} {subname}", subcommand


def rows_of(command):
    rows = [Row.of(parameter) for parameter in command.params if not parameter.hidden]
    return sorted(rows, key=lambda row: bool(row.flag))


def by_group(rows):
    groups = defaultdict(list)
    for row in rows:
        groups[row.group].append(row)
    return groups


def table(rows):
    cells = [(f"`{row.written}`", row.meaning) for row in rows]
    lines = [" | ".join(cell.replace("|", "\\|") for cell in pair) for pair in cells]
    return "\n".join(["| Option | Meaning |", "|---|---|", *(f"| {line} |" for line in lines)])


def links_to(rows):
    """List shared options by their flags alone, with a link to each group."""
    lines = ["Shared options:", ""]
    for group, members in by_group(rows).items():
        flags = ", ".join(f"`{row.flag}`" for row in members)
        lines.append(f"- [{group}](#{group.lower().replace(' ', '-')}): {flags}")
    return "\n".join(lines)


def command_section(name, command, shared):
    description, _, examples = inspect.cleandoc(command.help).partition("Examples:")
    parts = [f"## {name}", description.strip(), textwrap.indent(textwrap.dedent(examples).strip(), "    ")]
    if own := [row for row in rows_of(command) if row not in shared]:
        parts.append(table(own))
    if others := [row for row in rows_of(command) if row in shared]:
        parts.append(links_to(others))
    return "\n\n".join(parts) + "\n"


def generated():
    every = dict(commands())
    uses = Counter(row for command in every.values() for row in rows_of(command))
    shared = [row for row, count in uses.items() if row.flag and count > 1]
    sections = [command_section(name, command, shared) for name, command in every.items()]
    groups = [f"### {group}\n\n{table(rows)}\n" for group, rows in by_group(shared).items()]
    return "\n".join([INTRODUCTION, *sections, "## Shared options\n", *groups])


if __name__ == "__main__":
    write_file(PAGE, generated())
