"""Who calls or names a top-level definition, anywhere in its project."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..project.modules import Project, SourceModule
from ..syntax.limits import UnreadableError
from ..syntax.units import Kind
from .definitions import Definition, Definitions, parts_of
from .reading import facts
from .words import words_around

_IMPORTS_BY_NAME = ("import_module", "__import__")
_READS_OWN_NAMES = frozenset({"eval", "globals", "locals"})


class Users(NamedTuple):
    """A class is among them for its bases and decorators; its members are listed one by one."""

    by_name: list[Definition]  # through imports, aliases and re-exports
    by_lookup: list[Definition]  # they pick names out of a module that has it, as `getattr` does
    by_string: list[Definition]  # they spell it in a string
    by_import: list[tuple[Definition, Path]]  # they may import, by name, this module that has it
    is_exported: bool  # by a package's `__init__.py`
    is_complete: bool  # false if some file that may use it could not be searched


class UserSearch:
    """In one project."""

    def __init__(self, project: Project, near: Path) -> None:
        self._project = project
        self._words = words_around(project, near)
        self._modules: dict[Path, Definitions | None] = {}
        self._importers: dict[Path, list[Path]] = {}

    def users_of(self, used: Definition, names: tuple[str, ...]) -> Users:
        """A statement such as `MODELS = {"a": A}` is a user, with users of its own."""
        spellings, homes, files = list(names), [used.module.path], {used.module.path: None}
        for home in homes:
            files.update(dict.fromkeys(self._importers_of(home)))
            for importer in self._read(self._importers_of(home)):
                module = importer.script
                imports = [each for part in parts_of(module) for each in part.unit.imports]
                aliases = {each.alias for each in imports if each.member in spellings}
                spellings += sorted(each for each in aliases if each and each not in spellings)
                passes_it_on = module.is_package or _has(importer, module, spellings, used)
                homes += [module.path] if passes_it_on and module.path not in homes else []
        parts = [(each, part) for each in self._read(files) for part in _others(each, used)]
        holders = [each for each in self._read(homes) if _has(each, each.script, spellings, used)]
        return Users(
            [part for each, part in parts if _names(each, part, used, spellings)],
            [part for each, part in parts if _looks_up(each, part, used, spellings)],
            list(self._quoting(used, names)),
            [(part, e.script.path) for e in holders for part in self._loaders_of(e.script.path)],
            any(each.script.is_package for each in holders),
            self._words.is_complete and not any(self._is_missed(each, files) for each in homes),
        )

    def is_in_config(self, name: str) -> bool:
        return name.encode() in self._words.of_configs(self._project)

    def _read(self, paths: Iterable[Path]) -> Iterator[Definitions]:
        """Those that parse."""
        for path in paths:
            if path not in self._modules:
                self._modules[path] = None
                with suppress(UnreadableError):
                    if (module := self._project.read(path)).units is not None:
                        self._modules[path] = Definitions(self._project, module)
            if found := self._modules[path]:
                yield found

    def _files_with(self, *words: str) -> list[Path]:
        return sorted({p for word in words for p in self._words.files_with(self._project, word)})

    def _importers_of(self, home: Path) -> list[Path]:
        if home not in self._importers:
            paths = self._files_with(_name_of(home))
            if home.name == "__init__.py":  # `from . import x` does not spell its name
                paths += [p for p in self._words.paths if home.parent in p.parents]
            found = self._read([each for each in dict.fromkeys(paths) if each.suffix == ".py"])
            self._importers[home] = [each.script.path for each in found if _imports(each, home)]
        return self._importers[home]

    def _is_missed(self, home: Path, searched: dict[Path, None]) -> bool:
        """Whether a file may import it in a way that cannot be followed."""
        name = _name_of(home)
        others = [each for each in self._files_with(name) if each not in searched]
        if self._words.notebooks_with(name) & self._words.notebooks_with("backward"):
            return True
        return any(
            module.rpartition(".")[2] == name and not each.module(each.script, module, level)
            for each in self._read(others)
            for module, level in each.script.imports
            if level or home.parent.name in module.split(".") or module == name
        )

    def _quoting(self, used: Definition, names: tuple[str, ...]) -> Iterator[Definition]:
        for each in self._read(self._files_with(*names)):
            for part in _others(each, used):
                strings = facts(part.unit).strings if part.unit.members is None else ()
                last_parts = {text.replace(":", ".").rpartition(".")[2] for text in strings}
                if part.unit.names != ("__all__",) and not last_parts.isdisjoint(names):
                    yield part

    def _loaders_of(self, home: Path) -> Iterator[Definition]:
        """Those that import by name, in its `__init__.py` or in a file that spells its folder."""
        folder = home.parent.parent if home.name == "__init__.py" else home.parent
        for each in self._read(self._files_with(*_IMPORTS_BY_NAME)):
            strings = (text for unit in each.script.units for text in facts(unit).strings)
            is_spelt = any(folder.name in text.split(".") for text in strings)
            is_beside = each.script.path == folder / "__init__.py"
            for part in parts_of(each.script) if is_spelt or is_beside else ():
                called = facts(part.unit).called_names() if part.unit.members is None else set()
                if each.script.path != home and not called.isdisjoint(_IMPORTS_BY_NAME):
                    yield part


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


def _others(definitions: Definitions, used: Definition) -> Iterator[Definition]:
    parts = parts_of(definitions.script)
    return (each for each in parts if not _is_same(each, used) and not _only_imports(each))


def _only_imports(part: Definition) -> bool:
    return part.unit.kind is Kind.IMPORT and not facts(part.unit).inner


def _is_same(one: Definition, other: Definition) -> bool:
    """A module that was dropped from memory and read again has new units."""
    return (one.top.path, one.top.line) == (other.top.path, other.top.line)


def _has(
    definitions: Definitions, module: SourceModule, spellings: list[str], used: Definition
) -> bool:
    return any(_is_same(each, used) for name in spellings for each in definitions.of(module, name))


def _means(definitions: Definitions, user: Definition, name: str, used: Definition) -> bool:
    return any(_is_same(each, used) for each in definitions.seen_from(user, name))


def _names(
    definitions: Definitions, user: Definition, used: Definition, spellings: list[str]
) -> bool:
    found = facts(user.unit)
    names = found.names if user.unit.members is None else (*found.bases, *found.decorators)
    spelt = (name for name in names if any(part in spellings for part in name.split(".")))
    return any(_means(definitions, user, name, used) for name in spelt)


def _looks_up(
    definitions: Definitions, user: Definition, used: Definition, spellings: list[str]
) -> bool:
    """Whether it uses a module as a value, or looks into its own."""
    if user.unit.members is not None:
        return False
    found = facts(user.unit)
    names = [name.removesuffix(".__dict__") for name in found.names]
    prefixes = [f"{name}." for name in names if not definitions.seen_from(user, name)]
    prefixes += [] if _READS_OWN_NAMES.isdisjoint(found.calls) else [""]
    return any(_means(definitions, user, a + b, used) for a in prefixes for b in spellings)
