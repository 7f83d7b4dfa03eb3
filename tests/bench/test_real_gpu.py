import json
import time

import pytest

pytestmark = pytest.mark.gpu


def test_the_quick_benchmark(cli):
    start = time.monotonic()
    done = cli("bench", "--gpu", "auto", "--json")
    assert done.code == 0, done.err
    assert time.monotonic() - start < 60
    result = json.loads(done.out)
    matmul = {each["precision"]: each for each in result["measurements"] if each["test"] == "matmul"}
    assert all(each["rate"] > 0 for each in result["measurements"])
    assert matmul["fp32"]["tensor_cores"] is False
    if "bf16" in matmul:  # Every card that has it has tensor cores.
        assert matmul["bf16"]["tensor_cores"] is True
        assert matmul["bf16"]["rate"] > matmul["fp32"]["rate"]
