"""A workload's variables: filling in those of a file, and telling which of them are secrets."""

import os
from collections.abc import Collection
from dataclasses import replace

from gpuimg.text.interpolation import interpolate
from gpuimg.text.secrets import is_secret, mask_secrets
from gpuimg.workload.model import Workload
from gpuimg.workload.options import Options


def fill_variable(name: str, template: str, secrets: Collection[str]) -> tuple[str, bool]:
    """Fill the user's environment into a value. Return it, and whether a secret went into it."""
    filled = interpolate(template, os.environ, is_private=name in secrets or is_secret(name, template))
    sources = {source: os.environ.get(source) or filled.text for source in filled.names}  # or its default
    from_secret = any(source in secrets or is_secret(source, value) for source, value in sources.items())
    # The outline shows the place of a password in a URL, whichever characters the password has.
    in_secrets_place = bool(filled.names) and mask_secrets(filled.outline) != filled.outline
    return filled.text, from_secret or in_secrets_place


def with_variables(workload: Workload, options: Options) -> Workload:
    """Merge the profile's variables with the user's, and set the secrets apart."""
    profile = workload.profile
    passed_on = {*profile.secrets, *options.secrets}
    values = {name: value for name, value in workload.profile_env.items() if name not in passed_on}
    values |= options.env
    known = {*profile.secrets, *options.secret_env}
    secret_values = {name: value for name, value in values.items() if name in known or is_secret(name, value)}
    secrets = tuple(dict.fromkeys([*profile.secrets, *options.secrets, *secret_values]))
    env = {name: value for name, value in values.items() if name not in secrets}
    if profile.takes_uuids:
        env |= workload.assignment.container_variables()
    return replace(workload, env=env, secrets=secrets, secret_values=secret_values)
