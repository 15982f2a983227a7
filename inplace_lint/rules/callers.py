"""Asks the real callers of some code whether what failed when it ran alone can fail for them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from itertools import islice
from pathlib import Path

from .. import budgets
from ..autograd.hazards import Hazard
from ..entries.callers import Caller, CallGraph
from ..entries.discovery import Entry, Start
from ..entries.running import Run, run_entry, run_with_configs
from ..give_ups import CUT_SHORT, Reason
from ..index.definitions import parts_of
from ..index.users import UserSearch
from ..interpreter.machine import Machine
from ..interpreter.seeking import ForwardBug, Sought
from ..models.torch.context import Torch
from ..moments import Moment
from ..project.distribution import is_installed
from ..project.modules import Project, SourceModule
from ..syntax import nodes
from ..syntax.units import Kind, Unit
from .conditions import Condition
from .diagnosis import Diagnosis, diagnose
from .judging import Judgement, judge

_Code = tuple[Path, int]  # a function, by its file and line, which outlast its parse
_MAY_HIDE_HAZARDS = CUT_SHORT - {Reason.PASSES, Reason.STEPS}
_MAY_SKIP_CODE = frozenset(
    {Reason.IMPORTED_CODE, Reason.MODELS, Reason.OPTIONS, Reason.PASSES, Reason.RECURSION}
)


class _Testimony(IntEnum):
    """What one run of a caller says. The later ones prevail."""

    SILENT = 0  # it did not run the code, or only for show
    CLEARS = 1  # it trained the code, ran it without grad or exported it, and nothing can fail
    UNSURE = 2  # it may do what fails, out of sight
    FAILS = 3  # in the same way
    LOST = 4  # it is too long to follow, and so are its own callers


@dataclass(slots=True)
class Answer:
    is_cleared: bool = False  # all the callers that count were followed, and none can fail
    condition: Condition | None = None  # on which one of them fails
    runs: list[Torch] = field(default_factory=list)  # in which they ran the code


@dataclass(slots=True)
class _Trial:
    run: Run
    judgement: Judgement
    functions: set[_Code]  # that it ran

    @property
    def sought(self) -> Sought:
        assert self.run.torch.vm.sought is not None
        return self.run.torch.vm.sought


@dataclass
class _Budget:
    """For all the callers of one module."""

    steps: int = budgets.STEPS_IN_CALLERS


@dataclass
class _Inquiry:
    """The callers of some definitions. All the findings in those share their runs."""

    graph: CallGraph
    budget: _Budget
    forward: ForwardBug | None
    trials: dict[tuple[Caller, Entry], list[_Trial]] = field(default_factory=dict)

    def trials_of(self, caller: Caller, entry: Entry) -> list[_Trial] | None:
        """None once the budget is spent."""
        if (caller, entry) not in self.trials:
            if self.budget.steps < 0:
                return None
            project = caller.definitions.project
            runs = list(run_with_configs(project, caller.module, entry, False, self._steer))
            self.budget.steps -= sum(run.torch.vm.spent + budgets.STEPS_A_CALLER for run in runs)
            self.trials[caller, entry] = [
                _Trial(run, judge(run.torch), _codes(run.torch.vm.functions_run)) for run in runs
            ]
        return self.trials[caller, entry]

    def _steer(self, vm: Machine) -> None:
        vm.sought = self.graph.sought(self.forward)


class Callers:
    """Of the code in one module."""

    def __init__(self, project: Project, module: SourceModule) -> None:
        self._module = module
        self._search = UserSearch(project, module.path)
        self._budget = _Budget()
        self._cleared: set[tuple[Unit, object]] = set()
        self._inquiries: dict[tuple[tuple[Unit, ...], ForwardBug | None], _Inquiry] = {}

    def ask(self, run: Run, diagnosis: Diagnosis) -> Answer:
        """About a bug that showed when an entry point was run alone."""
        top = run.entry.owner or run.entry.unit
        if top is None:
            return Answer()
        if top.kind is Kind.CLASS and is_installed(self._search.project, self._module.path):
            return Answer()  # anybody may train it, and its package may be huge
        if (top, diagnosis.key) in self._cleared:
            return Answer(is_cleared=True)  # through another of its methods
        path = _path_to(diagnosis.hazard)
        # The entry point stood in for the others on the way, which may have callers of their own.
        ways_in = {top: path[:1]}
        for depth, unit in enumerate(path, 1):
            if inner := self._tops.get(unit):
                ways_in.setdefault(inner, path[:depth])
        key = tuple(ways_in), _within_forward(run, diagnosis)
        if key not in self._inquiries and self._budget.steps >= 0:
            graph = CallGraph(self._search, self._module, list(ways_in))
            self._budget.steps -= len(graph) * budgets.STEPS_A_CALLER
            self._inquiries[key] = _Inquiry(graph, self._budget, key[1])
        ways = [{(each.path, each.line) for each in way} for way in ways_in.values()]
        inquiry = self._inquiries.get(key)
        answer = _Hearing(inquiry, diagnosis).answer(ways) if inquiry else Answer()
        is_partial = inquiry is not None and len(inquiry.graph) > budgets.CALLERS_FOUND
        if (is_partial or self._budget.steps < 0) and not answer.is_cleared:
            run.torch.vm.give_up(Reason.CALLERS)
        if answer.is_cleared:
            self._cleared.add((top, diagnosis.key))
        return answer

    def glance_at(self, units: list[Unit]) -> Iterator[tuple[Torch, Judgement]]:
        """Short runs of the programs in other files that train some code which is safe alone."""
        project, module = self._search.project, self._module
        tops = list(dict.fromkeys(self._tops[each] for each in units if each in self._tops))
        if not tops or is_installed(project, module.path):
            return
        graph = CallGraph(self._search, module, tops)

        def steer(vm: Machine) -> None:
            vm.sought = graph.sought(ForwardBug(frozenset([module.path]), None))
            vm.effort.limit = budgets.STEPS_IN_A_GLANCE

        programs = (each for each in graph.programs if each.module is not module and each.trains)
        for each in islice(programs, budgets.CALLERS_GLANCED_AT):
            if run := run_entry(project, each.module, each.entries[0], False, steer):
                yield run.torch, judge(run.torch)

    @cached_property
    def _tops(self) -> dict[Unit, Unit]:
        return {each.unit: each.top for each in parts_of(self._module)}


def _within_forward(run: Run, diagnosis: Diagnosis) -> ForwardBug | None:
    """None if it takes a training loop's own backward."""
    hazard, unit = diagnosis.hazard, run.entry.unit
    if hazard.backward and not hazard.backward.is_assumed:
        return None
    events = (each for each in (hazard.write, hazard.node, hazard.restriction) if each)
    files = frozenset(node.at.unit.path for each in events for node in each.moment.nodes())
    is_costly = run.entry.start is Start.MODULE and run.torch.vm.spent > budgets.STEPS_IN_IMPORTS
    needs_input = is_costly and diagnosis.condition.needs_input
    return ForwardBug(files, (unit.path, unit.line) if unit and needs_input else None)


