"""The few places where PyTorch acts out of a function mode's sight, or acts on seeing one."""

import functools
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any

import torch
from torch import nn
from torch.autograd import Variable
from torch.autograd.function import BackwardCFunction
from torch.nn.parallel import DistributedDataParallel

from inplace_lint.runtime import modes
from inplace_lint.runtime.compiler import is_compiling
from inplace_lint.runtime.sites import Site
from inplace_lint.runtime.tracer import Tracer
from inplace_lint.runtime.writes import Function, Manner

Patch = tuple[object, str, object]

# Any mode turns off the inference path of these layers, whose results differ.
_WITH_FAST_PATH = frozenset(
    kind.forward.__code__
    for kind in (nn.MultiheadAttention, nn.TransformerEncoderLayer, nn.TransformerEncoder)
)
# TorchScript's tracer takes names and source positions from the innermost Python frame.
_SCRIPT_TRACERS = {
    torch._C: "_create_function_from_trace _create_function_from_trace_with_dict "
    "_create_graph_by_tracing",
    torch._C.ScriptModule: "_create_method_from_trace _create_method_from_trace_with_dict",
}


@contextmanager
def replaced(owner: object, name: str, replacement: object) -> Iterator[None]:
    is_added = name not in vars(owner)
    original = vars(owner).get(name)
    setattr(owner, name, replacement)
    try:
        yield
    finally:
        if is_added:
            delattr(owner, name)
        else:
            setattr(owner, name, original)


@contextmanager
def applied(tracer: Tracer) -> Iterator[None]:
    with ExitStack() as undo:
        for patch in (
            _engine(tracer),
            _custom_functions(tracer),
            _broadcast(tracer),
            _storage_resizing(tracer),
            _backward_hooks(tracer, "register_full_backward_hook"),
            _backward_hooks(tracer, "register_full_backward_pre_hook"),
            *_script_tracers(tracer),
        ):
            undo.enter_context(replaced(*patch))
        undo.enter_context(_fast_paths_kept(tracer))
        yield


class _Engine:
    """Stands for autograd's engine before torch 2.3, where no function leads to it."""

    def __init__(self, tracer: Tracer) -> None:
        self._real = Variable._execution_engine
        self.run_backward = functools.partial(tracer.run_backward, self._real.run_backward)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


def _engine(tracer: Tracer) -> Patch:
    if run := vars(torch.autograd).get("_engine_run_backward"):
        return torch.autograd, "_engine_run_backward", functools.partial(tracer.run_backward, run)
    return Variable, "_execution_engine", _Engine(tracer)


def _custom_functions(tracer: Tracer) -> Patch:
    """A mode is not told of `Function.apply`, but each call makes one such node."""

    def construct(node: BackwardCFunction) -> None:
        tracer.note_custom_node(node)

    return BackwardCFunction, "__init__", construct


def _broadcast(tracer: Tracer) -> Patch:
    sync: Function = DistributedDataParallel._sync_buffers

    def sync_buffers(wrapper: DistributedDataParallel) -> None:
        buffers = list(wrapper.module.buffers())
        exposed = tracer.before_write(Manner.BROADCAST, buffers)
        sync(wrapper)
        tracer.after_write("broadcast", Manner.BROADCAST, buffers, exposed)

    return DistributedDataParallel, "_sync_buffers", sync_buffers


def _storage_resizing(tracer: Tracer) -> Patch:
    resize = torch.UntypedStorage.resize_

    def resize_(storage: torch.UntypedStorage, size: int) -> object:
        if size == 0:
            tracer.ledger.note_freed(storage._cdata)
        return resize(storage, size)

    return torch.UntypedStorage, "resize_", resize_


def _backward_hooks(tracer: Tracer, name: str) -> Patch:
    original = getattr(nn.Module, name)

    @functools.wraps(original)
    def register(module: nn.Module, *args: object, **kwargs: object) -> object:
        if not is_compiling():
            tracer.origins.hooks[module] = Site()
        return original(module, *args, **kwargs)

    return nn.Module, name, register


def _script_tracers(tracer: Tracer) -> Iterator[Patch]:
    for owner, names in _SCRIPT_TRACERS.items():
        for name in names.split():
            yield owner, name, _unwatched(tracer, getattr(owner, name))


def _unwatched(tracer: Tracer, function: Function) -> Function:
    def call(*args: object, **kwargs: object) -> object:
        with modes.lifted(tracer):
            return function(*args, **kwargs)

    return call


@contextmanager
def _fast_paths_kept(tracer: Tracer) -> Iterator[None]:
    """Hide the mode from those layers' test. TorchScript and the compiler know the function that
    makes it by its identity, so every other reader must still get the original.
    """
    overrides: ModuleType = torch.overrides
    plain = type(overrides)

    class Overrides(ModuleType):
        @property
        def has_torch_function(self) -> Function:
            original: Function = vars(self)["has_torch_function"]
            is_asked_by_layer = sys._getframe(1).f_code in _WITH_FAST_PATH
            return _unwatched(tracer, original) if is_asked_by_layer else original

        @has_torch_function.setter
        def has_torch_function(self, function: Function) -> None:
            vars(self)["has_torch_function"] = function

    overrides.__class__ = Overrides
    try:
        yield
    finally:
        overrides.__class__ = plain
