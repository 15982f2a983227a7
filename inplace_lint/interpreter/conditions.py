"""Turns tests into guards. The same question about the same value gets the same answer."""

import operator

from ..guards import FALSE, TRUE, Guard
from . import classes, containers, numbers
from .machine import Machine
from .values import (
    MISSING,
    Choice,
    Class,
    Function,
    Instance,
    Items,
    Module,
    Native,
    Partial,
    Range,
    Sort,
    Table,
    Unknown,
    Value,
    is_constant,
    key_of,
)

_ORDER = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
_OBJECTS = (Class, Function, Module, Native, Partial, Instance)
_MAX_EQUALITIES = 40


def known(answer: object) -> Guard:
    return TRUE if answer else FALSE


def question(
    vm: Machine, about: Value, key: object, if_true: str = "", if_false: str = ""
) -> Guard:
    """A condition on an unknown value that can go either way."""
    if not isinstance(about, Unknown):
        return vm.guards.free()
    if key not in about.derived:
        about.derived[key] = vm.guards.free(*((if_true, if_false) if about.name else ()))
    answer: Guard = about.derived[key]
    return answer


def truth(vm: Machine, value: Value) -> Guard:
    if is_constant(value):
        return known(value)
    if isinstance(value, Choice):
        return vm.any_option(value, lambda option: truth(vm, option))
    if isinstance(value, Unknown):
        return _unknown_truth(vm, value)
    if isinstance(value, Items | Table):
        is_filled = FALSE
        for item in value.items if isinstance(value, Items) else value.entries.values():
            is_filled = vm.guards.either(is_filled, vm.presence(item)[0])
        return is_filled or (vm.guards.free() if getattr(value, "is_open", False) else FALSE)
    if isinstance(value, Instance) and classes.find(vm, value.cls, "__len__") is not MISSING:
        return truth(vm, containers.length(vm, value))
    return TRUE if isinstance(value, _OBJECTS) else vm.guards.free()


def _unknown_truth(vm: Machine, value: Unknown) -> Guard:
    order = numbers.order(value, 0)
    if order is not None:
        return known(order)
    if "truth" not in value.derived:
        name = value.name
        if "inplace" in name.replace("_", ""):  # only a caller that we can see turns this on
            value.derived["truth"] = vm.guards.doubtful()
        else:
            is_true = question(vm, value, "true", f"`{name}` is true", f"`{name}` is false")
            value.derived["truth"] = vm.guards.without(is_true, _equals_constant(vm, value, None))
    answer: Guard = value.derived["truth"]
    return answer


def _equals_constant(vm: Machine, value: Unknown, constant: Value) -> Guard:
    if constant is None and value.is_given:
        return FALSE
    if value.equalities is None:
        value.equalities = {}
    answers = value.equalities
    if constant not in answers:
        verb = "is" if constant is None else "=="
        words = f"`{value.name} {verb} {constant!r}`" if value.name else ""
        answer = vm.guards.free(words, f"`{value.name}` is given" if words and verb == "is" else "")
        if constant is not None and len(answers) < _MAX_EQUALITIES:
            answer = vm.guards.without(answer, _equals_constant(vm, value, None))
            answer = vm.guards.without(answer, value.derived.get("equal to any", FALSE))
            others = value.derived.get("equal to any", FALSE)
            value.derived["equal to any"] = vm.guards.either(others, answer)
        answers[constant] = answer
    return answers[constant]


def equal(vm: Machine, left: Value, right: Value) -> Guard:
    if isinstance(left, Choice):
        return vm.any_option(left, lambda option: equal(vm, option, right))
    if isinstance(right, Choice):
        return equal(vm, right, left)
    if left is right:
        return TRUE
    if not isinstance(left, Unknown):
        if isinstance(right, Unknown):
            return equal(vm, right, left)
        if isinstance(left, Items) and isinstance(right, Items):
            return _equal_items(vm, left, right)
        return known(is_constant(left) and left == right)
    order = numbers.order(left, right)
    if order is not None:
        return known(order == 0)
    if isinstance(right, bool) or (right == 0 and is_constant(right)):
        is_true = truth(vm, left)
        return is_true if right else vm.guards.negate(is_true)
    if is_constant(right):
        return _equals_constant(vm, left, right)
    if isinstance(right, Unknown):
        if left.path and right.path:
            return FALSE
        if ("eq", left) in right.derived or left.path:
            left, right = right, left
    elif left.path or left.sort is not Sort.ANY:
        return FALSE if isinstance(right, _OBJECTS) else question(vm, left, ("eq", key_of(right)))
    return question(vm, left, ("eq", key_of(right)))


def _equal_items(vm: Machine, left: Items, right: Items) -> Guard:
    if len(left.items) != len(right.items):
        return FALSE
    same = TRUE
    for first, second in zip(left.items, right.items, strict=True):
        same = vm.guards.both(same, equal(vm, first, second))
    return same


def ordered(vm: Machine, relation: str, left: Value, right: Value) -> Guard:
    if isinstance(left, Choice):
        return vm.any_option(left, lambda option: ordered(vm, relation, option, right))
    if isinstance(right, Choice):
        return vm.any_option(right, lambda option: ordered(vm, relation, left, option))
    order = numbers.order(left, right)
    if order is not None:
        return known(_ORDER[relation](order, 0))
    if relation in ("le", "ge"):
        return vm.guards.negate(ordered(vm, "gt" if relation == "le" else "lt", left, right))
    if relation == "lt":
        left, right = right, left
    if isinstance(left, Unknown):
        if is_constant(right) and right == 0:
            return truth(vm, left)
        words = f"`{left.name} > {right!r}`" if is_constant(right) else ""
        return question(vm, left, ("gt", key_of(right)), words)
    return question(vm, right, ("lt", key_of(left)))


def contains(vm: Machine, container: Value, item: Value) -> Guard:
    guards = vm.guards
    if isinstance(container, Choice):
        return vm.any_option(container, lambda option: contains(vm, option, item))
    if isinstance(item, Choice):
        return vm.any_option(item, lambda option: contains(vm, container, option))
    if isinstance(container, str) and isinstance(item, str):
        return known(item in container)
    if isinstance(container, Instance):
        answer = classes.call_method(vm, container, "__contains__", item)
        return guards.free() if answer is MISSING else truth(vm, answer)
    if isinstance(container, Table) and not isinstance(item, Unknown):
        found = vm.presence(container.entries.get(key_of(item), MISSING))[0]
        return found or (guards.free() if container.is_open else FALSE)
    if isinstance(container, Items | Table | Range):
        members = containers.members(vm, container)
        if len(members.items) <= _MAX_EQUALITIES or is_constant(item):
            found = FALSE
            for member in members.items:
                found = guards.either(found, equal(vm, member, item))
            is_partial = members.is_sampled or getattr(container, "is_open", False)
            if not is_partial or found == TRUE:
                return found
    if isinstance(container, Unknown):
        return question(vm, container, ("has", key_of(item)))
    return question(vm, item, ("in", key_of(container)))
