"""Tensors as autograd sees them: shared memory, its writes, and the graph."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING

from ..guards import FALSE, TRUE, Guard
from ..interpreter.values import LibraryValue, Value
from ..moments import Moment
from ..syntax import nodes
from .cuts import UNSEEN, Lineage
from .data_types import DataType, Device
from .geometry import Geometry

if TYPE_CHECKING:
    from .backward import Backward

_UNKNOWN_SHAPE = Geometry()


class Role(Enum):
    ACTIVATION = "tensor"
    PARAMETER = "parameter"
    BUFFER = "buffer"


class WriteKind(Enum):
    OPTION = "inplace=True"
    AUGMENTED = "augmented assignment"
    INDEX = "index assignment"
    CALL = "writing call"
    STEP = "optimizer step"
    BROADCAST = "buffer broadcast"


@dataclass(slots=True, eq=False)
class Write:
    storage: "Storage"
    guard: Guard
    moment: Moment
    kind: WriteKind
    operation: str
    # Where it was asked for, if elsewhere: the constructor of a layer or of a DDP wrapper.
    chosen_at: Moment | None = None
    is_hidden: bool = False  # it changes the values without raising the version
    in_graph: bool = False
    # For `inplace=True`: the variables that hold its input, each with the call that led here.
    held_by: Sequence[tuple[nodes.Node, str]] = ()
    is_tracked: bool = False  # gradients are on, and autograd sees it
    made_by: "Node | None" = None  # the op that gave the tensor its values
    is_on_view: bool = False
    is_scaling: bool = False  # by a number
    # The writing function's variables that are this tensor; None if they were not looked for.
    names: tuple[str, ...] | None = None
    is_shared: bool = True  # something else can see the memory too
    # A step writes only a parameter that has a gradient after this many events.
    needs_gradient: "tuple[History, int] | None" = None


@dataclass(slots=True, eq=False)
class UnseenUse:
    """Something that may have saved a tensor, though no save is on record."""

    risk: str  # a sentence in which "{}" stands for the operation
    operation: str
    moment: Moment


@dataclass(slots=True, eq=False)
class Storage:
    """Memory with one version counter."""

    is_tensor: bool = True  # false while it could be a number or an array
    is_foreign: bool = False  # made by code that we cannot see, which may have saved it
    role: Role = Role.ACTIVATION
    name: str = ""
    saves: "list[tuple[Node, Save]]" = field(default_factory=list)
    unseen_use: "UnseenUse | None" = None  # the first
    writes: list[Write] = field(default_factory=list)
    # After a cast or a reshape that may not have copied: whose memory it is, and when. Its saves
    # and its writes are theirs too.
    sources: "tuple[tuple[Guard, Tensor], ...]" = ()
    has_base: Guard = FALSE  # the op that made it returned a view of it

    def memories(self) -> "list[tuple[Guard, Storage]]":
        """This one, and those that it may be."""
        if not self.sources:
            return [(TRUE, self)]
        return [(TRUE, self), *((guard, each.storage) for guard, each in self.sources)]

    def shares_with(self, source: "Storage") -> Guard:
        if source is self:
            return TRUE
        return next((guard for guard, each in self.sources if each.storage is source), FALSE)

    def may_overlap(self, other: "Storage") -> bool:
        if other is self or not (self.sources or other.sources):
            return other is self
        ours = {self, *(each.storage for _, each in self.sources)}
        return other in ours or any(each.storage in ours for _, each in other.sources)


@dataclass(slots=True, eq=False)
class Save:
    storage: Storage
    version: int
    guard: Guard
    part: str  # what it is to the op: "output", "input", "weight"
    is_unchecked: bool = False  # under saved-tensor hooks, which switch the version check off
    # The first write that cannot reach it, because backward computes the tensor again.
    until: int | None = None


@dataclass(slots=True, eq=False)
class Node:
    moment: Moment
    operation: str
    edges: "list[tuple[Guard, Node]]"
    saves: list[Save]
    holds_tensors: Guard = FALSE
    kind: str = ""  # the operation's name in the op table
    is_spent: bool = False  # a backward has freed it, or all that it comes from, as for a metric
    leaf: "History | None" = None  # whose gradient it accumulates
    freed_by: "tuple[Backward, ...]" = ()


@dataclass(slots=True, eq=False)
class History:
    """A tensor's place in the graph. A base and its views share one."""

    nodes: list[Node]  # the last is current; a write adds one
    needs_grad: Guard = FALSE
    is_computed: Guard = FALSE  # not a leaf
    # In order: a backward that may reach it, or `.grad` being set or cleared under a guard.
    gradient_events: "list[Backward | tuple[Guard, bool]] | None" = None
    lineage: Lineage = UNSEEN

    def note_gradient(self, event: "Backward | tuple[Guard, bool]") -> None:
        if self.gradient_events is None:
            self.gradient_events = []
        self.gradient_events.append(event)


@dataclass(slots=True, eq=False)
class Restriction:
    """Why autograd forbids writing a view."""

    source: str
    moment: Moment
    version: int
    guard: Guard = TRUE


@dataclass(slots=True, eq=False)
class Tensor(LibraryValue):
    storage: Storage
    history: History
    geometry: Geometry = _UNKNOWN_SHAPE
    dtype: DataType = field(default_factory=DataType)
    device: Device = field(default_factory=Device)
    is_view: bool = False
    restriction: Restriction | None = None
    hides: "Tensor | None" = None  # the tensor whose `.data` or array this is
    attributes: dict[str, Value] | None = None

    def view(self, geometry: Geometry) -> "Tensor":
        return Tensor(
            self.storage, self.history, geometry, self.dtype, self.device, True, self.restriction,
            self.hides,
        )  # fmt: skip

    def detached(self) -> "Tensor":
        tensor = self.view(self.geometry)
        tensor.history, tensor.is_view, tensor.restriction = History([]), False, None
        return tensor

    @property
    def lineage(self) -> Lineage:
        known = self.history.lineage
        if self.dtype.is_float is False or self.storage.role is Role.BUFFER:
            return Lineage(True, known.cuts)
        return known

    def like(self, other: "Tensor") -> "Tensor":
        """Takes on another's geometry, dtype and device."""
        self.geometry, self.dtype, self.device = other.geometry, other.dtype, other.device
        return self


def new_tensor(dtype: DataType | None = None) -> Tensor:
    return Tensor(Storage(), History([]), dtype=dtype or DataType())
