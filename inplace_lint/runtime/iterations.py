"""Tells a graph left over from an earlier iteration from a step that merely came too soon.

A running program does not announce its loops. An iteration shows as the same call stack, again.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from inplace_lint.runtime.compiler import is_compiling
from inplace_lint.runtime.graph import Node, Record, node_of, nodes_to_run, record_of
from inplace_lint.runtime.ledger import Saved
from inplace_lint.runtime.sites import Site, now

# A program that generates code has new call stacks without end.
_MOST_STACKS = 10_000


@dataclass(eq=False)
class Backward:
    site: Site
    roots: Sequence[object]
    inputs: Sequence[object]
    retains: bool
    running: Record | None = None
    """Of the latest node that holds tensors. After an error, it is the one that raised."""
    suspects: list[Saved] = field(default_factory=list)
    """What that node may have saved, and has been overwritten."""

    @cached_property
    def records(self) -> list[tuple[Node, Record]]:
        nodes = nodes_to_run(self.roots, self.inputs)
        return [(node, record) for node in nodes if (record := record_of(node))]


@dataclass(frozen=True)
class Leftover:
    """The finding that a graph outlived its iteration."""

    is_recurrent_state: bool
    is_hoisted: bool
    """It was made once, before the loop."""
    made_at: Site | None
    """Of the tensor by which the old graph came in."""
    reused_at: Site | None


class History:
    """The latest backward from each call stack, and the time of the latest optimizer step."""

    def __init__(self) -> None:
        self._sites: dict[object, Site] = {}
        self._stepped_at = -1

    def note_step(self, *arguments: object) -> None:
        if not is_compiling():
            self._stepped_at = now()

    def stepped_after(self, backward: Site) -> bool:
        return self._stepped_at >= backward.time

    def add(self, site: Site) -> None:
        if len(self._sites) > _MOST_STACKS:
            self._sites.clear()
        self._sites[site.key()] = site

    def leftover(
        self, goal: Node, saved_at: Site, spoilt: int, is_step: bool, backward: Backward
    ) -> Leftover | None:
        """Whether `goal`, whose tensors were spoilt at that time, is from an earlier iteration."""
        fresh = [
            (node, record.site)
            for node, record in backward.records
            if record.site and node._sequence_nr() >= spoilt
        ]
        saving_lines, backward_lines = saved_at.lines(), backward.site.lines()
        sites = {site.key(): site for _, site in fresh}.values()
        forward_repeated = any(site.lines() == saving_lines for site in sites)
        backward_repeated = any(
            site.time >= saved_at.time and site.lines() == backward_lines
            for site in list(self._sites.values())
        )
        # With no new forward, a repeated backward is one iteration's losses, taken in turn.
        new_forward = forward_repeated or any(_reads_weight(node) for node, _ in fresh)
        if not ((backward_repeated and new_forward) or (is_step and forward_repeated)):
            return None
        consumer, old, feeds_layers = _route_to(goal, backward.roots, spoilt)
        made_at, reused_at = (_site_of(node) for node in (old, consumer))
        is_state = forward_repeated and feeds_layers
        return Leftover(is_state, not forward_repeated, made_at, reused_at)


def _site_of(node: Node) -> Site | None:
    record = record_of(node)
    return record.site if record else None


def _route_to(goal: Node, roots: Sequence[object], since: int) -> tuple[Node, Node, bool]:
    """The edge by which the new graph joins the old one, and whether a layer follows it.

    Recurrent state goes on through weights. An accumulator or a list joins only after them.
    """
    pending: list[tuple[Node, Node, Node, bool]] = [
        (node_of(root), None, None, False) for root in roots
    ]
    seen = set()
    best = None, None
    while pending:
        node, consumer, old, through_layer = pending.pop()
        if node is None or (node, through_layer) in seen:
            continue
        seen.add((node, through_layer))
        if old is None and node._sequence_nr() < since:
            old = node
        if node is goal:
            if through_layer:
                return consumer, old, True
            best = consumer, old
        if old is None:
            consumer, through_layer = node, through_layer or _reads_weight(node)
        pending += [(earlier, consumer, old, through_layer) for earlier, _ in node.next_functions]
    return *best, False


def _reads_weight(node: Node) -> bool:
    """Whether an input is a leaf, or made from one alone, as by a transpose or a cast."""
    for source, _ in node.next_functions:
        while source is not None and len(source.next_functions) == 1:
            source = source.next_functions[0][0]
        if hasattr(source, "variable"):
            return True
    return False
