"""What the guard adds to a training step on the CPU. On a GPU each check also waits for the device."""

import statistics
import time

import torch
from torch import nn

from benchmarks.measure import report
from gpuimg.diagnose.guard import guard


def main():
    torch.set_num_threads(1)
    model = nn.Sequential(nn.Embedding(1000, 64), nn.TransformerEncoderLayer(64, 4, 256), nn.Linear(64, 1000))
    ids = torch.randint(1000, (32, 8))

    def seconds(guarded):
        with guard(guarded):
            start = time.process_time()
            for _ in range(20):
                nn.functional.cross_entropy(model(ids).flatten(0, 1), ids.flatten()).backward()
            return time.process_time() - start

    ratio = statistics.median(seconds(guarded=True) / seconds(guarded=False) for _ in range(9))
    report("a small transformer's step, guarded over unguarded", ratio, at_most=1.25)
