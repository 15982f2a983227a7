"""Sees every save through autograd's hooks, and every write through a torch function mode.

A dispatch mode would see writes too, but it changes what it watches: foreach ops lose their version
bump, and composite kernels take other paths. Under a function mode the same kernels run.
"""

import sys
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch._C import DisableTorchFunction
from torch.autograd.function import BackwardCFunction
from torch.autograd.graph import Node
from torch.compiler import is_dynamo_compiling
from torch.overrides import TorchFunctionMode

from inplace_lint.runtime import blind_spots, iterations, memory
from inplace_lint.runtime.diagnosis import Diagnosis
from inplace_lint.runtime.ledger import Ledger, Receipt, Saved
from inplace_lint.runtime.notes import add_note
from inplace_lint.runtime.reports import Report
from inplace_lint.runtime.sites import Site, now
from inplace_lint.runtime.tracing import Trace
from inplace_lint.runtime.writes import Function, Manner, op_name, overwritten, tensors_in

OVERWRITTEN = (
    "one of the variables needed for gradient computation has been modified by an inplace operation"
)
DETACHED = "Trying to use a saved tensor that has been detached in-place, i.e. with .detach_()."
REPORTED = "inplace-lint: "

_CUSTOM_FUNCTION_CALL = vars(torch.autograd.Function)["apply"].__func__.__code__
_NO_KEYWORDS: Mapping[str, object] = {}


@dataclass(slots=True)
class _RunningOp:
    name: str
    args: Sequence[object]
    kwargs: Mapping[str, object]
    targets: Sequence[Tensor] = ()
    site: Site | None = None
    """One for all of its saves, which for an RNN layer are hundreds."""

    def reads(self, tensor: Tensor) -> bool:
        for target in self.targets:
            if target is tensor:
                return False
        return any(given is tensor for given in tensors_in([*self.args, *self.kwargs.values()]))


class _PerThread(threading.local):
    op: _RunningOp | None = None
    unpacked: list[Tensor] | None = None
    """While a list, it collects what is unpacked."""
    peeking = False
    """Whether the tracer itself is unpacking, which must report nothing."""


