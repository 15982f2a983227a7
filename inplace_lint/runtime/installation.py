"""Puts the tracer into PyTorch, and takes it out again."""

import importlib
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from torch.optim.optimizer import register_optimizer_step_post_hook

from inplace_lint.runtime import collectives, compiler, modes, patches, saved_hooks
from inplace_lint.runtime.graph import Record
from inplace_lint.runtime.ledger import Receipt
from inplace_lint.runtime.tracer import Tracer
from inplace_lint.runtime.traces import Trace, open_traces

# Patches belong to the process, so all traces share one tracer. A mode belongs to a thread.
_tracer = Tracer()
_patches = ExitStack()
_lock = threading.Lock()

# `torch.multiprocessing.spawn`, as an attribute, is the function and not its module.
_spawn = importlib.import_module("torch.multiprocessing.spawn")
_run_worker = _spawn._wrap


@contextmanager
def installed(found: Trace) -> Iterator[None]:
    """Trace this thread. Traces may nest, and the newest gets the reports."""
    with ExitStack() as cleanup:
        _open(found)
        cleanup.callback(_close, found)
        if not modes.is_active(_tracer):
            cleanup.enter_context(saved_hooks.minding_earlier_hooks(_tracer))
            cleanup.enter_context(modes.pushed(_tracer))
        yield


def run_traced_worker(*arguments: object) -> None:
    """Pickled by name, so a process that `spawn` starts imports the tracer too."""
    with ExitStack() as cleanup:
        if not open_traces:
            cleanup.enter_context(installed(Trace()))
        _run_worker(*arguments)


def _open(found: Trace) -> None:
    with _lock:
        if not open_traces:
            _patches.enter_context(collectives.settled())
            _patches.enter_context(saved_hooks.watching(_tracer))
            _patches.enter_context(_tracer.origins.watching())
            _patches.enter_context(register_optimizer_step_post_hook(_tracer.history.note_step))
            _patches.enter_context(patches.applied(_tracer))
            _patches.enter_context(patches.replaced(_spawn, "_wrap", run_traced_worker))
        open_traces.append(found)
        _tracer.found = found


def _close(found: Trace) -> None:
    with _lock:
        open_traces.remove(found)
        if open_traces:
            _tracer.found = open_traces[-1]
        else:
            _patches.close()


compiler.hide(
    [
        Tracer.__torch_function__,
        Tracer.note_custom_node,
        Tracer.note_packed,
        Tracer.note_unpacked,
        Record.__call__,
        Receipt.__del__,
    ]
)
