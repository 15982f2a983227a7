"""Dicts whose keys are also attributes: the base of every config library's nodes."""

from collections.abc import Callable
from functools import partial

from ... import budgets
from ...interpreter import calls, classes, containers, lookups, tables
from ...interpreter.machine import Machine
from ...interpreter.values import (
    MISSING,
    Arguments,
    Choice,
    Class,
    Instance,
    Items,
    Native,
    Table,
    Unknown,
    Value,
    contents_of,
)
from . import builtins

Model = Callable[[Machine, Arguments], Value]

BASE = "easydict.EasyDict"
_ALIKE = frozenset(
    {"addict.Dict", "attrdict.AttrDict", "box.Box", "dotmap.DotMap", "munch.Munch"}
    | {"munch.munchify", "munch.Munch.fromDict", "bunch.Bunch"}
    | {"ml_collections.ConfigDict", "ml_collections.config_dict.ConfigDict"}
)


def imported(vm: Machine, path: str) -> Value:
    if path in _ALIKE:
        return lookups.external(vm, BASE)
    if path != BASE:
        return MISSING
    base = builtins.named(vm, "dict")
    assert isinstance(base, Class)
    cls = Class("EasyDict", [base], {name: Native(run, vm) for name, run in _METHODS.items()})
    cls.namespace["fromDict"] = cls
    return cls


def converted(vm: Machine, cls: Class, value: Value, depth: int = budgets.CONFIG_DEPTH) -> Value:
    """With each plain dict in it as a node of this class."""
    vm.spend()
    if isinstance(value, Table | Items) and not depth:
        return Unknown()
    if isinstance(value, Table):
        table = tables.copy(vm, value)
        table.entries = {k: converted(vm, cls, v, depth - 1) for k, v in value.entries.items()}
        return Instance(cls, vm.guard, contents=table)
    if isinstance(value, Items) and value.cls is None:
        return vm.new_list(
            [converted(vm, cls, v, depth - 1) for v in value.items], value.kind, value
        )
    if isinstance(value, Choice):
        return Choice([(g, converted(vm, cls, v, depth)) for g, v in value.options], value.default)
    return value


def copied(vm: Machine, value: Value, depth: int = budgets.CONFIG_DEPTH) -> Value:
    """With each node in it as a new plain dict."""
    vm.spend()
    value = contents_of(value)
    if isinstance(value, Table | Items) and not depth:
        return Unknown()
    if isinstance(value, Table):
        table = tables.copy(vm, value)
        table.entries = {key: copied(vm, v, depth - 1) for key, v in value.entries.items()}
        return table
    if isinstance(value, Items) and value.cls is None:
        return vm.new_list([copied(vm, v, depth - 1) for v in value.items], value.kind, value)
    if isinstance(value, Choice):
        return Choice([(g, copied(vm, v, depth)) for g, v in value.options], value.default)
    return value


def table_of(value: Value) -> Table | None:
    contents = contents_of(value)
    return contents if isinstance(contents, Table) else None


def merge(vm: Machine, target: Value, source: Value, replacing: str = "") -> None:
    """Update a dict and those in it. One that has the key `replacing` is not merged, but put in."""
    _merge(vm, target, copied(vm, source), replacing)


def _merge(vm: Machine, target: Value, source: Value, replacing: str) -> None:
    table = table_of(target)
    if isinstance(source, Choice):
        vm.each(source, lambda option: _merge(vm, target, option, replacing))
    elif table and isinstance(source, Unknown):
        forget(vm, table)
    elif table and isinstance(source, Table):
        table.is_open |= source.is_open
        for present, key, new in tables.pairs(vm, source):
            old = tables.entry(vm, table, key)
            if (
                isinstance(new, Table)
                and new.entries.pop(replacing, None) is not True
                and table_of(old)
            ):
                vm.under(present, partial(_merge, vm, old, new, replacing))
            else:
                vm.under(present, partial(containers.set_item, vm, target, key, new))


def forget(vm: Machine, table: Table) -> None:
    """Something unseen may have changed any of its settings."""
    pending = [table]
    for each in pending:
        each.is_open = True
        for key, value in each.entries.items():
            if (inner := table_of(value)) is None:
                each.entries[key] = vm.updated(value, Unknown(str(key)), each.exists_when)
            elif inner not in pending:
                pending.append(inner)


def _make(vm: Machine, given: Arguments) -> Value:
    cls = given.get(0)
    assert isinstance(cls, Class)
    return classes.initialised(vm, Instance(cls, vm.guard, contents=vm.new_table({})), given.rest())


def _update(vm: Machine, given: Arguments) -> None:
    node, source = given.get(0), builtins.make_dict(vm, given.rest())
    if isinstance(node, Instance) and isinstance(node.contents, Table):
        containers.update(vm, node.contents, converted(vm, node.cls, source))


def _set(vm: Machine, given: Arguments) -> None:
    node = given.get(0)
    if isinstance(node, Instance):
        containers.set_item(vm, node.contents, given.get(1), converted(vm, node.cls, given.get(2)))


def _get(vm: Machine, given: Arguments) -> Value:
    return containers.get_item(vm, contents_of(given.get(0)), given.get(1))


def copy(vm: Machine, given: Arguments) -> Value:
    return calls.call_with(vm, lookups.external(vm, "copy.copy"), given.get(0))


_METHODS: dict[str, Model] = {
    "<make>": _make,
    "__init__": _update,
    "update": _update,
    "__getattr__": _get,
    "__setattr__": _set,
    "__setitem__": _set,
    "copy": copy,
    **dict.fromkeys(("to_dict", "toDict"), lambda vm, given: copied(vm, given.get(0))),
}
