"""The few places where PyTorch acts out of a function mode's sight, or acts on seeing one."""

import functools
import importlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import BackwardCFunction
from torch.compiler import is_dynamo_compiling
from torch.nn.parallel import DistributedDataParallel

from inplace_lint.runtime import blind_spots, modes
from inplace_lint.runtime.iterations import Backward
from inplace_lint.runtime.notes import add_note
from inplace_lint.runtime.sites import Site
from inplace_lint.runtime.tracer import OVERWRITTEN, REPORTED, Tracer
from inplace_lint.runtime.tracing import trace
from inplace_lint.runtime.writes import Function, Manner, tensors_in

_LAYERS_WITH_FAST_PATH = (nn.MultiheadAttention, nn.TransformerEncoderLayer, nn.TransformerEncoder)
_LAYERS_WITH_INPLACE_FLAG = [
    kind
    for kind in nn.Module.__subclasses__()
    if kind.__module__.startswith("torch.nn.") and "inplace" in getattr(kind, "__constants__", ())
]

# `torch.multiprocessing.spawn`, as an attribute, is the function and not its module.
_spawn = importlib.import_module("torch.multiprocessing.spawn")
_run_worker = _spawn._wrap
_run_engine = vars(torch.autograd)["_engine_run_backward"]
_sync_buffers: Function = DistributedDataParallel._sync_buffers
_resize_storage = torch.UntypedStorage.resize_
_saved_tensors = vars(torch._C._FunctionBase)["saved_tensors"]


@contextmanager
def replaced(owner: object, name: str, replacement: object) -> Iterator[None]:
    inherited = name not in vars(owner)
    original = getattr(owner, name)
    setattr(owner, name, replacement)
    try:
        yield
    finally:
        if inherited:
            delattr(owner, name)
        else:
            setattr(owner, name, original)


def run_traced_worker(*arguments: object) -> None:
    """Pickled by name, so a process that `spawn` starts imports the tracer too."""
    with trace():
        _run_worker(*arguments)


class Patches:
    def __init__(self, tracer: Tracer) -> None:
        self._tracer = tracer

    @contextmanager
    def applied(self) -> Iterator[None]:
        def sync_buffers(wrapper: DistributedDataParallel) -> None:
            self._sync_buffers(wrapper)

        def resize_storage(storage: torch.UntypedStorage, size: int) -> object:
            if size == 0:
                self._tracer.ledger.note_freed(storage._cdata)
            return _resize_storage(storage, size)

        with ExitStack() as undo:
            for owner, name, replacement in (
                (torch.autograd, "_engine_run_backward", self._run_backward),
                (BackwardCFunction, "saved_tensors", property(self._saved_tensors)),
                (DistributedDataParallel, "_sync_buffers", sync_buffers),
                (torch.UntypedStorage, "resize_", resize_storage),
                (_spawn, "_wrap", run_traced_worker),
                *(
                    (kind, "__call__", self._call_with_fast_path(kind))
                    for kind in _LAYERS_WITH_FAST_PATH
                ),
                *(
                    (kind, "__init__", self._constructor(kind))
                    for kind in _LAYERS_WITH_INPLACE_FLAG
                ),
            ):
                undo.enter_context(replaced(owner, name, replacement))
            yield

    def _run_backward(self, roots: Any, *args: object, **kwargs: object) -> object:
        tracer = self._tracer
        backward, outer_op = Backward(Site(), roots), tracer.thread.op
        tracer.backwards.append(backward)
        tracer.thread.op = None
        try:
            with ExitStack() as cleanup:
                # A mode is off during the call that it handles, and that would be all of backward,
                # with its hooks, custom Functions and recomputed checkpoints.
                if outer_op is not None and not modes.is_active(tracer):
                    cleanup.enter_context(modes.pushed(tracer))
                return _run_engine(roots, *args, **kwargs)
        except RuntimeError as error:
            notes = getattr(error, "__notes__", ())
            if OVERWRITTEN in str(error) and not any(note.startswith(REPORTED) for note in notes):
                add_note(error, REPORTED + blind_spots.UNTRACED_SAVE)
            raise
        finally:
            tracer.thread.op = outer_op
            tracer.backwards.remove(backward)
            tracer.history.note_backward(backward.site)

    def _saved_tensors(self, context: BackwardCFunction) -> tuple[Tensor | None, ...]:
        """Under hooks a custom Function gets copies, without the class and attributes it saved."""
        thread = self._tracer.thread
        originals: list[Tensor] = []
        outer, thread.unpacked = thread.unpacked, originals
        try:
            copies = _saved_tensors.__get__(context)
        finally:
            thread.unpacked = outer
        if len(originals) != len(tensors_in(copies)):
            return tuple(copies)  # They were saved under someone else's hooks.
        remaining = iter(originals)
        with torch._C.DisableTorchFunction():
            return tuple(
                None if copy is None else _truest(copy, next(remaining)) for copy in copies
            )

    def _sync_buffers(self, wrapper: DistributedDataParallel) -> None:
        tracer = self._tracer
        buffers = list(wrapper.module.buffers())
        exposed = tracer.before_write(Manner.BROADCAST, buffers)
        _sync_buffers(wrapper)
        tracer.after_write("broadcast", Manner.BROADCAST, buffers, exposed)

    def _constructor(self, kind: type[nn.Module]) -> Function:
        """The line to change for an in-place layer is the one that builds it."""
        original, built_at = kind.__init__, self._tracer.built_at

        @functools.wraps(original)
        def construct(layer: nn.Module, *args: object, **kwargs: object) -> None:
            original(layer, *args, **kwargs)
            if not is_dynamo_compiling() and layer.inplace:
                built_at[layer] = Site()

        return construct

    def _call_with_fast_path(self, kind: Any) -> Function:
        """Any mode turns off the transformer's inference path, whose results differ."""
        tracer = self._tracer

        def call(layer: Any, *args: object, **kwargs: object) -> object:
            parent: Any = super(kind, layer)
            if is_dynamo_compiling() or not _is_inferring(tracer, layer, [*args, *kwargs.values()]):
                return parent.__call__(*args, **kwargs)
            with modes.top_lifted():
                return parent.__call__(*args, **kwargs)

        return call


def _is_inferring(tracer: Tracer, layer: nn.Module, inputs: list[object]) -> bool:
    if layer.training or not modes.is_alone(tracer):
        return False
    tensors = [*tensors_in(inputs), *layer.parameters()]
    return not (torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors))


def _truest(copy: Tensor, kept: Tensor) -> Tensor:
    """Of an output only the data was kept, and the copy is the one that has its graph."""
    return kept if kept.requires_grad or not copy.requires_grad else copy
