"""The methods of `nn.Module` that take a dotted path, as `named_modules` spells it."""

from functools import partial

from ...interpreter import attributes
from ...interpreter.values import MISSING, Arguments, Instance, Unknown, Value
from .context import Torch
from .modules import MODULE, children


def _at(torch: Torch, module: Value, path: Value) -> Value:
    vm = torch.vm

    def child(name: str, owner: Value) -> Value:
        found: Value = MISSING
        for guard, key, each in children(torch, owner) if isinstance(owner, Instance) else ():
            found = vm.select(guard, each, found) if key == name else found
        return vm.otherwise(found, lambda: attributes.get(vm, owner, name))

    def walk(names: Value) -> Value:
        if not isinstance(names, str):
            return Unknown()
        value = module
        for name in filter(None, names.split(".")):
            value = vm.each(value, partial(child, name))
        return value

    return vm.each(path, walk)


@MODULE.method("get_submodule", "get_parameter", "get_buffer")
def _get(torch: Torch, given: Arguments) -> Value:
    return _at(torch, given.get(0), given.get(1, "target"))


@MODULE.method("set_submodule")
def _set(torch: Torch, given: Arguments) -> None:
    if isinstance(path := given.get(1, "target"), str):
        above, _, name = path.rpartition(".")
        attributes.assign(torch.vm, _at(torch, given.get(0), above), name, given.get(2, "module"))
