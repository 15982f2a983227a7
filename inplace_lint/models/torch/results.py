"""The dtype, device and geometry of what an op computes."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...autograd.data_types import BOOL, DEFAULT_DEVICE, FLOAT32, INT64, DataType, Device, promoted
from ...autograd.geometry import Geometry, Size, Strides, unknown_sizes
from ...autograd.tensors import Role, Tensor
from ...guards import FALSE, TRUE, Guard
from ...interpreter.values import Arguments, Items, Value, is_number, number
from . import placement, views
from .context import Torch, tensor_in
from .op_table.behaviour import Behaviour, Dtype, Layout, Output, Shape

Sizes = tuple[Size, ...] | None
_PRODUCTS = frozenset({"matmul", "__matmul__", "__rmatmul__", "mm", "bmm"})
_ELEMENTWISE = (Shape.LIKE_INPUT, Shape.BROADCAST)


class Inputs(NamedTuple):
    """One call of an op."""

    name: str  # the last part of its name in the table
    facts: Behaviour
    given: Arguments
    tensors: list[Tensor]  # all that its arguments may be or hold

    def argument(self, name: str, default: Value = None) -> Value:
        slot = self.facts.slots.get(name)
        return default if slot is None else self.given.values()[slot]

    def sizes_of(self, slot: int | None) -> Sizes:
        values = self.given.values()
        value = values[slot] if slot is not None and slot < len(values) else None
        tensor = tensor_in(value)
        return tensor.geometry.sizes if tensor else None


def describe(torch: Torch, result: Tensor, inputs: Inputs, output: Output) -> None:
    result.dtype = _dtype(torch, inputs, output, result.history.needs_grad != FALSE)
    result.device = common_device(inputs.tensors)
    rule = _SIZES.get(inputs.name)
    sizes = rule(inputs) if rule else _measured_sizes(inputs, output.shape)
    if inputs.name.lower().startswith("conv") and any(
        each.geometry.is_permuted for each in inputs.tensors[1:]
    ):
        result.geometry = Geometry(Strides.PERMUTED, sizes)  # a kernel's layout counts too
    elif output.layout is Layout.LIKE_INPUT and inputs.tensors:
        result.geometry = inputs.tensors[0].geometry.dense(sizes)
    else:
        is_permuted = output.layout is Layout.PERMUTED
        result.geometry = Geometry(Strides.PERMUTED if is_permuted else Strides.CONTIGUOUS, sizes)
    result.storage.has_base = TRUE if output.has_base else _folds_rows(torch, inputs)


def common_device(tensors: Sequence[Tensor]) -> Device:
    """An op's operands share one, except for scalars. Take the one that says most."""
    found = DEFAULT_DEVICE
    for tensor in tensors:
        device = tensor.device
        if device is not DEFAULT_DEVICE and _may_be_tensor(tensor):
            if device.name or tensor.storage.role is Role.PARAMETER:
                return device
            found = device if found is DEFAULT_DEVICE else found
    return found


def _may_be_tensor(tensor: Tensor) -> bool:
    """An unknown operand with no graph is taken for a number, such as a scale."""
    return tensor.storage.is_tensor or tensor.history.needs_grad != FALSE


