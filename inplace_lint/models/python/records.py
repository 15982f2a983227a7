"""Named tuples, dataclasses, namespaces and enums."""

import re
from collections.abc import Callable
from functools import partial

from ...interpreter import (
    attributes,
    calls,
    classes,
    conditions,
    containers,
    lookups,
    reflection,
)
from ...interpreter.machine import Machine
from ...interpreter.values import (
    MISSING,
    Arguments,
    Class,
    Descriptor,
    Function,
    Instance,
    Native,
    Partial,
    Table,
    Unknown,
    Value,
    is_constant,
    untracked,
)
from ...syntax.units import Kind
from . import builtins

Model = Callable[[Machine, Arguments], Value]

_FIELDS = "__dataclass_fields__"
_DESCRIBED = "<fields>"


def imported(vm: Machine, path: str) -> Value:
    if path in _FUNCTIONS:
        return Native(_FUNCTIONS[path], vm, path, binds=False)
    if path == "dataclasses.MISSING":
        return reflection.record("MISSING")
    if path == "typing.NamedTuple":
        return Class("NamedTuple", [], {"<make>": Native(_make_named_tuple, vm)})
    if path in ("enum.Enum", "enum.IntEnum", "enum.StrEnum"):
        return Class(path.removeprefix("enum."), [], {"<subclassed>": Native(_make_members, vm)})
    return MISSING


def _named_tuple_class(vm: Machine, given: Arguments) -> Value:
    names = given.get(1, "field_names")
    listed = (
        re.findall(r"\w+", names) if isinstance(names, str) else containers.members(vm, names).items
    )
    cls = Class(str(given.get(0)), [], {"<make>": Native(_make_named_tuple, vm)})
    cls.fields = [name for name in listed if isinstance(name, str)]
    return cls


def _make_named_tuple(vm: Machine, given: Arguments) -> Value:
    cls = given.get(0)
    assert isinstance(cls, Class)
    result = vm.new_tuple(*classes.field_values(vm, cls, given.rest()).values())
    result.cls = cls
    if not cls.inherits(tuple_class := _class(builtins.named(vm, "tuple"))):
        cls.ancestors.append(tuple_class)
    return result


def _class(value: Value) -> Class:
    assert isinstance(value, Class)
    return value


def _dataclass(vm: Machine, given: Arguments) -> Value:
    cls = given.get(0)
    if not isinstance(cls, Class):
        return Partial(Native(_dataclass, vm), Arguments([], given.keywords))
    for name, method in (("__init__", _initialise_fields), ("__eq__", _have_equal_fields)):
        if name not in cls.pending and given.get(None, name.strip("_")) is not False:
            cls.namespace.setdefault(name, Native(method, vm))
            cls.found.pop(name, None)
    cls.namespace[_FIELDS] = Descriptor("property", Native(_fields_by_name, vm))
    cls.found.pop(_FIELDS, None)
    return cls


def _initialise_fields(vm: Machine, given: Arguments) -> None:
    instance = given.get(0)
    if isinstance(instance, Instance):
        instance.attributes.update(classes.field_values(vm, instance.cls, given.rest()))
        # Called unseen, it would be taken to replace the tensors that it has just been given.
        if not calls.is_given_up(vm, classes.find(vm, instance.cls, "__post_init__")):
            classes.call_method(vm, instance, "__post_init__")


def _field(vm: Machine, given: Arguments) -> Value:
    factory = given.get(None, "default_factory")
    return Descriptor("staticmethod", factory) if factory else given.get(None, "default", Unknown())


def _dataclass_of(value: Value) -> Class | None:
    cls = value.cls if isinstance(value, Instance) else value
    return cls if isinstance(cls, Class) and classes.has_member(cls, _FIELDS) else None


def _is_dataclass(vm: Machine, given: Arguments) -> Value:
    return vm.each(
        given.get(0),
        lambda each: Unknown() if isinstance(each, Unknown) else bool(_dataclass_of(each)),
    )


def _fields_by_name(vm: Machine, given: Arguments) -> Value:
    cls = _dataclass_of(given.get(0))
    if cls is None:
        return untracked()
    if _DESCRIBED not in cls.namespace:
        owners = [cls, *cls.ancestors]
        names = [
            name
            for name in cls.fields
            if all(reflection.annotation_of(each, name) != "ClassVar" for each in owners)
        ]
        cls.namespace[_DESCRIBED] = Table({name: _described(vm, cls, name) for name in names})
    return cls.namespace[_DESCRIBED]


