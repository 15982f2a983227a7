"""Turns a notebook cell's magics into plain Python with the same lines and columns, and back.

The rules are those of IPython's `inputtransformer2`, which keeps neither lines nor columns.
"""

import tokenize
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

_ESCAPES = ("%", "!", "?", ",", ";", "/")
# Cell magics whose body is Python that runs in the notebook's own namespace.
_PYTHON_CELL_MAGICS = frozenset("%%capture %%debug %%memit %%prun %%time %%timeit".split())
# These work without their `%`.
_AUTOMAGICS = frozenset(
    "cat cd conda cp env history load load_ext ls mamba matplotlib mkdir mv pip reload_ext rm"
    " rmdir run set_env tensorboard time timeit uv".split()
)
_BLOCK_KEYWORDS = frozenset("async class def for if try while with".split())
_TIMED = "%time"
_TIMED_MASK = "if 1:"  # as long, so that the timed statement keeps its columns
_TAG = "  # notebook line "


class _Statement(NamedTuple):
    length: int  # in lines, up to where its magic starts if it has one
    captures_at: int | None = None  # the column of `!ls` in `files = !ls`
    asks_for_help: bool = False


def mask(lines: list[str]) -> list[str]:
    """The cell's lines, which have no endings, with what is not Python replaced and tagged."""
    if not _has_python_body(lines):
        return blank(lines)
    masked = list(lines)
    index = 0
    while index < len(lines):
        index, stand_in = _next_statement(lines, index)
        if stand_in is not None:
            masked[index] = f"{stand_in}{_TAG}{index}"
            while lines[index].endswith("\\") and index + 1 < len(lines):
                index += 1
                masked[index] = f"{_TAG}{index}"
        index += 1
    return masked


def blank(lines: list[str]) -> list[str]:
    return [f"{_TAG}{index}" for index in range(len(lines))]


def unmask(line: str, originals: list[str]) -> str:
    """A masked line, perhaps since fixed, as the notebook should hold it."""
    code, index = _split_tag(line)
    if index is None or index >= len(originals):
        return line
    if code.lstrip().startswith(_TIMED_MASK):
        return code.replace(_TIMED_MASK, _TIMED, 1)
    return originals[index]


def untagged(program: str) -> str:
    return "\n".join(_split_tag(line)[0] for line in program.split("\n"))


def holds_code(line: str) -> bool:
    return line.lstrip()[:1] not in ("", "#")


def is_cell_magic(line: str) -> bool:
    return line.lstrip().startswith("%%")


def _split_tag(line: str) -> tuple[str, int | None]:
    code, tag, index = line.rpartition(_TAG)
    return (code, int(index)) if tag and index.isdecimal() else (line, None)


def _has_python_body(lines: list[str]) -> bool:
    names = (line.split()[0] for line in takewhile(is_cell_magic, filter(holds_code, lines)))
    return all(name in _PYTHON_CELL_MAGICS or name.endswith("?") for name in names)


def _next_statement(lines: list[str], start: int) -> tuple[int, str | None]:
    """The last line of the Python that starts here, and what replaces that line, if anything."""
    line = lines[start]
    code = line.lstrip()
    indent = line.removesuffix(code)
    if not holds_code(line):
        return start, None
    if _times_a_statement(code):
        return start, indent + code.replace(_TIMED, _TIMED_MASK, 1)
    if code.startswith(_ESCAPES) or _is_automagic(code):
        return start, f"{indent}pass"
    statement = _scan(lines, start)
    last = start + statement.length - 1
    if statement.captures_at is not None:
        return last, f"{lines[last][: statement.captures_at]}get_ipython().output"
    return (start, f"{indent}pass") if statement.asks_for_help else (last, None)


def _times_a_statement(code: str) -> bool:
    magic, _, timed = code.partition(" ")
    if magic != _TIMED or not holds_code(timed) or code.endswith("\\"):
        return False
    is_simple = timed.split()[0].rstrip(":") not in _BLOCK_KEYWORDS
    is_python = not timed.lstrip().startswith(("-", *_ESCAPES))
    return is_simple and is_python and _scan([timed, ""], 0) == _Statement(length=1)


def _is_automagic(code: str) -> bool:
    """As against a variable of that name, which an operator or a bracket would follow."""
    name, argument, *_ = (*code.split(maxsplit=1), "")
    starts_a_word = argument[:1].isalnum() or argument.startswith(tuple("_./~$\"'-"))
    return name in _AUTOMAGICS and starts_a_word and not argument.startswith(("-=", "/=", "//="))


def _scan(lines: list[str], start: int) -> _Statement:
    """A `%`, `!` or `?` inside brackets or a string starts no magic."""
    following = (f"{lines[index]}\n" for index in range(start, len(lines)))
    depth, previous = 0, ""
    with suppress(tokenize.TokenError, SyntaxError, ValueError):  # the parser names the error
        for token in tokenize.generate_tokens(following.__next__):
            row, column = token.end
            if token.type == tokenize.NEWLINE:
                return _Statement(row, asks_for_help=previous == "?" and row == 1)
            if token.type == tokenize.OP:
                depth += (token.string in "([{") - (token.string in ")]}")
                if token.string == "=" and not depth:
                    line = lines[start + row - 1]
                    value = line[column:].lstrip()
                    if value.startswith(("!", "%")):
                        return _Statement(row, captures_at=len(line) - len(value))
            if token.type != tokenize.COMMENT and token.string.strip():
                previous = token.string
    return _Statement(len(lines) - start)
