"""Lists, tuples and dicts whose items may be present only under some guard."""

from functools import partial

from .. import budgets
from ..give_ups import Reason
from ..guards import FALSE, TRUE, Guard
from ..syntax.nodes import Node
from . import calls, classes, conditions, lookups, numbers, packages, positions, tables
from .machine import Machine
from .values import (
    MISSING,
    Choice,
    Class,
    Count,
    Counter,
    Function,
    Generator,
    Instance,
    Items,
    Module,
    Range,
    Slice,
    Sort,
    Table,
    Unknown,
    Value,
    contents_of,
    is_number,
    key_of,
    number,
    untracked,
)


def part_of(owner: Unknown, key: object) -> Value:
    """An item of an unknown value. The same key gives the same item."""
    if ("item", key) not in owner.derived:
        # Shapes are the commonest plain sequences.
        sort = Sort.NUMBER if owner.sort is Sort.PLAIN and owner.name == "shape" else owner.sort
        name = key if isinstance(key, str) else ""
        part = owner.derived["item", key] = Unknown(name, sort, owner)
        part.is_keyed = isinstance(key, str)
    found: Value = owner.derived["item", key]
    return found


def members(
    vm: Machine, value: Value, count: int | None = None, short: int = budgets.SHORT_RANGE
) -> Items:
    """What iterating gives. `count` is how many are expected, if that is known."""
    if isinstance(value, Items):
        return value
    if isinstance(value, Table):
        keys = [
            vm.only_if(vm.presence(entry)[0], value.key_for(key))
            for key, entry in value.entries.items()
        ]
        return vm.new_list(keys) if keys or not value.is_open else members(vm, Unknown())
    if isinstance(value, Range):
        return _counters(vm, value, count or short)
    if isinstance(value, str):
        return vm.new_list(list(value[: budgets.ITEMS]))
    if isinstance(value, Choice):
        return _members_of_each(vm, value, count, short)
    if isinstance(value, Generator):
        collected = vm.new_list([])
        value.run(lambda item: append(vm, collected, item))
        return collected
    if isinstance(value, Instance):
        inner = classes.call_method(vm, value, "__iter__")
        return members(vm, Unknown() if inner in (MISSING, value) else inner, count)
    if isinstance(value, Class) and isinstance(listed := value.namespace.get("__members__"), Table):
        return vm.new_list(list(listed.entries.values()))
    if rows := vm.library.rows(value, count):
        return rows
    owner = value if isinstance(value, Unknown) else Unknown()
    if count is not None:
        return vm.new_list([part_of(owner, index) for index in range(count)])
    # Reading a stream again gives new items; parts of a result stay the same.
    slots = (0, -1) if vm.library.is_in_graph(owner) else (object(), object())
    items = [part_of(owner, slot) for slot in slots]
    return Items(items, "list", vm.guard, vm.time, owner.derived.setdefault("len", number()))


def _members_of_each(vm: Machine, value: Choice, count: int | None, short: int) -> Items:
    lists: list[tuple[Guard, Items]] = []
    for guard, option in value.options:
        if option is not None and option is not MISSING:
            found = vm.under(guard, partial(members, vm, option, count, short))
            if isinstance(found, Items):
                lists.append((guard, found))
    result = vm.new_list([])
    for index in range(max((len(each.items) for _, each in lists), default=0)):
        options = [
            (g, each.items[index] if index < len(each.items) else MISSING) for g, each in lists
        ]
        result.items.append(vm.merge(options))
    if any(each.is_sampled for _, each in lists):
        result.mark_sampled()
    return result


def _counters(vm: Machine, bounds: Range, short: int) -> Items:
    start, stop, step = bounds.start, bounds.stop, bounds.step
    steps = None
    if isinstance(start, int) and isinstance(stop, int) and isinstance(step, int) and step:
        steps = range(start, stop, step)
        if not steps[short:]:
            return vm.new_list(list(steps))
    if isinstance(stop, Choice) and all(isinstance(each, int) for _, each in stop.options):
        return members(vm, vm.each(stop, lambda end: Range(start, end, step)), None, short)
    if step == -1:
        count = Count(_successor(stop), _successor(start), values=steps)
        items: list[Value] = [Counter(count, True), Counter(count, False)]
    else:
        count = Count(start, stop if step == 1 else number(), step, steps)
        items = [Counter(count, False), Counter(count, True)]
    length = stop if start == 0 and step == 1 and isinstance(stop, Unknown) else number()
    return Items(items, "list", vm.guard, vm.time, length)


