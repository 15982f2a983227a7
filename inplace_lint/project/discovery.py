"""Finds the files to check under the paths that the user named."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from .git import tracked_paths
from .patterns import Patterns
from .settings import Configuration, UsageError, is_repository

_SUFFIXES = (".py", ".ipynb")
_SKIPPED_FOLDERS = frozenset(
    {".git", ".hg", ".svn", ".eggs", ".nox", ".tox", ".ipynb_checkpoints", "__pycache__"}
    | {"__pypackages__", "node_modules", "site-packages"}
)
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
# Emacs's locks and macOS's resource forks are named after the file that they belong to.
_SKIPPED_PREFIXES = (".#", "._")


def discover(
    paths: Iterable[str | os.PathLike[str]],
    configuration: Configuration,
    force_exclude: bool = False,
) -> list[Path]:
    """Absolute and sorted. What is named is checked, even if a pattern excludes it."""
    found: set[Path] = set()
    for given in paths:
        path = Path(os.path.abspath(given))
        if not os.path.lexists(path):
            raise UsageError(f"{os.fspath(given)}: no such file or folder")
        if os.path.isdir(path):
            found.update(_Walk(path, configuration, force_exclude).files())
        elif not (force_exclude and configuration.is_excluded(path)):
            found.add(path)
    return sorted(found)


def source_files(folder: Path) -> Iterator[Path]:
    """Those that belong to a project, whether or not its settings have them checked."""
    return _Walk(folder, None, False).files()


@dataclass(frozen=True)
class _Folder:
    path: Path
    ignores: list[Patterns]  # of git's, outermost first
    checkout: Path  # the innermost repository's root, or where the walk began
    is_ignored: bool = False  # then it is entered only for the files that git tracks


class _Walk:
    def __init__(self, top: Path, configuration: Configuration | None, force_exclude: bool) -> None:
        self._top = top
        self._configuration = configuration
        self._force_exclude = force_exclude
        self._tracked: dict[Path, set[str]] = {}

    def files(self) -> Iterator[Path]:
        inherited = _gitignores_above(self._top)
        # Inside an ignored folder everything is ignored, so naming one overrides those patterns.
        ignores = [] if _is_ignored(self._top, True, inherited) else inherited
        pending = [_Folder(self._top, ignores, self._top)]
        while pending:
            folder = pending.pop()
            try:
                entries = {entry.name: entry for entry in os.scandir(folder.path)}
            except OSError:
                yield folder.path  # checking it reports why it cannot be read
                continue
            if folder.path != self._top and any(mark in entries for mark in _ENVIRONMENT_MARKS):
                continue
            if ".git" in entries:
                ignores = _read_gitignore(folder.path, ".git/info/exclude")
                folder = _Folder(folder.path, ignores, checkout=folder.path)
            if ".gitignore" in entries:
                ignores = [*folder.ignores, *_read_gitignore(folder.path, ".gitignore")]
                folder = replace(folder, ignores=ignores)
            for name, entry in entries.items():
                path, is_folder = folder.path / name, entry.is_dir(follow_symlinks=False)
                is_candidate = name not in _SKIPPED_FOLDERS if is_folder else _is_source(entry)
                if not is_candidate or self._is_excluded(path, is_folder):
                    continue
                is_ignored = folder.is_ignored or _is_ignored(path, is_folder, folder.ignores)
                if is_ignored and not self._is_tracked(path, folder.checkout):
                    continue
                if is_folder:
                    pending.append(replace(folder, path=path, is_ignored=is_ignored))
                else:
                    yield path

    def _is_excluded(self, path: Path, is_folder: bool) -> bool:
        return self._configuration is not None and any(
            patterns.verdict(path, is_folder)
            and (self._force_exclude or not patterns.verdict(self._top, is_folder=True))
            for patterns in self._configuration.exclusions(path.parent, self._top)
        )

    def _is_tracked(self, path: Path, checkout: Path) -> bool:
        if checkout not in self._tracked:
            self._tracked[checkout] = tracked_paths(checkout)
        return str(path) in self._tracked[checkout]


def _is_source(entry: os.DirEntry[str]) -> bool:
    if not entry.name.lower().endswith(_SUFFIXES) or entry.name.startswith(_SKIPPED_PREFIXES):
        return False
    # Reading a pipe would hang. A broken link is kept, so that it gets reported.
    return os.path.isfile(entry) or not os.path.exists(entry)


def _is_ignored(path: Path, is_folder: bool, ignores: list[Patterns]) -> bool:
    verdicts = (patterns.verdict(path, is_folder) for patterns in reversed(ignores))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _gitignores_above(folder: Path) -> list[Patterns]:
    ignores: list[Patterns] = []
    for parent in folder.parents:
        ignores = [*_read_gitignore(parent, ".gitignore"), *ignores]
        if is_repository(parent):
            return [*_read_gitignore(parent, ".git/info/exclude"), *ignores]
    return []


def _read_gitignore(folder: Path, name: str) -> list[Patterns]:
    try:
        text = (folder / name).read_text(encoding="utf-8-sig", errors="surrogateescape")
    except OSError:
        return []
    lines = [line for line in text.split("\n") if line.strip() and not line.startswith("#")]
    return [Patterns(folder, lines, skip_malformed=True)] if lines else []
