"""Views: what each op does to a tensor's geometry, and whether `reshape` has to copy."""

from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise

from ...autograd.geometry import Geometry, Size, Strides, inferred, product, unknown_sizes
from ...autograd.tensors import Restriction, Tensor
from ...guards import FALSE, TRUE, Guard
from ...interpreter.values import (
    MISSING,
    Arguments,
    Items,
    Sort,
    Unknown,
    Value,
    is_number,
    number,
    options_of,
)
from .context import Torch

# Gives None where the arguments do not show the result.
Rule = Callable[[Geometry, Arguments], Geometry | None]
RULES: dict[str, Rule] = {}

# Of a tensor of unknown rank, these give strides that kernels take as they are.
_STRIDED_VIEWS = frozenset("t chunk split unbind narrow select".split())


def view_of(torch: Torch, source: Tensor, geometry: Geometry) -> Tensor:
    view = source.view(geometry)
    if not torch.graph.is_recording:
        view = view.detached()
        view.history.lineage = torch.graph.lineage([(TRUE, source)])
    return view


def sibling_views(
    torch: Torch, source: Tensor, label: str, count: int | None, given: Arguments | None = None
) -> Items:
    """The parts that a splitting op gives for these arguments, or else the rows."""
    restriction = Restriction(label, torch.vm.now(), len(source.storage.writes))
    geometry = after(label if given else "unbind", source.geometry, given or Arguments([source]))
    views = [view_of(torch, source, geometry) for _ in range(count or 2)]
    for view in views if torch.graph.is_recording else ():
        view.restriction = restriction
    result = torch.vm.new_tuple(*views)
    if count is None:
        result.mark_sampled()
    return result


def copy_or_view(torch: Torch, source: Tensor, is_view: Guard, label: str, kind: str) -> Tensor:
    """A result like the source, which shares its memory under a guard."""
    result = torch.result(torch.graph.node(label, [(TRUE, source)], kind), source.dtype)
    result.geometry, result.device = source.geometry, source.device
    result.storage.is_tensor = source.storage.is_tensor
    result.history.lineage = torch.graph.lineage([(TRUE, source)])
    torch.graph.share(result, source, is_view)
    return result


def reshape(torch: Torch, source: Tensor, sizes: Sequence[Size] | None, label: str) -> Tensor:
    geometry = source.geometry
    if view := geometry.reshaped(sizes):
        return view_of(torch, source, view)
    runs = geometry.runs()
    is_exact = geometry.is_exact and sizes is not None and all(type(each) is int for each in sizes)
    # A view needs an axis for each run.
    copies = is_exact or bool(runs and sizes and len(runs) > len(sizes))
    strides = Strides.CONTIGUOUS if copies or not geometry.is_permuted else Strides.PERMUTED
    wanted = None if sizes is None else inferred(sizes, geometry.sizes)
    return _copy(torch, source, Geometry(strides, wanted), is_exact, label)


def merge_axes(torch: Torch, source: Tensor, groups: Sequence[range], label: str) -> Tensor:
    """Reshape so that each group of axes becomes one. The groups cover the axes, in order."""
    geometry = source.geometry
    old, runs = geometry.sizes or (), geometry.runs()
    sizes = tuple(product(old[each.start : each.stop]) for each in groups)
    if geometry.strides is Strides.CONTIGUOUS:
        return view_of(torch, source, Geometry(Strides.CONTIGUOUS, sizes))
    if runs and all(map(geometry.can_merge, groups)):
        parts = [[i for i, group in enumerate(groups) if set(group) & set(run)] for run in runs]
        return view_of(torch, source, geometry.regrouped(sizes, parts))
    if all(len(each) <= 1 for each in groups):
        return view_of(torch, source, Geometry(geometry.strides, sizes))
    strides = Strides.CONTIGUOUS if runs or not geometry.is_permuted else Strides.PERMUTED
    return _copy(torch, source, Geometry(strides, sizes), geometry.is_exact, label)


def _copy(torch: Torch, source: Tensor, geometry: Geometry, is_sure: bool, label: str) -> Tensor:
    is_view = FALSE if is_sure else torch.graph.maybe
    result = copy_or_view(torch, source, is_view, label, "Tensor.reshape")
    result.geometry = geometry
    return result


