"""Python's built-in functions and types."""

import builtins as python_builtins
from collections.abc import Callable
from functools import partial

from ..guards import FALSE, TRUE
from . import attributes, calls, classes, conditions, containers, loops, numbers, operators, scopes
from .machine import Machine
from .values import (
    MISSING,
    Arguments,
    Class,
    Count,
    Counter,
    Descriptor,
    Function,
    Generator,
    Instance,
    Items,
    Native,
    Partial,
    Range,
    Slice,
    Sort,
    Super,
    Table,
    Unknown,
    Value,
    is_constant,
    is_number,
    number,
)

Model = Callable[[Machine, Arguments], Value]


def named(vm: Machine, name: str) -> Value:
    key = f"builtins.{name}"
    if key not in vm.externals:
        vm.externals[key] = _make(vm, name)
    return vm.externals[key]


def _make(vm: Machine, name: str) -> Value:
    if name in _TYPES:
        maker = Native(lambda _, given: _construct(vm, name, given), None)
        return Class(name, [], {"<make>": maker}, is_open=name in ("dict", "list"))
    if name == "object":
        return Class(name, [], {})
    if name in _FUNCTIONS:
        return Native(_FUNCTIONS[name], vm, name, binds=False)
    if name == "__name__":
        return ""
    return Native(lambda _, given: Unknown("", Sort.PLAIN), None, name, binds=False)


def _construct(vm: Machine, name: str, given: Arguments) -> Value:
    cls = given.get(0)
    if isinstance(cls, Class) and cls.scope and name == "dict":
        return Unknown()  # a subclass, whose own methods we would not follow
    return _TYPES[name](vm, given.rest())


def type_of(vm: Machine, value: Value) -> Value:
    if isinstance(value, Instance):
        return value.cls
    if isinstance(value, Items):
        return value.cls or named(vm, value.kind)
    if isinstance(value, Table):
        return named(vm, "dict")
    if isinstance(value, Class | Slice):
        return named(vm, "type" if isinstance(value, Class) else "slice")
    if is_constant(value):
        return named(vm, type(value).__name__)
    found = vm.library.attribute(value, "__class__")
    if found is MISSING and isinstance(value, Unknown):
        return attributes.get(vm, value, "__class__")
    return Unknown() if found is MISSING else found


def _collection(kind: str, vm: Machine, given: Arguments) -> Value:
    if not given.positional:
        return vm.new_list([], kind)

    def convert(source: Value) -> Value:
        if isinstance(source, Unknown) and source.sort is not Sort.ANY:
            return source
        items = containers.members(vm, source)
        return vm.new_list(list(items.items), kind, like=items)

    return vm.each(given.get(0), convert)


def make_dict(vm: Machine, given: Arguments) -> Table:
    table = vm.new_table({})
    containers.update(vm, table, given.get(0))
    table.entries.update(given.keywords.items())
    table.is_open |= given.is_open
    return table


def _numeric(name: str, vm: Machine, given: Arguments) -> Value:
    values = given.positional
    if name in ("min", "max") and len(values) == 1:
        items = containers.members(vm, values[0])
        values = [Unknown()] if items.is_sampled else items.items
    if values and all(isinstance(each, int | float | str) for each in values):
        try:
            result = getattr(python_builtins, name)(*values)
            return numbers.fold("pos", result) if is_number(result) else result
        except (ArithmeticError, TypeError, ValueError):
            return number()
    if name == "abs" and (result := vm.library.operate("abs", values)) is not MISSING:
        return result
    is_numeric = name in ("int", "float", "round") or any(map(is_number, values))
    return number() if is_numeric else Unknown()


def _text(vm: Machine, given: Arguments) -> Value:
    text = numbers.as_text(given.get(0, default=""))
    return Unknown("", Sort.PLAIN) if text is None else text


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
    found, is_whole = containers.visible(vm, items)
    indices: list[Value] = [operators.binary(vm, "add", start, i) for i in range(len(found))]
    if items.length and found:
        count = Count(start, operators.binary(vm, "add", items.length, start))
        indices = [number() for _ in found]
        indices[-1], indices[0] = Counter(count, True), Counter(count, False)
    elif not is_whole:
        indices = [containers.length(vm, vm.new_list(found[:i])) for i in range(len(found))]
        indices = [operators.binary(vm, "add", start, each) for each in indices]
    pairs = []
    for index, item in zip(indices, found, strict=True):
        present, item = vm.presence(item)
        pairs.append(vm.only_if(present, vm.new_tuple(index, item)))
    return vm.new_list(pairs, like=items)


