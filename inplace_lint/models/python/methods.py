"""The methods of lists, dicts and strings."""

from collections.abc import Callable
from string import Formatter
from typing import Any

from ...guards import FALSE, TRUE
from ...interpreter import classes, conditions, containers, membership, numbers, tables
from ...interpreter.machine import Machine
from ...interpreter.values import (
    MISSING,
    Arguments,
    Items,
    Native,
    Sort,
    Table,
    Unknown,
    Value,
    contents_of,
    is_constant,
    number,
)
from . import iteration, sets

_TEXT_METHODS = frozenset(
    (
        "lower upper strip lstrip rstrip startswith endswith split rsplit replace find rfind count "
        "capitalize title isdigit removeprefix removesuffix partition rpartition "
        "isidentifier isalpha isalnum isnumeric isdecimal islower isupper casefold index"
    ).split()
)


def of_builtin(vm: Machine, owner: Value, name: str) -> Value:
    if isinstance(owner, Items):
        if owner.cls and name in owner.cls.fields:
            return containers.get_item(vm, owner, owner.cls.fields.index(name))
        if owner.cls and (member := classes.find(vm, owner.cls, name)) is not MISSING:
            return classes.bound(vm, member, owner, owner.cls)
        if name in _LIST_METHODS:
            return Native(lambda _, given: _LIST_METHODS[name](vm, owner, given), None)
    elif isinstance(owner, Table):
        if name in _DICT_METHODS:
            return Native(lambda _, given: _DICT_METHODS[name](vm, owner, given), None)
        return vm.otherwise(tables.entry(vm, owner, name), lambda: tables.guess(owner, name))
    elif isinstance(owner, str):
        return Native(lambda _, given: _text_method(vm, owner, name, given), None)
    if not any(hasattr(kind, name) for kind in (type(owner), list, set)):
        vm.fail_lookup()
    return Unknown(name)


def inherited(vm: Machine, base: str) -> dict[str, Value]:
    """What a subclass of `list` or `dict` inherits. Each method works on its `contents`."""

    def run(method: Callable[[Machine, Any, Arguments], Value], given: Arguments) -> Value:
        contents = contents_of(given.get(0))
        is_known = isinstance(contents, Table if base == "dict" else Items)
        return method(vm, contents, given.rest()) if is_known else Unknown()

    own = _DICT_METHODS if base == "dict" else _LIST_METHODS
    found = {**own, **_SPECIAL_METHODS, "__init__": own["update" if base == "dict" else "extend"]}
    return {name: Native(run, method) for name, method in found.items()}


def _text_method(vm: Machine, text: str, name: str, given: Arguments) -> Value:
    plain = [tuple(each.items) if isinstance(each, Items) else each for each in given.positional]
    if name == "join":
        parts = containers.members(vm, given.get(0)).items
        return numbers.text_of([each if isinstance(each, str) else None for each in parts], text)
    try:
        if name == "format":
            fields = [numbers.as_text(each) for each in given.values()]
            if None not in fields and not any(spec for _, _, spec, _ in Formatter().parse(text)):
                named = dict(zip(given.keywords, fields[len(plain) :], strict=True))
                return numbers.text_of([text.format(*fields, **named)])
        elif name in _TEXT_METHODS and len(text) < 1_000:
            result = getattr(text, name)(*plain)
            if isinstance(result, str):
                return numbers.text_of([result])
            return result if is_constant(result) else vm.new_list(list(result))
    except (AttributeError, LookupError, TypeError, ValueError):
        pass
    return Unknown("", Sort.PLAIN)


def _append(vm: Machine, items: Items, given: Arguments) -> None:
    containers.append(vm, items, given.get(0))
    _note(vm, items, given.get(0))


def _extend(vm: Machine, items: Items, given: Arguments) -> None:
    for source in given.positional:
        containers.extend(vm, items, source)
        _note(vm, items, source)


def _remove(vm: Machine, items: Items, given: Arguments) -> None:
    found = FALSE
    for slot, item in enumerate(items.items):
        is_it = vm.guards.without(conditions.equal(vm, item, given.get(0)), found)
        items.items[slot] = vm.updated(item, vm.select(is_it, MISSING, item), items.exists_when)
        if (found := vm.guards.either(found, is_it)) == TRUE:
            break
    items.items = [item for item in items.items if item is not MISSING]


def _sort(vm: Machine, items: Items, given: Arguments) -> None:
    items.items = iteration.in_order(vm, items.items, given)


def _replace_fields(vm: Machine, items: Items, given: Arguments) -> Value:
    fields = zip(items.cls.fields if items.cls else (), items.items, strict=False)
    result = vm.new_tuple(*[given.get(None, name, old) for name, old in fields])
    result.cls = items.cls
    return result


