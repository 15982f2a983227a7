"""The `trace` context manager, and where its reports go."""

import importlib.util
import os
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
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

    def add_report(self, cause: Hashable, describe: Callable[[], Report]) -> Report:
        """Describing is slow, and a silent write repeats in every step, so each is done once."""
        if cause not in self._by_cause:
            report = self._by_cause[cause] = describe()
            self.reports.append(report)
            self._print(lambda colour: report.render(colour=colour) + "\n")
        return self._by_cause[cause]

    def add_blind_spot(self, text: str) -> None:
        if text not in self.blind_spots:
            self.blind_spots.append(text)
            self._print(lambda colour: f"inplace-lint: note: {text}")

    def _print(self, compose: Callable[[bool], str]) -> None:
        stream = self._stream or sys.stderr
        # A closed or missing stream must not become an error in the user's backward.
        with suppress(OSError, ValueError, AttributeError):
            rank = _rank()
            mark = "" if rank is None else f"[rank {rank}] "
            lines = compose(wants_colour(stream)).split("\n")
            # One write, so that the reports of several ranks do not interleave.
            stream.write("".join(f"{mark}{line}".rstrip() + "\n" for line in lines))
            stream.flush()


def _rank() -> str | None:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return str(distributed.get_rank())
    return os.environ.get("RANK")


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
    require_torch()
    from inplace_lint.runtime.installation import installed

    found = Trace(stream)
    with installed(found):
        yield found
