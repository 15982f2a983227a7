"""Shares autograd's saved-tensor hooks with the program.

Only the innermost hooks run, and torch.func refuses to run under any. The program always wins.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from inplace_lint.runtime import blind_spots
from inplace_lint.runtime.patches import replaced
from inplace_lint.runtime.tracer import Tracer

_autograd: Any = torch._C._autograd
_push = _autograd._push_saved_tensors_default_hooks
_pop = _autograd._pop_saved_tensors_default_hooks
_disable = _autograd._saved_tensors_hooks_disable
_enable = _autograd._saved_tensors_hooks_enable


class _PerThread(threading.local):
    foreign_hooks = 0
    lifted = False


class SavedTensorHooks:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer
        self._thread = _PerThread()

    @contextmanager
    def pushed(self) -> Iterator[None]:
        with ExitStack() as cleanup:
            if _autograd._saved_tensors_hooks_get_disabled_error_message() is not None:
                self._tracer.found.add_blind_spot(blind_spots.TRANSFORM)
            elif _any_pushed():
                self._tracer.found.add_blind_spot(blind_spots.FOREIGN_HOOKS)
                self._thread.foreign_hooks += 1
                cleanup.callback(self._count_pop)
            else:
                _push(self._tracer.pack, self._tracer.unpack)
                cleanup.callback(_pop)
            yield

    def _count_pop(self) -> None:
        self._thread.foreign_hooks = max(0, self._thread.foreign_hooks - 1)

    @contextmanager
    def sharing(self) -> Iterator[None]:
        tracer, thread = self._tracer, self._thread

        def push(pack: Any, unpack: Any) -> None:
            _push(pack, unpack)
            thread.foreign_hooks += 1
            is_checkpoint = getattr(pack, "__module__", "") == "torch.utils.checkpoint"
            tracer.found.add_blind_spot(
                blind_spots.CHECKPOINT if is_checkpoint else blind_spots.FOREIGN_HOOKS
            )

        def pop() -> None:
            _pop()
            self._count_pop()

        def disable(message: str, *options: Any, **keywords: Any) -> None:
            enabled = _autograd._saved_tensors_hooks_get_disabled_error_message() is None
            if enabled and not thread.foreign_hooks and _any_pushed():
                _pop()
                thread.lifted = True
                if "torch.func" in message:  # The compiler disables hooks too.
                    tracer.found.add_blind_spot(blind_spots.TRANSFORM)
            _disable(message, *options, **keywords)

        def enable() -> None:
            _enable()
            if thread.lifted:
                thread.lifted = False
                _push(tracer.pack, tracer.unpack)

        with (
            replaced(_autograd, "_push_saved_tensors_default_hooks", push),
            replaced(_autograd, "_pop_saved_tensors_default_hooks", pop),
            replaced(_autograd, "_saved_tensors_hooks_disable", disable),
            replaced(_autograd, "_saved_tensors_hooks_enable", enable),
        ):
            yield


def _any_pushed() -> bool:
    """Older releases cannot be asked, but all refuse to disable hooks that are in use."""
    try:
        _disable("")
    except RuntimeError:
        return True
    finally:
        _enable()
    return False
