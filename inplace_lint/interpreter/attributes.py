"""Reading and setting attributes."""

from typing import cast

from ..guards import FALSE, TRUE, Guard
from ..syntax.nodes import Node
from . import calls, classes, conditions, scopes
from .machine import Machine
from .values import (
    MISSING,
    Arguments,
    Choice,
    Class,
    Descriptor,
    Function,
    Instance,
    Items,
    Module,
    Native,
    Partial,
    Sort,
    Super,
    Table,
    Unknown,
    Value,
    contents_of,
    is_constant,
)


def get(vm: Machine, owner: Value, name: str) -> Value:
    if type(owner) is Instance:
        value = owner.attributes.get(name, MISSING)
        if vm.iteration and vm.bindings:
            vm.bindings.read(owner, name, vm.time, vm.iteration)
        if value is not MISSING and type(value) is not Choice:
            return value
        return vm.otherwise(value, lambda: _inherited(vm, owner, name))
    if isinstance(owner, Unknown):
        return _of_unknown(vm, owner, name)
    if type(owner) is Choice:
        shared = vm.library.attribute(owner, name)
        if shared is not MISSING:
            return shared
        return vm.each(owner, lambda option: get(vm, option, name))
    if type(owner) is Module:
        return scopes.module_attribute(vm, owner, name)
    if type(owner) is Class:
        member = classes.find(vm, owner, name)
        if member is MISSING and name == "__setattr__":
            return Native(set_plainly, vm)
        if member is MISSING:
            return owner.name if name == "__name__" else _guess(owner, name)
        return classes.bound(vm, member, MISSING, owner)
    if type(owner) is Super:
        return _of_super(vm, owner, name)
    if owner is None:
        if not vm.fail_lookup():
            vm.rule_out()  # an AttributeError
    elif isinstance(owner, Items | Table) or is_constant(owner):
        return vm.library.builtin_member(owner, name)
    elif isinstance(owner, Function):
        return owner.attributes.get(name, owner.node.name if name == "__name__" else Unknown(name))
    elif isinstance(owner, Descriptor) and name == "setter":
        return Native(lambda _, given: Descriptor(owner.kind, owner.function, given.get(0)), None)
    elif isinstance(owner, Partial) and name in ("func", "keywords"):
        return owner.function if name == "func" else vm.new_table(owner.arguments.keywords)
    elif isinstance(owner, Native) and "." in owner.name:
        return scopes.external(vm, f"{owner.name}.{name}")
    elif (value := vm.library.attribute(owner, name)) is not MISSING:
        return value
    return Unknown(name)


def _guess(owner: Value, name: str) -> Unknown:
    value = Unknown(name, Sort.ANY, owner)
    value.is_attribute = True
    return value


def _inherited(vm: Machine, instance: Instance, name: str) -> Value:
    member = classes.find(vm, instance.cls, name)
    if member is not MISSING:
        value = classes.bound(vm, member, instance, instance.cls)
        if isinstance(member, Descriptor) and member.kind == "cached_property":
            instance.attributes[name] = value
        return value
    if name == "__class__":
        return instance.cls
    if name == "__dict__":
        return Table(instance.attributes, instance.exists_when, instance.cls.is_open)  # type: ignore[arg-type]
    if name not in instance.guessed:
        may_exist = instance.cls.is_open or classes.has_member(instance.cls, "__getattr__")
        if not may_exist and vm.fail_lookup():
            return Unknown(name)
        instance.guessed[name] = _guess(instance, name)
        forwarded = classes.call_method(vm, instance, "__getattr__", name)
        if forwarded is not MISSING and not isinstance(forwarded, Unknown):
            del instance.guessed[name]
            return forwarded
    return instance.guessed[name]


def _of_unknown(vm: Machine, owner: Unknown, name: str) -> Value:
    if name in owner.attributes:
        if vm.iteration and vm.bindings:
            vm.bindings.read(owner, name, vm.time, vm.iteration)
        return vm.otherwise(owner.attributes[name], lambda: Unknown(name))
    if owner.path:
        value = scopes.external(vm, f"{owner.path}.{name}")
    elif (value := vm.library.attribute(owner, name)) is not MISSING:
        return value
    else:
        value = _guess(owner, name)
    owner.attributes[name] = value
    return value