def _path_to(hazard: Hazard) -> list[Unit]:
    """The functions that were running when it happened, outermost first."""
    event = hazard.write or hazard.backward
    assert event is not None
    units = (node.at.unit for node in reversed(event.moment.nodes()))
    return [each for each in dict.fromkeys(units) if each.members is None]


class _Hearing:
    """About one bug. The nearest callers come first, since their runs are the shortest.

    One that clears it alone may still be made to fail by a script, but that script's run shows so.
    """

    def __init__(self, inquiry: _Inquiry, diagnosis: Diagnosis) -> None:
        self._inquiry = inquiry
        self._diagnosis = diagnosis
        self._condition: Condition | None = None
        self._is_heard = False  # some caller has cleared it
        self._runs: list[Torch] = []

    def answer(self, ways_in: list[set[_Code]]) -> Answer:
        """Each of the graph's callees counts as run when one of its ways in is."""
        for callee, functions in zip(self._inquiry.graph.callees, ways_in, strict=True):
            if not (self._is_settled(callee, functions) and self._is_heard):
                return Answer(condition=self._condition, runs=self._runs)
        return Answer(is_cleared=True)

    def _is_settled(self, callee: Caller, functions: set[_Code]) -> bool:
        """Whether each way up ends in a caller that clears it, or in one that does not count."""
        is_settled, pending = True, [callee]
        for caller in pending:
            if caller.is_public:
                return False
            said = _Testimony.SILENT if caller is callee else self._hear(caller, functions)
            self._is_heard |= said is _Testimony.CLEARS or caller.is_used_without_grad
            if said is _Testimony.CLEARS:
                continue
            if said is _Testimony.LOST or caller.has_unseen_users:
                return False
            counts = said is not _Testimony.SILENT or (caller is not callee and caller.trains)
            is_settled &= bool(caller.users) or not counts
            pending += [each for each in caller.users if each not in pending]
            if not (is_settled or self._may_learn_more()):
                break
        return is_settled

    def _may_learn_more(self) -> bool:
        """Another caller may fail on other conditions."""
        known = self._condition
        return bool(known and not known.is_certain and not self._diagnosis.condition.is_certain)

    def _hear(self, caller: Caller, functions: set[_Code]) -> _Testimony:
        if caller.module is self._inquiry.graph.callees[0].module and not caller.trains:
            return _Testimony.SILENT  # a demo
        said, covered = _Testimony.SILENT, set[_Code]()
        for entry in caller.entries:
            if entry.unit and (entry.unit.path, entry.unit.line) in covered:
                continue
            trials = self._inquiry.trials_of(caller, entry)
            if trials is None:
                return _Testimony.LOST
            for trial in trials:
                self._runs += [trial.run.torch] if functions & trial.functions else []
                said = max(said, self._weigh(trial, functions, is_outermost=not caller.users))
                covered |= trial.functions if trial.run.torch.graph.backwards else set()
        return said

    def _weigh(self, trial: _Trial, functions: set[_Code], is_outermost: bool) -> _Testimony:
        run, known = trial.run, self._condition
        same = trial.judgement.diagnoses.get(self._diagnosis.key)
        if run.is_superseded:
            if same and known:  # it fails whatever the config
                self._condition = known.shortened_by(same.condition)
            return _Testimony.SILENT
        if same:
            if is_outermost:
                self._condition = known.either(same.condition) if known else same.condition
            return _Testimony.FAILS
        if Reason.STEPS in _gaps_in(run.torch) and not _has_gone_round(run.torch):
            return _Testimony.LOST
        if run.entry.unit and not _trains(run.torch, functions):
            return _Testimony.SILENT  # only a whole program shows that something is never trained
        if _leaves_doubt(trial, self._diagnosis):
            return _Testimony.UNSURE
        return _use_of(trial, functions)


