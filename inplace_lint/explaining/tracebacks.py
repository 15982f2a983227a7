"""Reads call stacks as Python, IPython, rich and pytest print them, behind any prefix."""

from dataclasses import dataclass, field, replace
from itertools import takewhile

_LONGEST_FRAME = 400
_ARROWS = ("-> ", "❱ ")
_CELL_STARTS = ("Cell In", "Input In", "<ipython-input-")


@dataclass(frozen=True)
class Frame:
    path: str
    """With forward slashes. Empty for a notebook's cell."""
    line: int | None
    function: str = ""
    source: str = ""


@dataclass
class Tracebacks:
    """The last of each kind."""

    frames: list[Frame] = field(default_factory=list)
    forward: list[Frame] = field(default_factory=list)
    failed_node: str = ""


def read_tracebacks(lines: list[str]) -> Tracebacks:
    found = Tracebacks()
    current, source_column = found.frames, None
    for line in _unwrapped(lines):
        if "Traceback of forward call" in line and "was induced by" not in line:
            current = found.forward = []
            found.failed_node = between(line, "Error detected in ", ".")
        elif "was induced by" in line:  # the forward pass of a double backward's own graph
            current = []
        elif "Traceback (most recent call" in line:
            current = found.frames = []
        elif "(Triggered internally" in line:
            current = found.frames
        elif frame := _frame(line):
            current.append(frame)
            source_column = line.find('File "') if 'File "' in line else None
            continue
        elif current and not current[-1].source:
            current[-1] = _with_source(current[-1], line, source_column)
        source_column = None
    return found


def _unwrapped(lines: list[str]) -> list[str]:
    """A terminal may have broken a frame's line before the function's name ended."""
    joined: list[str] = []
    for line in lines:
        last = joined[-1] if joined else ""
        is_open = 'File "' in last and not last.partition(", in ")[2] and len(last) < _LONGEST_FRAME
        if is_open and 'File "' not in line and not line.startswith("  "):
            joined[-1] += line
        else:
            joined.append(line)
    return joined


def _frame(line: str) -> Frame | None:
    if 'File "' in line:
        path, has_line, rest = line.partition('File "')[2].partition('", line')
        name = "".join(rest.partition(", in ")[2].split()[:1])
        return _made(path, number_at(rest.lstrip()), name) if has_line else None
    if any(start in line for start in _CELL_STARTS):
        return _made("", number_at(line.partition("line ")[2]), line.partition(" in ")[2])
    place, has_function, function = line.strip("│ ").partition(" in ")
    path, is_python, rest = place.rpartition(".py")
    if not is_python or rest.strip(":,0123456789") or not (has_function or "File " in path):
        return None
    path = path.partition("File ")[2] or path.rpartition(" ")[2]
    return _made(f"{path}.py", number_at(rest[1:]), function)


def _made(path: str, line: int | None, function: str) -> Frame:
    path = path.replace("\\", "/")
    is_cell = "ipykernel_" in path or path.startswith("<ipython")
    name = function.partition("(")[0].strip().rpartition(".")[2]
    return Frame("" if is_cell else path, line, name)


def _with_source(frame: Frame, line: str, column: int | None) -> Frame:
    if column is not None:
        is_indented = line[column : column + 2] == "  "
        return replace(frame, source=line[column:].strip()) if is_indented else frame
    for arrow in _ARROWS:
        rest = line.partition(arrow)[2].lstrip()
        if (number := number_at(rest)) is not None:
            return replace(frame, line=number, source=rest.lstrip("0123456789").strip("│ "))
    return frame


def between(text: str, start: str, end: str) -> str:
    inside, is_ended, _ = text.partition(start)[2].partition(end)
    return inside if is_ended else ""


def number_at(text: str) -> int | None:
    digits = "".join(takewhile("0123456789".__contains__, text[:18]))
    return int(digits) if digits else None
