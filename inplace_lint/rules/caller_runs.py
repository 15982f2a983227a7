"""What one run of a real caller says about a bug that showed when its callee was run alone."""

from collections.abc import Iterable
from enum import IntEnum
from pathlib import Path

from ..autograd.hazards import Hazard
from ..entries.running import Run
from ..give_ups import CUT_SHORT, Reason
from ..models.torch.context import Application
from ..moments import Moment
from ..syntax import nodes
from .diagnosis import Diagnosis, diagnose
from .judging import judge

Code = tuple[Path, int]  # a function, by its file and line, which outlast its parse

_MAY_HIDE_HAZARDS = CUT_SHORT - {Reason.PASSES, Reason.STEPS}
_MAY_SKIP_CODE = frozenset(
    {Reason.IMPORTED_CODE, Reason.MODELS, Reason.OPTIONS, Reason.PASSES, Reason.RECURSION}
)


class CallerResult(IntEnum):
    """The later ones prevail."""

    IRRELEVANT = 0  # it did not run the code, or only for show
    CLEARS = 1  # it trained the code, ran it without grad or exported it, and nothing can fail
    UNSURE = 2  # it may do what fails, out of sight
    FAILS = 3  # in the same way
    TOO_LONG = 4  # it is too long to follow, and so are its own callers


class CallersRun:
    def __init__(self, run: Run) -> None:
        assert run.torch.vm.sought is not None
        self.run = run
        self.torch = run.torch
        self.sought = run.torch.vm.sought
        self.judgement = judge(run.torch)
        self.functions = _codes(run.torch.vm.functions_run)
        self._gaps = {reason for reason, *_ in run.torch.vm.effort.give_ups}
        self._backwards = [each for each in run.torch.graph.backwards if not each.is_assumed]

    def result_for(self, bug: Diagnosis, callee: set[Code]) -> CallerResult:
        """The callee counts as run if any of these functions is."""
        if bug.key in self.judgement.diagnoses:
            return CallerResult.FAILS
        if Reason.STEPS in self._gaps and not self._has_gone_round():
            return CallerResult.TOO_LONG
        if self.run.entry.unit and not self._trains(callee):
            # Only a whole program shows that something is never trained.
            return CallerResult.IRRELEVANT
        if self._leaves_doubt(bug):
            return CallerResult.UNSURE
        if self._backpropagates(callee):
            return CallerResult.CLEARS
        return self._if_untrained(bug, callee)

    def may_fail_as(self, bug: Diagnosis) -> bool:
        cause = _cause_of(bug.hazard)
        return any(
            _cause_of(each) == cause or diagnose(self.torch, each).key == bug.key
            for each in self.judgement.possible
        )

    def _has_gone_round(self) -> bool:
        """Whether a whole pass of a training loop was run, and the next as far as its backward."""
        first_passes: dict[int, int] = {}
        for backward in self._backwards:
            iteration = backward.moment.iteration
            while iteration:
                started = first_passes.setdefault(iteration.loop_started, iteration.started)
                if started != iteration.started and iteration.repeats:
                    return True
                iteration = iteration.outer
        return False

    def _leaves_doubt(self, bug: Diagnosis) -> bool:
        """Whether it might have failed, had all of it been seen."""
        if self.run.failure or not self._gaps.isdisjoint(_MAY_HIDE_HAZARDS):
            return True
        if self.may_fail_as(bug):
            return True
        cause, saver = _cause_of(bug.hazard), bug.hazard.node
        if bug.hazard.write not in bug.runs[0].graph.writes:
            return False
        writes = [each for each in self.torch.graph.writes if _place(each.moment) == cause]
        if not writes:
            return not self._is_left_out and not self._gaps.isdisjoint(_MAY_SKIP_CODE)
        for write in (each for each in writes if each.is_tracked or each.is_hidden):
            unseen = write.storage.unseen_use
            if write.storage.is_foreign and write.made_by and write.made_by.edges:
                return True  # unseen code made it, and may have saved it
            if unseen and saver and _place(unseen.moment) == _place(saver.moment):
                return unseen.operation != saver.operation  # unseen code is in the saver's place
        return False

    @property
    def _is_left_out(self) -> bool:
        return self.sought.is_given_data or self.sought.is_inferred

    def _backpropagates(self, callee: set[Code]) -> bool:
        moments = [each.moment for each in self._backwards]
        moments += [node.moment for each in self._backwards for node in each.nodes]
        return any(self.sought.is_given_data or _is_within(each, callee) for each in moments)

    def _if_untrained(self, bug: Diagnosis, callee: set[Code]) -> CallerResult:
        if self.sought.is_handed_over:
            return CallerResult.UNSURE
        if callee.isdisjoint(self.functions) and not self._is_left_out:
            return CallerResult.UNSURE if Reason.CONFIGS in self._gaps else CallerResult.IRRELEVANT
        is_grad_on = any(each.grad_enabled for each in self._operations_in(callee))
        is_frozen = self._only_has_data(callee) and not bug.condition.needs_input
        is_demo = (is_grad_on and not is_frozen) or self.sought.is_given_data
        counts = self._trains(callee) or self.sought.is_exported or not is_demo
        return CallerResult.CLEARS if counts else CallerResult.IRRELEVANT

    def _trains(self, callee: set[Code]) -> bool:
        """With a backward, or with gradients of its own making while the callee needs none."""
        return bool(
            self._backwards or (self.torch.graph.step_times and self._only_has_data(callee))
        )

    def _only_has_data(self, callee: set[Code]) -> bool:
        results = [tensor for each in self._operations_in(callee) for tensor in each.results]
        return bool(results) and not any(each.history.needs_grad for each in results)

    def _operations_in(self, callee: set[Code]) -> list[Application]:
        return [each for each in self.torch.applications if _is_within(each.moment, callee)]


def _is_within(moment: Moment, functions: set[Code]) -> bool:
    return not functions.isdisjoint(_codes(node.at for node in moment.nodes()))


def _codes(sites: Iterable[nodes.Site]) -> set[Code]:
    return {(at.unit.path, at.unit.line) for at in sites}


def _cause_of(hazard: Hazard) -> tuple[Path, int, int] | None:
    event = hazard.write or hazard.backward
    return _place(event.moment) if event else None


def _place(moment: Moment) -> tuple[Path, int, int]:
    at = moment.node.at
    return at.unit.path, at.unit.line, at.number