def _gaps_in(torch: Torch) -> set[Reason]:
    return {reason for reason, *_ in torch.vm.effort.give_ups}


def _has_gone_round(torch: Torch) -> bool:
    """Whether a whole pass of a training loop was run, and the next as far as its backward."""
    first_passes: dict[int, int] = {}
    for backward in torch.graph.backwards:
        iteration = backward.moment.iteration
        while iteration:
            started = first_passes.setdefault(iteration.loop_started, iteration.started)
            if started != iteration.started and iteration.repeats:
                return True
            iteration = iteration.outer
    return False


def _leaves_doubt(trial: _Trial, diagnosis: Diagnosis) -> bool:
    """Whether a run that did not fail might have, had all of it been seen."""
    torch, lone, sought = trial.run.torch, diagnosis.hazard, trial.sought
    if trial.run.failure or not _gaps_in(torch).isdisjoint(_MAY_HIDE_HAZARDS):
        return True
    cause = _cause_of(lone)
    for hazard in trial.judgement.possible:
        if _cause_of(hazard) == cause or diagnose(torch, hazard).key == diagnosis.key:
            return True
    if lone.write is None or lone.write not in diagnosis.runs[0].graph.writes:
        return False
    writes = [each for each in torch.graph.writes if _place(each.moment.node) == cause]
    if not writes:
        is_left_out = sought.is_given_data or sought.is_inferred
        return not is_left_out and not _gaps_in(torch).isdisjoint(_MAY_SKIP_CODE)
    for write in (each for each in writes if each.is_tracked or each.is_hidden):
        unseen = write.storage.unseen_use
        if write.storage.is_foreign and write.made_by and write.made_by.edges:
            return True  # unseen code made it, and may have saved it
        if unseen and lone.node and _place(unseen.moment.node) == _place(lone.node.moment.node):
            return unseen.operation != lone.node.operation  # unseen code is in the saver's place
    return False


def _use_of(trial: _Trial, functions: set[_Code]) -> _Testimony:
    """What a run in which nothing failed did with some functions."""
    torch, sought = trial.run.torch, trial.sought
    backwards = [each for each in torch.graph.backwards if not each.is_assumed]
    moments = [each.moment for each in backwards]
    moments += [node.moment for each in backwards for node in each.nodes]
    if (backwards and sought.is_given_data) or any(_is_within(e, functions) for e in moments):
        return _Testimony.CLEARS
    if sought.is_handed_over:
        return _Testimony.UNSURE
    if functions.isdisjoint(trial.functions) and not (sought.is_given_data or sought.is_inferred):
        has_other_configs = any(key[0] is Reason.CONFIGS for key in torch.vm.effort.give_ups)
        return _Testimony.UNSURE if has_other_configs else _Testimony.SILENT
    has_graph = sought.is_given_data or _records_graph(torch, functions)
    counts = _trains(torch, functions) or sought.is_exported or not has_graph
    return _Testimony.CLEARS if counts else _Testimony.SILENT


def _trains(torch: Torch, functions: set[_Code]) -> bool:
    """With a backward, or with gradients of its own making while the code needs none."""
    if any(not each.is_assumed for each in torch.graph.backwards):
        return True
    inside = (each for each in torch.applications if _is_within(each.moment, functions))
    results = [tensor for each in inside for tensor in each.results]
    is_data = bool(results) and not any(each.history.needs_grad for each in results)
    return bool(torch.graph.step_times) and is_data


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
