"""Sees every op through a torch function mode: the nodes that it makes, and what it overwrites.

A dispatch mode would see writes too, but it changes what it watches: foreach ops lose their version
bump, and composite kernels take other paths. Under a function mode the same kernels run.
"""

import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor
from torch._C import DisableTorchFunction
from torch.overrides import TorchFunctionMode

from inplace_lint.runtime import blind_spots, memory, modes
from inplace_lint.runtime.compiler import is_compiling
from inplace_lint.runtime.failures import Investigator
from inplace_lint.runtime.graph import Node, Operation, Record, Recorder, base_of
from inplace_lint.runtime.iterations import Backward, History
from inplace_lint.runtime.ledger import Ledger, Receipt, Saved
from inplace_lint.runtime.origins import Origins
from inplace_lint.runtime.sites import Site, now
from inplace_lint.runtime.traces import Trace, open_traces
from inplace_lint.runtime.writes import Function, Manner, op_name, overwritten, tensors_in

_NO_KEYWORDS: Mapping[str, object] = {}
_SET_REQUIRES_GRAD = (Tensor.requires_grad_, vars(torch._C._TensorBase)["requires_grad"].__set__)


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.op = ""
        """The name of the op that is running."""
        self.hooks = 0
        """How many saved-tensor hooks the program has set."""
        self.custom_nodes: list[tuple[weakref.ref[Node], Operation, bool]] = []
        """Of custom Functions, which save only once their `forward` has returned."""


