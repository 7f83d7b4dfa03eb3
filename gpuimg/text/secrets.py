"""Recognising and masking secrets. The chart uses the public patterns too, so they must be valid in Go."""

import re

_KINDS_OF_KEY = "API|ACCESS|PRIVATE|SECRET|AUTH|MASTER|LICEN[CS]E|ENCRYPTION|SIGNING"
_WORDS = rf"TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|(?:{_KINDS_OF_KEY})_?KEY"
_PLURALS = rf"(?:API|ACCESS|AUTH|BEARER)_?TOKENS|SECRETS|PASSWORDS|(?:{_KINDS_OF_KEY})_?KEYS"
# These count only as whole words: BYPASS, COMPAT and the shell's PWD are no secrets.
_ABBREVIATIONS = r"(?:^|_)(?:PASS|PW|PAT)|_PWD|(?:DB|PG|SSH|SMTP|ADMIN|ROOT|USER)(?:PASS|PWD?)"
_BROAD_WORDS = r"KEYS?|CREDENTIALS?|CREDS|AUTH|AUTHORIZATION|JWT|SALT|COOKIE|DSN|CONNECTION_?STRING|WEBHOOK(?:_URL)?"
_VARIANT = r"_?[0-9]+|_(?:PROD|PRODUCTION|STAGING|DEV|TEST|OLD|NEW|RO|RW|BASE|B64|BASE64|JSON)"

SECRET_NAME = rf"(?i)(?:{_WORDS}|{_ABBREVIATIONS})(?:{_VARIANT})?$"
# A name that only mentions a secret, as EOS_TOKEN_ID does, or that may name a file, as TLS_KEY, is judged by its value.
DOUBTFUL_NAME = rf"(?i)(?:^|_)(?:(?:{_WORDS})_|(?:{_PLURALS}|{_BROAD_WORDS})(?:{_VARIANT})?$)"
HARMLESS_VALUE = r"(?i)^(?:-?[0-9.]{0,6}|true|false|yes|no|on|off|none|(?:\.\.?|~)?/[\w./-]*)$"

# Each pattern's group is what stands before the secret. A ${VARIABLE} in the secret's place is none.
_LOGINS = (
    r"((?:https?)?://)[^/\s:]*:(?:[^/\s$]|\$[^/\s{])[^/\s]*@",  # Both the user and the password may hold an @.
    r"((?:https?)?://)[^/\s:@\[]*:[0-9]*[^/\s$0-9][^\s@]*@",  # A password may hold a slash, unless it reads as a port.
    r"(https?://)[^/\s:{]+:?@",  # A token often stands in place of the user.
)
_PARAMETER = rf"[\w-]*(?:{_WORDS}|[_-]KEY|SIGNATURE|CREDENTIAL)|KEY|SIG|AUTH|JWT|PASS|PWD"
_IN_QUERY = rf"""([?&](?i:{_PARAMETER})=)(?:[^&#\s"'$]|\$[^&#\s{{])[^&#\s"']*"""
LOGIN_IN_URL = "|".join([*_LOGINS, _IN_QUERY])

_IN_LOG = rf"""\bhf_\w{{20,}}|(Bearer )\S+|(?i:((?:{_WORDS}|{_PLURALS}|{_ABBREVIATIONS}|KEY)=))[^\s&"']+"""


def is_secret(name: str, value: str) -> bool:
    """Whether a variable's value must stay out of arguments, generated files and images."""
    doubtful = re.search(DOUBTFUL_NAME, name) and not re.search(HARMLESS_VALUE, value)
    return bool(re.search(SECRET_NAME, name) or doubtful or re.search(LOGIN_IN_URL, value))


def mask_logins(text: str) -> str:
    """Replace the login in each URL, and any token in its query, with asterisks."""
    return re.sub(_IN_QUERY, r"\1***", re.sub("|".join(_LOGINS), r"\1\2\3***@", text))


def mask_secrets(line: str) -> str:
    """Replace whatever looks like a secret in a line of a log with asterisks."""
    return re.sub(_IN_LOG, r"\1\2***", mask_logins(line))
