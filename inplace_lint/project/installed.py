"""The packages in a project's environment, as source."""

import os
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

from .. import budgets
from ..syntax.limits import UnreadableError
from . import environment
from .modules import Project, SourceModule


class Installed:
    """What a program that starts at `script` can import from outside its project."""

    def __init__(self, project: Project, script: Path) -> None:
        self._project = project
        self._script = script
        self._paths: dict[str, Path | None] = {}
        self._files: dict[Path, list[Path]] = {}
        self._mentions: dict[tuple[object, ...], list[Path]] = {}

    @cached_property
    def environment(self) -> environment.Environment | None:
        options = self._project.options
        if not options.site_packages:
            return None
        return environment.find(options.python, self._script, self._project.depend_on)

    def path_of(self, name: str) -> Path | None:
        """The file of a module, given its full name."""
        if name not in self._paths:
            self._paths[name] = self._search(name.split("."))
        return self._paths[name]

    def _search(self, parts: list[str]) -> Path | None:
        if self.environment is None:
            return None
        starts = [(folder, parts) for folder in self.environment.folders]
        if mapped := self.environment.editables.get(parts[0]):
            starts.append((mapped.parent, [mapped.name, *parts[1:]]))
        return self._project.first_found(starts)

    def module(self, name: str) -> SourceModule | None:
        path = self.path_of(name)
        try:
            return self._project.read(path) if path else None
        except UnreadableError:
            return None

    def mentions(self, name: str, word: str) -> bool:
        """Whether a word occurs in a module or below it. If not, it need not be parsed."""
        path = self.path_of(name)
        return path is not None and any(word.encode() in _read(each) for each in self._under(path))

    def modules_with(self, package: str, word: str, others: Collection[str]) -> Iterator[str]:
        """The modules of a package whose text has a word, and any one of some others."""
        top = self.path_of(package)
        if top is None or len(self._under(top)) > budgets.PACKAGE_FILES_SEARCHED:
            return
        key = (top, word, *others)
        if key not in self._mentions:
            texts = ((path, _read(path)) for path in self._under(top))
            self._mentions[key] = [
                path
                for path, text in texts
                if word.encode() in text and any(each.encode() in text for each in others)
            ]
        for path in self._mentions[key]:
            inner = path.relative_to(top.parent).with_suffix("").parts if path != top else ()
            yield ".".join([package, *inner]).removesuffix(".__init__")

    def _under(self, module: Path) -> list[Path]:
        if module.name != "__init__.py":
            return [module]
        if module not in self._files:
            self._files[module] = sorted(
                Path(folder, name)
                for folder, _, names in os.walk(module.parent)
                for name in names
                if name.endswith(".py")
            )
        return self._files[module]


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
