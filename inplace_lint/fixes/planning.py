"""Which edits a finding gets, best first."""

import ast
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from ..findings import Evidence, Finding
from ..places import Place
from . import copies, detaching, flags, leaves, stale_graphs, variables, writes
from .edits import Fix, Plan
from .source import Source, parsed

Planner = Callable[[Source, Evidence], Iterator[Plan]]


def edits_for(finding: Finding, text: str) -> Fix | None:
    """The best fix inside the finding's own file, whose source is `text`. It is not re-linted."""
    found = plans_for(finding, {finding.place.path: text})
    return next((each.fix for each in found if not each.is_guess), None)


def plans_for(finding: Finding, texts: dict[Path, str]) -> list[Plan]:
    """The candidates that edit one of these files."""
    evidence = finding.evidence
    if evidence is None:
        return []

    def planned(planner: Planner, *places: Place | None) -> list[Plan]:
        paths = dict.fromkeys(each.path for each in places if each and each.path in texts)
        sources = filter(None, (parsed(path, texts[path]) for path in paths))
        try:
            return [each for source in sources for each in planner(source, evidence)]
        except RecursionError:  # an expression too deep for `ast.unparse`
            return []

    code = finding.code
    if code in _PLANNERS:
        places = (evidence.culprit, *evidence.culprit_calls, evidence.freed_by)
        return planned(_PLANNERS[code], *places)
    if code == "IPL501" and evidence.saved_part == "scale":
        return planned(_on_write(writes.without_data), evidence.write)
    at_save = planned(_at_the_save, evidence.save) if evidence.saved_part else []
    option = planned(flags.inplace_off, evidence.culprit) if code in ("IPL101", "IPL106") else []
    rewrites = planned(_on_write(writes.rewrites), evidence.write)
    if code == "IPL202":
        return at_save
    if code == "IPL501":  # the gradient changes, to the right one
        unsafe = [*planned(_on_write(_visible_rewrites), evidence.write), *at_save]
        return [replace(each, fix=replace(each.fix, is_safe=False)) for each in unsafe]
    first = planned(_on_write(writes.copy_first), evidence.write)
    # Writing to an argument is wrong for any caller that saved it, not only for the one seen.
    on_argument = planned(_on_write(_argument_rewrites), evidence.write)
    safe = [each for each in (*rewrites, *first) if each.fix.is_safe]
    return list(dict.fromkeys([*option, *on_argument, *safe, *at_save, *rewrites, *first]))


def _on_write(planner: Callable[[writes.Write], Iterator[Plan]]) -> Planner:
    def on_write(source: Source, evidence: Evidence) -> Iterator[Plan]:
        if write := writes.find(source, evidence):
            yield from planner(write)

    return on_write


def _at_the_save(source: Source, evidence: Evidence) -> Iterator[Plan]:
    write = writes.find(source, evidence)
    return copies.at_the_save(source, evidence, write.target if write else None)


def _argument_rewrites(write: writes.Write) -> Iterator[Plan]:
    scope = write.source.scope(write.node)
    returns = any(isinstance(each, ast.Return) and each.value for each in ast.walk(scope))
    if returns and write.source.code(write.target) in variables.parameters(scope):
        yield from writes.rewrites(write)


def _visible_rewrites(write: writes.Write) -> Iterator[Plan]:
    """Not those through `.data`, which autograd would still not see."""
    if isinstance(write.target, ast.Name) and not write.evidence.is_shared:
        yield from writes.rewrites(write)


_PLANNERS: dict[str, Planner] = {
    "IPL105": _on_write(leaves.plans),
    "IPL201": stale_graphs.forward_repeated,
    "IPL203": flags.graph_retained,
    "IPL301": detaching.plans,
    "IPL302": stale_graphs.outlived,
    "IPL401": flags.broadcast_off,
}
