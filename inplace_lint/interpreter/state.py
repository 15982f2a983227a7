"""The parts of a run's state that each concern one side of the interpreter."""

from dataclasses import dataclass, field

from .. import budgets
from ..give_ups import Reason
from ..guards import TRUE, Guard
from ..moments import Moment
from ..project.installed import Installed
from ..syntax.nodes import Node, Site
from .values import Arguments, Count, Unknown, Value


@dataclass(slots=True)
class Loops:
    depth: int = 0
    is_testing: bool = False  # whether a `while` goes on
    sampling_since: int = -1  # when the innermost loop began that is not run in full
    sampled_pass: int = -1  # when that loop's current pass began
    carrying: set[int] = field(default_factory=set)  # by start: it needs one more pass
    counts_by_hand: list[Count] = field(default_factory=list)
    # When each count began, and the guard under which it has reached some threshold.
    thresholds_reached: list[tuple[int, Guard]] = field(default_factory=list)
    branches_taken: set[Site] = field(default_factory=set)  # by their first statements
    met: set[tuple[Site, ...]] = field(default_factory=set)


@dataclass(slots=True)
class Answers:
    """Keeps the answers to questions about unknown values consistent."""

    asked: int = 0
    stand_ins: dict[Value, Unknown] = field(default_factory=dict)  # for values that keep none
    identities: dict[Value, int] = field(default_factory=dict)  # as `id` gives them
    by_test: dict[object, tuple[Guard, set[Site]]] = field(default_factory=dict)


@dataclass(slots=True)
class Use:
    """A call into packages that are out of view, or an assignment to one of their objects."""

    packages: frozenset[str]
    moment: Moment
    subject: Unknown  # what is called or assigned to
    arguments: Arguments  # what is assigned is a keyword
    result: Value  # None for an assignment
    with_grad: bool


@dataclass(slots=True)
class Packages:
    installed: Installed | None = None
    followed: frozenset[str] = frozenset()  # those in view, whose source is run
    entered_under: Guard = TRUE  # where the project's code last called into one of them
    makers: dict[Unknown, frozenset[str]] = field(default_factory=dict)  # of unseen results
    uses: list[Use] = field(default_factory=list)
    # When each unseen value was last changed, as a list may be. A package may show it is a tensor.
    written: dict[Unknown, int] = field(default_factory=dict)
    saved: dict[Value, dict[str, Value]] = field(default_factory=dict)  # configs, by their folder


@dataclass(slots=True)
class Effort:
    """What has been spent of the budgets, and where the run gave up."""

    steps: int = 0
    limit: int = field(default_factory=lambda: budgets.STEPS)
    checked_until: int = 0  # then the steps are compared with the limit again
    holders_visited: int = 0
    subclasses_waiting: int = 0  # for their bases to be defined
    imports_followed_until: int = budgets.STEPS  # then other files' code is unknown
    building_since: int | None = None  # what was spent before the outermost constructor
    idle_steps: dict[Site, int] = field(default_factory=dict)  # by function, without an effect
    give_ups: dict[tuple[Reason, Site, str], Node] = field(default_factory=dict)
