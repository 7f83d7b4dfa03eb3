"""What each kernel would assert, checked beforehand.

A check takes its operator's positional arguments, and returns the problem and the advice, or None. What torch rejects
by itself before any launch, such as a wrong shape or type, is left to torch.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import torch
from torch import Tensor

if TYPE_CHECKING:
    from collections.abc import Callable

    Check = Callable[..., "str | None"]

_INTEGERS = (torch.int32, torch.int64)


def _outside(indices: Tensor, lowest: int, size: int) -> int | None:
    """The index that is furthest out of range."""
    if not indices.numel():
        return None
    least, most = torch.stack(torch.aminmax(indices)).tolist()
    return int(most) if most >= size else int(least) if least < lowest else None


def _reach(index: int) -> str:
    return f"reach {index}" if index >= 0 else f"go down to {index}"


def _labels(scores: Tensor, labels: Tensor, ignored: int | None = None) -> str | None:
    if labels.dtype not in (torch.int64, torch.uint8) or not scores.dim():
        return None
    classes = scores.shape[1 if scores.dim() > 1 else 0]
    labels = labels.long()
    label = _outside(labels if ignored is None else labels[labels != ignored], 0, classes)
    if label is None:
        return None
    if label < 0 or (label == 255 and classes < 255):
        advice = f"If {label} means no label, pass ignore_index={label}."
    elif label == classes and not (labels == 0).any():
        advice = f"If the labels start at 1, subtract 1; otherwise give the last layer {label + 1} outputs."
    else:
        advice = f"Give the last layer at least {label + 1} outputs, or number the labels from 0 without gaps."
    return f"labels {_reach(label)}, but the model has {classes} output{'s' * (classes != 1)}. {advice}"


def _nll_loss(scores: Tensor, labels: Tensor, _weight: object, _reduction: int, ignored: int) -> str | None:
    return _labels(scores, labels, ignored)


def _margin_loss(scores: Tensor, labels: Tensor, *_: object) -> str | None:
    return _labels(scores, labels)


def _embedding(weight: Tensor, indices: Tensor, *_: object) -> str | None:
    if indices.dtype not in _INTEGERS or weight.dim() != 2:
        return None
    index = _outside(indices, 0, weight.shape[0])
    if index is None:
        return None
    if index < 0:
        advice = "Replace negative ids, such as a label's -100, with the padding id."
    else:
        advice = f"Give it at least {index + 1} rows or, if these are positions, shorten the input."
    return f"indices {_reach(index)}, but the embedding has {weight.shape[0]} rows. {advice}"


def _along(name: str, tensor: Tensor, dim: int, indices: Tensor, *_: object, from_end: bool = False) -> str | None:
    """Check indices along one dimension. With `from_end`, negative ones count from the end, as in Python."""
    shape = tuple(tensor.shape) or (1,)
    if indices.dtype not in _INTEGERS or not tensor.numel() or not -len(shape) <= dim < len(shape):
        return None
    size = shape[dim]
    lowest = -size if from_end else 0
    index = _outside(indices, lowest, size)
    if index is None:
        return None
    return (
        f"{name} indices {_reach(index)}, but dimension {dim % len(shape)} of the tensor has size {size}. "
        f"They must be from {lowest} to {size - 1}; its shape is {list(tensor.shape)}."
    )


def _flat(name: str, tensor: Tensor, indices: Tensor, *_: object) -> str | None:
    return _along(name, tensor.reshape(-1), 0, indices, from_end=True)


def _subscript(tensor: Tensor, subscripts: Sequence[Tensor | None], *_: object) -> str | None:
    """Check the indices of an expression such as tensor[:, rows, mask]."""
    given = [subscript for subscript in subscripts if subscript is not None]
    dim = 0
    for subscript in subscripts:
        if subscript is not None and (problem := _along("subscript", tensor, dim, subscript, from_end=True)):
            # Beside a subscript that selects nothing, no index is ever used.
            selects = all(each.numel() if each.dtype in _INTEGERS else each.any() for each in given)
            return problem if selects else None
        dim += 1 if subscript is None or subscript.dtype in _INTEGERS else subscript.dim()
    return None


def _unit_range(what: str, values: Tensor, advice: str) -> str | None:
    if not values.numel() or not values.is_floating_point():
        return None
    least, most = torch.stack(torch.aminmax(values)).tolist()
    if least >= 0 and most <= 1:
        return None
    if values.isnan().any():
        return f"{what} hold NaN. Look for a diverged model, or a division by zero further up."
    return f"{what} range from {_number(least)} to {_number(most)}, but must be from 0 to 1. {advice}"


def _number(value: float) -> str:
    """Format a number briefly, unless rounding would turn 1.0000001 into 1."""
    short = f"{value:.4g}"
    return repr(value) if short == "1" and value != 1 else short


def _binary_cross_entropy(inputs: Tensor, targets: Tensor, *_: object) -> str | None:
    return _unit_range("BCE inputs", inputs, "Give logits to BCEWithLogitsLoss instead.") or _unit_range(
        "BCE targets", targets, "Scale them; masks are often 0 and 255."
    )


def _bernoulli(_result: Tensor, probabilities: Tensor) -> str | None:
    return _unit_range("bernoulli probabilities", probabilities, "Put them through a sigmoid, or clamp them.")


def _multinomial(weights: Tensor, *_: object) -> str | None:
    if not weights.numel() or not weights.is_floating_point():
        return None
    if not weights.isfinite().all():
        return "sampling probabilities hold NaN or infinity. The logits overflowed, or a whole row is masked."
    if (least := weights.min().item()) < 0:
        return f"sampling probabilities go down to {_number(least)}. Apply softmax to logits first."
    if not (weights > 0).any(-1).all():
        return "a row of sampling probabilities is all zero. Leave at least one choice in each."
    return None


def _masked_scatter(tensor: Tensor, mask: Tensor, source: Tensor) -> str | None:
    if mask.dtype != torch.bool or not mask.numel():
        return None
    places = int(mask.sum()) * (tensor.numel() // mask.numel())  # The mask is broadcast.
    if places <= source.numel():
        return None
    return f"masked_scatter has {places} places to fill, but only {source.numel()} values. Compare mask and source."


def _each(names: str, check: Check) -> dict[str, Check]:
    return dict.fromkeys(names.split(), check)


def _named(names: str, check: Check, **options: bool) -> dict[str, Check]:
    return {name: partial(check, name.partition(".")[0].rstrip("_"), **options) for name in names.split()}


# By operator and overload. Those made of others, such as cross_entropy and take_along_dim, end up in these.
CHECKS = {
    **_each("nll_loss_forward nll_loss2d_forward", _nll_loss),
    **_each("multi_margin_loss", _margin_loss),
    **_each("embedding embedding_renorm_ _embedding_bag _embedding_bag_forward_only", _embedding),
    **_named("gather gather.out index_select index_select.out", _along),
    **_named("scatter.src scatter.value scatter.reduce scatter.value_reduce scatter_add scatter_reduce.two", _along),
    **_named(
        "scatter_.src scatter_.value scatter_.reduce scatter_.value_reduce scatter_add_ scatter_reduce_.two", _along
    ),
    **_named("index_add index_add_ index_copy index_copy_ index_reduce index_reduce_", _along),
    **_named("index_fill_.int_Scalar index_fill_.int_Tensor", _along, from_end=True),
    **_named("take put_", _flat),
    **_each("index.Tensor _index_put_impl_", _subscript),
    **_each("binary_cross_entropy", _binary_cross_entropy),
    **_each("bernoulli_.Tensor", _bernoulli),
    **_each("multinomial", _multinomial),
    **_each("masked_scatter_", _masked_scatter),
}
