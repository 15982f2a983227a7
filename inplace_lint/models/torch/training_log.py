"""What a run notes so that its lost gradients can be judged once it is over."""

from dataclasses import dataclass, field

from ...autograd.cuts import Cut
from ...autograd.hazards import Hazard
from ...autograd.tensors import Tensor
from ...guards import Guard
from ...interpreter.values import Instance
from ...moments import Moment


@dataclass(slots=True)
class Step:
    """An optimizer's latest."""

    weights: list[Tensor]
    guard: Guard
    moment: Moment
    given_at: Moment  # when the optimizer took its weights


@dataclass(slots=True)
class TrainingLog:
    # Errors that PyTorch raises, provided that these cuts are as they seem.
    failures: list[tuple[Hazard, tuple[Cut, ...]]] = field(default_factory=list)
    steps: dict[Instance, Step] = field(default_factory=dict)
    copies: list[tuple[Tensor, Tensor]] = field(default_factory=list)  # a parameter, and its cast
    handed_over: set[Instance] = field(default_factory=set)  # to unseen code
