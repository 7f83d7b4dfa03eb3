"""Zalando Research's Fashion-MNIST, padded into CIFAR-10's binary layout."""

import gzip

from gpuimg.bench.dataset import FILES
from tests.lab.programs import need

TROUSER, SNEAKER = 1, 7
_SIDE, _MARGIN = 28, 2


def _records(part, count, classes):
    folder = need("fashion-mnist/usr/share/datasets/fashion-mnist")
    with (
        gzip.open(folder / f"{part}-images-idx3-ubyte.gz") as images,
        gzip.open(folder / f"{part}-labels-idx1-ubyte.gz") as labels,
    ):
        images.read(16), labels.read(8)
        edge, side = bytes(32 * _MARGIN), bytes(_MARGIN)
        while count:
            label = labels.read(1)
            plane = edge + b"".join(side + images.read(_SIDE) + side for _ in range(_SIDE)) + edge
            if label[0] in classes:
                count -= 1
                yield label + plane * 3


def write_fashion_mnist(folder, train, test, classes=range(10)):
    """The first `train` of its training images, and the first `test` of its test images."""
    records = list(_records("train", train, classes))
    parts = [*(records[start::5] for start in range(5)), _records("t10k", test, classes)]
    folder.mkdir(exist_ok=True)
    for name, part in zip(FILES, parts, strict=True):
        (folder / name).write_bytes(b"".join(part))
    return folder
