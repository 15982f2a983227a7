"""Traces a whole process for its sessions, from the moment that it imports torch."""

import atexit
import importlib.util
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from inplace_lint.runtime.reports import Report
from inplace_lint.runtime.session import Session, joined_sessions
from inplace_lint.runtime.traces import Trace
from inplace_lint.runtime.tracing import OldTorchError, tracing


class _ProcessTrace(Trace):
    def __init__(self) -> None:
        super().__init__()
        self.sessions: list[Session] = []
        self._noted_in: int | None = None

    def note_backward(self) -> None:
        if self._noted_in != os.getpid():  # A fork may be another rank.
            self._noted_in = os.getpid()
            self._tell(None)

    def _announce(self, report: Report) -> None:
        super()._announce(report)
        self._tell(report)

    def _tell(self, report: Report | None) -> None:
        for session in self.sessions:
            session.add(report)


_trace = _ProcessTrace()


def trace_until_exit() -> None:
    """For a process that the program has started, which must run even if it cannot be traced."""
    cleanup = ExitStack()
    cleanup.enter_context(traced(lambda error: _trace.add_blind_spot(f"not traced: {error}")))
    atexit.register(cleanup.close)


@contextmanager
def traced(refuse: Callable[[OldTorchError], None]) -> Iterator[None]:
    """A script may set OMP_NUM_THREADS and the like above `import torch`, so it goes first."""
    is_traced_already = bool(_trace.sessions)
    _trace.sessions = joined_sessions()
    with ExitStack() as cleanup:

        def start() -> None:
            if threading.current_thread() is not threading.main_thread():
                _trace.add_blind_spot("nothing is traced: a thread was first to import torch")
                return
            try:
                cleanup.enter_context(tracing(_trace))
            except OldTorchError as error:
                refuse(error)

        if is_traced_already:
            pass
        elif "torch" in sys.modules:
            start()
        else:
            watcher = _TorchImportWatcher(start)
            sys.meta_path.insert(0, watcher)
            cleanup.callback(watcher.leave)
        yield


class _TorchImportWatcher:
    def __init__(self, imported: Callable[[], None]) -> None:
        self._imported = imported
        self._searching = False

    def leave(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != "torch" or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is None or spec.loader is None:
            return spec
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_then_tell(module: ModuleType) -> None:
            del loader.exec_module
            execute(module)
            self.leave()
            self._imported()

        loader.exec_module = execute_then_tell
        return spec
