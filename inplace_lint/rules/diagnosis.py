"""Decides which rule a hazard falls under, and which line the user should change."""

from dataclasses import dataclass, field

from ..autograd.backward import Backward
from ..autograd.hazards import Hazard, HazardKind
from ..autograd.tensors import Node, Role, Write, WriteKind
from ..interpreter.bindings import Binding
from ..interpreter.values import Value
from ..models.torch.context import Torch, tensor_in
from ..moments import Iteration, Moment
from ..syntax import nodes
from .conditions import Condition

_IMMEDIATE = {
    HazardKind.LEAF: "IPL105",
    HazardKind.RESTRICTED: "IPL106",
    HazardKind.OUT_ARGUMENT: "IPL104",
    HazardKind.SILENT: "IPL501",
    HazardKind.RESCALED: "IPL501",
}
_LOST = {
    HazardKind.NO_GRAPH: "IPL601",
    HazardKind.CONSTANT_INPUT: "IPL601",
    HazardKind.UNTRAINED: "IPL602",
    HazardKind.REPLACED: "IPL602",
    HazardKind.UNREGISTERED: "IPL602",
    HazardKind.CONSTANT_WEIGHTS: "IPL602",
    HazardKind.NOT_A_LEAF: "IPL602",
}
_BY_WRITE = {
    WriteKind.OPTION: "IPL101",
    WriteKind.AUGMENTED: "IPL102",
    WriteKind.INDEX: "IPL103",
    WriteKind.CALL: "IPL104",
    WriteKind.STEP: "IPL201",
    WriteKind.BROADCAST: "IPL401",
}


@dataclass(slots=True)
class Diagnosis:
    code: str
    hazard: Hazard
    # The line to change, then the places that could stand for it in a file that calls there.
    culprits: list[nodes.Node]
    binding: Binding | None = None
    is_hoisted: bool = False
    spans_a_step: bool = False  # a step lies between the backward that freed and the one that needs
    is_trainers_step: bool = False  # it has no line of the user's that could be moved
    outlived: Iteration | None = None  # the pass whose backward met an older graph
    condition: Condition = field(default_factory=Condition)
    runs: list[Torch] = field(default_factory=list)  # that show it or call it; a fix suits each

    @property
    def key(self) -> tuple[object, ...]:
        """The same for the same bug, whichever entry point or file reached it."""
        at = self.culprits[0].at
        return (
            self.code[:5] if self.code.startswith("IPL3") else self.code,
            at.unit.path,
            at.unit.line,
            at.number,
        )


def diagnose(torch: Torch, hazard: Hazard) -> Diagnosis:
    diagnosis = _classify(torch, hazard)
    diagnosis.runs.append(torch)
    return diagnosis


def _classify(torch: Torch, hazard: Hazard) -> Diagnosis:
    write, backward = hazard.write, hazard.backward
    if write and hazard.kind in _IMMEDIATE:
        return Diagnosis(_IMMEDIATE[hazard.kind], hazard, culprits_of(write))
    if hazard.kind in _LOST:
        moments = hazard.cut and hazard.cut.moment, hazard.made, backward and backward.moment
        culprits = [node for each in moments if each for node in each.nodes()]
        if hazard.kind is HazardKind.REPLACED:  # the line to move is the constructor's caller
            culprits = [n for n in culprits if "__init__" not in n.at.unit.names] or culprits
        return Diagnosis(_LOST[hazard.kind], hazard, culprits)
    assert backward is not None
    is_update = write is None or write.storage.role is not Role.ACTIVATION
    if (is_update or (write and write.kind is WriteKind.STEP)) and (
        iteration := _outlived_iteration(torch, hazard, backward)
    ):
        return _carried(torch, hazard, backward, iteration)
    if write is None:
        assert hazard.freed_by is not None
        is_stepped = _has_step_between(torch, hazard.freed_by.moment.time, backward)
        culprits = backward.moment.nodes()
        return Diagnosis("IPL203", hazard, culprits, spans_a_step=is_stepped)
    code, callers = _BY_WRITE[write.kind], backward.moment.nodes()
    if code == "IPL201" and any(each is write.moment.node for each in callers[1:]):
        return Diagnosis(code, hazard, callers, is_trainers_step=True)
    if is_update and code not in ("IPL201", "IPL401"):
        code = "IPL202"
    elif code == "IPL103" and isinstance(write.moment.node, nodes.AugmentedAssign):
        code = "IPL102"
    return Diagnosis(code, hazard, culprits_of(write))


def culprits_of(write: Write) -> list[nodes.Node]:
    if write.chosen_at is None:
        return write.moment.nodes()
    chosen = write.chosen_at.nodes()
    return [chosen[0], *write.moment.nodes(), *chosen[1:]]


def _outlived_iteration(torch: Torch, hazard: Hazard, backward: Backward) -> Iteration | None:
    """The outermost pass of a loop that met a graph from before it, spoilt by that same loop."""
    cause = hazard.write or hazard.freed_by
    assert hazard.node is not None and cause is not None
    made, spoilt = hazard.node.moment.time, cause.moment.time
    found, iteration = None, backward.moment.iteration
    while iteration:
        is_hoisted = made < iteration.loop_started < spoilt < iteration.started
        if iteration.loop_started < made < iteration.started or (
            is_hoisted
            and iteration.repeats
            and (hazard.write or _has_step_between(torch, spoilt, backward))
        ):
            found = iteration
        iteration = iteration.outer
    return found


def _has_step_between(torch: Torch, since: int, backward: Backward) -> bool:
    return any(since < time < backward.moment.time for time in torch.graph.step_times)


def _carried(torch: Torch, hazard: Hazard, backward: Backward, iteration: Iteration) -> Diagnosis:
    assert hazard.node is not None
    path = backward.path_to(hazard.node, hazard.guard)
    crossing = next(i for i, node in enumerate(path) if node.moment.time < iteration.started)
    old = path[crossing]
    binding = _carrier(torch, old, iteration, backward)
    is_hoisted = old.moment.time < iteration.loop_started
    is_sum = adds_to_itself(binding) and not any(node.saves for node in path[:crossing])
    is_state = binding is not None and binding.target is not None and not is_hoisted and not is_sum
    is_state = is_state and binding is not None and (binding.is_repeated or binding.is_item)
    moment: Moment = binding.moment if binding else old.moment
    culprits = [(binding and binding.target) or moment.node, *moment.nodes()[1:]]
    code = "IPL301" if is_state else "IPL302"
    culprits += backward.moment.nodes()
    return Diagnosis(code, hazard, culprits, binding, is_hoisted, outlived=iteration)


def adds_to_itself(binding: Binding | None) -> bool:
    statement = binding.moment.node if binding else None
    if not isinstance(statement, nodes.Assign):
        return isinstance(statement, nodes.AugmentedAssign)
    term = statement.value
    while isinstance(term, nodes.Binary):
        term = term.left
    return term is not statement.value and nodes.last_name(term) == nodes.last_name(
        statement.targets[0]
    )


def _carrier(torch: Torch, old: Node, iteration: Iteration, backward: Backward) -> Binding | None:
    def is_wanted(value: Value) -> bool:
        tensor = tensor_in(value)
        return tensor is not None and old in tensor.history.nodes

    log = torch.vm.bindings
    times = old.moment.time, iteration.started, backward.moment.time
    return next(log.carriers(is_wanted, *times), None) if log else None
