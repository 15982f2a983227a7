"""What IPython strips from the left of a cell's lines: a shared indent, and pasted prompts."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher

from .magics import holds_code, is_cell_magic

_IPYTHON_PROMPT = re.compile(r"\s*(?:(?:\[nav\] |\[ins\] )?In \[\d+\]: |\.{3,}: ?)")
_PYTHON_PROMPT = re.compile(r"\s*(?:>>>|\.\.\.)(?: |$)")


def possible_margins(lines: list[str]) -> Iterator[list[str]]:
    """Each gives a margin for every line. The first under which the cell parses is the one."""
    if _IPYTHON_PROMPT.match(next(filter(holds_code, lines), "")):
        yield _prompts(lines, _IPYTHON_PROMPT)  # `In [1]: x` would parse, as an annotation
        return
    yield _shared_indent(lines)
    if any(line.lstrip().startswith(">>>") for line in lines):
        yield _prompts(lines, _PYTHON_PROMPT)


def stripped(lines: list[str], margins: list[str]) -> list[str]:
    return [line[len(margin) :] for line, margin in zip(lines, margins, strict=True)]


def restored(edited: list[str], before: list[str], margins: list[str]) -> list[str]:
    """Lines that were stripped and then edited. A new line gets the margin of its neighbour."""
    if not any(margins):
        return edited
    lines = []
    for _, first, stop, start, end in SequenceMatcher(None, before, edited).get_opcodes():
        nearby = margins[first:stop] or margins[first : first + 1] or margins[-1:]
        for offset, line in enumerate(edited[start:end]):
            lines.append(nearby[min(offset, len(nearby) - 1)] + line)
    return lines


def _shared_indent(lines: list[str]) -> list[str]:
    first = next((line for line in lines if holds_code(line) and not is_cell_magic(line)), "")
    indent = first.removesuffix(first.lstrip())
    return [indent if line.startswith(indent) else "" for line in lines]


def _prompts(lines: list[str], prompt: re.Pattern[str]) -> list[str]:
    prompts = [found[0] if (found := prompt.match(line)) else "" for line in lines]
    indents = _shared_indent(stripped(lines, prompts))
    return [prompt + indent for prompt, indent in zip(prompts, indents, strict=True)]
