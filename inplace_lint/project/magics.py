"""Turns a notebook cell into plain Python with the same lines and columns, and back."""

import re
import tokenize

# Cell magics whose body is Python that runs in the notebook's own namespace.
_PYTHON_CELL_MAGICS = frozenset({"capture", "debug", "memit", "prun", "time", "timeit"})
_CELL_MAGIC = re.compile(r"\s*%%(\w*)")
# These work without their `%`.
_AUTOMAGICS = "cat|cd|conda|cp|env|load_ext|ls|matplotlib|mkdir|mv|pip|rm|run"
_MAGIC = re.compile(rf"[%!?]|[\w.*]+\?\??\s*$|(?:{_AUTOMAGICS})[ \t]+[\w./~$\"'-](?!=)")
_CAPTURE = re.compile(r"([\w.]+(?:\s*,\s*[\w.]+)*\s*=\s*)[%!]")
_TIMED = re.compile(r"%time +(?!-|(?:for|while|with|if|async|def|class)\b)\S")
# As long as `%time`, so that the timed statement keeps its columns.
_TIMED_MASK = "if 1:"
_TAG = "  # notebook line "


def mask(lines: list[str]) -> list[str]:
    """The cell's lines, which have no endings, with what is not Python replaced and tagged."""
    first = next((line for line in lines if line.strip()), "")
    cell_magic = _CELL_MAGIC.match(first)
    if cell_magic and cell_magic[1] not in _PYTHON_CELL_MAGICS:
        return [f"{_TAG}{index}" for index in range(len(lines))]
    masked = list(lines)
    index = 0
    while index < len(lines):
        stand_in = _stand_in(lines[index])
        if stand_in is None:
            index += _statement_length(lines, index)
            continue
        masked[index] = f"{stand_in}{_TAG}{index}"
        while lines[index].endswith("\\") and index + 1 < len(lines):
            index += 1
            masked[index] = f"{_TAG}{index}"
        index += 1
    return masked


def unmask(line: str, originals: list[str]) -> str:
    """A masked line, perhaps since fixed, as the notebook should hold it."""
    code, tag, index = line.rpartition(_TAG)
    if not tag or not index.isdecimal() or int(index) >= len(originals):
        return line
    if code.lstrip().startswith(_TIMED_MASK):
        return code.replace(_TIMED_MASK, "%time", 1)
    return originals[int(index)]


def untagged(program: str) -> str:
    """Without the line numbers in the tags, which an inserted line shifts."""
    return re.sub(rf"{_TAG}\d+$", "", program, flags=re.M)


def _stand_in(line: str) -> str | None:
    code = line.lstrip()
    indent = line.removesuffix(code)
    if _TIMED.match(code) and not code.endswith("\\") and _statement_length([code, ""], 0) == 1:
        return indent + code.replace("%time", _TIMED_MASK, 1)
    if capture := _CAPTURE.match(code):
        return f"{indent}{capture[1]}get_ipython().output"
    return f"{indent}pass" if _MAGIC.match(code) else None


def _statement_length(lines: list[str], start: int) -> int:
    """In lines. A `%` or `!` inside brackets or a string starts no magic."""
    if lines[start].lstrip()[:1] in ("", "#"):
        return 1
    following = (f"{lines[index]}\n" for index in range(start, len(lines)))
    try:
        for token in tokenize.generate_tokens(following.__next__):
            if token.type == tokenize.NEWLINE:
                return token.end[0]
    except (tokenize.TokenError, SyntaxError, ValueError):
        pass  # the analysis names the syntax error
    return len(lines) - start
