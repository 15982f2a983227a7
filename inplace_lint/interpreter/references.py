"""Finds what can still see a value."""

from collections.abc import Callable

from .. import budgets
from ..moments import Moment
from ..syntax.nodes import Node
from .machine import Frame, Machine
from .values import Choice, Instance, Items, Table, Unknown, Value, options_of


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


def holders(
    vm: Machine, is_it: Callable[[Value], bool], overlaps: Callable[[Value], bool]
) -> tuple[tuple[str, ...], bool]:
    """The current function's names for a value, and whether anything else overlaps it."""
    variables = vm.frame.scope.variables
    names = [
        name
        for name, value in variables.items()
        if any(is_it(option) for _, option in options_of(value))
    ]
    pending = [value for name, value in variables.items() if name not in names]
    frame: Frame | None = vm.frame.caller
    while frame:
        pending += frame.scope.variables.values()
        frame = frame.caller
    seen: set[int] = set()
    for value in pending:
        vm.effort.holders_visited += 1
        if vm.effort.holders_visited > budgets.HOLDERS_VISITED or overlaps(value):
            return tuple(names), True
        if id(value) not in seen:
            seen.add(id(value))
            pending += parts_of(value)
    return tuple(names), False
