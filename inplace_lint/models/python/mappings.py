"""The methods that a class gets by deriving from `Mapping`, `MutableMapping` or `UserDict`."""

from collections.abc import Callable
from functools import partial

from ...interpreter import attributes, containers, lookups, loops
from ...interpreter.machine import Machine
from ...interpreter.values import MISSING, Arguments, Class, Native, Value
from . import builtins

_MAPPING = "collections.abc.Mapping"


def imported(vm: Machine, path: str) -> Value:
    module, _, name = path.rpartition(".")
    if module not in ("collections", "collections.abc", "typing"):
        return MISSING
    if name in ("Mapping", "MutableMapping"):
        return _class(vm, name, _MIXED_IN) if path == _MAPPING else lookups.external(vm, _MAPPING)
    if name == "UserDict" and isinstance(base := lookups.external(vm, _MAPPING), Class):
        cls = _class(vm, name, _ON_DATA)
        cls.ancestors.append(base)
        return cls
    return MISSING


def _class(vm: Machine, name: str, methods: dict[str, builtins.Model]) -> Class:
    return Class(name, [], {key: Native(run, vm) for key, run in methods.items()})


def _entry(vm: Machine, given: Arguments) -> Value:
    return vm.probe(partial(containers.get_item, vm, given.get(0), given.get(1)))


def _view(pick: Callable[[Machine, Value, Value], Value], vm: Machine, given: Arguments) -> Value:
    mapping, result = given.get(0), vm.new_list([])
    loops.for_each(vm, mapping, lambda key: containers.append(vm, result, pick(vm, mapping, key)))
    return result


def _update(vm: Machine, given: Arguments) -> None:
    source = builtins.make_dict(vm, given.rest())

    def store(key: Value) -> None:
        containers.set_item(vm, given.get(0), key, containers.get_item(vm, source, key))

    loops.for_each(vm, source, store)


def _pop(vm: Machine, given: Arguments) -> Value:
    value = vm.otherwise(_entry(vm, given), lambda: given.get(2))
    containers.delete_item(vm, given.get(0), given.get(1))
    return value


def _data(vm: Machine, given: Arguments) -> Value:
    return attributes.get(vm, given.get(0), "data")


_MIXED_IN: dict[str, builtins.Model] = {
    "get": lambda vm, given: vm.otherwise(_entry(vm, given), lambda: given.get(2, "default")),
    "__contains__": lambda vm, given: vm.boolean(attributes.exists(vm, _entry(vm, given))),
    "keys": partial(_view, lambda vm, mapping, key: key),
    "values": partial(_view, containers.get_item),
    "items": partial(
        _view, lambda vm, mapping, key: vm.new_tuple(key, containers.get_item(vm, mapping, key))
    ),
    "update": _update,
    "pop": _pop,
}
_ON_DATA: dict[str, builtins.Model] = {
    "__init__": lambda vm, given: attributes.assign(
        vm, given.get(0), "data", builtins.make_dict(vm, given.rest())
    ),
    "__getitem__": lambda vm, given: containers.get_item(vm, _data(vm, given), given.get(1)),
    "__setitem__": lambda vm, given: containers.set_item(
        vm, _data(vm, given), given.get(1), given.get(2)
    ),
    "__delitem__": lambda vm, given: containers.delete_item(vm, _data(vm, given), given.get(1)),
    "__iter__": _data,
    "__len__": lambda vm, given: containers.length(vm, _data(vm, given)),
}
