"""Finds the rule that gives a result's shape."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from inplace_lint.models.torch.op_table.behaviour import Shape
from tools.op_table.sample import Sample, tensors_in
from tools.op_table.signatures import overload_of


def shape_rule(sample: Sample, target: Callable[..., Any], result: Tensor | None) -> Shape:
    """Square samples fit rules by chance, so only a network's own operations get the loose ones."""
    if result is None or ".linalg." in sample.name or ".fft." in sample.name:
        return Shape.UNKNOWN
    first, *others = tensors_in(sample.values)
    declared = overload_of(sample)
    parameters = (*declared.signature.positional, *declared.signature.keyword_only)
    if "dim" in parameters and "keepdim" in parameters:
        reduces_all = declared.defaults.get("dim") in (None, [])
        return Shape.REDUCED if reduces_all and "q" not in parameters else Shape.UNKNOWN
    if result.dim() == 0:
        return Shape.SCALAR if first.dim() and "dim" not in parameters else Shape.UNKNOWN
    # A kernel that takes indices may not check their shape.
    indices = (torch.int32, torch.int64)
    is_checked = first.dtype in indices or all(each.dtype not in indices for each in others)
    if others and is_checked and _broadcasts(sample, target, result):
        return Shape.BROADCAST
    is_network = sample.name.startswith("torch.nn.")
    is_listed = any(isinstance(each, list | tuple) and tensors_in(each) for each in sample.values)
    if result.shape == first.shape and (is_network or not (others or is_listed)):
        return Shape.LIKE_INPUT
    return Shape.SAME_RANK if is_network and result.dim() == first.dim() else Shape.UNKNOWN


def _broadcasts(sample: Sample, target: Callable[..., Any], result: Tensor) -> bool:
    """Whether the result grows with the last operand, when that gets one more dimension."""
    last, shape = tensors_in(sample.values)[-1], (7, *result.shape)
    try:
        if torch.broadcast_shapes(*(each.shape for each in tensors_in(sample.values))) != shape[1:]:
            return False
        grown = sample.map_tensors(lambda each: each.expand(shape) if each is last else each)
        return [each.shape for each in tensors_in(grown.call(target))[:1]] == [shape]
    except Exception:  # each op refuses a shape in its own way
        return False
