"""Applies fixes in memory, keeping only those that linting again confirms.

All findings are tried in one batch, so the number of runs does not grow with theirs.
"""

import os
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Protocol

from .. import budgets
from ..edits import Edit, Fix, Position
from ..findings import Finding, Report
from ..places import Place
from ..project.modules import Project
from .leaves import joined
from .planning import plans_for
from .source import Sources, parsed
from .splicing import Splice


class Linter(Protocol):
    project: Project

    def check(self, path: Path) -> Report: ...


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
    def at(place: Place, code: str = "") -> "_Key":
        return _Key(code, place.path, (place.line, place.column))


@dataclass(frozen=True)
class _State:
    texts: dict[Path, str]
    reports: dict[Path, Report]
    history: tuple[dict[Path, Splice], ...] = ()
    count: int = 0

    @cached_property
    def findings(self) -> dict[_Key, Finding]:
        """Without the audit rules', which list patterns and not problems."""
        return {
            _Key.at(each.evidence.culprit if each.evidence else each.place, each.code): each
            for report in self.reports.values()
            for each in report.findings
            if not each.code.startswith("IPL9")
        }

    def follow(self, key: _Key, since: "_State") -> _Key:
        for splices in self.history[len(since.history) :]:
            if key.path in splices:
                key = key._replace(position=splices[key.path].forward(key.position))
        return key


@dataclass
class _Batch:
    """Fixes that can be applied together."""

    fixes: dict[_Key, Fix] = field(default_factory=dict)
    _taken: set[object] = field(default_factory=set)

    def offer(self, key: _Key, finding: Finding, fix: Fix) -> None:
        """A finding that shares a cause with one in the batch waits, as it may go with it."""
        assert finding.evidence is not None
        is_about_a_write = finding.code.startswith("IPL1") or not finding.evidence.backward_calls
        cause = finding.evidence.save_calls if is_about_a_write else finding.evidence.backward_calls
        lines = (range(each.place.line, each.place.end_line + 1) for each in fix.edits)
        needs = {cause or key, *((fix.path, line) for each in lines for line in each)}
        if not needs & self._taken:
            self._taken |= needs
            self.fixes[key] = fix


def fix_sources(
    linter: Linter, texts: dict[Path, str], wanted: Callable[[Finding], bool], unsafe: bool
) -> Fixed:
    """Fix these files and no others. `wanted` gets each finding at its line in the given text."""
    absolute = {path: Path(os.path.abspath(path)) for path in texts}
    given = {absolute[path]: texts[path] for path in sorted(texts)}
    with ExitStack() as stack:
        for path, text in given.items():
            stack.enter_context(linter.project.overriding(path, text))
        state = _State(given, {path: linter.check(path) for path in given})
        state = _Fixer(linter, state, wanted, unsafe).run()
    return Fixed({path: state.texts[absolute[path]] for path in texts}, state.count)


