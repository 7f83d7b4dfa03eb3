"""Reading an app's own command line, just far enough to see which flags it holds."""

import re
from collections.abc import Sequence

_FLAG = re.compile(r"--?[A-Za-z]")


def flags_in(args: Sequence[str]) -> dict[str, str]:
    """Map each flag to its value, or to "" if it has none. `--a_b=c` reads as `--a-b c`."""
    flags = {}
    for arg, following in zip(args, [*args[1:], ""], strict=False):
        if _FLAG.match(arg):
            flag, equals, value = arg.partition("=")
            separate_value = "" if _FLAG.match(following) else following
            flags[flag.replace("_", "-")] = value if equals else separate_value
    return flags


def overridden(defaults: Sequence[str], given: Sequence[str]) -> tuple[str, ...]:
    """Join two argument lists, dropping each default flag that `given` sets too."""
    given_flags = flags_in(given)
    kept = []
    dropping = False
    for arg in defaults:
        if _FLAG.match(arg):
            dropping = arg.partition("=")[0].replace("_", "-") in given_flags
            kept += [] if dropping else [arg]
            dropping = dropping and "=" not in arg
        elif dropping:
            dropping = False
        else:
            kept.append(arg)
    return (*kept, *given)