def _dtype(torch: Torch, inputs: Inputs, output: Output, needs_grad: bool) -> DataType:
    if output.dtype is Dtype.BOOL:
        return BOOL
    if output.dtype is Dtype.COMPLEX:
        return DataType()
    if (wanted := inputs.argument("dtype")) is not None:
        return placement.dtype_in(torch, wanted)
    if output.dtype is Dtype.INTEGER:  # indices or counts
        return DataType(is_float=False) if inputs.argument("out_int32") else INT64
    facts, tensors = inputs.facts, inputs.tensors
    if torch.autocast and (facts.autocasts or facts.upcasts_on):
        if facts.autocasts and torch.autocast == TRUE:
            return torch.autocast_dtype
        is_widened = is_upcast(torch, facts)
        is_wide = all(each.dtype is FLOAT32 for each in tensors)
        if (is_widened and not is_wide) or facts.autocasts:
            return FLOAT32 if is_widened == TRUE else DataType(is_float=True)
    floats = [each.dtype for each in tensors if each.dtype.is_float]
    if floats and (facts.autocasts or inputs.name in ("embedding", "Embedding")):
        return floats[-1]  # these refuse to mix dtypes, so a weight tells the input's
    dtype = promoted([(each.dtype, each.geometry.rank) for each in tensors])
    if dtype.is_float or (needs_grad and dtype.is_float is None):
        is_mixed = output.shape is not Shape.BROADCAST and any(each is not dtype for each in floats)
        return DataType(is_float=True) if is_mixed else dtype
    return _without_floats(torch, inputs, output, dtype)


def _without_floats(torch: Torch, inputs: Inputs, output: Output, dtype: DataType) -> DataType:
    """The result where no operand is known to be a float tensor."""
    is_elementwise = output.shape in _ELEMENTWISE
    numbers = [each for each in inputs.given.values() if is_number(each) and is_elementwise]
    if output.dtype is Dtype.FLOAT or any(type(each) is float for each in numbers):
        if inputs.name == "where":
            return DataType()
        is_plain = is_elementwise and dtype.is_float is False
        return torch.default_dtype if is_plain else DataType(is_float=True)
    if any(not isinstance(each, int) for each in numbers):
        return DataType()
    may_widen = dtype is not INT64 and (numbers or not is_elementwise or "cum" in inputs.name)
    return DataType(is_float=dtype.is_float) if may_widen else dtype


def is_upcast(torch: Torch, facts: Behaviour) -> Guard:
    """When autocast runs the op in float32."""
    if not (torch.autocast and facts.upcasts_on):
        return FALSE
    if torch.autocast_device:
        return torch.autocast if torch.autocast_device in facts.upcasts_on else FALSE
    on_any = len(facts.upcasts_on) > 1
    return torch.autocast if on_any else torch.guards.both(torch.autocast, torch.graph.maybe)


def is_taken_as_it_is(inputs: Inputs, slot: int, tensor: Tensor) -> bool:
    """For an argument that a kernel copies unless its strides suit."""
    geometry = tensor.geometry
    other = inputs.sizes_of(1 - slot) if inputs.name in _PRODUCTS and slot <= 1 else None
    if other is None or geometry.sizes is None or len(geometry.sizes) <= 2:
        return geometry.strides is not Strides.PERMUTED
    if len(other) <= 2:  # a stack of matrices on the left is folded into one
        is_left = slot == (inputs.name == "__rmatmul__")
        return is_left and geometry.strides is not Strides.PERMUTED
    batch = geometry.sizes[:-2]
    is_broadcast = len(batch) < len(other) - 2 or any(
        ours == 1 != theirs for ours, theirs in zip(batch[::-1], other[-3::-1], strict=False)
    )
    return not is_broadcast and geometry.can_merge(range(len(batch)))


def _folds_rows(torch: Torch, inputs: Inputs) -> Guard:
    """With a bias, `linear` works on a contiguous input's rows and returns a view of the result."""
    if inputs.name not in ("linear", "Linear") or inputs.argument("bias") is None:
        return FALSE
    geometry = inputs.tensors[0].geometry if inputs.tensors else Geometry()
    if geometry.strides is not Strides.CONTIGUOUS or geometry.rank is None:
        return torch.graph.maybe
    return TRUE if geometry.rank > 2 else FALSE


def _measured_sizes(inputs: Inputs, shape: Shape) -> Sizes:
    if shape is Shape.SCALAR:
        return ()
    slots = inputs.facts.tensors
    if shape is Shape.BROADCAST:
        return broadcast([each.geometry.sizes for each in inputs.tensors if _may_be_tensor(each)])
    first = inputs.sizes_of(slots[0]) if slots and shape is not Shape.UNKNOWN else None
    if shape is Shape.REDUCED:
        return _reduced(first, inputs.argument("dim"), inputs.argument("keepdim", False))
    return unknown_sizes(len(first)) if first and shape is Shape.SAME_RANK else first


