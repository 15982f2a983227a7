"""The `in` operator."""

from .. import budgets
from ..guards import FALSE, TRUE, Guard
from . import classes, containers, tables
from .conditions import equal, known, new_atom, question, truth
from .machine import Machine
from .values import (
    MISSING,
    Choice,
    Instance,
    Items,
    Range,
    Table,
    Unknown,
    Value,
    is_constant,
    key_of,
)


def _are_few(members: list[Value]) -> bool:
    """Whether comparing an unknown value with each of them is affordable."""
    unknowns = (type(each) is Unknown and not each.path for each in members)
    return len(members) <= budgets.EQUALITIES and sum(unknowns) <= budgets.RELATED_COMPARISONS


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
        return new_atom(vm, container) if answer is MISSING else truth(vm, answer)
    if isinstance(container, Table) and not isinstance(item, Unknown):
        found = vm.presence(tables.entry(vm, container, item))[0]
        if found or not container.is_open:
            return found
        return question(vm, tables.guess(container, item), "exists")
    if isinstance(container, Items | Table | Range):
        members = containers.members(vm, container)
        if is_constant(item) or _are_few(members.items):
            found = FALSE
            for member in members.items:
                found = guards.either(found, equal(vm, member, item))
            is_partial = members.is_sampled or (
                isinstance(container, Table) and (container.is_open or container.load is not None)
            )
            if not is_partial or found == TRUE:
                return found
    if isinstance(container, Unknown):
        return question(vm, container, ("has", key_of(item)))
    return question(vm, item, ("in", key_of(container)))
