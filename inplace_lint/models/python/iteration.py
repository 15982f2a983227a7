"""The built-in functions that walk through an iterable."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

from ... import budgets
from ...guards import FALSE, TRUE
from ...interpreter import calls, conditions, containers, loops, operators, positions
from ...interpreter.machine import Machine
from ...interpreter.values import (
    Arguments,
    Choice,
    Count,
    Counter,
    Generator,
    Instance,
    Items,
    Range,
    Table,
    Unknown,
    Value,
    is_constant,
    key_of,
    number,
)

Model = Callable[[Machine, Arguments], Value]


def _range(vm: Machine, given: Arguments) -> Value:
    if len(given.positional) < 2:
        return Range(0, given.get(0, default=Unknown()), 1)
    return Range(given.get(0), given.get(1), given.get(2, default=1))


def _enumerate(vm: Machine, given: Arguments) -> Value:
    source, start = given.get(0, "iterable"), given.get(1, "start", 0)
    if isinstance(source, Generator):

        def run(consumer: Callable[[Value], None]) -> None:
            count = Count(start, number())
            is_last = iter([False])
            source.run(lambda v: consumer(vm.new_tuple(Counter(count, next(is_last, True)), v)))

        return Generator(run)
    items = containers.members(vm, source)
    found, is_whole = positions.visible(vm, items)
    indices: list[Value] = [operators.binary(vm, "add", start, i) for i in range(len(found))]
    if items.length and found:
        count = Count(start, operators.binary(vm, "add", items.length, start))
        first = Counter(count, False)
        indices = [operators.binary(vm, "add", first, i) for i in range(len(found))]
        indices[-1], indices[0] = Counter(count, True), first
    elif not is_whole:
        indices = [containers.length(vm, vm.new_list(found[:i])) for i in range(len(found))]
        indices = [operators.binary(vm, "add", start, each) for each in indices]
    pairs = []
    for index, item in zip(indices, found, strict=True):
        present, item = vm.presence(item)
        pairs.append(vm.only_if(present, vm.new_tuple(index, item)))
    return vm.new_list(pairs, like=items)


def _zip_lazily(vm: Machine, sources: list[Value], generator: Generator) -> Generator:
    def run(consumer: Callable[[Value], None]) -> None:
        columns = [None if each is generator else containers.members(vm, each) for each in sources]
        indices = itertools.count()

        def hand_over(item: Value) -> None:
            index = next(indices)
            if all(not each or each.is_sampled or index < len(each.items) for each in columns):
                row = [containers.get_item(vm, each, index) if each else item for each in columns]
                consumer(vm.new_tuple(*row))

        generator.run(hand_over)

    return Generator(run)


def _zip(vm: Machine, given: Arguments) -> Value:
    if generator := next((each for each in given.positional if isinstance(each, Generator)), None):
        return _zip_lazily(vm, given.positional, generator)
    columns = [containers.members(vm, each) for each in given.positional]
    rows = [positions.visible(vm, each)[0] for each in columns]
    gaps = {tuple(vm.presence(item)[0] for item in row) for row in rows}
    if len({each for each in gaps if any(guard != TRUE for guard in each)}) > 1:
        rows = [positions.closed_up(vm, row) for row in rows]
    whole = [len(row) for row, each in zip(rows, columns, strict=True) if not each.is_sampled]
    size = min(whole) if whole else max(map(len, rows), default=0)
    for index, source in enumerate(given.positional):
        if columns[index].is_sampled and len(rows[index]) != size:
            rows[index] = _stretched(vm, source, rows[index], size)
    result = vm.new_list([], like=None if whole else next(iter(columns), None))
    for row in zip(*rows, strict=False):
        present, values = TRUE, []
        for item in row:
            guard, value = vm.presence(item)
            present = vm.guards.both(present, guard)
            values.append(value)
        result.items.append(vm.only_if(present, vm.new_tuple(*values)))
    return result


def _stretched(vm: Machine, source: Value, samples: list[Value], size: int) -> list[Value]:
    if isinstance(source, Items) and samples:
        middle = [vm.library.another_like(samples[-1]) for _ in range(size - len(samples))]
        return [*samples[:-1], *middle, samples[-1]][:size]
    return containers.members(vm, source, size).items


def _map(vm: Machine, given: Arguments) -> Value:
    result = vm.new_list([])

    def apply(row: Value) -> None:
        values = containers.unpack(vm, row, len(given.positional) - 1)
        containers.append(vm, result, calls.call_with(vm, given.get(0), *values))

    source = given.get(1)
    if isinstance(source, Unknown) and len(given.positional) == 2:
        return Unknown() if not vm.library.is_in_graph(source) else _map_samples(vm, given)
    loops.for_each(vm, _zip(vm, given.rest()), apply)
    return result


def _map_samples(vm: Machine, given: Arguments) -> Value:
    return _map(vm, Arguments([given.get(0), containers.members(vm, given.get(1))]))


def _filter(vm: Machine, given: Arguments) -> Value:
    result, test = vm.new_list([]), given.get(0)

    def keep(item: Value) -> None:
        holds = conditions.truth(vm, item if test is None else calls.call_with(vm, test, item))
        vm.under(holds, lambda: containers.append(vm, result, item))

    loops.for_each(vm, given.get(1), keep)
    return result


def _reversed(vm: Machine, given: Arguments) -> Value:
    items = containers.members(vm, given.get(0), short=8)
    return vm.new_list(items.items[::-1], like=items)


def _sorted(vm: Machine, given: Arguments) -> Value:
    items = containers.members(vm, given.get(0))
    return vm.new_list(in_order(vm, items.items, given), like=items)


def in_order(vm: Machine, items: list[Value], options: Arguments) -> list[Value]:
    """Sorted where the keys are constants, and otherwise as they came."""
    if len(items) > budgets.SORTED_ITEMS or any(
        isinstance(each, Unknown | Choice) for each in items
    ):
        return list(items)
    function = options.get(None, "key")
    keys: list[Any] = [
        key_of(each if function is None else calls.call_with(vm, function, each)) for each in items
    ]
    try:
        is_reversed = options.get(None, "reverse") is True
        return [
            items[i] for i in sorted(range(len(items)), key=keys.__getitem__, reverse=is_reversed)
        ]
    except TypeError:
        return list(items)


def _sum(vm: Machine, given: Arguments) -> Value:
    total = given.get(1, "start", 0)
    items = containers.members(vm, given.get(0))
    for item in items.items:
        present, item = vm.presence(item)
        if present:
            total = vm.select(present, operators.binary(vm, "add", total, item), total)
    return number() if items.is_sampled and is_constant(total) else total


def _quantify(is_all: bool, vm: Machine, given: Arguments) -> Value:
    guards, exception = vm.guards, FALSE
    for item in containers.members(vm, given.get(0)).items:
        present, item = vm.presence(item)
        holds = conditions.truth(vm, item) if present else FALSE
        differs = guards.both(present, guards.negate(holds) if is_all else holds)
        exception = guards.either(exception, differs)
    return vm.boolean(guards.negate(exception) if is_all else exception)


def _iter(vm: Machine, given: Arguments) -> Value:
    source = given.get(0)
    if not isinstance(source, Items | Table | Instance):
        return source
    items = containers.members(vm, source)
    iterator = vm.new_list(list(items.items), like=items)
    iterator.is_iterator = True
    return iterator


def _next(vm: Machine, given: Arguments) -> Value:
    source = given.get(0)
    if not isinstance(source, Items | Generator):
        return Unknown()
    items = containers.members(vm, source)
    value = containers.get_item(vm, items, 0) if items.items else given.get(1, default=Unknown())
    if items.is_iterator and len(items.items) > items.is_sampled:
        containers.delete_item(vm, items, 0)
    return value


FUNCTIONS: dict[str, Model] = {
    "all": partial(_quantify, True),
    "any": partial(_quantify, False),
    "range": _range,
    "enumerate": _enumerate,
    "zip": _zip,
    "map": _map,
    "filter": _filter,
    "reversed": _reversed,
    "sorted": _sorted,
    "sum": _sum,
    "iter": _iter,
    "next": _next,
}
