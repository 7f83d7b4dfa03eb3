"""Archives made in memory, from `{path: content}`."""

import hashlib
import io
import json
import tarfile
import zipfile
from dataclasses import dataclass

TORCH = "site-packages/torch/lib/libtorch_cuda.so"


@dataclass
class Link:
    to: str
    type: bytes = tarfile.SYMTYPE


def tar_of(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for path, content in files.items():
            member = tarfile.TarInfo(path)
            if isinstance(content, Link):
                member.type, member.linkname = content.type, content.to
                archive.addfile(member)
            else:
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def wheel_of(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(zipfile.ZipInfo(path), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def oci_image_of(*layers, pack=bytes):
    """An OCI archive as containerd writes it: an index of platforms, of which one is absent, and an attestation."""
    blobs = {}

    def stored(content, kind):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        digest = hashlib.sha256(content).hexdigest()
        blobs[f"blobs/sha256/{digest}"] = content
        return {"digest": f"sha256:{digest}", "mediaType": kind}

    image = {"layers": [stored(pack(tar_of(layer)), "application/vnd.oci.image.layer.v1.tar") for layer in layers]}
    attestation = {"layers": [stored({"predicate": {}}, "application/vnd.in-toto+json")]}
    platforms = [stored(image, "manifest"), stored(attestation, "manifest"), {"digest": "sha256:" + "0" * 64}]
    index = {"manifests": [stored({"manifests": platforms}, "index")]}
    return tar_of({**dict(sorted(blobs.items())), "index.json": json.dumps(index).encode()})


def write_tree(folder, files):
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Link):
            (folder / path).symlink_to(content.to)
        else:
            (folder / path).write_bytes(content)
    return folder


def held(report):
    """Each library's targets, by path."""
    return {library.path: set(library.kernels) for library in report.libraries}
