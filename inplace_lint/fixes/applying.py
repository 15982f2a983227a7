"""Applies fixes in memory, keeping only those that linting again confirms."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from ..engine import Engine
from ..findings import Finding, Report
from .edits import Edit, Fix, Plan, Position, line_before, moved, spliced
from .planning import plans_for
from .source import parsed

# A fix may uncover the next write to the same tensor, which then has to be cured too.
_MAX_TRIALS = 40  # for one finding and all that it uncovers
_MAX_ROUNDS = 10


@dataclass(frozen=True, slots=True)
class Fixed:
    texts: dict[Path, str]  # of every given file, changed or not
    count: int


class _Key(NamedTuple):
    """Tells a finding again after edits have moved it."""

    code: str
    path: Path
    position: Position

    @staticmethod
    def of(finding: Finding) -> "_Key":
        place = finding.evidence.culprit if finding.evidence else finding.place
        return _Key(finding.code, place.path, (place.line, place.column))

    def after(self, edits: tuple[Edit, ...]) -> "_Key":
        is_edited = self.path == edits[0].place.path
        return self._replace(position=moved(self.position, edits)) if is_edited else self


@dataclass(frozen=True)
class _State:
    texts: dict[Path, str]
    reports: dict[Path, Report]
    history: tuple[Fix, ...] = ()

    @cached_property
    def findings(self) -> dict[_Key, Finding]:
        """Without the audit rules', which list patterns and not problems."""
        found = (each for report in self.reports.values() for each in report.findings)
        return {_Key.of(each): each for each in found if not each.code.startswith("IPL9")}

    def follow(self, key: _Key, since: "_State") -> _Key:
        for fix in self.history[len(since.history) :]:
            key = key.after(fix.edits)
        return key


def fix_sources(
    engine: Engine, texts: dict[Path, str], wanted: Callable[[Finding], bool], unsafe: bool
) -> Fixed:
    """Fix these files and no others. `wanted` gets each finding at its line in the given text."""
    absolute = {path: Path(os.path.abspath(path)) for path in texts}
    given = {absolute[path]: texts[path] for path in sorted(texts)}
    with ExitStack() as stack:
        for path, text in given.items():
            stack.enter_context(engine.project.overriding(path, text))
        state = _State(given, {path: engine.check(path) for path in given})
        state = _Fixer(engine, state, wanted, unsafe).run()
    return Fixed({path: state.texts[absolute[path]] for path in texts}, len(state.history))


class _Fixer:
    def __init__(
        self, engine: Engine, start: _State, wanted: Callable[[Finding], bool], unsafe: bool
    ) -> None:
        self._engine = engine
        self._start = start
        self._buffers = start.texts
        self._wanted = wanted
        self._unsafe = unsafe
        self._trials_left = 0

    def run(self) -> _State:
        state = self._start
        for _ in range(_MAX_ROUNDS):
            before = state
            for key in before.findings:
                self._trials_left = _MAX_TRIALS
                state = self._cure(state, state.follow(key, before)) or state
            if state is before:
                break
        return state

    def _cure(self, state: _State, key: _Key) -> _State | None:
        """The state without a finding and with no new one, or None if no fix leads there."""
        finding = state.findings.get(key)
        if finding is None or not self._is_wanted(state, finding):
            return state
        # A safe fix behind an unsafe one is second best, so `--fix` leaves the choice open.
        plans = plans_for(finding, state.texts)
        partly_cured = []
        for plan in takewhile(lambda plan: self._unsafe or plan.fix.is_safe, plans):
            after = self._try(state, key, plan)
            if after and after.follow(key, state) in after.findings:
                partly_cured.append(after)
            elif after and (cured := self._finish(state, key, after)):
                return cured
        return next(filter(None, (self._finish(state, key, each) for each in partly_cured)), None)

    def _finish(self, before: _State, key: _Key, after: _State) -> _State | None:
        """Cure what a fix has uncovered."""
        known = {after.follow(each, before) for each in before.findings if each != key}
        uncovered = [each for each in after.findings if each not in known]
        if not all(_is_same_kind(key, each) for each in uncovered):
            return None
        state: _State | None = after
        for each in uncovered:
            state = state and self._cure(state, state.follow(each, after))
        return state

    def _try(self, state: _State, key: _Key, plan: Plan) -> _State | None:
        """The state after a fix that helps: the finding goes, or now rests on another save."""
        if self._trials_left == 0:
            return None
        self._trials_left -= 1
        after = self._lint(state, plan.fix)
        if after is None or _still_stands(key, state, after, by_save=bool(plan.control)):
            return None
        if plan.control:
            control = self._lint(state, replace(plan.fix, edits=plan.control))
            if control is None or not _still_stands(key, state, control, by_save=True):
                return None
        return after

    def _lint(self, state: _State, fix: Fix) -> _State | None:
        texts = {**state.texts, fix.path: spliced(state.texts[fix.path], fix.edits)}
        if parsed(fix.path, texts[fix.path]) is None:
            return None
        for path, text in texts.items():
            if text is not self._buffers[path]:
                self._engine.project.set_buffer(path, text)
        self._buffers = texts
        reports = {
            path: self._engine.check(path) if fix.path in (path, *report.dependencies) else report
            for path, report in state.reports.items()
        }
        return _State(texts, reports, (*state.history, fix))

    def _is_wanted(self, state: _State, finding: Finding) -> bool:
        place = finding.place
        line = place.line
        for fix in reversed(state.history):
            line = line_before(line, fix.edits) if fix.path == place.path else line
        place = replace(place, line=line, end_line=line + place.end_line - place.line)
        return self._wanted(replace(finding, place=place))


def _still_stands(key: _Key, before: _State, after: _State, by_save: bool) -> bool:
    old, new = before.findings[key], after.findings.get(after.follow(key, before))
    if new is None or not (by_save and old.evidence and new.evidence):
        return new is not None
    saves = old.evidence.save, new.evidence.save
    was, now = (each and _Key("", each.path, (each.line, each.column)) for each in saves)
    return (was and after.follow(was, before)) == now and old.evidence.saver == new.evidence.saver


def _is_same_kind(cured: _Key, uncovered: _Key) -> bool:
    """A write hides later writes, a step later steps, and one carried tensor the next.

    But `retain_graph=True` must not turn its error into another.
    """
    is_related = cured.code[:4] == uncovered.code[:4] and cured.code != "IPL203"
    return is_related or cured.code == uncovered.code
