"""`itertools`, and the functions of `random` that pick items."""

from collections.abc import Callable
from functools import partial

from ... import budgets
from ...interpreter import containers, loops, operators, positions
from ...interpreter.machine import Machine
from ...interpreter.values import (
    Arguments,
    Choice,
    Instance,
    Items,
    Range,
    Slice,
    Unknown,
    Value,
    number,
)


def _chain(vm: Machine, sources: list[Value]) -> Items:
    result = vm.new_list([])
    for source in sources:
        present, source = vm.presence(source)
        vm.under(present, partial(containers.extend, vm, result, source))
    return result


def _chain_from(vm: Machine, given: Arguments) -> Value:
    sources = containers.members(vm, given.get(0))
    result = _chain(vm, sources.items)
    if sources.is_sampled:
        result.mark_sampled()
    return result


def _repeat(vm: Machine, given: Arguments) -> Value:
    return operators.binary(vm, "mul", vm.new_list([given.get(0)]), given.get(1, "times", number()))


def _slice(vm: Machine, given: Arguments) -> Value:
    source, bounds = given.get(0), given.positional[1:]
    if bounds == [1] and isinstance(source, Unknown):
        return vm.new_list(containers.members(vm, source).items[:1])
    if not isinstance(source, Items | Instance) or getattr(source, "is_iterator", False):
        return Unknown()
    items = containers.members(vm, source)
    if items.is_sampled:
        return vm.new_list(items.items[:1]) if bounds == [1] else Unknown()
    if len(bounds) == 1:
        return positions.sliced(vm, items, Slice(None, given.get(1), None))
    return positions.sliced(vm, items, Slice(given.get(1), given.get(2), given.get(3)))


def _product(vm: Machine, given: Arguments) -> Value:
    if given.keywords or given.is_open or len(given.positional) != 2:
        return Unknown()
    result = vm.new_list([])

    def pair_with_each(first: Value) -> None:
        loops.for_each(
            vm,
            given.get(1),
            lambda second: containers.append(vm, result, vm.new_tuple(first, second)),
        )

    loops.for_each(vm, given.get(0), pair_with_each)
    return result


def _pick_one(vm: Machine, source: Value) -> Value:
    if not isinstance(source, Items):
        return Unknown()
    picked: Value = Unknown()
    for position, item in enumerate(source.items[-budgets.PICKED_ITEMS :]):
        present, item = vm.presence(item)
        is_picked = vm.guards.both(present, vm.guards.free()) if position else present
        picked = vm.select(is_picked, item, picked)
    return picked


def _pick_some(vm: Machine, source: Value, count: Value) -> Value:
    """Any item may be among several, so all are."""
    if count == 1:
        return vm.new_list([_pick_one(vm, source)])
    if not isinstance(source, Items | Choice):
        return Unknown()
    result = _chain(vm, [source])
    result.mark_sampled()
    return result


FUNCTIONS: dict[str, Callable[[Machine, Arguments], Value]] = {
    "itertools.chain": lambda vm, given: _chain(vm, given.positional),
    "itertools.chain.from_iterable": _chain_from,
    "itertools.count": lambda vm, given: Range(
        given.get(0, "start", 0), number(), given.get(1, "step", 1)
    ),
    "itertools.islice": _slice,
    "itertools.product": _product,
    "itertools.repeat": _repeat,
    "random.choice": lambda vm, given: _pick_one(vm, given.get(0, "seq")),
    "random.choices": lambda vm, given: _pick_some(
        vm, given.get(0, "population"), given.get(None, "k", 1)
    ),
    "random.sample": lambda vm, given: _pick_some(
        vm, given.get(0, "population"), given.get(1, "k")
    ),
}
