"""Turns a changed tensor, its save and its write into a rule and a report."""

import gc
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from torch import nn
from torch.autograd.graph import Node

from inplace_lint.excerpts import Excerpt
from inplace_lint.rules.catalogue import RULES
from inplace_lint.runtime import memory
from inplace_lint.runtime.iterations import Leftover
from inplace_lint.runtime.ledger import Saved
from inplace_lint.runtime.reports import Place, Report
from inplace_lint.runtime.sites import Call, Site
from inplace_lint.runtime.writes import Manner, Write

MOST_CALLS_SHOWN = 12

ADVICE = {
    "IPL101": "use `inplace=False`",
    "IPL102": "compute out of place: `a = a + b` for `a += b`",
    "IPL103": "assign into a `.clone()`, or build the result with `torch.where` or `torch.stack`",
    "IPL104": "use the out-of-place form and bind its result, or write to a `.clone()`",
    "IPL201": "run the forward again after the step, or take every gradient before any step,\n"
    "with `backward(inputs=...)` so that one loss does not leak into another network",
    "IPL202": "move the write after the backward; for a buffer, the forward can use a `.clone()`",
    "IPL301": "detach the state on its way into the next iteration: `state = state.detach()`;\n"
    "then no `retain_graph=True` is needed",
    "IPL302": "`.detach()` the old value if it is meant as a constant; otherwise compute it, or\n"
    "reset its accumulator or list, in each iteration",
    "IPL401": "pass `broadcast_buffers=False` to DistributedDataParallel, or make both passes\n"
    "inside one call of it",
    "IPL501": "compute out of place, or move the write after the backward",
}
UNSEEN_WRITE = (
    "the write was made where the tracer cannot see: in TorchScript, compiled code, an extension, "
    "another thread, autograd's own update of `.grad`, or after tracing ended"
)