def _described(vm: Machine, cls: Class, name: str) -> Instance:
    absent = lookups.external(vm, "dataclasses.MISSING")
    default, factory = classes.find(vm, cls, name), absent
    if isinstance(default, Descriptor) and default.kind == "staticmethod":
        factory, default = default.function, MISSING
    default = absent if default is MISSING else default
    return reflection.record(
        "Field", name=name, default=default, default_factory=factory, init=True
    )


def _fields(vm: Machine, given: Arguments) -> Value:
    table = _fields_by_name(vm, given)
    return vm.new_tuple(*table.entries.values()) if isinstance(table, Table) else table


def _as_dict(vm: Machine, given: Arguments) -> Value:
    cls = _dataclass_of(given.get(0))
    if cls is None:
        return untracked()
    return vm.new_table({name: attributes.get(vm, given.get(0), name) for name in cls.fields})


def namespace(vm: Machine, given: Arguments) -> Value:
    return Instance(Class("Namespace", [], {}, given.is_open), vm.guard, dict(given.keywords))


def _replace(vm: Machine, given: Arguments) -> Value:
    def replaced(old: Value) -> Value:
        if not isinstance(old, Instance):
            return Unknown()
        kept = {name: attributes.get(vm, old, name) for name in old.cls.fields}
        return calls.call(vm, old.cls, Arguments([], kept | given.keywords, given.is_open))

    return vm.each(given.get(0), replaced)


def _have_equal_fields(vm: Machine, given: Arguments) -> Value:
    left, right = given.get(0), given.get(1)
    if not (isinstance(left, Instance) and isinstance(right, Instance) and left.cls is right.cls):
        return False
    pairs = [(left.attributes.get(name), right.attributes.get(name)) for name in left.cls.fields]
    if all(is_constant(value) for pair in pairs for value in pair):
        return all(first == second for first, second in pairs)
    return vm.boolean(vm.guards.doubtful())


def _make_members(vm: Machine, given: Arguments) -> None:
    cls, members = _class(given.get(0)), vm.new_table({})
    is_plain = not any(each.name in ("str", "int", "StrEnum", "IntEnum") for each in cls.ancestors)
    assigned = [name for name, units in cls.pending.items() if units[0].kind is Kind.ASSIGNMENT]
    for name in [each for each in (*cls.namespace, *assigned) if each[0].isalpha()]:
        value = classes.own_member(vm, cls, name)
        if not isinstance(value, Function | Descriptor):
            member = Instance(cls, attributes={"name": name, "value": value})
            cls.namespace[name] = members.entries[name] = member
    cls.namespace["__members__"] = members
    cls.namespace["<make>"] = Native(partial(_member_with, vm, "value"), members)
    cls.namespace["<item>"] = Native(partial(_member_with, vm, "name"), members)
    if not is_plain:
        cls.namespace.setdefault("__eq__", Native(_has_value, vm))
        cls.namespace.setdefault("__getattr__", Native(_of_value, vm))


def _member_with(vm: Machine, attribute: str, members: Table, given: Arguments) -> Value:
    def member_for(wanted: Value) -> Value:
        for member in members.entries.values():
            if wanted in (member, attributes.get(vm, member, attribute)):
                return member
        return Unknown()

    return vm.each(given.get(1), member_for)


def _of_value(vm: Machine, given: Arguments) -> Value:
    return attributes.get(vm, attributes.get(vm, given.get(0), "value"), str(given.get(1)))


def _has_value(vm: Machine, given: Arguments) -> Value:
    other = given.get(1)
    value = attributes.get(vm, given.get(0), "value")
    return not isinstance(other, Instance) and vm.boolean(conditions.equal(vm, value, other))


_FUNCTIONS: dict[str, Model] = {
    "collections.namedtuple": _named_tuple_class,
    "dataclasses.dataclass": _dataclass,
    "dataclasses.field": _field,
    "dataclasses.fields": _fields,
    "dataclasses.is_dataclass": _is_dataclass,
    "dataclasses.asdict": _as_dict,
    "dataclasses.replace": _replace,
    "types.SimpleNamespace": namespace,
    "argparse.Namespace": namespace,
}
