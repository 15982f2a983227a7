"""Finds a traceback's frames in the project, though its paths and line numbers may differ."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from ..places import Place
from .code import Code, File, Scope
from .tracebacks import Frame

_INSTALL_FOLDERS = ("/site-packages/", "/dist-packages/")


class Stop(NamedTuple):
    """A frame's place in the project."""

    scope: Scope
    line: int
    is_exact: bool  # its source text confirms the line

    def distance_to(self, place: Place) -> int | None:
        """In lines, if both are in one function."""
        if place.path != self.scope.file.path or self.scope.file.scope_at(place.line) != self.scope:
            return None
        return max(place.line - self.line, self.line - place.end_line, 0)


def inside_package(frame: Frame) -> str:
    """Such as `timm/layers/drop.py`, for a frame in an installed package."""
    parts = (frame.path.rpartition(folder) for folder in _INSTALL_FOLDERS)
    return next((rest for _, found, rest in parts if found), "")


class Finder:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._by_name: dict[str, list[File]] = defaultdict(list)
        for path, file in code.files.items():
            self._by_name[path.name].append(file)

    def stops(self, frames: Iterable[Frame]) -> list[Stop]:
        return list(filter(None, map(self.stop, frames)))

    def stop(self, frame: Frame) -> Stop | None:
        parts = PurePosixPath(inside_package(frame) or frame.path).parts
        if not parts:  # a notebook's cell, which only its text can place
            stops = (_by_source(file, frame) for file in self._code.files.values())
            found = [each for each in stops if each]
            return min(found, key=lambda each: each.scope.file.path.suffix == ".py", default=None)
        ranked = []
        for file in self._by_name.get(parts[-1], ()):
            pairs = zip(reversed(parts), reversed(file.path.parts), strict=False)
            shared = next((n for n, (a, b) in enumerate(pairs) if a != b), len(parts))
            # The project itself may have been installed where it ran.
            if shared == len(parts) or not inside_package(frame):
                stop = _by_source(file, frame) or _by_function(file, frame)
                ranked += [(shared, stop.is_exact, stop)] if stop else []
        return max(ranked, key=lambda each: each[:2])[2] if ranked else None


def _by_source(file: File, frame: Frame) -> Stop | None:
    if not frame.source or frame.source not in file.module.text:
        return None
    lines = [n for n, text in enumerate(file.lines, 1) if text.strip().startswith(frame.source)]

    def misfit(line: int) -> tuple[bool, int]:
        return file.scope_at(line).name != frame.function, abs(line - (frame.line or 0))

    line = min(lines, key=misfit, default=0)
    return Stop(file.scope_at(line), line, True) if line else None


def _by_function(file: File, frame: Frame) -> Stop | None:
    line = frame.line or 1
    holder = file.scope_at(line)
    is_anonymous = not frame.function or frame.function.startswith("<")
    if holder.name == frame.function or (is_anonymous and frame.function != "<module>"):
        return Stop(holder, line, False)
    named = [each for each in file.scopes if each.name == frame.function]
    if not named:
        return None
    scope = min(named, key=lambda each: min(abs(line - each.lines[0]), abs(line - each.lines[-1])))
    return Stop(scope, min(max(line, scope.lines[0]), scope.lines[-1]), False)
