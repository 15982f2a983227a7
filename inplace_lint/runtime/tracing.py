"""The `trace` context manager. It imports torch only when it is entered."""

import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from inplace_lint.runtime.traces import Trace

OLDEST_TORCH = (2, 1)


class OldTorchError(ImportError):
    """The installed PyTorch lacks what the tracer needs."""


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
