"""Follows names through the index, to the functions and methods that some code may run."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from pathlib import Path
from weakref import WeakKeyDictionary

from .. import budgets
from ..index.definitions import Definition, Definitions
from ..index.reading import facts
from ..interpreter.bookkeeping import INITIALISES_WEIGHTS
from ..models.frameworks import catalogue
from ..project.modules import Dependencies, Project
from ..syntax.units import Kind, Unit

Test = Callable[[Definition], bool]


class Reach:
    """A method counts once something names it, which may be a base class in another file."""

    def __init__(self, definitions: Definitions, settled: Iterable[Unit] = ()) -> None:
        self._definitions = definitions
        self._seen = set(settled)
        self._ready: list[Definition] = []
        self._named = {"forward", *catalogue.HOOKS, *catalogue.STEPS}
        self._names_any = False
        self.waiting: dict[str, list[Definition]] = {}  # the methods that nothing has named
        self.named_by: dict[Unit, Definition] = {}  # unless it had to wait

    def start_at(self, start: Definition) -> None:
        if start.unit is not start.top:
            self._name(start.unit.names)
        self._seen.discard(start.top)
        self._add(start, None)

    def parts(self) -> Iterator[Definition]:
        """Each function, method or statement once. Only what is given to `follow` leads on."""
        return iter(self._ready)

    def follow(self, part: Definition) -> None:
        found = facts(part.unit)
        self.name_methods(part)
        for name in found.names:
            for each in self._definitions.seen_from(part, name):
                if each.top.kind is not Kind.SCRIPT:
                    self._add(each, part)

    def name_methods(self, part: Definition) -> None:
        found = facts(part.unit)
        self._name([*found.attributes, *found.strings, *found.names])
        if found.computes_attributes:
            self._names_any = True
            self._name([*self.waiting])

    def _name(self, methods: Iterable[str]) -> None:
        new = set(methods) - self._named
        self._named |= new
        for method in sorted(new.intersection(self.waiting)):
            self._ready += self.waiting.pop(method)

    def _add(self, found: Definition, user: Definition | None) -> None:
        pending = [found]
        for module, top, _ in pending:
            if top in self._seen:
                continue
            self._seen.add(top)
            for unit in [top] if top.members is None else top.members:
                self._add_part(Definition(module, top, unit), user)
            for name in () if top.members is None else (*top.bases, *top.decorators):
                pending += self._definitions.of(module, name)

    def _add_part(self, part: Definition, user: Definition | None) -> None:
        is_method = part.unit.in_class and part.unit.kind is Kind.FUNCTION
        name = part.unit.names[0] if is_method else ""
        if name in INITIALISES_WEIGHTS and part.module is not self._definitions.script:
            return
        if is_method and not (name.startswith("__") or name in self._named or self._names_any):
            self.waiting.setdefault(name, []).append(part)
            return
        self._ready.append(part)
        if user and (not is_method or name.startswith("__")):
            self.named_by[part.unit] = user


_Key = tuple[Path, int]


@dataclass(slots=True)
class _Answers:
    """What earlier searches found, and relied on. Without them a ring of imports is quadratic."""

    lead_to_it: dict[_Key, Dependencies] = field(default_factory=dict)
    lead_nowhere: dict[_Key, Dependencies] = field(default_factory=dict)


_ANSWERS: WeakKeyDictionary[Project, tuple[int, dict[object, _Answers]]] = WeakKeyDictionary()


def may_run(definitions: Definitions, starts: list[Definition], test: Test) -> bool:
    """Whether code may run something, in any file of its project, that passes a test."""
    if any(test(each) for each in starts):
        return True
    project, answers = definitions.project, _answers(definitions, test)
    reach = Reach(definitions)
    for each in starts:
        reach.start_at(each)
    seen: list[_Key] = []
    dead_ends: list[Definition] = []
    for part in reach.parts():
        key = _key(part)
        seen.append(key)
        if key in answers.lead_to_it or test(part) or len(seen) > budgets.DEFINITIONS_SEARCHED:
            project.dependencies.update(answers.lead_to_it.get(key, {}))
            user: Definition | None = part
            while user:
                answers.lead_to_it.setdefault(_key(user), project.dependencies)
                user = reach.named_by.get(user.unit)
            return True
        if key in answers.lead_nowhere:
            dead_ends.append(part)
        else:
            reach.follow(part)
        while dead_ends and reach.waiting:  # one of them may still name a method that waits
            reach.follow(dead_ends.pop())
    relied_on = [answers.lead_nowhere[_key(each)] for each in dead_ends]
    for dependencies in {id(each): each for each in relied_on}.values():
        project.dependencies.update(dependencies)
    for key in () if reach.waiting else seen:
        answers.lead_nowhere.setdefault(key, project.dependencies)
    return False


def _key(part: Definition) -> _Key:
    return part.unit.path, part.unit.line


def _answers(definitions: Definitions, test: Test) -> _Answers:
    project = definitions.project
    edition, known = _ANSWERS.get(project, (-1, {}))
    if edition != project.edition:
        known = {}
        _ANSWERS[project] = project.edition, known
    # The files of one package find each other in the same way, whichever folder they are in.
    script = definitions.script
    packages = takewhile(lambda each: "__init__.py" in project.names_in(each), script.path.parents)
    home = [script.path.parent, *packages][-1]
    return known.setdefault((test, home, *script.added_paths), _Answers())
