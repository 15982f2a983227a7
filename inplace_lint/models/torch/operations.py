"""Runs an operation from the measured table on the autograd model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain

from ... import budgets
from ...autograd.cuts import CutKind
from ...autograd.data_types import FLOAT32, DataType
from ...autograd.geometry import Geometry
from ...autograd.graph import Operands
from ...autograd.hazards import Hazard, HazardKind
from ...autograd.tensors import Node, Role, Tensor, WriteKind
from ...give_ups import Reason
from ...guards import FALSE, TRUE, Guard
from ...interpreter.references import parts_of
from ...interpreter.values import (
    MISSING,
    Arguments,
    Choice,
    Class,
    Items,
    Unknown,
    Value,
    options_of,
)
from ...moments import Moment
from . import lineage, op_table, placement, results, views
from .context import Torch
from .op_table.behaviour import (
    Alias,
    Argument,
    Behaviour,
    Certainty,
    Given,
    Layout,
    Output,
    Returns,
    Saved,
)
from .results import Inputs

_PLAIN = (int, float, str)
_SWITCHES = (bool, type(None), str)
_SCALINGS = frozenset(["__imul__", "__itruediv__", "mul_", "div_"])


@dataclass(slots=True)
class Call:
    name: str  # in the table
    label: str  # in messages
    kind: WriteKind = WriteKind.CALL
    chosen_at: Moment | None = None
    is_sure: Guard = FALSE  # when the saves happen that the table calls "maybe"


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
    is_aliasing = facts.writes or (_is_alias(first) and facts.returns is not Returns.TUPLE)
    if is_aliasing and pivot < len(values) and type(values[pivot]) is Choice:
        return _for_each_option(torch, call, given, pivot, splits)
    torch.vm.effort.steps += 2
    application = torch.log(call.name, given)
    operands = {slot: torch.operands(values[slot]) for slot in facts.tensors}
    is_operator = call.name.endswith("__")
    for slot in () if is_operator else facts.tensor_only:
        for _, tensor in operands[slot]:
            tensor.storage.is_tensor = True
    if 0 in facts.tensor_only and type(values[0]) is not Tensor:
        _note_not_none(values[0])
    source = operands[pivot][0][1] if is_aliasing and operands.get(pivot) else None
    tensors = [tensor for each in operands.values() for _, tensor in each]
    inputs = Inputs(call.name.rpartition(".")[2], facts, given, tensors)
    if source and not facts.writes and (view := _alias(torch, inputs, source)) is not MISSING:
        return view
    if facts.writes and source:
        if first.alias is Alias.SAME and first.alias_of == pivot:
            _run_in_place(torch, call, inputs, operands, source)
            return values[pivot]
        with_grad, torch.graph.grad_enabled = torch.graph.grad_enabled, FALSE
        torch.overwrite(source, WriteKind.CALL, call.label, chosen_at=call.chosen_at)
        torch.graph.grad_enabled = with_grad
    edges = [each for slot in facts.gradients_to for each in operands[slot]]
    node = torch.graph.node(call.label, edges, call.name)
    outputs = [_output(torch, inputs, output, node, operands) for output in facts.outputs]
    application.results = outputs
    if torch.graph.follows_lineage:
        for output, result in zip(facts.outputs, outputs, strict=True):
            result.history.lineage = (
                lineage.of_result(torch, edges, values)
                if output.differentiable
                else torch.graph.cut(CutKind.DISCRETE, [*chain(*operands.values())])
            )
    if is_operator:
        outputs[0].storage.is_tensor = any(each.storage.is_tensor for each in tensors)
    if node[0]:
        _save_all(torch, call, node[0], inputs, operands, outputs)
    _note_possible_saves(torch, call, facts, operands, outputs)
    if facts.returns is Returns.SEQUENCE:
        outputs += [_output(torch, inputs, first, node, operands) for _ in range(3)]
    return outputs[0] if facts.returns is Returns.TENSOR else _packed(torch, inputs, outputs)


def _note_not_none(value: Value) -> None:
    """An op would refuse None as its input."""
    for _, option in options_of(value):
        if isinstance(option, Unknown):
            option.note_not_none()


def _is_alias(output: Output) -> bool:
    return output.alias not in (Alias.NONE, Alias.MAYBE)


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
    if value is None or isinstance(value, _PLAIN):
        return value
    items = value.items if type(value) is Items else None
    if items and type(items[0]) is int and items.count(items[0]) == len(items):
        return items[0]
    return Argument.TENSOR if _holds_tensor(torch, value, 3) else Argument.UNKNOWN


def _holds_tensor(torch: Torch, value: Value, depth: int) -> bool:
    if type(value) is not Items and type(value) is not Choice:
        return torch.is_tensor_like(value)
    return depth > 0 and any(_holds_tensor(torch, each, depth - 1) for each in parts_of(value))


def _alias(torch: Torch, inputs: Inputs, source: Tensor) -> Value:
    """The result of an op that gives a view where it can, or else `MISSING`."""
    name, facts, given, _ = inputs
    output = facts.outputs[0]
    if output.alias is Alias.SAME:
        return given.values()[output.alias_of]
    if output.alias is Alias.SIBLING_VIEW:
        return views.sibling_views(torch, source, name, None, given)
    if output.alias is Alias.VIEW_IF_CONTIGUOUS:
        return views.view_if_possible(torch, name, source, given)
    geometry = views.after(name, source.geometry, given, output.layout is Layout.PERMUTED)
    view = views.view_of(torch, source, geometry)
    if name.startswith("view_as_") or any(map(placement.is_dtype, given.values()[1:])):
        view.dtype, view.geometry = DataType(), Geometry(geometry.strides)
    if facts.returns is Returns.TENSOR:
        return view
    parts = torch.vm.new_tuple(view, views.view_of(torch, source, geometry))
    parts.mark_sampled()
    return parts


def _run_in_place(
    torch: Torch, call: Call, inputs: Inputs, operands: dict[int, Operands], target: Tensor
) -> None:
    graph, facts, pivot = torch.graph, inputs.facts, inputs.facts.writes[0]
    edges = [each for slot in {pivot, *facts.gradients_to} for each in operands[slot]]
    others = [tensor for slot in operands if slot != pivot for _, tensor in operands[slot]]
    is_integer = target.dtype.is_float is False
    node = (None, FALSE) if is_integer else graph.node(call.label, edges, call.name)
    if node[0]:
        _save(torch, call, node[0], inputs, operands, None)
    is_scaling = inputs.name in _SCALINGS and not others
    if target.hides and is_scaling and not target.is_view:
        graph.note_hidden_scaling(target.hides, call.label)
    lineage.note_write(torch, target, edges, inputs.given.values()[pivot + 1 :])
    is_option = not call.name.endswith("_")
    kind = WriteKind.OPTION if is_option else call.kind
    torch.overwrite(target, kind, call.label, node, call.chosen_at).is_scaling = is_scaling
    if node[0]:
        _save(torch, call, node[0], inputs, operands, [target])
    _note_possible_saves(torch, call, facts, operands, [target])
    if (plain := inputs.name.removesuffix("_")) in views.RULES:  # such as `unsqueeze_`
        target.geometry = views.after(plain, target.geometry, inputs.given)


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


def _save_all(
    torch: Torch,
    call: Call,
    node: Node,
    inputs: Inputs,
    operands: dict[int, Operands],
    outputs: list[Tensor],
) -> None:
    """What only some results lead to is saved by a node of their own, on top of the shared one."""
    facts = inputs.facts
    apart = {each for output in facts.outputs for each in output.skips}

    def save(at: Node, is_wanted: Callable[[tuple[int, bool]], bool]) -> None:
        part = inputs
        if apart:
            saves = tuple(each for each in facts.saves if is_wanted((each.index, each.is_output)))
            part = inputs._replace(facts=replace(facts, saves=saves))
        _save(torch, call, at, part, operands, None)
        _save(torch, call, at, part, operands, outputs)

    save(node, lambda key: key not in apart)
    for output, result in zip(facts.outputs, outputs, strict=True) if apart else ():
        if own := torch.graph.node(call.label, [(TRUE, result)], call.name)[0]:
            result.history.nodes.append(own)
            save(own, (apart - output.skips).__contains__)


def _save(
    torch: Torch,
    call: Call,
    node: Node,
    inputs: Inputs,
    operands: dict[int, Operands],
    outputs: list[Tensor] | None,
) -> None:
    """Record the saved arguments, or else, given the results, the saved results."""
    graph, guards, facts, given = torch.graph, torch.guards, inputs.facts, inputs.given

    def when(slots: tuple[int, ...]) -> Guard:
        needed = FALSE
        for slot in slots:
            needed = guards.either(needed, graph.needs_grad(operands[slot]))
            if needed == TRUE:
                break
        return guards.both(needed, graph.grad_enabled)

    if outputs is None:
        node.holds_tensors = when(facts.holds_tensors)
    for saved in facts.saves + facts.gpu_saves:
        if saved.is_output != (outputs is not None) or not (needed := when(saved.needs_grad)):
            continue
        if facts.gpu_saves and saved not in facts.saves:
            device = results.common_device(inputs.tensors)
            needed = guards.both(needed, placement.is_on_gpu(torch, device))
        keyword = saved.index - len(given.positional)
        part = "output" if outputs else "input" if keyword < 0 else list(given.keywords)[keyword]
        for guard, tensor in [(TRUE, outputs[saved.index])] if outputs else operands[saved.index]:
            is_kept = guards.both(guard, _is_kept(torch, call, inputs, saved, tensor))
            graph.save(node, [(is_kept, tensor)], needed, part)


def _is_kept(torch: Torch, call: Call, inputs: Inputs, saved: Saved, tensor: Tensor) -> Guard:
    """When the op saves the tensor itself, and not a copy or a cast."""
    guards, maybe, facts, kept = torch.guards, torch.graph.maybe, inputs.facts, TRUE
    if saved.certainty is Certainty.MAYBE:
        kept = guards.either(call.is_sure, maybe)
    elif saved.certainty is Certainty.CONTIGUOUS:
        kept = TRUE if results.is_taken_as_it_is(inputs, saved.index, tensor) else maybe
    if not torch.autocast or tensor.dtype.is_float is False:
        return kept
    if facts.autocasts:
        is_cast = FALSE if tensor.dtype.is_low_precision else torch.autocast
    else:
        is_wide = tensor.dtype is FLOAT32 or tensor.storage.role is not Role.ACTIVATION
        is_cast = FALSE if is_wide or saved.is_output else results.is_upcast(torch, facts)
    return guards.without(kept, guards.without(is_cast, maybe))


def _note_possible_saves(
    torch: Torch, call: Call, facts: Behaviour, operands: dict[int, Operands], outputs: list[Tensor]
) -> None:
    """An operand that is taken to need no grad may yet come from something that does."""
    for saved in facts.saves if torch.graph.is_recording else ():
        others = [tensor for slot in saved.needs_grad for _, tensor in operands[slot]]
        if any(not each.history.needs_grad and each.dtype.is_float is not False for each in others):
            kept = [(TRUE, outputs[saved.index])] if saved.is_output else operands[saved.index]
            risk = "{} saves it if an operand needs grad"
            torch.graph.note_unseen_use([tensor for _, tensor in kept], call.label, risk)


def _output(
    torch: Torch,
    inputs: Inputs,
    output: Output,
    node: tuple[Node | None, Guard],
    operands: dict[int, Operands],
) -> Tensor:
    result = torch.result(node if output.differentiable else (None, FALSE))
    results.describe(torch, result, inputs, output)
    if output.alias is not Alias.NONE:
        sources = operands.get(output.alias_of, [])
        result.storage.is_foreign = len(sources) != 1
        if len(sources) == 1:
            torch.graph.share(result, sources[0][1], torch.graph.maybe)
    return result


def _packed(torch: Torch, inputs: Inputs, outputs: list[Tensor]) -> Items:
    facts, packed = inputs.facts, torch.vm.new_tuple(*outputs)

    def view(value: Value) -> Value:
        source = torch.as_tensor(value)
        return views.view_of(torch, source, Geometry(source.geometry.strides))

    for place, output in enumerate(facts.outputs if facts.returns is Returns.TUPLE else ()):
        if _is_alias(output):
            given = inputs.given.values()[output.alias_of]
            packed.items[place] = (
                given if output.alias is Alias.SAME else torch.vm.each(given, view)
            )
    if facts.returns is Returns.SEQUENCE:
        packed.mark_sampled()
    elif facts.outputs[0].field:
        packed.cls = _named_tuple(tuple(each.field or "" for each in facts.outputs))
    return packed


@cache
def _named_tuple(fields: tuple[str, ...]) -> Class:
    return Class("tuple", [], {}, fields=list(fields))
