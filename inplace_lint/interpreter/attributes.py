"""Reading and setting attributes."""

from functools import partial
from typing import cast

from ..guards import FALSE, TRUE, Guard
from ..syntax.nodes import Node
from . import calls, classes, conditions, lookups, packages, reflection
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
        return lookups.module_attribute(vm, owner, name)
    if type(owner) is Class:
        return _of_class(vm, owner, name)
    if type(owner) is Super:
        return _of_super(vm, owner, name)
    if owner is None:
        if not vm.fail_lookup():
            vm.rule_out()  # an AttributeError
    elif isinstance(owner, Items | Table) or is_constant(owner):
        return vm.library.builtin_member(owner, name)
    elif isinstance(owner, Function):
        special = partial(reflection.of_function, vm, owner, name)
        if (value := vm.otherwise(owner.attributes.get(name, MISSING), special)) is not MISSING:
            return value
    elif isinstance(owner, Descriptor) and name == "setter":
        return Native(lambda _, given: Descriptor(owner.kind, owner.function, given.get(0)), None)
    elif isinstance(owner, Partial) and name in ("func", "keywords"):
        return owner.function if name == "func" else vm.new_table(owner.arguments.keywords)
    elif isinstance(owner, Partial) and name in ("__func__", "__self__"):
        return owner.function if name == "__func__" else owner.arguments.get(0)
    elif isinstance(owner, Partial) and name in ("__name__", "__qualname__", "__module__"):
        return get(vm, owner.function, name)  # that of a bound method
    elif isinstance(owner, Native) and "." in owner.name:
        return lookups.external(vm, f"{owner.name}.{name}")
    elif (value := vm.library.attribute(owner, name)) is not MISSING:
        return value
    return Unknown(name)


def _guess(owner: Value, name: str) -> Unknown:
    value = Unknown(name, Sort.ANY, owner)
    value.is_attribute = True
    return value


def _of_class(vm: Machine, cls: Class, name: str) -> Value:
    if (member := classes.find(vm, cls, name)) is not MISSING:
        return classes.bound(vm, member, MISSING, cls)
    if name in _OF_OBJECT:
        return Native(_OF_OBJECT[name], vm)
    return vm.otherwise(reflection.of_class(vm, cls, name), lambda: _guess(cls, name))


def _inherited(vm: Machine, instance: Instance, name: str) -> Value:
    if (value := _from_class(vm, instance, name)) is not MISSING:
        return value
    if name in instance.guessed:
        return instance.guessed[name]
    value = _computed(vm, instance, name)

    def absent() -> Value:
        if not instance.cls.is_open and vm.fail_lookup():
            return Unknown(name)
        return instance.guessed.setdefault(name, _guess(instance, name))

    if isinstance(value, Unknown) and not (value.model or value.parent or value.is_untracked):
        return instance.guessed.setdefault(name, _guess(instance, name))  # the same each time
    return vm.otherwise(value, absent)


def _from_class(vm: Machine, instance: Instance, name: str) -> Value:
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
    return MISSING


def _computed(vm: Machine, instance: Instance, name: str) -> Value:
    """What its class makes of a name that is not there. `__getattribute__` is asked no sooner."""
    value: Value = MISSING
    for hook in ("__getattribute__", "__getattr__"):
        if classes.has_member(instance.cls, hook):
            instance.guessed[name] = _guess(instance, name)  # for a hook that asks for it again
            ask = partial(classes.call_method, vm, instance, hook, name)
            value = vm.otherwise(value, partial(vm.probe, ask))
            instance.guessed.pop(name, None)
    return value


def _get_plainly(vm: Machine, given: Arguments) -> Value:
    """`object.__getattribute__`."""
    owner, name = given.get(0), given.get(1)
    if not (isinstance(owner, Instance) and isinstance(name, str)):
        return Unknown()
    found = vm.otherwise(owner.attributes.get(name, MISSING), partial(_from_class, vm, owner, name))

    def absent() -> Value:
        vm.fail_lookup()
        return _guess(owner, name)

    return vm.otherwise(found, absent)


def _of_unknown(vm: Machine, owner: Unknown, name: str) -> Value:
    if name in owner.attributes:
        if vm.iteration and vm.bindings:
            vm.bindings.read(owner, name, vm.time, vm.iteration)
        return vm.otherwise(owner.attributes[name], lambda: Unknown(name))
    if owner.path:
        return lookups.external(vm, f"{owner.path}.{name}")
    if (value := vm.library.attribute(owner, name)) is not MISSING:
        return value
    value = owner.attributes[name] = _guess(owner, name)
    return value


def _of_super(vm: Machine, proxy: Super, name: str) -> Value:
    instance = proxy.instance
    cls = instance.cls if isinstance(instance, Instance) else instance
    if not isinstance(cls, Class):
        return Unknown(name)
    member = classes.find(vm, cls, name, after=proxy.after)
    if member is not MISSING:
        return classes.bound(vm, member, MISSING if instance is cls else instance, cls)
    if name in _OF_OBJECT:
        return Partial(Native(_OF_OBJECT[name], vm), Arguments([instance]))
    if name in ("__init__", "__init_subclass__"):
        return Native(lambda _, given: None, None)
    return _guess(instance, name)


