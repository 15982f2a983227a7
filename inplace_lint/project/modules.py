"""Reads source files and resolves imports by path, without importing anything."""

import ast
import hashlib
import os
import re
import sys
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path

from .. import budgets
from ..syntax.limits import MAX_CHARACTERS, UnreadableError
from ..syntax.outline import outline
from ..syntax.units import Kind, Unit

_MODULES_KEPT = 400
_ROOT_MARKS = (".git", "pyproject.toml", "setup.py")
_PATH_EDIT = re.compile(r"sys\.path\.(append|insert)\((.*)")
_OWNER = re.compile(r"(\w+)[.\[]")
_STAR_IMPORT = re.compile(r"import\s*\*")
_EXPORTS = re.compile(r"""^__all__ = [\[(]((?:\s*["']\w+["'],?)*)\s*[\])]$""", re.M)
_LITERAL_OR_NAME = re.compile(r"""["']([^"']+)["']|(\w+)""")
_IMPORT = re.compile(
    r"^[ \t]*(?:from[ \t]+(\.*)([\w.]*)[ \t]+import[ \t]*(\([^)]*|.*)|import[ \t]+(.*))", re.M
)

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
        self._outline: list[Unit] | UnreadableError | None = None

    @property
    def units(self) -> list[Unit]:
        return self.split()

    def split(self, tree: ast.Module | None = None) -> list[Unit]:
        """Its units. A caller that has parsed the text saves doing so again."""
        if self._outline is None:
            try:
                self._outline = outline(self.path, self.text, tree)
            except UnreadableError as refusal:
                self._outline = refusal
        if isinstance(self._outline, UnreadableError):
            raise self._outline.with_traceback(None)
        return self._outline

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
            if unit.kind is not Kind.SCRIPT and (owner := _OWNER.match(unit.text)):
                found.setdefault(owner[1], []).append(unit)
        return found

    @cached_property
    def imports(self) -> list[tuple[str, int]]:
        """Every module that it may import, with its level, found without parsing."""
        found = []
        for dots, module, members, plain in _IMPORT.findall(self.text):
            names = re.findall(r"(?:^|[,(])\s*([\w.]+)", re.sub("#.*", "", members or plain))
            prefix = f"{module}." if module else ""
            found += [(name, len(dots)) for name in (module, *(prefix + each for each in names))]
        return [(name, level) for name, level in dict.fromkeys(found) if name or level]

    @cached_property
    def added_paths(self) -> list[tuple[str, bool]]:
        """What it adds to `sys.path`, relative to some folder above it, and whether in front."""
        return [
            ("/".join(self._literals(edit)).lstrip("/") or ".", method == "insert")
            for method, edit in _PATH_EDIT.findall(self.text)
        ]

    @cached_property
    def search_key(self) -> tuple[object, ...]:
        """The same for modules whose imports are searched for in the same places."""
        return (str(self.path.parent), *self.added_paths)

    def _literals(self, code: str, depth: int = 2) -> Iterator[str]:
        """The strings in an expression, and in the assignments of the names that it uses."""
        for literal, name in _LITERAL_OR_NAME.findall(code):
            if literal:
                yield literal
            elif depth and (assigned := re.search(rf"^{name} = (.*)", self.text, re.M)):
                yield from self._literals(assigned[1], depth - 1)

    def may_export(self, name: str) -> bool:
        """Whether `from module import *` may bind a name."""
        if self._exports is not None:
            return name in self._exports
        return self.may_bind(name)

    def may_bind(self, name: str) -> bool:
        return name in self.text or self.has_star_imports

    @cached_property
    def has_star_imports(self) -> bool:
        """A package that star-imports hundreds of modules is not searched."""
        return 0 < len(_STAR_IMPORT.findall(self.text)) <= budgets.STAR_IMPORTS

    @cached_property
    def _exports(self) -> list[str] | None:
        listed = _EXPORTS.search(self.text) if self.text.count("__all__") == 1 else None
        return re.findall(r"\w+", listed[1]) if listed else None


