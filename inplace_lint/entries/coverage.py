"""Which definitions a run has covered, so that they need not be run by themselves."""

from ..give_ups import Reason
from ..index.reading import evident_writes, facts
from ..models.torch.context import Torch
from ..syntax import nodes
from ..syntax.units import Unit
from . import nesting
from .discovery import Entry, Start


def is_covered(entry: Entry, covered: set[Unit | nodes.Site]) -> bool:
    if entry.is_nested:
        return entry.unit in covered and nesting.nodes_along(entry)[-1][0].at in covered
    return entry.unit in covered


def definitions_of(entry: Entry) -> set[Unit | nodes.Site]:
    """With a module's `forward`, which need not be run as a function too."""
    if entry.unit is None or entry.is_nested:
        return set()
    return {entry.unit, *(each for each in entry.unit.members or () if each.names == ("forward",))}


def covered_by(torch: Torch, entry: Entry) -> set[Unit | nodes.Site]:
    """The definitions that need not be run again by themselves, and the units they stand in."""
    backwards = torch.graph.backwards
    if not backwards:
        return set()
    reached = {node for backward in backwards for node in backward.nodes}
    is_really_trained = not backwards[-1].is_assumed
    if entry.start is Start.FORWARD and not entry.path[-1].parameters:
        return set()  # a demo
    covered = set(torch.vm.functions_run)
    for call in torch.module_calls:
        outputs = torch.operands(call.result)
        is_judged = call.input_needs_grad and any(
            node in reached for _, tensor in outputs for node in tensor.history.nodes
        )
        if call.cls.at and (is_really_trained or is_judged or not call.grad_enabled):
            covered.add(call.cls.at)
    if not is_really_trained:
        # A hazard that is lost in the doubts of a large model may be plain in its own class.
        writers = {each.write.moment.node.at.unit for each in torch.graph.hazards if each.write}
        writers |= _with_writes_left_out(torch)
        covered = {at for at in covered if writers.isdisjoint([at.unit, *(at.unit.members or ())])}
    return {*covered, *(at.unit for at in covered)}


def _with_writes_left_out(torch: Torch) -> set[Unit]:
    """The file's functions that left out a write or, in a `forward`, a layer that was costly."""
    vm = torch.vm
    reached = {each.moment.node.at for each in torch.graph.writes}.union(vm.plain_writes)
    units = {at.unit for at in vm.functions_run if at.unit.path == vm.script.path}
    narrowed = {
        at.unit
        for reason, at, _ in vm.effort.give_ups
        if reason is Reason.IMPORTED_CODE and at.unit.names == ("forward",)
    }
    return {
        unit
        for unit in units
        if unit.names != ("__init__",) and facts(unit).writes
        if unit in narrowed or any(each.at not in reached for each in evident_writes(unit))
    }
