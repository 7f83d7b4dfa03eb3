"""Residual networks for 32 x 32 images in ten classes."""

from __future__ import annotations

from torch import Tensor, nn

_CLASSES = 10


class Residual(nn.Module):  # type: ignore[misc]
    def __init__(self, branch: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.branch = branch
        self.shortcut = shortcut or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.shortcut(x) + self.branch(x)


class Scale(nn.Module):  # type: ignore[misc]
    def __init__(self, factor: float) -> None:
        super().__init__()
        self.factor = factor

    def forward(self, x: Tensor) -> Tensor:
        return x * self.factor


def _normed(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(*_normed(inputs, outputs, stride=stride), nn.ReLU(inplace=True))


def _resnet9() -> nn.Module:
    """David Page's design for DAWNBench."""

    def stage(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(_layer(inputs, outputs), nn.MaxPool2d(2))

    def residual(width: int) -> nn.Module:
        return Residual(nn.Sequential(_layer(width, width), _layer(width, width)))

    body = [_layer(3, 64), stage(64, 128), residual(128), stage(128, 256), stage(256, 512), residual(512)]
    return nn.Sequential(*body, nn.MaxPool2d(4), nn.Flatten(), nn.Linear(512, _CLASSES, bias=False), Scale(1 / 8))


def _resnet(depths: tuple[int, ...]) -> nn.Module:
    """The ResNet of He et al., with the 3 x 3 first layer that small images need."""
    layers: list[nn.Module] = [_layer(3, 64)]
    inputs = 64
    for stage, depth in enumerate(depths):
        width = 64 << stage
        for _ in range(depth):
            stride = width // inputs
            branch = nn.Sequential(_layer(inputs, width, stride), _normed(width, width))
            shortcut = _normed(inputs, width, 1, stride) if stride > 1 else None
            layers += [Residual(branch, shortcut), nn.ReLU(inplace=True)]
            inputs = width
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(inputs, _CLASSES))


def network(name: str) -> nn.Module:
    return _resnet9() if name == "resnet9" else _resnet({"resnet18": (2, 2, 2, 2), "resnet34": (3, 4, 6, 3)}[name])
