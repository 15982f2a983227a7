"""Ops that pick or compose kernels by their arguments' geometry, which the table cannot show."""

from ...autograd.geometry import Geometry
from ...autograd.tensors import Tensor
from ...guards import FALSE, TRUE
from ...interpreter import conditions
from ...interpreter.values import Arguments, Choice, Items, Value
from . import modes, operations, placement, views
from .context import Torch
from .registry import function

_ATTENTION = "scaled_dot_product_attention"


@function(f"torch.nn.functional.{_ATTENTION}")
def _attention(torch: Torch, given: Arguments) -> Value:
    """A fused kernel keeps all three inputs and its result. The CPU's has no dropout."""
    guards, call = torch.guards, operations.Call(f"torch.nn.functional.{_ATTENTION}", _ATTENTION)
    inputs = [given.get(i, name) for i, name in enumerate(("query", "key", "value"))]
    tensors = [tensor for each in inputs for _, tensor in torch.operands(each)]
    widths = {n for each in tensors for n in (each.geometry.sizes or ())[-1:] if type(n) is int}
    if tensors and len(widths) <= 1 and all(_suits_fused_attention(t.geometry) for t in tensors):
        drops = conditions.truth(torch.vm, given.get(4, "dropout_p"))
        learns_mask = torch.graph.needs_grad(torch.operands(given.get(3, "attn_mask")))
        call.is_sure = guards.negate(guards.either(drops, learns_mask))
        if call.is_sure != TRUE and learns_mask == FALSE:
            call.is_sure = guards.either(
                call.is_sure, placement.is_on_gpu(torch, tensors[0].device)
            )
        call.is_sure = guards.both(call.is_sure, torch.fuses_attention)
    result = operations.run(torch, call, _with_float_mask(torch, given))
    if type(result) is Tensor and call.is_sure == TRUE and tensors[0].geometry.is_permuted:
        result.geometry = tensors[0].geometry.dense(tensors[0].geometry.sizes)
    return result


def _with_float_mask(torch: Torch, given: Arguments) -> Arguments:
    """A boolean mask is turned into floats, and the kernel keeps those."""
    mask = given.get(3, "attn_mask")

    def converted(value: Value) -> Value:
        if value is None or (tensor := torch.as_tensor(value)).dtype.is_float:
            return value
        is_kept = torch.graph.maybe if tensor.dtype.is_float is None else FALSE
        return views.copy_or_view(torch, tensor, is_kept, _ATTENTION, "")

    if "attn_mask" in given.keywords:
        keywords = given.keywords | {"attn_mask": torch.vm.each(mask, converted)}
        return Arguments(given.positional, keywords)
    masks = [torch.vm.each(mask, converted) for _ in given.positional[3:4]]
    return Arguments([*given.positional[:3], *masks, *given.positional[4:]], given.keywords)


@function("torch.nn.attention.sdpa_kernel", "torch.backends.cuda.sdp_kernel")
def _choosing_kernels(torch: Torch, given: Arguments) -> Value:
    return modes.switching(torch, torch, "fuses_attention", FALSE)


def _suits_fused_attention(geometry: Geometry) -> bool:
    return geometry.rank == 4 and (geometry.places or (None,))[-1] == 0


@function("torch.einsum")
def einsum(torch: Torch, given: Arguments) -> Value:
    """Of one or two operands, it is permutations and reshapes around a sum or a product."""
    equation, values = given.get(0), given.positional[1:]
    if len(values) == 1 and isinstance(values[0], Items) and not values[0].is_sampled:
        values = values[0].items
    is_plain = 0 < len(values) <= 2 and not any(type(each) is Choice for each in values)
    if is_plain and isinstance(equation, str):
        tensors = [torch.as_tensor(each) for each in values]
        if parsed := _labels(equation, tensors):
            result = _contract(torch, tensors, *parsed)
            if "..." in equation and any(each.geometry.rank is None for each in tensors):
                result.geometry = Geometry(result.geometry.strides)
            return result
    return operations.run(torch, operations.Call("torch.einsum", "einsum"), given)


