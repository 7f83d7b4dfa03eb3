"""What a control plane without nodes lacks: something to run its pods, and something to make its volumes."""

import threading
from contextlib import suppress

from tests.lab.cluster.api import ApiError

STORAGE_CLASS = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {"name": "lab", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": "lab.invalid/volumes",
}
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


class Agents(threading.Thread):
    """Scheduled pods become Ready. One whose command is `exit N` ends so, and one in `hang` never starts."""

    def __init__(self, api):
        super().__init__(daemon=True)
        self._api, self._ending = api, threading.Event()

    def __enter__(self):
        self._api.create(STORAGE_CLASS)
        self.start()
        return self

    def __exit__(self, *_):
        self._ending.set()
        self.join()

    def run(self):
        while not self._ending.wait(0.1):
            for pod in self._api.list("Pod", fieldSelector="spec.nodeName!="):
                with suppress(ApiError):
                    self._tend(pod)
            for claim in self._api.list("PersistentVolumeClaim"):
                if not claim["spec"].get("volumeName") and claim["spec"].get("storageClassName") == "lab":
                    with suppress(ApiError):
                        self._api.create(volume_for(claim))

    def _tend(self, pod):
        command = pod["spec"]["containers"][0].get("command", [""])
        if pod["metadata"].get("deletionTimestamp"):
            self._api.delete(pod)
        elif pod["status"]["phase"] == "Pending" and command[0] != "hang":
            self._api.patch(pod, {"status": ended(pod, command[1]) if command[0] == "exit" else READY}, "/status")


def ended(pod, code):
    rank = pod["metadata"]["annotations"].get("batch.kubernetes.io/job-completion-index", "")
    code = int(code.replace("$(GPUIMG_RANK)", rank))
    container = {"name": "app", "state": {"terminated": {"exitCode": code, "reason": "Error"}}}
    return {"phase": "Failed" if code else "Succeeded", "containerStatuses": [container]}


def volume_for(claim):
    about = {key: claim["metadata"][key] for key in ("namespace", "name", "uid")}
    return {
        "apiVersion": "v1",
        "kind": "PersistentVolume",
        "metadata": {"name": about["uid"]},
        "spec": {
            "accessModes": claim["spec"]["accessModes"],
            "capacity": claim["spec"]["resources"]["requests"],
            "claimRef": about,
            "storageClassName": "lab",
            "hostPath": {"path": "/never-mounted"},
        },
    }
