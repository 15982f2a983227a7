"""Pieces of a module that libcst parses only when the analysis needs them."""

import re
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..places import Place
from . import limits
from .nodes import Block, If, Site

if TYPE_CHECKING:
    import libcst as cst

    from .lowering import Lowering


BEFORE_FORM_FEED = re.compile(r"^[ \t\f]*\f", re.M)


class Kind(Enum):
    FUNCTION = "function"
    CLASS = "class"
    IMPORT = "import"  # also an `if` or `try` that only imports and defines
    ASSIGNMENT = "assignment"
    OTHER = "other"
    SCRIPT = "script"  # a loop or a main guard: it does the program's work


class Unit:
    """A top-level statement, or a statement of a top-level class."""

    def __init__(self, path: Path, text: str, line: int, kind: Kind, names: tuple[str, ...]):
        self.path = path
        self.text = text
        self.line = line
        self.kind = kind
        self.names = names  # those that it binds; "*" for a star import
        self.members: list[Unit] | None = None  # of a class, whose `header` is then parsed alone
        self.header: str | None = None
        self.in_class = False
        self._refusal: limits.UnreadableError | None = None
        self.notes: dict[Site, tuple[bool, bool]] = {}  # about its loops, worked out once

    @cached_property
    def statements(self) -> Block:
        body = self._lower()[1].body
        wrapper = body[0] if self.in_class else None
        return wrapper.branches[0][1] if isinstance(wrapper, If) else body

    def place(self, site: Site) -> Place:
        span = self._spans[site.number]
        shift = self.line - 1 - self.in_class
        start, end = span.start, span.end
        first, last = start.line + shift, end.line + shift
        column, end_column = start.column + self._dropped(first), end.column + self._dropped(last)
        return Place(self.path, first, column, last, end_column)

    def _dropped(self, line: int) -> int:
        if "\f" not in self.text:
            return 0
        found = BEFORE_FORM_FEED.match([*self.text.split("\n"), ""][line - self.line])
        return found.end() if found else 0

    def quote(self, site: Site) -> str:
        """The source of a node, without its own parentheses."""
        place = self.place(site)
        lines = self.text.split("\n")[place.line - self.line : place.end_line - self.line + 1]
        lines[-1] = lines[-1][: place.end_column]
        lines[0] = lines[0][place.column :]
        return "\n".join(lines)

    @cached_property
    def _spans(self) -> list[Any]:
        # Positions cost more than the parse, and libcst's tree is too large to keep: parse again.
        from . import parsing

        module, lowering = self._lower()
        positions = parsing.positions(module)
        return [positions[node] for node in lowering.originals]

    def _lower(self) -> "tuple[cst.Module, Lowering]":
        # Importing libcst takes 0.2 s, which a run with nothing to analyse should not pay.
        from . import parsing
        from .lowering import Lowering

        if self._refusal:
            raise self._refusal.with_traceback(None)
        text = self.header or self.text
        if "\f" in text:
            text = BEFORE_FORM_FEED.sub("", text)  # libcst miscounts such indents
        if self.in_class:
            text = f"if 1:\n{text}"
        try:
            module = parsing.parse(text, self.line - self.in_class)
        except limits.UnreadableError as error:
            self._refusal = limits.UnreadableError(str(error), max(error.line, self.line))
            raise self._refusal from None
        lowering = Lowering(self)
        lowering.visit_Module(module)
        return module, lowering
