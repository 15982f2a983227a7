"""What can go wrong, before it is worded as a finding."""

from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING

from ..guards import Guard
from ..moments import Moment
from .cuts import Cut
from .tensors import Node, Restriction, Save, Write

if TYPE_CHECKING:
    from .backward import Backward


class HazardKind(Enum):
    OVERWRITTEN = "a saved tensor is overwritten"
    SILENT = "a saved tensor is overwritten, and autograd does not notice"
    RESCALED = "a result is scaled without its gradient"
    FREED = "a backward goes through a freed graph"
    LEAF = "a leaf that requires grad is written"
    RESTRICTED = "a view that may not be written is written"
    OUT_ARGUMENT = "`out=` is used where gradients are needed"
    NO_GRAPH = "a backward starts from a value with no graph"
    CONSTANT_INPUT = "a gradient is asked for of a tensor that needs none"
    UNTRAINED = "a cut keeps every gradient from a weight that an optimizer holds"
    REPLACED = "a weight is made after the optimizer that should hold it"
    UNREGISTERED = "a module holds a copy of a parameter, which no optimizer gets"
    CONSTANT_WEIGHTS = "an optimizer holds only tensors that need no grad"
    NOT_A_LEAF = "an optimizer is given a computed tensor"


@dataclass(slots=True, eq=False)
class Hazard:
    kind: HazardKind
    guard: Guard
    write: Write | None = None
    node: Node | None = None  # the op whose backward fails
    save: Save | None = None
    backward: "Backward | None" = None
    freed_by: "Backward | None" = None
    restriction: Restriction | None = None
    cut: Cut | None = None
    made: Moment | None = None  # of a tensor that is not trained
    step: Moment | None = None  # where its optimizer steps, or is given its weights
