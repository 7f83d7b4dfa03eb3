"""Training to a target accuracy, with the data and its augmentation on the device."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from gpuimg.bench.worker.device import Device, Precision, send
from gpuimg.bench.worker.networks import network

SIDE = 32
RECORD = 1 + 3 * SIDE * SIDE
_SHIFT, _CUTOUT = 4, 8
_PEAK_RATE_PER_IMAGE = 0.4 / 512
_WARM_UP = 0.2


class Images:
    """CIFAR-10's binary records, kept as bytes and normalised batch by batch."""

    def __init__(self, records: Tensor, device: Device, like: Images | None = None) -> None:
        records = records.view(-1, RECORD).to(device.kind)
        self.labels = records[:, 0].long()
        self.pixels = records[:, 1:].reshape(-1, 3, SIDE, SIDE).permute(0, 2, 3, 1).contiguous()
        sample = self.pixels[:5000].float()
        self.mean: Tensor = like.mean if like else sample.mean((0, 1, 2))
        self.spread: Tensor = like.spread if like else sample.std((0, 1, 2)).clamp(min=1)

    def __len__(self) -> int:
        return len(self.labels)

    def plain(self, chosen: Tensor) -> Tensor:
        return self._normalised(self.pixels[chosen]).permute(0, 3, 1, 2)

    def augmented(self, chosen: Tensor) -> Tensor:
        """A batch with random shifts (reflecting the edges), flips and cutout, made with a single gather."""
        count, where = len(chosen), chosen.device
        steps = torch.arange(SIDE, device=where)
        shifted = steps + torch.randint(-_SHIFT, _SHIFT + 1, (2, count, 1), device=where)
        rows, columns = SIDE - 1 - (SIDE - 1 - shifted.abs()).abs()
        columns = torch.where(torch.rand(count, 1, device=where) < 0.5, columns, columns.flip(1))
        images = self._normalised(self.pixels[chosen[:, None, None], rows[:, :, None], columns[:, None, :]])
        from_corner = steps - torch.randint(SIDE - _CUTOUT + 1, (2, count, 1), device=where)
        cut_rows, cut_columns = (from_corner >= 0) & (from_corner < _CUTOUT)
        return images.masked_fill_((cut_rows[:, :, None] & cut_columns[:, None, :])[..., None], 0).permute(0, 3, 1, 2)

    def _normalised(self, pixels: Tensor) -> Tensor:
        return (pixels - self.mean) / self.spread


class Trainer:
    def __init__(self, model: str, device: Device, precision: Precision) -> None:
        self._precision = precision
        self._scaler = precision.scaler()
        self._network = network(model).to(device.kind, memory_format=precision.layout)
        self._optimizer = torch.optim.SGD(
            self._network.parameters(), lr=0.01, momentum=0.9, weight_decay=5e-4, nesterov=True
        )

    def step(self, images: Images, chosen: Tensor, rate: float) -> None:
        self._optimizer.param_groups[0]["lr"] = rate
        with self._precision.autocast():
            scores = self._scores(images.augmented(chosen))
            loss = torch.nn.functional.cross_entropy(scores, images.labels[chosen], label_smoothing=0.2)
        self._optimizer.zero_grad(set_to_none=True)
        self._scaler.scale(loss).backward()
        self._scaler.step(self._optimizer)
        self._scaler.update()

    def accuracy(self, images: Images, batch_size: int) -> float:
        """The top-1 accuracy, in percent."""
        self._network.eval()
        with torch.no_grad(), self._precision.autocast():
            batches = torch.arange(len(images), device=images.labels.device).split(batch_size)
            guesses = torch.cat([self._scores(images.plain(chosen)).argmax(1) for chosen in batches])
        self._network.train()
        return 100 * int((guesses == images.labels).sum()) / len(images)

    def _scores(self, batch: Tensor) -> Tensor:
        return self._network(batch.contiguous(memory_format=self._precision.layout))


def learning_rate(progress: float, batch_size: int) -> float:
    """The learning rate: a linear warm-up and a linear decay, scaled by the batch size."""
    return _PEAK_RATE_PER_IMAGE * batch_size * min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP))


def main(kind: str, job: dict[str, Any], data: bytearray) -> None:
    device = Device(kind)
    name = device.mixed if job["precision"] == "mixed" else job["precision"]
    if name not in device.precisions:
        send("refused", problem=f"This device cannot compute in {name}.", fix=f"Use {', '.join(device.precisions)}.")
        return
    torch.manual_seed(job["seed"])
    records = torch.frombuffer(data, dtype=torch.uint8)
    split = job["train_images"] * RECORD
    train = Images(records[:split], device)
    test = Images(records[split:], device, like=train)
    trainer = Trainer(job["model"], device, Precision(device, name))
    batch_size = min(job["batch_size"], len(train))
    steps = len(train) // batch_size  # The odd images left over would make cuDNN tune for one more shape.
    send("ready", precision=name, **device.describe())
    for epoch in range(job["epochs"]):
        start = device.clock()
        send("training")
        order = torch.randperm(len(train), device=kind)
        for step, chosen in enumerate(order.split(batch_size)[:steps]):
            trainer.step(train, chosen, learning_rate((epoch + (step + 0.5) / steps) / job["epochs"], batch_size))
        send("trained", seconds=device.clock() - start)
        accuracy = trainer.accuracy(test, batch_size)
        send("tested", accuracy=accuracy)
        if accuracy >= job["target"]:
            break
