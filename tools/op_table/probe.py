"""Runs one sample and watches what autograd does.

A tensor counts as saved if bumping its version makes backward fail, which is the very error that
the linter predicts. The slots of a result are indices into `tensor_names`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.grad_mode import _unsafe_preserve_version_counter

from inplace_lint.models.torch.op_table.behaviour import (
    Alias,
    Behaviour,
    Certainty,
    Layout,
    Output,
    Returns,
)
from inplace_lint.models.torch.op_table.merge import SaveKey, group_saves, merge, merge_outputs
from tools.op_table.sample import Sample, state_of, tensors_in
from tools.op_table.signatures import overload_of

# Operations whose number of results depends on the data or on the number of arguments.
_SEQUENCES = {
    *("atleast_1d", "atleast_2d", "atleast_3d", "broadcast_tensors", "chunk", "dsplit"),
    *("gradient", "hsplit", "meshgrid", "nonzero", "split", "split_with_sizes", "tensor_split"),
    *("unbind", "unravel_index", "unsafe_chunk", "unsafe_split", "vsplit", "where"),
}


@dataclass(frozen=True)
class _Run:
    tensors: list[tuple[int, Tensor]]  # each with its slot; the members of a list share one
    result: Any
    writes: tuple[int, ...]
    source: tuple[int, Tensor] | None  # the one leaf that requires grad, with its slot


def named_tensors(sample: Sample, target: object) -> list[tuple[str, Tensor]]:
    slots = overload_of(sample).bind(sample).slots
    arguments = [
        (name, tensor)
        for name in slots
        for slot in slots[name]
        for tensor in tensors_in(sample.values[slot])
    ]
    return [*arguments, *state_of(target).items()]


def tensor_names(sample: Sample, target: object) -> tuple[str, ...]:
    order = overload_of(sample).text.replace("?", "").split()
    names = dict.fromkeys(name for name, _ in named_tensors(sample, target))
    return tuple(sorted(names, key=lambda name: order.index(name) if name in order else len(order)))


def results_in(result: object) -> list[Tensor | None]:
    """A flattened result. None keeps its place, so that the caller can unpack around it."""
    if isinstance(result, list | tuple):
        return [tensor for item in result for tensor in results_in(item)]
    return [result if isinstance(result, Tensor) else None]


def probe(
    sample: Sample, target: Callable[..., Any], first_only: bool = False, by_result: bool = False
) -> Behaviour:
    """Lets each tensor in turn be the only one that requires grad.

    With `by_result`, it also runs a backward from each of several results alone.
    """
    names = tensor_names(sample, target)
    observed = []
    for _, tensor in named_tensors(sample, target)[: 1 if first_only else None]:
        if tensor.is_floating_point():
            # Torch refuses gradients for running statistics, and for a tensor used as a number.
            with suppress(RuntimeError, TypeError):
                observed.append(_observe(sample, _run(sample, target, names, tensor), by_result))
    return merge(observed or [_observe(sample, _run(sample, target, names, None), False)])


def _run(
    sample: Sample, target: Callable[..., Any], names: Sequence[str], chosen: Tensor | None
) -> _Run:
    leaves: list[Tensor] = []

    def copy(tensor: Tensor) -> Tensor:
        if tensor is not chosen:
            return tensor.clone()
        leaves.append(tensor.clone().requires_grad_())
        return leaves[-1].clone()  # a leaf could not be written in place

    if isinstance(target, nn.Module):
        for parameter in target.parameters():
            parameter.requires_grad_(parameter is chosen)
            leaves += [parameter] if parameter is chosen else []
    slots = [names.index(name) for name, each in named_tensors(sample, target) if each is chosen]
    fresh = sample.map_tensors(copy)
    tensors = [(names.index(name), tensor) for name, tensor in named_tensors(fresh, target)]
    before = [tensor._version for _, tensor in tensors]
    result = target(*fresh.args, **fresh.kwargs)
    writes = {
        slot for (slot, each), old in zip(tensors, before, strict=True) if each._version > old
    }
    return _Run(tensors, result, tuple(sorted(writes)), (slots[0], leaves[0]) if leaves else None)


def _observe(sample: Sample, run: _Run, by_result: bool) -> Behaviour:
    results = results_in(run.result)
    fields = getattr(run.result, "_fields", None) or getattr(run.result, "__match_args__", ())
    outputs = [
        replace(_output(result, run), field=fields[index] if len(fields) == len(results) else None)
        for index, result in enumerate(results)
    ]
    if isinstance(run.result, Tensor):
        returns = Returns.TENSOR
    elif not tensors_in(run.result):
        returns, outputs = Returns.OTHER, []
    elif sample.name.rpartition(".")[2] in _SEQUENCES:
        returns, outputs = Returns.SEQUENCE, [merge_outputs(outputs)]
    else:
        returns = Returns.TUPLE
    slots = tuple(sorted({slot for slot, _ in run.tensors}))
    forward = Behaviour(returns, tuple(outputs), slots, (), (), (), run.writes, (), False)
    return _with_backward(forward, run, by_result)


def _output(result: Tensor | None, run: _Run) -> Output:
    if result is None:
        return Output(differentiable=False)
    layout = Layout.CONTIGUOUS if result.is_contiguous() else Layout.PERMUTED
    output = Output(result.requires_grad, layout=layout)
    for slot, tensor in run.tensors:
        if _share_version(tensor, result):
            one_of_many = sum(other == slot for other, _ in run.tensors) > 1
            alias = Alias.MAYBE if one_of_many else _alias(tensor, result)
            return replace(output, alias=alias, alias_of=slot)
    return replace(output, has_base=result._is_view())


def _alias(argument: Tensor, result: Tensor) -> Alias:
    if result is argument:
        return Alias.SAME
    autograd: Any = torch._C._autograd
    if result._is_view() and autograd._get_creation_meta(result).name == "MULTI_OUTPUT_NODE":
        return Alias.SIBLING_VIEW
    return Alias.VIEW


@contextmanager
def _bumped(tensor: Tensor) -> Iterator[None]:
    with _unsafe_preserve_version_counter(tensor):
        torch.autograd.graph.increment_version(tensor)
        yield


def _share_version(first: Tensor, second: Tensor) -> bool:
    before = second._version
    with _bumped(first):
        return bool(second._version != before)


def _with_backward(forward: Behaviour, run: _Run, by_result: bool) -> Behaviour:
    # The real part of a sum saves nothing, so every failure is the operation's own.
    losses = {
        position: result.sum().real
        for position, result in enumerate(results_in(run.result))
        if result is not None and result.requires_grad
    }
    if run.source is None or not losses:
        return forward
    slot, leaf = run.source
    every = list(losses.values())

    def error(roots: list[Tensor], retain_graph: bool = True) -> str:
        try:
            torch.autograd.grad(roots, leaf, retain_graph=retain_graph, allow_unused=True)
        except RuntimeError as failure:
            return str(failure)
        return ""

    def is_saved(roots: list[Tensor], tensor: Tensor) -> bool:
        with _bumped(tensor):
            return "modified by an inplace operation" in error(roots)

    if error(every):  # no derivative is implemented
        return replace(forward, gradients_to=(slot,))
    saves, outputs = _saves(forward, run, slot, partial(is_saved, every)), list(forward.outputs)
    if by_result and saves and forward.returns is Returns.TUPLE and len(losses) > 1:
        for position, loss in losses.items():
            missed = saves.keys() - _saves(forward, run, slot, partial(is_saved, [loss])).keys()
            outputs[position] = replace(outputs[position], skips=frozenset(k[:2] for k in missed))
    error(every, retain_graph=False)
    return replace(
        forward,
        outputs=tuple(outputs),
        gradients_to=(slot,),
        saves=group_saves(saves),
        holds_tensors=(slot,) if "a second time" in error(every) else (),
    )


def _saves(
    forward: Behaviour, run: _Run, source: int, is_saved: Callable[[Tensor], bool]
) -> Mapping[SaveKey, Certainty]:
    # What an in-place op keeps of its argument is the result; a view is saved as its base.
    returned = {each.alias_of for each in forward.outputs if each.alias is Alias.SAME}
    overwritten = returned.intersection(run.writes)
    answers: dict[SaveKey, list[bool]] = {}
    for slot, tensor in run.tensors:
        if slot not in overwritten:
            answers.setdefault((slot, False, source), []).append(is_saved(tensor))
    for position, result in enumerate(results_in(run.result)):
        index = 0 if forward.returns is Returns.SEQUENCE else position
        output = forward.outputs[index]
        if result is not None and (output.alias is Alias.NONE or output.alias_of in overwritten):
            answers.setdefault((index, True, source), []).append(is_saved(result))
    return {
        key: Certainty.ALWAYS if all(saved) else Certainty.MAYBE
        for key, saved in answers.items()
        if any(saved)
    }
