"""What one call of a torch operation does to autograd.

A call's arguments are numbered in the order given, positional ones first: these are its *slots*.
A slot that holds a list of tensors stands for all of them.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum


class Argument(Enum):
    """An argument that is not a known constant."""

    TENSOR = "tensor"  # or a list or tuple of tensors
    UNKNOWN = "unknown"  # a tensor where only a tensor fits, else some number or option


Constant = bool | int | float | str | None
Given = Argument | Constant


class Certainty(Enum):
    ALWAYS = "always"
    CONTIGUOUS = "contiguous"  # holds for a contiguous argument; a permuted one may be copied
    MAYBE = "maybe"  # depends on shapes, on the back end or on an option that is not known


class Alias(Enum):
    NONE = "none"
    SAME = "same"  # the argument itself
    VIEW = "view"
    VIEW_IF_CONTIGUOUS = "view-if-contiguous"
    SIBLING_VIEW = "sibling-view"  # one of several views, which autograd forbids writing
    MAYBE = "maybe"


class Layout(Enum):
    CONTIGUOUS = "contiguous"
    LIKE_INPUT = "like-input"  # follows the strides of the first tensor argument
    PERMUTED = "permuted"


class Dtype(Enum):
    LIKE_INPUT = "like-input"
    FLOAT = "float"
    INTEGER = "integer"
    BOOL = "bool"
    COMPLEX = "complex"


class Shape(Enum):
    UNKNOWN = "unknown"
    LIKE_INPUT = "like-input"  # that of the first tensor argument
    BROADCAST = "broadcast"  # of all its tensor arguments
    SAME_RANK = "same-rank"
    REDUCED = "reduced"  # over `dim`, as `keepdim` says
    SCALAR = "scalar"


class Returns(Enum):
    TENSOR = "tensor"
    TUPLE = "tuple"  # one tensor for each of `outputs`, flattened if nested
    SEQUENCE = "sequence"  # any number of tensors, each like `outputs[0]`
    OTHER = "other"  # no tensor


@dataclass(frozen=True, slots=True)
class Saved:
    """A tensor kept for backward when any slot in `needs_grad` requires grad."""

    index: int  # into the slots, or into the outputs if `is_output`
    is_output: bool
    needs_grad: tuple[int, ...]
    certainty: Certainty


@dataclass(frozen=True, slots=True)
class Output:
    differentiable: bool
    alias: Alias = Alias.NONE
    alias_of: int = 0
    layout: Layout = Layout.CONTIGUOUS
    dtype: Dtype = Dtype.LIKE_INPUT
    field: str | None = None  # its name in a named tuple
    shape: Shape = Shape.UNKNOWN
    has_base: bool = False  # a view of a tensor that the op made and kept to itself
    # The saves that a backward from this result alone does not reach, as `index` and `is_output`.
    skips: frozenset[tuple[int, bool]] = frozenset()


@dataclass(frozen=True, slots=True)
class Behaviour:
    returns: Returns
    outputs: tuple[Output, ...]
    tensors: tuple[int, ...]  # slots that take a tensor in this call
    tensor_only: tuple[int, ...]  # those of them where a number would be an error
    gradients_to: tuple[int, ...]
    saves: tuple[Saved, ...]  # an in-place op that saves its result saves output 0
    writes: tuple[int, ...]  # slots whose version is bumped
    # When one of these requires grad, the node holds some tensor, if only a private one,
    # so a second backward fails.
    holds_tensors: tuple[int, ...]
    autocasts: bool  # under autocast it saves low-precision casts, not its float32 arguments
    upcasts_on: tuple[str, ...] = ()  # the device types whose autocast runs it in float32
    gpu_saves: tuple[Saved, ...] = ()  # what a CUDA kernel of its own keeps
    # By parameter name. A variadic parameter has its first slot.
    slots: Mapping[str, int] = field(default_factory=dict, compare=False)


@dataclass(frozen=True, slots=True)
class BackwardNodes:
    """The names of the autograd nodes that an operation may make, such as `ReluBackward0`."""

    results: frozenset[str] = frozenset()  # the `grad_fn` of what it returns or overwrites
    inner: frozenset[str] = frozenset()  # those between its arguments and its results

    @property
    def all(self) -> frozenset[str]:
        return self.results | self.inner


@dataclass(frozen=True, slots=True)
class LayerState:
    """A parameter or buffer of a layer."""

    name: str
    is_parameter: bool
    only_if: str | None = None  # the constructor option that must be true for it to exist


@dataclass(frozen=True, slots=True)
class Layer:
    """How to construct an `nn` layer."""

    name: str
    parameters: tuple[str, ...]  # of the constructor, in positional order
    defaults: dict[str, Constant]
    options: tuple[str, ...]  # those that change its behaviour, perhaps with "training"
    state: tuple[LayerState, ...]
    bases: tuple[str, ...]  # class names between it and `Module`, for `isinstance`
    children: dict[str, str]  # the class names of the layers that hold its dotted state
