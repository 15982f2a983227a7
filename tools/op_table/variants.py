"""Sorts an operation's samples into variants, and derives samples for the variants they miss."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch

from inplace_lint.models.torch.op_table.behaviour import Constant
from inplace_lint.models.torch.op_table.signature import OTHER_VALUE, option_class
from tools.op_table.layers import constructor_defaults
from tools.op_table.probe import tensor_names
from tools.op_table.sample import Sample, tensors_in
from tools.op_table.signatures import overload_of, overloads

_BOTH = (False, True)
_PADDINGS = ("reflect", "replicate", "circular")
_INTERPOLATIONS = ("nearest", "nearest-exact", "linear", "bilinear", "bicubic", "trilinear", "area")

# Parameters that may change what an operation does to autograd, with the values to try. Torch
# refuses those that make no sense, and options that turn out not to matter are dropped later.
OPTIONS: dict[str, tuple[Any, ...]] = {
    "as_tuple": _BOTH,
    "average_attn_weights": _BOTH,
    "batch_first": _BOTH,
    "beta": (0, 0.5, 1),
    "bidirectional": _BOTH,
    "compute_uv": _BOTH,
    "dropout": (0, 0.5),
    "dtype": (None,),
    "full": _BOTH,
    "get_infos": _BOTH,
    "hard": _BOTH,
    "include_self": _BOTH,
    "inplace": _BOTH,
    "log_input": _BOTH,
    "log_target": _BOTH,
    "max_norm": (None, 1.0, 0.5),
    "memory_format": (),
    "mode": ("constant", *_PADDINGS, *_INTERPOLATIONS, "sum", "mean", "max"),
    "need_weights": _BOTH,
    "ord": (None, 1, 2, "fro", "nuc"),
    "output_size": (1, 2),
    "p": (0, 0.5, 1, 2, "fro", "nuc"),
    "padding": (),
    "padding_mode": ("zeros", *_PADDINGS),
    "proj_size": (0, 2),
    "reduce": (),
    "reduction": ("none", "mean", "sum", "batchmean"),
    "return_counts": _BOTH,
    "return_indices": _BOTH,
    "return_inverse": _BOTH,
    "rounding_mode": (None, "floor", "trunc"),
    "train": _BOTH,
    "training": _BOTH,
    "use_input_stats": _BOTH,
    "zero_infinity": _BOTH,
}
_SAMPLES_PER_VARIANT = 6


@dataclass(frozen=True)
class VariantKey:
    signature: str
    tensors: tuple[str, ...]
    others: tuple[str, ...]  # parameters given something that is neither a tensor nor None
    options: tuple[tuple[str, Constant], ...]


def classify(value: object) -> Constant:
    if isinstance(value, list | tuple) and len(set(value)) == 1:
        value = value[0]
    if value is None or isinstance(value, int | float | str):
        return option_class(value)
    return OTHER_VALUE


def option_defaults(sample: Sample) -> dict[str, Any]:
    declared = overload_of(sample)
    names = (*declared.signature.positional, *declared.signature.keyword_only)
    defaults = {name: declared.defaults.get(name) for name in names}
    if sample.constructor is not None:
        defaults |= {**constructor_defaults(sample.name), "training": True}
        defaults.pop("dtype", None)
        if "num_layers" in defaults:  # dropout between an RNN's layers changes nothing outside
            defaults.pop("dropout", None)
    return {name: value for name, value in defaults.items() if name in OPTIONS}


def sort_into_variants(samples: Iterable[Sample]) -> dict[VariantKey, list[Sample]]:
    """Changes one argument at a time, for as long as that gives a new kind of valid call."""
    variants: dict[VariantKey, list[Sample]] = {}
    seen: set[tuple[int, VariantKey]] = set()
    queue = deque((origin, sample, False) for origin, sample in enumerate(samples))
    while queue:
        origin, sample, is_derived = queue.popleft()
        try:
            target = sample.build()
            key = _key(sample, target)
            if (origin, key) in seen or len(variants.get(key, ())) >= _SAMPLES_PER_VARIANT:
                continue
            result = sample.call(target)
        except Exception:  # torch refuses a call with errors of many types
            continue
        if tensors_in(sample.values) and (tensors_in(result) or not is_derived):
            seen.add((origin, key))
            variants.setdefault(key, []).append(sample)
            queue.extend((origin, other, True) for other in _neighbours(sample))
    return variants


def _given(sample: Sample) -> dict[str, tuple[int, Any]]:
    slots = overload_of(sample).bind(sample).slots
    return {name: (slot, sample.values[slot]) for name, (slot, *_) in slots.items()}


def _key(sample: Sample, target: object) -> VariantKey:
    given = {name: value for name, (_, value) in _given(sample).items()}
    tensors = tensor_names(sample, target)
    settings = {**(sample.constructor or {}), **given}
    return VariantKey(
        overload_of(sample).text,
        tensors,
        tuple(sorted(name for name in given if name not in tensors and given[name] is not None)),
        tuple(
            (name, classify(settings.get(name, default)))
            for name, default in option_defaults(sample).items()
        ),
    )


def _neighbours(sample: Sample) -> Iterator[Sample]:
    given = _given(sample)
    may_be_tensors = {name for each in overloads(sample) for name in each.tensors or ()}
    for name, (slot, value) in given.items():
        if slot == 0 and sample.name.startswith("Tensor."):
            continue
        if tensors_in(value):
            yield sample.with_value(slot, 2)
            yield sample.with_value(slot, None)
        elif name in may_be_tensors and isinstance(value, int | float):
            yield sample.with_value(slot, torch.tensor(float(value)))
    parameters = overload_of(sample).text.replace("?", "").split()
    for name in option_defaults(sample):
        for value in OPTIONS[name]:
            if name in given:
                yield sample.with_value(given[name][0], value)
            elif name in parameters:
                yield replace(sample, kwargs={**sample.kwargs, name: value})
            else:
                yield replace(sample, constructor={**(sample.constructor or {}), name: value})
