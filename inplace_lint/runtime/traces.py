"""What a trace has found, and where its reports go."""

import os
import sys
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import TextIO

from inplace_lint.excerpts import wants_colour
from inplace_lint.runtime.reports import Report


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