def view_if_possible(torch: Torch, name: str, source: Tensor, given: Arguments) -> Value:
    """The result of an op that copies only if the strides need it, or else `MISSING`."""
    geometry, rank = source.geometry, source.geometry.rank
    if name == "contiguous":
        if geometry.strides is Strides.CONTIGUOUS:
            return given.get(0)
        return _copy(torch, source, Geometry(sizes=geometry.sizes), geometry.is_exact, name)
    if name in ("flatten", "Flatten"):
        first, last = given.get(1, "start_dim", 0), given.get(2, "end_dim", -1)
        start, end = axis_of(first, rank), axis_of(last, rank)
        if start is not None and end is not None and rank:
            groups = consecutive([*[1] * start, end + 1 - start, *[1] * (rank - end - 1)])
            return merge_axes(torch, source, groups, name)
        sizes = (
            unknown_sizes(first + 1) if type(first) is int and first >= 0 and last == -1 else None
        )
        return reshape(torch, source, sizes, name)
    if name in ("reshape", "reshape_as", "ravel"):
        return reshape(torch, source, [-1] if name == "ravel" else _wanted(given), name)
    return view_of(torch, source, Geometry()) if geometry.strides is Strides.CONTIGUOUS else MISSING


def consecutive(counts: Iterable[int]) -> list[range]:
    """Groups of axes, with this many in each."""
    return [range(start, end) for start, end in pairwise(accumulate(counts, initial=0))]


def after(name: str, source: Geometry, given: Arguments, may_permute: bool = True) -> Geometry:
    """The geometry of the view that an op gives."""
    rule = RULES.get(name)
    if rule and (geometry := rule(source, given)):
        return geometry
    if not may_permute or source.strides is Strides.PERMUTED:
        return Geometry(source.strides)
    return Geometry(Strides.STRIDED if name in _STRIDED_VIEWS else Strides.PERMUTED)


def axis_of(value: Value, rank: int | None) -> int | None:
    return value % rank if type(value) is int and rank and -rank <= value < rank else None


def size_of(value: Value) -> Size:
    if type(value) is int:
        return value
    if not isinstance(value, Unknown):
        return number()
    size = value if value.sort is Sort.NUMBER else value.remember("size", number())
    assert isinstance(size, Unknown)
    return size


def listed(values: Sequence[Value], is_open: bool = False) -> Sequence[Value] | None:
    """Numbers that are given one by one or as one sequence, if we can count them."""
    if len(values) == 1 and type(items := values[0]) is Items:
        options = [option for each in items.items for _, option in options_of(each)]
        return None if items.is_sampled or MISSING in options else items.items
    is_countable = len(values) > 1 or any(map(is_number, values))
    return values if is_countable and not is_open else None


def sizes_in(values: Sequence[Value], is_open: bool = False) -> tuple[Size, ...] | None:
    found = listed(values, is_open)
    return None if found is None else tuple(map(size_of, found))


def _wanted(given: Arguments) -> tuple[Size, ...] | None:
    other = given.get(1, "other")
    if type(other) is Tensor and len(given.values()) == 2:
        return other.geometry.sizes
    return sizes_in(given.values()[1:], given.is_open)


