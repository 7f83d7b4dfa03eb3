"""The real training code on real data, on the CPU."""

import json

import pytest

from tests.bench.fashion import SNEAKER, TROUSER, write_fashion_mnist


def train(cli, data, *options):
    done = cli("bench", "cifar10", "--gpu", "none", "--data", data, "-o", data / "logs", "--json", *options)
    assert done.code == 0, done.err
    return json.loads(done.out)


@pytest.mark.parametrize("model", ["resnet9", "resnet18", "resnet34"])
def test_every_model_learns_to_tell_trousers_from_sneakers(cli, tmp_path, model):
    data = write_fashion_mnist(tmp_path, train=200, test=30, classes=(TROUSER, SNEAKER))
    result = train(cli, data, "--model", model, "--epochs", 1, "--batch-size", 5, "--target", 85)
    assert result["best_accuracy"] >= 85
    assert result["seconds_to_target"] > 0


@pytest.mark.acceptance
def test_resnet9_reaches_85_percent(cli, tmp_path):
    """One pass over half of the training images, judged on the whole test set."""
    data = write_fashion_mnist(tmp_path, train=30_000, test=10_000)
    result = train(cli, data, "--epochs", 1, "--batch-size", 64, "--target", 85)
    assert result["best_accuracy"] >= 85
    assert result["seconds_to_target"] > 0
