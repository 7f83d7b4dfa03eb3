"""Telling secrets from other text. The chart uses the patterns in capitals too, so they must suit Go."""

import re

_WORDS = r"TOKEN|SECRET|PASSWORD|PASSWD|(?:API|ACCESS|PRIVATE|SECRET)_?KEY"

SECRET_NAME = rf"(?i)(?:{_WORDS})$"
# A name that only mentions a secret, as EOS_TOKEN_ID and HF_TOKEN_PATH do, is judged by its value.
DOUBTFUL_NAME = rf"(?i)(?:^|_)(?:{_WORDS})_"
HARMLESS_VALUE = r"(?i)^(?:-?[0-9.]{0,6}|true|false|yes|no|on|off|[.~]?/[\w./-]*)$"
# Over HTTP a token often stands in place of the user. A ${VARIABLE} there is no secret.
LOGIN_IN_URL = r"(https?://)[^/\s@{]+@|(://)[^/\s@:{]*:[^/\s@{]+@"

_IN_LOG = rf"""\bhf_\w{{20,}}|(Bearer )\S+|(?i:((?:{_WORDS}|KEY)=))[^\s&"']+"""


def is_secret(name: str, value: str) -> bool:
    """Whether a variable's value must stay out of arguments, generated files and images."""
    doubtful = re.search(DOUBTFUL_NAME, name) and not re.search(HARMLESS_VALUE, value)
    return bool(re.search(SECRET_NAME, name) or doubtful or re.search(LOGIN_IN_URL, value))


def mask_logins(text: str) -> str:
    """Replace the login in each URL with asterisks."""
    return re.sub(LOGIN_IN_URL, r"\1\2***@", text)


def mask_secrets(line: str) -> str:
    """Replace whatever looks like a secret in a line of a log with asterisks."""
    return re.sub(_IN_LOG, r"\1\2***", mask_logins(line))
