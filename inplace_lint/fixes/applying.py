"""Applies fixes in memory, keeping only those that linting again confirms."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from ..engine import Engine
from ..findings import Finding, Report
from .edits import Edit, Plan, Position, moved, spliced
from .planning import plans_for
from .source import parsed

# A fix may uncover the next write to the same tensor, which then has to be cured too.
_MAX_TRIALS = 40  # for one finding and all that it uncovers
_MAX_ROUNDS = 5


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
    wanted: frozenset[_Key]
    count: int = 0

    @property
    def findings(self) -> dict[_Key, Finding]:
        """The audit rules list patterns, not problems."""
        found = (each for report in self.reports.values() for each in report.findings)
        return {_Key.of(each): each for each in found if not each.code.startswith("IPL9")}


def fix_sources(
    engine: Engine, texts: dict[Path, str], wanted: Callable[[Finding], bool], unsafe: bool
) -> Fixed:
    """Fix these files and no others. `wanted` is asked only about findings in the given texts."""
    absolute = {path: Path(os.path.abspath(path)) for path in texts}
    given = {absolute[path]: texts[path] for path in sorted(texts)}
    with ExitStack() as stack:
        for path, text in given.items():
            stack.enter_context(engine.project.overriding(path, text))
        reports = {path: engine.check(path) for path in given}
        found = (each for report in reports.values() for each in report.findings)
        state = _State(given, reports, frozenset(map(_Key.of, filter(wanted, found))))
        state = _Fixer(engine, given, unsafe).run(state)
    return Fixed({path: state.texts[absolute[path]] for path in texts}, state.count)


class _Fixer:
    def __init__(self, engine: Engine, buffers: dict[Path, str], unsafe: bool) -> None:
        self._engine = engine
        self._buffers = dict(buffers)
        self._unsafe = unsafe
        self._trials_left = 0

    def run(self, state: _State) -> _State:
        for _ in range(_MAX_ROUNDS):
            count, pending = state.count, [key for key in state.findings if key in state.wanted]
            while pending:
                self._trials_left = _MAX_TRIALS
                if cure := self._cure(state, pending.pop(0)):
                    state, edits = cure
                    pending = _followed(pending, edits)
            if state.count == count:
                break
        return state

    def _cure(self, state: _State, key: _Key) -> tuple[_State, list[tuple[Edit, ...]]] | None:
        """The state without a finding and with no new one, and the edits that led there."""
        if key not in state.findings:
            return state, []
        for plan in self._plans(state, state.findings[key]):
            if self._trials_left == 0:
                break
            self._trials_left -= 1
            edits = plan.fix.edits
            after = self._without(key, state, edits)
            if after is None or (plan.control and self._without(key, state, plan.control)):
                continue
            known = {each.after(edits) for each in state.findings}
            uncovered = [each for each in after.findings if each not in known]
            done = [edits]
            while after and uncovered and _is_same_kind(key, uncovered[0]):
                after, more = self._cure(after, uncovered.pop(0)) or (None, [])
                uncovered, done = _followed(uncovered, more), done + more
            if after and not uncovered:
                return after, done
        return None

    def _plans(self, state: _State, finding: Finding) -> Iterator[Plan]:
        # A safe fix behind an unsafe one is second best, so `--fix` leaves the choice open.
        plans = plans_for(finding, state.texts)
        return takewhile(lambda plan: self._unsafe or plan.fix.is_safe, plans)

    def _without(self, key: _Key, state: _State, edits: tuple[Edit, ...]) -> _State | None:
        """The state after some edits, if they parse and the finding has gone."""
        path = edits[0].place.path
        texts = {**state.texts, path: spliced(state.texts[path], edits)}
        if parsed(path, texts[path]) is None:
            return None
        for each, text in texts.items():
            if text is not self._buffers[each]:
                self._engine.project.set_buffer(each, text)
        self._buffers = texts
        reports, gone = dict(state.reports), key.after(edits)
        affected = [each for each in reports if each == path or path in reports[each].dependencies]
        for each in sorted(affected, key=lambda each: not reports[each].findings):
            reports[each] = self._engine.check(each)
            if gone in map(_Key.of, reports[each].findings):
                return None
        wanted = frozenset(each.after(edits) for each in state.wanted)
        return _State(texts, reports, wanted, state.count + 1)


def _followed(keys: list[_Key], steps: list[tuple[Edit, ...]]) -> list[_Key]:
    for edits in steps:
        keys = [key.after(edits) for key in keys]
    return keys


def _is_same_kind(cured: _Key, uncovered: _Key) -> bool:
    """Writes hide later writes, a step later steps, and one carried tensor the next."""
    return cured.code[:4] == uncovered.code[:4] and cured.code != "IPL203"