def _rule(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register


@_rule("view", "view_as")
def _view(source: Geometry, given: Arguments) -> Geometry:
    sizes = _wanted(given)
    wanted = None if sizes is None else inferred(sizes, source.sizes)
    return source.reshaped(wanted) or Geometry(source.strides, wanted)


@_rule("unflatten", "Unflatten")
def _unflatten(source: Geometry, given: Arguments) -> Geometry | None:
    axis, parts = axis_of(given.get(1, "dim"), source.rank), sizes_in([given.get(2, "sizes")])
    if axis is None or parts is None or source.sizes is None:
        return Geometry(source.strides)
    return split_axis(source, axis, parts)


def split_axis(source: Geometry, axis: int, parts: Sequence[Size]) -> Geometry:
    assert source.sizes is not None
    parts = inferred(parts, source.sizes[axis : axis + 1])
    sizes, runs = (*source.sizes[:axis], *parts, *source.sizes[axis + 1 :]), source.runs()
    if not runs or source.strides is Strides.CONTIGUOUS or source.sizes[axis] == 1:
        return Geometry(source.strides, sizes)

    def new_axes(old: int) -> range:
        more = len(parts) - 1
        return range(old + more * (old > axis), old + 1 + more * (old >= axis))

    return source.regrouped(sizes, [[new for old in run for new in new_axes(old)] for run in runs])


@_rule("permute")
def _permute(source: Geometry, given: Arguments) -> Geometry | None:
    dims = listed(given.values()[1:], given.is_open) or ()
    axes = [axis_of(each, len(dims)) for each in dims]
    return source.with_rank(len(axes)).picked(axes) if axes and None not in axes else None


def _two_axes(source: Geometry, given: Arguments) -> tuple[int, int] | None:
    first, second = (axis_of(each, source.rank) for each in [*given.values()[1:], None, None][:2])
    return None if first is None or second is None else (first, second)


@_rule("transpose", "swapaxes", "swapdims")
def _transpose(source: Geometry, given: Arguments) -> Geometry | None:
    if not (pair := _two_axes(source, given)):
        return Geometry(Strides.PERMUTED, unknown_sizes(source.rank)) if source.rank else None
    swap = {pair[0]: pair[1], pair[1]: pair[0]}
    return source.picked([swap.get(axis, axis) for axis in range(source.rank or 0)])


@_rule("movedim", "moveaxis")
def _move(source: Geometry, given: Arguments) -> Geometry | None:
    if not (pair := _two_axes(source, given)):
        return None
    axes = [axis for axis in range(source.rank or 0) if axis != pair[0]]
    return source.picked([*axes[: pair[1]], pair[0], *axes[pair[1] :]])


@_rule("t", "T", "H")
def _reverse(source: Geometry, given: Arguments) -> Geometry:
    if source.rank is None:
        return Geometry(source.strides if source.is_permuted else Strides.STRIDED)
    return source.picked(range(source.rank)[::-1])


@_rule("mT", "mH", "adjoint")
def _transpose_matrices(source: Geometry, given: Arguments) -> Geometry | None:
    return _transpose(source, Arguments([None, -1, -2]))


@_rule("unsqueeze")
def _unsqueeze(source: Geometry, given: Arguments) -> Geometry | None:
    if source.rank is None or (axis := axis_of(given.get(1, "dim"), source.rank + 1)) is None:
        return Geometry(source.strides)
    return source.picked([*range(axis), None, *range(axis, source.rank)])


@_rule("squeeze")
def _squeeze(source: Geometry, given: Arguments) -> Geometry | None:
    """Of an axis whose size is unknown, we cannot tell whether it goes."""
    dim, sizes = given.get(1, "dim"), source.sizes or ()
    axes = range(len(sizes)) if dim is None else [axis_of(dim, source.rank)]
    if not sizes or any(axis is None or type(sizes[axis]) is not int for axis in axes):
        return Geometry(source.strides)
    return source.picked([i for i, size in enumerate(sizes) if size != 1 or i not in axes])


@_rule("expand", "expand_as", "broadcast_to")
def _expand(source: Geometry, given: Arguments) -> Geometry | None:
    if (sizes := _wanted(given)) is None:
        return None
    if source.rank is None or source.rank > len(sizes):
        return Geometry(Strides.PERMUTED, tuple(number() if n == -1 else n for n in sizes))
    return source.expanded(sizes)


def without_axis(source: Geometry, axis: int | None) -> Geometry | None:
    if axis is None:
        return None
    return source.picked([each for each in range(source.rank or 0) if each != axis])


@_rule("select", "unbind")
def _select(source: Geometry, given: Arguments) -> Geometry | None:
    return without_axis(source, axis_of(given.get(1, "dim", 0), source.rank))


@_rule("narrow")
def _narrow(source: Geometry, given: Arguments) -> Geometry | None:
    axis = axis_of(given.get(1, "dim"), source.rank)
    return None if axis is None else source.cut(axis, size_of(given.get(3, "length")))


@_rule("chunk", "split", "split_with_sizes", "tensor_split")
def _split(source: Geometry, given: Arguments) -> Geometry | None:
    axis = axis_of(given.get(2, "dim", 0), source.rank)
    return None if axis is None else source.cut(axis, number())
