"""Reads `[tool.inplace-lint]` from the `pyproject.toml` nearest to each file."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import tomli

from ..findings import Finding
from ..options import Options, Statistics
from . import environment
from .patterns import Patterns
from .selection import Rules, has_audit, parse_selectors, selected_codes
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
    conditional: bool = True
    torch_version: Version | None = None
    python: Path | None = None
    site_packages: bool = True


@dataclass(frozen=True)
class Overrides:
    """What the command line or a caller asks for, over the settings."""

    select: tuple[str, ...] | None = None
    extend_select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    conditional: bool | None = None
    torch_version: Version | None = None
    python: Path | None = None
    site_packages: bool | None = None
    statistics: Statistics = Statistics.NONE


@dataclass(frozen=True)
class Job:
    """A file, with every choice that its findings depend on."""

    path: Path
    codes: frozenset[str]
    options: Options
    conditional: bool = True

    def selects(self, finding: Finding) -> bool:
        return finding.code in self.codes and (self.conditional or finding.condition is None)


class Configuration:
    """The settings of any file. It reads each folder's once."""

    def __init__(self, rules: Rules, overrides: Overrides | None = None) -> None:
        self._rules = rules
        self._overrides = overrides or Overrides()
        self._settings: dict[Path, Settings] = {}
        self._codes: dict[tuple[tuple[str, ...], ...], frozenset[str]] = {}
        self._environments: set[Path] = set()
        if self._overrides.python:
            self._require_environment(self._overrides.python)

    def settings_in(self, folder: Path) -> Settings:
        if folder not in self._settings:
            settings = _read(folder / "pyproject.toml", self._rules)
            if settings is None:
                is_top = folder == folder.parent or is_repository(folder)
                settings = Settings() if is_top else self.settings_in(folder.parent)
            self._settings[folder] = settings
        return self._settings[folder]

    def job_for(self, path: Path, codes: frozenset[str] | None = None) -> Job:
        """`codes` is for a front end that does its own selecting."""
        settings, overrides = self.settings_in(path.parent), self._overrides
        codes = self._codes_for(path) if codes is None else codes
        options = Options(
            audit=has_audit(codes),
            torch_version=overrides.torch_version or settings.torch_version,
            python=overrides.python or settings.python,
            site_packages=_flag(overrides.site_packages, settings.site_packages),
            statistics=overrides.statistics,
        )
        if options.python and options.site_packages:
            self._require_environment(options.python)
        return Job(path, codes, options, _flag(overrides.conditional, settings.conditional))

    def _require_environment(self, path: Path) -> None:
        if path not in self._environments:
            try:
                environment.read(path)
            except environment.NoEnvironmentError as error:
                raise UsageError(f"{path} is not a Python environment: {error}") from None
            self._environments.add(path)

    def _codes_for(self, path: Path) -> frozenset[str]:
        settings, overrides = self.settings_in(path.parent), self._overrides
        asked = (*(overrides.select or ()), *overrides.extend_select)
        configured = (*settings.select, *settings.extend_select)
        select = (*configured, *asked) if overrides.select is None else asked
        ignore = (*(each for each in settings.ignore if each not in asked), *overrides.ignore)
        for patterns, selectors in settings.per_file_ignores:
            if patterns.verdict(path):
                ignore += selectors
        if (select, ignore) not in self._codes:
            self._codes[select, ignore] = selected_codes(select, ignore, self._rules)
        return self._codes[select, ignore]

    def is_excluded(self, path: Path) -> bool:
        return any(each.verdict(path) for each in self.exclusions(path.parent, path.parent))

    def exclusions(self, folder: Path, top: Path) -> list[Patterns]:
        """For the entries of a folder that lies below `top`, which the user named."""
        configured = self.settings_in(folder).exclude
        found = [configured] if configured else []
        if self._overrides.exclude:
            base = Path.cwd() if folder.is_relative_to(Path.cwd()) else top
            found.append(_exclusions_asked_for(base, Path.cwd(), self._overrides.exclude))
        return found


def is_repository(folder: Path) -> bool:
    return os.path.exists(folder / ".git")


def environment_path(given: str | os.PathLike[str], base: str | Path = os.curdir) -> Path:
    """Absolute, with links kept: an environment's interpreter is a link that leads out of it."""
    if not os.fspath(given):
        raise ValueError("expected the path of an environment or of its interpreter")
    return Path(os.path.abspath(os.path.join(base, os.path.expanduser(given))))


@cache
def _exclusions_asked_for(base: Path, cwd: Path, patterns: tuple[str, ...]) -> Patterns:
    try:
        return Patterns.typed_in_shell(base, cwd, patterns)
    except ValueError as error:
        raise UsageError(f"--exclude: {error}") from None


def _flag(override: bool | None, setting: bool) -> bool:
    return setting if override is None else override


def _read(file: Path, rules: Rules) -> Settings | None:
    table = _table_in(file)
    if table is None:
        return None
    parsers, values = _parsers(file.parent, rules), {}
    for key, value in table.items():
        if key not in parsers:
            known = ", ".join(parsers)
            raise UsageError(f"{file}: unknown setting {key!r}; the settings are {known}")
        try:
            values[key.replace("-", "_")] = parsers[key](value)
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
        tools = tomli.loads(text).get("tool", {})
    except (OSError, tomli.TOMLDecodeError) as error:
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


def _boolean(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"expected true or false, not {value!r}")
    return value


def _quoted(value: object, example: str) -> str:
    if not isinstance(value, str):
        raise ValueError(f"expected text in quotes, such as {example}")
    return value


def _parsers(folder: Path, rules: Rules) -> dict[str, Callable[[object], Any]]:
    def selectors(value: object) -> tuple[str, ...]:
        return parse_selectors(_strings(value), rules)

    def patterns(value: object) -> Patterns:
        return Patterns(folder, [re.sub(r"^\./", "/", pattern) for pattern in _strings(value)])

    def per_file_ignores(value: object) -> object:
        if not isinstance(value, dict):
            raise ValueError('expected a table such as { "tests/" = ["IPL9"] }')
        return tuple((patterns([key]), selectors(value[key])) for key in value)

    return {
        "select": selectors,
        "extend-select": selectors,
        "ignore": selectors,
        "per-file-ignores": per_file_ignores,
        "exclude": patterns,
        "conditional": _boolean,
        # Without quotes, TOML would read 2.10 as 2.1.
        "torch-version": lambda value: parse_version(_quoted(value, '"2.12"')),
        "python": lambda value: environment_path(_quoted(value, '".venv"'), folder),
        "site-packages": _boolean,
    }
