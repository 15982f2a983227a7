"""Reads `[tool.inplace-lint]` from the `pyproject.toml` nearest to each file."""

import os
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .patterns import Patterns
from .selection import parse_selectors, selected_codes
from .torch_version import Version, parse_version

TABLE = "inplace-lint"
_MISSPELT_TABLE = "inplace_lint"


class UsageError(ValueError):
    """A wrong path, rule code or setting. The message says which."""


@dataclass(frozen=True)
class Settings:
    select: tuple[str, ...] = ("IPL",)
    extend_select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    per_file_ignores: tuple[tuple[Patterns, tuple[str, ...]], ...] = ()
    exclude: Patterns | None = None
    torch_version: Version | None = None


@dataclass(frozen=True)
class Overrides:
    """What the command line or a caller asks for, over the settings."""

    select: tuple[str, ...] | None = None
    extend_select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    torch_version: Version | None = None


@dataclass(frozen=True)
class Job:
    """A file, with every choice that its findings depend on."""

    path: Path
    codes: frozenset[str]
    torch_version: Version | None


class Configuration:
    """The settings of any file. It reads each folder's once."""

    def __init__(self, overrides: Overrides | None = None) -> None:
        self._overrides = overrides or Overrides()
        self._settings: dict[Path, Settings] = {}
        self._codes: dict[tuple[tuple[str, ...], ...], frozenset[str]] = {}

    def settings_in(self, folder: Path) -> Settings:
        if folder not in self._settings:
            settings = _read(folder / "pyproject.toml")
            if settings is None:
                is_top = folder == folder.parent or is_repository(folder)
                settings = Settings() if is_top else self.settings_in(folder.parent)
            self._settings[folder] = settings
        return self._settings[folder]

    def job_for(self, path: Path) -> Job:
        settings, overrides = self.settings_in(path.parent), self._overrides
        asked = (*(overrides.select or ()), *overrides.extend_select)
        configured = (*settings.select, *settings.extend_select)
        select = (*configured, *asked) if overrides.select is None else asked
        ignore = (*(each for each in settings.ignore if each not in asked), *overrides.ignore)
        for patterns, selectors in settings.per_file_ignores:
            if patterns.verdict(path):
                ignore += selectors
        if (select, ignore) not in self._codes:
            self._codes[select, ignore] = selected_codes(select, ignore)
        version = overrides.torch_version or settings.torch_version
        return Job(path, self._codes[select, ignore], version)

    def is_excluded(self, path: Path) -> bool:
        exclude = self.settings_in(path.parent).exclude
        return bool(exclude and exclude.verdict(path))


def is_repository(folder: Path) -> bool:
    return os.path.exists(folder / ".git")


def _read(file: Path) -> Settings | None:
    table = _table_in(file)
    if table is None:
        return None
    values = {}
    for key, value in table.items():
        if key not in _PARSERS:
            known = ", ".join(_PARSERS)
            raise UsageError(f"{file}: unknown setting {key!r}; the settings are {known}")
        try:
            values[key.replace("-", "_")] = _PARSERS[key](value, file.parent)
        except ValueError as error:
            raise UsageError(f"{file}: {key}: {error}") from None
    return Settings(**values)


def _table_in(file: Path) -> dict[str, Any] | None:
    if not os.path.isfile(file):
        return None
    try:
        text = file.read_text(encoding="utf-8-sig", errors="replace")
        # A template or a broken file that says nothing to us is not ours to refuse.
        if TABLE not in text and _MISSPELT_TABLE not in text:
            return None
        tools = tomllib.loads(text).get("tool", {})
    except (OSError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"{file}: {error}") from None
    if _MISSPELT_TABLE in tools:
        raise UsageError(f"{file}: write [tool.{TABLE}], not [tool.{_MISSPELT_TABLE}]")
    table = tools.get(TABLE)
    if table is not None and not isinstance(table, dict):
        raise UsageError(f"{file}: tool.{TABLE} must be a table")
    return table


def _strings(value: object) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
        raise ValueError(f"expected a list of strings, not {value!r}")
    return value


def _selectors(value: object, folder: Path) -> tuple[str, ...]:
    return parse_selectors(_strings(value))


def _patterns(value: object, folder: Path) -> Patterns:
    return Patterns(folder, [re.sub(r"^\./", "/", pattern) for pattern in _strings(value)])


def _per_file_ignores(value: object, folder: Path) -> object:
    if not isinstance(value, dict):
        raise ValueError('expected a table such as { "tests/" = ["IPL9"] }')
    return tuple((_patterns([key], folder), _selectors(value[key], folder)) for key in value)


def _version(value: object, folder: Path) -> Version:
    if not isinstance(value, str):
        # TOML would read 2.10 as 2.1.
        raise ValueError('expected a version in quotes, such as "2.12"')
    return parse_version(value)


_PARSERS: dict[str, Callable[[object, Path], Any]] = {
    "select": _selectors,
    "extend-select": _selectors,
    "ignore": _selectors,
    "per-file-ignores": _per_file_ignores,
    "exclude": _patterns,
    "torch-version": _version,
}
