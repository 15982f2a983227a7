"""Samples from the database that PyTorch tests its own operations with."""

import re
from collections.abc import Container, Iterator
from typing import Any

import torch
from torch.testing._internal.common_methods_invocations import op_db

from tools.op_table.sample import Sample, tensors_in
from tools.op_table.spellings import spellings

_LEFT_OUT = re.compile(
    r"""
    # The interpreter models these itself: factories, casts, indexing and plain Python results.
    .*_like | new_.* | empty.* | rand.* | arange | eye | full | linspace | logspace | ones | zeros
    | scalar_tensor | to | bfloat16 | bool | byte | c?double | c?float | c?half | char | int | long
    | short | item | __getitem__ | resize_.* | broadcast_shapes
    # Private kernels and what is not dense.
    | _.* | native_.* | torch\..* | jiterator.* | .*_backward | grid_sampler.*
    | masked\..* | signal\..* | .*sparse.* | hash_tensor
    # These have too many optional tensors to try every combination.
    | .*multi_head_attention_forward | .*linear_cross_entropy
    """,
    re.VERBOSE,
)
_SAMPLES_PER_ENTRY = 8


def torch_samples(covered: Container[str]) -> Iterator[Sample]:
    for info in op_db:
        names = [name for name in spellings(info.name) if name not in covered]
        if not names or _LEFT_OUT.fullmatch(info.name):
            continue
        calls = usual_calls(info)
        for args, kwargs in calls[:: -(-len(calls) // _SAMPLES_PER_ENTRY) or 1]:
            for name in names:
                yield Sample(name, args, kwargs).map_tensors(dense_copy)


def usual_calls(info: Any) -> list[tuple[tuple[Any, ...], dict[str, Any]]]:
    dtypes = [each for each in (torch.float32, torch.int64) if info.supports_dtype(each, "cpu")]
    if not dtypes:
        return []
    calls = [
        ((each.input, *each.args), each.kwargs) for each in info.sample_inputs("cpu", dtypes[0])
    ]
    flaws = [_flaws(tensors_in([*args, *kwargs.values()])) for args, kwargs in calls]
    return [call for call, flaw in zip(calls, flaws, strict=True) if flaw == min(flaws)]


def _flaws(tensors: list[torch.Tensor]) -> tuple[bool, ...]:
    """Kernels take short cuts on degenerate tensors, which say nothing about real ones."""
    return (
        any(tensor.layout != torch.strided or tensor.numel() == 0 for tensor in tensors),
        any(tensor.dim() == 0 for tensor in tensors),
        any(1 in tensor.shape for tensor in tensors),
        all(tensor.dim() < 2 for tensor in tensors),
    )


def dense_copy(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().clone(memory_format=torch.contiguous_format)
