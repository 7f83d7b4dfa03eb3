import pytest

from tests.lab.programs import need


@pytest.fixture(scope="session")
def busybox(builder, tmp_path_factory):
    """A tiny image, to which any name can be given: checking a Dockerfile looks its base images up."""
    folder = tmp_path_factory.mktemp("busybox")
    (folder / "busybox").write_bytes(need("bin/busybox").read_bytes())
    (folder / "Dockerfile").write_text(
        'FROM scratch\nCOPY --chmod=755 busybox /bin/\nRUN ["/bin/busybox", "--install", "/bin"]\n'
    )
    builder.docker("buildx", "build", "--network=none", "--tag", "busybox", folder)
    return "busybox"
