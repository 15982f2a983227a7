"""This thread's stack of torch function modes, which the program may use too."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode


def _stack() -> list[object]:
    size = torch._C._len_torch_function_stack()
    return [torch._C._get_function_stack_at(index) for index in range(size)]


def is_active(mode: TorchFunctionMode) -> bool:
    return mode in _stack()


@contextmanager
def pushed(mode: TorchFunctionMode) -> Iterator[None]:
    torch._C._push_on_torch_function_stack(mode)
    try:
        yield
    finally:
        # The program may have left a mode of its own on top, as `set_default_device` can.
        others = [other for other in _stack() if other is not mode]
        while torch._C._len_torch_function_stack():
            torch._C._pop_torch_function_stack()
        for other in others:
            torch._C._push_on_torch_function_stack(other)


@contextmanager
def lifted(mode: TorchFunctionMode) -> Iterator[None]:
    """Take a mode off for a while, unless another lies on top of it."""
    is_on_top = _stack()[-1:] == [mode]
    if is_on_top:
        torch._C._pop_torch_function_stack()
    try:
        yield
    finally:
        if is_on_top:
            torch._C._push_on_torch_function_stack(mode)
