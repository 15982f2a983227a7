"""What a definition calls, writes and names. Plain data, in which each answer errs towards yes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from typing import NamedTuple

from ..syntax.units import Kind


class Form(Enum):
    """How a write is spelt."""

    OPERATOR = "x += y"
    ITEM = "x[i] = y"
    METHOD = "x.add_(y)"
    FUNCTION = "relu_(x)"
    OPTION = "f(x, inplace=flag), f(x, out=y), layer.inplace = flag"
    FLAG = "f(x, True)"


class Target(Enum):
    """What is written, as far as its own function shows."""

    LOCAL = "the result of some call or operator"
    ARGUMENT = "a parameter, or a part or view of one"
    STATE = "something reached from `self`, or from a variable outside the function"
    INPUT = "the input of a sequence of layers, whose first layer this is"
    UNKNOWN = "whatever a layer or a function that is passed on is later called with"


class WriteSite(NamedTuple):
    """Code that may write a tensor. Its span is the statement's, or the call's."""

    form: Form
    operation: str  # the callee, as in `Facts.calls`, if there is one
    option: str  # the keyword, for `Form.OPTION`
    target: Target
    holder: str  # the attribute that the call's result is assigned to, as an in-place layer is
    line: int
    column: int
    end_line: int
    end_column: int


@dataclass(slots=True, eq=False)
class Facts:
    """About a function, a class or a statement, with all that is nested in it."""

    kind: Kind
    name: str = ""  # of a function or class
    parameters: tuple[str, ...] = ()
    annotations: frozenset[str] = frozenset()  # of its parameters: the last part of each name
    returns: bool = False  # some value
    bases: tuple[str, ...] = ()  # dotted, as spelt
    decorators: tuple[str, ...] = ()  # the same, without their arguments
    # The strings and keywords in its decorators' arguments, under which it may be registered.
    labels: frozenset[str] = frozenset()
    # Each callee, with the most positional arguments that it is given. Imports are expanded
    # (`torch.nn.functional.relu`), and a method of an unnamed value starts with a dot.
    calls: dict[str, int] = field(default_factory=dict)
    # The dotted names that it takes from outside itself or from its own imports, as spelt.
    names: dict[str, None] = field(default_factory=dict)
    attributes: set[str] = field(default_factory=set)  # read from anything
    strings: set[str] = field(default_factory=set)  # the literals that could be dotted names
    keywords: set[str] = field(default_factory=set)  # passed as anything but `False` or `None`
    assigned: set[str] = field(default_factory=set)  # attributes that it sets, on anything
    changed: set[str] = field(default_factory=set)  # those of `self` that it sets or adds to
    writes: list[WriteSite] = field(default_factory=list)
    # The callees that are handed one of its parameters as it came.
    given_arguments: set[str] = field(default_factory=set)
    tests_self: bool = False  # an `if`, a loop or an `assert` depends on `self`
    computes_attributes: bool = False  # by `getattr(self, name)`
    does_arithmetic: bool = False  # on something that may be a tensor
    inner: "list[Facts]" = field(default_factory=list)  # the definitions directly in it, in order

    def absorb(self, other: "Facts") -> None:
        """Add what a part of it does."""
        for callee, count in other.calls.items():
            if count >= self.calls.get(callee, 0):
                self.calls[callee] = count
        self.names.update(other.names)
        self.attributes |= other.attributes
        self.strings |= other.strings
        self.keywords |= other.keywords
        self.assigned |= other.assigned
        self.changed |= other.changed
        self.writes += other.writes
        self.tests_self |= other.tests_self
        self.computes_attributes |= other.computes_attributes
        self.does_arithmetic |= other.does_arithmetic

    def called_names(self) -> set[str]:
        """The last part of each callee."""
        return {each.rpartition(".")[2] for each in self.calls}

    def nested(self) -> "Iterator[Facts]":
        """Every definition in it, at any depth, in order."""
        for each in self.inner:
            yield each
            yield from each.nested()
