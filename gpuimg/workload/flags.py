"""Reading an app's own command line, just far enough to see which flags it holds."""

import re
from collections.abc import Sequence

_FLAG = re.compile(r"--?[A-Za-z]")


def flags_in(args: Sequence[str]) -> dict[str, str]:
    """Each flag with its value, or "" if it has none. `--a_b=c` reads as `--a-b c`."""
    found = {}
    for arg, following in zip(args, [*args[1:], ""], strict=False):
        if _FLAG.match(arg):
            flag, equals, value = arg.partition("=")
            found[flag.replace("_", "-")] = value if equals else "" if _FLAG.match(following) else following
    return found


def overridden(defaults: Sequence[str], given: Sequence[str]) -> tuple[str, ...]:
    """`defaults` and then `given`, less the default flags that `given` sets too."""
    theirs, kept, dropping = flags_in(given), [], False
    for arg in defaults:
        if _FLAG.match(arg):
            dropping = arg.partition("=")[0].replace("_", "-") in theirs
            kept += [] if dropping else [arg]
            dropping = dropping and "=" not in arg
        elif dropping:
            dropping = False
        else:
            kept.append(arg)
    return (*kept, *given)
