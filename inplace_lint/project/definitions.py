"""Follows a name through imports to the statements that define it, without running anything."""

import re
from collections.abc import Iterator

from .. import budgets
from ..syntax import nodes
from ..syntax.limits import UnreadableError
from ..syntax.units import Kind, Unit
from .modules import Project, SourceModule

Definition = tuple[SourceModule, Unit]

_MAX_MODULES_SEARCHED = 60
_DECORATED = re.compile(r"@(\w+).*?^(?:def|class) \w+", re.S | re.M)
_NEVER_THE_PROJECTS = frozenset({"torch", "numpy"})


class Definitions:
    def __init__(self, project: Project, script: SourceModule) -> None:
        self._project = project
        self._script = script
        self._found: dict[tuple[SourceModule, str], list[Definition]] = {}

    def of(
        self, module: SourceModule, dotted: str, hops: int = budgets.IMPORT_HOPS
    ) -> list[Definition]:
        if (module, dotted) not in self._found:
            self._found[module, dotted] = []
            try:
                self._found[module, dotted] = self._search(module, dotted, hops) if hops else []
            except UnreadableError:
                return []
        return self._found[module, dotted]

    def imported_in(self, module: SourceModule, names: list[tuple[str, int]]) -> list[SourceModule]:
        """The modules that imports inside a function refer to."""
        names = [each for each in names if each[0].partition(".")[0] not in _NEVER_THE_PROJECTS]
        found = [self._project.resolve(name, level, module, self._script) for name, level in names]
        return [each for each in found if each]

    def _search(self, module: SourceModule, dotted: str, hops: int) -> list[Definition]:
        name, _, rest = dotted.partition(".")
        found: list[Definition] = []
        stars = module.binders.get("*", []) if module.has_star_imports else []
        for unit in module.binders.get(name) or stars:
            if unit.kind is not Kind.IMPORT and name in unit.names:
                found.append((module, unit))
            for node in _imports(unit):
                path = _path_through(node, name, rest)
                if path is not None:
                    found += self._imported(module, node, path, hops - 1)
        return found

    def _imported(
        self, importer: SourceModule, node: nodes.Import, path: str, hops: int
    ) -> list[Definition]:
        start = node.module if node.member or node.alias else node.module.partition(".")[0]
        if not node.level and start.partition(".")[0] in _NEVER_THE_PROJECTS:
            return []
        module = self._project.resolve(start, node.level, importer, self._script)
        while module and path:
            name, _, rest = path.partition(".")
            if module.may_bind(name) and (found := self.of(module, path, hops)):
                return found
            module = (
                self._project.resolve(name, 1, module, self._script) if module.is_package else None
            )
            path = rest
        return []


def decorated_as(
    project: Project, script: SourceModule, home: SourceModule, key: str
) -> Iterator[Definition]:
    """The definitions in a program that have a decorator from `home`, and `key` for a name."""
    named, modules = re.compile(rf"\b{re.escape(key)}\b", re.I), [script]
    for module in modules:
        try:
            is_mentioned = "\n@" in module.text and key.lower() in module.text.lower()
            for unit in module.units if is_mentioned else ():
                head = _DECORATED.match(unit.text)
                if head and head[1] in home.binders and named.search(head[0]):
                    yield module, unit
        except UnreadableError:
            continue
        for name, level in module.imports:
            if (
                len(modules) < _MAX_MODULES_SEARCHED
                and name.partition(".")[0] not in _NEVER_THE_PROJECTS
            ):
                found = project.resolve(name, level, module, script)
                modules += [found] if found and found not in modules else []


def _imports(unit: Unit) -> list[nodes.Import]:
    if unit.kind in (Kind.FUNCTION, Kind.CLASS, Kind.ASSIGNMENT) or "import" not in unit.text:
        return []
    return [node for node in nodes.walk(unit.statements) if isinstance(node, nodes.Import)]


def _path_through(node: nodes.Import, name: str, rest: str) -> str | None:
    """What `name.rest` means inside the module that an import starts at, if it binds that name."""
    if node.member == "*":
        return f"{name}.{rest}".rstrip(".")
    if (node.alias or node.member or node.module.partition(".")[0]) != name:
        return None
    return f"{node.member or ''}.{rest}".strip(".")
