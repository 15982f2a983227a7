"""Reads autograd's graph as it grows, and keeps a record on each node.

What a node saved is read back from its `_saved_*` attributes. Saved-tensor hooks would tell the
same, but they replace each tensor with a copy and switch off PyTorch's own check.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

from torch import Tensor
from torch.autograd.function import BackwardCFunction

from inplace_lint.runtime import memory
from inplace_lint.runtime.ledger import Ledger, Receipt, Saved
from inplace_lint.runtime.sites import Site
from inplace_lint.runtime.writes import tensors_in

Node = Any
"""`torch.autograd.graph.Node` declares only part of what nodes have."""

VIEW = "view"
"""The `part` of an entry that stands for the several views that one op returned."""

_RECORD = "inplace_lint"
# These hold tensors that Python cannot list: a write to a view, a C++ op, a TorchScript graph.
_OPAQUE_NODES = frozenset({"CopySlices", "CppFunction"})


class Operation:
    """One call into PyTorch. A layer such as `nn.GRU` makes hundreds of nodes in one."""

    __slots__ = ("arguments", "name", "site", "started", "targets")

    def __init__(
        self,
        name: str,
        site: Site | None,
        started: int,
        arguments: Iterable[object] = (),
        targets: Sequence[Tensor] = (),
    ) -> None:
        self.name = name
        self.site = site
        self.started = started
        self.arguments = arguments
        self.targets = targets


_UNSEEN = Operation("", None, 0)


class Record:
    """What the tracer knows of one node. It lives and dies with the node, whose pre-hook it is."""

    __slots__ = ("_entered", "freed_by", "op", "receipts", "site")

    def __init__(self, operation: Operation, entered: Callable[["Record"], None]) -> None:
        self.op = operation.name
        self.site = operation.site
        self.receipts: Sequence[Receipt] = ()
        self.freed_by: Site | None = None
        self._entered = entered

    def __call__(self, gradients: object) -> None:
        self._entered(self)

    @property
    def saves(self) -> list[Saved]:
        return [receipt.saved for receipt in self.receipts]


class Recorder:
    def __init__(self, ledger: Ledger, entered: Callable[[Record], None]) -> None:
        self._ledger = ledger
        self._entered = entered
        self.has_met_hooks = False
        """From then on, to read a save of unknown origin might run one of the program's hooks."""

    def record(self, operation: Operation, nodes: list[Node], is_hooked: bool) -> None:
        """Record these nodes, and those behind them that nothing has recorded yet."""
        while nodes:
            node = nodes.pop()
            if node is None or _RECORD in (metadata := node.metadata):
                continue
            edges = node.next_functions
            if not edges:  # a leaf's, which outlives every graph
                continue
            is_own = node._sequence_nr() >= operation.started
            maker = operation if is_own else _UNSEEN
            record = metadata[_RECORD] = Record(maker, self._entered)
            kind: type = type(node)
            attributes = _saved_attributes(kind)
            if attributes != ():
                node.register_prehook(record)
                if not (is_hooked if is_own else self.has_met_hooks):
                    saves = _read(node, attributes, maker) if attributes else _guess(maker)
                    record.receipts = [self._ledger.enter(saved) for saved in saves]
            for earlier, _ in edges:
                nodes.append(earlier)

    def record_unseen(self, tensors: Iterable[Tensor]) -> None:
        """Catch up with what TorchScript or another thread has made."""
        self.record(_UNSEEN, [base_of(tensor).grad_fn for tensor in tensors], self.has_met_hooks)

    def record_views(self, operation: Operation, view: Tensor) -> None:
        """PyTorch refuses to use one of several views once their base has been written."""
        record = record_of(view.grad_fn)
        if record and not record.receipts and memory.has_plain_memory(view):
            entry = Saved.of_counter(view, operation.name, operation.site, VIEW)
            record.receipts = [self._ledger.enter(entry)]


@cache
def _saved_attributes(kind: type) -> tuple[str, ...] | None:
    """Where a node of this class keeps tensors, or None if it does not show them."""
    if issubclass(kind, BackwardCFunction):
        return ("saved_tensors",)
    if kind.__name__ in _OPAQUE_NODES:
        return None
    return tuple(name.removeprefix("_raw") for name in dir(kind) if name.startswith("_raw_saved_"))


def _read(node: Node, attributes: Iterable[str], operation: Operation) -> Iterator[Saved]:
    op, site = operation.name, operation.site
    for attribute in attributes:
        try:
            value = getattr(node, attribute)
        except RuntimeError:  # As in `x.mul_(x)`, the op has overwritten what it saved.
            for target in operation.targets[:1]:
                saved = Saved.of(target.detach(), op, site, "input")
                saved.version -= 1
                yield saved
            continue
        if value is None:
            continue
        for tensor in tensors_in(value) if type(value) is tuple else (value,):
            if tensor.grad_fn is node:  # Kept whole, it would keep its own node alive.
                yield Saved.of(tensor.detach(), op, site, "output")
            else:  # Kept itself, as autograd keeps it, so that `input.data = ...` is seen.
                yield Saved.of(tensor, op, site, attribute.removeprefix("_saved_"))


def _guess(operation: Operation) -> Iterator[Saved]:
    """Any operand may have been saved. Only PyTorch's own error can confirm one."""
    targets = [id(target) for target in operation.targets]
    for tensor in tensors_in(operation.arguments):
        is_target = id(tensor) in targets
        if memory.has_plain_memory(tensor) and not (is_target and operation.name == "__setitem__"):
            part = "output" if is_target else "input"
            yield Saved.of_counter(tensor, operation.name, operation.site, part)


def base_of(tensor: Tensor) -> Tensor:
    base = tensor._base
    return tensor if base is None else base


def record_of(node: Node) -> Record | None:
    return None if node is None else node.metadata.get(_RECORD)


def node_of(root: object) -> Node:
    """Backward takes tensors and gradient edges."""
    return root.grad_fn if isinstance(root, Tensor) else getattr(root, "node", None)


def nodes_to_run(roots: Iterable[object], inputs: Collection[object]) -> list[Node]:
    """The nodes that a backward runs, in the engine's order: the newest first."""
    consumers: dict[Node, list[Node]] = {node: [] for node in map(node_of, roots) if node}
    pending = list(consumers)
    for node in pending:
        for earlier, _ in node.next_functions:
            if earlier is not None:
                if earlier not in consumers:
                    pending.append(earlier)
                consumers.setdefault(earlier, []).append(node)
    if inputs:
        ends, leaves = set(map(node_of, inputs)), set(map(id, inputs))
        pending = [
            consumer
            for node in consumers
            if node in ends or id(getattr(node, "variable", None)) in leaves
            for consumer in consumers[node]
        ]
        needed = set(pending)
        for node in pending:
            pending += [consumer for consumer in consumers[node] if consumer not in needed]
            needed.update(consumers[node])
    return sorted(set(pending), key=lambda node: -node._sequence_nr())
