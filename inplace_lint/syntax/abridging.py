"""Keeps generated data from libcst, which needs half a minute for a megabyte of it.

Two things are left out: the items of a huge literal, and, in a long run of assignments that call
nothing, those whose variables are never read.
"""

import ast
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate, groupby

from . import limits

_INERT = (
    *(ast.Constant, ast.Name, ast.List, ast.Tuple, ast.Set, ast.Dict, ast.UnaryOp, ast.BinOp),
    *(ast.expr_context, ast.operator, ast.unaryop),
)
# Containers with unknown items, since lowering does not model complex numbers.
_UNKNOWN = {ast.List: "[*0j]", ast.Tuple: "(*0j,)", ast.Set: "{*0j}", ast.Dict: "{**0j}"}


def _is_inert_assignment(statement: ast.stmt) -> bool:
    return (
        type(statement) is ast.Assign
        and all(type(each) is ast.Name for each in statement.targets)
        and _is_inert(statement.value)
    )


def _is_inert(node: ast.AST) -> bool:
    return type(node) is ast.Constant or all(isinstance(each, _INERT) for each in ast.walk(node))


def long_runs(block: list[ast.stmt]) -> Iterator[list[ast.stmt]]:
    if len(block) > limits.LONG_RUN:
        runs = (list(run) for is_inert, run in groupby(block, _is_inert_assignment) if is_inert)
        yield from (run for run in runs if len(run) > limits.LONG_RUN)


def names_read(roots: Iterable[ast.AST]) -> Counter[str]:
    found: Counter[str] = Counter()
    pending = list(roots)
    for node in pending:
        if type(node) is ast.Name:
            found[node.id] += 1
        elif type(node) is ast.Assign:
            pending += [node.value, *(each for each in node.targets if type(each) is not ast.Name)]
        elif type(node) is not ast.Constant:
            pending += ast.iter_child_nodes(node)
    return found


class Abridged:
    """A shortened text, and the way back to positions in the whole one."""

    def __init__(self, whole: str, line: int, read_elsewhere: frozenset[str]) -> None:
        self.text = whole
        self._cuts: list[tuple[int, int, str]] = []  # from, to, and what stands there instead
        if whole.count(",") + whole.count("=") > limits.LONG_RUN * 2:
            try:
                tree = limits.host_tree(whole)
            except SyntaxError:
                return
            self._lines = whole.split("\n")
            self._starts = _line_starts(whole)
            if self._find_cuts(tree, read_elsewhere) > limits.MAX_NODES:
                raise limits.too_large(line)
            self._apply()

    def _find_cuts(self, tree: ast.Module, read_elsewhere: frozenset[str]) -> int:
        """Gives how many nodes are left."""
        pending: list[ast.AST] = [tree]
        read: Counter[str] | None = None
        for node in pending:
            if isinstance(node, ast.expr) and type(node) in _UNKNOWN and _is_huge(node):
                self._cut(node, node, _UNKNOWN[type(node)])
                continue
            dead: set[ast.AST] = set()
            body = getattr(node, "body", None)
            for run in long_runs(body) if type(body) is list else ():
                read = names_read([tree]) if read is None else read
                dead.update(self._cut_dead(run, {*(read - names_read(run)), *read_elsewhere}))
            children = ast.iter_child_nodes(node)
            pending += [each for each in children if each not in dead and each._fields]
        return len(pending)

    def _cut_dead(self, run: list[ast.stmt], live: set[str]) -> list[ast.stmt]:
        """`live` has the variables that are read outside the run."""
        dead: dict[ast.stmt, None] = {}
        for statement in reversed(run):
            if live.isdisjoint(_assigned(statement)):
                dead[statement] = None
            else:
                live.difference_update(_assigned(statement))
                live.update(names_read([statement]))
        for is_dead, group in groupby(run, dead.__contains__):
            if is_dead:
                statements = list(group)
                self._cut(statements[0], statements[-1], "pass")
        return list(dead)

    def _cut(self, first: ast.stmt | ast.expr, last: ast.stmt | ast.expr, instead: str) -> None:
        start = self._offset(first.lineno, first.col_offset)
        self._cuts.append((start, self._offset(last.end_lineno, last.end_col_offset), instead))

    def _offset(self, line: int | None, column: int | None) -> int:
        """`ast` counts bytes."""
        assert line and column is not None
        return self._starts[line - 1] + len(self._lines[line - 1].encode()[:column].decode())

    def _apply(self) -> None:
        self._cuts.sort()
        pieces, done = [], 0
        for start, end, instead in self._cuts:
            pieces += [self.text[done:start], instead]
            done = end
        self.text = "".join([*pieces, self.text[done:]])
        self._short_starts = _line_starts(self.text)
        self._lost = [0, *accumulate(end - start - len(new) for start, end, new in self._cuts)]
        self._ends = [cut[1] - lost for cut, lost in zip(self._cuts, self._lost[1:], strict=True)]

    def position(self, line: int, column: int) -> tuple[int, int]:
        if not self._cuts:
            return line, column
        offset = self._short_starts[line - 1] + column
        offset += self._lost[bisect_right(self._ends, offset)]
        line = bisect_right(self._starts, offset)
        return line, offset - self._starts[line - 1]


def _line_starts(text: str) -> list[int]:
    return [0, *accumulate(len(line) + 1 for line in text.split("\n"))]


def _assigned(statement: ast.stmt) -> list[str]:
    return [each.id for each in getattr(statement, "targets", ())]


def _is_huge(literal: ast.AST) -> bool:
    pending, count = [literal], 0
    while pending:
        node, count = pending.pop(), count + 1
        if type(node) is not ast.Constant:
            if not isinstance(node, _INERT):
                return False
            pending += ast.iter_child_nodes(node)
    return count > limits.HUGE_LITERAL
