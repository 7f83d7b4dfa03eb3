"""The size of site-packages in a wheel-method image, against a plain install of the same torch."""

import re
import tempfile

from benchmarks.measure import report
from tests.image.test_wheel_build import BUILD
from tests.lab import images
from tests.lab.engine import DockerEngine
from tests.lab.wheels import CUDA_TORCH

SITE = "/opt/venv/lib/python3*/site-packages"
# Nothing that is left of torch, Triton or NVIDIA's may name a library that was removed, to link it or open it later.
PLAIN = """
FROM {image}
USER 0
RUN --mount=type=cache,id=gpuimg-pip,target=/root/.cache/pip --mount=type=secret,id=ca \\
    python -m venv /plain && HOME=/root /plain/bin/pip install --cert /run/secrets/ca torch=={version} numpy \\
    && du -sb /plain/lib/python3*/site-packages {site} >/sizes \\
    && (cd /plain/lib/python3*/site-packages && find . -name '*.so*' | sort) >/before && rm -rf /plain
RUN cd {site} && find . -name '*.so*' | sort | comm -23 /before - | xargs -n1 basename >/removed \\
    && sed 's/[.]so.*//' /removed >/names \\
    && (grep -rlFf /names --include '*.so*' --include '*.py' torch triton nvidia || true) >/users
"""


def main():
    with tempfile.TemporaryDirectory() as folder, DockerEngine(folder, online=True) as engine:
        images.make_base(engine)
        measure(engine, engine.gpuimg(*BUILD, *images.ONLINE, check=True).stdout.strip())


def measure(engine, image):
    dockerfile = PLAIN.format(image=image, version=CUDA_TORCH, site=SITE)
    options = ("--network=host", f"--secret=id=ca,src={images.CA_BUNDLE}", "--tag", "plain")
    engine.docker("buildx", "build", *options, "-", input=dockerfile)
    sizes, removed, users = (
        engine.docker("run", "--rm", "--network=none", "plain", "cat", name)
        for name in ("/sizes", "/removed", "/users")
    )
    plain, trimmed = map(int, re.findall(r"^\d+", sizes, re.MULTILINE))
    print(f"plain: {plain / 1e6:.0f} MB; in the image: {trimmed / 1e6:.0f} MB; libraries removed:", *removed.split())
    report("site-packages, against a plain install", trimmed / plain, at_most=0.88)
    report(f"files left that name a removed library {users.split()}", len(users.split()), at_most=0)
