"""Follows names by text, to the functions and methods that some code may run."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ..index.definitions import Definition, Definitions
from ..interpreter.bookkeeping import INITIALISES_WEIGHTS
from ..models.frameworks import catalogue
from ..project.modules import SourceModule
from ..syntax.units import Kind, Unit
from .summaries import Summary, summary


class Part(NamedTuple):
    """A top-level statement, or a member of a top-level class."""

    module: SourceModule
    top: Unit
    unit: Unit


class Reach:
    """A method counts once something names it, which may be a base class in another file."""

    def __init__(self, definitions: Definitions, home: SourceModule, crosses_files: bool) -> None:
        self._definitions = definitions
        self._home = home
        self._crosses_files = crosses_files
        self._seen: set[Unit] = set()
        self._ready: list[Part] = []
        self._waiting: dict[str, list[Part]] = {}
        self._named = {"forward", *catalogue.HOOKS}  # the frameworks call these
        self._names_any = False

    def parts(self, start: Iterable[Unit], settled: Iterable[Unit] = ()) -> Iterator[Part]:
        self._seen.update(settled)
        self._add([Definition(self._home, unit, unit) for unit in start], is_start=True)
        for part in self._ready:
            found = summary(part.unit)
            self.name(found.attributes)
            if part.module is self._home or self._crosses_files:
                yield part
                if found.computes_attributes:
                    self._names_any = True
                    self.name([*self._waiting])
                for name in found.names:
                    self._add(self._meanings(part.module, name))

    def name(self, methods: Iterable[str]) -> None:
        new = sorted(set(methods) - self._named)
        self._named.update(new)
        for method in new:
            self._ready += self._waiting.pop(method, ())

    def _meanings(self, module: SourceModule, name: str) -> list[Definition]:
        if self._crosses_files:
            return self._definitions.of(module, name)
        return [
            Definition(module, each, each)
            for each in module.binders.get(name.partition(".")[0], ())
        ]

    def _add(self, found: list[Definition], is_start: bool = False) -> None:
        for module, top, _ in found:
            if is_start or not (top in self._seen or top.kind in (Kind.IMPORT, Kind.SCRIPT)):
                self._seen.add(top)
                for unit in top.members or [top]:
                    self._add_part(Part(module, top, unit))
                for name in Summary(top.header).names if top.header else ():
                    bases = [each for each in self._definitions.of(module, name) if each[1].members]
                    self._add(self._meanings(module, name) + bases)

    def _add_part(self, part: Part) -> None:
        is_method = part.unit.in_class and part.unit.kind is Kind.FUNCTION
        name = part.unit.names[0] if is_method else ""
        if name in INITIALISES_WEIGHTS and part.module is not self._home:
            return
        if not is_method or name.startswith("__") or name in self._named or self._names_any:
            self._ready.append(part)
        else:
            self._waiting.setdefault(name, []).append(part)
