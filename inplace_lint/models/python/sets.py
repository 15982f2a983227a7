"""The methods that compare and combine sets, where every member is known."""

from collections.abc import Callable
from functools import partial

from ...interpreter import containers, operators
from ...interpreter.machine import Machine
from ...interpreter.values import Arguments, Items, Value


def _combine(operator: str, vm: Machine, items: Items, given: Arguments) -> Value:
    result: Value = items
    for other in given.positional:
        result = operators.on_sets(vm, operator, result, containers.members(vm, other))
    return result


def _is_empty(operator: str, order: int, vm: Machine, items: Items, given: Arguments) -> Value:
    left, right = [items, containers.members(vm, given.get(0))][::order]
    return operators.unary(vm, "not", operators.on_sets(vm, operator, left, right))


METHODS: dict[str, Callable[[Machine, Items, Arguments], Value]] = {
    "union": partial(_combine, "or"),
    "intersection": partial(_combine, "and"),
    "difference": partial(_combine, "sub"),
    "issubset": partial(_is_empty, "sub", 1),
    "issuperset": partial(_is_empty, "sub", -1),
    "isdisjoint": partial(_is_empty, "and", 1),
}
