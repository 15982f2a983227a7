"""Records the names of the autograd nodes that each operation makes."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor, nn

from inplace_lint.models.torch.op_table.behaviour import BackwardNodes
from tools.op_table.back_ends import gpu_nodes
from tools.op_table.inputs import floats
from tools.op_table.sample import Sample, tensors_in

_INDICES = (0, slice(1, None), None, ..., (slice(None), 1), [0, 1], torch.tensor([True, False]))


def nodes_of(name: str, samples: Iterable[Sample]) -> BackwardNodes:
    measured = _joined(map(_of_sample, samples))
    on_gpu = gpu_nodes(name)
    return BackwardNodes(measured.results | on_gpu, measured.inner - on_gpu)


def nodes_of_code_models() -> dict[str, BackwardNodes]:
    """For the operations that the linter models in code."""
    x = floats(2, 3)
    return {
        "Tensor.to": _observed(Tensor.double, (x,), {}),
        "Tensor.__getitem__": _joined(_observed(Tensor.__getitem__, (x, i), {}) for i in _INDICES),
        "Tensor.__setitem__": _joined(
            _observed(_assigned, (x, index, value), {})
            for index in _INDICES
            for value in (1.0, floats(1))
        ),
    }


def _assigned(tensor: Tensor, index: Any, value: Any) -> Tensor:
    tensor[index] = value
    return tensor


def _joined(parts: Iterable[BackwardNodes]) -> BackwardNodes:
    results: set[str] = set()
    inner: set[str] = set()
    for each in parts:
        results |= each.results
        inner |= each.inner
    return BackwardNodes(frozenset(results), frozenset(inner - results))


def _of_sample(sample: Sample) -> BackwardNodes:
    target = sample.build()
    # Torch refuses gradients for some arguments, such as running statistics.
    for count in (None, 1):
        with suppress(RuntimeError, TypeError):
            return _observed(target, sample.args, dict(sample.kwargs), count)
    return BackwardNodes()


def _observed(
    target: Callable[..., Any] | nn.Module,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    count: int | None = None,
) -> BackwardNodes:
    """Calls the target with the first `count` floats needing grad, and walks back to them."""
    call, starts = Sample("", args, kwargs), set()
    chosen = [each for each in tensors_in(call.values) if each.is_floating_point()][:count]

    def tracked(tensor: Tensor) -> Tensor:
        copy = tensor.detach().requires_grad_(any(tensor is each for each in chosen)).clone()
        starts.add(copy.grad_fn)
        return copy

    call = call.map_tensors(tracked)
    roots = {each.grad_fn for each in tensors_in(target(*call.args, **call.kwargs))}
    found = [node for node in roots if node and node not in starts]
    results = frozenset(map(_name, found))
    for node in found:
        earlier = {each for each, _ in node.next_functions if each and each.next_functions}
        found += earlier - starts - set(found)
    return BackwardNodes(results, frozenset(map(_name, found)) - results)


def _name(node: Any) -> str:
    return str(node.name()).rpartition(":")[2]
