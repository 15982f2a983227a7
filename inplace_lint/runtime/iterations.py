"""Tells a graph left over from an earlier iteration from a step that merely came too soon.

A running program does not announce its loops. An iteration shows as the same call stack, again.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

from torch import Tensor
from torch.autograd.graph import Node

from inplace_lint.runtime.sites import Site
from inplace_lint.runtime.writes import Write

_REUSED_AT = "inplace_lint.reused_at"
# A program that generates code has new call stacks without end.
_MOST_STACKS = 10_000


@dataclass(frozen=True, eq=False)
class Backward:
    site: Site
    roots: Sequence[object]


@dataclass(frozen=True)
class Leftover:
    """The finding that a graph outlived its iteration."""

    is_recurrent_state: bool
    reused_at: Site | None


class _LatestVisits:
    def __init__(self) -> None:
        self._sites: dict[object, Site] = {}

    def add(self, site: Site) -> None:
        if len(self._sites) > _MOST_STACKS:
            self._sites.clear()
        self._sites[site.key()] = site

    def has_visit(self, site: Site, since: int) -> bool:
        lines = site.lines()
        return any(s.time >= since and s.lines() == lines for s in list(self._sites.values()))


class History:
    def __init__(self) -> None:
        self._backwards = _LatestVisits()
        self._saves = _LatestVisits()
        self._weights_saved_at = -1

    def note_backward(self, site: Site) -> None:
        self._backwards.add(site)

    def note_save(self, site: Site, tensor: Tensor) -> None:
        """Needed only while some spoiled graph is alive."""
        self._saves.add(site)
        base = tensor if tensor._base is None else tensor._base
        if base.requires_grad and base.is_leaf:
            self._weights_saved_at = site.time

    def leftover(
        self, saved_at: Site, write: Write, backward: Backward, node: Node | None
    ) -> Leftover | None:
        after_write = write.site.time + 1
        forward_repeated = self._saves.has_visit(saved_at, after_write)
        backward_repeated = self._backwards.has_visit(backward.site, saved_at.time)
        stepped = write.site.optimizer_caller() is not None
        # With no new forward, a repeated backward is one iteration's losses, taken in turn.
        new_forward = forward_repeated or self._weights_saved_at >= after_write
        if not ((backward_repeated and new_forward) or (stepped and forward_repeated)):
            return None
        reused_at, feeds_layers = _route_to(node, backward.roots)
        return Leftover(forward_repeated and feeds_layers, reused_at)


def _marks(node: Any) -> dict[str, Site]:
    """Lives and dies with the node. PyTorch declares it as a method, but it is an attribute."""
    return cast(dict[str, Site], node.metadata)


def nodes_older_than(time: int, tensors: Iterable[Tensor]) -> list[Node]:
    """The nodes from before `time` that nothing since has built upon."""
    nodes = []
    for tensor in tensors:
        # A view that autograd forbids raises here. Whether the program fails is the op's affair.
        with suppress(RuntimeError):
            node = tensor.grad_fn
            if node is not None and node._sequence_nr() < time:
                earlier = _marks(node).get(_REUSED_AT)
                if earlier is None or earlier.time <= time:
                    nodes.append(node)
    return nodes


def mark_reused(nodes: Iterable[Node]) -> None:
    site = Site()
    for node in nodes:
        _marks(node)[_REUSED_AT] = site


def _route_to(goal: Node | None, roots: Iterable[object]) -> tuple[Site | None, bool]:
    """Where the new graph joins the old one that holds `goal`, and whether it does so at a layer.

    Recurrent state goes on through weights. An accumulator or a list joins only after them.
    """
    pending: list[tuple[Node | None, Site | None, bool]] = [
        (root.grad_fn if isinstance(root, Tensor) else getattr(root, "node", None), None, False)
        for root in roots
    ]
    seen = set()
    best: Site | None = None
    while pending:
        node, reused_at, through_layer = pending.pop()
        if node is None or (node, through_layer) in seen:
            continue
        seen.add((node, through_layer))
        reused_at = reused_at or _marks(node).get(_REUSED_AT)
        if node is goal:
            if through_layer:
                return reused_at, True
            best = reused_at
        through_layer = through_layer or (reused_at is None and _reads_weight(node))
        pending += [(earlier, reused_at, through_layer) for earlier, _ in node.next_functions]
    return best, False


def _reads_weight(node: Node) -> bool:
    """Whether an input is a leaf, or made from one alone, as by a transpose or a cast."""
    for source, _ in node.next_functions:
        while source is not None and len(source.next_functions) == 1:
            source = source.next_functions[0][0]
        if hasattr(source, "variable"):
            return True
    return False
