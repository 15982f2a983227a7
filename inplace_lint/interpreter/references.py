"""Finds what can still see a value."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from .. import budgets
from ..moments import Moment
from ..syntax.nodes import Node
from .machine import Frame, Machine
from .values import Choice, Function, Instance, Items, Partial, Table, Unknown, Value, options_of

if TYPE_CHECKING:
    from .scopes import Scope


def parts_of(value: Value) -> list[Value]:
    if isinstance(value, Choice):
        return [option for _, option in value.options]
    if isinstance(value, Items):
        return value.items
    if isinstance(value, Table):
        return list(value.entries.values())
    if isinstance(value, Instance):
        return [*value.attributes.values(), *value.internals.values(), value.contents]
    if isinstance(value, Unknown):
        return [*value.attributes.values(), *value.derived.values()]
    return []


def variables_of(vm: Machine, is_it: Callable[[Value], bool]) -> list[tuple[Node, str]]:
    """The variables that are some value, each with the call that its function is making."""
    found: list[tuple[Node, str]] = []
    frame: Frame | None = vm.frame
    for call in Moment(vm.time, vm.node, vm.calls, None).nodes():
        if frame:
            found += [(call, name) for name, each in frame.scope.variables.items() if is_it(each)]
            frame = frame.caller
    return found


def _held_by(value: Value) -> list[Value]:
    """Its parts, and what it keeps as a closure, a bound method or a modelled object."""
    if isinstance(value, Function):
        return [*value.defaults.values(), *value.attributes.values(), *_captured(value.scope)]
    if isinstance(value, Partial):
        return [value.function, *value.arguments.values()]
    return parts_of(value)


def _captured(scope: "Scope | None") -> list[Value]:
    found: list[Value] = []
    while scope is not None and scope.parent is not None:  # up to the module
        found += scope.variables.values()
        scope = scope.parent
    return found


def holders(
    vm: Machine, is_it: Callable[[Value], bool], overlaps: Callable[[Value], bool]
) -> tuple[tuple[str, ...], bool]:
    """The current function's names for a value, and whether anything else overlaps it."""
    scope = vm.frame.scope
    names = [
        name
        for name, value in scope.variables.items()
        if any(is_it(option) for _, option in options_of(value))
    ]
    pending = [value for name, value in scope.variables.items() if name not in names]
    pending += _captured(scope.parent)
    if scope is not scope.module:
        pending += scope.module.variables.values()
    frame: Frame | None = vm.frame.caller
    while frame:
        pending += frame.scope.variables.values()
        frame = frame.caller
    seen: set[int] = set()
    for value in pending:
        vm.effort.holders_visited += 1
        if vm.effort.holders_visited > budgets.HOLDERS_VISITED or overlaps(value):
            return tuple(names), True
        # A closure of this function shares the variables themselves, and sees them rebound.
        if id(value) not in seen and not (isinstance(value, Function) and value.scope is scope):
            seen.add(id(value))
            pending += _held_by(value)
    return tuple(names), False
