"""einops, which splits axes, permutes them, reduces or repeats some, and merges them again."""

from functools import partial

from ...autograd.geometry import Geometry, Size, Strides
from ...autograd.tensors import Tensor
from ...interpreter import calls
from ...interpreter.values import Arguments, Function, Items, Native, Value, number
from ..torch import kernels, modules, operations, views
from ..torch.context import Torch
from ..torch.registry import class_model, function

Groups = list[list[str]]  # the names that make up each axis

_MERGED_ELLIPSIS = "(...)"
_REDUCTIONS = {"max": "amax", "min": "amin", "sum": "sum", "mean": "mean", "prod": "prod"}


def _groups(side: str, side_number: int) -> Groups:
    """`b (h w) 1` gives [[b], [h, w], []]. A number is an axis that only this side has."""
    groups: Groups = []
    is_inside = False
    for place, word in enumerate(side.replace("(", " ( ").replace(")", " ) ").split()):
        if word != ")" and not is_inside:
            groups.append([])
        if word in "()":
            is_inside = word == "("
        elif word == "...":
            groups[-1].append(_MERGED_ELLIPSIS if is_inside else word)
        elif word != "1":
            groups[-1].append(f"{word}:{side_number}:{place}" if word.isdecimal() else word)
    return groups


def _spelt_out(groups: Groups, count: int) -> Groups:
    """With this many axes in place of `...`."""
    names = [f"...{index}" for index in range(count)]
    result: Groups = []
    for group in groups:
        if group == ["..."]:
            result += [[name] for name in names]
        else:
            result.append(
                [n for old in group for n in (names if old == _MERGED_ELLIPSIS else [old])]
            )
    return result


def _apply(label: str, reduction: Value, torch: Torch, given: Arguments) -> Value:
    vm, pattern, tensors = torch.vm, given.get(1, "pattern"), given.get(0, "tensor")
    if isinstance(tensors, Items):
        tensors = operations.run(torch, operations.Call("torch.stack", label), Arguments([tensors]))
    is_known = isinstance(reduction, Function | Native | None) or reduction in _REDUCTIONS
    if not (isinstance(pattern, str) and pattern.count("->") == 1 and is_known):
        return torch.computed(label, torch.operands(tensors))
    lengths = {name: views.size_of(value) for name, value in given.keywords.items()}

    def apply(value: Value) -> Value:
        source = torch.as_tensor(value)
        before, after = (_groups(side, i) for i, side in enumerate(pattern.split("->")))
        rank = source.geometry.rank
        # One axis stands for any number of them, where we cannot tell how many.
        is_loose = "..." in pattern and (rank is None or rank < len(before) - 1)
        count = 1 if is_loose or rank is None else rank - len(before) + 1
        before, after = _spelt_out(before, count), _spelt_out(after, count)
        result = _transform(torch, source, before, after, lengths, label, reduction)
        if is_loose and type(result) is Tensor:
            result.geometry = Geometry(result.geometry.strides)
        return result

    return vm.each(tensors, apply)


def _transform(
    torch: Torch,
    source: Tensor,
    before: Groups,
    after: Groups,
    lengths: dict[str, Size],
    label: str,
    reduction: Value,
) -> Value:
    geometry = source.geometry.with_rank(len(before))
    for axis, group in reversed(list(enumerate(before))):
        if len(group) != 1:
            known = [lengths.get(name, -1) for name in group]
            geometry = views.split_axis(geometry, axis, known)
    have, want = ([name for group in side for name in group] for side in (before, after))
    if len(have) != geometry.rank or len(set(have)) < len(have):
        return torch.computed(label, torch.operands(source))
    kept, dropped = [each for each in want if each in have], [n for n in have if n not in want]
    tensor = views.view_of(torch, source, geometry.picked([have.index(n) for n in kept + dropped]))
    if dropped and reduction is not None:
        tensor = torch.as_tensor(_reduced(torch, tensor, reduction, label))
        tensor.geometry = Geometry(sizes=geometry.picked([have.index(n) for n in kept]).sizes)
    elif dropped:  # `rearrange` may drop an axis of size 1
        tensor.geometry = geometry.picked([have.index(name) for name in kept])
    geometry = tensor.geometry.picked([kept.index(n) if n in kept else None for n in want])
    if len(kept) < len(want):
        sizes = [-1 if name in kept else lengths.get(name, number()) for name in want]
        geometry = geometry.expanded(sizes)
    groups = views.consecutive(map(len, after))
    tensor = views.view_of(torch, tensor, geometry)
    result = views.merge_axes(torch, tensor, groups, label)
    folds_batch = bool(after and before and len(after[0]) > 1 and after[0][:1] == before[0])
    if source.restriction and result.storage is not source.storage and folds_batch:
        # Without the batch axis, the others may merge as they lie.
        rest = [range(1, groups[0].stop), *groups[1:]]
        if geometry.order is None or all(map(geometry.can_merge, rest)):
            torch.graph.share(result, source, torch.condition("the batch has one item"))
            result.geometry = Geometry(Strides.PERMUTED, result.geometry.sizes)
    return result


