"""Who calls or names a top-level definition, anywhere in its project."""

from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from ..project.modules import Project, SourceModule
from ..syntax.limits import UnreadableError
from .definitions import Definition, Definitions, parts_of
from .mentions import IMPORTS_BY_NAME, Mentions
from .reading import facts
from .words import Words, words_around


class Users(NamedTuple):
    """A class is among them for its bases and decorators; its members are listed one by one."""

    by_name: list[Definition]  # through imports, aliases and re-exports
    by_lookup: list[Definition]  # they pick names out of a module that has it, as `getattr` does
    by_string: list[Definition]  # they spell it in a string
    by_import: list[tuple[Definition, Path]]  # they may import, by name, this module that has it
    is_complete: bool  # false if some file that may use it could not be searched


class UserSearch:
    """In one project."""

    def __init__(self, project: Project, near: Path) -> None:
        self.project = project
        self._near = near
        self._modules: dict[Path, Mentions | None] = {}
        self._importers: dict[Path, tuple[list[Path], bool]] = {}

    @cached_property
    def _words(self) -> Words:
        return words_around(self.project, self._near)

    def users_of(self, used: Definition, names: tuple[str, ...]) -> Users:
        """A statement such as `MODELS = {"a": A}` is a user, with users of its own."""
        spellings, homes, paths = list(names), [used.module.path], {used.module.path: None}
        for home in homes:
            for each in self._read(self._importers_of(home)[0]):
                spellings += [name for name in _aliases(each, spellings) if name not in spellings]
                if each.module.path not in homes and _has(each, spellings, used):
                    homes.append(each.module.path)
                paths[each.module.path] = None
            paths.update(dict.fromkeys(self._files_with(_name_of(home))))  # `package.module.name`
        files = list(self._read(paths))
        quoting = self._read(self._files_with(*names))
        return Users(
            _others((part for each in files for part in _naming(each, spellings, used)), used),
            _others((part for each in files for part in _looking_up(each, spellings, used)), used),
            _others((p for e in quoting for name in names for p in e.strings.get(name, ())), used),
            [(part, home) for home in homes for part in self._loaders_of(home)],
            self._words.is_complete and all(self._importers_of(home)[1] for home in homes),
        )

    def is_exported(self, used: Definition, names: tuple[str, ...]) -> bool:
        """Whether the `__init__.py` of a package around it has it."""
        folders = takewhile(self._is_package, used.module.path.parents)
        packages = self._read(each / "__init__.py" for each in folders)
        return any(_has(each, [*names, *_aliases(each, names)], used) for each in packages)

    def is_imported(self, module: SourceModule) -> bool:
        return bool(self._importers_of(module.path)[0])

    def is_in_config(self, name: str) -> bool:
        return name.encode() in self._words.of_configs(self.project)

    def calling(self, names: Set[str]) -> Iterator[Definition]:
        """The functions, methods and statements that call something by one of these names."""
        for each in self._read(self._files_with(*names)):
            parts = (part for part in parts_of(each.module) if part.unit.members is None)
            yield from (e for e in parts if not names.isdisjoint(facts(e.unit).called_names()))

    def _is_package(self, folder: Path) -> bool:
        return "__init__.py" in self.project.names_in(folder)

    def _read(self, paths: Iterable[Path]) -> Iterator[Mentions]:
        """Those that parse."""
        for path in paths:
            if path not in self._modules:
                self._modules[path] = None
                with suppress(UnreadableError):
                    if (module := self.project.read(path)).units:
                        self._modules[path] = Mentions(Definitions(self.project, module))
            if found := self._modules[path]:
                yield found

    def _files_with(self, *words: str) -> list[Path]:
        return sorted({p for word in words for p in self._words.files_with(self.project, word)})

    def _importers_of(self, home: Path) -> tuple[list[Path], bool]:
        """And whether they are all: none imports a module of its name that cannot be found."""
        if home not in self._importers:
            name, words = _name_of(home), self._words
            paths = self._files_with(name)
            if home.name == "__init__.py":  # `from . import x` does not spell its name
                paths += [p for p in words.paths if home.parent in p.parents and p.suffix == ".py"]
            files = [each.definitions for each in self._read(dict.fromkeys(paths))]
            is_missed = words.notebooks_with(name) & words.notebooks_with("backward") or any(
                _fails_to_import(each, home) for each in files
            )
            found = [each.script.path for each in files if _imports(each, home)]
            self._importers[home] = found, not is_missed
        return self._importers[home]

    def _loaders_of(self, home: Path) -> Iterator[Definition]:
        """Those that import by name, beside it or in a file that spells its folder."""
        folder = home.parent.parent if home.name == "__init__.py" else home.parent
        for each in self._read(self._files_with(*IMPORTS_BY_NAME)):
            is_near = each.module.path == folder / "__init__.py" or (
                each.module.path.parent == folder and not self._importers_of(home)[0]
            )
            if each.module.path != home and (is_near or folder.name in each.words_in_strings):
                yield from each.loaders


