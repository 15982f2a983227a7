"""Gathers the verdicts on a file's writes, and words the audit rules, which list them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ..autograd.tensors import Write, WriteKind
from ..findings import Finding, JudgedWrite
from ..findings import Use as PlacedUse
from ..index import reading
from ..index.definitions import Definitions, parts_of
from ..index.facts import Form, WriteSite
from ..models.torch import op_table
from ..models.torch.context import Torch
from ..project.modules import SourceModule
from ..syntax import nodes
from ..syntax.units import Unit
from .accounts import operation_name
from .diagnosis import Diagnosis, culprits_of
from .judging import Suspicion
from .proofs import Ruling, Saves, Use, Verdict, rulings, use_of
from .quoting import Locator, place_of, quote
from .setting_up import SettingUp

_WORDS = {
    Verdict.SAFE: "it is safe today",
    Verdict.UNDECIDED: "whether it is safe could not be decided",
    Verdict.HAZARD: "it is not safe",
}
_NOT_REACHED = Ruling(Verdict.UNDECIDED, "no entry point was seen to write here")
_NOT_A_KNOWN_TENSOR = Ruling(Verdict.UNDECIDED, "what it writes comes from code that was not seen")
_SETS_UP = Ruling(Verdict.SAFE, "only constructors and initialisers run it, before any graph")
_SPOILT = {
    Verdict.HAZARD: "a later backward needs it, and finds it overwritten",
    Verdict.UNDECIDED: "a later backward needs it, and may find it overwritten",
}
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
    def __init__(self, definitions: Definitions, locator: Locator) -> None:
        self._module = definitions.script
        self._setting_up = SettingUp(definitions)
        self._locator = locator
        self._writes: dict[nodes.Site, _Site] = {}
        self._wrappers: dict[nodes.Site, _Site] = {}
        self._retained: dict[nodes.Site, bool] = {}  # whether it was needed
        self._is_plain: dict[nodes.Site, bool] = {}  # it has only written lists and numbers
        self._spoilt: dict[nodes.Site, Verdict] = {}  # a graph that is retained and then written

    def add_run(self, torch: Torch, suspicions: dict[Write, Suspicion]) -> None:
        broadcasts = []
        for write, ruling, waiting in rulings(torch, suspicions):
            if write.kind is WriteKind.BROADCAST:
                broadcasts.append((write.chosen_at, ruling))
            elif write.guard and (write.storage.is_tensor or write.in_graph):
                is_set_up = write not in suspicions and not waiting and self._sets_up(write)
                for node in self._sites_of(write):
                    self._add_write(node, write, _SETS_UP if is_set_up else ruling, waiting)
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
        self._note_spoilt_graphs(torch, suspicions)
        for at, is_plain in torch.vm.plain_writes.items():
            if at.unit.path == self._locator.path:
                self._is_plain[at] = is_plain and self._is_plain.get(at, True)

    def _sites_of(self, write: Write) -> list[nodes.Node]:
        """Where it stands in this file, and each call here that passes its `inplace` on."""
        is_here = self._locator.is_here
        own = [each for each in culprits_of(write)[: 2 if write.chosen_at else 1] if is_here(each)]
        makers = write.chosen_at.nodes()[1:] if write.chosen_at else []
        return own[:1] + [each for each in makers if is_here(each) and _passes_inplace(each)]

    def _add_write(self, node: nodes.Node, write: Write, ruling: Ruling, waiting: Saves) -> None:
        site = _ruled(self._writes, node, ruling)
        if site.ruling is ruling:
            site.kind, site.operation = write.kind, write.operation
            site.calls = write.moment.nodes()
        site.is_option |= write.kind is WriteKind.OPTION
        _note(site.made_by, [use_of(write.made_by)])
        _note(site.saved_by, [use_of(saver, save.part) for saver, save in waiting])

    def _sets_up(self, write: Write) -> bool:
        units = [each.at.unit for each in write.moment.nodes() if self._locator.is_here(each)]
        return write.kind is not WriteKind.OPTION and not self._setting_up.units.isdisjoint(
            units[:1]
        )

    def _note_spoilt_graphs(self, torch: Torch, suspicions: dict[Write, Suspicion]) -> None:
        verdicts = {
            each.hazard.node: Verdict.HAZARD if each.bug else Verdict.UNDECIDED
            for each in sorted(suspicions.values(), key=lambda each: bool(each.bug))
        }
        for backward in torch.graph.backwards if verdicts else ():
            found = [verdicts[each] for each in backward.nodes if each in verdicts]
            if backward.retains and backward.is_needed_later and found:
                at = backward.moment.node.at
                self._spoilt[at] = max(self._spoilt.get(at, Verdict.SAFE), *found)

    @property
    def units_found_safe(self) -> list[Unit]:
        """Those with a write that is safe for the arguments that it was given here."""
        sites = (each for each in self._writes.values() if each.ruling.verdict is Verdict.SAFE)
        return list(dict.fromkeys(e.node.at.unit for e in sites if e.ruling is not _SETS_UP))

    def add_callers_run(self, torch: Torch, suspicions: dict[Write, Suspicion]) -> None:
        """A program elsewhere may give other layers or hooks, and so make a write here fail."""
        for write, ruling, _ in rulings(torch, suspicions):
            sites = (self._writes.get(each.at) for each in culprits_of(write)[:2])
            site = next(filter(None, sites), None)
            if site and ruling.verdict is Verdict.HAZARD and ruling.verdict > site.ruling.verdict:
                reason = f"{ruling.reason} when {torch.vm.script.path.name} runs it"
                site.ruling = replace(ruling, reason=reason)

    def clear(self, latent: Diagnosis) -> None:
        """A bug needs a caller that the project does not have."""
        hazard, condition, saver = latent.hazard, latent.condition.brief, use_of(latent.hazard.node)
        when = f"when {condition}" if condition else "as it stands, if it were trained"
        failure = "overwrite what {} saved" if saver and hazard.write else "fail"
        reason = f"no caller in the project makes it fail, but it would {failure} {when}"
        ruling = Ruling(Verdict.UNDECIDED, reason, saver)
        judged = (*self._writes.values(), *self._wrappers.values())
        sites = [each for each in judged if each.ruling.bug == latent.key]
        for site in sites:
            site.ruling = ruling
        if not sites and (node := next(filter(self._locator.is_here, latent.culprits), None)):
            _ruled(self._writes, node, ruling).is_latent = True

    def count(self) -> Counter[Verdict]:
        counts = Counter(site.ruling.verdict for site in self._writes.values())
        counts.update(self._by_syntax(*each).verdict for each in self._unjudged())
        return counts

    def results(self) -> tuple[list[Finding], list[JudgedWrite]]:
        sites = list(self._writes.values())
        for unit, write in self._unjudged():
            if node := reading.node_of(unit, write):
                ruling = self._by_syntax(unit, write)
                if ruling is _NOT_REACHED and node.at in self._is_plain:
                    ruling = _NOT_A_KNOWN_TENSOR
                is_option = write.form in (Form.OPTION, Form.FLAG) and write.option != "out"
                sites.append(_Site(node, ruling, is_option=is_option))
        found = [self._write_finding(site) for site in sites]
        for call in _retaining_calls(self._module):
            words, ruling = _RETAINED[self._retained.get(call.at)]
            if verdict := self._spoilt.get(call.at):
                words, ruling = _SPOILT[verdict], Ruling(verdict, _SPOILT[verdict])
            finding = self._finding("IPL903", _Site(call, ruling), "keeps its graph")
            found.append(replace(finding, problem=f"{quote(call)} keeps its graph; {words}"))
        for site in self._wrappers.values():
            deed = "broadcasts BatchNorm's buffers at each forward"
            found.append(self._finding("IPL904", site, deed))
        return found, [self._judged(site) for site in sites]

    def _by_syntax(self, unit: Unit, write: WriteSite) -> Ruling:
        setting_up = self._setting_up
        is_safe = unit in setting_up.units and setting_up.is_harmless(unit, write)
        return _SETS_UP if is_safe else _NOT_REACHED

    def _unjudged(self) -> Iterator[tuple[Unit, WriteSite]]:
        """What may write a tensor, by its syntax, and was never seen to."""
        settled: dict[Unit, set[nodes.Site]] = {}
        for at in {*self._writes, *(at for at, is_plain in self._is_plain.items() if is_plain)}:
            settled.setdefault(at.unit, set()).add(at)
        for _, _, unit in parts_of(self._module):
            writes = reading.facts(unit).writes if unit.members is None else ()
            writes = [each for each in writes if _may_write_tensor(each)]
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


def _passes_inplace(call: nodes.Node) -> bool:
    arguments = call.arguments if isinstance(call, nodes.Call) else ()
    return any(each.keyword == "inplace" and each.value[1:] == (True,) for each in arguments)


def _may_write_tensor(write: WriteSite) -> bool:
    name = write.operation.rpartition(".")[2]
    if write.form is Form.FLAG:
        layer = op_table.layer(write.operation)
        return layer is not None and "inplace" in layer.parameters
    if write.form is Form.METHOD:
        return name == "getattr" or op_table.has_operation(f"Tensor.{name}")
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
