"""A line that could have caused the error, with all that is known of it."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from ..findings import Finding, Step, Use
from ..places import Place
from ..rules.accounts import Account
from . import operations
from .code import Node, Scope, last_name
from .origins import Kind, Origin


class Clue(NamedTuple):
    """Weights add up, roughly as the logarithms of odds do."""

    weight: float
    text: str = ""  # for the user, who is shown those that count in a suspect's favour
    save: Use | None = None  # the op that saved the tensor, if the clue says which


def strongest(clues: Iterable[Clue]) -> Clue:
    """Of several ways in which one thing may have happened."""
    return max(clues, key=lambda each: each.weight)


class Standing(Enum):
    """What the analysis made of it."""

    CERTAIN = "certain"
    CONDITIONAL = "conditional"
    UNDECIDED = "undecided"
    NOT_RUN = "not run"
    SAFE = "safe"


@dataclass(eq=False)
class Suspect:
    account: Account
    scope: Scope
    node: Node
    place: Place
    operation: str = ""  # that writes
    tensor: ast.expr | None = None  # that it writes
    origins: list[Origin] = field(default_factory=list)  # of that tensor
    savers: list[Use] = field(default_factory=list)  # that may have saved the tensor
    fails_at: list[Place] = field(default_factory=list)  # its backward, and the calls of that
    called_at: list[Place] = field(default_factory=list)  # if it builds a layer
    steps: list[Step] = field(default_factory=list)
    hints: list[Clue] = field(default_factory=list)  # from its own code, whatever the error
    dimensions: int = 0  # that the write indexes
    standing: Standing = Standing.NOT_RUN
    reason: str = ""  # for that standing
    finding: Finding | None = None

    @staticmethod
    def at(scope: Scope, node: Node, account: Account) -> "Suspect":
        return Suspect(account, scope, node, scope.file.place(node))

    @property
    def is_on_state(self) -> bool:
        """Whether it writes a buffer, or a weight in a way that autograd allows."""
        kinds = {each.kind for each in self.origins if each.guesses < 2}
        is_allowed = self.scope.without_grad(self.node) is not None
        return Kind.BUFFER in kinds or (Kind.LEAF in kinds and is_allowed)

    @property
    def code(self) -> str:
        return self.account.code

    @property
    def is_forward_write(self) -> bool:
        return self.code in ("IPL101", "IPL102", "IPL103", "IPL104")

    @property
    def is_through_view(self) -> bool:
        views = (each for each in self.origins if each.kind is Kind.VIEW and not each.guesses)
        return self.account.is_partial or any(operations.traits(each.name) for each in views)

    @property
    def name_written(self) -> str:
        return last_name(self.tensor) if self.tensor else ""
