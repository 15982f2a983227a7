"""The oldest torch that a requirement allows."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

ANY: tuple[int, ...] = ()  # the version is constrained, but not from below
Bound = tuple[int, ...] | None  # None where nothing is said of the version

_OPERATOR_CHARACTERS = "<>=!~^"
_NOT_FROM_BELOW = ("<", "<=", "!=")
_CONDA_NAMES = ("pytorch", "pytorch-cpu", "pytorch-gpu")


def oldest(alternatives: Iterable[Bound]) -> Bound:
    """Of requirements of which any one may apply."""
    bounds = list(alternatives)
    return None if all(each is None for each in bounds) else min(each or ANY for each in bounds)


def of_requirements(lines: Iterable[str]) -> Bound:
    """Of PEP 508 lines that all apply, each where its marker holds."""
    by_marker: dict[str, list[Bound]] = {}
    for requirement in filter(None, map(_torch_requirement, lines)):
        url, specifier = requirement.url, str(requirement.specifier)
        bound = of_url(url) if url else of_constraint(specifier)
        by_marker.setdefault(str(requirement.marker or ""), []).append(bound)
    everywhere = by_marker.pop("", [])
    alternatives = [_newest([*everywhere, *bounds]) for bounds in by_marker.values()]
    return oldest([*alternatives, _newest(everywhere)] if everywhere else alternatives)


def of_constraint(text: str) -> Bound:
    """As PEP 440, Poetry or conda writes it: `>=2.1,<3`, `^2.12 || 2.5.1`, `2.12.*`."""
    return oldest(_of_clauses(each) for each in text.split("|") if each.strip())


def of_url(url: str) -> Bound:
    """Of a wheel, or of a tag in a repository."""
    name = unquote(urlsplit(url).path).rpartition("/")[2]
    with suppress(ValueError):
        is_wheel = name.endswith(".whl")
        version = parse_wheel_filename(name)[1] if is_wheel else Version(name.rpartition("@")[2])
        return version.release
    return None


def of_table(dependencies: dict[str, Any], names: tuple[str, ...] = ("torch",)) -> Bound:
    """Of Poetry's, Pipenv's or pixi's table. A list in it holds alternatives."""
    entries = [
        entry
        for name, value in dependencies.items()
        if canonicalize_name(name) in names
        for entry in (value if isinstance(value, list) else [value])
    ]
    tables = [entry if isinstance(entry, dict) else {"version": entry} for entry in entries]
    return oldest(_of_entry(table) for table in tables if not table.get("optional"))


def of_conda_table(dependencies: dict[str, Any]) -> Bound:
    return of_table(dependencies, _CONDA_NAMES)


def of_conda_specs(specs: Iterable[str]) -> Bound:
    """Such as `pytorch::pytorch=2.12=cuda*` and `pytorch >=2.12`."""
    bounds = []
    for spec in specs:
        package = spec.rpartition("::")[2].strip().lower()
        for name in _CONDA_NAMES:
            constraint = package.removeprefix(name)
            if constraint != package and constraint[:1] in f" {_OPERATOR_CHARACTERS}":
                bounds.append(of_constraint(constraint))
    return _newest(bounds)


def _newest(bounds: Iterable[Bound]) -> Bound:
    return max((each for each in bounds if each is not None), default=None)


def _torch_requirement(line: str) -> Requirement | None:
    if "torch" not in line.lower():
        return None
    location = line.partition(";")[0].strip()
    if unquote(location).rpartition("/")[2].lower().startswith("torch-") and "@" not in location:
        # pip also takes a wheel with no name before it.
        line = f"torch @ {location} {line.removeprefix(location)}" if ".whl" in location else line
    try:
        requirement = Requirement(line.strip())
    except InvalidRequirement:
        return None
    return requirement if canonicalize_name(requirement.name) == "torch" else None


def _of_entry(entry: dict[str, Any]) -> Bound:
    if location := entry.get("url") or entry.get("file") or entry.get("path"):
        return of_url(location)
    return of_constraint(entry.get("version") or entry.get("tag") or "")


def _of_clauses(text: str) -> Bound:
    bounds: list[Bound] = []
    operator = ""
    for word in text.replace(",", " ").split():
        version = word.lstrip(_OPERATOR_CHARACTERS)
        operator += word.removesuffix(version)
        if version:
            without_build = version.partition("=")[0]
            with suppress(ValueError):
                release = Version(without_build.rstrip(".*x")).release
                bounds.append(ANY if operator in _NOT_FROM_BELOW else release)
            operator = ""
    return _newest(bounds)
