"""Finds PyTorch's error in a log, with the tracebacks that came with it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, takewhile

from .. import budgets
from ..rules.errors import Error
from .tracebacks import Frame, Tracebacks, between, number_at, read_tracebacks

_WRAPPED_LINES = 12  # that one message may fill
_RANK_MARKS = ("[rank", "[default")


@dataclass(frozen=True)
class Failure:
    """All that the log says. A part that it lacks is empty."""

    error: Error
    node: str = ""
    """The tensor's `grad_fn`, such as `ReluBackward0`."""
    tensor_type: str = ""
    shape: tuple[int | None, ...] | None = None
    version: int | None = None
    expected_version: int | None = None
    is_view_of_leaf: bool = False
    is_distributed: bool = False
    frames: tuple[Frame, ...] = ()
    """Outermost first."""
    forward_frames: tuple[Frame, ...] = ()
    """From anomaly mode: the calls that led to the op whose backward failed."""
    failed_node: str = ""


def read_failure(log: str) -> Failure | None:
    """The last error, or one just before it that still has its traceback."""
    positions = islice(_mentions(log), budgets.LOG_MENTIONS)
    failures = filter(None, (_failure_at(log, position) for position in positions))
    last = next(failures, None)
    if last is None or last.frames:
        return last
    repeats = takewhile(lambda each: (each.error, each.node) == (last.error, last.node), failures)
    return next((each for each in islice(repeats, 3) if each.frames), last)


def _mentions(log: str) -> Iterator[int]:
    """Where an error's words may stand, last first. A line break leaves one half of them whole."""
    wordings = [words for error in Error for words in error.value]
    halves = {half for w in wordings for half in (w[: len(w) // 2], w[len(w) // 2 :])}
    latest = {half: log.rfind(half) for half in halves}
    while (position := max(latest.values())) >= 0:
        yield position
        start = log.rfind("\n", max(0, position - budgets.LOG_CONTEXT), position)
        start = position if start < 0 else start
        latest = {h: at if at < start else log.rfind(h, 0, start) for h, at in latest.items()}


def _failure_at(log: str, position: int) -> Failure | None:
    if not _error_in(_lines(log[max(0, position - 400) : position + 400])):
        return None
    before = _lines(log[max(0, position - budgets.LOG_CONTEXT) : position])
    after = _lines(log[position : position + budgets.LOG_CONTEXT])
    line, before, after = before[-1] + after[0], before[:-1], after[1:]
    if rank := _rank_of(line):
        before, after = ([x for x in xs if _rank_of(x) in (rank, "")] for xs in (before, after))
    # The words may have begun on the line above.
    message = [*before[-1:], line, *after[:_WRAPPED_LINES]]
    error = _error_in([line]) or _error_in(message[:3])
    if error is None:
        return None
    found = read_tracebacks(before)
    if not found.forward:  # A notebook shows warnings apart, and they get pasted in either order.
        later = read_tracebacks(after)
        found = Tracebacks(found.frames, later.forward, later.failed_node)
    is_distributed = bool(rank) or any("distributed" in each.path for each in found.frames)
    failure = Failure(
        error,
        is_distributed=is_distributed,
        frames=tuple(found.frames),
        forward_frames=tuple(found.forward),
        failed_node=found.failed_node,
    )
    return _with_clues(failure, _squeezed(message))


def _with_clues(failure: Failure, text: str) -> Failure:
    """`text` has no spaces, so that it reads the same however it was wrapped."""
    if failure.error is not Error.OVERWRITTEN:
        node = between(text, "Output", "isaview").partition("of")[2]
        return replace(failure, node=node, is_view_of_leaf="viewofaleaf" in text)
    details = text.partition("inplaceoperation")[2].partition("Hint")[0]
    tensor_type, has_shape, sizes = between(details, ":[", "]").partition("[")
    node = details.partition("whichisoutput")[2].partition("of")[2]
    return replace(
        failure,
        node="".join(takewhile(lambda each: each.isalnum() or each in "_:", node.split("isat")[0])),
        tensor_type=tensor_type,
        shape=tuple(map(number_at, filter(None, sizes.split(",")))) if has_shape else None,
        version=number_at(details.partition("isatversion")[2]),
        expected_version=number_at(details.partition("expectedversion")[2]),
    )


def _error_in(lines: list[str]) -> Error | None:
    text = _squeezed(lines)
    return next((e for e in Error if any(_squeezed([words]) in text for words in e.value)), None)


def _squeezed(lines: list[str]) -> str:
    texts = (each.rpartition(_rank_of(each) or "\n")[2] for each in lines)
    return "".join("".join(texts).replace("│", "").split())


def _lines(text: str) -> list[str]:
    """Without colour codes. A progress bar ends its lines with a carriage return alone."""
    plain, *coded = text.split("\x1b[")
    text = plain + "".join(each.lstrip("0123456789;:?")[1:] for each in coded)
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _rank_of(line: str) -> str:
    """Such as `[rank0]:`, which launchers put before each line."""
    for mark in _RANK_MARKS:
        if (number := between(line, mark, "]:")).isdecimal():
            return f"{mark}{number}]:"
    return ""
