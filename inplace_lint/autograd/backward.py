"""One pass of backward: which nodes it runs, and which of them find their tensors changed."""

from collections.abc import Container, Iterator
from functools import cached_property

from ..guards import FALSE, TRUE, Guard, Guards
from ..moments import Moment
from .cuts import UNSEEN
from .hazards import Hazard, HazardKind
from .tensors import History, Node, Save, Write, WriteKind

RESCALED = "<scaling>"  # the `part` of a save that stands for a hidden multiplication


class Backward:
    def __init__(
        self,
        guards: Guards,
        moment: Moment,
        roots: list[tuple[Guard, Node]],
        retains: Guard,
        targets: set[Node] | None,
        intact: Container[Node] = (),
    ) -> None:
        """`nodes` stops at those that are known to be `intact`, with all that they lead to."""
        self.moment = moment
        self.retains = retains
        self.is_assumed = False  # stands for the caller's backward, which is not visible
        self.is_needed_later = False
        self.lineage = UNSEEN  # of its roots
        self._guards = guards
        self._roots = roots
        self._consumers: dict[Node, list[tuple[Guard, Node]]] = {}
        self._intact, self.stops_early = intact, bool(intact)
        order = reachable([node for _, node in roots], intact)
        self.nodes = order if targets is None else _leading_to(targets, order)

    def reach(self, node: Node) -> Guard:
        return self._reach.get(node, FALSE)

    def path_to(self, node: Node, guard: Guard) -> list[Node]:
        """From a root down to a node that it reaches under this guard."""
        path = [node]
        while self.reach(node) and (ways := self._consumers.get(path[-1])):
            open_ways = [way for way in ways if self._guards.are_compatible(way[0], guard)]
            path.append((open_ways or ways)[-1][1])
        return path[::-1]

    @cached_property
    def _reach(self) -> dict[Node, Guard]:
        # Most passes meet nothing changed, and never need their guards.
        both, either = self._guards.both, self._guards.either
        reach: dict[Node, Guard] = {}
        for guard, node in self._roots:
            reach[node] = either(reach.get(node, FALSE), guard)
        for node in reachable([node for _, node in self._roots]):
            if here := reach.get(node, FALSE):
                for guard, child in node.edges:
                    before = reach.get(child, FALSE)
                    reach[child] = either(before, way := both(here, guard))
                    if reach[child] != before:
                        self._consumers.setdefault(child, []).append((way, node))
        return reach

    def hazards(self) -> list[Hazard]:
        """One for each earlier pass or write that spoils this one, however many nodes it hits."""
        found: dict[object, Hazard] = {}
        for node in self.nodes:
            for hazard in () if node in self._intact else self._hazards_at(node):
                write = hazard.write
                key = (write.moment.time if write else hazard.freed_by, hazard.kind)
                first = found.setdefault(key, hazard)
                union = self._guards.either(first.guard, hazard.guard)
                if union != first.guard and union == hazard.guard:
                    found[key] = hazard
                first.guard = union
        return list(found.values())

    def _hazards_at(self, node: Node) -> Iterator[Hazard]:
        changed = [save for save in node.saves if len(save.storage.writes) > save.version]
        if not changed and not node.freed_by:
            return
        guards, intact = self._guards, self.reach(node)
        for earlier in node.freed_by:
            held = guards.both(guards.both(intact, node.holds_tensors), earlier.reach(node))
            earlier.is_needed_later |= held != FALSE
            if freed := guards.without(held, earlier.retains):
                yield Hazard(HazardKind.FREED, freed, None, node, None, self, earlier)
                intact = guards.without(intact, freed)
        for save in changed:
            yield from self._overwrites(node, save, guards.both(intact, save.guard))

    def _overwrites(self, node: Node, save: Save, intact: Guard) -> Iterator[Hazard]:
        """Blames the first write. One that autograd notices comes before any that it does not."""
        writes = save.storage.writes
        later = writes[save.version : save.until]
        if save.part == RESCALED:
            later = later[:1]
        for write in sorted(later, key=lambda write: write.is_hidden):
            if intact == FALSE:
                return
            if save.part == RESCALED:
                kind = HazardKind.RESCALED
            elif (write.is_hidden and _repeats_a_projection(write, writes[: save.version])) or (
                save.is_unchecked and _keeps_the_gradient(node, save, write)
            ):
                continue
            elif write.is_hidden or save.is_unchecked:
                kind = HazardKind.SILENT
            else:
                kind = HazardKind.OVERWRITTEN
            reaches = self._guards.both(self._when(write), write.storage.shares_with(save.storage))
            if guard := self._guards.both(intact, reaches):
                yield Hazard(kind, guard, write, node, save, self)
                intact = self._guards.without(intact, guard)

    def _when(self, write: Write) -> Guard:
        if write.needs_gradient:
            applies = has_gradient(self._guards, *write.needs_gradient)
            write.guard, write.needs_gradient = self._guards.both(write.guard, applies), None
        return write.guard