def _zip(vm: Machine, given: Arguments) -> Value:
    columns = [containers.members(vm, each) for each in given.positional]
    rows = [containers.visible(vm, each)[0] for each in columns]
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
    ordered = list(items.items)
    if not given.keywords and len({type(each) for each in ordered}) == 1:
        ordered = sorted(ordered) if isinstance(ordered[0], int | str) else ordered  # type: ignore[type-var]
    return vm.new_list(ordered, like=items)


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


def _getattr(vm: Machine, given: Arguments) -> Value:
    owner, default = given.get(0), given.get(2, default=MISSING)

    def read(name: Value) -> Value:
        if not isinstance(name, str):
            return Unknown()
        exists = TRUE if default is MISSING else attributes.has(vm, owner, name)
        return vm.select(exists, vm.under(exists, lambda: attributes.get(vm, owner, name)), default)

    return vm.each(given.get(1), read)


def _setattr(vm: Machine, given: Arguments) -> None:
    owner, name = given.get(0), given.get(1)
    key = name if isinstance(name, str) else f"<set at {vm.now().time}>"
    attributes.assign(vm, owner, key, given.get(2, default=MISSING), vm.node)


def _hasattr(vm: Machine, given: Arguments) -> Value:
    name = given.get(1)
    exists = attributes.has(vm, given.get(0), name) if isinstance(name, str) else vm.guards.free()
    return vm.boolean(exists)


def _issubclass(vm: Machine, given: Arguments) -> Value:
    def test(cls: Value) -> int:
        stand_in = Instance(cls) if isinstance(cls, Class) else cls
        return classes.is_instance(vm, stand_in, given.get(1))

    return vm.boolean(vm.any_option(given.get(0), test))


def _callable(vm: Machine, given: Arguments) -> Value:
    def test(value: Value) -> int:
        if isinstance(value, Unknown):
            return conditions.question(vm, value, "callable")
        return conditions.known(isinstance(value, Function | Native | Partial | Class | Instance))

    return vm.boolean(vm.any_option(given.get(0), test))


def _super(vm: Machine, given: Arguments) -> Value:
    function = vm.frame.function
    after = given.get(0, default=function.owner if function else None)
    instance = given.get(1, default=vm.frame.receiver)
    return Super(after, instance) if isinstance(after, Class) else Unknown()


def _eval(vm: Machine, given: Arguments) -> Value:
    """Only a dotted name, which is how configurations choose a layer."""
    text = given.get(0)
    parts = text.split(".") if isinstance(text, str) else [""]
    if not all(part.isidentifier() for part in parts):
        return Unknown()
    value = scopes.lookup(vm, parts[0])
    for part in parts[1:]:
        value = attributes.get(vm, value, part)
    return value


def descriptor(kind: str, vm: Machine, given: Arguments) -> Value:
    return Descriptor(kind, given.get(0), given.get(1))


_TYPES: dict[str, Model] = {
    **{kind: partial(_collection, kind) for kind in ("list", "tuple", "set")},
    **{name: partial(_numeric, name) for name in ("int", "float")},
    "frozenset": partial(_collection, "set"),
    "dict": make_dict,
    "str": _text,
    "bytes": lambda vm, given: Unknown("", Sort.PLAIN),
    "NoneType": lambda vm, given: None,
    "bool": lambda vm, given: vm.boolean(conditions.truth(vm, given.get(0))),
    "type": lambda vm, given: vm.each(given.get(0), lambda value: type_of(vm, value)),
    "slice": lambda vm, given: Slice(
        *[None, *given.positional, None, None][len(given.positional) > 1 :][:3]
    ),
}
_FUNCTIONS: dict[str, Model] = {
    **{name: partial(_numeric, name) for name in ("min", "max", "abs", "round")},
    **{kind: partial(descriptor, kind) for kind in ("property", "classmethod", "staticmethod")},
    "len": lambda vm, given: containers.length(vm, given.get(0)),
    "isinstance": lambda vm, given: vm.boolean(classes.is_instance(vm, given.get(0), given.get(1))),
    "pow": lambda vm, given: operators.binary(vm, "pow", given.get(0), given.get(1)),
    "vars": lambda vm, given: attributes.get(vm, given.get(0, default=Unknown()), "__dict__"),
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
    "getattr": _getattr,
    "setattr": _setattr,
    "delattr": _setattr,
    "hasattr": _hasattr,
    "issubclass": _issubclass,
    "callable": _callable,
    "super": _super,
    "eval": _eval,
}
