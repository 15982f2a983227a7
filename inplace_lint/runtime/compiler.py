"""Keeps the tracer out of what torch.compile captures."""

import sys
from collections.abc import Callable, Iterable, Iterator
from types import CodeType
from typing import Any

import torch

# Before 2.3 there is no such function, and the compiler does not look into function modes.
is_compiling: Callable[[], bool] = getattr(torch.compiler, "is_dynamo_compiling", bool)


def hide(entries: Iterable[Callable[..., object]]) -> None:
    """Between the graphs of a compiled function, torch.compile tries every frame that starts.

    It is told to skip the tracer's own, and where it can be, all that `entries` call.
    """
    frames: Any = torch._C._dynamo.eval_frame
    modules = [name for name in list(sys.modules) if name.startswith(f"{__package__}.")]
    own = [code for name in modules for code in _code_in(sys.modules[name], name)]
    if not hasattr(frames, "set_code_exec_strategy"):
        for code in own:
            frames.skip_code(code)
        return
    skip, default = frames._FrameAction.SKIP, frames._FrameAction.DEFAULT
    for code in own:
        frames.set_code_exec_strategy(code, frames._FrameExecStrategy(skip, default))
    for entry in entries:
        frames.set_code_exec_strategy(entry.__code__, frames._FrameExecStrategy(skip, skip))


def _code_in(owner: object, module_name: str) -> Iterator[CodeType]:
    for member in list(vars(owner).values()):
        if getattr(member, "__module__", None) != module_name:
            continue
        if isinstance(member, type):
            yield from _code_in(member, module_name)
        elif code := getattr(getattr(member, "__wrapped__", member), "__code__", None):
            yield from _with_inner_functions(code)


def _with_inner_functions(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner_functions(constant)