def has_gradient(guards: Guards, history: History, events: int | None = None) -> Guard:
    """When a leaf's `.grad` is set, after so many events or by now."""
    is_set = FALSE
    for event in (history.gradient_events or [])[:events]:
        if isinstance(event, Backward):
            for node in history.nodes:
                is_set = guards.either(is_set, event.reach(node))
        else:
            is_set = guards.select(event[0], TRUE if event[1] else FALSE, is_set)
    return is_set


def _repeats_a_projection(write: Write, earlier: list[Write]) -> bool:
    """Masking or clamping a weight again, as a masked layer's forward does, changes nothing."""
    projects = not write.is_scaling and any(
        word in write.operation for word in ("mul", "*=", "clamp", "clip", "fill", "setitem")
    )
    return projects and any(each.moment.node is write.moment.node for each in earlier[-4:])


def _keeps_the_gradient(node: Node, save: Save, write: Write) -> bool:
    """Whether an activation's gradient stays right, though its saved result is overwritten."""
    maker, change = node.kind.lower(), write.operation.lower()
    if save.part != "output":
        return False
    if "softmax" in maker:  # its items depend on one another, but they are positive already
        return "log" not in maker and change.rstrip("_").endswith(("relu", "relu6"))
    if maker.endswith((".relu", ".relu_")):  # it only asks where the result is positive
        return write.kind is WriteKind.OPTION or "relu" in change
    # No gradient comes back through the items that these change.
    return change.rstrip("_") in ("relu", "relu6", "hardtanh", "threshold", "clamp", "masked_fill")


def reachable(roots: list[Node], ends: Container[Node] = ()) -> list[Node]:
    """Consumers first."""
    seen = dict.fromkeys(roots)
    pending = list(seen)
    for node in pending:
        for _, child in () if node in ends else node.edges:
            if child not in seen:
                seen[child] = None
                pending.append(child)
    return sorted(pending, key=lambda node: -node.moment.time)


def _leading_to(targets: set[Node], order: list[Node]) -> list[Node]:
    useful = set(targets)
    run = []
    for node in reversed(order):
        if any(child in useful for _, child in node.edges):
            useful.add(node)
            run.append(node)
    return run[::-1]


class IntactGraph:
    """The nodes that passes have retained, until something is written that any node has saved.

    Without it, many passes through one growing graph would cost the square of its size.
    """

    def __init__(self) -> None:
        self.nodes: dict[Node, Backward] = {}  # each with the last pass that went through it
        self.leaves: list[Node] = []

    def clear(self) -> None:
        self.nodes, self.leaves = {}, []

    def add(self, backward: Backward) -> None:
        """For a pass that retains its graph."""
        for node in backward.nodes:
            if earlier := self.nodes.get(node):
                earlier.is_needed_later |= backward.stops_early and not node.leaf
            elif any(len(each.storage.writes) > each.version for each in node.saves) or any(
                each.retains != TRUE for each in node.freed_by
            ):
                return self.clear()
            elif node.leaf:
                self.leaves.append(node)
            self.nodes[node] = backward
