"""Reads YAML, JSON and TOML files as plain data, and finds those of a project."""

import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import tomli
import yaml

from .. import budgets
from ..syntax.limits import UnreadableError
from .modules import ALL_NAMES, Project

YAML, JSON, TOML, PYTHON = (".yaml", ".yml"), (".json",), (".toml",), (".py",)
SUFFIXES = (*YAML, *JSON, *TOML, *PYTHON)


@dataclass(frozen=True, eq=False)
class ConfigFile:
    path: Path
    text: str
    data: Any  # dicts, lists and scalars, with `...` for what a tag leaves to the program

    def settings(self) -> Iterator[tuple[str, object]]:
        """Each scalar, with the innermost key above it."""
        pending: list[tuple[str, object]] = [("", self.data)]
        for key, value in pending:
            if isinstance(value, dict):
                pending += [(str(inner), each) for inner, each in value.items()]
            elif isinstance(value, list):
                pending += [(key, each) for each in value]
            else:
                yield key, value


def read_config(project: Project, path: Path, suffixes: tuple[str, ...]) -> ConfigFile:
    """In the format that has these suffixes, whatever its own. Raises UnreadableError."""
    try:
        with path.open("rb") as file:
            content = file.read(budgets.CONFIG_BYTES + 1)
    except OSError as error:
        raise UnreadableError(f"it cannot be read ({error.strerror})") from None
    project.depend_on(path)
    parsed = _parse(path, content, suffixes)
    if isinstance(parsed, str):
        raise UnreadableError(parsed)
    return parsed


@lru_cache(maxsize=2 * budgets.CONFIGS_COMPARED)
def _parse(path: Path, content: bytes, suffixes: tuple[str, ...]) -> ConfigFile | str:
    """Gives the reason for a refusal, so that it is remembered too."""
    if len(content) > budgets.CONFIG_BYTES:
        return f"it is larger than {budgets.CONFIG_BYTES:,} bytes"
    try:
        text = content.decode("utf-8-sig")
        data = _PARSERS[suffixes](text)
        _check_size(data, _parts_of_data)
    except UnreadableError as refusal:
        return str(refusal)
    except (yaml.YAMLError, ValueError, LookupError, AttributeError, RecursionError):
        return "it does not parse"  # PyYAML lets any of these out for a value that belies its tag
    return ConfigFile(path, text, data)


def _check_size(root: object, parts_of: Callable[[Any], list[Any]]) -> None:
    """An alias counts as all that it stands for, and one inside itself as endless."""
    level, total = [root], 1
    for _ in range(budgets.CONFIG_DEPTH):
        outer, level = level, []
        for each in outer:
            level += parts_of(each)
            if total + len(level) > budgets.CONFIG_VALUES:
                raise UnreadableError(f"it has more than {budgets.CONFIG_VALUES:,} values")
        if not level:
            return
        total += len(level)
    raise UnreadableError(_TOO_DEEP)


def _parts_of_data(data: object) -> list[object]:
    return list(data.values()) if isinstance(data, dict) else data if isinstance(data, list) else []


def _parts_of_node(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [each for pair in node.value for each in pair]
    return node.value if isinstance(node, yaml.SequenceNode) else []


class _Loader(yaml.SafeLoader):
    """It refuses deep nesting early, which the scanner takes quadratic time over."""

    def fetch_more_tokens(self) -> None:
        if self.flow_level + len(self.indents) > budgets.CONFIG_DEPTH:
            raise UnreadableError(_TOO_DEEP)
        super().fetch_more_tokens()

    def construct_document(self, node: yaml.Node) -> Any:
        _check_size(node, _parts_of_node)  # merge keys copy what they name
        return super().construct_document(node)


_Loader.add_constructor("tag:yaml.org,2002:python/tuple", _Loader.construct_yaml_seq)  # type: ignore[type-var]
_Loader.add_multi_constructor("", lambda loader, tag, node: ...)

_TOO_DEEP = f"it holds itself, or nests more than {budgets.CONFIG_DEPTH} deep"
_PARSERS: dict[tuple[str, ...], Callable[[str], Any]] = {
    YAML: lambda text: yaml.load(text, _Loader),
    JSON: json.loads,
    TOML: tomli.loads,
}


def locate(project: Project, script: Path, name: str) -> Path | None:
    """The file that a program means by a path, which may be relative to any folder above it."""
    root = project.root_of(script)
    starts = [each for each in script.parents if each == root or root in each.parents]
    for start in starts[:1] if os.path.isabs(name) else starts:
        path = Path(os.path.normpath(start / name))
        if os.path.isfile(path):
            return path
        if not os.path.lexists(path) and "\0" not in name:
            project.depend_on(path)
    return None


def files_under(project: Project, top: Path, suffixes: tuple[str, ...]) -> list[Path]:
    """Nearest first. Hidden folders, environments and folders of data are left out."""
    found: list[Path] = []
    folders = [top]
    for count, folder in enumerate(folders):
        if count >= budgets.CONFIG_FOLDERS:
            break
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            continue
        names = {entry.name for entry in entries}
        if len(entries) > budgets.CONFIG_FOLDER_SIZE or names & {"pyvenv.cfg", "conda-meta"}:
            continue
        project.depend_on(folder / ALL_NAMES)
        for entry in (each for each in entries if not each.name.startswith((".", "__"))):
            if entry.is_dir(follow_symlinks=False):
                folders.append(folder / entry.name)
            elif entry.name.endswith(suffixes) and os.path.isfile(entry):
                found.append(folder / entry.name)
    return found
