"""The special attributes through which code looks at functions and classes."""

from ..syntax import nodes
from . import classes, lookups
from .machine import Machine
from .values import MISSING, Arguments, Class, Function, Instance, Native, Partial, Table, Value


def of_function(vm: Machine, function: Function, name: str) -> Value:
    node = function.node
    if name == "__name__":
        return node.name
    if name == "__qualname__":
        return f"{function.owner.name}.{node.name}" if function.owner else node.name
    if name == "__module__":
        return function.scope.module.name or MISSING
    if name == "__get__":
        return Native(lambda _, given: Partial(function, Arguments(given.positional[:1])), None)
    if name == "__code__":
        names = vm.new_tuple(*[each.name for each in node.positional + node.keyword_only])
        return record("code", co_varnames=names, co_argcount=len(node.positional))
    return MISSING


def of_class(vm: Machine, cls: Class, name: str) -> Value:
    if name in ("__name__", "__qualname__"):
        return cls.name
    if name == "__module__":
        return (cls.scope and cls.scope.module.name) or MISSING
    if name == "__mro__" and not cls.is_open:
        return vm.new_tuple(cls, *cls.ancestors)
    if name == "__bases__" and not cls.is_open:
        inherited = {each for ancestor in cls.ancestors for each in ancestor.ancestors}
        return vm.new_tuple(*[each for each in cls.ancestors if each not in inherited])
    if name == "__dict__" and cls.scope:
        table = vm.new_table({})
        table.load = lambda key: table.entries.update({key: classes.own_member(vm, cls, key)})
        return table
    if name == "__annotations__" and cls.scope:
        return annotations(vm, [cls])
    return MISSING


def annotations(vm: Machine, order: list[Class]) -> Table:
    """Those of some classes, the first of which wins. Each is evaluated when it is asked for."""
    table = vm.new_table({})

    def load(field: str) -> None:
        for cls in order:
            if cls.scope and (name := annotation_of(cls, field)):
                table.entries[field] = lookups.module_member(vm, cls.scope.module, name)
                return

    table.load = load
    return table


def annotation_of(cls: Class, field: str) -> str | None:
    """As a top-level class spells it."""
    members = (cls.at and cls.at.unit.members) or ()
    statements = [s for each in members if field in each.annotated for s in each.statements]
    return next((each.annotation for each in statements if type(each) is nodes.Assign), None)


def record(kind: str, /, **attributes: Value) -> Instance:
    """An object of the standard library, of which only these attributes are known."""
    return Instance(Class(kind, [], {}, is_open=True), attributes=attributes)