def broadcast(shapes: Sequence[Sizes]) -> Sizes:
    if not shapes or None in shapes:
        return None
    known = [each for each in shapes if each is not None]
    if all(each == known[0] for each in known):
        return known[0]
    result: list[Size] = []
    for axis in range(-max(map(len, known)), 0):
        sizes = {each[axis] for each in known if len(each) >= -axis} - {1}
        fixed = [each for each in sizes if type(each) is int]
        result.append(fixed[0] if fixed else number() if len(sizes) > 1 else next(iter(sizes), 1))
    return tuple(result)


def _reduced(sizes: Sizes, dim: Value, keeps: Value) -> Sizes:
    if dim is None and keeps is False:
        return ()
    dims = views.listed([dim])
    if sizes is None or not dims or not isinstance(keeps, bool):
        return None
    axes = [views.axis_of(each, len(sizes)) for each in dims]
    if None in axes:
        return None
    return tuple(1 if i in axes else size for i, size in enumerate(sizes) if keeps or i not in axes)


def _weight_sizes(inputs: Inputs) -> Sizes:
    return inputs.sizes_of(inputs.facts.slots.get("weight"))


def _linear(inputs: Inputs) -> Sizes:
    rows, weight = inputs.sizes_of(0), _weight_sizes(inputs) or unknown_sizes(2)
    return (*rows[:-1], weight[0]) if rows and len(weight) == 2 else None


def _embedding(inputs: Inputs) -> Sizes:
    indices, weight = inputs.sizes_of(0), _weight_sizes(inputs) or unknown_sizes(2)
    return None if indices is None else (*indices, weight[-1])


def _convolution(inputs: Inputs) -> Sizes:
    """An input of unknown rank is taken for a batch."""
    spatial, weight = int(inputs.name[-2]), _weight_sizes(inputs)
    sizes = inputs.sizes_of(0) or unknown_sizes(spatial + 2)
    return (*sizes[: -spatial - 1], weight[0] if weight else number(), *unknown_sizes(spatial))


def _product(inputs: Inputs) -> Sizes:
    left, right = inputs.sizes_of(0), inputs.sizes_of(1)
    if inputs.name == "__rmatmul__":
        left, right = right, left
    if not left or not right or min(len(left), len(right)) < 2:
        return unknown_sizes(2 + (inputs.name == "bmm")) if inputs.name.endswith("mm") else None
    return (*(broadcast([left[:-2], right[:-2]]) or ()), left[-2], right[-1])


def _joined(inputs: Inputs) -> Sizes:
    parts = inputs.given.get(0, "tensors")
    shapes = [each.geometry.sizes for each in inputs.tensors]
    first = next((each for each in shapes if each and len(each) > 1), None)  # `cat` skips empties
    if first is None or not isinstance(parts, Items):
        return None
    is_stack = inputs.name == "stack"
    axis = views.axis_of(inputs.argument("dim", 0), len(first) + is_stack)
    return None if axis is None else (*first[:axis], number(), *first[axis + 1 - is_stack :])


def _attended(inputs: Inputs) -> Sizes:
    query, value = inputs.sizes_of(0), inputs.sizes_of(2)
    return (*query[:-1], value[-1] if value else number()) if query else None


_SIZES: dict[str, Callable[[Inputs], Sizes]] = {
    **dict.fromkeys(("linear", "Linear"), _linear),
    **dict.fromkeys(("embedding", "Embedding"), _embedding),
    **dict.fromkeys([f"{c}onv{n}d" for c in "cC" for n in (1, 2, 3)], _convolution),
    **dict.fromkeys(_PRODUCTS, _product),
    **dict.fromkeys(("cat", "concat", "concatenate", "stack"), _joined),
    "scaled_dot_product_attention": _attended,
}
