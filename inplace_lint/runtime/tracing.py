"""The `trace` context manager, and where its reports go."""

import importlib.util
import os
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from inplace_lint.excerpts import wants_colour
from inplace_lint.runtime.reports import Report

OLDEST_TORCH = (2, 1)


class OldTorchError(ImportError):
    """The installed PyTorch lacks what the tracer needs."""


class Trace:
    """What one `with trace():` block has found. Each item is also printed, once."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self.reports: list[Report] = []
        self.blind_spots: list[str] = []
        self._stream = stream
        self._by_cause: dict[Hashable, Report] = {}

    def has_report(self, cause: Hashable) -> bool:
        return cause in self._by_cause

    def add_report(self, cause: Hashable, report: Report) -> Report:
        """A bug repeats in every step, so only the first report of each cause counts."""
        if cause not in self._by_cause:
            self._by_cause[cause] = report
            self.reports.append(report)
            self._announce(report)
        return self._by_cause[cause]

    def note_backward(self) -> None:
        """Called as each backward begins."""

    def _announce(self, report: Report) -> None:
        self._print(lambda colour: report.render(colour=colour) + "\n")

    def add_blind_spot(self, text: str) -> None:
        if text not in self.blind_spots:
            self.blind_spots.append(text)
            self._print(lambda colour: f"inplace-lint: note: {text}")

    def _print(self, compose: Callable[[bool], str]) -> None:
        stream = self._stream or sys.stderr
        # A closed or missing stream must not become an error in the user's backward.
        with suppress(OSError, ValueError, AttributeError):
            mark = "" if rank() is None else f"[rank {rank()}] "
            lines = compose(wants_colour(stream)).split("\n")
            # One write, so that the reports of several ranks do not interleave.
            stream.write("".join(f"{mark}{line}".rstrip() + "\n" for line in lines))
            stream.flush()


open_traces: list[Trace] = []


def rank() -> str | None:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return str(distributed.get_rank())
    return named if (named := os.environ.get("RANK", "")).isdecimal() else None


def require_torch() -> None:
    if importlib.util.find_spec("torch") is None:
        raise ModuleNotFoundError(
            f"tracing needs PyTorch, and {sys.executable} cannot import it; "
            "install inplace-lint into the environment that runs your training",
            name="torch",
        )


@contextmanager
def trace(stream: TextIO | None = None) -> Iterator[Trace]:
    """Report each overwritten tensor that backward needs, on `stream` or standard error.

    The block must hold the forward pass and the write. PyTorch's error is still raised.
    """
    with tracing(found := Trace(stream)):
        yield found


@contextmanager
def tracing(found: Trace) -> Iterator[None]:
    require_torch()
    version = importlib.import_module("torch").__version__
    if tuple(map(int, version.partition("+")[0].split(".")[:2])) < OLDEST_TORCH:
        oldest = ".".join(map(str, OLDEST_TORCH))
        raise OldTorchError(f"tracing needs PyTorch {oldest} or later, and this is {version}")
    from inplace_lint.runtime.installation import installed

    with installed(found):
        yield