def _of_super(vm: Machine, proxy: Super, name: str) -> Value:
    instance = proxy.instance
    cls = instance.cls if isinstance(instance, Instance) else instance
    if not isinstance(cls, Class):
        return Unknown(name)
    member = classes.find(vm, cls, name, after=proxy.after)
    if member is not MISSING:
        return classes.bound(vm, member, MISSING if instance is cls else instance, cls)
    if name == "__setattr__":
        return Partial(Native(set_plainly, vm), Arguments([instance]))
    return Native(lambda _, given: None, None) if name == "__init__" else _guess(instance, name)


def assign(vm: Machine, owner: Value, name: str, value: Value, target: Node | None = None) -> None:
    if isinstance(owner, Choice):
        vm.each(owner, lambda option: assign(vm, option, name, value, target))
        return
    if isinstance(owner, Instance):
        if (
            value is MISSING
            or calls.is_given_up(vm, classes.find(vm, owner.cls, "__setattr__"))
            or classes.call_method(vm, owner, "__setattr__", name, value) is MISSING
        ):
            _set_on_instance(vm, owner, name, value)
        elif owner.contents:
            owner.guessed.pop(name, None)
    elif isinstance(owner, Class):
        old = MISSING if vm.guard == TRUE else classes.find(vm, owner, name)
        owner.pending.pop(name, None)
        owner.namespace[name] = value if old is MISSING else vm.updated(old, value, TRUE)
        for cls in (owner, *owner.descendants):
            cls.found.pop(name, None)
    elif isinstance(owner, Module):
        old = MISSING if vm.guard == TRUE else scopes.module_member(vm, owner.scope, name)
        owner.scope.variables[name] = value if old is MISSING else vm.updated(old, value, TRUE)
    elif isinstance(owner, Function):
        owner.attributes[name] = value
    elif not vm.library.set_attribute(owner, name, value) and isinstance(owner, Unknown):
        old = owner.attributes.get(name, MISSING)
        owner.attributes[name] = vm.updated(
            _guess(owner, name) if old is MISSING else old, value, TRUE
        )
    if vm.bindings and target:
        vm.bindings.bind(owner, name, vm.now(), target, value)


def set_plainly(vm: Machine, given: Arguments) -> None:
    """`object.__setattr__`."""
    owner, name = given.get(0), given.get(1)
    if isinstance(owner, Instance) and isinstance(name, str):
        _set_on_instance(vm, owner, name, given.get(2))


def _set_on_instance(vm: Machine, owner: Instance, name: str, value: Value) -> None:
    if name not in owner.attributes:
        member = classes.find(vm, owner.cls, name)
        if isinstance(member, Descriptor) and member.setter:
            calls.call_with(vm, member.setter, owner, value)
            return
        if name == "__dict__" and isinstance(table := contents_of(value), Table):
            owner.attributes = cast(dict[str, Value], table.entries)
            return
    old = owner.attributes.get(name, owner.guessed.get(name, MISSING))
    owner.attributes[name] = vm.updated(old, value, owner.exists_when)


def has(vm: Machine, owner: Value, name: str) -> Guard:
    if isinstance(owner, Choice):
        return vm.any_option(owner, lambda option: has(vm, option, name))
    if isinstance(owner, Instance | Class):
        cls = owner if isinstance(owner, Class) else owner.cls
        if classes.has_member(cls, name):
            return TRUE
        is_set = FALSE
        if isinstance(owner, Instance):
            is_set = vm.presence(owner.attributes.get(name, MISSING))[0]
            if not is_set and (cls.is_open or classes.has_member(cls, "__getattr__")):
                return conditions.question(vm, get(vm, owner, name), "exists")
        return is_set
    if isinstance(owner, Unknown):
        was_set = not isinstance(owner.attributes.get(name, owner), Unknown)
        return TRUE if was_set or owner.path else conditions.question(vm, owner, ("hasattr", name))
    if isinstance(owner, Module):
        return TRUE
    if is_constant(owner):
        return conditions.known(hasattr(owner, name))
    if isinstance(owner, Items | Table):
        return conditions.known(hasattr({} if isinstance(owner, Table) else [], name))
    return conditions.known(vm.library.attribute(owner, name) is not MISSING)
