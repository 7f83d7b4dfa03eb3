"""Stand-ins for NVIDIA's images: Debian, and Debian with NVIDIA's real compiler."""

from tests.lab.programs import need

BASE, DEVEL = "localhost/stand-in:base", "localhost/stand-in:devel"
CUDA = "13.2"
CA_BUNDLE = "/etc/ssl/certs/ca-certificates.crt"
ONLINE = ("--network", "host", "--ca-bundle", CA_BUNDLE)

DEVEL_DOCKERFILE = f"""
FROM {BASE}
COPY . /usr/local/cuda
RUN echo /usr/local/cuda/lib >/etc/ld.so.conf.d/cuda.conf && ldconfig
ENV LIBRARY_PATH=/usr/local/cuda/lib PATH=/usr/local/cuda/bin:$PATH
"""


def make_base(engine):
    if not engine.docker("images", "--quiet", BASE):
        path = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
        engine.docker("import", "--change", f"ENV {path} NVIDIA_VISIBLE_DEVICES=all", need("debian.tar"), BASE)


def make_devel(engine):
    make_base(engine)
    engine.docker("buildx", "build", "--network=none", "-t", DEVEL, "-f", "-", need("cuda"), input=DEVEL_DOCKERFILE)
