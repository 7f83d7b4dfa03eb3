"""Stands in for NVIDIA's kubelet plugin. Its arguments are the node's UUIDs; the n-th arrives as GPU_n, through CDI."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

DRIVER = "gpu.nvidia.com"
CDI_KIND = "lab.invalid/gpu"
registration, registration_services = grpc.protos_and_services("registration.proto")
dra, dra_services = grpc.protos_and_services("dra.proto")


def allocated(claim):
    get = ["kubectl", "get", "resourceclaim", claim.name, "--namespace", claim.namespace, "--output=json"]
    return [
        dra.Device(
            request_names=[result["request"]],
            pool_name=result["pool"],
            device_name=result["device"],
            cdi_device_ids=[f"{CDI_KIND}={result['device']}"],
        )
        for result in json.loads(subprocess.check_output(get))["status"]["allocation"]["devices"]["results"]
    ]


class Plugin:
    def GetInfo(self, request, context):  # noqa: N802
        return registration.Info(type="DRAPlugin", name=DRIVER, supported_versions=["v1.DRAPlugin"])

    def NotifyRegistrationStatus(self, request, context):  # noqa: N802
        return registration.Empty()

    def NodePrepareResources(self, request, context):  # noqa: N802
        return dra.Response(claims={claim.uid: dra.Outcome(devices=allocated(claim)) for claim in request.claims})

    def NodeUnprepareResources(self, request, context):  # noqa: N802
        return dra.Response(claims={claim.uid: dra.Outcome() for claim in request.claims})


devices = [
    {"name": uuid.lower(), "containerEdits": {"env": [f"GPU_{index}={uuid}"]}}
    for index, uuid in enumerate(sys.argv[1:])
]
Path("/run/cdi/lab.json").write_text(json.dumps({"cdiVersion": "0.5.0", "kind": CDI_KIND, "devices": devices}))
server = grpc.server(ThreadPoolExecutor(4))
registration_services.add_RegistrationServicer_to_server(Plugin(), server)
dra_services.add_DRAPluginServicer_to_server(Plugin(), server)
server.add_insecure_port(f"unix:///var/lib/kubelet/plugins_registry/{DRIVER}.sock")
server.start()
server.wait_for_termination()