def _as_dict(vm: Machine, items: Items, given: Arguments) -> Value:
    return vm.new_table(dict(zip(items.cls.fields if items.cls else (), items.items, strict=False)))


def _insert(vm: Machine, items: Items, given: Arguments) -> None:
    position = given.get(0)
    item = vm.updated(MISSING, given.get(1), items.exists_when)
    items.items.insert(position if isinstance(position, int) else len(items.items), item)
    if vm.loops.sampling_since >= items.created_at:
        items.mark_sampled()
    _note(vm, items, given.get(1))


def _note(vm: Machine, items: Items, value: Value) -> None:
    if vm.bindings:
        vm.bindings.put(items, vm.now(), None, value)


def _pop(vm: Machine, items: Items, given: Arguments) -> Value:
    key = given.get(0, default=-1)
    value = containers.get_item(vm, items, key)
    containers.delete_item(vm, items, key)
    return value


def _index(vm: Machine, items: Items, given: Arguments) -> Value:
    answers = [conditions.equal(vm, item, given.get(0)) for item in items.items]
    first = next((index for index, answer in enumerate(answers) if answer), None)
    return first if first is not None and vm.boolean(answers[first]) is True else number()


def _get(vm: Machine, table: Table, given: Arguments) -> Value:
    key, default = given.get(0), given.get(1, "default")
    found = tables.entry(vm, table, key)
    return vm.otherwise(found, lambda: tables.guess(table, key) if table.is_open else default)


def _pop_entry(vm: Machine, table: Table, given: Arguments) -> Value:
    value = _get(vm, table, given)
    containers.delete_item(vm, table, given.get(0))
    return value


def _pop_last_entry(vm: Machine, table: Table, given: Arguments) -> Value:
    pairs = tables.pairs(vm, table)
    if not pairs:
        return Unknown()
    _, key, value = pairs[0 if given.get(0, "last") is False else -1]
    containers.delete_item(vm, table, key)
    return vm.new_tuple(key, value)


def _set_default(vm: Machine, table: Table, given: Arguments) -> Value:
    value = _get(vm, table, given)
    containers.set_item(vm, table, given.get(0), value)
    return value


def _update(vm: Machine, table: Table, given: Arguments) -> None:
    containers.update(vm, table, given.get(0))
    containers.update(vm, table, vm.new_table(given.keywords))
    table.is_open |= given.is_open


def _view(pick: Callable[[Machine, Value, Value], Value]) -> Callable[..., Value]:
    def listed(vm: Machine, table: Table, given: Arguments) -> Value:
        pairs = tables.pairs(vm, table)
        if not pairs and table.is_open:
            return Unknown()
        result = vm.new_list([vm.only_if(g, pick(vm, key, value)) for g, key, value in pairs])
        if table.is_open:
            result.mark_sampled()
        return result

    return listed


_LIST_METHODS: dict[str, Callable[[Machine, Items, Arguments], Value]] = {
    "append": _append,
    "add": _append,
    "extend": _extend,
    "update": _extend,
    "remove": _remove,
    "discard": _remove,
    "sort": _sort,
    "_replace": _replace_fields,
    "_asdict": _as_dict,
    "insert": _insert,
    "appendleft": lambda vm, items, given: _insert(vm, items, given.after(0)),
    "pop": _pop,
    "popleft": lambda vm, items, given: _pop(vm, items, given.after(0)),
    "index": _index,
    **sets.METHODS,
    "clear": lambda vm, items, given: containers.clear(vm, items),
    "reverse": lambda vm, items, given: items.items.reverse(),
    "copy": lambda vm, items, given: vm.new_list(list(items.items), items.kind, like=items),
}
_DICT_METHODS: dict[str, Callable[[Machine, Table, Arguments], Value]] = {
    "get": _get,
    "pop": _pop_entry,
    "popitem": _pop_last_entry,
    "setdefault": _set_default,
    "update": _update,
    "keys": _view(lambda vm, key, value: key),
    "values": _view(lambda vm, key, value: value),
    "items": _view(lambda vm, key, value: vm.new_tuple(key, value)),
    "clear": lambda vm, table, given: containers.clear(vm, table),
    "copy": lambda vm, table, given: tables.copy(vm, table),
}
_SPECIAL_METHODS: dict[str, Callable[[Machine, Any, Arguments], Value]] = {
    "__getitem__": lambda vm, owner, given: containers.get_item(vm, owner, given.get(0)),
    "__setitem__": lambda vm, owner, given: containers.set_item(
        vm, owner, given.get(0), given.get(1)
    ),
    "__delitem__": lambda vm, owner, given: containers.delete_item(vm, owner, given.get(0)),
    "__contains__": lambda vm, owner, given: vm.boolean(
        membership.contains(vm, owner, given.get(0))
    ),
    "__len__": lambda vm, owner, given: containers.length(vm, owner),
    "__iter__": lambda vm, owner, given: owner,
}
