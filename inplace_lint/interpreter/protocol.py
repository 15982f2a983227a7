"""What the interpreter asks of its library, and its lower modules of the higher ones."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from ..guards import Guard
from ..syntax import nodes
from .values import Arguments, Choice, Class, Items, Unknown, Value


@dataclass(frozen=True, slots=True)
class Evaluator:
    """The calls that go up: any operation on a value may have to run the program's own code."""

    evaluate: Callable[[nodes.Expression], Value]
    run_block: Callable[[nodes.Block], None]
    within: Callable[[Value, Callable[[Value], None]], None]
    define_class: Callable[[nodes.Class, Any], object]
    call: Callable[[Value, Arguments], Value]
    call_method: Callable[..., Value]
    get_attribute: Callable[[Value, str], Value]
    set_attribute: Callable[[Value, str, Value], None]


class Library(Protocol):
    """Methods that return a value give `MISSING` to leave the case to the interpreter."""

    def builtin(self, name: str) -> Value:
        """A built-in function or type."""

    def builtin_member(self, owner: Value, name: str) -> Value:
        """An attribute of a constant, a list or a dict."""

    def type_of(self, value: Value) -> Value: ...

    def imported(self, path: str) -> Value:
        """The model of a dotted name from outside the project."""

    def implied_import(self, name: str) -> str | None:
        """What an undefined name conventionally means, as in a pasted snippet."""

    def replaces(self, package: str) -> bool:
        """Whether its model is used even where its source is visible."""

    def complete_class(self, cls: Class) -> None:
        """Called on a new class with a base that is not visible."""

    def attribute(self, owner: Value, name: str) -> Value: ...

    def set_attribute(self, owner: Value, name: str, value: Value) -> bool: ...

    def call_unknown(self, callee: Value, arguments: Arguments) -> Value: ...

    def operate(self, operator: str, operands: list[Value], in_place: bool = False) -> Value: ...

    def number_from(self, value: Value) -> Value:
        """An unknown number that is worked out from this, as by `float`."""

    def item(self, owner: Value, key: Value) -> Value: ...

    def position(self, owner: Value, key: Value) -> Value:
        """A number, if the key may pick one row of a tensor. Otherwise the key."""

    def set_item(self, owner: Value, key: Value, value: Value) -> bool: ...

    def rows(self, value: Value, count: int | None) -> Items | None:
        """What iterating a tensor gives."""

    def is_instance(self, value: Value, cls: Class | Unknown) -> Guard | None: ...

    def is_in_graph(self, value: Value) -> bool: ...

    def is_recording(self) -> bool:
        """Whether gradients may be on."""

    def has_trained_since(self, time: int) -> bool:
        """Whether a backward has run."""

    def awaits_backward(self) -> bool:
        """Whether some graph may still be backpropagated."""

    def another_like(self, value: Value) -> Value:
        """An item of a sampled list that is not one of its samples, and so shares no memory."""

    def blur(self, options: Choice, where: Guard) -> Value:
        """One value for several that can no longer be told apart, of which one holds `where`."""

    def copy(self, value: Value) -> Value: ...
