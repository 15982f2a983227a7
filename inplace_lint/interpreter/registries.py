"""Registries: containers that other statements fill as their modules are imported.

Nothing is imported in full, so the statements that register a key run when it is looked up.
"""

from collections.abc import Collection
from functools import partial

from ..index.reading import facts
from ..index.registrations import registered_as
from ..syntax.units import Kind, Unit
from . import classes, packages, scopes
from .machine import Machine
from .values import Class, Instance, Module, Table, Value, contents_of

_SUBCLASS_HOOK = "__init_subclass__"


def may_register(scope: scopes.ModuleScope, unit: Unit) -> bool:
    """Whether a definition's decorator comes from this module, and so may fill a registry here."""
    roots = (name.partition(".")[0] for name in unit.decorators)
    binders = scope.source.binders
    return any(each.kind is not Kind.IMPORT for root in roots for each in binders.get(root, ()))


def fill(vm: Machine, scope: scopes.ModuleScope, name: str, value: Value) -> None:
    """Run the statements of a module that add to one of its containers."""
    is_registry = isinstance(value, Instance) or (isinstance(value, Table) and not value.entries)
    parts = [value.contents, *value.attributes.values()] if isinstance(value, Instance) else [value]
    for table in _filled_by_subclasses(vm, value) if isinstance(value, Class) else parts:
        if isinstance(table, Table) and not table.entries:
            # Other modules may add to it too. Those of a package are all searched.
            table.is_open |= table is contents_of(value) and not scope.package
            table.load = table.load or partial(_load, vm, scope, name, set())
    units = own = scope.source.extenders.get(name, [])
    if is_registry and scope.package:
        units = [
            unit for unit in scope.source.units if unit in own or name in _roots(unit.decorators)
        ]
    elif is_registry:
        units = [unit for unit in scope.source.units if unit in own or may_register(scope, unit)]
    scopes.run_aside(vm, scope, (unit for unit in units if unit not in scope.done))


def _filled_by_subclasses(vm: Machine, cls: Class) -> list[Value]:
    """The attributes of a class that its `__init_subclass__` may store into."""
    hooks = [facts(each) for each in cls.pending.get(_SUBCLASS_HOOK, ())]
    names = [name for hook in hooks if hook.writes for name in sorted(hook.attributes)]
    assigned = [name for name in names if name in cls.pending and name != _SUBCLASS_HOOK]
    return [classes.own_member(vm, cls, name) for name in assigned]


def _load(vm: Machine, home: scopes.ModuleScope, name: str, asked: set[str], key: str) -> None:
    if key in asked:
        return
    asked.add(key)
    units = home.source.units
    hooks = [
        (top, each) for top in units for each in top.members or () if _SUBCLASS_HOOK in each.names
    ]
    hooks += [(each, each) for each in units if each.kind is Kind.FUNCTION]
    handles = [name, *[top.names[0] for top, each in hooks if name in _roots(facts(each).names)]]
    if home.package:
        run_registrations(vm, key, handles)
        return
    subclasses = (each for each in units if each.bases and _registers(each, key, handles))
    scopes.run_aside(vm, home, (each for each in subclasses if each not in home.done))
    for source, unit, _ in registered_as(vm.project, vm.script, home.source, key, handles):
        scope = scopes.module_scope(vm, source)
        if unit not in scope.done:
            scopes.run_aside(vm, scope, [unit])


def run_registrations(vm: Machine, key: str, handles: Collection[str]) -> None:
    """Run what registers a key in the packages in view. `handles` are the registry's names."""
    installed = vm.packages.installed
    for package in sorted(vm.packages.followed):
        for name in installed.modules_with(package, key, handles) if installed else ():
            if isinstance(module := packages.import_module(vm, name), Module):
                scope = module.scope
                units = [each for each in scope.source.units if _registers(each, key, handles)]
                scopes.run_aside(vm, scope, (each for each in units if each not in scope.done))


def _registers(unit: Unit, key: str, handles: Collection[str]) -> bool:
    if any(each.rpartition(".")[2] in handles for each in unit.bases):
        return key == unit.names[0] or key in facts(unit).strings
    if unit.decorators:
        is_handled = any(part in handles for each in unit.decorators for part in each.split("."))
        return is_handled and (key == unit.names[0] or key in facts(unit).labels)
    if unit.kind in (Kind.FUNCTION, Kind.CLASS, Kind.IMPORT):
        return False
    found = facts(unit)
    words = found.strings.union(*[each.split(".") for each in found.names])
    return key in words and "__main__" not in words and not words.isdisjoint(handles)


def _roots(names: Collection[str]) -> set[str]:
    return {each.partition(".")[0] for each in names}
