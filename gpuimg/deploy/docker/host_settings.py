"""The settings that `run` takes from the user's session: Hugging Face's token and cache, and proxies."""

import os
import re
import secrets
import stat
from dataclasses import replace
from itertools import chain
from pathlib import Path

from gpuimg.findings import Finding
from gpuimg.text.secrets import is_secret, mask_logins
from gpuimg.text.values import Mount
from gpuimg.workload import hub
from gpuimg.workload.model import Workload

_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
_ON_LOOPBACK = re.compile(r"(\w+://)?(.*@)?(localhost|127\.[0-9.]+|\[::1\])(:|/|$)", re.IGNORECASE)
# HF_HOME in the container, which any user can write to. The host's is not mounted, as it holds every stored token.
_HUB_HOME = "/var/tmp"


def with_host_settings(workload: Workload, *, local: bool) -> Workload:
    """Add the session's settings, except those that the user gave. Proxies are added only for a `local` engine."""
    workload = _with_tokens(workload)
    if workload.project:
        workload = _with_hub_cache(_with_hub_login(workload))
    given = {name.upper() for name in (*workload.env, *workload.secrets)}
    names = [hub.ENDPOINT, *(_PROXIES if local else ())]
    found = {name: value for name in names if name not in given and (value := _from_environment(name))}
    on_loopback = [name for name, value in found.items() if _ON_LOOPBACK.match(value) and workload.network != "host"]
    findings = [_unreachable_setting(name, found.pop(name)) for name in on_loopback]
    if {*found, *given} & {*_PROXIES} and "NO_PROXY" not in given:
        direct = [_from_environment("NO_PROXY"), "localhost", "127.0.0.1", *workload.neighbours]
        found["NO_PROXY"] = "*" if direct[0] == "*" else ",".join(filter(None, direct))
    # Programs differ on the case in which they read a proxy's variable.
    found |= {name.lower(): value for name, value in found.items() if name != hub.ENDPOINT}
    return replace(_with_variables(workload, found), findings=(*workload.findings, *findings))


def _with_tokens(workload: Workload) -> Workload:
    """Fill in the stored Hugging Face token, and generate the app's token, where they are needed and unset."""
    unset = {name for name in workload.secrets if name not in workload.secret_values and not os.environ.get(name)}
    tokens = {}
    if hub.TOKEN in unset and (login := hub.hub_token()):
        tokens[hub.TOKEN] = login
    if workload.profile.token in unset:
        tokens[workload.profile.token] = secrets.token_hex(24)
    return replace(workload, secret_values={**workload.secret_values, **tokens})


def _with_hub_login(workload: Workload) -> Workload:
    """Pass the user's Hugging Face token to a project, unless -e sets it."""
    names = (hub.TOKEN, hub.OLD_TOKEN)
    if {*workload.env, *workload.secrets}.intersection(names) or not (login := hub.hub_token()):
        return workload
    values = {**workload.secret_values, **dict.fromkeys(names, login)}
    return replace(workload, secrets=(*workload.secrets, *names), secret_values=values)


def _with_hub_cache(workload: Workload) -> Workload:
    """Mount the user's models and data sets, unless they have said where the container keeps its own."""
    folders = hub.cache_folders()
    if _has_own_cache(workload) or not any(os.path.isdir(it.parent) for it in folders.values()):  # noqa: PTH112
        return workload
    if closed := [folder for folder in folders.values() if not _is_open_to(workload.user, folder)]:
        cause = f"{closed[0]} belongs to another user than the container's, so models are downloaded to a volume."
        finding = Finding("hub-cache-unused", "info", cause, "To choose the cache, give --data.")
        return replace(workload, findings=(*workload.findings, finding))
    mounts = (Mount(str(folder), f"{_HUB_HOME}/{name}") for name, folder in folders.items())
    return replace(workload, mounts=(*workload.mounts, *mounts), env={**workload.env, hub.HOME: _HUB_HOME})


def _has_own_cache(workload: Workload) -> bool:
    variables = {hub.HOME, *chain.from_iterable(hub.CACHE_VARIABLES.values())}
    is_mounted = any(re.search(rf"huggingface|^{_HUB_HOME}\b", mount.target) for mount in workload.all_mounts)
    data = workload.data
    is_data = bool(data and data.target.endswith("/.cache") and not data.source.startswith("gpuimg-"))
    return is_mounted or is_data or not variables.isdisjoint([*workload.env, *workload.secrets])


def _is_open_to(user: str, folder: Path) -> bool:
    """Whether a UID:GID can write there without leaving files that the folder's owner could not replace."""
    status = next(it for it in (folder, *folder.parents) if os.path.exists(it)).stat()  # noqa: PTH110
    uid, _, gid = user.partition(":")
    return uid == str(status.st_uid) or (gid == str(status.st_gid) and bool(status.st_mode & stat.S_IWGRP))


def _with_variables(workload: Workload, values: dict[str, str]) -> Workload:
    hidden = {name: value for name, value in values.items() if is_secret(name, value)}
    return replace(
        workload,
        env={**workload.env, **{name: value for name, value in values.items() if name not in hidden}},
        secrets=(*workload.secrets, *hidden),
        secret_values={**workload.secret_values, **hidden},
    )


def _from_environment(name: str) -> str:
    return os.environ.get(name.lower()) or os.environ.get(name, "")


def _unreachable_setting(name: str, value: str) -> Finding:
    cause = f"{name} is not passed on: a container cannot reach {mask_logins(value)}, on this machine's loopback."
    return Finding("setting-on-loopback", "info", cause, f"If it is needed, give another address with -e {name}=URL.")
