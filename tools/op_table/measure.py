"""Probes a sample again with other strides, another dtype and autocast."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from inplace_lint.models.torch.op_table.behaviour import (
    Alias,
    Behaviour,
    Certainty,
    Dtype,
    Layout,
    Output,
)
from inplace_lint.models.torch.op_table.merge import group_saves, merge, split_saves
from tools.op_table.probe import named_tensors, probe, results_in
from tools.op_table.sample import Sample, tensors_in
from tools.op_table.shapes import shape_rule

# Dimensions to move in memory, and the rank from which that gives new strides: a transposed
# matrix, a swapped batch, and channels last.
_MOVES = ((-1, -2, 2), (0, 1, 3), (1, -1, 4))
_OTHER_DTYPE = {torch.float32: torch.int64, torch.int64: torch.bool, torch.bool: torch.int64}


def measure(sample: Sample) -> Behaviour:
    target = sample.build()
    # On a GPU, one node makes all the results of a recurrent layer.
    facts = probe(sample, target, by_result=not isinstance(target, nn.RNNBase | nn.RNNCellBase))
    rank = max(tensor.dim() for tensor in tensors_in(sample.values))
    permuted = []
    for source, destination, least_rank in _MOVES:
        if rank >= least_rank:
            with suppress(RuntimeError):  # `view` refuses some strides
                moved = sample.map_tensors(partial(_restrided, source, destination))
                # group_norm's backward crashes on a channels-last input that needs no gradient.
                permuted.append(probe(moved, target, first_only=least_rank == 4))
    if permuted:
        facts = _given_permuted(facts, merge([facts, *permuted]))
    results = results_in(sample.call(target))
    outputs = zip(facts.outputs, results, _dtypes(sample, target, results), strict=False)
    return replace(
        facts,
        outputs=tuple(
            replace(output, dtype=dtype, shape=shape_rule(sample, target, result))
            if output.alias is Alias.NONE
            else output
            for output, result, dtype in outputs
        ),
        autocasts=bool(facts.saves) and _autocasts(sample, target),
    )


def _restrided(source: int, destination: int, tensor: Tensor) -> Tensor:
    if tensor.dim() < 2:
        return tensor
    return tensor.movedim(source, destination).contiguous().movedim(destination, source)


def _given_permuted(contiguous: Behaviour, any_layout: Behaviour) -> Behaviour:
    saves = split_saves(any_layout.saves)
    for key, certainty in split_saves(contiguous.saves).items():
        if certainty is Certainty.ALWAYS and saves[key] is Certainty.MAYBE:
            saves[key] = Certainty.CONTIGUOUS
    outputs = map(_output_given_permuted, contiguous.outputs, any_layout.outputs)
    return replace(any_layout, saves=group_saves(saves), outputs=tuple(outputs))


def _output_given_permuted(contiguous: Output, any_layout: Output) -> Output:
    output = any_layout
    if contiguous.alias in (Alias.SAME, Alias.VIEW) and any_layout.alias is Alias.MAYBE:
        output = replace(output, alias=Alias.VIEW_IF_CONTIGUOUS)
    if contiguous.layout is not any_layout.layout:
        output = replace(output, layout=Layout.LIKE_INPUT)
    return output


def _dtypes(
    sample: Sample, target: Callable[..., Any], results: Sequence[Tensor | None]
) -> list[Dtype]:
    """An output is like the input if it follows the first tensor into another dtype."""
    first = tensors_in(sample.values)[0].dtype
    other = _OTHER_DTYPE.get(first, first)
    converted = sample.map_tensors(lambda each: each.to(other) if each.dtype == first else each)
    try:
        others = results_in(converted.call(target))
    except Exception:  # each op refuses a dtype in its own way
        others = []
    return [
        Dtype.LIKE_INPUT
        if _has_dtype([result], first) and _has_dtype(others[index : index + 1], other)
        else _kind(result)
        for index, result in enumerate(results)
    ]


def _has_dtype(results: Sequence[Tensor | None], dtype: torch.dtype) -> bool:
    return any(result is not None and result.dtype == dtype for result in results)


def _kind(result: Tensor | None) -> Dtype:
    if result is None or result.is_floating_point():
        return Dtype.FLOAT
    if result.is_complex():
        return Dtype.COMPLEX
    return Dtype.BOOL if result.dtype == torch.bool else Dtype.INTEGER


class _CastWatcher(TorchDispatchMode):  # type: ignore[no-untyped-call]
    """Collects the storages that are cast to low precision."""

    storages: set[int]

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if kwargs.get("dtype") == torch.bfloat16:
            self.storages.update(each.untyped_storage().data_ptr() for each in tensors_in(args))
        return func(*args, **kwargs)


def _autocasts(sample: Sample, target: Callable[..., Any]) -> bool:
    copy = sample.map_tensors(Tensor.clone)
    watcher = _CastWatcher()  # type: ignore[no-untyped-call]
    watcher.storages = set()
    # The cast comes before the kernel, which not every processor has.
    with suppress(RuntimeError), torch.autocast("cpu", torch.bfloat16), watcher:
        target(*copy.args, **copy.kwargs)
    return any(
        tensor.untyped_storage().data_ptr() in watcher.storages
        for _, tensor in named_tensors(copy, target)
    )