def _reduced(torch: Torch, tensor: Tensor, reduction: Value, label: str) -> Value:
    if not isinstance(reduction, str):
        return calls.call_with(torch.vm, reduction, tensor, torch.vm.new_tuple(-1))
    call = operations.Call(f"Tensor.{_REDUCTIONS[reduction]}", label)
    return operations.run(torch, call, Arguments([tensor, -1]))


_rearrange = function("einops.rearrange")(partial(_apply, "rearrange", None))
function("einops.repeat")(partial(_apply, "repeat", None))


@function("einops.reduce")
def _reduce(torch: Torch, given: Arguments) -> Value:
    return _apply("reduce", given.get(2, "reduction", ""), torch, given)


@function("einops.pack")
def _pack(torch: Torch, given: Arguments) -> Value:
    packed = operations.run(torch, operations.Call("torch.cat", "pack"), Arguments([given.get(0)]))
    if type(packed) is Tensor:
        pattern = given.get(1, "pattern")
        is_known = isinstance(pattern, str)
        packed.geometry = (
            Geometry().with_rank(len(str(pattern).split())) if is_known else Geometry()
        )
    return torch.vm.new_tuple(packed, torch.vm.new_list(list(given.positional[:1])))


@function("einops.unpack")
def _unpack(torch: Torch, given: Arguments) -> Value:
    """Each part is a slice of one axis, split again, and so a view."""
    shapes = given.get(1, "packed_shapes")
    packed = shapes.items[0] if isinstance(shapes, Items) and shapes.items else None
    listed = views.listed([packed]) if isinstance(packed, Items) else None

    def parts(value: Value) -> Value:
        source, count = torch.as_tensor(value), 4 if listed is None else len(listed)
        geometry = Geometry(source.geometry.strides if count == 1 else Strides.PERMUTED)
        found = torch.vm.new_list([views.view_of(torch, source, geometry) for _ in range(count)])
        if listed is None:
            found.mark_sampled()
        return found

    return torch.vm.each(given.get(0, "tensor"), parts)


@function("einops.einsum")
def _einsum(torch: Torch, given: Arguments) -> Value:
    """Names become letters in the order in which they appear."""
    pattern, letters = given.positional[-1] if given.positional else None, {",": ",", "->": "->"}
    if isinstance(pattern, str):
        letters["..."] = "..."
        words = pattern.replace(",", " , ").replace("->", " -> ").split()
        pattern = "".join(letters.setdefault(w, chr(ord("a") + len(letters) - 3)) for w in words)
    return kernels.einsum(torch, Arguments([pattern, *given.positional[:-1]]))


def _layer(name: str, options: tuple[str, ...]) -> None:
    model = class_model(f"einops.layers.torch.{name}", base="torch.nn.Module")

    @model.method("__init__")
    def construct(torch: Torch, given: Arguments) -> None:
        values = modules.receiver(given).attributes
        values.update({each: given.get(1 + i, each) for i, each in enumerate(options)})
        lengths = {key: value for key, value in given.keywords.items() if key not in options}
        values["axes_lengths"] = torch.vm.new_table(lengths)

    @model.method("forward")
    def forward(torch: Torch, given: Arguments) -> Value:
        values = modules.receiver(given).attributes
        lengths = getattr(values.get("axes_lengths"), "entries", {})
        arguments = Arguments([given.get(1), *map(values.get, options)], lengths)
        return (_reduce if name == "Reduce" else _rearrange)(torch, arguments)


_layer("Rearrange", ("pattern",))
_layer("Reduce", ("pattern", "reduction"))