def _labels(equation: str, tensors: list[Tensor]) -> tuple[list[str], str] | None:
    """Each operand's letters, and the result's. Digits spell out an ellipsis."""
    left, arrow, result = equation.replace(" ", "").partition("->")
    operands = left.split(",")
    if len(operands) != len(tensors):
        return None
    counts = [
        0 if "..." not in labels else 1 if rank is None else rank - len(labels) + 3
        for labels, rank in zip(operands, [each.geometry.rank for each in tensors], strict=True)
    ]
    digits = "9876543210"
    if not arrow:
        result = "..." + "".join(
            sorted(each for each in left if each.isalpha() and left.count(each) == 1)
        )
    operands = [
        labels.replace("...", digits[10 - n :]) for labels, n in zip(operands, counts, strict=True)
    ]
    result = result.replace("...", digits[10 - max(counts) :])
    is_simple = all(len(set(each)) == len(each) for each in (*operands, result))
    return (operands, result) if is_simple and set(result) <= set("".join(operands)) else None


def _contract(torch: Torch, tensors: list[Tensor], labels: list[str], wanted: str) -> Tensor:
    """Follows `einsum` and `sumproduct_pair` in ATen's Linear.cpp."""
    shared = set(labels[0]) & set(labels[-1]) if len(labels) == 2 else set()
    parts = []
    for tensor, own in zip(tensors, labels, strict=True):
        kept = "".join(each for each in own if each in wanted or each in shared)
        part = _arranged(torch, tensor, own, kept)
        if kept != own:  # a label that no other has is summed out first
            geometry = Geometry(sizes=part.geometry.sizes)
            part = _run(torch, "torch.sum", [tensor, 0])
            part.geometry = geometry
        parts.append((part, kept))
    if len(parts) == 1:
        return _arranged(torch, *parts[0], wanted)
    (left, left_labels), (right, right_labels) = parts
    summed = "".join(sorted(shared - set(wanted)))
    if not summed:
        return _run(torch, "torch.mul", [_arranged(torch, *each, wanted) for each in parts])
    batch = "".join(each for each in wanted if each in shared)
    rows = "".join(each for each in wanted if each in left_labels and each not in shared)
    columns = "".join(each for each in wanted if each in right_labels and each not in shared)
    if rows and columns and wanted.index(columns[-1]) < wanted.index(rows[0]):
        (right, right_labels), (left, left_labels), rows, columns = *parts, columns, rows
    matrices = [
        _folded(torch, left, left_labels, [batch, rows, summed]),
        _folded(torch, right, right_labels, [batch, summed, columns]),
    ]
    product = _run(torch, "torch.bmm", list(matrices))
    sizes = _arranged(torch, left, left_labels, batch + rows).geometry.sizes or ()
    sizes += _arranged(torch, right, right_labels, columns).geometry.sizes or ()
    product.geometry = Geometry(sizes=sizes).picked(
        [(batch + rows + columns).index(n) for n in wanted]
    )
    product.storage.has_base = TRUE
    return product


def _arranged(torch: Torch, tensor: Tensor, labels: str, wanted: str) -> Tensor:
    axes = [labels.index(each) if each in labels else None for each in wanted]
    return views.view_of(torch, tensor, tensor.geometry.with_rank(len(labels)).picked(axes))


def _folded(torch: Torch, tensor: Tensor, labels: str, groups: list[str]) -> Tensor:
    axes = views.consecutive(map(len, groups))
    return views.merge_axes(
        torch, _arranged(torch, tensor, labels, "".join(groups)), axes, "einsum"
    )


def _run(torch: Torch, name: str, values: list[Value]) -> Tensor:
    result = operations.run(torch, operations.Call(name, "einsum"), Arguments(values))
    return torch.as_tensor(result)
