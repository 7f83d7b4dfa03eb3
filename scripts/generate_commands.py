"""Write docs/commands.md from the commands' own help. A test fails when it is stale."""

import inspect
import textwrap
from pathlib import Path

from typer.main import get_command

from gpuimg.cli.main import NAMES, make_app
from gpuimg.text.files import write_file

PAGE = Path(__file__).parents[1] / "docs/commands.md"
INTRODUCTION = """\
# Commands

<!-- Written by scripts/generate_commands.py. -->

Results go to standard output; progress, notes and errors to standard error. The exit code is 0, or 1 when the work or a
check fails, or 2 for bad input; `run`, `exec` and `debug` pass on their child's. `--verbose` adds the traceback to an
error, `NO_COLOR` turns colour off, and `gpuimg --install-completion` sets up the shell.
"""


def commands():
    """Each command and subcommand, with the words that call it."""
    for name, command in sorted(get_command(make_app(NAMES)).commands.items(), key=lambda item: NAMES.index(item[0])):
        yield f"gpuimg {name}", command
        for subname, subcommand in getattr(command, "commands", {}).items():
            yield f"gpuimg {name} {subname}", subcommand


def row(parameter):
    if parameter.param_type_name == "argument":
        written = parameter.metavar or parameter.name.upper()
    else:
        value = "" if parameter.is_flag else f" {parameter.metavar or parameter.name.upper()}"
        written = ", ".join([*sorted(parameter.opts, key=len), *parameter.secondary_opts]) + value
    plain_default = parameter.default not in (None, False, "") and isinstance(parameter.default, str | int | float)
    default = f" Default: `{parameter.default}`." if plain_default else ""
    return (
        "| "
        + " | ".join(cell.replace("|", "\\|") for cell in (f"`{written}`", f"{parameter.help or ''}{default}"))
        + " |"
    )


def section(name, command):
    description, _, examples = inspect.cleandoc(command.help).partition("Examples:")
    rows = [row(parameter) for parameter in command.params if not getattr(parameter, "hidden", False)]
    table = "\n".join(["| Option | Meaning |", "|---|---|", *rows])
    examples = textwrap.indent(textwrap.dedent(examples).strip(), "    ")
    return f"## {name}\n\n{description.strip()}\n\n{examples}\n\n{table}\n"


def generated():
    return "\n".join([INTRODUCTION, *(section(name, command) for name, command in commands())])


if __name__ == "__main__":
    write_file(PAGE, generated())
