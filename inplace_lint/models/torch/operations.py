"""Runs an operation from the measured table on the autograd model."""

from dataclasses import dataclass
from functools import cache

from ... import budgets
from ...autograd.graph import Operands
from ...autograd.hazards import Hazard, HazardKind
from ...autograd.tensors import Node, Restriction, Strides, Tensor, WriteKind
from ...give_ups import Reason
from ...guards import FALSE, TRUE, Guard
from ...interpreter.references import parts_of
from ...interpreter.values import Arguments, Choice, Class, Items, Unknown, Value
from ...moments import Moment
from . import op_table
from .op_table.behaviour import Alias, Argument, Behaviour, Certainty, Dtype, Given, Layout, Output, Returns
from .context import Torch

_SWITCHES = (bool, type(None), str)
# These give strides that kernels take as they are: a matrix's transpose, a slice.
_STRIDED_VIEWS = frozenset(("t chunk split unbind narrow select").split())
_SCALINGS = frozenset(["__imul__", "__itruediv__", "mul_", "div_"])


@dataclass(slots=True)
class Call:
    name: str  # in the table
    label: str  # in messages
    kind: WriteKind = WriteKind.CALL
    chosen_at: Moment | None = None


def run(torch: Torch, call: Call, given: Arguments, splits: int = budgets.OP_SWITCHES) -> Value:
    if given.keywords.get("out") is not None:
        return _run_into(torch, call, given)
    values = given.values()
    for slot, value in enumerate(values):
        if type(value) is Choice and splits and _is_switch(torch, value):
            return _for_each_option(torch, call, given, slot, splits - 1)
    described = [_describe(torch, value) for value in values]
    count = len(given.positional)
    keywords = tuple(zip(given.keywords, described[count:], strict=True))
    facts = op_table.behaviour(call.name, tuple(described[:count]), keywords)
    if facts is None:
        torch.vm.give_up(Reason.OPERATION, call.name)
        tensors = [tensor for value in values for _, tensor in torch.operands(value)]
        torch.graph.note_unseen_use(tensors, call.label)
    if facts is None or facts.returns is Returns.OTHER:
        return Unknown()
    first = facts.outputs[0]
    pivot = facts.writes[0] if facts.writes else first.alias_of
    is_aliasing = facts.writes or first.alias not in (Alias.NONE, Alias.MAYBE)
    if is_aliasing and pivot < len(values) and type(values[pivot]) is Choice:
        return _for_each_option(torch, call, given, pivot, splits)
    torch.vm.effort.steps += 2
    application = torch.log(call.name, given)
    operands = {slot: torch.operands(values[slot]) for slot in facts.tensors}
    is_operator = call.name.endswith("__")
    for slot in () if is_operator else facts.tensor_only:
        for _, tensor in operands[slot]:
            tensor.storage.is_tensor = True
    source = operands[pivot][0][1] if is_aliasing and operands.get(pivot) else None
    if source and not facts.writes and (view := _alias(torch, call, facts, values[pivot], source)):
        return view
    inputs = [each for slot in facts.gradients_to for each in operands[slot]]
    names = [*["input"] * count, *given.keywords]
    if facts.writes and source:
        if first.alias is Alias.SAME and first.alias_of == pivot:
            _run_in_place(torch, call, facts, operands, names, source)
            return values[pivot]
        with_grad, torch.graph.grad_enabled = torch.graph.grad_enabled, FALSE
        torch.overwrite(source, WriteKind.CALL, call.label, chosen_at=call.chosen_at)
        torch.graph.grad_enabled = with_grad
    node = torch.graph.node(call.label, inputs)
    tensors = [tensor for each in operands.values() for _, tensor in each]
    results = [_output(torch, facts, output, node, tensors) for output in facts.outputs]
    application.results = results
    if is_operator:
        results[0].storage.is_tensor = any(each.storage.is_tensor for each in tensors)
    if node[0]:
        _save(torch, node[0], facts, operands, names, None)
        _save(torch, node[0], facts, operands, names, results)
    _note_possible_saves(torch, call, facts, operands, results)
    return _packed(torch, facts, results, node, tensors)


def _is_switch(torch: Torch, value: Choice) -> bool:
    """Whether its options may select different variants of an op."""
    options = [option for _, option in value.options]
    if any(torch.is_tensor_like(each) or isinstance(each, Items) for each in options):
        return False
    return any(
        isinstance(each, _SWITCHES) or (type(each) is float and not each) for each in options
    )


