"""What a trace tells its user. These records hold no tensor and no frame."""

import linecache
import os
from dataclasses import dataclass
from pathlib import Path

from inplace_lint.excerpts import Excerpt, render

_INSTALL_FOLDERS = ("site-packages", "dist-packages")


def inside_package(path: str) -> str | None:
    """Such as `torchvision/models/vgg.py`, for a file of an installed package."""
    for folder in _INSTALL_FOLDERS:
        _, found, rest = path.rpartition(f"{os.sep}{folder}{os.sep}")
        if found:
            return rest
    return None


@dataclass(frozen=True)
class Place:
    """A line of running code. Columns count bytes, as Python's own positions do."""

    path: str
    line: int
    function: str = ""
    start: int | None = None
    end: int | None = None

    def __str__(self) -> str:
        return f"{self.short_path}:{self.line}"

    @property
    def package(self) -> str | None:
        """The installed package that holds it."""
        path = inside_package(self.path)
        return path and Path(path).parts[0].removesuffix(".py")

    @property
    def short_path(self) -> str:
        if path := inside_package(self.path):
            return path
        try:
            return str(Path(self.path).relative_to(Path.cwd()))
        except (ValueError, OSError):
            return self.path

    def excerpt(self, label: str) -> Excerpt:
        text = linecache.getline(self.path, self.line)
        start, end = (
            None if offset is None else len(text.encode()[:offset].decode(errors="ignore"))
            for offset in (self.start, self.end)
        )
        return Excerpt(self.short_path, self.line, text, label, start, end)


@dataclass(frozen=True)
class Report:
    """One cause of a failure, or of a wrong gradient."""

    code: str
    headline: str
    saved: Place | None
    written: Place | None
    """None if the write was made where the tracer cannot see."""
    carried: Place | None
    """Where a later iteration took up the old graph, if that is the cause."""
    excerpts: tuple[Excerpt, ...]
    notes: tuple[str, ...]
    advice: str
    origin: Place | None = None
    """What made the layer, the leaf, the view, the hook or the carried tensor."""
    place: Place | None = None
    """The line to change. It is the user's own wherever one leads to the cause."""

    def __str__(self) -> str:
        return self.render()

    def render(self, *, colour: bool = False) -> str:
        return render(
            self.code,
            self.headline,
            self.excerpts,
            notes=self.notes,
            advice=self.advice,
            colour=colour,
        )
