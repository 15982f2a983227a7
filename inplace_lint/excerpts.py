"""Lays out a headline, labelled lines of source and advice for a terminal."""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TextIO

TAB = "    "
# Of a line that is too long to read, this many characters stay on each side of the marked span.
MARGIN = 60

BOLD, RED, BLUE, CYAN = "1", "1;31", "1;34", "1;36"

# Controls, format characters (bidirectional overrides among them), surrogates and line separators.
UNPRINTABLE_CATEGORIES = frozenset({"Cc", "Cf", "Cs", "Zl", "Zp"})


@dataclass(frozen=True)
class Excerpt:
    """A marked span in one line of a file.

    `line` counts from 1. `start` and `end` index the characters of `text` as a slice does, and
    default to the whole line without its indent. `text` is empty where the source is unknown.
    """

    path: str
    line: int
    text: str
    label: str = ""
    start: int | None = None
    end: int | None = None

    def span(self) -> tuple[int, int]:
        length = len(self.text.rstrip())
        indent = len(self.text) - len(self.text.lstrip())
        start = min(indent if self.start is None else self.start, length)
        end = min(length if self.end is None else self.end, length)
        return start, max(start, end)


def wants_colour(stream: TextIO) -> bool:
    """Follow NO_COLOR and FORCE_COLOR, and otherwise colour only a capable terminal."""
    if os.environ.get("NO_COLOR"):
        return False
    if os.environ.get("FORCE_COLOR"):
        return True
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def render(
    code: str,
    headline: str,
    excerpts: Sequence[Excerpt] = (),
    *,
    notes: Sequence[str] = (),
    advice: str = "",
    colour: bool = False,
) -> str:
    """Return the report, with no final newline. The first excerpt is the place to change."""
    page = _Page(max((len(str(excerpt.line)) for excerpt in excerpts), default=1), colour)
    lines = [f"{page.paint(printable(code), RED)} {page.paint(printable(headline), BOLD)}"]
    for path in dict.fromkeys(excerpt.path for excerpt in excerpts):
        lines += page.file([excerpt for excerpt in excerpts if excerpt.path == path], excerpts[0])
    for note in notes:
        lines += page.footer("note", note)
    lines += page.footer("help", advice)
    return "\n".join(lines)


def printable(text: str) -> str:
    """Replace whatever would move the cursor, recolour the terminal or reorder the line."""
    return "".join(
        "\ufffd" if unicodedata.category(character) in UNPRINTABLE_CATEGORIES else character
        for character in text.replace("\t", TAB)
    )


def _cells(text: str) -> int:
    """How many terminal cells printable text fills."""
    return sum(
        2 if unicodedata.east_asian_width(character) in ("W", "F") else 1
        for character in text
        if unicodedata.category(character) not in ("Mn", "Me")
    )


def _split_at_span(excerpt: Excerpt) -> tuple[str, str, str]:
    """The line as it is shown: before, inside and after the span."""
    start, end = excerpt.span()
    text = excerpt.text.rstrip()
    before, marked, after = text[:start], text[start:end], text[end:]
    if len(text) > 3 * MARGIN:
        if len(before) > MARGIN:
            before = "..." + before[-MARGIN:]
        if len(marked) > 2 * MARGIN:
            marked = marked[:MARGIN] + "..." + marked[-MARGIN:]
        if len(after) > MARGIN:
            after = after[:MARGIN] + "..."
    return printable(before), printable(marked), printable(after)


@dataclass(frozen=True)
class _Page:
    digits: int
    colour: bool

    def paint(self, text: str, style: str) -> str:
        return f"\x1b[{style}m{text}\x1b[0m" if self.colour else text

    def row(self, text: str = "", number: int | str = "") -> str:
        return f"{self.paint(f'{number:>{self.digits}} |', BLUE)} {text}".rstrip()

    def file(self, excerpts: Sequence[Excerpt], primary: Excerpt) -> Iterator[str]:
        first = excerpts[0]
        arrow = self.paint("-->" if first is primary else ":::", BLUE)
        place = f"{printable(first.path)}:{first.line}:{first.span()[0] + 1}"
        yield f"{' ' * self.digits}{arrow} {place}"
        yield self.row()
        last_line, last_shown = None, None
        for excerpt in sorted(excerpts, key=lambda excerpt: excerpt.line):
            before, marked, after = _split_at_span(excerpt)
            shown = before + marked + after
            if last_line is not None and excerpt.line > last_line + 1:
                yield self.paint("...", BLUE)
            if (excerpt.line, shown) != (last_line, last_shown):
                yield self.row(shown, excerpt.line)
            last_line, last_shown = excerpt.line, shown
            mark, style = ("^", RED) if excerpt is primary else ("-", BLUE)
            underline = f"{mark * max(1, _cells(marked))} {printable(excerpt.label)}".rstrip()
            yield self.row(" " * _cells(before) + self.paint(underline, style))
        yield self.row()

    def footer(self, title: str, text: str) -> Iterator[str]:
        if not text:
            return
        first, *rest = map(printable, text.split("\n"))
        yield f"{self.paint(title, CYAN)}: {first}"
        for line in rest:
            yield f"{' ' * (len(title) + 2)}{line}".rstrip()