def _successor(value: Value) -> Value:
    return value + 1 if isinstance(value, int) else numbers.combine("add", value, 1)


def length(vm: Machine, value: Value) -> Value:
    if isinstance(value, Choice):
        return vm.each(value, lambda option: length(vm, option))
    if isinstance(value, Instance):
        result = classes.call_method(vm, value, "__len__")
        return value.guessed.setdefault("__len__", number()) if result is MISSING else result
    if isinstance(value, Unknown):
        return value.remember("len", number(f"len({value.name})" if value.name else ""))
    if isinstance(value, Items | Range | str) or (isinstance(value, Table) and not value.is_open):
        items = members(vm, value, short=budgets.ITEMS)
        if items.length:
            items.length.derived["truth"] = conditions.truth(vm, items)
            return items.length
        found, is_whole = positions.visible(vm, items)
        counts = {len(found): TRUE} if is_whole else positions.counts_before(vm, found)[-1]
        if len(counts) <= budgets.SHORT_RANGE:
            return vm.merge([(guard, count) for count, guard in counts.items()])
    return number()


def get_item(vm: Machine, owner: Value, key: Value) -> Value:
    if isinstance(owner, Choice):
        return vm.each(owner, lambda option: get_item(vm, option, key))
    if isinstance(owner, Items | Table | str | Range) and isinstance(key, Choice):
        return vm.each(key, lambda option: get_item(vm, owner, option))
    if isinstance(owner, Table):
        return tables.get_item(vm, owner, key)
    if isinstance(owner, str):
        letters = get_item(vm, members(vm, owner), key)
        return "".join(map(str, letters.items)) if isinstance(letters, Items) else letters
    if isinstance(owner, Items | Range):
        items = members(vm, owner)
        if isinstance(key, Slice):
            return positions.sliced(vm, items, key)
        is_vague = not isinstance(key, int) and numbers.position(key) is None
        if is_vague and items.items and all(map(is_number, items.items)):
            return number()
        options = [
            (g, vm.presence(items.items[slot])[1]) for g, slot in positions.slots(vm, items, key)
        ]
        if items.is_sampled and not positions.is_a_sample(items, key):
            return items.others.setdefault(key_of(key), vm.library.another_like(vm.merge(options)))
        return vm.merge(options)
    if isinstance(owner, Unknown) and owner.path.endswith(".__dict__"):
        module = lookups.external(vm, owner.path.removesuffix(".__dict__"))
        return calls.call_with(vm, vm.library.builtin("getattr"), module, key)
    if isinstance(owner, Module):  # its `globals()` or its `__dict__`
        return calls.call_with(vm, vm.library.builtin("getattr"), owner, key)
    if isinstance(owner, Class) and (lookup := classes.find(vm, owner, "<item>")) is not MISSING:
        return calls.call_with(vm, lookup, owner, key)
    if isinstance(owner, Instance):
        result = classes.call_method(vm, owner, "__getitem__", key)
        return Unknown() if result is MISSING else result
    result = vm.library.item(owner, key)
    if result is not MISSING:
        return result
    if isinstance(owner, Function):  # an unseen decorator has replaced it, as by a GPU kernel
        return Unknown()
    if not isinstance(owner, Unknown):
        return owner  # a generic class
    if isinstance(key, Slice):
        part = Unknown(owner.name, owner.sort, owner)
        part.derived["slice of"] = owner
        return part
    return vm.narrow(part_of(owner, key_of(key)))


def set_item(
    vm: Machine, owner: Value, key: Value, value: Value, target: Node | None = None
) -> None:
    if isinstance(owner, Choice):
        vm.each(owner, lambda option: set_item(vm, option, key, value, target))
    elif isinstance(owner, Items | Table) and isinstance(key, Choice):
        vm.each(key, lambda option: set_item(vm, owner, option, value, target))
    elif isinstance(owner, Instance):
        classes.call_method(vm, owner, "__setitem__", key, value)
    elif isinstance(owner, Items | Table) or not vm.library.set_item(owner, key, value):
        _store(vm, owner, key, value)
        if vm.bindings and target:
            vm.bindings.put(owner, vm.now(), target, value)


