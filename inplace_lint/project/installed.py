"""The packages in a project's environment, as source."""

import os
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from weakref import WeakKeyDictionary

from .. import budgets
from . import environment
from .modules import Project, SourceModule


@dataclass(slots=True)
class _Searches:
    """What the text of one package's files has shown. It only picks the files to parse."""

    version: object
    files: dict[Path, list[Path]] = field(default_factory=dict)  # below each module
    mentions: dict[tuple[Path, str], bool] = field(default_factory=dict)
    matches: dict[tuple[str, ...], list[Path]] = field(default_factory=dict)

    def under(self, module: Path) -> list[Path]:
        if module.name != "__init__.py":
            return [module]
        if module not in self.files:
            self.files[module] = sorted(
                Path(folder, name)
                for folder, _, names in os.walk(module.parent)
                for name in names
                if name.endswith(".py")
            )
        return self.files[module]


_SEARCHES: WeakKeyDictionary[Project, dict[Path, _Searches]] = WeakKeyDictionary()


class Installed:
    """What a program that starts at `script` can import from outside its project."""

    def __init__(self, project: Project, script: Path) -> None:
        self._project = project
        self._script = script
        self._paths: dict[str, Path | None] = {}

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
        """Raises `UnreadableError`."""
        path = self.path_of(name)
        return self._project.read(path) if path else None

    def mentions(self, name: str, word: str) -> bool:
        """Whether a word occurs in a module or below it. If not, it need not be parsed."""
        path, top = self.path_of(name), self.path_of(name.partition(".")[0])
        if path is None or top is None:
            return False
        searches = self._searches(top)
        if (path, word) not in searches.mentions:
            texts = map(_read, searches.under(path))
            searches.mentions[path, word] = any(word.encode() in each for each in texts)
        return searches.mentions[path, word]

    def modules_with(self, package: str, word: str, others: Collection[str]) -> Iterator[str]:
        """The modules of a package whose text has a word, and any one of some others."""
        if (top := self.path_of(package)) is None:
            return
        searches, key = self._searches(top), (word, *others)
        if len(searches.under(top)) > budgets.PACKAGE_FILES_SEARCHED:
            return
        if key not in searches.matches:
            texts = ((path, _read(path)) for path in searches.under(top))
            searches.matches[key] = [
                path
                for path, text in texts
                if word.encode() in text and any(each.encode() in text for each in others)
            ]
        for path in searches.matches[key]:
            inner = path.relative_to(top.parent).with_suffix("").parts if path != top else ()
            yield ".".join([package, *inner]).removesuffix(".__init__")

    def _searches(self, top: Path) -> _Searches:
        """Kept until an installer changes the folder. An editable package may change any time."""
        project, known = self._project, _SEARCHES.setdefault(self._project, {})
        site = top.parents[top.name == "__init__.py"]
        is_editable = not site.name.endswith("-packages")
        version = project.refreshes if is_editable else project.fingerprint_of(site)
        if top not in known or known[top].version != version:
            known[top] = _Searches(version)
        return known[top]


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
