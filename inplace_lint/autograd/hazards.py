"""What can go wrong, before it is worded as a finding."""

from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING

from ..guards import Guard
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
