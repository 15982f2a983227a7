"""Python's operators."""

import re

from .. import budgets
from ..give_ups import Reason
from . import classes, conditions, containers, membership, numbers, tables
from .machine import Machine
from .values import (
    MISSING,
    Choice,
    Class,
    Instance,
    Items,
    LibraryValue,
    Sort,
    Table,
    Unknown,
    Value,
    is_constant,
    is_number,
    number,
    options_of,
)


def binary(vm: Machine, name: str, left: Value, right: Value, in_place: bool = False) -> Value:
    if is_constant(left) and is_constant(right):
        if name == "mod" and isinstance(left, str):
            return _percent_format(left, [right])
        return numbers.fold(name, left, right)
    result = vm.library.operate(name, [left, right], in_place)
    if result is not MISSING:
        return result
    if isinstance(left, Choice) or isinstance(right, Choice):
        if in_place and isinstance(left, Choice) and _may_be_tensor(vm, left):
            return vm.each(left, lambda option: binary(vm, name, option, right, in_place))
        options = [value for _, value in (*options_of(left), *options_of(right))]
        if len(options) >= budgets.OPERAND_OPTIONS and not any(
            isinstance(each, Items) for each in options
        ):
            if all(map(is_number, options)):
                return number()
            vm.give_up(Reason.OPTIONS)
            return Unknown()
        return vm.each(left, lambda a: vm.each(right, lambda b: binary(vm, name, a, b, in_place)))
    if name == "or" and (isinstance(left, Class) or isinstance(right, Class)):
        return vm.new_tuple(left, right)  # a union, which `isinstance` takes as it does a tuple
    if isinstance(left, Instance):
        for method in [f"__i{name}__"] * in_place + [f"__{name}__"]:
            if (result := classes.call_method(vm, left, method, right)) is not MISSING:
                return result
    if (result := classes.call_method(vm, right, f"__r{name}__", left)) is not MISSING:
        return result
    if isinstance(left, str) and name == "mod":
        return _percent_format(left, right.items if isinstance(right, Items) else [right])
    if isinstance(left, Items) or isinstance(right, Items):
        return _on_lists(vm, name, left, right, in_place)
    if isinstance(left, Table) and name == "or":
        merged = left if in_place else tables.copy(vm, left)
        containers.update(vm, merged, right)
        return merged
    return numbers.combine(name, left, right)


def _may_be_tensor(vm: Machine, value: Choice) -> bool:
    return any(
        isinstance(each, LibraryValue) or vm.library.is_in_graph(each) for _, each in value.options
    )


def _on_lists(vm: Machine, name: str, left: Value, right: Value, in_place: bool) -> Value:
    if name == "add":
        first = containers.members(vm, left)
        extends = in_place and first is left and first.kind == "list"
        result = first if extends else vm.new_list(list(first.items), first.kind)
        if first.is_sampled:
            result.mark_sampled()
        containers.extend(vm, result, right)
        return result
    if name in ("or", "and", "sub"):
        return on_sets(vm, name, left, right)
    items, times = (left, right) if isinstance(left, Items) else (right, left)
    if name != "mul" or not isinstance(items, Items):
        return Unknown()
    if isinstance(times, int) and times * len(items.items) <= budgets.REPEATS:
        return vm.new_list(
            items.items * min(max(times, 0), budgets.REPEATS), items.kind, like=items
        )
    result = vm.new_list(items.items[: budgets.REPEATS] * 2, items.kind)
    result.mark_sampled()
    return result


def on_sets(vm: Machine, name: str, left: Value, right: Value) -> Value:
    if not (isinstance(left, Items) and isinstance(right, Items)):
        return Unknown()
    both = [*left.items, *right.items]
    if left.is_sampled or right.is_sampled or any(isinstance(v, Unknown | Choice) for v in both):
        return Unknown()
    others = set(right.items)
    kept = both if name == "or" else [v for v in left.items if (v in others) == (name == "and")]
    return vm.new_list(list(dict.fromkeys(kept)), "set")


def _percent_format(template: str, values: list[Value]) -> Value:
    pieces, texts = re.split("%[dsi]", template), [numbers.as_text(each) for each in values]
    if len(pieces) != len(texts) + 1 or None in texts:
        return Unknown("", Sort.PLAIN)
    return numbers.text_of(
        [each for pair in zip(pieces, [*texts, ""], strict=True) for each in pair]
    )


def unary(vm: Machine, name: str, operand: Value) -> Value:
    if name == "not":
        return vm.boolean(vm.guards.negate(conditions.truth(vm, operand)))
    if is_constant(operand):
        return numbers.fold(name, operand)
    result = vm.library.operate(name, [operand])
    if result is not MISSING:
        return result
    if isinstance(operand, Choice):
        return vm.each(operand, lambda option: unary(vm, name, option))
    return Unknown("", operand.sort if isinstance(operand, Unknown) else Sort.ANY)


def compare(vm: Machine, relation: str, left: Value, right: Value) -> Value:
    if relation in ("in", "not in"):
        holds = membership.contains(vm, right, left)
    elif relation in ("is", "is not"):
        holds = conditions.identical(vm, left, right)
    elif right is not None and (mask := vm.library.operate(relation, [left, right])) is not MISSING:
        return mask
    elif relation in ("eq", "ne"):
        holds = conditions.equal(vm, left, right)
    else:
        holds = conditions.ordered(vm, relation, left, right)
    return vm.boolean(vm.guards.negate(holds) if relation in ("not in", "is not", "ne") else holds)
