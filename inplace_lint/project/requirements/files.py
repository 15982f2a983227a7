"""The files in which a folder may declare torch. Extras are left out, as they are optional."""

import ast
import configparser
import json
import os
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

import tomli

from ...syntax.limits import UnreadableError, host_tree
from ..modules import Project
from . import bounds
from .bounds import Bound

_INCLUDING_OPTIONS = ("--requirement", "--constraint", "-r", "-c")
# A file that is broken, or has an unexpected shape, is not ours to report.
_UNUSABLE = (
    *(OSError, ValueError, SyntaxError, RecursionError, UnreadableError, configparser.Error),
    *(AttributeError, LookupError, TypeError),
)


class Declarations:
    def __init__(self, project: Project, folder: Path) -> None:
        self._project = project
        self._folder = folder

    def lower_bound(self) -> Bound:
        """From the first that gives one. A lock file pins one version of many, so it comes last."""
        readers: dict[str, Callable[[Path], Bound]] = {
            "pyproject.toml": self._pyproject,
            "requirements.txt": self._pip,
            "setup.cfg": self._setup_cfg,
            "setup.py": self._setup_py,
            "requirements*.txt": self._pip,
            "requirements/*.txt": self._pip,
            "environment*.y*ml": self._conda,
            "pixi.toml": lambda file: _of_pixi(self._toml(file)),
            "Pipfile": lambda file: bounds.of_table(self._toml(file)["packages"]),
            "Pipfile.lock": lambda file: bounds.of_table(json.loads(self._text(file))["default"]),
            **dict.fromkeys(("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"), self._lock),
        }
        for pattern, read in readers.items():
            self._depend_on(self._folder / pattern)
            found = []
            for file in self._folder.glob(pattern):
                with suppress(*_UNUSABLE):
                    found.append(read(file))
            if declared := [bound for bound in found if bound is not None]:
                return min(declared)
        return None

    def _pyproject(self, file: Path) -> Bound:
        document = self._toml(file)
        lines = [*_at(document, "project", "dependencies")]
        named = _at(document, "tool", "setuptools", "dynamic", "dependencies", "file")
        for name in [named] if isinstance(named, str) else named:
            lines += self._pip_lines(file.parent / name, set())
        return _first(
            bounds.of_requirements(lines),
            bounds.of_table(_at(document, "tool", "poetry", "dependencies")),
            _of_pixi(_at(document, "tool", "pixi")),
        )

    def _pip(self, file: Path) -> Bound:
        return bounds.of_requirements(self._pip_lines(file, set()))

    def _pip_lines(self, file: Path, seen: set[str]) -> Iterator[str]:
        if os.path.realpath(file) not in seen:
            seen.add(os.path.realpath(file))
            with suppress(*_UNUSABLE):
                yield from self._requirements_in(self._text(file), file.parent, seen)

    def _requirements_in(self, text: str, folder: Path, seen: set[str]) -> Iterator[str]:
        """pip's format, which adds comments, continued lines and options to PEP 508."""
        lines = (" ".join(_words_before("#", line)) for line in text.splitlines())
        for line in "\n".join(lines).replace("\\\n", "").split("\n"):
            option = next(filter(line.startswith, _INCLUDING_OPTIONS), None)
            if option is None:
                yield " ".join(_words_before("-", line))
                continue
            for name in shlex.split(line.removeprefix(option).removeprefix("="))[:1]:
                yield from self._pip_lines(folder / name, seen)

    def _setup_cfg(self, file: Path) -> Bound:
        parser = configparser.ConfigParser(interpolation=None)
        parser.read_string(self._text(file))
        listed = parser["options"]["install_requires"].strip()
        if listed.startswith("file:"):
            names = listed.removeprefix("file:").split(",")
            listed = "\n".join(f"-r {shlex.quote(name.strip())}" for name in names)
        return bounds.of_requirements(self._requirements_in(listed, file.parent, set()))

    def _setup_py(self, file: Path) -> Bound:
        """Code may choose among the strings, so they count as alternatives."""
        strings = _install_requires(host_tree(self._text(file)))
        found = (bounds.of_requirements([each]) for each in strings)
        return bounds.oldest(bound for bound in found if bound is not None)

    def _conda(self, file: Path) -> Bound:
        import yaml

        try:
            entries = yaml.safe_load(self._text(file))["dependencies"]
        except yaml.YAMLError:
            return None
        pip = [line for entry in entries if isinstance(entry, dict) for line in entry["pip"] or ()]
        return _first(  # pip runs last, and replaces what conda installed
            bounds.of_requirements(self._requirements_in("\n".join(pip), file.parent, set())),
            bounds.of_conda_specs(entry for entry in entries if isinstance(entry, str)),
        )

    def _lock(self, file: Path) -> Bound:
        document = self._toml(file)
        packages = document.get("package") or document["packages"]
        return bounds.of_table({"torch": [each for each in packages if each["name"] == "torch"]})

    def _toml(self, file: Path) -> dict[str, Any]:
        return tomli.loads(self._text(file))

    def _text(self, file: Path) -> str:
        """PowerShell's `pip freeze >` writes UTF-16."""
        self._depend_on(file)
        content = file.read_bytes()
        return content.decode(json.detect_encoding(content), errors="replace")

    def _depend_on(self, path: Path) -> None:
        self._project.dependencies[path] = self._project.fingerprint_of(path)


def _at(table: Any, *keys: str) -> Any:
    for key in keys:
        table = table.get(key, {})
    return table


def _first(*found: Bound) -> Bound:
    return next((bound for bound in found if bound is not None), None)


def _words_before(mark: str, line: str) -> Iterator[str]:
    return takewhile(lambda word: not word.startswith(mark), line.split())


def _of_pixi(manifest: dict[str, Any]) -> Bound:
    found = (
        _first(
            bounds.of_conda_table(_at(table, "dependencies")),
            bounds.of_table(_at(table, "pypi-dependencies")),
        )
        for table in (manifest, *_at(manifest, "target").values())
    )
    return bounds.oldest(bound for bound in found if bound is not None)


def _install_requires(tree: ast.Module) -> Iterator[str]:
    """The strings in that argument, and in whatever builds the variables that it names."""
    builders: dict[str, list[ast.AST]] = {}
    pending: list[ast.AST] = []
    for node in ast.walk(tree):
        match node:
            case ast.keyword(arg="install_requires"):
                pending.append(node.value)
            case (
                ast.Assign(targets=[ast.Name(name)])
                | ast.AugAssign(target=ast.Name(name))
                | ast.AnnAssign(target=ast.Name(name))
                | ast.Call(func=ast.Attribute(ast.Name(name), "append" | "extend"))
            ):
                builders.setdefault(name, []).append(node)
    while pending:
        for node in ast.walk(pending.pop()):
            if isinstance(node, ast.Name):
                pending += builders.pop(node.id, [])
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield from node.value.splitlines()