def decorated_definitions(
    project: Project, user: SourceModule, name: str, decorator: str
) -> list[Definition]:
    """Those in a file's project that a decorator so called may register under a name."""
    words = words_around(project, user.path)
    found = []
    for path in sorted(words.files_with(project, name) & words.files_with(project, decorator)):
        with suppress(UnreadableError):
            module = project.read(path)
            found += [
                Definition(module, unit, unit)
                for unit in module.units
                if any(each.endswith(f".{decorator}") for each in unit.decorators)
                and (name in unit.names or name in facts(unit).labels)
            ]
    return found


def definers_of(project: Project, near: SourceModule, attribute: str) -> list[Definition]:
    """The members of a project's classes with that name, and all code that sets it."""
    found = []
    for path in sorted(words_around(project, near.path).files_with(project, attribute)):
        with suppress(UnreadableError):
            found += [
                each
                for each in parts_of(project.read(path))
                if each.unit.members is None
                and (
                    (each.unit.in_class and attribute in each.unit.names)
                    or attribute in facts(each.unit).assigned
                )
            ]
    return found


def _name_of(module: Path) -> str:
    return module.parent.name if module.name == "__init__.py" else module.stem


def _imports(importer: Definitions, home: Path) -> bool:
    """Importing `a.b` binds `a` too."""
    for name, level in importer.script.imports:
        parts = name.split(".")
        for depth, part in enumerate(parts, 1):
            if part in (_name_of(home), ""):
                found = importer.module(importer.script, ".".join(parts[:depth]), level)
                if found and found.path == home:
                    return True
    return False


def _fails_to_import(importer: Definitions, home: Path) -> bool:
    name = _name_of(home)
    return not _imports(importer, home) and any(
        module.rpartition(".")[2] == name and not importer.module(importer.script, module, level)
        for module, level in importer.script.imports
        if module == name or home.parent.name in module.split(".")
    )


def _aliases(file: Mentions, names: Iterable[str]) -> list[str]:
    return [alias for name in names for alias in file.aliases.get(name, ())]


def _others(parts: Iterable[Definition], used: Definition) -> list[Definition]:
    return [each for each in dict.fromkeys(parts) if not _is_same(each, used)]


def _is_same(one: Definition, other: Definition) -> bool:
    """A module that was dropped from memory and read again has new units."""
    return (one.top.path, one.top.line) == (other.top.path, other.top.line)


def _has(file: Mentions, spellings: list[str], used: Definition) -> bool:
    found = (each for name in spellings for each in file.definitions.of(file.module, name))
    return any(_is_same(each, used) for each in found)


def _means(file: Mentions, user: Definition, name: str, used: Definition) -> bool:
    return any(_is_same(each, used) for each in file.definitions.seen_from(user, name))


def _naming(file: Mentions, spellings: list[str], used: Definition) -> Iterator[Definition]:
    uses = (each for word in spellings for each in file.names.get(word, ()))
    return (part for part, name in uses if _means(file, part, name, used))


def _looking_up(file: Mentions, spellings: list[str], used: Definition) -> Iterator[Definition]:
    for (_, prefix), parts in file.lookups.items():
        if any(_means(file, parts[0], prefix + name, used) for name in spellings):
            yield from parts
