"""Pieces of a module that libcst parses only when the analysis needs them."""

import ast
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..places import Place
from . import limits
from .abridging import Abridged
from .imports import Imported
from .nodes import Block, If, Site

if TYPE_CHECKING:
    import libcst as cst

    from .lowering import Lowering


def without_form_feeds(text: str) -> str:
    """Python counts an indent from its last form feed, and libcst does not."""
    if "\f" not in text:
        return text
    return "\n".join(line[_after_form_feed(line) :] for line in text.split("\n"))


def _after_form_feed(line: str) -> int:
    return line.rfind("\f", 0, len(line) - len(line.lstrip(" \t\f"))) + 1


class Kind(Enum):
    FUNCTION = "function"
    CLASS = "class"
    IMPORT = "import"  # also an `if` or `try` that only imports and defines
    ASSIGNMENT = "assignment"
    OTHER = "other"
    SCRIPT = "script"  # a loop or a main guard: it does the program's work


class Unit:
    """A top-level statement, or a statement of a top-level class."""

    def __init__(
        self,
        path: Path,
        text: str,
        line: int,
        kind: Kind,
        names: tuple[str, ...],
        origins: dict[str, str],
    ) -> None:
        self.path = path
        self.text = text
        self.line = line
        self.kind = kind
        self.names = names  # those that it binds; "*" for a star import
        self.origins = origins  # its module's imported names, each with its dotted path
        self.imports: tuple[Imported, ...] = ()  # at any depth, unless it has `members`
        self.decorators: tuple[str, ...] = ()  # dotted, as spelt, without their arguments
        self.bases: tuple[str, ...] = ()  # the same, of a class
        self.annotated: tuple[str, ...] = ()  # those of `names` that have an annotation
        self.subject = ""  # the name that it starts by using, as `MODELS["a"] = A` does
        self.read_elsewhere: frozenset[str] = frozenset()  # for a long run of assignments
        self.tree: list[ast.stmt] | None = None  # the host's, until `take_tree`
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

    def take_tree(self) -> tuple[list[ast.stmt], int] | None:
        """The host's tree, unless the syntax is newer, and what to add to its line numbers.

        A class with `members` may lack its body. The tree is too large to keep.
        """
        tree, self.tree = self.tree, None
        if tree is not None:
            return tree, 0
        try:
            tree = limits.host_tree(self._alone()).body
        except SyntaxError:
            return None
        if self.in_class and isinstance(tree[0], ast.If):
            tree = tree[0].body
        return tree, self.line - 1 - self.in_class

    def _alone(self) -> str:
        """Its text, as a module."""
        return f"if 1:\n{self.text}" if self.in_class else self.header or self.text

    @property
    def start(self) -> Place:
        return Place(self.path, self.line, 0, self.line, 0)

    def place(self, site: Site) -> Place:
        span, abridged = self._spans[site.number], self._abridged
        shift = self.line - 1 - self.in_class
        first, column = abridged.position(span.start.line, span.start.column)
        last, end_column = abridged.position(span.end.line, span.end.column)
        first, last = first + shift, last + shift
        column, end_column = column + self._dropped(first), end_column + self._dropped(last)
        return Place(self.path, first, column, last, end_column)

    def _dropped(self, line: int) -> int:
        return _after_form_feed(self._lines[line - self.line])

    def quote(self, site: Site) -> str:
        """The source of a node, without its own parentheses."""
        place = self.place(site)
        lines = self._lines[place.line - self.line : place.end_line - self.line + 1]
        lines[-1] = lines[-1][: place.end_column]
        lines[0] = lines[0][place.column :]
        return "\n".join(lines)

    @cached_property
    def _lines(self) -> list[str]:
        return [*self.text.split("\n"), ""]

    @cached_property
    def members_by_name(self) -> "dict[str, list[Unit]]":
        found: dict[str, list[Unit]] = {}
        for member in self.members or ():
            for name in member.names:
                found.setdefault(name, []).append(member)
        return found

    @cached_property
    def annotated_members(self) -> list[str]:
        return [name for member in self.members or () for name in member.annotated]

    @cached_property
    def _spans(self) -> list[Any]:
        # Positions cost more than the parse, and libcst's tree is too large to keep: parse again.
        from . import parsing

        module, lowering = self._lower()
        positions = parsing.positions(module)
        return [positions[node] for node in lowering.originals]

    @cached_property
    def _abridged(self) -> Abridged:
        return Abridged(without_form_feeds(self._alone()), self.line, self.read_elsewhere)

    def _lower(self) -> "tuple[cst.Module, Lowering]":
        # Importing libcst takes 0.2 s, which a run with nothing to analyse should not pay.
        from . import parsing
        from .lowering import Lowering

        if self._refusal:
            raise self._refusal.with_traceback(None)
        try:
            module = parsing.parse(self._abridged.text, self.line - self.in_class)
        except limits.UnreadableError as error:
            self._refusal = limits.UnreadableError(str(error), max(error.line, self.line))
            raise self._refusal from None
        lowering = Lowering(self)
        lowering.visit_Module(module)
        return module, lowering
