"""Worker processes. Unlike in a pool, one that dies loses only the task that it was on."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


def run_in_workers(
    start: Callable[[], Callable[[Task], Result]],
    batches: Iterable[list[Task]],
    processes: int,
    when_lost: Callable[[Task, str], Result],
) -> Iterator[tuple[Task, Result]]:
    """Each worker calls `start` once, and what that returns on every task of its batches."""
    waiting = deque(batches)
    workers: list[_Worker[Task]] = []
    try:
        while waiting or any(worker.tasks for worker in workers):
            for worker in workers:
                if waiting and not worker.tasks:
                    worker.assign(waiting.popleft())
            while waiting and len(workers) < processes:
                workers.append(_Worker(start))
                workers[-1].assign(waiting.popleft())
            ready = wait([worker.connection for worker in workers if worker.tasks])
            for worker in [each for each in workers if each.connection in ready]:
                task = worker.tasks.popleft()
                try:
                    result = worker.connection.recv()
                except (EOFError, OSError):
                    result = when_lost(task, worker.cause_of_death())
                    workers.remove(worker)
                    if worker.tasks:
                        waiting.appendleft(list(worker.tasks))
                yield task, result
    finally:
        for worker in workers:
            worker.process.terminate()
        for worker in workers:
            worker.process.join()


class _Worker(Generic[Task]):
    def __init__(self, start: Callable[[], Callable[[Task], Any]]) -> None:
        self.tasks: deque[Task] = deque()
        self.connection, theirs = multiprocessing.Pipe()
        self.process = multiprocessing.Process(target=_serve, args=(start, theirs), daemon=True)
        with _interrupts_deferred():
            self.process.start()
        theirs.close()

    def assign(self, batch: list[Task]) -> None:
        self.tasks.extend(batch)
        with suppress(OSError):  # its death is noticed when its answer is read
            self.connection.send(batch)

    def cause_of_death(self) -> str:
        self.process.join()
        status = self.process.exitcode or 0
        cause = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        return f"the process that was checking it died ({cause})"


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """A new worker inherits the block. Ignoring the signal instead would lose the user's Ctrl-C."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(start: Callable[[], Callable[[Any], Any]], connection: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_end_with_parent, daemon=True).start()
    perform = start()
    with suppress(EOFError, ConnectionError):
        while True:
            for task in connection.recv():
                connection.send(perform(task))


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
