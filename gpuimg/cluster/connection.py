"""Finding the cluster that the user's own `kubectl` would reach."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpuimg.errors import GpuimgError, InputError
from gpuimg.text.files import read_text, unicode_encoding

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


@dataclass(frozen=True)
class Connection:
    settings: Any  # the client library's Configuration
    context: str
    namespace: str
    is_current: bool = True  # whether it is reached without --context


def check_namespace(namespace: str) -> str:
    if not _DNS_LABEL.fullmatch(namespace):
        raise InputError(f"{namespace!r} cannot be a namespace.", "Use up to 63 lower-case letters, digits and dashes.")
    return namespace


def find_connection(context: str | None) -> Connection:
    """By the kubeconfig or, where there is none, by the service account of the pod that this runs in."""
    wanted = os.environ.get("KUBECONFIG") or "~/.kube/config"
    files = [path for name in wanted.split(os.pathsep) if name and (path := Path(name).expanduser()).exists()]
    if files:
        return _from_kubeconfig(files, context)
    if context is None and os.environ.get("KUBERNETES_SERVICE_HOST"):
        return _from_service_account()
    raise GpuimgError(f"There is no kubeconfig at {wanted}.", "Set KUBECONFIG to your cluster's file.")


def _from_kubeconfig(files: list[Path], context: str | None) -> Connection:
    import yaml
    from kubernetes import client, config

    settings = client.Configuration()
    try:
        configs = {str(file): found for file in files if (found := _read(file))}
        name, namespace = _choose_context(list(configs.values()), context)
        if len(files) == 1 and not _is_utf8(files[0]):  # PowerShell saves UTF-16, which the library cannot open.
            config.load_kube_config_from_dict(configs[str(files[0])], name, settings)
        else:
            config.load_kube_config(os.pathsep.join(configs), name, settings)
    except (config.ConfigException, yaml.YAMLError, AttributeError, KeyError, TypeError, ValueError) as error:
        # A YAML error quotes its line, which may hold a token.
        cause = "it is not YAML" if isinstance(error, yaml.YAMLError) else error
        raise GpuimgError(
            f"Cannot use the kubeconfig {', '.join(map(str, files))}: {cause}", "Check that `kubectl version` works."
        ) from error
    return Connection(settings, name, namespace, is_current=context is None)


def _read(file: Path) -> Any:
    import yaml

    return yaml.safe_load(read_text(file, "kubeconfig", limit_mib=16))


def _is_utf8(file: Path) -> bool:
    return unicode_encoding(file.read_bytes()).startswith("utf-8")


def _choose_context(configs: list[dict[str, Any]], wanted: str | None) -> tuple[str, str]:
    """Among several files kubectl takes the first current context. The library would take the last."""
    contexts = {entry["name"]: entry["context"] for found in reversed(configs) for entry in found.get("contexts") or []}
    name = wanted or next(filter(None, (found.get("current-context") for found in configs)), None)
    if name is None or name not in contexts:
        problem = f"The kubeconfig has no context {name!r}." if name else "The kubeconfig has no current context."
        raise InputError(problem, f"Choose one with --context: {', '.join(sorted(contexts)) or 'it has none'}.")
    return name, contexts[name].get("namespace") or "default"


def _from_service_account() -> Connection:
    from kubernetes import client, config

    settings = client.Configuration()
    try:
        config.load_incluster_config(settings)
        return Connection(settings, "in-cluster", _POD_NAMESPACE.read_text().strip())
    except (config.ConfigException, OSError) as error:
        raise GpuimgError(
            f"This pod cannot reach its cluster: {error}", "Give it a service account and mount the token."
        ) from error