class Tracer(TorchFunctionMode):
    def __init__(self) -> None:
        self.found = Trace()
        self.ledger = Ledger()
        self.history = iterations.History()
        self.backwards: list[iterations.Backward] = []
        """Those in progress. Not per thread: a GPU's nodes run on a thread of their own."""
        self.built_at: WeakKeyDictionary[nn.Module, Site] = WeakKeyDictionary()
        self.thread = _PerThread()

    def __torch_function__(
        self,
        func: Function,
        types: object,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> Any:
        if is_dynamo_compiling():
            return func(*args, **(kwargs or {}))
        if not (self.ledger.intact or torch.is_grad_enabled()):
            # Nothing to save and nothing to spoil, as in an optimizer step that comes on time.
            return func(*args, **kwargs) if kwargs else func(*args)
        kwargs = kwargs or _NO_KEYWORDS
        name = op_name(func)
        if name == "__get__":
            return func(*args, **kwargs)
        thread = self.thread
        outer = thread.op
        op = thread.op = _RunningOp(name, args, kwargs)
        try:
            old_nodes = self._old_nodes(op) if self.ledger.spoiled else None
            started = now() if old_nodes else 0
            if write := overwritten(func, args, kwargs):
                manner, op.targets = write
                exposed = self.before_write(manner, op.targets)
                result = func(*args, **kwargs)
                self.after_write(name, manner, op.targets, exposed)
            else:
                result = func(*args, **kwargs)
            if old_nodes and now() > started:
                iterations.mark_reused(old_nodes)
            return result
        finally:
            thread.op = outer

    def _old_nodes(self, op: _RunningOp) -> list[Node]:
        if not torch.is_grad_enabled():
            return []
        with DisableTorchFunction():
            given = tensors_in([*op.args, *op.kwargs.values()])
            return iterations.nodes_older_than(self.ledger.last_spoiled_at, given)

    def before_write(self, manner: Manner, targets: Sequence[Tensor]) -> list[Saved]:
        if not self.ledger.intact:
            return []
        with DisableTorchFunction():
            return self.ledger.before_write(manner, targets)

    def after_write(
        self, op: str, manner: Manner, targets: Sequence[Tensor], exposed: list[Saved]
    ) -> None:
        if self.ledger.intact:
            with DisableTorchFunction():
                self.ledger.after_write(op, manner, targets, exposed)

    def pack(self, tensor: Tensor) -> Receipt:
        with DisableTorchFunction():
            op, is_input = self._saver_of(tensor, sys._getframe().f_back)
            site = op.site = op.site or Site()
            # As autograd does: keep an input itself, so that `input.data = ...` reaches backward,
            # and only the data of an output, which would otherwise keep its own node alive.
            kept = tensor if is_input or tensor.is_leaf else tensor.detach()
            saved = Saved(
                tensor=kept,
                version=kept._version,
                storage=memory.storage_key(tensor),
                op=op.name,
                site=site,
                role="input" if is_input else "output" if _is_newest(tensor) else "",
                was_leaf=kept.is_leaf,
                required_grad=kept.requires_grad,
            )
            if memory.is_borrowed(tensor) and not _is_weight(tensor):
                saved.fingerprint = memory.fingerprint(tensor)
            if self.ledger.spoiled:
                self.history.note_save(site, tensor)
            return self.ledger.enter(saved)

    def _saver_of(self, tensor: Tensor, caller: FrameType | None) -> tuple[_RunningOp, bool]:
        """The op that is saving a tensor, and whether the tensor is an input that it left alone."""
        if caller is not None and caller.f_code is _CUSTOM_FUNCTION_CALL:
            variables = caller.f_locals
            function = variables["cls"]
            if function.__name__ == "CompiledFunction":
                self.found.add_blind_spot(blind_spots.COMPILED)
            elif function.__name__ == "CheckpointFunction":
                self.found.add_blind_spot(blind_spots.CHECKPOINT)
            op = _RunningOp(function.__name__, variables["args"], _NO_KEYWORDS)
            return op, op.reads(tensor) and type(tensor.grad_fn) is not function._backward_cls
        if running := self.thread.op:
            return running, running.reads(tensor)
        return _RunningOp("", (), _NO_KEYWORDS), False

    def unpack(self, receipt: Receipt) -> Tensor:
        saved = receipt.saved
        with DisableTorchFunction():
            # Hooks switch PyTorch's own check off, so this is the only one.
            if saved.has_new_version():
                raise self._error(saved)
            if saved.tensor.requires_grad != saved.required_grad:
                self._check_detached(saved)
            if saved.fingerprint is not None and not self.thread.peeking:
                self._warn_of_new_values(saved)
        if self.thread.unpacked is not None:
            self.thread.unpacked.append(saved.tensor)
        return saved.tensor

    def _error(self, saved: Saved) -> RuntimeError:
        tensor = saved.tensor
        shape = "" if tensor.is_nested else f" {list(tensor.shape)}"
        error = RuntimeError(
            f"{OVERWRITTEN}: [{tensor.type()}{shape}] is at version {tensor._version}; "
            f"expected version {saved.version} instead."
        )
        if not self.thread.peeking and (report := self._report(saved, silent=False)):
            add_note(error, f"{REPORTED}{report.code} {report.headline}")
        return error

    def _check_detached(self, saved: Saved) -> None:
        """Under hooks a tensor comes back in the graph as it was saved, whatever happened since."""
        node = torch._C._current_autograd_node()
        is_custom = isinstance(node, BackwardCFunction) or (node and "CppNode" in node.name())
        if not (saved.was_leaf or is_custom):
            raise RuntimeError(DETACHED)
        if torch.is_grad_enabled():
            self.found.add_blind_spot(blind_spots.REQUIRES_GRAD_CHANGED)

    def _warn_of_new_values(self, saved: Saved) -> None:
        if saved.has_new_values() and not self._is_ignored_by_backward(saved):
            self._report(saved, silent=True)

    def _is_ignored_by_backward(self, saved: Saved) -> bool:
        """A few nodes unpack more than they use."""
        node = torch._C._current_autograd_node()
        if node is None:
            return False
        unused = []
        if "BatchNorm" in node.name() and getattr(node, "_saved_training", False):
            unused += ["_saved_running_mean", "_saved_running_var"]
        if any(kind in node.name() for kind in ("Convolution", "NormBackward")):
            unused += ["_saved_bias"]
            if node.next_functions[0][0] is None:  # Only the input's gradient reads the weight.
                unused += ["_saved_weight"]
        self.thread.peeking = True
        try:
            tensors = tensors_in(getattr(node, name, None) for name in unused)
        except RuntimeError:
            return False  # One of them is overwritten, and backward is about to say so.
        finally:
            self.thread.peeking = False
        return any(tensor.data_ptr() == saved.tensor.data_ptr() for tensor in tensors)

    def _report(self, saved: Saved, *, silent: bool) -> Report | None:
        write = saved.hidden_write if silent else saved.write
        node = torch._C._current_autograd_node()
        backward = self.backwards[0] if self.backwards else None

        def describe() -> Report:
            leftover = None
            if write is not None and backward is not None:
                leftover = self.history.leftover(saved.site, write, backward, node)
            layer = write.site.module() if write else None
            return Diagnosis(
                saved=saved,
                write=write,
                silent=silent,
                node=node,
                needed_at=None if backward is None else backward.site,
                layer_built_at=None if layer is None else self.built_at.get(layer),
                leftover=leftover,
            ).report()

        try:
            # One step changes every layer, and one report says it.
            places = (write.site.place(),) if write else (None, saved.site.place())
            cause = (silent, *places) if silent else (*places, saved.site.place(), saved.op)
            return self.found.add_report(cause, describe)
        except Exception as failure:  # The program's own outcome matters more than our account.
            self.found.add_blind_spot(f"could not describe an overwritten tensor: {failure!r}")
            return None


def _is_weight(tensor: Tensor) -> bool:
    return isinstance(tensor, nn.Parameter) or isinstance(tensor._base, nn.Parameter)


def _is_newest(tensor: Tensor) -> bool:
    node = tensor.grad_fn
    return node is not None and node._sequence_nr() == now() - 1
