"""Gathers the verdicts on a file's writes, and words the audit rules, which list them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ..autograd.tensors import Write, WriteKind
from ..findings import Finding, JudgedWrite
from ..findings import Use as PlacedUse
from ..index import reading
from ..index.definitions import parts_of
from ..index.facts import Form, WriteSite
from ..models.torch import op_table
from ..models.torch.context import Torch
from ..project.modules import SourceModule
from ..syntax import nodes
from ..syntax.units import Unit
from .diagnosis import Diagnosis, culprits_of
from .judging import Suspicion
from .proofs import Ruling, Use, Verdict, rulings, use_of
from .quoting import Locator, operation_name, place_of, quote

_WORDS = {
    Verdict.SAFE: "it is safe today",
    Verdict.UNDECIDED: "whether it is safe could not be decided",
    Verdict.HAZARD: "it is not safe",
}
_NOT_REACHED = Ruling(Verdict.UNDECIDED, "no entry point was seen to write here")
_NOT_A_KNOWN_TENSOR = Ruling(Verdict.UNDECIDED, "what it writes comes from code that was not seen")
_RETAINED = {
    True: ("a later backward needs it", Ruling(Verdict.SAFE, "a later backward uses the graph")),
    False: (
        "no later backward needs it, so it can go",
        Ruling(Verdict.SAFE, "no later backward uses the graph"),
    ),
    None: (
        "whether a later backward needs it could not be decided",
        Ruling(Verdict.UNDECIDED, "its graph was not seen"),
    ),
}


@dataclass(slots=True)
class _Site:
    """One place that writes, over all the runs that reached it."""

    node: nodes.Node
    ruling: Ruling
    kind: WriteKind | None = None
    operation: str = ""
    calls: list[nodes.Node] = field(default_factory=list)
    is_option: bool = False
    is_latent: bool = False  # no write, but where a bug that no caller has would be reported
    made_by: dict[tuple[str, nodes.Site], Use] = field(default_factory=dict)
    saved_by: dict[tuple[str, nodes.Site], Use] = field(default_factory=dict)


class Audit:
    def __init__(self, locator: Locator) -> None:
        self._locator = locator
        self._writes: dict[nodes.Site, _Site] = {}
        self._wrappers: dict[nodes.Site, _Site] = {}
        self._retained: dict[nodes.Site, bool] = {}  # whether it was needed
        self._is_plain: dict[nodes.Site, bool] = {}  # it has only written lists and numbers
        self._set_up: set[nodes.Site] = set()

    def add_run(self, torch: Torch, suspicions: dict[Write, Suspicion]) -> None:
        broadcasts = []
        for write, ruling, waiting in rulings(torch, suspicions):
            culprits = culprits_of(write)[: 2 if write.chosen_at else 1]
            node = next(filter(self._locator.is_here, culprits), None)
            if write.kind is WriteKind.BROADCAST:
                broadcasts.append((write.chosen_at, ruling))
            elif node and write not in suspicions and _is_setting_up(write, ruling):
                self._set_up.add(node.at)
            elif node and write.guard and (write.storage.is_tensor or write.in_graph):
                site = _ruled(self._writes, node, ruling)
                if site.ruling is ruling:
                    site.kind, site.operation = write.kind, write.operation
                    site.calls = write.moment.nodes()
                site.is_option |= write.kind is WriteKind.OPTION
                _note(site.made_by, [use_of(write.made_by)])
                _note(site.saved_by, [use_of(saver, save.part) for saver, save in waiting])
        for moment, is_on in torch.wrappers:
            if is_on and self._locator.is_here(moment.node):
                own = [ruling for chosen_at, ruling in broadcasts if chosen_at is moment]
                for ruling in own or [_one_forward(torch)]:
                    if torch.graph.backwards or moment.node.at not in self._wrappers:
                        _ruled(self._wrappers, moment.node, ruling)
        for backward in torch.graph.backwards:
            if backward.nodes:
                at = backward.moment.node.at
                self._retained[at] = self._retained.get(at, False) or backward.is_needed_later
        for at, is_plain in torch.vm.plain_writes.items():
            if at.unit.path == self._locator.path:
                self._is_plain[at] = is_plain and self._is_plain.get(at, True)

    def clear(self, latent: Diagnosis) -> None:
        """A bug needs a caller that the project does not have."""
        hazard, condition = latent.hazard, latent.condition.brief
        saver, when = (
            use_of(hazard.node),
            f"when {condition}" if condition else "if it were trained",
        )
        failure = "overwrite what {} saved" if saver and hazard.write else "fail"
        reason = f"no caller in the project makes it fail, but it would {failure} {when}"
        ruling = Ruling(Verdict.UNDECIDED, reason, saver)
        judged = (*self._writes.values(), *self._wrappers.values())
        sites = [each for each in judged if each.ruling.bug == latent.key]
        for site in sites:
            site.ruling = ruling
        if not sites and (node := next(filter(self._locator.is_here, latent.culprits), None)):
            _ruled(self._writes, node, ruling).is_latent = True

    def count(self, module: SourceModule) -> Counter[Verdict]:
        counts = Counter(site.ruling.verdict for site in self._writes.values())
        counts[Verdict.UNDECIDED] += sum(1 for _ in self._unjudged(module))
        return counts

    def results(self, module: SourceModule) -> tuple[list[Finding], list[JudgedWrite]]:
        sites = list(self._writes.values())
        for unit, write in self._unjudged(module):
            if node := reading.node_of(unit, write):
                ruling = _NOT_A_KNOWN_TENSOR if node.at in self._is_plain else _NOT_REACHED
                is_option = write.form in (Form.OPTION, Form.FLAG) and write.option != "out"
                sites.append(_Site(node, ruling, is_option=is_option))
        found = [self._write_finding(site) for site in sites]
        for call in _retaining_calls(module):
            words, ruling = _RETAINED[self._retained.get(call.at)]
            finding = self._finding("IPL903", _Site(call, ruling), "keeps its graph")
            found.append(replace(finding, problem=f"{quote(call)} keeps its graph; {words}"))
        for site in self._wrappers.values():
            deed = "broadcasts BatchNorm's buffers at each forward"
            found.append(self._finding("IPL904", site, deed))
        return found, [self._judged(site) for site in sites]

    def _unjudged(self, module: SourceModule) -> Iterator[tuple[Unit, WriteSite]]:
        """What may write a tensor, by its syntax, and was never seen to."""
        settled: dict[Unit, set[nodes.Site]] = {}
        for at in {*self._writes, *self._set_up, *(k for k, v in self._is_plain.items() if v)}:
            settled.setdefault(at.unit, set()).add(at)
        for _, _, unit in parts_of(module):
            writes = reading.facts(unit).writes if unit.members is None else ()
            writes = [each for each in writes if _may_write_tensor(unit, each)]
            if writes and not reading.are_all_among(unit, writes, settled.get(unit, set())):
                places = {unit.place(at) for at in settled.get(unit, ())}
                spans = {reading.place_of(unit, each): each for each in writes}
                yield from ((unit, each) for place, each in spans.items() if place not in places)

    def _write_finding(self, site: _Site) -> Finding:
        if site.is_latent:
            return self._finding("IPL902", site, "may keep a graph past a write")
        if not site.is_option:
            deed = "writes a tensor that may be in a graph" if site.kind else "may write a tensor"
            return self._finding("IPL902", site, deed)
        return self._finding("IPL901", site, "works in place")

    def _finding(self, code: str, site: _Site, deed: str) -> Finding:
        verdict, reason = site.ruling.verdict, self._reason(site.ruling)
        problem = f"{quote(site.node)} {deed}; {_WORDS[verdict]}: {reason}"
        place = place_of(site.node)
        return Finding(code, problem, "", place, verdict=verdict.name.lower(), reason=reason)

    def _reason(self, ruling: Ruling) -> str:
        if (cause := ruling.cause) is None:
            return ruling.reason
        named = f"{operation_name(cause.operation)} ({self._locator.where(cause.node)})"
        return ruling.reason.replace("{}", named, 1)

    def _judged(self, site: _Site) -> JudgedWrite:
        made_by, saved_by = (
            tuple(PlacedUse(use.operation, place_of(use.node), use.part) for use in uses.values())
            for uses in (site.made_by, site.saved_by)
        )
        return JudgedWrite(
            place_of(site.node),
            site.kind.value if site.kind else "",
            site.ruling.verdict.name.lower(),
            self._reason(site.ruling),
            site.operation,
            tuple(map(place_of, site.calls)),
            made_by,
            saved_by,
        )


def _ruled(sites: dict[nodes.Site, _Site], node: nodes.Node, ruling: Ruling) -> _Site:
    site = sites.setdefault(node.at, _Site(node, ruling))
    if ruling.verdict > site.ruling.verdict:
        site.ruling = ruling
    return site


def _note(known: dict[tuple[str, nodes.Site], Use], uses: list[Use | None]) -> None:
    known.update({(use.operation, use.node.at): use for use in uses if use})


def _one_forward(torch: Torch) -> Ruling:
    if not torch.graph.backwards:
        return Ruling(Verdict.UNDECIDED, "no backward was seen")
    if torch.vm.effort.give_ups:
        return Ruling(Verdict.UNDECIDED, next(iter(torch.vm.effort.give_ups))[0].value)
    return Ruling(Verdict.SAFE, "each forward is followed by its backward")


def _is_setting_up(write: Write, ruling: Ruling) -> bool:
    """A constructor fills its weights before there is a graph."""
    is_harmless = ruling.verdict is Verdict.SAFE or not write.is_tracked
    return is_harmless and any(each.at.unit.names == ("__init__",) for each in write.moment.nodes())


def _may_write_tensor(unit: Unit, write: WriteSite) -> bool:
    name = write.operation.rpartition(".")[2]
    if write.form is Form.FLAG:
        layer = op_table.layer(write.operation)
        return layer is not None and "inplace" in layer.parameters
    if write.form is Form.METHOD:
        return name == "getattr" or op_table.has_operation(f"Tensor.{name}")
    if write.operation.startswith("torch.nn.init."):
        return unit.names != ("__init__",)
    return True


def _retaining_calls(module: SourceModule) -> list[nodes.Call]:
    """Whether or not they ever ran."""
    units = [each.unit for each in parts_of(module) if each.unit.members is None]
    return [
        node
        for unit in units
        if "retain_graph" in reading.facts(unit).keywords
        for node in nodes.walk(unit.statements)
        if isinstance(node, nodes.Call)
        and any(e.keyword == "retain_graph" and e.value[1:] == (True,) for e in node.arguments)
    ]
