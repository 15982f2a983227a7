"""Asks the real callers of some code whether what failed when it ran alone can fail for them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from .. import budgets
from ..autograd.hazards import Hazard, HazardKind
from ..entries.callers import Caller, CallGraph
from ..entries.discovery import Entry, Start
from ..entries.grad_modes import is_private_to_inference
from ..entries.running import Run, run_entry, run_with_configs
from ..give_ups import Reason
from ..index.definitions import Definition, Definitions, parts_of
from ..index.users import UserSearch
from ..interpreter.machine import Machine
from ..interpreter.seeking import ForwardBug
from ..models.torch.context import Torch
from ..models.unseen import naming
from ..project.distribution import is_installed
from ..project.modules import Project, SourceModule
from ..syntax.units import Kind, Unit
from .caller_runs import CallerResult, CallersRun, Code
from .conditions import Condition
from .diagnosis import Diagnosis
from .judging import Judgement, judge


@dataclass(slots=True)
class Answer:
    is_cleared: bool = False  # all the callers that count were followed, and none can fail
    is_suspected: bool = False  # one of them ran the code, and failed or may have
    condition: Condition | None = None  # on which one of them fails
    runs: list[Torch] = field(default_factory=list)  # in which they ran the code


@dataclass
class _Budget:
    """For all the callers of one module."""

    steps: int = budgets.STEPS_IN_CALLERS


@dataclass
class _SharedRuns:
    """The callers of some definitions. All the findings in those share their runs."""

    graph: CallGraph
    budget: _Budget
    forward: ForwardBug | None
    runs: dict[tuple[Caller, Entry], list[CallersRun]] = field(default_factory=dict)

    def runs_of(self, caller: Caller, entry: Entry) -> list[CallersRun] | None:
        """None once the budget is spent."""
        if (caller, entry) not in self.runs:
            if self.budget.steps < 0:
                return None
            project = caller.definitions.project
            runs = list(run_with_configs(project, caller.module, entry, False, self._steer))
            self.budget.steps -= sum(run.torch.vm.spent + budgets.STEPS_A_CALLER for run in runs)
            self.runs[caller, entry] = [CallersRun(run) for run in runs]
        return self.runs[caller, entry]

    def _steer(self, vm: Machine) -> None:
        vm.sought = self.graph.sought(self.forward)


class Callers:
    """Of the code in one module."""

    def __init__(self, project: Project, module: SourceModule) -> None:
        self._module = module
        self._search = UserSearch(project, module.path)
        self._budget = _Budget()
        self._cleared: set[tuple[Unit, object]] = set()
        self._shared: dict[tuple[tuple[Unit, ...], ForwardBug | None], _SharedRuns] = {}

    def ask(self, run: Run, diagnosis: Diagnosis) -> Answer:
        """About a bug that showed when an entry point was run alone."""
        top = run.entry.owner or run.entry.unit
        if top is None:
            return Answer()
        is_helper = run.entry.start is Start.FORWARD
        uses_out = diagnosis.hazard.kind is HazardKind.OUT_ARGUMENT
        if is_helper and uses_out and diagnosis.condition.needs_input:
            return Answer(is_cleared=True)  # it was never differentiable, so a caller is at fault
        if top.kind is Kind.CLASS and is_installed(self._search.project, self._module.path):
            # Anybody may train it, and its package may be huge.
            return Answer(is_cleared=is_helper and _is_not_for_training(run.entry, diagnosis))
        if is_helper and run.entry.unit and self._is_never_trained(run.entry.unit):
            return Answer(is_cleared=True)
        if (top, diagnosis.key) in self._cleared:
            return Answer(is_cleared=True)  # through another of its methods
        path = _path_to(diagnosis.hazard)
        # The entry point stood in for the others on the way, which may have callers of their own.
        ways_in = {top: path[:1]}
        for depth, unit in enumerate(path, 1):
            if inner := self._tops.get(unit):
                ways_in.setdefault(inner, path[:depth])
        key = tuple(ways_in), _within_forward(run, diagnosis)
        if key not in self._shared and self._budget.steps >= 0:
            graph = CallGraph(self._search, self._module, list(ways_in))
            self._budget.steps -= len(graph) * budgets.STEPS_A_CALLER
            self._shared[key] = _SharedRuns(graph, self._budget, key[1])
        ways = [{(each.path, each.line) for each in way} for way in ways_in.values()]
        shared = self._shared.get(key)
        answer = _BugCheck(shared, diagnosis).answer(ways) if shared else Answer()
        if is_helper and not answer.is_suspected:
            answer.is_cleared |= _is_not_for_training(run.entry, diagnosis)
            if shared and diagnosis.condition.needs_input:
                # Pre- and post-processing is not there to be trained, unlike a module.
                answer.is_cleared |= not shared.graph.may_serve_a_model
        is_partial = shared is not None and len(shared.graph) > budgets.CALLERS_FOUND
        if (is_partial or self._budget.steps < 0) and not answer.is_cleared:
            run.torch.vm.give_up(Reason.CALLERS)
        if answer.is_cleared:
            self._cleared.add((top, diagnosis.key))
        return answer

    def sample(self, units: list[Unit]) -> Iterator[tuple[Torch, Judgement]]:
        """Short runs of the programs in other files that train some code which is safe alone."""
        project, module = self._search.project, self._module
        tops = list(dict.fromkeys(self._tops[each] for each in units if each in self._tops))
        if not tops or is_installed(project, module.path):
            return
        graph = CallGraph(self._search, module, tops)

        def steer(vm: Machine) -> None:
            vm.sought = graph.sought(ForwardBug(frozenset([module.path]), None))
            vm.effort.limit = budgets.STEPS_IN_SAMPLED_CALLER

        programs = (each for each in graph.programs if each.module is not module and each.trains)
        for each in islice(programs, budgets.CALLERS_SAMPLED):
            if run := run_entry(project, each.module, each.entries[0], False, steer):
                yield run.torch, judge(run.torch)

    def _is_never_trained(self, unit: Unit) -> bool:
        """Whether it is private, and only inference uses it, or nothing in its project does."""
        if unit.in_class:
            return is_private_to_inference(Definitions(self._search.project, self._module), unit)
        if unit.kind is not Kind.FUNCTION or not unit.names[0].startswith("_") or unit.decorators:
            return False
        users = self._search.users_of(Definition(self._module, unit, unit), unit.names)
        is_used = users.by_name or users.by_lookup or users.by_string or not users.is_complete
        return not is_used and self._search.is_imported(self._module)

    @cached_property
    def _tops(self) -> dict[Unit, Unit]:
        return {each.unit: each.top for each in parts_of(self._module)}


def _is_not_for_training(helper: Entry, diagnosis: Diagnosis) -> bool:
    """As far as its own file shows."""
    is_inner = diagnosis.condition.needs_input and _is_fed_by_its_class(helper)
    return is_inner or naming.only_evaluates(helper.path[-1].name)


def _is_fed_by_its_class(entry: Entry) -> bool:
    """Whether other methods call it, which are judged with what they really pass.

    What a loss is given may need grad in ways that a run of it alone does not show.
    """
    name = entry.path[-1].name
    if not entry.is_method or name in ("forward", "__call__") or naming.is_loss(name):
        return False
    methods = (each for each in entry.path[-2].inner if each.name != name)
    callers = [each.name for each in methods if f"self.{name}" in each.calls]
    return bool(callers) and not any(map(naming.is_loss, callers))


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


class _BugCheck:
    """About one bug. The nearest callers come first, since their runs are the shortest.

    One that clears it alone may still be made to fail by a script, but that script's run shows so.
    """

    def __init__(self, shared: _SharedRuns, diagnosis: Diagnosis) -> None:
        self._shared = shared
        self._diagnosis = diagnosis
        self._condition: Condition | None = None
        self._is_cleared_once = False  # some caller has cleared it
        self._is_suspected = False
        self._runs: list[Torch] = []

    def answer(self, ways_in: list[set[Code]]) -> Answer:
        """Each of the graph's callees counts as run when one of its ways in is."""
        for callee, functions in zip(self._shared.graph.callees, ways_in, strict=True):
            if not (self._is_settled(callee, functions) and self._is_cleared_once):
                return Answer(False, self._is_suspected, self._condition, self._runs)
        return Answer(is_cleared=True)

    def _is_settled(self, callee: Caller, functions: set[Code]) -> bool:
        """Whether each way up ends in a caller that clears it, or in one that does not count."""
        is_settled, pending = True, [callee]
        for caller in pending:
            if caller.is_public:
                return False
            result = (
                CallerResult.IRRELEVANT if caller is callee else self._run_caller(caller, functions)
            )
            self._is_cleared_once |= result is CallerResult.CLEARS or caller.is_used_without_grad
            if result is CallerResult.CLEARS:
                continue
            if result is CallerResult.TOO_LONG or caller.has_unseen_users:
                return False
            counts = result is not CallerResult.IRRELEVANT or (
                caller is not callee and caller.trains
            )
            is_settled &= bool(caller.users) or not counts
            pending += [each for each in caller.users if each not in pending]
            if not (is_settled or self._may_learn_more()):
                break
        return is_settled

    def _may_learn_more(self) -> bool:
        """Another caller may fail on other conditions."""
        known = self._condition
        return bool(known and not known.is_certain and not self._diagnosis.condition.is_certain)

    def _run_caller(self, caller: Caller, functions: set[Code]) -> CallerResult:
        # In the code's own file, a main guard that does not train or export is a demo.
        is_at_home = caller.module is self._shared.graph.callees[0].module
        if is_at_home and not (caller.trains or caller.exports):
            return CallerResult.IRRELEVANT
        result, covered = CallerResult.IRRELEVANT, set[Code]()
        for entry in caller.entries:
            if entry.unit and (entry.unit.path, entry.unit.line) in covered:
                continue
            runs = self._shared.runs_of(caller, entry)
            if runs is None:
                return CallerResult.TOO_LONG
            for each in runs:
                self._runs += [each.torch] if functions & each.functions else []
                self._note_condition(each, is_outermost=not caller.users)
                if not each.run.is_superseded:
                    result = max(result, each.result_for(self._diagnosis, functions))
                    self._is_suspected |= each.may_fail_as(self._diagnosis)
                covered |= each.functions if each.torch.graph.backwards else set()
        return result

    def _note_condition(self, caller_run: CallersRun, is_outermost: bool) -> None:
        known, same = self._condition, caller_run.judgement.diagnoses.get(self._diagnosis.key)
        if same and caller_run.run.is_superseded:  # it fails whatever the config
            self._condition = known and known.shortened_by(same.condition)
        elif same and is_outermost:
            self._condition = known.either(same.condition) if known else same.condition
