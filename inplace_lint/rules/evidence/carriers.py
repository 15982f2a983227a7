"""Finds every member of a state that is carried between iterations, and how each is built."""

from ...autograd.backward import Backward
from ...evidence import Carrier
from ...interpreter.bindings import Binding
from ...interpreter.values import Choice, Instance, Items, Table, Value, is_constant
from ...models.torch.context import tensor_in
from ..diagnosis import Diagnosis, adds_to_itself
from .trace import calls_of, span


def of(diagnosis: Diagnosis) -> tuple[Carrier, ...]:
    first, backward = diagnosis.binding, diagnosis.hazard.backward
    if not (first and backward):
        return ()
    bindings = [first, *(_other_members(diagnosis, backward) if diagnosis.code == "IPL301" else ())]
    found: dict[object, Carrier] = {}
    for binding in bindings:
        target = binding.target or binding.moment.node
        if target.at not in found:
            found[target.at] = Carrier(
                span(target),
                calls_of(binding.moment),
                _shape_of(binding.value),
                _shape_of(binding.holder) if isinstance(binding.holder, Items | Table) else "",
                _is_rebound_within_step(binding, backward),
            )
    return tuple(found.values())


def _other_members(diagnosis: Diagnosis, backward: Backward) -> list[Binding]:
    """Whatever else leads this backward into the graph of an earlier pass."""
    iteration = diagnosis.outlived
    assert iteration is not None
    earlier = range(iteration.loop_started, iteration.started)
    crossings = {
        child
        for node in backward.nodes
        if node.moment.time >= iteration.started
        for _, child in node.edges
        if child.moment.time in earlier and not child.leaf
    }

    def is_carried(value: Value) -> bool:
        tensor = tensor_in(value)
        return tensor is not None and not crossings.isdisjoint(tensor.history.nodes)

    log = diagnosis.runs[0].vm.bindings
    times = iteration.loop_started, iteration.started, backward.moment.time
    members: dict[int, Binding] = {}  # by value, since a list of outputs holds the state too
    for each in log.carriers(is_carried, *times) if log else ():
        if each.target and (each.is_repeated or each.is_item) and not adds_to_itself(each):
            members.setdefault(id(each.value), each)
    return list(members.values())


def _is_rebound_within_step(binding: Binding, backward: Backward) -> bool:
    step, iteration = backward.moment.iteration, binding.moment.iteration
    if step is None:
        return False
    while iteration and iteration.loop_started != step.loop_started:
        iteration = iteration.outer
    earlier = binding.previous
    while earlier and earlier.target is not binding.target:
        earlier = earlier.previous
    return bool(earlier and iteration and earlier.moment.time > iteration.started)


def is_trained_anyway(diagnosis: Diagnosis) -> bool:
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


def _shape_of(value: Value, depth: int = 4) -> str:
    """How carried state is built."""
    if isinstance(value, Choice):
        options = [option for _, option in value.options]
        shapes = {_shape_of(option, depth) for option in options if not is_constant(option)}
        prefix = "optional " if any(map(is_constant, options)) else ""
        return prefix + shapes.pop() if len(shapes) == 1 and "" not in shapes else ""
    if isinstance(value, Items | Table):
        parts = value.items if isinstance(value, Items) else list(value.entries.values())
        inner = _shape_of(Choice([(1, part) for part in parts]), depth - 1) if depth else ""
        is_plain = isinstance(value, Table) or value.cls is None
        kind = value.kind if isinstance(value, Items) else "dict"
        return f"{kind} of {inner}" if inner and is_plain else ""
    if isinstance(value, Instance):
        return "object"
    tensor = tensor_in(value)
    return "tensor" if tensor and tensor.storage.is_tensor else ""
