"""Reads source files and resolves imports by path, without importing anything."""

import ast
import fnmatch
import hashlib
import os
import sys
import time
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache
from importlib.util import decode_source
from itertools import takewhile
from pathlib import Path

from .. import budgets
from ..options import Options
from ..syntax.imports import Imported
from ..syntax.limits import MAX_CHARACTERS, UnreadableError
from ..syntax.outline import Outline, outline
from ..syntax.units import Kind, Unit

_CHARACTERS_KEPT = 10_000_000  # of parsed modules, which take about twenty bytes for each
_SMALLEST_MODULE = 2_000  # what one weighs besides
_ROOT_MARKS = (".git", "pyproject.toml", "setup.py")
_INSTALLATIONS = (".dist-info", ".egg-info", ".pth")  # their names change with an upgrade

ALL_NAMES = "*"  # in place of a file's name, it stands for the whole listing of the folder
DATA_SUFFIXES = (".yaml", ".yml", ".json")  # such a file may be huge, and is then not read

# What a result relied on: a path, and its `fingerprint` at the time.
Dependencies = dict[Path, str]


def fingerprint(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=16).hexdigest()


class SourceModule:
    """A Python file, or a folder with no `__init__.py`."""

    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        self.text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        self.is_package = path.name == "__init__.py"
        self._outline: Outline | UnreadableError | None = None

    @property
    def units(self) -> list[Unit]:
        return self._outlined().units

    def split(self, tree: ast.Module | None = None) -> list[Unit]:
        """Its units, for a caller that will ask about all of them, and may have parsed the text."""
        return self._outlined(tree, keeps_tree=True).units

    def _outlined(self, tree: ast.Module | None = None, keeps_tree: bool = False) -> Outline:
        if self._outline is None:
            try:
                self._outline = outline(self.path, self.text, tree, keeps_tree)
            except UnreadableError as refusal:
                self._outline = refusal
        if isinstance(self._outline, UnreadableError):
            raise self._outline.with_traceback(None)
        return self._outline

    @cached_property
    def _readable(self) -> Outline:
        """A module that does not parse binds and imports nothing."""
        try:
            return self._outlined()
        except UnreadableError:
            return Outline([], [], frozenset())

    @cached_property
    def binders(self) -> dict[str, list[Unit]]:
        """The units that bind each top-level name, in order."""
        found: dict[str, list[Unit]] = {}
        for unit in self.units:
            for name in unit.names:
                found.setdefault(name, []).append(unit)
        return found

    @cached_property
    def extenders(self) -> dict[str, list[Unit]]:
        """The statements that start by using each name, as `MODELS["a"] = A` does."""
        found: dict[str, list[Unit]] = {}
        for unit in self.units:
            if unit.subject and unit.kind is not Kind.SCRIPT:
                found.setdefault(unit.subject, []).append(unit)
        return found

    @cached_property
    def imports(self) -> list[tuple[str, int]]:
        """Every module that it may import, at any depth, with its level."""
        found = []
        for top in self._readable.units:
            for module, level, member, _ in (i for u in top.members or [top] for i in u.imports):
                found.append((module, level))
                if member and member != "*":
                    found.append((f"{module}.{member}".lstrip("."), level))
        return list(dict.fromkeys(found))

    @property
    def added_paths(self) -> list[tuple[str, bool]]:
        """What it adds to `sys.path`, relative to some folder above it, and whether in front."""
        return self._readable.added_paths

    @cached_property
    def search_key(self) -> tuple[object, ...]:
        """The same for modules whose imports are searched for in the same places."""
        return (str(self.path.parent), *self.added_paths)

    @cached_property
    def star_imports(self) -> list[Imported]:
        """In order. A package that star-imports hundreds of modules is not searched."""
        units = [unit for unit in self._readable.units if "*" in unit.names]
        found = [each for unit in units for each in unit.imports if each.member == "*"]
        return found if len(found) <= budgets.STAR_IMPORTS else []

    def may_export(self, name: str) -> bool:
        """Whether `from module import *` may bind a name."""
        exports = self._readable.exports
        if exports is not None:
            return name in exports
        return name in self.binders or bool(self.star_imports)


