"""Stand-ins for NVIDIA's images: Debian, and Debian with NVIDIA's real compiler."""

import shutil
from pathlib import Path

from tests.lab.programs import need

BASE, DEVEL = "localhost/stand-in:base", "localhost/stand-in:devel"
MICROMAMBA = "docker.io/mambaorg/micromamba:2.3.2"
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


def make_app_image(engine, tag, program, *instructions):
    """The base image with one of the lab's programs, such as "ollama/bin/ollama", as its entrypoint."""
    if engine.docker("images", "--quiet", tag):
        return
    make_base(engine)
    path = need(program)
    lines = [f"FROM {BASE}", "COPY --from=app . /opt/app", "ENV PATH=/opt/app/bin:$PATH", f'ENTRYPOINT ["{path.name}"]']
    dockerfile = "\n".join([*lines, *instructions])
    engine.docker("buildx", "build", "--build-context", f"app={path.parents[1]}", "--tag", tag, "-", input=dockerfile)


def make_base_offering(engine, *packages, base=BASE):
    """A base image whose apt can install these as empty packages, in place of those from another archive."""
    dockerfile = f"""
FROM {base}
WORKDIR /archive
RUN for name in {" ".join(packages)}; do mkdir -p $name/DEBIAN \\
        && printf 'Package: %s\\nVersion: 1\\nArchitecture: all\\n' $name >$name/DEBIAN/control \\
        && dpkg-deb --build $name $name.deb \\
        && (cat $name/DEBIAN/control; echo Filename: ./$name.deb; stat --format 'Size: %s' $name.deb) >>Packages \\
        && printf 'SHA256: %s\\n\\n' $(sha256sum <$name.deb | cut -c1-64) >>Packages || exit; done \\
    && echo 'deb [trusted=yes] file:/archive ./' >/etc/apt/sources.list.d/stand-in.list
"""
    tag = f"{base}-{packages[0]}"
    engine.docker("buildx", "build", "--network=none", "--tag", tag, "-", input=dockerfile)
    return tag


def make_base_with_python(engine, series, base=BASE):
    """A base image with conda-forge's Python of that series, in place of the one from the deadsnakes archive."""
    make_micromamba(engine)
    python, tag = f"python{series}", f"{base}-conda{series}"
    dockerfile = f"""
FROM {base}
RUN --mount=from={MICROMAMBA},source=/bin/micromamba,target=/micromamba --mount=type=secret,id=ca \\
    --mount=type=cache,target=/mamba,sharing=locked \\
    /micromamba create -y --always-copy --ssl-verify /run/secrets/ca -r /mamba -p /opt/{python} \\
        -c conda-forge python={series} \\
    && ln -s /opt/{python}/bin/{python} /usr/local/bin \\
    && rm -f /opt/{python}/compiler_compat/ld
"""
    secret = f"--secret=id=ca,src={CA_BUNDLE}"
    engine.docker("buildx", "build", "--network=host", secret, "--tag", tag, "-", input=dockerfile)
    return make_base_offering(engine, f"{python}-venv", f"{python}-dev", base=tag)


def make_devel(engine):
    make_base(engine)
    engine.docker("buildx", "build", "--network=none", "-t", DEVEL, "-f", "-", need("cuda"), input=DEVEL_DOCKERFILE)


def make_micromamba(engine):
    """Give the name of micromamba's image to one that holds this machine's program."""
    program = Path(shutil.which("micromamba")).resolve()
    dockerfile = f"FROM scratch\nCOPY {program.name} /bin/micromamba\n"
    engine.docker("buildx", "build", "--network=none", "-t", MICROMAMBA, "-f", "-", program.parent, input=dockerfile)