class Project:
    """The files that the analysis can see. Unsaved buffers hide the copies on disk."""

    def __init__(self) -> None:
        self._modules: OrderedDict[Path, SourceModule] = OrderedDict()
        self._buffers: dict[Path, SourceModule] = {}
        self._listings: dict[Path, frozenset[str]] = {}
        self._prints: dict[Path, str] = {}
        self._resolved: dict[tuple[object, ...], tuple[Path | None, Dependencies]] = {}
        self.dependencies: Dependencies = {}

    def set_buffer(self, path: Path, text: str | None) -> None:
        self._buffers.pop(path, None)
        if text is not None:
            module = SourceModule(path, text)
            # Text that is saved shares the file's module, whose parsed code then serves importers.
            with suppress(UnreadableError):
                saved = self._saved(path)
                module = saved if saved.text == module.text else module
            self._buffers[path] = module

    @contextmanager
    def overriding(self, path: Path, text: str | None) -> Iterator[None]:
        before = self._buffers.get(path)
        if text is not None and not (before and before.text == text):
            self.set_buffer(path, text)
        try:
            yield
        finally:
            self._buffers.pop(path, None)
            if before:
                self._buffers[path] = before

    def refresh(self) -> None:
        """Forget what has changed on disk since it was read."""
        self._listings.clear()
        self._resolved.clear()
        for path in [*self._modules]:
            if self._prints.pop(path) != self.fingerprint_of(path):
                del self._modules[path]
        self._prints = {path: self._prints[path] for path in self._modules}

    def fingerprint_of(self, path: Path) -> str:
        """Of a file's content, or of the names in a folder that an import could find."""
        if path not in self._prints:
            try:
                names = "/".join(sorted(self._listing(path)))
                content = os.fsencode(names) if path.is_dir() else path.read_bytes()
            except OSError:
                content = b""
            self._prints[path] = fingerprint(content)
        return self._prints[path]

    def read(self, path: Path) -> SourceModule:
        if path in self._buffers:
            self.dependencies[path] = self.fingerprint_of(path)
            return self._buffers[path]
        return self._saved(path)

    def _saved(self, path: Path) -> SourceModule:
        if path not in self._modules:
            self._modules[path] = self._load(path)
            if len(self._modules) > _MODULES_KEPT:
                self._modules.popitem(last=False)
        self._modules.move_to_end(path)
        self.dependencies[path] = self._prints[path]
        return self._modules[path]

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
        found = [path for root in roots if (path := self._find(root, parts))]
        real = [path for path in found if path.name in self._listing(path.parent)]
        return next(iter(real or found), None)

    def _roots(self, module: SourceModule) -> list[Path]:
        """Where its absolute imports may start: nearest first, but a package's inside last."""
        folders: list[Path] = []
        for folder in module.path.parents:
            folders.append(folder)
            names = self._names_in(folder)
            is_root = "__init__.py" not in names and any(mark in names for mark in _ROOT_MARKS)
            if is_root or len(folders) > 8 or folder.parent.parent == folder.parent:
                break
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
            names = self._names_in(folder)
            is_folder = part in names
            if f"{part}.py" in names and not (
                is_folder and "__init__.py" in self._names_in(folder / part)
            ):
                return folder / f"{part}.py" if depth == len(parts) else None
            if not is_folder:
                return None
            folder /= part
        holds_python = any(name.endswith(".py") for name in self._names_in(folder))
        return folder / "__init__.py" if holds_python or self._listing(folder) else None

    def _names_in(self, folder: Path) -> frozenset[str]:
        self.dependencies[folder] = self.fingerprint_of(folder)
        return self._listing(folder)

    def _listing(self, folder: Path) -> frozenset[str]:
        if folder not in self._listings:
            try:
                names = os.listdir(folder)
            except OSError:
                names = []
            self._listings[folder] = frozenset(
                name for name in names if name in _ROOT_MARKS or _is_importable(name)
            )
        return self._listings[folder]


def _is_importable(name: str) -> bool:
    return name != "__pycache__" and name.removesuffix(".py").isidentifier()