class Tracer(TorchFunctionMode):
    def __init__(self) -> None:
        self.found = Trace()
        self.ledger = Ledger()
        self.origins = Origins()
        self.history = History()
        self.thread = _PerThread()
        self._recorder = Recorder(self.ledger, self._enter_node)
        self._investigator = Investigator(self.ledger, self.origins, self.history)
        self._backwards: list[Backward] = []
        """Those in progress. Not per thread: a GPU's nodes run on a thread of their own."""

    def __torch_function__(
        self,
        func: Function,
        types: object,
        args: Sequence[object] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> Any:
        if is_compiling():
            return func(*args, **(kwargs or {}))
        thread = self.thread
        if thread.custom_nodes:
            self._record_custom_nodes()
        kwargs = kwargs or _NO_KEYWORDS
        if not (self.ledger.intact or torch.is_grad_enabled()):
            # Nothing to save and nothing to spoil, as in an optimizer step that comes on time.
            result = func(*args, **kwargs) if kwargs else func(*args)
            if kwargs.get("requires_grad") or func in _SET_REQUIRES_GRAD:
                self._note_leaf(args, result)
            return result
        name = op_name(func)
        if name == "__get__":
            return func(*args, **kwargs)
        manner, targets = overwritten(func, args, kwargs) or (None, ())
        exposed = self.before_write(manner, targets) if manner else []
        started, outer, thread.op = now(), thread.op, name
        try:
            result = func(*args, **kwargs)
        except RuntimeError as error:
            with self._describing():
                operands = tensors_in([*args, *kwargs.values()])
                self._investigator.op_failed(self.found, error, name, manner, targets or operands)
            raise
        finally:
            thread.op = outer
        if now() != started:
            arguments = [*args, *kwargs.values()] if kwargs else args
            self._record(Operation(name, Site(), started, arguments, targets), result)
        elif kwargs.get("requires_grad") or func in _SET_REQUIRES_GRAD:
            self._note_leaf(args, result)
        if manner:
            self.after_write(name, manner, targets, exposed)
        return result

    def _note_leaf(self, args: Sequence[object], result: object) -> None:
        for tensor in tensors_in([result, *args[:1]])[:1]:
            self.origins.add_leaf(tensor)

    def _can_read_graph(self) -> bool:
        """Export, the compiler and the program's own dispatch modes would see the tracer's ops."""
        if torch._C._are_functorch_transforms_active():
            self.found.add_blind_spot(blind_spots.TRANSFORM)
            return False
        return not torch._C._len_torch_dispatch_stack()

    def _record(self, operation: Operation, result: object) -> None:
        if not self._can_read_graph():
            return
        with DisableTorchFunction():
            made = [result] if isinstance(result, Tensor) else tensors_in([result])
            nodes = [tensor.grad_fn for tensor in made]
            if operation.targets:  # A write to a view makes a node for its base.
                nodes += [base_of(target).grad_fn for target in operation.targets]
            self._recorder.record(operation, nodes, self.thread.hooks > 0)
            if len(made) > 1 and made[0]._base is not None:
                self._recorder.record_views(operation, made[0])

    def note_custom_node(self, node: Node) -> None:
        name = type(node).__name__.removesuffix("Backward")
        if name == "CompiledFunction":
            self.found.add_blind_spot(blind_spots.COMPILED)
        if torch.is_grad_enabled() and modes.is_active(self) and self._can_read_graph():
            # Asking a node that is being built for its number crashes early releases.
            operation = Operation(name, Site(), now() - 1)
            self.thread.custom_nodes.append((weakref.ref(node), operation, self.thread.hooks > 0))

    def _record_custom_nodes(self) -> None:
        # A Function's `forward` runs with forward-mode gradients off, whatever else it sets.
        if torch._C._is_fwd_grad_enabled() and self._can_read_graph():
            finished, self.thread.custom_nodes = self.thread.custom_nodes, []
            with DisableTorchFunction():
                for node, operation, is_hooked in finished:
                    self._recorder.record(operation, [node()], is_hooked)

    def before_write(self, manner: Manner, targets: Sequence[Tensor]) -> list[Saved]:
        with DisableTorchFunction():
            if torch.is_grad_enabled() and self._can_read_graph():
                self._recorder.record_unseen(targets)
            return self.ledger.before_write(manner, targets) if self.ledger.intact else []

    def after_write(
        self, op: str, manner: Manner, targets: Sequence[Tensor], exposed: list[Saved]
    ) -> None:
        if self.ledger.intact:
            with DisableTorchFunction():
                self.ledger.after_write(op, manner, targets, exposed)

    def count_hooks(self, change: int) -> None:
        self._recorder.has_met_hooks = True
        self.thread.hooks = max(0, self.thread.hooks + change)

    def note_packed(self, tensor: Tensor) -> Receipt | None:
        with DisableTorchFunction():
            if not memory.has_plain_memory(tensor) or torch._C._is_tracing():
                return None
            saved = Saved.of_counter(tensor, self.thread.op, Site(), "")
            saved.is_hooked = True
            return self.ledger.enter(saved)

    def note_unpacked(self, saved: Saved, tensor: Tensor) -> None:
        """A hook that keeps a copy gives back a tensor that the write never reached."""
        if saved.write and saved.fingerprint:
            with self._describing():
                is_written = tensor._version > saved.version
                if is_written and memory.fingerprint(tensor) not in (None, saved.fingerprint):
                    self._investigator.values_changed(self.found, saved, self._backwards)

    def run_backward(
        self,
        engine: Function,
        roots: Sequence[object],
        gradients: object,
        retains: bool,
        creates_graph: bool,
        inputs: Sequence[object] = (),
        *args: object,
        **kwargs: object,
    ) -> object:
        for trace in open_traces:
            trace.note_backward()
        backward = Backward(Site(), roots, inputs or (), retains)
        self._backwards.append(backward)
        try:
            with ExitStack() as cleanup:
                # A mode is off during the call that it handles, and that would be all of backward,
                # with its hooks, custom Functions and recomputed checkpoints.
                if self.thread.op and not modes.is_active(self):
                    cleanup.enter_context(modes.pushed(self))
                return engine(roots, gradients, retains, creates_graph, inputs, *args, **kwargs)
        except RuntimeError as error:
            with self._describing():
                self._investigator.backward_failed(self.found, error, backward)
            raise
        finally:
            self._backwards.remove(backward)
            self.history.add(backward.site)

    def _enter_node(self, record: Record) -> None:
        """Backward is about to run a node that holds tensors, and then perhaps to free them."""
        if not self._backwards:
            return
        backward, is_doomed = self._backwards[-1], False
        backward.running, backward.suspects = record, []
        with DisableTorchFunction():
            for receipt in record.receipts:
                saved = receipt.saved
                if not saved.has_new_version():
                    if saved.fingerprint is not None:
                        self._check_values(saved)
                elif saved.layout:
                    backward.suspects.append(saved)
                else:
                    is_doomed = True
        if not (backward.retains or is_doomed or record.freed_by):
            record.freed_by, record.receipts = backward.site, ()

    def _check_values(self, saved: Saved) -> None:
        if saved.has_new_values():
            with self._describing():
                self._investigator.values_changed(self.found, saved, self._backwards)

    @contextmanager
    def _describing(self) -> Iterator[None]:
        """The program's own outcome matters more than our account of it."""
        try:
            with DisableTorchFunction():
                yield
        except Exception as failure:
            self.found.add_blind_spot(f"could not describe an overwritten tensor: {failure!r}")