class Project:
    """The files that the analysis can see. Unsaved buffers hide the copies on disk."""

    def __init__(self, options: Options | None = None) -> None:
        self.options = options or Options()  # they say where its environment is
        self._modules: OrderedDict[Path, SourceModule] = OrderedDict()
        self._weight = 0
        self._buffers: dict[Path, SourceModule] = {}
        self._entries: dict[Path, list[str]] = {}
        self._listings: dict[Path, frozenset[str]] = {}
        self._prints: dict[Path, str] = {}
        self._resolved: dict[tuple[object, ...], tuple[Path | None, Dependencies]] = {}
        self.dependencies: Dependencies = {}
        self.refreshes = 0
        self.deadline: float | None = None  # in CPU time; then no more of its code is run
        self.edition = 0  # changes whenever the text of some file may have

    def is_overdue(self) -> bool:
        return self.deadline is not None and time.process_time() > self.deadline

    def set_buffer(self, path: Path, text: str | None) -> None:
        module = None if text is None else SourceModule(path, text)
        if module:
            # Text that is saved shares the file's module, whose parsed code then serves importers.
            with suppress(UnreadableError):
                saved = self._saved(path)
                module = saved if saved.text == module.text else module
        self._show(path, module)

    def _show(self, path: Path, buffer: SourceModule | None) -> None:
        saved = self._modules.get(path)
        self.edition += (self._buffers.pop(path, None) or saved) is not (buffer or saved)
        if buffer:
            self._buffers[path] = buffer

    @property
    def buffers(self) -> Mapping[Path, SourceModule]:
        return self._buffers

    def is_edited(self, module: SourceModule) -> bool:
        """Whether it is an editor's buffer, which is checked again after each change."""
        return self.refreshes > 0 and self._buffers.get(module.path) is module

    @contextmanager
    def overriding(self, path: Path, text: str | None) -> Iterator[None]:
        before = self._buffers.get(path)
        if text is not None and not (before and before.text == text):
            self.set_buffer(path, text)
        try:
            yield
        finally:
            self._show(path, before)

    def refresh(self) -> None:
        """Forget what has changed on disk since it was read."""
        self.edition += 1
        self.refreshes += 1
        self._entries.clear()
        self._listings.clear()
        self._resolved.clear()
        for path in [*self._modules]:
            if self._prints.pop(path) != self.fingerprint_of(path):
                self._drop(path)
        self._prints = {path: self._prints[path] for path in self._modules}

    def fingerprint_of(self, path: Path) -> str:
        """Of a file's content, a folder's importable names, or the names that match a pattern."""
        if path not in self._prints:
            try:
                content = self._content_of(path)
            except OSError:
                content = b""
            self._prints[path] = fingerprint(content)
        return self._prints[path]

    def _content_of(self, path: Path) -> bytes:
        if "*" in path.name and path.name not in (names := self._all_names(path.parent)):
            start, _, rest = path.name.partition("*")
            is_prefix = not rest and start.replace(".", "_").isidentifier()  # and so needs no regex
            found = (
                [name for name in names if name.startswith(start)]
                if is_prefix
                else fnmatch.filter(names, path.name)
            )
            return os.fsencode("/".join(sorted(found)))
        if path.is_dir():
            return os.fsencode("/".join(sorted(self._listing(path))))
        with path.open("rb") as file:
            return file.read(budgets.CONFIG_BYTES + 1 if path.suffix in DATA_SUFFIXES else -1)

    def read(self, path: Path) -> SourceModule:
        if path in self._buffers:
            self.dependencies[path] = self.fingerprint_of(path)
            return self._buffers[path]
        return self._saved(path)

    def _saved(self, path: Path) -> SourceModule:
        module = self._modules.get(path)
        if module is None:
            module = self._modules[path] = self._load(path)
            self._weight += len(module.text) + _SMALLEST_MODULE
            while self._weight > _CHARACTERS_KEPT and len(self._modules) > 1:
                self._drop(next(iter(self._modules)))
        self._modules.move_to_end(module.path)
        self.dependencies[module.path] = self._prints[module.path]
        return module

    def _drop(self, path: Path) -> None:
        self._weight -= len(self._modules.pop(path).text) + _SMALLEST_MODULE

    def _load(self, path: Path) -> SourceModule:
        is_bare_folder = path.name == "__init__.py" and path.name not in self._listing(path.parent)
        try:
            content = b"" if is_bare_folder else path.read_bytes()
            self.dependencies[path] = self._prints[path] = fingerprint(content)
            return SourceModule(path, decode_source(content[: 4 * MAX_CHARACTERS + 4]))
        except OSError as error:
            raise UnreadableError(f"it cannot be read ({error.strerror})") from None
        except (SyntaxError, UnicodeError, LookupError) as error:
            raise UnreadableError(f"it cannot be decoded ({error})") from None

    def resolve(
        self, name: str, level: int, importer: SourceModule, script: SourceModule
    ) -> SourceModule | None:
        """The module that `importer` means, in a program started at `script`."""
        key = (name, level, importer.search_key, None if level else script.search_key)
        if key not in self._resolved:
            outer, self.dependencies = self.dependencies, {}
            self._resolved[key] = self._search(name, level, importer, script), self.dependencies
            self.dependencies = outer
        path, dependencies = self._resolved[key]
        self.dependencies.update(dependencies)
        try:
            return self.read(path) if path else None
        except UnreadableError:
            return None

    def _search(
        self, name: str, level: int, importer: SourceModule, script: SourceModule
    ) -> Path | None:
        parts = name.split(".") if name else []
        if level:
            above = importer.path.parents
            return self._find(above[level - 1], parts) if level <= len(above) else None
        if parts[0] in sys.stdlib_module_names:
            return None
        roots = dict.fromkeys([*self._roots(script), *self._roots(importer)])
        return self.first_found([(root, parts) for root in roots])

    def first_found(self, starts: list[tuple[Path, list[str]]]) -> Path | None:
        """The file of a module, given folders and its name in each. Bare folders come last."""
        found = [path for root, parts in starts if (path := self._find(root, parts))]
        real = [path for path in found if path.name in self._listing(path.parent)]
        return next(iter(real or found), None)

    def root_of(self, path: Path) -> Path:
        """The folder of a file's project; failing any mark, the last above it that has code."""
        folders = self._folders_above(path)
        if self._is_root(folders[-1]):
            return folders[-1]
        return [folders[0], *takewhile(self._holds_code, folders[1:-1])][-1]

    def _holds_code(self, folder: Path) -> bool:
        self.depend_on(folder / "*.py")
        names = self._listing(folder)
        return folder.name != "site-packages" and any(name.endswith(".py") for name in names)

    def _is_root(self, folder: Path) -> bool:
        names = self._names_asked(folder, "__init__", "src", *_ROOT_MARKS)
        return "__init__.py" not in names and any(mark in names for mark in _ROOT_MARKS)

    def _folders_above(self, path: Path) -> list[Path]:
        folders: list[Path] = []
        for folder in path.parents:
            folders.append(folder)
            if self._is_root(folder) or len(folders) > 8 or folder.parent.parent == folder.parent:
                break
        return folders

    def _roots(self, module: SourceModule) -> list[Path]:
        """Where its absolute imports may start: nearest first, but a package's inside last."""
        folders = self._folders_above(module.path)
        added = [
            (Path(os.path.normpath(folder / extra)), is_first and extra != ".")
            for extra, is_first in module.added_paths
            for folder in folders[:3]
        ]
        first = [folder for folder, is_first in added if is_first]
        sources = [folder / "src" for folder in folders if "src" in self._listing(folder)]
        outside = [folder for folder in folders if "__init__.py" not in self._listing(folder)]
        return [*first, *outside[:1], *(folder for folder, _ in added), *folders, *sources]

    def _find(self, folder: Path, parts: list[str]) -> Path | None:
        for depth, part in enumerate(parts, 1):
            names = self._names_asked(folder, part)
            is_folder = part in names
            if f"{part}.py" in names and not (
                is_folder and "__init__.py" in self.names_in(folder / part)
            ):
                return folder / f"{part}.py" if depth == len(parts) else None
            if not is_folder:
                return None
            folder /= part
        holds_python = any(name.endswith(".py") for name in self.names_in(folder))
        return folder / "__init__.py" if holds_python or self._listing(folder) else None

    def depend_on(self, path: Path) -> None:
        self.dependencies[path] = self.fingerprint_of(path)

    def names_in(self, folder: Path) -> frozenset[str]:
        self.depend_on(folder)
        return self._listing(folder)

    def _names_asked(self, folder: Path, *starts: str) -> frozenset[str]:
        """Other names come and go in a folder above a project, and must not spoil the cache."""
        names = self._listing(folder)
        if "__init__.py" in names or not names.isdisjoint(_ROOT_MARKS):
            self.depend_on(folder)
        else:
            for start in starts:
                self.depend_on(_starting_with(folder, start))
        return names

    def _all_names(self, folder: Path) -> list[str]:
        if folder not in self._entries:
            try:
                self._entries[folder] = os.listdir(folder)
            except OSError:
                self._entries[folder] = []
        return self._entries[folder]

    def _listing(self, folder: Path) -> frozenset[str]:
        if folder not in self._listings:
            self._listings[folder] = frozenset(
                name
                for name in self._all_names(folder)
                if name in _ROOT_MARKS or _is_importable(name) or name.endswith(_INSTALLATIONS)
            )
        return self._listings[folder]


@lru_cache(maxsize=4096)
def _starting_with(folder: Path, start: str) -> Path:
    return folder / f"{start}*"


def _is_importable(name: str) -> bool:
    return name != "__pycache__" and name.removesuffix(".py").isidentifier()
