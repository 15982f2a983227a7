"""Applies edits to a text, and tells where its characters went."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

from ..edits import Edit, Position
from ..project.lines import split_lines


class _Lines:
    def __init__(self, text: str) -> None:
        first = int(text.startswith("\ufeff"))
        self._starts = list(accumulate(map(len, split_lines(text[first:] + " ")), initial=first))

    def offset(self, position: Position) -> int:
        return self._starts[position[0] - 1] + position[1]

    def position(self, offset: int) -> Position:
        line = min(bisect_right(self._starts, offset), len(self._starts) - 1)
        return line, offset - self._starts[line - 1]


class Splice:
    """The edits are in order, and do not overlap."""

    def __init__(self, text: str, edits: Iterable[Edit]) -> None:
        self._old = _Lines(text)
        # Where each run of unchanged text starts, before and after.
        self._old_starts, self._new_starts = [0], [0]
        pieces = []
        for edit in edits:
            kept = text[self._old_starts[-1] : self._old.offset(edit.start)]
            pieces += [kept, edit.replacement]
            self._old_starts.append(self._old.offset(edit.end))
            self._new_starts.append(self._new_starts[-1] + len(kept) + len(edit.replacement))
        self.text = "".join([*pieces, text[self._old_starts[-1] :]])
        self._new = _Lines(self.text)

    def forward(self, position: Position) -> Position:
        """Where a character stands afterwards."""
        offset = _carried(self._old.offset(position), self._old_starts, self._new_starts)
        return self._new.position(offset)

    def backward(self, position: Position) -> Position:
        """Where a character stood before. A new one counts as standing where it was put."""
        offset = _carried(self._new.offset(position), self._new_starts, self._old_starts)
        return self._old.position(offset)


def _carried(offset: int, origins: list[int], destinations: list[int]) -> int:
    run = bisect_right(origins, offset) - 1
    moved = destinations[run] + offset - origins[run]
    return min([moved, *destinations[run + 1 : run + 2]])
