"""Finding the secrets that a job is given, so that what is shown of its log can leave them out."""

import re
from collections.abc import Mapping, Sequence

from gpuimg.text.secrets import is_secret

_SHORTEST = 4  # Masking a shorter value would garble the log.
# NAME=VALUE, --name=VALUE or --name VALUE. The value is only looked at, as it may be the next option.
_SETTING = re.compile(r"""(?<![\w-])(?:--([\w-]+)\s+|([\w-]+)=)(?="([^"]*)"|'([^']*)'|([^\s;&|"']+))""")


def secret_values(command: Sequence[str], environment: Mapping[str, str]) -> list[str]:
    """The secrets in a command's words and variables, longest first."""
    settings = list(environment.items())
    for option, variable, *spellings in _SETTING.findall(" ".join(command)):
        settings.append(((option or variable).replace("-", "_"), "".join(spellings)))
    values = {value for name, value in settings if len(value) >= _SHORTEST and is_secret(name, value)}
    return sorted(values, key=len, reverse=True)
