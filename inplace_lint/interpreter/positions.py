"""Where an index falls in a list whose items may be absent, or be only samples."""

from typing import Any

from .. import budgets
from ..give_ups import Reason
from ..guards import FALSE, TRUE, Guard
from . import numbers
from .machine import Machine
from .values import MISSING, Choice, Counter, Items, Multiple, Slice, Unknown, Value


def visible(vm: Machine, items: Items) -> tuple[list[Value], bool]:
    """The items that can be present here, and whether all of them are."""
    found, is_whole = [], True
    for item in items.items:
        if type(item) is Choice:
            item = vm.narrow(item)
            is_whole = is_whole and vm.presence(item)[0] <= TRUE
        if item is not MISSING:
            found.append(item)
    return found, is_whole


def counts_before(vm: Machine, items: list[Value]) -> list[dict[int, Guard]]:
    """For each item, and for the end: under which guards how many items come before it."""
    guards, before = vm.guards, [{0: TRUE}]
    vm.spend(2 * len(items))
    for item in items:
        present, counts = vm.presence(item)[0], dict[int, Guard]()
        if len(before[-1]) > budgets.OPTIONS:
            vm.give_up(Reason.OPTIONS)
        for count, guard in list(before[-1].items())[: budgets.OPTIONS]:
            for more, when in (
                (0, guards.without(guard, present)),
                (1, guards.both(guard, present)),
            ):
                if when:
                    counts[count + more] = guards.either(counts.get(count + more, FALSE), when)
        before.append(counts)
    return before


def closed_up(vm: Machine, items: list[Value]) -> list[Value]:
    """The same items, each moved past the absent ones before it, so that lists line up."""
    if len(items) > budgets.OPTIONS:
        return items
    before, found = counts_before(vm, items), [vm.presence(item) for item in items]
    closed = []
    for position in range(len(items)):
        value: Value = MISSING
        for counts, (present, item) in zip(before, found, strict=False):
            value = vm.select(vm.guards.both(counts.get(position, FALSE), present), item, value)
        closed.append(value)
    return closed


def slots(vm: Machine, items: Items, key: Value) -> list[tuple[Guard, int]]:
    """Which entries of `items.items` an index may mean."""
    size = len(items.items)
    if (repeated := _repeated_slot(items, key)) is not None:
        return [(TRUE, repeated)]
    index = key if isinstance(key, int) else numbers.position(key)
    if not items.is_sampled and isinstance(exact := numbers.exact(key), int):
        index = exact
    base, offset = numbers.split(key)
    if index is None and offset < 0 and base is items.length:
        index = offset
    if index is None:
        remaining, found = TRUE, []
        if size > budgets.OPTIONS:
            vm.give_up(Reason.OPTIONS)
        for slot in range(size if size <= budgets.OPTIONS else 0):
            picked = (
                vm.guards.both(remaining, vm.guards.doubtful("which item is picked"))
                if slot < size - 1
                else remaining
            )
            remaining = vm.guards.without(remaining, picked)
            found.append((picked, slot))
        return found
    if items.is_sampled:
        index = max(-size, min(index, size - 1))
    if not any(type(item) is Choice or item is MISSING for item in items.items):
        return [(TRUE, index % size)] if -size <= index < size else []
    order = range(size) if index >= 0 else range(size - 1, -1, -1)
    wanted = index if index >= 0 else -index - 1
    before = counts_before(vm, [items.items[slot] for slot in order])
    found = [
        (vm.guards.both(counts.get(wanted, FALSE), vm.presence(items.items[slot])[0]), slot)
        for slot, counts in zip(order, before, strict=False)
    ]
    return [each for each in found if each[0]]


def _repeated_slot(items: Items, key: Value) -> int | None:
    """Where each pass of a loop added several items, as a layer and then its activation."""
    if not items.filled_by or len(items.filled_by) != 2:
        return None
    earlier, later = items.filled_by.values()
    period, size = len(earlier), len(items.items)
    if period < 2 or len(later) != period or earlier[0] not in items.items:
        return None
    head = items.items.index(earlier[0])
    first, last = range(head, head + period), range(head + period, head + 2 * period)
    has_gaps = any(type(item) is Choice for item in items.items[: last.stop])
    if has_gaps or items.items[head : last.stop] != earlier + later:
        return None
    base, index = numbers.split(key)
    counter, factor = (base.counter, base.factor) if isinstance(base, Multiple) else (base, 1)
    if isinstance(key, int):
        index, is_last = key, False
    elif isinstance(counter, Counter):
        start, step = counter.count.start, counter.count.step
        if not isinstance(start, int) or not isinstance(step, int) or step * factor % period:
            return None
        index, is_last = index + start * factor, counter.is_last
    else:
        return None
    may_be_past_the_loop = size > last.stop and index >= (first.stop if is_last else last.stop)
    if index < first.start or may_be_past_the_loop:
        return None
    return (last if is_last or index >= first.stop else first)[(index - first.start) % period]


def is_a_sample(items: Items, key: Value) -> bool:
    """Whether an index into a sampled list means an item that no other pass or index means."""
    base, offset = numbers.split(key)
    size = len(items.items)
    if isinstance(base, Counter) and isinstance(base.count.start, int):
        position = numbers.position(key) or 0
        slot = max(size + position, 0) if base.is_last else min(position, size - 1)
        return items.others.setdefault((base.count, offset, slot), base) is base
    index = key if isinstance(key, int) else offset
    return -size < index < max(size - 1, 1) or index == -1


def sliced(vm: Machine, items: Items, key: Slice) -> Value:
    found, is_whole = visible(vm, items)
    bounds: list[Any] = [key.lower, key.upper, key.step]
    if all(each is None or isinstance(each, int) for each in bounds) and key.step != 0:
        kept = range(len(found))[slice(*bounds)]
        dropped = [item for slot, item in enumerate(found) if slot not in kept]
        if is_whole or all(vm.presence(item)[0] == TRUE for item in dropped):
            result = vm.new_list([found[slot] for slot in kept], items.kind)
            if items.is_sampled:
                result.items = result.items or found[-1:]
                result.mark_sampled()
            return result
    return Unknown()


def passed_over(items: Items, key: Value) -> range:
    """The slots that a loop's counter may mean in the passes that are not run."""
    counter, offset = numbers.split(key)
    if not isinstance(counter, Counter) or items.is_sampled:
        return range(0)
    start, index = counter.count.start, numbers.exact(key)
    if counter.is_last and isinstance(start, int):
        return range(len(items.items))[start + offset + 1 : index if isinstance(index, int) else -1]
    if counter.count.stop is None and offset and isinstance(index, int):
        return range(len(items.items))[index + 1 :]
    return range(0)