def _for_each_option(torch: Torch, call: Call, given: Arguments, slot: int, splits: int) -> Value:
    def with_option(option: Value) -> Value:
        values = given.values()
        values[slot] = option
        count = len(given.positional)
        keywords = dict(zip(given.keywords, values[count:], strict=True))
        return run(torch, call, Arguments(values[:count], keywords), splits)

    return torch.vm.each(given.values()[slot], with_option)


def _describe(torch: Torch, value: Value) -> Given:
    if type(value) is Tensor:
        return Argument.TENSOR
    if value is None or isinstance(value, int | float | str):
        return value
    items = value.items if type(value) is Items else None
    if items and type(items[0]) is int and items.count(items[0]) == len(items):
        return items[0]
    return Argument.TENSOR if _holds_tensor(torch, value, 3) else Argument.UNKNOWN


def _holds_tensor(torch: Torch, value: Value, depth: int) -> bool:
    if type(value) is not Items and type(value) is not Choice:
        return torch.is_tensor_like(value)
    return depth > 0 and any(_holds_tensor(torch, each, depth - 1) for each in parts_of(value))


def view_of(torch: Torch, source: Tensor, strides: Strides) -> Tensor:
    view = source.view(strides)
    return view if torch.graph.grad_enabled else view.detached()


def sibling_views(torch: Torch, source: Tensor, label: str, count: int | None) -> Items:
    strides = Strides.PERMUTED if source.strides is Strides.PERMUTED else Strides.STRIDED
    restriction = Restriction(label, torch.vm.now(), len(source.storage.writes))
    views = [view_of(torch, source, strides) for _ in range(count or 2)]
    for view in views if torch.graph.grad_enabled else ():
        view.restriction = restriction
    result = torch.vm.new_tuple(*views)
    if count is None:
        result.mark_sampled()
    return result


def _alias(torch: Torch, call: Call, facts: Behaviour, value: Value, source: Tensor) -> Value:
    """The result, if it shares the source's memory."""
    output = facts.outputs[0]
    if output.alias is Alias.SAME:
        return value
    if output.alias is Alias.SIBLING_VIEW:
        return sibling_views(torch, source, call.label, None)
    if output.alias is Alias.VIEW_IF_CONTIGUOUS and source.strides is not Strides.CONTIGUOUS:
        return None
    strides = source.strides
    if output.layout is Layout.PERMUTED and strides is not Strides.PERMUTED:
        strides = Strides.STRIDED if call.label in _STRIDED_VIEWS else Strides.PERMUTED
    view = view_of(torch, source, strides)
    if facts.returns is Returns.TENSOR:
        return view
    views = torch.vm.new_tuple(view, view_of(torch, source, strides))
    views.mark_sampled()
    return views


def _run_in_place(
    torch: Torch,
    call: Call,
    facts: Behaviour,
    operands: dict[int, Operands],
    names: list[str],
    target: Tensor,
) -> None:
    graph, pivot = torch.graph, facts.writes[0]
    inputs = [each for slot in {pivot, *facts.gradients_to} for each in operands[slot]]
    others = [tensor for slot in operands if slot != pivot for _, tensor in operands[slot]]
    node = graph.node(call.label, inputs) if target.is_float is not False else (None, FALSE)
    if node[0]:
        _save(torch, node[0], facts, operands, names, None)
    is_scaling = call.name.rpartition(".")[2] in _SCALINGS and not others
    if target.hides and is_scaling and not target.is_view:
        graph.note_hidden_scaling(target.hides, call.label)
    is_option = not call.name.endswith("_")
    kind = WriteKind.OPTION if is_option else call.kind
    write = torch.overwrite(target, kind, call.label, node, call.chosen_at)
    write.may_promote |= any(each.is_low_precision for each in [target, *others])
    if node[0]:
        _save(torch, node[0], facts, operands, names, [target])
    _note_possible_saves(torch, call, facts, operands, [target])


