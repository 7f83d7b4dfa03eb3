import sys

import pytest

from tests.bench.fashion import write_fashion_mnist


@pytest.fixture(scope="session")
def tiny_data(tmp_path_factory):
    return write_fashion_mnist(tmp_path_factory.mktemp("tiny"), train=10, test=4)


@pytest.fixture
def python_on_cpu(tmp_path):
    """The real worker, told to use the CPU while gpuimg takes it to be on a GPU."""
    program = tmp_path / "python-on-cpu"
    program.write_text(f'#!/bin/sh\nexec "{sys.executable}" "$1" "$2" cpu\n')
    program.chmod(0o755)
    return program
