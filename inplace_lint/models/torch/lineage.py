"""Keeps track of the cuts that a value comes from, also through numbers and arrays."""

from dataclasses import replace

from ...autograd.backward import Backward
from ...autograd.cuts import SEEN, Cut, CutKind, Lineage, joined
from ...autograd.graph import Operands
from ...autograd.hazards import Hazard, HazardKind
from ...autograd.tensors import Tensor
from ...guards import TRUE, Guard
from ...interpreter.references import parts_of
from ...interpreter.values import Choice, Items, Sort, Unknown, Value
from .context import Torch, noted_cuts


def of_numbers(values: list[Value], depth: int = 3) -> Lineage:
    """Of those among them that are no tensors. Only a tensor can hide a graph."""
    found = []
    for value in values:
        if isinstance(value, Unknown):
            if value.sort is not Sort.ANY and (cuts := noted_cuts(value)):
                found.append(Lineage(True, cuts))
        elif depth and (type(value) is Items or type(value) is Choice):
            found.append(of_numbers(list(parts_of(value)), depth - 1))
    return joined(found) if found else SEEN


def of_result(torch: Torch, inputs: Operands, values: list[Value]) -> Lineage:
    """For an op on these values, among which `inputs` are those that it passes gradients to."""
    found, numbers = torch.graph.lineage(inputs), of_numbers(values)
    return joined([found, numbers]) if numbers.cuts else found


def note_write(torch: Torch, target: Tensor, inputs: Operands, values: list[Value]) -> None:
    if target.hides:
        note_hidden_store(torch, target.hides, torch.vm.new_list(values))
    if torch.graph.follows_lineage and torch.graph.is_recording:
        target.history.lineage = joined([target.lineage, of_result(torch, inputs, values)])


def converted(torch: Torch, source: Value, kind: CutKind = CutKind.CONVERTED) -> tuple[Cut, ...]:
    """The cuts behind a copy of its values, which has no graph."""
    if not torch.graph.follows_lineage:
        return ()
    detached = torch.graph.cut(CutKind.DETACHED, torch.operands(source))
    # `x.detach().item()` is one conversion, and not a detach that is meant to stop a gradient.
    # A weight is copied on purpose, to set up or to average another.
    return tuple(
        replace(cut, kind=kind)
        if cut.kind is CutKind.DETACHED and not all(node.leaf for node in cut.behind)
        else cut
        for cut in joined([detached, of_numbers([source])]).cuts
    )


def as_plain(torch: Torch, source: Value, result: Unknown) -> Unknown:
    """A number, a list or an array with a tensor's values."""
    result.notes = converted(torch, source)
    return result


def as_copy(torch: Torch, source: Value, result: Tensor) -> Tensor:
    """A new tensor with the values of other tensors, or of numbers."""
    result.history.lineage = Lineage(True, converted(torch, source))
    return result


def note_hidden_store(torch: Torch, target: Tensor, source: Value) -> None:
    """Values that go in through `.data` leave their graph behind."""
    stored = Lineage(True, converted(torch, source, CutKind.HIDDEN))
    target.history.lineage = joined([target.history.lineage, stored])


def as_inferred(torch: Torch, result: Value) -> Value:
    """The result of a module that was called without grad, and not followed."""
    if isinstance(result, Unknown) and (cut := torch.graph.switched_off):
        result.notes = (replace(cut, is_inferred=True),)
    return result


def check_backward(torch: Torch, backward: Backward, roots: Operands, inputs: Operands) -> None:
    guards, here = torch.guards, torch.vm.guard
    if torch.vm.attempt:
        return

    def is_constant(tensors: Operands) -> bool:
        return not guards.are_compatible(here, torch.graph.needs_grad(tensors))

    def is_definite(cuts: tuple[Cut, ...]) -> bool:
        """A test between a switch and a backward may be the one that tells training apart."""
        return not any(c.kind is CutKind.NO_GRAD and guards.without(c.guard, here) for c in cuts)

    is_seen, cuts = backward.lineage
    cuts = tuple(cut for cut in cuts if guards.are_compatible(cut.guard, here))
    if is_seen and cuts and is_constant(roots) and is_definite(cuts):
        torch.training.failures.append((Hazard(HazardKind.NO_GRAPH, here, backward=backward), cuts))
        return
    for guard, tensor in inputs:
        is_seen, cuts = tensor.lineage
        if is_seen and guard == TRUE and is_constant([(guard, tensor)]) and is_definite(cuts):
            hazard = Hazard(HazardKind.CONSTANT_INPUT, here, backward=backward)
            torch.training.failures.append((hazard, cuts))


def check_leaf(torch: Torch, tensor: Tensor, guard: Guard) -> None:
    """For a tensor that an optimizer is given under this guard."""
    history, vm = tensor.history, torch.vm
    is_new = history.is_computed == TRUE and history.lineage.is_seen and not tensor.storage.sources
    if is_new and guard == TRUE and "retains_grad" not in (tensor.attributes or ()):
        made = history.nodes[-1].moment
        hazard = Hazard(HazardKind.NOT_A_LEAF, vm.guard, made=made, step=vm.now())
        torch.training.failures.append((hazard, ()))
