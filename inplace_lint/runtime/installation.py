"""Puts the tracer into PyTorch, and takes it out again."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FunctionType
from typing import Any

import torch

from inplace_lint.runtime import collectives, modes
from inplace_lint.runtime.ledger import Receipt
from inplace_lint.runtime.patches import Patches
from inplace_lint.runtime.saved_hooks import SavedTensorHooks
from inplace_lint.runtime.tracer import Tracer
from inplace_lint.runtime.tracing import Trace

# Patches belong to the process, so all traces share one tracer. Modes and hooks belong to a thread.
_tracer = Tracer()
_hooks = SavedTensorHooks(_tracer)
_patches = ExitStack()
_open_traces: list[Trace] = []
_lock = threading.Lock()


@contextmanager
def installed(found: Trace) -> Iterator[None]:
    """Trace this thread. Traces may nest, and the newest gets the reports."""
    with ExitStack() as cleanup:
        _open(found)
        cleanup.callback(_close, found)
        if not modes.is_active(_tracer):
            cleanup.enter_context(_hooks.pushed())
            cleanup.enter_context(modes.pushed(_tracer))
        yield


def _open(found: Trace) -> None:
    with _lock:
        if not _open_traces:
            _patches.enter_context(collectives.settled())
            _patches.enter_context(_hooks.sharing())
            _patches.enter_context(Patches(_tracer).applied())
        _open_traces.append(found)
        _tracer.found = found


def _close(found: Trace) -> None:
    with _lock:
        _open_traces.remove(found)
        if _open_traces:
            _tracer.found = _open_traces[-1]
        else:
            _patches.close()


def _hide_from_compiler() -> None:
    """Between the graphs of a compiled function, torch.compile tries every frame that starts."""
    frames: Any = torch._C._dynamo.eval_frame
    if hasattr(frames, "set_code_exec_strategy"):
        with_callees = frames._FrameExecStrategy(frames._FrameAction.SKIP, frames._FrameAction.SKIP)
        for entry in (Tracer.__torch_function__, Tracer.pack, Tracer.unpack, Receipt.__del__):
            frames.set_code_exec_strategy(entry.__code__, with_callees)
    else:  # Older releases skip one function at a time.
        for name, module in list(sys.modules.items()):
            if name.startswith(f"{__package__}."):
                for function in _functions_of(module, name):
                    frames.skip_code(function.__code__)


def _functions_of(owner: object, module_name: str) -> Iterator[FunctionType]:
    for member in vars(owner).values():
        if isinstance(member, FunctionType) and member.__module__ == module_name:
            yield member
        elif isinstance(member, type) and member.__module__ == module_name:
            yield from _functions_of(member, module_name)


_hide_from_compiler()
