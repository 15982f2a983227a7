"""Records ops, writes and backward passes, as autograd would, and collects the hazards."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Protocol

from .. import budgets
from ..guards import FALSE, TRUE, Guard, Guards
from ..moments import Moment
from .backward import RESCALED, Backward, IntactGraph
from .cuts import SEEN, UNSEEN, Cut, CutKind, Lineage, joined
from .hazards import Hazard, HazardKind
from .tensors import History, Node, Save, Tensor, UnseenUse, Write, WriteKind

# The tensors that an argument may be or hold, each with the guard under which it does.
Operands = list[tuple[Guard, Tensor]]

_HANDED_OVER = "it went into {}, which may have saved it"


class Program(Protocol):
    """The running program."""

    guards: Guards
    guard: Guard
    effects: int
    time: int

    def now(self) -> Moment: ...

    def repeat_loop(self, started: int) -> None:
        """Give one more pass to the loop that started then."""


def _graphs_of(operands: Operands) -> tuple[Node, ...]:
    return tuple(each.history.nodes[-1] for _, each in operands if each.history.needs_grad)


class Graph:
    def __init__(self, program: Program, follows_lineage: bool) -> None:
        self._program = program
        self._guards = program.guards
        self.grad_enabled: Guard = TRUE
        self.follows_lineage = follows_lineage  # only a run with a backward of its own needs it
        self.switched_off: Cut | None = None  # where the program itself last switched grad off
        self.handed_over: dict[Tensor, None] = {}  # to unseen code
        self.saves_originals: Guard = TRUE  # not under hooks or modes that keep copies
        self.checks_versions: Guard = TRUE
        self.recomputed: list[tuple[int, Save]] | None = None  # in a checkpoint, with their times
        self.maybe = self._guards.doubtful("shapes or the back end")
        self.hazards: list[Hazard] = []
        self.writes: list[Write] = []
        self.backwards: list[Backward] = []
        self._intact = IntactGraph()
        self.step_times: list[int] = []
        self.awaits_backward = False  # something was saved since the last pass that freed its graph
        self._nodes: list[Node] = []

    def release(self) -> None:
        """Breaks the cycles between nodes, storages and passes."""
        for node in self._nodes:
            for save in node.saves:
                save.storage.saves.clear()
                save.storage.writes.clear()
            node.edges.clear()
            node.leaf = None
        for write in self.writes:
            write.storage.writes.clear()
        for backward in self.backwards:
            vars(backward).clear()
        vars(self).clear()

    @property
    def is_recording(self) -> bool:
        """Whether gradients may be on, on the path that is being run."""
        enabled = self.grad_enabled
        return enabled == TRUE or self._guards.are_compatible(enabled, self._program.guard)

    def needs_grad(self, operands: Operands) -> Guard:
        if len(operands) == 1 and operands[0][0] == TRUE:
            return operands[0][1].history.needs_grad
        both, either, needed = self._guards.both, self._guards.either, FALSE
        for guard, tensor in operands:
            needed = either(needed, both(guard, tensor.history.needs_grad))
        return needed

    def node(self, operation: str, inputs: Operands, kind: str = "") -> tuple[Node | None, Guard]:
        """The node of an op, if it makes one, and the guard under which it does."""
        if self.grad_enabled != TRUE and not self.is_recording:
            return None, FALSE
        both, either = self._guards.both, self._guards.either
        edges, recorded, is_spent = [], FALSE, True
        for guard, tensor in inputs:
            history = tensor.history
            if history.needs_grad and (
                edge := both(both(guard, history.needs_grad), self.grad_enabled)
            ):
                edges.append((edge, history.nodes[-1]))
                recorded = either(recorded, edge)
                is_spent = is_spent and history.nodes[-1].is_spent
                if tensor.restriction:
                    self._check_stale_view(tensor, edge)
        self._program.effects += recorded == TRUE
        if recorded > TRUE:
            recorded = self._guards.simple(self._guards.within(recorded, self._program.guard))
        if not edges:
            return None, recorded
        node = Node(self._program.now(), operation, edges, [], FALSE, kind, is_spent)
        return self.add(node), recorded

    def add(self, node: Node) -> Node:
        """Keeps it for `release`."""
        self._nodes.append(node)
        return node

    def lineage(self, inputs: Operands) -> Lineage:
        """That of an op's result, where gradients would flow to these."""
        if not self.follows_lineage:
            return UNSEEN
        found = joined([tensor.lineage for _, tensor in inputs])
        if self.is_recording:
            return found
        behind = _graphs_of(inputs)
        if self.switched_off is None or (found.is_seen and not behind):
            return found if self.switched_off else UNSEEN
        return Lineage(True, (replace(self.switched_off, behind=behind),))

    def cut(self, kind: CutKind, inputs: Operands) -> Lineage:
        """The lineage of a value that is computed from these, and has no graph."""
        if not self.follows_lineage:
            return SEEN
        earlier = [Lineage(True, tensor.lineage.cuts) for _, tensor in inputs]
        if behind := _graphs_of(inputs):
            cut = Cut(kind, self._program.now(), self._program.guard, behind)
            earlier = [Lineage(True, (cut,))]
        return joined(earlier)

    def detached(self, tensor: Tensor, kind: CutKind = CutKind.DETACHED) -> Tensor:
        result = tensor.detached()
        result.history.lineage = self.cut(kind, [(TRUE, tensor)])
        return result

    def save(self, node: Node, operands: Operands, when: Guard, part: str) -> None:
        both = self._guards.both
        node.holds_tensors = self._guards.either(node.holds_tensors, when)
        when = both(both(when, self._program.guard), self.saves_originals)
        for guard, tensor in operands:
            if guard := both(guard, when):
                self.awaits_backward |= not node.is_spent
                # `.data` has a version counter of its own, which nobody else raises.
                unchecked = self.checks_versions != TRUE or tensor.hides is not None
                for is_shared, memory in tensor.storage.memories():
                    if kept := both(guard, is_shared):
                        node.saves.append(Save(memory, len(memory.writes), kept, part, unchecked))
                        memory.saves.append((node, node.saves[-1]))
                        if self.recomputed is not None:
                            self.recomputed.append((self._program.time, node.saves[-1]))

    def share(self, tensor: Tensor, source: Tensor, when: Guard) -> None:
        """Say that a new tensor is a view of another under this guard, and else a copy."""
        if when:
            earlier = [(self._guards.both(when, g), each) for g, each in source.storage.sources]
            tensor.storage.sources = ((when, source), *earlier[: budgets.SHARED_SOURCES])
            tensor.storage.is_foreign = source.storage.is_foreign

    def note_unseen_use(
        self, tensors: Iterable[Tensor], operation: str, risk: str = _HANDED_OVER
    ) -> None:
        """No later write of these can be proven safe."""
        for tensor in tensors if self.is_recording else ():
            if risk == _HANDED_OVER:
                self.handed_over[tensor] = None
            for _, memory in tensor.storage.memories():
                if memory.unseen_use is None:
                    memory.unseen_use = UnseenUse(risk, operation, self._program.now())

    def set_requires_grad(self, tensor: Tensor, wanted: Guard) -> None:
        guards = self._guards
        self._program.effects += 1
        if tensor.is_view and wanted and tensor.history.needs_grad == FALSE:
            tensor.history, tensor.is_view = History([]), False
        history = tensor.history
        if wanted and not (history.nodes and history.nodes[-1].leaf):
            if history.is_computed == TRUE:
                return
            edges = [(history.is_computed, node) for node in history.nodes[-1:]]
            history.nodes.append(self.add(Node(self._program.now(), "", edges, [], leaf=history)))
        changes = guards.without(self._program.guard, history.is_computed)
        if not wanted and changes and history.needs_grad and history.lineage.is_seen:
            history.lineage = self.cut(CutKind.FROZEN, [(TRUE, tensor)])
        elif wanted == TRUE and history.lineage.cuts:
            kept = tuple(cut for cut in history.lineage.cuts if cut.kind is not CutKind.FROZEN)
            history.lineage = history.lineage._replace(cuts=kept)
        history.needs_grad = guards.select(changes, wanted, history.needs_grad)

    def detach_in_place(self, tensor: Tensor) -> None:
        history, guard = tensor.history, self._program.guard
        self._program.effects += 1
        needs_grad = self._guards.without(history.needs_grad, guard)
        is_computed = self._guards.without(history.is_computed, guard)
        lineage = UNSEEN if needs_grad else self.cut(CutKind.DETACHED, [(TRUE, tensor)])
        tensor.history = History(history.nodes[-1:], needs_grad, is_computed, None, lineage)

    def write(
        self,
        tensor: Tensor,
        kind: WriteKind,
        operation: str,
        node: tuple[Node | None, Guard] = (None, FALSE),
        chosen_at: Moment | None = None,
    ) -> Write:
        """Overwrite a tensor. `node` is the writing op's, which becomes its place in the graph."""
        guards, history, storage = self._guards, tensor.history, tensor.storage
        guard = self._program.guard
        if not storage.is_tensor:  # only a tensor can need grad
            guard = guards.both(guard, history.needs_grad)
        write = Write(storage, guard, self._program.now(), kind, operation, chosen_at)
        write.is_hidden, write.is_on_view = tensor.hides is not None, tensor.is_view
        write.in_graph = bool(storage.saves or history.needs_grad or node[0])
        write.made_by = history.nodes[-1] if history.nodes else None
        self._program.effects += storage.is_tensor
        storage.writes.append(write)
        self.writes.append(write)
        if storage.saves or storage.sources:
            self._intact.clear()
        tracked = guards.both(guard, self.grad_enabled)
        write.is_tracked = bool(tracked) and not write.is_hidden
        on_leaf = self._check(write, tensor, tracked, node[1])
        recorded = guards.without(guards.both(tracked, node[1]), on_leaf)
        for is_shared, source in storage.sources:
            source.storage.writes.append(write)
            write.in_graph |= bool(source.storage.saves)
            if not write.is_hidden and history.needs_grad:
                self._check(write, source, guards.both(tracked, is_shared), node[1])
        if node[0] and recorded:
            self._rebase(history, node[0], recorded)
        return write

    def _check(self, write: Write, tensor: Tensor, tracked: Guard, makes_node: Guard) -> Guard:
        """Notes the errors that a write raises at once. Gives when it is on a leaf."""
        guards, history, restriction = self._guards, tensor.history, tensor.restriction
        on_leaf = guards.without(guards.both(tracked, history.needs_grad), history.is_computed)
        if on_leaf:
            self.hazards.append(Hazard(HazardKind.LEAF, on_leaf, write))
        if restriction:
            recorded = guards.without(guards.both(tracked, makes_node), on_leaf)
            if refused := guards.both(recorded, restriction.guard):
                hazard = Hazard(HazardKind.RESTRICTED, refused, write, restriction=restriction)
                self.hazards.append(hazard)
        return on_leaf

    def update(self, tensor: Tensor, kind: WriteKind, operation: str, moment: Moment) -> Write:
        """Overwrite a parameter or buffer from outside the graph. One moment may update many."""
        write = Write(tensor.storage, self._program.guard, moment, kind, operation)
        tensor.storage.writes.append(write)
        self._intact.clear()
        self._program.effects += 1
        return write

    def note_hidden_scaling(self, tensor: Tensor, operation: str) -> None:
        """Call before scaling `tensor.data`: the gradient that passes later lacks the factor."""
        node, recorded = self.node(operation, [(tensor.history.is_computed, tensor)])
        if node and (guard := self._guards.both(recorded, self._program.guard)):
            node.saves.append(Save(tensor.storage, len(tensor.storage.writes), guard, RESCALED))
            self._rebase(tensor.history, node, guard)

    def _rebase(self, history: History, node: Node, guard: Guard) -> None:
        guards = self._guards
        node.edges = [(guards.both(edge, guard), child) for edge, child in node.edges]
        node.holds_tensors = guards.both(node.holds_tensors, guard)
        if history.needs_grad:
            node.edges.append((history.needs_grad, history.nodes[-1]))
        history.nodes.append(node)
        history.needs_grad = guards.either(history.needs_grad, guard)
        history.is_computed = guards.either(history.is_computed, guard)

    def _check_stale_view(self, tensor: Tensor, used: Guard) -> None:
        """A restricted view may not even be used once its base has been written."""
        restriction, both = tensor.restriction, self._guards.both
        assert restriction is not None
        for write in tensor.storage.writes[restriction.version :][:1]:
            guard = both(both(used, write.guard), self._program.guard)
            guard = both(guard, both(restriction.guard, write.storage.shares_with(tensor.storage)))
            if guard and not write.is_hidden and write.kind is not WriteKind.STEP:
                hazard = Hazard(HazardKind.RESTRICTED, guard, write, restriction=restriction)
                self.hazards.append(hazard)

    def backward(
        self,
        roots: Operands,
        retains: Guard = FALSE,
        inputs: Operands | None = None,
        accumulates: bool = True,
        is_assumed: bool = False,
    ) -> Backward:
        guards, starts, needed = self._guards, [], []
        for guard, tensor in roots:
            here = guards.both(guard, self._program.guard)
            if start := guards.both(here, tensor.history.needs_grad):
                starts.append((start, tensor.history.nodes[-1]))
                needed.append((tensor.history.needs_grad, here))
        targets = None
        if inputs is not None:
            targets = {node for _, tensor in inputs for node in tensor.history.nodes[-1:]}
        if retains != TRUE:
            self._intact.clear()
        is_large = targets is None and len(self._intact.nodes) > budgets.NODES_WALKED_AGAIN
        intact = self._intact.nodes if is_large else {}
        backward = Backward(guards, self._program.now(), starts, retains, targets, intact)
        backward.lineage = joined(tensor.lineage for _, tensor in roots) if roots else UNSEEN
        backward.is_assumed = is_assumed
        self.backwards.append(backward)
        self._program.effects += 1
        # A root must need grad, which settles doubts about the unknown code that made it. Work from
        # before this iteration is likelier to be preprocessing than the source of the gradient.
        started = backward.moment.iteration.started if backward.moment.iteration else 0
        if not is_assumed and all(e.leaf or e.moment.time > started for e in backward.nodes):
            for needs_grad, where in needed:
                guards.assume(needs_grad, where)
        self.awaits_backward = retains != FALSE
        self.hazards += backward.hazards()
        iteration = backward.moment.iteration
        while iteration and retains and not self.hazards:
            earlier = range(iteration.loop_started, iteration.started)
            if any(node.moment.time in earlier and not node.leaf for node in backward.nodes):
                self._program.repeat_loop(iteration.loop_started)
            iteration = iteration.outer
        for node in backward.nodes:
            node.is_spent = not (retains or node.leaf)
            if node.holds_tensors:
                node.freed_by = (*node.freed_by[-3:], backward)
        ends = dict.fromkeys([*backward.nodes, *self._intact.leaves]) if intact else backward.nodes
        if retains == TRUE and targets is None:
            self._intact.add(backward)
        for node in ends if targets is None else targets:
            if node.leaf and accumulates:
                node.leaf.note_gradient(backward)
        return backward