def _run_into(torch: Torch, call: Call, given: Arguments) -> Value:
    keywords = dict(given.keywords)
    target = keywords.pop("out")
    result = run(torch, call, Arguments(given.positional, keywords))
    graph = torch.graph
    is_wanted = torch.guards.both(graph.needs_grad(torch.operands(result)), torch.vm.guard)
    for guard, tensor in torch.operands(target):
        tensor.storage.is_tensor = True

        def write(tensor: Tensor = tensor) -> None:
            done = torch.overwrite(tensor, WriteKind.CALL, "out=")
            if refused := torch.guards.both(is_wanted, done.guard):
                graph.hazards.append(Hazard(HazardKind.OUT_ARGUMENT, refused, done))

        torch.vm.under(guard, write)
    return target


def _save(
    torch: Torch,
    node: Node,
    facts: Behaviour,
    operands: dict[int, Operands],
    names: list[str],
    results: list[Tensor] | None,
) -> None:
    """Record the saved arguments, or else, given the results, the saved results."""
    graph, guards = torch.graph, torch.guards
    needs = {slot: graph.needs_grad(each) for slot, each in operands.items()}

    def when(slots: tuple[int, ...]) -> Guard:
        needed = FALSE
        for slot in slots:
            needed = guards.either(needed, needs[slot])
        return guards.both(needed, graph.grad_enabled)

    if results is None:
        node.holds_tensors = when(facts.holds_tensors)
    for saved in facts.saves:
        if saved.is_output != (results is not None) or not (needed := when(saved.needs_grad)):
            continue
        tensors = [(TRUE, results[saved.index])] if results else operands[saved.index]
        for guard, tensor in tensors:
            is_copied = saved.certainty is Certainty.MAYBE or (
                saved.certainty is Certainty.CONTIGUOUS and tensor.strides is Strides.PERMUTED
            )
            if is_copied:
                guard = guards.both(guard, graph.maybe)
            elif facts.autocasts and torch.autocast and not tensor.is_low_precision:
                guard = guards.without(guard, guards.without(torch.autocast, graph.maybe))
            graph.save(node, [(guard, tensor)], needed, "output" if results else names[saved.index])


def _note_possible_saves(
    torch: Torch, call: Call, facts: Behaviour, operands: dict[int, Operands], results: list[Tensor]
) -> None:
    """An operand that is taken to need no grad may yet come from something that does."""
    for saved in facts.saves:
        others = [tensor for slot in saved.needs_grad for _, tensor in operands[slot]]
        if any(not each.history.needs_grad and each.is_float is not False for each in others):
            kept = [(TRUE, results[saved.index])] if saved.is_output else operands[saved.index]
            risk = "{} saves it if an operand needs grad"
            torch.graph.note_unseen_use([tensor for _, tensor in kept], call.label, risk)


def _output(
    torch: Torch,
    facts: Behaviour,
    output: Output,
    node: tuple[Node | None, Guard],
    inputs: list[Tensor],
) -> Tensor:
    is_float: bool | None = output.dtype is Dtype.FLOAT
    if output.dtype is Dtype.LIKE_INPUT:
        kinds = [each.is_float for each in inputs]
        is_float = True if node[0] or True in kinds else None if None in kinds else False
    result = torch.result(node if output.differentiable else (None, FALSE), is_float)
    result.storage.is_foreign = output.alias is Alias.MAYBE
    if output.layout is Layout.PERMUTED or (
        output.layout is Layout.LIKE_INPUT and inputs and inputs[0].strides is Strides.PERMUTED
    ):
        result.strides = Strides.PERMUTED
    if torch.autocast == TRUE and inputs:
        keeps_precision = output.layout is Layout.LIKE_INPUT and len(inputs) == 1
        result.is_low_precision = facts.autocasts or (
            keeps_precision and inputs[0].is_low_precision
        )
    return result


def _packed(
    torch: Torch,
    facts: Behaviour,
    results: list[Tensor],
    node: tuple[Node | None, Guard],
    inputs: list[Tensor],
) -> Value:
    if facts.returns is Returns.TENSOR:
        return results[0]
    if facts.returns is Returns.SEQUENCE:
        results += [_output(torch, facts, facts.outputs[0], node, inputs) for _ in range(3)]
    packed = torch.vm.new_tuple(*results)
    if facts.returns is Returns.SEQUENCE:
        packed.mark_sampled()
    elif facts.outputs[0].field:
        packed.cls = _named_tuple(tuple(each.field or "" for each in facts.outputs))
    return packed


@cache
def _named_tuple(fields: tuple[str, ...]) -> Class:
    return Class("tuple", [], {}, fields=list(fields))
