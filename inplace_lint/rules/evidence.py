"""Gathers what the analysis knows about a hazard that planning a fix needs."""

from ..autograd.backward import Backward
from ..autograd.tensors import Node, Restriction, Role, Write
from ..findings import Evidence
from ..interpreter.bindings import Binding
from ..interpreter.values import Choice, Instance, Items, Table, Value, is_constant
from ..models.torch.context import tensor_in
from ..places import Place
from ..syntax import nodes
from .diagnosis import Diagnosis


def evidence_of(diagnosis: Diagnosis) -> Evidence:
    def span(node: nodes.Node) -> Place:
        return node.at.unit.place(node.at)

    def calls(event: Backward | Binding | Node | Restriction | Write | None) -> tuple[Place, ...]:
        return tuple(map(span, event.moment.nodes())) if event else ()

    hazard, write, backward = diagnosis.hazard, diagnosis.hazard.write, diagnosis.hazard.backward
    source = hazard.restriction or hazard.node
    writes = write.storage.writes if write else []
    # In another iteration, the same statement may have written while the tensor had an alias.
    repeats = [
        each
        for each in writes
        if write and each.moment.node is write.moment.node and each.operation == write.operation
    ]
    return Evidence(
        culprit=span(diagnosis.culprits[0]),
        write=span(write.moment.node) if write else None,
        save=span(source.moment.node) if source else None,
        saved_part=hazard.save.part if hazard.save else "",
        names=tuple(dict.fromkeys(name for each in repeats for name in each.names)),
        is_shared=not repeats or any(each.is_shared for each in repeats),
        is_view=write.is_on_view if write else False,
        may_promote=write.may_promote if write else False,
        carried=shape_of(diagnosis.binding.value) if diagnosis.binding else "",
        saver=hazard.node.operation if hazard.node else "",
        saver_writes=any(source and each.moment.node is source.moment.node for each in writes),
        is_parameter=write is not None and write.storage.role is Role.PARAMETER,
        is_hoisted=diagnosis.is_hoisted,
        is_rebound_within_step=_is_rebound_within_step(diagnosis),
        is_trained_anyway=diagnosis.is_hoisted and _is_trained_anyway(diagnosis),
        culprit_calls=calls(diagnosis.binding or write),
        save_calls=calls(source),
        backward_calls=calls(backward) if backward and not backward.is_assumed else (),
        freed_by=span(hazard.freed_by.moment.node) if hazard.freed_by else None,
    )


def _is_rebound_within_step(diagnosis: Diagnosis) -> bool:
    binding, backward = diagnosis.binding, diagnosis.hazard.backward
    if not (binding and backward and (step := backward.moment.iteration)):
        return False
    iteration = binding.moment.iteration
    while iteration and iteration.loop_started != step.loop_started:
        iteration = iteration.outer
    earlier = binding.previous
    while earlier and earlier.target is not binding.target:
        earlier = earlier.previous
    return bool(earlier and iteration and earlier.moment.time > iteration.started)


def _is_trained_anyway(diagnosis: Diagnosis) -> bool:
    binding, backward = diagnosis.binding, diagnosis.hazard.backward
    if not (binding and backward):
        return False
    uses = [
        (node.moment.time > binding.moment.time, child)
        for node in backward.nodes
        for _, child in node.edges
        if child.leaf
    ]
    return {leaf for _, leaf in uses} == {leaf for is_fresh, leaf in uses if is_fresh}


def shape_of(value: Value, depth: int = 4) -> str:
    """How carried state is built."""
    if isinstance(value, Choice):
        options = [option for _, option in value.options]
        shapes = {shape_of(option, depth) for option in options if not is_constant(option)}
        prefix = "optional " if any(map(is_constant, options)) else ""
        return prefix + shapes.pop() if len(shapes) == 1 and "" not in shapes else ""
    if isinstance(value, Items | Table):
        parts = value.items if isinstance(value, Items) else list(value.entries.values())
        inner = shape_of(Choice([(1, part) for part in parts]), depth - 1) if depth else ""
        is_plain = isinstance(value, Table) or value.cls is None
        kind = value.kind if isinstance(value, Items) else "dict"
        return f"{kind} of {inner}" if inner and is_plain else ""
    if isinstance(value, Instance):
        return "object"
    tensor = tensor_in(value)
    return "tensor" if tensor and tensor.storage.is_tensor else ""