def assign(vm: Machine, owner: Value, name: str, value: Value, target: Node | None = None) -> None:
    if isinstance(owner, Choice):
        vm.each(owner, lambda option: assign(vm, option, name, value, target))
        return
    if isinstance(owner, Instance):
        hook, more = ("__delattr__", []) if value is MISSING else ("__setattr__", [value])
        if (
            calls.is_given_up(vm, classes.find(vm, owner.cls, hook))
            or classes.call_method(vm, owner, hook, name, *more) is MISSING
        ):
            _set_on_instance(vm, owner, name, value)
        elif owner.contents:
            owner.guessed.pop(name, None)
    elif isinstance(owner, Class) and _is_regenerated(vm, owner, name, value):
        return
    elif isinstance(owner, Class):
        old = MISSING if vm.guard == TRUE else classes.find(vm, owner, name)
        owner.pending.pop(name, None)
        owner.namespace[name] = value if old is MISSING else vm.updated(old, value, TRUE)
        for cls in (owner, *owner.descendants):
            cls.found.pop(name, None)
    elif isinstance(owner, Module):
        old = MISSING if vm.guard == TRUE else lookups.module_member(vm, owner.scope, name)
        owner.scope.variables[name] = value if old is MISSING else vm.updated(old, value, TRUE)
    elif isinstance(owner, Function):
        owner.attributes[name] = value
    elif not vm.library.set_attribute(owner, name, value) and isinstance(owner, Unknown):
        packages.note_assignment(vm, owner, name, value)
        old = owner.attributes.get(name, MISSING)
        owner.attributes[name] = vm.updated(
            _guess(owner, name) if old is MISSING else old, value, TRUE
        )
    if vm.bindings and target:
        vm.bindings.bind(owner, name, vm.now(), target, value)


def _is_regenerated(vm: Machine, cls: Class, name: str, value: Value) -> bool:
    """A package swaps a method for a compiled or generated one that does the same."""
    is_unseen = bool(vm.package) and isinstance(value, Unknown)
    return is_unseen and isinstance(classes.find(vm, cls, name), Function)


def set_plainly(vm: Machine, given: Arguments) -> None:
    """`object.__setattr__`."""
    owner, name = given.get(0), given.get(1)
    if isinstance(owner, Instance) and isinstance(name, str):
        _set_on_instance(vm, owner, name, given.get(2))


def delete_plainly(vm: Machine, given: Arguments) -> None:
    set_plainly(vm, Arguments([given.get(0), given.get(1), MISSING]))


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
        if name in _ALWAYS_THERE or classes.find(vm, cls, name) is not MISSING:
            return TRUE
        is_set = conditions.known(owner is cls and name in ("__name__", "__qualname__"))
        if isinstance(owner, Instance):
            is_set = vm.presence(owner.attributes.get(name, MISSING))[0]
            if not is_set and cls.is_open:
                return conditions.question(vm, get(vm, owner, name), "exists")
            if not is_set:
                guessed = owner.guessed.get(name, MISSING)
                is_hooked = classes.has_member(cls, "__getattr__") or guessed is MISSING
                value = vm.probe(partial(get, vm, owner, name)) if is_hooked else MISSING
                return exists(vm, value)
        return is_set
    if isinstance(owner, Unknown):
        was_set = not isinstance(owner.attributes.get(name, owner), Unknown)
        return TRUE if was_set or owner.path else conditions.question(vm, owner, ("hasattr", name))
    if isinstance(owner, Module):
        is_absent = owner.scope.package and lookups.find_in_module(vm, owner, name) is MISSING
        return FALSE if is_absent else TRUE
    if isinstance(owner, Function):
        is_special = name.startswith("__") and hasattr(has, name)
        return conditions.known(name in owner.attributes or is_special)
    if is_constant(owner):
        return conditions.known(hasattr(owner, name))
    if isinstance(owner, Items | Table):
        return conditions.known(hasattr({} if isinstance(owner, Table) else [], name))
    return conditions.known(vm.library.attribute(owner, name) is not MISSING)


def exists(vm: Machine, found: Value) -> Guard:
    """Whether a lookup that `probe` ran has succeeded. An unknown result is no proof of that."""

    def test(option: Value) -> Guard:
        is_guess = isinstance(option, Unknown) and not (option.is_given or option.is_untracked)
        return (
            conditions.question(vm, option, "exists")
            if is_guess
            else conditions.known(option is not MISSING)
        )

    return vm.any_option(found, test)


_ALWAYS_THERE = frozenset({"__class__", "__dict__", "__init__", "__module__", "__doc__"})
_OF_OBJECT = {
    "__setattr__": set_plainly,
    "__delattr__": delete_plainly,
    "__getattribute__": _get_plainly,
    "__getattr__": _get_plainly,
}
