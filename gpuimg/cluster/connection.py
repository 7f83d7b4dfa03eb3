"""Finding the cluster that the user's own `kubectl` would reach."""

import os
import re
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from gpuimg.errors import GpuimgError, InputError
from gpuimg.text.files import read_text
from gpuimg.text.yaml_reader import NotYamlError, load_yaml
from gpuimg.text.yaml_writer import dump

_POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


@dataclass(frozen=True)
class Connection:
    settings: Any  # the client library's Configuration
    context: str
    namespace: str
    is_current: bool = True  # whether it is reached without --context


def kubernetes_library() -> Any:
    """Import the Kubernetes client library, which is too slow to load for commands that use no cluster."""
    import kubernetes

    return kubernetes


def check_namespace(namespace: str) -> str:
    if not _DNS_LABEL.fullmatch(namespace):
        raise InputError(f"{namespace!r} cannot be a namespace.", "Use up to 63 lower-case letters, digits and dashes.")
    return namespace


def find_connection(context: str | None) -> Connection:
    """Connect with the kubeconfig or, if there is none, with the service account of the pod that gpuimg runs in."""
    wanted = os.environ.get("KUBECONFIG") or "~/.kube/config"
    files = [path for name in wanted.split(os.pathsep) if name and (path := Path(name).expanduser()).exists()]
    if files:
        return _from_kubeconfig(files, context)
    if context is None and os.environ.get("KUBERNETES_SERVICE_HOST"):
        return _from_service_account()
    raise GpuimgError(f"There is no kubeconfig at {wanted}.", "Set KUBECONFIG to your cluster's file.")


def _from_kubeconfig(files: list[Path], context: str | None) -> Connection:
    """Read and merge the files here, since the library opens only UTF-8."""
    kubernetes = kubernetes_library()
    library = kubernetes.config.kube_config
    settings = kubernetes.client.Configuration()
    try:
        configs = {file: load_yaml(read_text(file, "kubeconfig", limit_mib=16)) or {} for file in files}
        name, namespace = _choose_context(list(configs.values()), context)
        merged = {}
        for section in ("clusters", "contexts", "users"):
            # The first entry of a name wins, and its paths are relative to its own file.
            entries = [(entry, file) for file in reversed(files) for entry in configs[file].get(section) or ()]
            by_name = {entry["name"]: library.ConfigNode(section, entry, str(file)) for entry, file in entries}
            merged[section] = [*by_name.values()]
        save_tokens = partial(_save_changed, configs, deepcopy(configs))
        loader = library.KubeConfigLoader(merged, name, config_base_path=None, config_persister=save_tokens)
        loader.load_and_set(settings)
    except (library.ConfigException, NotYamlError, AttributeError, KeyError, TypeError, ValueError) as error:
        problem = f"Cannot use the kubeconfig {', '.join(map(str, files))}: {error}"
        raise GpuimgError(problem, "Check that `kubectl version` works.") from error
    return Connection(settings, name, namespace, is_current=context is None)


def _save_changed(configs: dict[Path, Any], as_read: dict[Path, Any]) -> None:
    """Write back a token that the library has refreshed, since the old one may no longer work."""
    for file, config in configs.items():
        if config != as_read[file]:
            file.write_text(dump(config), encoding="utf-8")  # In place, so that it keeps its permissions.


def _choose_context(configs: list[dict[str, Any]], wanted: str | None) -> tuple[str, str]:
    """Return the context's name and namespace. As in kubectl, the first file's current context wins."""
    contexts = {entry["name"]: entry["context"] for found in reversed(configs) for entry in found.get("contexts") or []}
    name = wanted or next(filter(None, (found.get("current-context") for found in configs)), None)
    if name is None or name not in contexts:
        problem = f"The kubeconfig has no context {name!r}." if name else "The kubeconfig has no current context."
        raise InputError(problem, f"Choose one with --context: {', '.join(sorted(contexts)) or 'it has none'}.")
    return name, contexts[name].get("namespace") or "default"


def _from_service_account() -> Connection:
    kubernetes = kubernetes_library()
    settings = kubernetes.client.Configuration()
    try:
        kubernetes.config.load_incluster_config(settings)
        return Connection(settings, "in-cluster", _POD_NAMESPACE.read_text().strip())
    except (kubernetes.config.ConfigException, OSError) as error:
        fix = "Give it a service account and mount the token."
        raise GpuimgError(f"This pod cannot reach its cluster: {error}", fix) from error
