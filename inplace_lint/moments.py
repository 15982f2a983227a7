"""When and where something happened in an abstract run."""

from typing import NamedTuple

from .syntax.nodes import Node


class CallChain(NamedTuple):
    call: Node
    outer: "CallChain | None"


class Iteration(NamedTuple):
    """The current pass of a loop."""

    loop_started: int
    started: int
    repeats: bool  # its passes are batches or epochs, not the parts of one step
    outer: "Iteration | None"


class Moment(NamedTuple):
    time: int
    node: Node
    calls: CallChain | None
    iteration: Iteration | None

    def nodes(self) -> list[Node]:
        """Its node, then the calls that led there, innermost first."""
        found, chain = [self.node], self.calls
        while chain:
            found.append(chain.call)
            chain = chain.outer
        return found