@dataclass(frozen=True)
class Diagnosis:
    saved: Saved
    write: Write | None
    silent: bool
    node: Node | None
    needed_at: Site | None
    layer_built_at: Site | None
    leftover: Leftover | None

    def report(self) -> Report:
        code = self._code()
        advice = f"{self._advice(code)}\nsee `inplace-lint rule {code}` ({RULES[code].name})"
        return Report(
            code=code,
            headline=self._headline(),
            saved=self.saved.site.place(),
            written=self._written_at.place() if self._written_at else None,
            carried=self._carried_at,
            excerpts=tuple(self._excerpts()),
            notes=tuple(self._notes()),
            advice=advice,
        )

    @cached_property
    def _step(self) -> Site | None:
        return self.write.site.optimizer_caller() if self.write else None

    @cached_property
    def _written_at(self) -> Site | None:
        return self._step or (self.write.site if self.write else None)

    @cached_property
    def _reused_at(self) -> Site | None:
        return self.leftover.reused_at if self.leftover else None

    @cached_property
    def _carried_at(self) -> Place | None:
        """The line of the loop that hands the old graph on, which is where to detach."""
        if self._reused_at is None or self.needed_at is None:
            return None
        return self._reused_at.parting_from(self.needed_at)

    @cached_property
    def _state_name(self) -> str | None:
        """Such as "parameter `fc.weight` of Net", if the tensor is one or a view of one."""
        root = self.saved.site.root_module()
        names = list(self._names_in(root)) if root is not None else []
        if not names:
            modules = (item for item in gc.get_objects() if issubclass(type(item), nn.Module))
            names = [name for module in modules for name in self._names_in(module)]
        if names:
            return max(names, key=lambda name: name.count("."))
        tensor = self.saved.tensor
        return "a parameter" if nn.Parameter in (type(tensor), type(tensor._base)) else None

    def _names_in(self, module: nn.Module) -> Iterator[str]:
        if "_modules" not in vars(module):  # Not yet constructed.
            return
        for kind, (name, tensor) in chain(
            (("parameter", item) for item in module.named_parameters()),
            (("buffer", item) for item in module.named_buffers()),
        ):
            same_storage = memory.storage_key(tensor) == self.saved.storage
            if same_storage and memory.may_overlap(tensor, self.saved.tensor):
                yield f"{kind} `{name}` of {type(module).__name__}"

    def _code(self) -> str:
        write = self.write
        if self.silent:
            return "IPL501"
        if write and write.manner is Manner.BROADCAST:
            return "IPL401"
        if self.leftover:
            return "IPL301" if self.leftover.is_recurrent_state else "IPL302"
        if self._step:
            return "IPL201"
        if self._state_name:
            return "IPL202"
        if write and write.manner is Manner.INPLACE_FLAG:
            return "IPL101"
        if write and write.manner is Manner.INDEX_ASSIGNMENT:
            return "IPL103"
        return "IPL102" if self._is_augmented_assignment() else "IPL104"

    def _is_augmented_assignment(self) -> bool:
        # PyTorch presents `a += b` as `a.add_(b)`; only the bytecode tells them apart.
        return self.write is not None and any(map(Call.is_operator, self.write.site.calls()[:1]))

    def _advice(self, code: str) -> str:
        if self.write is None:
            return "give the saving op a `.clone()` of the tensor, or copy it before the write"
        if code == "IPL501" and self.write.manner is Manner.BROADCAST:
            return ADVICE["IPL401"]
        if code == "IPL501" and self.leftover:
            return ADVICE["IPL301" if self.leftover.is_recurrent_state else "IPL302"]
        if code == "IPL101" and self.layer_built_at:
            return f"{ADVICE[code]} where the layer is built{_at(self.layer_built_at)}"
        return ADVICE[code]

    def _writer(self) -> str:
        write = self.write
        if write is None:
            return "a write to memory shared with NumPy" if self.silent else "an unseen write"
        if self._step:
            return f"{'a fused' if write.manner is Manner.FUSED_STEP else 'the'} optimizer step"
        if self._is_augmented_assignment():
            return "an augmented assignment" + (" through `.data`" if self.silent else "")
        match write.manner:
            case Manner.BROADCAST:
                return "DDP's buffer broadcast"
            case Manner.NUMPY:
                return "a write to the NumPy array made"
            case Manner.DATA_ASSIGNMENT:
                return "an assignment to `.data`"
            case Manner.INPLACE_FLAG:
                return f"`{write.op}` with `inplace=True`"
            case Manner.INDEX_ASSIGNMENT:
                return "an index assignment" + (" through `.data`" if self.silent else "")
            case _:
                return f"`{write.op}`" + (" through `.data`" if self.silent else "")

    def _saver(self) -> str:
        name = self.saved.op or (self.node.name() if self.node else "")
        return f"`{name}`" if name else "an op"

    def _headline(self) -> str:
        role = self.saved.role
        if self._state_name:
            what = f"{self._state_name}, which"
        else:
            what = f"{'an input' if role == 'input' else 'the output' if role else 'a tensor'} that"
        text = (
            f"{self._writer()}{_at(self._written_at)} overwrote {what} "
            f"{self._saver()} saved{_at(self.saved.site)}"
        )
        if self.leftover:
            text += " in an earlier iteration"
        return text + ("; PyTorch raises nothing, and the gradient is wrong" if self.silent else "")

    def _excerpts(self) -> Iterator[Excerpt]:
        write = self.write
        if self._carried_at:
            yield self._carried_at.excerpt("the old graph comes in here, with no `detach`")
        if write and self._written_at:
            verb = "shared with NumPy" if write.manner is Manner.NUMPY else "overwritten"
            yield from _excerpts_of(self._written_at, f"{verb} here{_inside(write.site)}")
        yield from _excerpts_of(
            self.saved.site, f"saved here by {self._saver()}{_inside(self.saved.site)}"
        )
        if self.layer_built_at:
            yield from _excerpts_of(self.layer_built_at, "the in-place layer is built here")

    def _notes(self) -> Iterator[str]:
        tensor = self.saved.tensor
        shape = "a nested shape" if tensor.is_nested else f"shape {list(tensor.shape)}"
        needed_by = f"{self.node.name()} needs it" if self.node else "it is needed"
        if self.needed_at:
            needed_by += f" in the backward{_at(self.needed_at)}"
        yield f"the tensor has {shape}, {tensor.dtype}, on {tensor.device}; {needed_by}"
        if self.leftover:
            yield "the graph is from an earlier iteration; a missing `detach` lets backward in"
        if self.write is None and not self.silent:
            yield UNSEEN_WRITE
        if self._reused_at and len(self._reused_at.calls()) > 1:
            yield _call_stack("the old graph's use", self._reused_at)
        if self.write:
            yield _call_stack("the write", self.write.site)


def _at(site: Site | None) -> str:
    place = site.place() if site else None
    return f" at {place}" if place else ""


def _inside(site: Site) -> str:
    path = site.module_path()
    if path == site.module_class:
        return f", in {path}" if path else ""
    return f", in {path} ({site.module_class})"


def _excerpts_of(site: Site, label: str) -> Iterator[Excerpt]:
    place, own_place = site.place(), site.own_place()
    if place:
        yield place.excerpt(label)
    if own_place and own_place != place:
        yield own_place.excerpt(f"this call leads to {place}")


def _call_stack(title: str, site: Site) -> str:
    places = [call.place() for call in site.calls()]
    lines = [f"  {place} in {place.function}" for place in places[:MOST_CALLS_SHOWN]]
    if len(places) > MOST_CALLS_SHOWN:
        lines.append(f"  and {len(places) - MOST_CALLS_SHOWN} more")
    return "\n".join([f"call stack of {title}, innermost first:", *lines])
