"""Remembers the entry points of a file that is being edited, so that most need not run again."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

from ..index.reading import facts
from ..models.torch.context import Torch
from ..options import Statistics
from ..project.modules import Dependencies, Project, SourceModule
from ..syntax import nodes
from ..syntax.units import Kind, Unit
from .discovery import Entry

Covered = set[Unit | nodes.Site]
_Name = tuple[str, str]  # the texts of a top-level unit and of its member, which outlast an edit
_DEFINITIONS = (Kind.FUNCTION, Kind.CLASS)


@dataclass(frozen=True, slots=True)
class _CleanRuns:
    """An entry point whose runs met no hazard."""

    texts: frozenset[str]  # of the file's units that they used
    covered: frozenset[tuple[_Name, int | None]]  # with a site's number


@dataclass(frozen=True, slots=True)
class _Edition:
    surroundings: object  # all that is no definition's body, and the other buffers
    dependencies: Dependencies
    entries: dict[tuple[object, ...], _CleanRuns]


_EDITIONS: WeakKeyDictionary[Project, dict[Path, _Edition]] = WeakKeyDictionary()


class Unedited:
    """For one check of a module. It does nothing where a clean run has something to report."""

    def __init__(self, project: Project, module: SourceModule) -> None:
        options = project.options
        self._module = module
        self._earlier: dict[tuple[object, ...], _CleanRuns] = {}
        self._now: dict[tuple[object, ...], _CleanRuns] | None = None
        if not project.is_edited(module) or options.audit or options.statistics != Statistics.NONE:
            return
        others = {each for each in project.buffers.values() if each is not module}
        surroundings = others, [_outside_of(each) for each in module.units]
        editions = _EDITIONS.setdefault(project, {})
        last = editions.get(module.path)
        if last and last.surroundings == surroundings and _hold(project, last.dependencies):
            self._earlier = last.entries
            project.dependencies.update(last.dependencies)
        self._now = {}
        editions[module.path] = _Edition(surroundings, project.dependencies, self._now)
        self._units = {
            (top.text, unit.text): unit
            for top in module.units
            for unit in (top, *(top.members or ()))
        }
        self._names = {unit: name for name, unit in self._units.items()}

    def covered_by(self, entry: Entry) -> Covered | None:
        """None if it has to be run."""
        runs = self._earlier.get(_key(entry))
        if self._now is None or not runs or any((t, t) not in self._units for t in runs.texts):
            return None
        self._now[_key(entry)] = runs
        covered: Covered = set()
        for name, number in runs.covered:
            unit = self._units[name]
            covered.add(unit if number is None else _site(unit, number))
        return covered

    def note(self, entry: Entry, used: set[Unit], covered: Covered) -> None:
        """For an entry point that met no hazard."""
        if self._now is not None and entry.unit:
            kept = {
                (self._names[each], None)
                if isinstance(each, Unit)
                else (self._names[each.unit], each.number)
                for each in covered
                if _may_be_an_entry(each) and getattr(each, "unit", each) in self._names
            }
            texts = {each.text for each in (*used, entry.owner or entry.unit)}
            texts.update(top for (top, _), _ in kept)
            self._now[_key(entry)] = _CleanRuns(frozenset(texts), frozenset(kept))


def units_used(torch: Torch) -> Iterable[Unit]:
    """The top-level ones of the checked file that a run has executed."""
    scope = torch.vm.modules.get(torch.vm.script.path)
    return (each for each in (scope.done if scope else ()) if isinstance(each, Unit))


def _key(entry: Entry) -> tuple[object, ...]:
    return entry.start, entry.name, entry.unit and entry.unit.text


def _outside_of(unit: Unit) -> object:
    """What can bear on a run that does not execute it."""
    if unit.kind in _DEFINITIONS:
        return unit.names, unit.bases, unit.decorators, facts(unit).labels
    return unit.text


def _hold(project: Project, dependencies: Dependencies) -> bool:
    return all(project.fingerprint_of(path) == then for path, then in dependencies.items())


def _may_be_an_entry(covered: Unit | nodes.Site) -> bool:
    """Only a nested definition is told by its site."""
    return isinstance(covered, Unit) or (
        covered.unit.members is None and bool(facts(covered.unit).inner)
    )


def _site(unit: Unit, number: int) -> nodes.Site:
    definitions = (
        e for e in nodes.walk(unit.statements) if isinstance(e, nodes.Function | nodes.Class)
    )
    return next(each.at for each in definitions if each.at.number == number)