def _store(vm: Machine, owner: Value, key: Value, value: Value) -> None:
    if isinstance(owner, Table):
        tables.store(vm, owner, key, value)
    elif isinstance(owner, Items) and isinstance(key, Slice):
        is_all = key.lower is None and key.upper is None
        clear(vm, owner)
        extend(vm, owner, value if is_all else Unknown())
    elif isinstance(owner, Items):
        owner.others[key_of(key)] = value
        for slot in positions.passed_over(owner, key):
            owner.items[slot] = vm.updated(owner.items[slot], untracked(), owner.exists_when)
        for guard, slot in positions.slots(vm, owner, key):
            new = vm.select(guard, value, owner.items[slot])
            owner.items[slot] = vm.updated(owner.items[slot], new, owner.exists_when)
    elif isinstance(owner, Unknown) and value is not MISSING:
        packages.note_assignment(vm, owner, "", value)
        if not isinstance(key, str):
            vm.packages.written[owner] = vm.now().time
        old = part_of(owner, key_of(key))
        owner.derived["item", key_of(key)] = vm.updated(old, value, TRUE)


def delete_item(vm: Machine, owner: Value, key: Value) -> None:
    if isinstance(owner, Instance):
        classes.call_method(vm, owner, "__delitem__", key)
    elif isinstance(owner, Items) and isinstance(key, Slice):
        set_item(vm, owner, key, vm.new_list([]))
    elif isinstance(owner, Items | Table):
        set_item(vm, owner, key, MISSING)
        if isinstance(owner, Items):
            owner.items = [item for item in owner.items if item is not MISSING]


def append(vm: Machine, items: Items, value: Value) -> None:
    if items.kind == "set" and value in items.items:
        return
    if vm.loops.sampling_since >= items.created_at or len(items.items) >= budgets.ITEMS:
        items.mark_sampled()
        if len(items.items) > budgets.ITEMS // 2:
            vm.give_up(Reason.ITEMS)
            del items.items[budgets.ITEMS // 2]
    item = vm.updated(MISSING, value, items.exists_when)
    last = items.items[-1] if items.items else None
    if type(item) is Choice and type(last) is Choice:
        # The two sides of an `if` that each append an item fill one slot.
        absent = next((guard for guard, option in last.options if option is MISSING), FALSE)
        if not vm.guards.without(vm.guard, absent):
            items.items[-1] = vm.select(vm.guard, value, last)
            if type(merged := items.items[-1]) is Choice:
                kept = [
                    each for each in merged.options if vm.guards.both(each[0], items.exists_when)
                ]
                items.items[-1] = vm.merge(kept)
            return
    items.items.append(item)
    if vm.loops.sampling_since >= items.created_at:
        items.filled_by = items.filled_by or {}
        items.filled_by.setdefault(vm.loops.sampled_pass, []).append(item)


def extend(vm: Machine, items: Items, source: Value) -> None:
    more = members(vm, source)
    vm.spend(len(more.items) // 8)
    if more.filled_by and not items.items and vm.loops.sampling_since < items.created_at:
        items.filled_by = dict(more.filled_by)
    for item in list(more.items):
        append(vm, items, item)
    if more.is_sampled:
        items.mark_sampled()


def clear(vm: Machine, container: Items | Table) -> None:
    if isinstance(container, Table):
        for key, old in container.entries.items():
            container.entries[key] = vm.updated(old, MISSING, container.exists_when)
    else:
        remaining = [vm.updated(old, MISSING, container.exists_when) for old in container.items]
        container.items = [item for item in remaining if item is not MISSING]


def update(vm: Machine, table: Table, source: Value) -> None:
    source = contents_of(source)
    if isinstance(source, Choice):
        vm.each(source, lambda option: update(vm, table, option))
    elif isinstance(source, Table):
        table.is_open |= source.is_open
        table.guessed.update(source.guessed)
        for present, key, value in tables.pairs(vm, source):
            vm.under(present, partial(set_item, vm, table, key, value))
    elif isinstance(source, Items | Generator):
        for item in members(vm, source).items:
            present, pair = vm.presence(item)
            vm.under(present, partial(_set_pair, vm, table, pair))
    elif source is not None:
        table.is_open = True


def _set_pair(vm: Machine, table: Table, pair: Value) -> None:
    key, value = unpack(vm, pair, 2)
    set_item(vm, table, key, value)


def unpack(vm: Machine, value: Value, count: int) -> list[Value]:
    items = members(vm, value, count)
    if len(items.items) == count and not any(type(item) is Choice for item in items.items):
        return list(items.items)
    return [get_item(vm, items, index) for index in range(count)]
