"""Keeps the tracer from crashing or hanging a distributed job as it ends.

Each collective carries a copy of its caller's function modes, and gloo's thread needs the GIL to
drop ours, after the caller has gone on. If Python exits first, the process aborts. If a DDP wrapper
frees the group first, it joins that thread while holding the GIL, for ever.
"""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from torch import distributed

from inplace_lint.runtime.patches import replaced
from inplace_lint.runtime.writes import Function

# `destroy_process_group` calls one of these, under whatever name the program imported it.
_CALLED_ON_DESTROYING = ("_unregister_all_process_groups", "_unregister_process_group")


@contextmanager
def settled() -> Iterator[None]:
    """Let finished collectives be dropped when a group is destroyed, and when the block ends."""
    with ExitStack() as cleanup:
        if distributed.is_available():
            groups = distributed.distributed_c10d
            for name in _CALLED_ON_DESTROYING:
                if function := getattr(groups, name, None):
                    cleanup.enter_context(replaced(groups, name, _after_pause(function)))
            cleanup.callback(_pause_if_distributed)
        yield


def _after_pause(function: Function) -> Function:
    def call(*args: object) -> object:
        _pause()
        return function(*args)

    return call


def _pause_if_distributed() -> None:
    if distributed.is_initialized():
        _pause()


def _pause() -> None:
    """Those threads cannot be asked. One long sleep could pass while a container is throttled."""
    for _ in range(20):
        time.sleep(0.005)
