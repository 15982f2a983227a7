"""Who calls or names a definition, anywhere in its project."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from .. import budgets
from ..project.discovery import python_files
from ..project.modules import Dependencies, Project, SourceModule
from ..syntax.limits import MAX_CHARACTERS, UnreadableError
from .definitions import Definition, Definitions, parts_of
from .reading import facts

_SEPARATORS = bytes(
    each if each > 127 or f"_{each:c}".isidentifier() else 32 for each in range(256)
)


class Users(NamedTuple):
    """A class is among them for its bases and decorators; its members are listed one by one."""

    by_name: list[Definition]  # through imports, aliases and re-exports
    by_string: list[Definition]  # as a registry, `getattr` or `importlib` would find it
    is_complete: bool  # false if some file that may use it could not be searched


def users_of(project: Project, used: Definition) -> Users:
    """For a method, those that read an attribute of its name, whatever from.

    A statement such as `MODELS = {"a": A}` is a user, whose own users can be asked for in turn.
    """
    words = _words_of(project, project.root_of(used.module.path))
    project.dependencies.update(words.dependencies)
    by_name: list[Definition] = []
    by_string: list[Definition] = []
    is_complete = words.is_complete
    spellings = list(used.unit.names)
    modules = {used.module.path: used.module}
    for spelling in spellings:
        for path in words.files_with(project, spelling):
            try:
                module = modules[path] = modules.get(path) or project.read(path)
                imports = [each for part in parts_of(module) for each in part.unit.imports]
            except UnreadableError:
                is_complete = False
                modules.pop(path, None)
                continue
            aliases = [each.alias for each in imports if each.member == spelling and each.alias]
            spellings += dict.fromkeys(each for each in aliases if each not in spellings)
    for module in modules.values():
        definitions = Definitions(project, module)
        for part in parts_of(module):
            if _is_same(part, used):
                continue
            if _names(definitions, part, used, set(spellings)):
                by_name.append(part)
            elif part.unit.members is None and _quotes(part, used):
                by_string.append(part)
    return Users(by_name, by_string, is_complete)


def decorated_definitions(
    project: Project, user: SourceModule, name: str, decorator: str
) -> list[Definition]:
    """Those in a file's project that a decorator so called may register under a name."""
    words = _words_of(project, project.root_of(user.path))
    project.dependencies.update(words.dependencies)
    found = []
    for path in sorted(
        {*words.files_with(project, name)} & {*words.files_with(project, decorator)}
    ):
        with suppress(UnreadableError):
            module = project.read(path)
            found += [
                Definition(module, unit, unit)
                for unit in module.units
                if any(each.endswith(f".{decorator}") for each in unit.decorators)
                and (name in unit.names or name in facts(unit).labels)
            ]
    return found


def _is_same(one: Definition, other: Definition) -> bool:
    """A module that was dropped from memory and read again has new units."""
    return (one.unit.path, one.unit.line) == (other.unit.path, other.unit.line)


def _names(
    definitions: Definitions, user: Definition, used: Definition, spellings: set[str]
) -> bool:
    found, is_class = facts(user.unit), user.unit.members is not None
    if used.unit.in_class:
        return not is_class and not spellings.isdisjoint(found.attributes)
    return any(
        _is_same(each, used)
        for name in ((*found.bases, *found.decorators) if is_class else found.names)
        if not spellings.isdisjoint(name.split("."))
        for each in definitions.seen_from(user, name)
    )


def _quotes(user: Definition, used: Definition) -> bool:
    last_parts = {each.replace(":", ".").rpartition(".")[2] for each in facts(user.unit).strings}
    return user.unit.names != ("__all__",) and not last_parts.isdisjoint(used.unit.names)


class _Words:
    """Which files hold which words. No other file can use a name, so only those are parsed."""

    def __init__(self, project: Project, root: Path) -> None:
        self.root = root
        self.dependencies: Dependencies = {}
        self.refreshes = project.refreshes
        self._files: dict[bytes, list[Path]] = {}
        paths = sorted(islice(python_files(root), budgets.FILES_SEARCHED_FOR_USERS + 1))
        self.is_complete = len(paths) <= budgets.FILES_SEARCHED_FOR_USERS
        for path in paths if self.is_complete else ():
            try:
                with path.open("rb") as file:
                    content = file.read(4 * MAX_CHARACTERS)
            except OSError:
                self.is_complete = False
                continue
            for word in set(content.translate(_SEPARATORS).split()):
                self._files.setdefault(word, []).append(path)
            for each in (path, path.parent):
                self.dependencies[each] = project.fingerprint_of(each)

    def files_with(self, project: Project, name: str) -> Iterator[Path]:
        yield from self._files.get(name.encode(), ())
        yield from (path for path in project.buffers if self.root in path.parents)


_KNOWN: WeakKeyDictionary[Project, dict[Path, _Words]] = WeakKeyDictionary()


def _words_of(project: Project, root: Path) -> _Words:
    known = _KNOWN.setdefault(project, {})
    if root not in known or known[root].refreshes != project.refreshes:
        known[root] = _Words(project, root)
    return known[root]
