"""Limits on the input. libcst's parser dies on very deep code, so depth is measured first."""

import ast
import warnings

from .depth import count_nesting_tokens, estimated_depth

MAX_CHARACTERS = 5_000_000
MAX_LINES = 300_000  # Python's own parser needs a gigabyte for as many statements
MAX_COMMAS = 1_200_000  # and for as many items
MAX_DEPTH = 2_000
MAX_NODES = 150_000  # of one function or top-level statement, without what `abridging` leaves out
MAX_STATEMENTS = 20_000  # that a script runs at its top level, without the same
HUGE_LITERAL = 10_000  # nodes; its items are then unknown
LONG_RUN = 1_000  # assignments that call nothing; only those that are read are then kept


class UnreadableError(Exception):
    """Source that cannot be analysed."""

    def __init__(self, reason: str, line: int = 1) -> None:
        super().__init__(reason)
        self.line = line


def too_deep(line: int = 1) -> UnreadableError:
    return UnreadableError(f"it nests deeper than the limit of {MAX_DEPTH:,} levels", line)


def too_many_statements(line: int) -> UnreadableError:
    reason = f"its top level is longer than the limit of {MAX_STATEMENTS:,} statements"
    return UnreadableError(reason, line)


def too_large(line: int) -> UnreadableError:
    return UnreadableError(f"a definition is larger than the limit of {MAX_NODES:,} nodes", line)


def check_size(text: str) -> None:
    for size, limit, what in (
        (len(text), MAX_CHARACTERS, "characters"),
        (text.count("\n") + text.count(";"), MAX_LINES, "lines and semicolons"),
        (text.count(","), MAX_COMMAS, "commas"),
    ):
        if size > limit:
            raise UnreadableError(f"it is longer than the limit of {limit:,} {what}")


def host_tree(text: str) -> ast.Module:
    """Parse with the running Python, which is several times faster than libcst."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except (RecursionError, MemoryError):
        raise too_deep() from None


def check_depth(text: str, line: int) -> None:
    if len(text) <= MAX_DEPTH or count_nesting_tokens(text) <= MAX_DEPTH:
        return
    try:
        level: list[ast.AST] = [host_tree(text)]
    except SyntaxError:
        if estimated_depth(text) > MAX_DEPTH:
            raise too_deep(line) from None
        return
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
        if not level:
            return
    raise too_deep(line)
