"""Where in the program something happened: cheap to record, and worked out only for a report."""

import copy
import dis
import os
import sys
import sysconfig
import weakref
from collections.abc import Callable
from functools import partial
from itertools import islice, takewhile
from types import CodeType, FrameType
from typing import NamedTuple

import torch
from torch import nn

from inplace_lint.runtime.reports import Place, inside_package

_MODULE_CALL = nn.Module._call_impl.__code__
_TORCH_FOLDER = os.path.dirname(torch.__file__) + os.sep
_OPTIMIZER_FILE = os.path.join(_TORCH_FOLDER, "optim", "optimizer.py")
_TRACER_FOLDER = os.path.dirname(__file__) + os.sep
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_WRAPPERS = frozenset({"DataParallel", "DistributedDataParallel", "OptimizedModule"})


class Call(NamedTuple):
    """One level of a call stack. A frame would keep its tensors alive."""

    code: CodeType
    instruction: int

    def place(self) -> Place:
        code = self.code
        if sys.version_info >= (3, 11):
            positions = islice(code.co_positions(), self.instruction // 2, None)
            line, last_line, start, end = next(positions)
            end = end if last_line == line else None
        else:  # columns are not recorded
            line = next(line for _, stop, line in code.co_lines() if self.instruction < stop)
            start = end = None
        return Place(code.co_filename, line or code.co_firstlineno, code.co_name, start, end)

    def is_operator(self) -> bool:
        name = dis.opname[self.code.co_code[self.instruction]]
        return name == "BINARY_OP" or name.startswith("INPLACE_")  # as Python 3.10 has it

    def is_installed(self) -> bool:
        return inside_package(self.code.co_filename) is not None

    def is_machinery(self) -> bool:
        path = self.code.co_filename
        return path.startswith((_TORCH_FOLDER, _TRACER_FOLDER, "<frozen ", "<eval_with_key>")) or (
            path.startswith(_STANDARD_LIBRARY) and not self.is_installed()
        )


class Site:
    """The call stack, the running module and the time of this moment."""

    __slots__ = ("_inner", "_outer", "_stack", "module_class", "time")

    def __init__(self) -> None:
        stack = []
        inner = outer = None
        frame: FrameType | None = sys._getframe(1)
        while frame is not None:
            code = frame.f_code
            stack.append((code, frame.f_lasti))
            if code is _MODULE_CALL:
                inner = inner or frame
                outer = frame
            frame = frame.f_back
        self._stack = stack
        self.time = now()
        self.module_class = ""
        self._inner: weakref.ref[nn.Module] | None = None
        self._outer: weakref.ref[nn.Module] | None = None
        if inner and outer:
            module = inner.f_locals["self"]
            self.module_class = type(module).__name__
            self._inner, self._outer = weakref.ref(module), weakref.ref(outer.f_locals["self"])

    def key(self) -> tuple[tuple[int, int], ...]:
        """Quick to hash. Python may move the instruction of a hot call, so compare `lines`."""
        return tuple((id(code), instruction) for code, instruction in self._stack)

    def calls(self) -> list[Call]:
        """The program's own part of the stack, innermost first."""
        calls = []
        for call in map(Call._make, self._stack):
            if call.code.co_filename == _TRACER_FOLDER + "launcher.py":
                break
            if not call.is_machinery():
                calls.append(call)
        return calls

    def lines(self) -> tuple[tuple[str, int], ...]:
        return tuple((place.path, place.line) for place in map(Call.place, self.calls()))

    def place(self) -> Place | None:
        """The innermost line outside PyTorch."""
        return next(map(Call.place, self.calls()), None)

    def own_place(self) -> Place | None:
        """The innermost line outside every installed package, if there is one."""
        own = (call.place() for call in self.calls() if not call.is_installed())
        return next(own, None) or self.place()

    def parting_from(self, other: "Site") -> Place | None:
        """The outermost line of the user's own that leads here, but not to `other`."""
        pairs = zip(reversed(self.lines()), reversed(other.lines()), strict=False)
        shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        own = (call for call in self.calls()[::-1][shared:] if not call.is_installed())
        return next(map(Call.place, own), None) or self.place()

    def outside(self, depth: int) -> "Site":
        """The same moment, without its innermost calls."""
        caller = copy.copy(self)
        caller._stack = self._stack[depth:]
        return caller

    def root_module(self) -> nn.Module | None:
        root = None if self._outer is None else self._outer()
        # Wrappers would only add `module.` and `_orig_mod.` to every name.
        while root is not None and type(root).__name__ in _WRAPPERS:
            root = next(root.children(), None)
        return root

    def module(self) -> nn.Module | None:
        return None if self._inner is None else self._inner()

    def module_name(self) -> str:
        """Such as `features.2`, in the root module. A `Sequential` has one line for all layers."""
        root, module = self.root_module(), self.module()
        children = () if root is None else root.named_modules()
        return next((name for name, child in children if child is module), "")


def running_step(site: Site) -> Site | None:
    """The call of `optimizer.step()` that is updating weights now, at a site made by the caller.

    A closure runs inside the step, and under Lightning so does all of the user's code. Neither that
    nor a forward pass is part of the update.
    """
    inner: list[CodeType] = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code is not _MODULE_CALL:
        code = frame.f_code
        if code.co_name == "wrapper" and code.co_filename == _OPTIMIZER_FILE:
            given = [*frame.f_locals["args"], *frame.f_locals["kwargs"].values()]
            if any(_code_of(closure) in inner for closure in given if callable(closure)):
                return None
            return site.outside(len(inner))
        inner.append(code)
        frame = frame.f_back
    return None


def _code_of(function: Callable[..., object]) -> CodeType | None:
    while isinstance(function, partial):
        function = function.func
    return getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)


def now() -> int:
    """Autograd's own clock: the sequence number that the next graph node will get."""
    return torch._C._autograd._get_sequence_nr()
