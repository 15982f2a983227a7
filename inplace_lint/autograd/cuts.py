"""Where a value leaves the graph, so that no gradient can come back through it."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, NamedTuple

from .. import budgets
from ..guards import Guard
from ..moments import Moment

if TYPE_CHECKING:
    from .tensors import Node


class CutKind(Enum):
    """Those that are less often meant come first."""

    CONVERTED = "converted"  # into a number, an array or a new tensor
    HIDDEN = "hidden"  # stored through another tensor's `.data`, or loaded into a module
    CHECKPOINT = "checkpoint"  # a reentrant one, of inputs that need no grad
    DETACHED = "detached"
    NO_GRAD = "no_grad"
    DISCRETE = "discrete"  # by an op that has no gradient
    NOT_RECORDED = "gradient"  # by `autograd.grad` without `create_graph`
    FROZEN = "frozen"

    @property
    def is_accident(self) -> bool:
        """Whether nobody would stop a gradient this way on purpose."""
        return self in (CutKind.CONVERTED, CutKind.HIDDEN, CutKind.CHECKPOINT)


@dataclass(frozen=True, slots=True)
class Cut:
    kind: CutKind
    moment: Moment
    guard: Guard
    behind: "tuple[Node, ...]" = ()  # the graph that was cut off
    is_inferred: bool = False  # the code that ran without grad was not followed


class Lineage(NamedTuple):
    """What a value was computed from, besides its graph."""

    is_seen: bool = False  # every source was followed, so it has no graph but the one on record
    cuts: tuple[Cut, ...] = ()


UNSEEN, SEEN = Lineage(), Lineage(True)
_KINDS = tuple(CutKind)


def joined(lineages: Iterable[Lineage]) -> Lineage:
    is_seen, first, others = True, UNSEEN, SEEN.cuts
    for each in lineages:
        is_seen = is_seen and each.is_seen
        if each.cuts and each.cuts is not first.cuts:
            first, others = (first, (*others, *each.cuts)) if first.cuts else (each, others)
    if not first.cuts:
        return SEEN if is_seen else UNSEEN
    if not others:
        return first if first.is_seen == is_seen else Lineage(is_seen, first.cuts)
    cuts = list({id(cut): cut for cut in (*first.cuts, *others)}.values())
    cuts.sort(key=lambda cut: _KINDS.index(cut.kind))
    # Whether a layer is frozen is the hardest to be sure of, so that is never forgotten.
    return Lineage(is_seen, (*cuts[:-1][: budgets.CUTS], cuts[-1]))
