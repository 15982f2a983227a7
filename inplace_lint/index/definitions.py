"""Follows a name through imports to the statements that define it, without running anything."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .. import budgets
from ..project.modules import Project, SourceModule
from ..syntax.imports import Imported
from ..syntax.limits import UnreadableError
from ..syntax.units import Kind, Unit
from .reading import facts

_NEVER_THE_PROJECTS = frozenset({"torch", "numpy"})


class Definition(NamedTuple):
    """A top-level statement, or a member of a top-level class."""

    module: SourceModule
    top: Unit
    unit: Unit  # `top` itself, or one of its members


def parts_of(module: SourceModule) -> Iterator[Definition]:
    """Every statement at the top level, and each member of its classes."""
    for top in module.units:
        yield Definition(module, top, top)
        yield from (Definition(module, top, each) for each in top.members or ())


class Definitions:
    """Names as a program that starts at `script` would find them."""

    def __init__(self, project: Project, script: SourceModule) -> None:
        self.project = project
        self.script = script
        self._found: dict[tuple[SourceModule, str], list[Definition]] = {}

    def of(
        self, module: SourceModule, dotted: str, hops: int = budgets.IMPORT_HOPS
    ) -> list[Definition]:
        """The top-level statements that a module's name may stand for; for `A.b`, those of `A`."""
        if (module, dotted) not in self._found:
            self._found[module, dotted] = []
            try:
                self._found[module, dotted] = self._search(module, dotted, hops) if hops else []
            except UnreadableError:
                return []
        return self._found[module, dotted]

    def seen_from(self, user: Definition, dotted: str) -> list[Definition]:
        """The same, for a name that may also come from an import inside its user."""
        named = [each for each in user.unit.imports if each.member != "*"]  # the module has those
        if found := named and self._through(user.module, named, dotted, budgets.IMPORT_HOPS):
            return found
        return self.of(user.module, dotted)

    def _search(self, module: SourceModule, dotted: str, hops: int) -> list[Definition]:
        name = dotted.partition(".")[0]
        if name not in module.binders:
            return self._through(module, module.star_imports, dotted, hops - 1)
        found: list[Definition] = []
        for unit in module.binders[name]:
            imports = [each for each in unit.imports if each.name == name]
            found += self._through(module, imports, dotted, hops - 1)
            if not imports or unit.kind is not Kind.IMPORT or _defines(unit, name):
                found.append(Definition(module, unit, unit))
        return found

    def _through(
        self, importer: SourceModule, imports: Iterable[Imported], dotted: str, hops: int
    ) -> list[Definition]:
        name, _, rest = dotted.partition(".")
        found = []
        for each in imports:
            if each.member == "*":
                found += self._imported(importer, each, dotted, hops)
            elif each.name == name:
                path = f"{each.member or ''}.{rest}".strip(".")
                found += self._imported(importer, each, path, hops)
        return found

    def _imported(
        self, importer: SourceModule, node: Imported, path: str, hops: int
    ) -> list[Definition]:
        """What `path` means inside the module that an import starts at."""
        start = node.module if node.member or node.alias else node.name
        module = self.module(importer, start, node.level)
        while module and path:
            name, _, rest = path.partition(".")
            if node.member == "*" and not module.may_export(name):
                break
            if found := self.of(module, path, hops):
                return found
            module = self.module(module, name, 1) if module.is_package else None
            path = rest
        return []

    def module(self, importer: SourceModule, name: str, level: int) -> SourceModule | None:
        if not level and name.partition(".")[0] in _NEVER_THE_PROJECTS:
            return None
        return self.project.resolve(name, level, importer, self.script)

    def imported_modules(self, limit: int) -> Iterator[SourceModule]:
        """The script and what it imports, directly or not, nearest first."""
        found = {self.script: None}
        pending = [self.script]
        for importer in pending:
            yield importer
            for name, level in importer.imports:
                if len(found) < limit and (module := self.module(importer, name, level)):
                    pending += [] if module in found else [module]
                    found[module] = None


def _defines(unit: Unit, name: str) -> bool:
    """Whether a block of imports also has a fallback of its own for a name."""
    return any(each.name == name for each in facts(unit).inner)
