"""Reads and writes `# noqa` comments, with flake8's own patterns so that the two agree."""

import io
import re
import tokenize
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from flake8.defaults import NOQA_FILE, NOQA_INLINE_REGEXP


@dataclass(frozen=True)
class Change:
    """New text for the columns from `start` up to `end` of one line."""

    line: int
    start: int
    end: int
    text: str


@dataclass(frozen=True)
class Directive:
    """One `# noqa`. With no codes, it hides everything."""

    line: int
    match: re.Match[str]

    @property
    def codes(self) -> tuple[str, ...]:
        return tuple((self.match["codes"] or "").replace(",", " ").split())

    @property
    def start(self) -> int:
        return self.match.start()

    @property
    def end(self) -> int:
        return self.start + len(self.match[0].rstrip().rstrip(", \t"))

    def without(self, codes: Collection[str]) -> Change:
        """Whatever else the comment says is kept."""
        if kept := [code for code in self.codes if code not in codes]:
            return Change(self.line, self.match.start("codes"), self.end, ", ".join(kept))
        text = self.match.string.rstrip("\n")
        before, after = text[: self.start].rstrip(), text[self.end :].lstrip(", \t")
        if not after:
            return Change(self.line, len(before), len(text), "")
        return Change(
            self.line, self.start, len(text) - len(after), "" if after[0] == "#" else "# "
        )


class Suppressions:
    def __init__(self, text: str) -> None:
        self._lines = io.StringIO(text.removeprefix("\ufeff"), newline=None).readlines()
        self._mentions_noqa = "noqa" in text.lower()
        self._covers_file = self._mentions_noqa and any(map(NOQA_FILE.match, self._lines))

    def hides(self, code: str, line: int) -> bool:
        if self._covers_file:
            return True
        directive = self.directive_for(line)
        return directive is not None and (not directive.codes or code.startswith(directive.codes))

    def directive_for(self, line: int) -> Directive | None:
        """flake8 reads only the first, and also one that stands in a string."""
        numbers = self._reach(line) if self._mentions_noqa else ()
        return next(filter(None, map(self._directive_on, numbers)), None)

    def comments(self) -> Iterator[Directive]:
        """The directives that are real comments."""
        numbers = self._layout.comment_columns if self._mentions_noqa else ()
        return filter(self._is_comment, filter(None, map(self._directive_on, numbers)))

    def insertion(self, codes: Collection[str], line: int) -> Change | None:
        """What would hide these codes on a line. None if that means editing a string."""
        listed = ", ".join(sorted(codes))
        if directive := self.directive_for(line):
            extension = Change(directive.line, directive.end, directive.end, f", {listed}")
            return extension if self._is_comment(directive) else None
        number = self.last_line_joined_to(line)
        end = len(self._lines[number - 1].rstrip())
        return Change(number, end, end, f"  # noqa: {listed}")

    def last_line_joined_to(self, line: int) -> int:
        return self._reach(line)[-1]

    def _directive_on(self, number: int) -> Directive | None:
        match = NOQA_INLINE_REGEXP.search("".join(self._lines[number - 1 : number]))
        return Directive(number, match) if match else None

    def _is_comment(self, directive: Directive) -> bool:
        column = self._layout.comment_columns.get(directive.line)
        return column is not None and column <= directive.start

    def _reach(self, line: int) -> range:
        return self._layout.joined_lines.get(line, range(line, line + 1))

    @cached_property
    def _layout(self) -> "_Layout":
        return _Layout(self._lines)


class _Layout:
    """Backslashes and multi-line strings make lines share a comment. Brackets do not."""

    def __init__(self, lines: list[str]) -> None:
        self.joined_lines: dict[int, range] = {}
        self.comment_columns: dict[int, int] = {}
        first = 1
        with suppress(tokenize.TokenError, SyntaxError, ValueError):
            for token in tokenize.generate_tokens(iter(lines).__next__):
                if token.type == tokenize.COMMENT:
                    self.comment_columns[token.start[0]] = token.start[1]
                elif token.type in (tokenize.NL, tokenize.NEWLINE):
                    reach = range(first, token.end[0] + 1)
                    self.joined_lines.update(dict.fromkeys(reach, reach))
                    first = reach.stop
