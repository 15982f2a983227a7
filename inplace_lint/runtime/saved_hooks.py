"""Watches tensors pass through the program's saved-tensor hooks, as checkpointing sets them.

PyTorch does not check what such hooks give back, so a write spoils the gradient in silence.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from inplace_lint.runtime import blind_spots
from inplace_lint.runtime.ledger import Receipt
from inplace_lint.runtime.patches import replaced
from inplace_lint.runtime.tracer import Tracer
from inplace_lint.runtime.writes import Function

_autograd: Any = torch._C._autograd
_push = _autograd._push_saved_tensors_default_hooks
_pop = _autograd._pop_saved_tensors_default_hooks


class WatchedHooks:
    def __init__(self, tracer: Tracer, pack: Function, unpack: Function) -> None:
        self._tracer, self._pack, self._unpack = tracer, pack, unpack

    def pack(self, tensor: Tensor) -> tuple[Receipt | None, object]:
        return self._tracer.note_packed(tensor), self._pack(tensor)

    def unpack(self, packed: tuple[Receipt | None, object]) -> object:
        receipt, theirs = packed
        tensor = self._unpack(theirs)
        if receipt and isinstance(tensor, Tensor):
            self._tracer.note_unpacked(receipt.saved, tensor)
        return tensor


@contextmanager
def watching(tracer: Tracer) -> Iterator[None]:
    def push(pack: Function, unpack: Function) -> None:
        if not isinstance(pack, nn.Module):  # The compiler inlines hooks that are graph modules.
            hooks = WatchedHooks(tracer, pack, unpack)
            pack, unpack = hooks.pack, hooks.unpack
        _push(pack, unpack)
        tracer.count_hooks(+1)

    def pop() -> None:
        _pop()
        tracer.count_hooks(-1)

    with (
        replaced(_autograd, "_push_saved_tensors_default_hooks", push),
        replaced(_autograd, "_pop_saved_tensors_default_hooks", pop),
    ):
        yield


@contextmanager
def minding_earlier_hooks(tracer: Tracer) -> Iterator[None]:
    count = int(not tracer.thread.hooks and _any_pushed())
    if count:
        tracer.found.add_blind_spot(blind_spots.EARLIER_HOOKS)
        tracer.count_hooks(count)
    try:
        yield
    finally:
        tracer.thread.hooks = max(0, tracer.thread.hooks - count)


def _any_pushed() -> bool:
    """Older releases cannot be asked, but all refuse to disable hooks that are in use."""
    if _autograd._saved_tensors_hooks_get_disabled_error_message() is not None:
        return False
    try:
        _autograd._saved_tensors_hooks_disable("")
    except RuntimeError:
        return True
    finally:
        _autograd._saved_tensors_hooks_enable()
    return False