class _Fixer:
    def __init__(
        self, linter: Linter, start: _State, wanted: Callable[[Finding], bool], unsafe: bool
    ) -> None:
        self._linter = linter
        self._start = start
        self._buffers = start.texts
        self._wanted = wanted
        self._unsafe = unsafe
        self._trials_left = 0

    def run(self) -> _State:
        state = self._start
        self._trials_left = budgets.FIX_TRIALS
        return self._cure_all(state, list(state.findings), is_outermost=True)[0]

    def _cure_all(
        self, start: _State, keys: list[_Key], is_outermost: bool = False
    ) -> tuple[_State, list[_Key]]:
        """The state with as many as possible gone and no new finding, and those that remain."""
        state, remaining = start, keys
        while remaining:
            standing = [state.follow(key, start) for key in remaining]
            after = self._cure_batch(state, standing, is_outermost)
            if after is None:
                break
            state = after
            remaining = [key for key in remaining if state.follow(key, start) in state.findings]
        return state, remaining

    def _cure_batch(self, state: _State, keys: list[_Key], is_outermost: bool) -> _State | None:
        candidates = self._candidates(state, keys)
        while any(candidates.values()):
            if is_outermost:
                self._trials_left = budgets.FIX_TRIALS
            elif self._trials_left == 0:
                return None
            self._trials_left -= 1
            batch = _Batch()
            for key, fixes in candidates.items():
                if fixes:
                    batch.offer(key, state.findings[key], fixes[0])
            after, failures = self._try(state, batch.fixes)
            if not failures:
                return after
            for key in failures:
                candidates[key].pop(0)
        return None

    def _candidates(self, state: _State, keys: list[_Key]) -> dict[_Key, list[Fix]]:
        self._show(state.texts)
        sources = Sources(self._linter.project, state.texts)
        return {
            key: [
                plan.fix
                for plan in plans_for(state.findings[key], sources, state.texts)
                if self._unsafe or plan.fix.is_safe
            ]
            for key in keys
            if self._is_wanted(state, state.findings[key])
        }

    def _try(self, state: _State, fixes: dict[_Key, Fix]) -> tuple[_State, set[_Key]]:
        """The state after these fixes and those for what they uncover, and the ones that failed."""
        splices = _splices(state.texts, fixes.values())
        if any(parsed(path, each.text) is None for path, each in splices.items()):
            return state, {key for key in fixes if _breaks(state, fixes[key])} or set(fixes)
        after = self._lint(state, splices, len(fixes))
        if standing := {key for key in fixes if after.follow(key, state) in after.findings}:
            return state, standing
        known = {after.follow(key, state) for key in state.findings}
        uncovered = [key for key in after.findings if key not in known]
        culprits = _Culprits(state, after, fixes)
        if changed := {
            culprit for key in uncovered if not _is_same_kind(culprit := culprits.of(key), key)
        }:
            return state, changed
        wanted = [key for key in uncovered if self._is_wanted(after, after.findings[key])]
        cured, remaining = self._cure_all(after, wanted)
        return cured, set(map(culprits.of, remaining))

    def _lint(self, state: _State, splices: dict[Path, Splice], count: int) -> _State:
        texts = {**state.texts, **{path: each.text for path, each in splices.items()}}
        self._show(texts)
        reports = {
            path: self._linter.check(path)
            if path in splices or not splices.keys().isdisjoint(report.dependencies)
            else report
            for path, report in state.reports.items()
        }
        return _State(texts, reports, (*state.history, splices), state.count + count)

    def _show(self, texts: dict[Path, str]) -> None:
        for path, text in texts.items():
            if text is not self._buffers[path]:
                self._linter.project.set_buffer(path, text)
        self._buffers = texts

    def _is_wanted(self, state: _State, finding: Finding) -> bool:
        place = finding.place
        position = place.line, place.column
        for splices in reversed(state.history):
            position = splices[place.path].backward(position) if place.path in splices else position
        line = position[0]
        place = replace(place, line=line, end_line=line + place.end_line - place.line)
        return self._wanted(replace(finding, place=place))


class _Culprits:
    """Tells which fix of a batch brought a new finding: the nearest about the same lines."""

    def __init__(self, before: _State, after: _State, fixed: Iterable[_Key]) -> None:
        self._after = after
        self._moved = {key: after.follow(key, before) for key in fixed}
        self._by_line: dict[tuple[Path, int], list[_Key]] = {}
        for key in self._moved:
            for place in _places(before.findings[key]):
                moved = after.follow(_Key.at(place), before)
                self._by_line.setdefault((moved.path, moved.position[0]), []).append(key)

    def of(self, new: _Key) -> _Key:
        lines = ((each.path, each.line) for each in _places(self._after.findings[new]))
        related = filter(None, map(self._by_line.get, lines))
        return min(
            min(related, key=len, default=self._moved),
            key=lambda key: (
                key.path != new.path,
                abs(self._moved[key].position[0] - new.position[0]),
            ),
        )


def _places(finding: Finding) -> set[Place]:
    return {finding.place, *(step.place for step in finding.steps)}


def _splices(texts: dict[Path, str], fixes: Iterable[Fix]) -> dict[Path, Splice]:
    edits: dict[Path, list[Edit]] = {}
    above = None
    for fix in fixes:
        edits.setdefault(fix.path, []).extend((joined(above, fix) if above else fix).edits)
        above = fix
    return {
        path: Splice(texts[path], sorted(each, key=lambda edit: edit.start))
        for path, each in edits.items()
    }


def _breaks(state: _State, fix: Fix) -> bool:
    return parsed(fix.path, Splice(state.texts[fix.path], fix.edits).text) is None


def _is_same_kind(cured: _Key, uncovered: _Key) -> bool:
    """A write hides later writes, a step later steps, and one carried tensor the next.

    But `retain_graph=True` must not turn its error into another.
    """
    is_related = cured.code[:4] == uncovered.code[:4] and cured.code != "IPL203"
    return is_related or cured.code == uncovered.code
