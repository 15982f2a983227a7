"""Which edits a finding gets, best first."""

from collections.abc import Callable, Container, Iterator
from pathlib import Path

from ..evidence import Evidence
from ..findings import Finding
from ..places import Place
from . import copies, detaching, flags, leaves, stale_graphs, views, writes
from .plans import Plan
from .privacy import Privacy
from .source import Source, Sources

Planner = Callable[[Source, Evidence], Iterator[Plan]]

_PLANNERS: dict[str, Planner] = {
    "IPL201": stale_graphs.forward_repeated,
    "IPL203": flags.graph_retained,
    "IPL301": detaching.plans,
    "IPL302": stale_graphs.outlived,
    "IPL401": flags.broadcast_off,
}


def plans_for(finding: Finding, sources: Sources, editable: Container[Path]) -> list[Plan]:
    """Those in the finding's own file come first, and among those the safe ones."""
    if finding.evidence is None:
        return []
    try:
        plans = _Planning(finding.evidence, sources, editable).plans(finding.code)
    except RecursionError:  # an expression too deep for `ast.unparse`
        return []
    return sorted(
        plans, key=lambda plan: (plan.fix.path != finding.place.path, not plan.fix.is_safe)
    )


class _Planning:
    def __init__(self, evidence: Evidence, sources: Sources, editable: Container[Path]) -> None:
        self._evidence = evidence
        self._sources = sources
        self._editable = editable
        self._privacy = Privacy(sources, evidence.operations)

    def plans(self, code: str) -> list[Plan]:
        evidence = self._evidence
        if code in _PLANNERS:
            places = (evidence.culprit, *evidence.culprit_calls, evidence.freed_by)
            return self._in_files(_PLANNERS[code], *places)
        if code == "IPL105":
            return self._on_write(leaves.plans)
        if evidence.is_rescaling:
            return self._on_write(writes.without_data)
        at_saves = self._in_files(copies.at_the_saves, *evidence.saved)
        if code == "IPL202":
            return at_saves
        if code == "IPL501":  # the gradient changes, to the right one
            return [each.unsafe() for each in (*self._on_write(writes.visible_rewrites), *at_saves)]
        option = self._in_files(
            lambda source, _: flags.inplace_off(source, evidence, self._privacy), evidence.culprit
        )
        on_write = [*option, *self._on_write(writes.rewrites), *self._on_write(writes.copy_first)]
        if code != "IPL106":
            return [*on_write, *(at_saves or self._on_write(writes.clone_arguments))]
        writable = self._in_files(views.writable, evidence.save)
        base = self._sources.of(evidence.save.path) if evidence.save else None
        if base and views.is_base_in_use(base, evidence):
            return writable  # any other edit would keep the write from the base
        is_lent = base and views.is_base_lent(base, evidence)
        return [*writable, *on_write] if is_lent else [*on_write, *writable]

    def _in_files(self, planner: Planner, *places: Place | None) -> list[Plan]:
        paths = dict.fromkeys(each.path for each in places if each and each.path in self._editable)
        sources = filter(None, map(self._sources.of, paths))
        return [each for source in sources for each in planner(source, self._evidence)]

    def _on_write(self, planner: Callable[[writes.Write], Iterator[Plan]]) -> list[Plan]:
        def on_write(source: Source, evidence: Evidence) -> Iterator[Plan]:
            if write := writes.find(source, evidence, self._privacy):
                yield from planner(write)

        overwrite = self._evidence.write
        return self._in_files(on_write, overwrite.place if overwrite else None)
