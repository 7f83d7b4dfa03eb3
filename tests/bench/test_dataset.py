import hashlib
import shutil
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import pytest

from gpuimg.bench import dataset
from gpuimg.bench.dataset import RECORD, load_dataset
from gpuimg.errors import GpuimgError, InputError


def load(path):
    return load_dataset(path, lambda *_: None)


@pytest.fixture
def unpacked(tiny_data, tmp_path):
    return shutil.copytree(tiny_data, tmp_path / "unpacked" / "cifar-10-batches-bin")


@pytest.fixture
def archive(unpacked, tmp_path):
    return Path(shutil.make_archive(tmp_path / "served" / "cifar-10-binary", "gztar", unpacked.parent))


@pytest.fixture
def served(archive, monkeypatch, tmp_path):
    """The archive, on a server of our own that stands in for CIFAR-10's."""
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=archive.parent)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("GPUIMG_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(dataset, "URL", f"http://127.0.0.1:{server.server_port}/{archive.name}")
        monkeypatch.setattr(dataset, "SIZE", archive.stat().st_size)
        monkeypatch.setattr(dataset, "SHA256", hashlib.sha256(archive.read_bytes()).hexdigest())
        yield archive
        server.shutdown()


def test_the_folder_the_archive_and_their_parents_read_alike(unpacked, archive):
    found = [load(path) for path in (unpacked, unpacked.parent, archive, archive.parent)]
    assert {(each.files, each.train_images, each.test_images) for each in found} == {(found[0].files, 10, 4)}


@pytest.mark.parametrize(
    ("content", "complaint"),
    [(None, "has no test_batch.bin"), (b"", "records"), (bytes(RECORD - 1), "cut short"), (b"c" * RECORD, "label 99")],
    ids=["absent", "empty", "cut", "labels"],
)
def test_bad_data(unpacked, content, complaint):
    (unpacked / "test_batch.bin").unlink()
    if content is not None:
        (unpacked / "test_batch.bin").write_bytes(content)
    with pytest.raises(InputError, match=complaint):
        load(unpacked)


def test_a_cut_archive(archive):
    archive.write_bytes(archive.read_bytes()[:-2000])
    with pytest.raises(InputError, match="cut short"):
        load(archive)


def test_it_downloads_once_and_again_if_the_copy_rots(served, tmp_path):
    steps = []
    for _ in range(2):
        assert load_dataset(None, lambda *step: steps.append(step)).source == "CIFAR-10"
    assert steps == [(dataset.SIZE, dataset.SIZE)]
    (tmp_path / "cache/datasets" / served.name).write_bytes(b"rotten")
    assert load(None).train_images == 10


def test_a_bad_download_is_not_kept(served, tmp_path):
    served.write_bytes(served.read_bytes()[:-1])
    with pytest.raises(GpuimgError, match="fails its checksum"):
        load(None)
    served.unlink()
    with pytest.raises(GpuimgError, match="Cannot download"):
        load(None)
    assert list((tmp_path / "cache/datasets").iterdir()) == []
