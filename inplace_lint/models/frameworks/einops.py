"""einops. A pattern shows whether `rearrange` can return a view."""

import re

from ...autograd.tensors import Strides
from ...interpreter.values import Arguments, Items, Value
from ..torch import modules, operations
from ..torch.context import Torch
from ..torch.registry import class_model, function

_AXIS = re.compile(r"[A-Za-z_]\w*|\.\.\.")
_MERGED = re.compile(r"\([^)]*\w\s+\w[^)]*\)|\([^)]*\.\.\.[^)]*\)")


@function("einops.rearrange")
def _rearrange(torch: Torch, given: Arguments) -> Value:
    pattern = given.get(1, "pattern")
    if not isinstance(pattern, str) or isinstance(given.get(0), Items):
        return _compute(torch, given)
    before, _, after = pattern.partition("->")
    keeps_order, merges = _AXIS.findall(before) == _AXIS.findall(after), _MERGED.search(after)

    def apply(value: Value) -> Value:
        source = torch.as_tensor(value)
        if not merges or (keeps_order and source.strides is Strides.CONTIGUOUS):
            strides = source.strides if keeps_order else Strides.PERMUTED
            return operations.view_of(torch, source, strides)
        result = torch.computed("rearrange", torch.operands(source))
        result.strides = Strides.PERMUTED  # the merge copies only if the strides need it
        if (
            source.restriction
            and re.match(r"\s*\(b\w* \w+\)", after)
            and len(_MERGED.findall(after)) == 1
        ):
            # Folding heads into a batch of one needs no copy.
            is_single = torch.guards.free("the batch has one item")
            view = operations.view_of(torch, source, Strides.PERMUTED)
            return torch.vm.select(is_single, view, result)
        return result

    return torch.vm.each(given.get(0), apply)


@function("einops.reduce", "einops.repeat")
def _compute(torch: Torch, given: Arguments) -> Value:
    return torch.computed("einops", torch.operands(given.get(0)))


@function("einops.pack")
def _pack(torch: Torch, given: Arguments) -> Value:
    inputs = torch.operands(given.get(0))
    packed = torch.computed("pack", inputs)
    return torch.vm.new_tuple(packed, torch.vm.new_list(list(given.positional[:1])))


@function("einops.unpack")
def _unpack(torch: Torch, given: Arguments) -> Value:
    """Each part is a reshaped slice, so a lone one is a view."""
    shapes = given.get(1, "packed_shapes")
    packed = shapes.items[0] if isinstance(shapes, Items) and shapes.items else None
    if isinstance(packed, Items) and len(packed.items) == 1 and not packed.is_sampled:
        call = operations.Call("Tensor.reshape", "unpack")
        return torch.vm.new_list([operations.run(torch, call, Arguments([given.get(0), -1]))])
    parts = torch.vm.new_list([_compute(torch, given) for _ in range(4)])
    parts.mark_sampled()
    return parts


@function("einops.einsum")
def _einsum(torch: Torch, given: Arguments) -> Value:
    arguments = Arguments([*given.positional[-1:], *given.positional[:-1]])
    return operations.run(torch, operations.Call("torch.einsum", "einsum"), arguments)


_REARRANGE = class_model("einops.layers.torch.Rearrange", base="torch.nn.Module")
class_model("einops.layers.torch.Reduce", base="torch.nn.Module").method("forward")(
    lambda torch, given: _compute(torch, given.rest())
)


@_REARRANGE.method("__init__")
def _keep_pattern(torch: Torch, given: Arguments) -> None:
    modules.receiver(given).attributes["pattern"] = given.get(1, "pattern")


@_REARRANGE.method("forward")
def _apply_pattern(torch: Torch, given: Arguments) -> Value:
    pattern = modules.receiver(given).attributes.get("pattern")
    return _rearrange(torch, Arguments([given.get(1), pattern]))
