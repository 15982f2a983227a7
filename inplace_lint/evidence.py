"""What the analysis knows about a finding that planning its fix needs. Places may be in any file.

A line runs many times, with different tensors. Each fact here holds for every time that it ran.
"""

from dataclasses import dataclass
from enum import IntEnum

from .places import Place

Calls = tuple[Place, ...]  # a place, then the calls that led there, innermost first


class Inflow(IntEnum):
    """The gradient that would flow back into the values that a write takes in."""

    NONE = 0
    OWN = 1  # they are computed from the written leaf alone
    UNKNOWN = 2
    OTHER = 3


@dataclass(frozen=True, slots=True)
class Operation:
    """An op or a layer that made, read or wrote the tensor of an `Overwrite`."""

    name: str  # in the op table
    calls: Calls
    is_new: bool  # its result was new memory


@dataclass(frozen=True, slots=True)
class Overwrite:
    """A statement or call that writes; for a layer, its call."""

    place: Place
    names: frozenset[str]  # the writing function's variables that were seen to be the tensor
    is_shared: bool  # a caller, container, closure, attribute or view may see the write too
    is_view: bool
    is_an_option: bool  # such as `inplace=True`
    may_be_saved_unseen: bool  # by the code that computed it, which was not followed
    is_inside_a_stack: bool  # nothing but the same call's next layer got the tensor
    is_untracked: bool  # the tensor needs grad, and grad mode is off
    is_tensor: bool  # never a number, as a total may be at first
    keeps_dtype: bool  # the out-of-place form gives the same dtype
    inflow: Inflow
    is_leaf: bool
    must_stay_a_leaf: bool  # its `.grad` is read, or an optimizer has it
    is_parameter: bool
    is_in_constructor: bool


@dataclass(frozen=True, slots=True)
class Carrier:
    """An assignment, or a call such as `append`, that keeps a graph for a later iteration."""

    target: Place
    calls: Calls
    # "tensor", "tuple", "list" or "dict", nested as in "list of tuple of tensor", with "optional "
    # where a level may be None or a number. "object" for the user's classes, "" if not known.
    shape: str
    container_shape: str  # of the list or dict, if the target is an item
    is_rebound_within_step: bool  # the state also passes between the calls of one step


@dataclass(frozen=True, slots=True)
class Evidence:
    # The inplace=True call, writing statement, carrying assignment's target or DDP call.
    culprit: Place
    write: Overwrite | None = None
    other_uses: tuple[Overwrite, ...] = ()  # of the layer that wrote
    operations: tuple[Operation, ...] = ()
    save: Place | None = None  # the expression that saved the tensor or made the forbidden view
    # The operands and results through which ops saved what the write spoils. Empty unless they
    # account for every such save and are always tensors.
    saved: tuple[Place, ...] = ()
    savers: tuple[Calls, ...] = ()  # all the ops whose saves it spoils
    is_rescaling: bool = False  # the write scales a result where autograd cannot see it
    carriers: tuple[Carrier, ...] = ()  # the culprit, then the other members of the same state
    is_hoisted: bool = False  # the old graph was made before the loop
    is_trained_anyway: bool = False  # a fresh graph reaches every parameter that the old one does
    spans_a_step: bool = False  # a step lies between the two backwards
    culprit_calls: Calls = ()
    save_calls: Calls = ()
    backward_calls: Calls = ()
    freed_by: Place | None = None  # the earlier backward
