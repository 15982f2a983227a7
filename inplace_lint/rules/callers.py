"""Asks the real callers of some code whether what failed when it ran alone can fail for them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from .. import budgets
from ..autograd.hazards import Hazard
from ..entries.callers import Caller, CallGraph
from ..entries.discovery import Entry
from ..entries.running import Run, run_with_configs
from ..give_ups import CUT_SHORT, Reason
from ..interpreter.machine import Machine
from ..models.torch.context import Torch
from ..moments import Moment
from ..project.distribution import is_installed
from ..project.modules import Project, SourceModule
from ..syntax import nodes
from ..syntax.units import Unit
from .conditions import Condition
from .diagnosis import Diagnosis, diagnose
from .judging import Judgement, judge

_Code = tuple[Path, int]  # a function, by its file and line, which outlast its parse
_SKIPS_CODE = frozenset({Reason.IMPORTED_CODE, Reason.MODELS, Reason.RECURSION, Reason.OPTIONS})


class _Testimony(Enum):
    """What one run of a caller says. The later ones prevail."""

    SILENT = "it did not run the code, or only for show"
    CLEARS = "it trained the code, ran it without grad or exported it, and nothing can fail"
    UNSURE = "it may do what fails, out of sight"
    FAILS = "it fails in the same way"


@dataclass(slots=True)
class Answer:
    is_cleared: bool = False  # all the callers that count were followed, and none can fail
    condition: Condition | None = None  # on which one of them fails


@dataclass(slots=True)
class _Trial:
    run: Run
    judgement: Judgement
    functions: set[_Code]  # that it ran


@dataclass
class _Inquiry:
    """The callers of some definitions. All the findings in those share their runs."""

    project: Project
    graph: CallGraph
    trials: dict[tuple[Caller, Entry], list[_Trial]] = field(default_factory=dict)
    spent: int = 0

    def trials_of(self, caller: Caller, entry: Entry) -> list[_Trial] | None:
        """None once the budget is spent."""
        if (caller, entry) not in self.trials:
            if self.spent > budgets.STEPS_IN_CALLERS:
                return None
            runs = list(run_with_configs(self.project, caller.module, entry, False, self._steer))
            self.spent += sum(each.torch.vm.spent + budgets.STEPS_TO_START for each in runs)
            self.trials[caller, entry] = [
                _Trial(each, judge(each.torch), _codes(each.torch.vm.functions_run))
                for each in runs
            ]
        return self.trials[caller, entry]

    def _steer(self, vm: Machine) -> None:
        vm.sought = self.graph.sought()


class Callers:
    """Of the code in one module."""

    def __init__(self, project: Project, module: SourceModule) -> None:
        self._project = project
        self._module = module
        self._inquiries: dict[tuple[Unit, ...], _Inquiry] = {}

    def ask(self, run: Run, diagnosis: Diagnosis) -> Answer:
        """About a bug that showed when an entry point was run alone."""
        top = run.entry.owner or run.entry.unit
        if top is None or is_installed(self._project, self._module.path):
            return Answer()
        path = _path_to(diagnosis.hazard)
        # The entry point stood in for the others on the way, which may have callers of their own.
        ways_in = {top: path[:1]}
        for depth, unit in enumerate(path, 1):
            if inner := self._top_of(unit):
                ways_in.setdefault(inner, path[:depth])
        key = tuple(ways_in)
        if key not in self._inquiries:
            graph = CallGraph(self._project, self._module, list(key))
            self._inquiries[key] = _Inquiry(self._project, graph)
        hearing = _Hearing(self._inquiries[key], diagnosis, list(ways_in.values()))
        answer = hearing.answer()
        if hearing.is_over_budget:
            run.torch.vm.give_up(Reason.CALLERS)
        return answer

    def _top_of(self, unit: Unit) -> Unit | None:
        tops = (each for each in self._module.units if unit in (each, *(each.members or ())))
        return next(tops, None) if unit.path == self._module.path else None


def _path_to(hazard: Hazard) -> list[Unit]:
    """The functions that were running when it happened, outermost first."""
    event = hazard.write or hazard.backward
    assert event is not None
    units = (node.at.unit for node in reversed(event.moment.nodes()))
    return [each for each in dict.fromkeys(units) if each.members is None]


class _Hearing:
    """About one bug."""

    def __init__(self, inquiry: _Inquiry, diagnosis: Diagnosis, ways_in: list[list[Unit]]) -> None:
        self._inquiry = inquiry
        self._diagnosis = diagnosis
        self._ways_in = [{(each.path, each.line) for each in way} for way in ways_in]
        # What each caller says of each of the definitions, in the order of `ways_in`.
        self._said: dict[Caller, list[_Testimony]] = {}
        self._cleared: list[tuple[_Trial, list[_Testimony]]] = []
        self._condition: Condition | None = None
        self.is_over_budget = False

    def answer(self) -> Answer:
        graph = self._inquiry.graph
        for caller in graph.outermost_first():
            if self._condition and (caller.top or self._is_whole(self._condition)):
                break
            self._hear(caller)
        if self._condition:
            return Answer(condition=self._condition)
        is_heard = any(said[0] is _Testimony.CLEARS for _, said in self._cleared)
        settled = (self._is_settled(each, which) for which, each in enumerate(graph.callees))
        return Answer(is_cleared=is_heard and all(settled))

    def _is_whole(self, condition: Condition) -> bool:
        return condition.is_certain or self._diagnosis.condition.is_certain

    def _hear(self, caller: Caller) -> None:
        is_demo = caller.module is self._inquiry.graph.callees[0].module and not caller.trains
        heard = [
            said for entry in caller.entries if not is_demo for said in self._of(caller, entry)
        ]
        if heard:
            self._said[caller] = [max(each, key=_rank) for each in zip(*heard, strict=True)]

    def _of(self, caller: Caller, entry: Entry) -> list[list[_Testimony]]:
        if entry.unit:
            own = {(each.path, each.line) for each in entry.unit.members or [entry.unit]}
            if outer := [said for trial, said in self._cleared if own & trial.functions]:
                return outer
        trials = self._inquiry.trials_of(caller, entry)
        if trials is None:
            self.is_over_budget = True
            return [[_Testimony.UNSURE] * len(self._ways_in)]
        return [self._weigh(each) for each in trials if not each.run.is_superseded]

    def _weigh(self, trial: _Trial) -> list[_Testimony]:
        if same := trial.judgement.diagnoses.get(self._diagnosis.key):
            known = self._condition
            self._condition = known.either(same.condition) if known else same.condition
            return [_Testimony.FAILS] * len(self._ways_in)
        if _leaves_doubt(trial, self._diagnosis):
            return [_Testimony.UNSURE] * len(self._ways_in)
        said = [_use_of(trial, functions) for functions in self._ways_in]
        if _Testimony.CLEARS in said:
            self._cleared.append((trial, said))
        return said

    def _is_settled(self, callee: Caller, which: int) -> bool:
        """Whether each way up ends in a caller that clears it, or in one that does not count."""
        pending = [callee]
        for caller in pending:
            said = self._said[caller][which] if caller in self._said else _Testimony.SILENT
            if said is _Testimony.CLEARS:
                continue
            counts = said is _Testimony.UNSURE or (caller.top is None and caller.trains)
            counts |= (
                bool(caller.entries and caller.top) and caller not in self._inquiry.graph.callees
            )
            if caller.has_unseen_users or (counts and not caller.users):
                return False
            pending += [each for each in caller.users if each not in pending]
        return True


def _rank(testimony: _Testimony) -> int:
    return list(_Testimony).index(testimony)


def _leaves_doubt(trial: _Trial, diagnosis: Diagnosis) -> bool:
    """Whether a run that did not fail might have, had all of it been seen."""
    torch, write = trial.run.torch, diagnosis.hazard.write
    reasons = {reason for reason, *_ in torch.vm.effort.give_ups}
    if trial.run.failure or not reasons.isdisjoint(CUT_SHORT):
        return True
    cause = _cause_of(diagnosis.hazard)
    for hazard in trial.judgement.possible:
        if _cause_of(hazard) == cause or diagnose(torch, hazard).key == diagnosis.key:
            return True
    if write is None or write not in diagnosis.runs[0].graph.writes:
        return False
    writes = [each for each in torch.graph.writes if _place(each.moment.node) == cause]
    if not writes:
        return not reasons.isdisjoint(_SKIPS_CODE)
    return any(
        each.is_tracked and each.in_graph and (each.storage.is_foreign or each.storage.unseen_use)
        for each in writes
    )


def _use_of(trial: _Trial, functions: set[_Code]) -> _Testimony:
    """What a run in which nothing failed did with some functions."""
    torch, sought = trial.run.torch, trial.run.torch.vm.sought
    assert sought is not None
    backwards = [each for each in torch.graph.backwards if not each.is_assumed]
    moments = (e.moment for backward in backwards for e in (backward, *backward.nodes))
    if any(_is_within(each, functions) for each in moments):
        return _Testimony.CLEARS
    if sought.is_handed_over:
        return _Testimony.UNSURE
    if functions.isdisjoint(trial.functions):
        return _Testimony.SILENT
    counts = backwards or sought.is_exported or not _records_graph(torch, functions)
    return _Testimony.CLEARS if counts else _Testimony.SILENT


def _records_graph(torch: Torch, functions: set[_Code]) -> bool:
    return any(e.grad_enabled and _is_within(e.moment, functions) for e in torch.applications)


def _is_within(moment: Moment, functions: set[_Code]) -> bool:
    return not functions.isdisjoint(_codes(node.at for node in moment.nodes()))


def _codes(sites: Iterable[nodes.Site]) -> set[_Code]:
    return {(at.unit.path, at.unit.line) for at in sites}


def _cause_of(hazard: Hazard) -> tuple[Path, int, int] | None:
    event = hazard.write or hazard.backward
    return _place(event.moment.node) if event else None


def _place(node: nodes.Node) -> tuple[Path, int, int]:
    return node.at.unit.path, node.at.unit.line, node.at.number
