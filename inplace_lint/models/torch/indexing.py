"""Reading and assigning by index. A basic index gives a view; an advanced one gives a copy."""

from typing import Any, cast

from ...autograd.data_types import BOOL
from ...autograd.geometry import Geometry, Size, Strides
from ...autograd.graph import Operands
from ...autograd.tensors import Tensor, WriteKind
from ...guards import FALSE, TRUE
from ...interpreter.values import (
    Arguments,
    Choice,
    Items,
    Slice,
    Sort,
    Unknown,
    Value,
    is_number,
    number,
)
from . import lineage
from .context import Torch
from .views import view_of


def _parts(key: Value) -> list[Value]:
    return key.items if isinstance(key, Items) and key.kind == "tuple" else [key]


def _is_basic(part: Value) -> bool:
    if isinstance(part, Choice):
        return all(_is_basic(option) for _, option in part.options)
    if isinstance(part, Tensor):
        return part.geometry.rank == 0 and part.dtype is not BOOL and not part.dtype.is_float
    if isinstance(part, bool):
        return False  # stands for a comparison of values that may be tensors
    return part is None or part is ... or isinstance(part, Slice) or is_number(part)


def may_be_position(key: Value) -> bool:
    if isinstance(key, Tensor):
        return key.geometry.rank is None and key.dtype is not BOOL
    return isinstance(key, Unknown) and key.sort is Sort.ANY


def needs_a_tensor(torch: Torch, key: Value) -> bool:
    """Whether no list or dict takes such a key."""
    parts = _parts(key)
    is_sliced = any(part is ... or isinstance(part, Slice) for part in parts)
    return (len(parts) > 1 and is_sliced) or key is ... or type(key) is Tensor


def _index_tensors(torch: Torch, key: Value) -> Operands:
    """The masks and indices, which the op saves. One of unknown type may be a plain int."""
    parts = [part for part in _parts(key) if not isinstance(part, Items)]
    found = [each for part in parts for each in torch.operands(part)]
    return [(guard, tensor) for guard, tensor in found if tensor.storage.is_tensor]


def _geometry_after(source: Geometry, parts: list[Value]) -> Geometry:
    used = sum(part is not None and part is not ... for part in parts)
    if source.sizes is None or used > len(source.sizes) or Choice in map(type, parts):
        return Geometry(_strides_after(source, parts))
    geometry, rank, axis = source, len(source.sizes), 0
    kept: list[int | None] = []
    for part in parts if ... in parts else [*parts, ...]:
        if part is None:
            kept.append(None)
            continue
        if isinstance(part, Slice):
            geometry = geometry.cut(axis, _length(part, source.sizes[axis]))
            if part.step not in (None, 1):
                geometry = Geometry(
                    Strides.PERMUTED if rank > 2 else Strides.STRIDED, geometry.sizes
                )
        count = rank - used if part is ... else 1
        kept += range(axis, axis + count) if part is ... or isinstance(part, Slice) else ()
        axis += count
    return geometry.picked(kept) if axis == rank else Geometry(Strides.PERMUTED)


def _length(part: Slice, size: Size) -> Size:
    bounds: tuple[Any, ...] = (part.lower, part.upper, part.step)
    if bounds == (None, None, None):
        return size
    is_known = type(size) is int and all(each is None or type(each) is int for each in bounds)
    return len(range(cast(int, size))[slice(*bounds)]) if is_known and part.step != 0 else number()


def _strides_after(source: Geometry, parts: list[Value]) -> Strides:
    """Where the rank is not known."""

    def is_whole(part: Value) -> bool:
        is_slice = isinstance(part, Slice) and part.lower is part.upper is part.step is None
        return is_slice or part is None or part is ...

    cuts = [position for position, part in enumerate(parts) if not is_whole(part)]
    if cuts in ([], [0]) or source.strides is Strides.PERMUTED:
        return source.strides
    # Cutting a middle dimension leaves rows that cannot be folded into a matrix without a copy.
    cuts_middle = any(0 < at < len(parts) - 1 and isinstance(parts[at], Slice) for at in cuts)
    # `x[:, 1:]` and `x[:, :-1]` shift a sequence, which has three.
    second = parts[1] if len(parts) == 2 and isinstance(parts[0], Slice) else None
    cuts_middle |= isinstance(second, Slice) and (second.lower, second.upper) in (
        (1, None),
        (None, -1),
    )
    return Strides.PERMUTED if cuts_middle else Strides.STRIDED


def read(torch: Torch, source: Tensor, key: Value) -> Tensor:
    parts, application = _parts(key), torch.log("Tensor.__getitem__", Arguments([source, key]))
    if all(map(_is_basic, parts)):
        return view_of(torch, source, _geometry_after(source.geometry, parts))
    node = torch.graph.node("indexing", [(TRUE, source)], application.name)
    indices = _index_tensors(torch, key)
    if node[0] and indices:
        torch.graph.save(node[0], indices, node[1], "index")
    result = torch.result(node, source.dtype)
    result.device, result.history.lineage = source.device, torch.graph.lineage([(TRUE, source)])
    result.storage.is_tensor = source.storage.is_tensor
    is_advanced = indices or any(isinstance(part, Items) for part in parts)
    torch.graph.share(result, source, FALSE if is_advanced else torch.graph.maybe)
    application.results = [result]
    return result


def assign(torch: Torch, target: Tensor, key: Value, value: Value) -> None:
    torch.log("Tensor.__setitem__", Arguments([target, key, value]))
    inputs = [(TRUE, target), *torch.operands(value)]
    node = torch.graph.node("index assignment", inputs, "Tensor.__setitem__")
    if target.dtype.is_float is False:
        node = None, FALSE
    if node[0] and (indices := _index_tensors(torch, key)):
        torch.graph.save(node[0], indices, node[1], "index")
    lineage.note_write(torch, target, inputs, [value])
    torch.overwrite(target, WriteKind.INDEX, "setitem", node)
