"""Gives every write a verdict, and words the audit rules, which list risky patterns as such."""

from dataclasses import dataclass, field
from enum import IntEnum

from ..autograd.tensors import Write, WriteKind
from ..findings import Finding
from ..index.reading import facts
from ..models.torch.context import Torch
from ..project.modules import SourceModule
from ..syntax import nodes
from .diagnosis import culprits_of
from .quoting import Locator, place_of, quote


class Verdict(IntEnum):
    """The worst that any entry point found."""

    SAFE = 0
    UNDECIDED = 1
    HAZARD = 2


_WORDS = {
    Verdict.SAFE: "it is safe today",
    Verdict.UNDECIDED: "whether it is safe could not be decided",
    Verdict.HAZARD: "it is not safe",
}


@dataclass(slots=True)
class _Place:
    node: nodes.Node
    verdict: Verdict
    is_option: bool = False
    in_graph: bool = False
    is_shared: bool = False


@dataclass
class Audit:
    locator: Locator
    writes: dict[nodes.Site, _Place] = field(default_factory=dict)
    _wrappers: dict[nodes.Site, _Place] = field(default_factory=dict)
    _retained: dict[nodes.Site, bool] = field(default_factory=dict)  # whether it was needed

    def add_run(self, torch: Torch, doubts: dict[Write, Verdict]) -> None:
        floor = Verdict.UNDECIDED if torch.vm.effort.was_cut_short else Verdict.SAFE
        for write in torch.graph.writes:
            if write not in doubts and _is_setting_up(write):
                continue
            storage = write.storage
            node = next(
                filter(self.locator.is_here, culprits_of(write)[: 2 if write.chosen_at else 1]),
                None,
            )
            if node and write.guard and (storage.is_tensor or write.in_graph):
                is_open = storage.is_foreign and not write.is_hidden
                verdict = doubts.get(write, Verdict.UNDECIDED if is_open else floor)
                place = self.writes.setdefault(node.at, _Place(node, verdict))
                place.verdict = max(place.verdict, verdict)
                place.is_option |= write.kind is WriteKind.OPTION
                place.in_graph |= write.in_graph or is_open
                place.is_shared |= write.is_shared
        for moment, broadcasts in torch.wrappers:
            if broadcasts and self.locator.is_here(moment.node):
                found = [v for w, v in doubts.items() if w.chosen_at is moment]
                verdict = max(found, default=floor if torch.graph.backwards else Verdict.UNDECIDED)
                place = self._wrappers.setdefault(moment.node.at, _Place(moment.node, verdict))
                place.verdict = (
                    max(place.verdict, verdict) if torch.graph.backwards else place.verdict
                )
        for backward in torch.graph.backwards:
            if backward.nodes:
                at = backward.moment.node.at
                self._retained[at] = self._retained.get(at, False) or backward.is_needed_later

    def count(self, verdict: Verdict) -> int:
        return sum(place.verdict is verdict for place in self.writes.values())

    def findings(self, module: SourceModule) -> list[Finding]:
        found = []
        for call in _calls_with(module, "inplace"):
            self.writes.setdefault(call.at, _Place(call, Verdict.UNDECIDED)).is_option = True
        for place in self.writes.values():
            words, subject = _WORDS[place.verdict], quote(place.node)
            if place.is_option:
                if place.is_shared:
                    words += ", and code that still holds its input sees the new values"
                found.append(_finding("IPL901", f"{subject} works in place; {words}", place.node))
            elif place.in_graph:
                problem = f"{subject} writes a tensor that may be in a graph; {words}"
                found.append(_finding("IPL902", problem, place.node))
        for call in _calls_with(module, "retain_graph"):
            words = {
                True: "a later backward needs it",
                False: "no later backward needs it, so it can go",
                None: "whether a later backward needs it could not be decided",
            }[self._retained.get(call.at)]
            found.append(_finding("IPL903", f"{quote(call)} keeps its graph; {words}", call))
        for place in self._wrappers.values():
            problem = f"{quote(place.node)} broadcasts BatchNorm's buffers at each forward"
            found.append(_finding("IPL904", f"{problem}; {_WORDS[place.verdict]}", place.node))
        return found


def _is_setting_up(write: Write) -> bool:
    """A constructor fills its weights before there is a graph."""
    return any(node.at.unit.names == ("__init__",) for node in write.moment.nodes())


def _finding(code: str, problem: str, node: nodes.Node) -> Finding:
    return Finding(code, problem, "", place_of(node))


def _calls_with(module: SourceModule, keyword: str) -> list[nodes.Call]:
    """The calls that pass `keyword=True`, whether or not they ever ran."""
    parts = [unit for top in module.units for unit in top.members or [top]]
    units = [unit for unit in parts if keyword in facts(unit).keywords]
    return [
        node
        for unit in units
        for node in nodes.walk(unit.statements)
        if isinstance(node, nodes.Call)
        and any(each.keyword == keyword and each.value[1:] == (True,) for each in node.arguments)
    ]
