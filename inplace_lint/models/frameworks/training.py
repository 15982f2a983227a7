"""The parts that training frameworks have in common."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ...autograd.tensors import Tensor
from ...guards import Guard
from ...interpreter import attributes, calls, classes, containers, loops
from ...interpreter.values import (
    Arguments,
    Choice,
    Function,
    Instance,
    Items,
    Range,
    Table,
    Value,
    number,
)
from ...syntax import nodes
from ..torch import modes, modules
from ..torch.context import ModuleCall, Torch
from ..torch.registry import class_model

_WRAPPERS = ("torch.nn.parallel.DistributedDataParallel", "torch.nn.DataParallel")
_LAUNCHED = class_model("<launched>", base=_WRAPPERS[0])


def repeat(torch: Torch, run: Callable[[Value], None]) -> None:
    """Run a loop over batches or epochs, whose body is given the index."""
    loops.for_each(torch.vm, Range(0, number(), 1), run)


def send(torch: Torch, owner: Value, method: str, *values: Value, **keywords: Value) -> Value:
    """Call a method of any value, as the framework's own code would."""
    vm = torch.vm
    return calls.call(vm, attributes.get(vm, owner, method), Arguments(list(values), keywords))


def option(launcher: Value, name: str) -> Value:
    """What a launcher or trainer was made with, or None if it was made out of sight."""
    return launcher.internals.get(name) if isinstance(launcher, Instance) else None


def listed(torch: Torch, value: Value) -> list[Value]:
    """The items of an option that takes a list, one object or None."""

    def as_list(each: Value) -> Value:
        return (
            each if isinstance(each, Items) else torch.vm.new_list([] if each is None else [each])
        )

    whole = torch.vm.each(value, as_list) if isinstance(value, Choice) else as_list(value)
    return list(containers.members(torch.vm, whole).items)


def note_trained(torch: Torch, instance: Instance) -> None:
    """Its real options have been seen, so its class need not be judged again without them."""
    torch.module_calls.append(ModuleCall(instance.cls, None, True, False))


@contextmanager
def at_return_of(torch: Torch, instance: Instance, step: str) -> Iterator[None]:
    """A framework's backward has no line of the user's, but the loss's `return` is near it."""
    vm = torch.vm
    caller, method = vm.node, classes.find(vm, instance.cls, step)
    if isinstance(method, Function) and method.node.at.unit.path == vm.script.path:
        vm.node = next((s for s in method.node.body if isinstance(s, nodes.Return)), caller)
    yield
    vm.node = caller


def autocasting(torch: Torch, is_mixed: Guard) -> Instance:
    return modes.switching(torch, torch, "autocast", is_mixed)


def call_mixed(forward: Value, is_mixed: Guard, torch: Torch, given: Arguments) -> Value:
    """Call under autocast, and give the results in float32."""
    result = modes.call_within(torch, autocasting(torch, is_mixed), forward, given)
    return torch.vm.select(is_mixed, _cast_back(torch, result), result)


def _cast_back(torch: Torch, result: Value) -> Value:
    vm = torch.vm

    def cast(value: Value) -> Value:
        if isinstance(value, Items) and value.cls is None:
            return vm.new_list([_cast_back(torch, v) for v in value.items], value.kind, value)
        if isinstance(value, Table):
            value.entries = {key: _cast_back(torch, v) for key, v in value.entries.items()}
        is_float = type(value) is Tensor and value.dtype.is_float is not False
        return torch.computed("float", torch.operands(value)) if is_float else value

    return vm.each(result, cast)


def unwrapped(torch: Torch, model: Value) -> Value:
    """A model without DDP or `DataParallel` around it."""
    wrappers = [torch.modelled(each) for each in _WRAPPERS]

    def unwrap(each: Value) -> Value:
        if isinstance(each, Instance) and any(map(each.cls.inherits, wrappers)):
            return unwrapped(torch, attributes.get(torch.vm, each, "module"))
        return each

    return torch.vm.each(model, unwrap)


def launched(torch: Torch, model: Value, broadcasts: Guard) -> Value:
    """A model that is in DDP if the program is launched on several processes, and bare if not."""
    vm = torch.vm
    several = vm.guards.free("it runs on several processes", default=False)
    option = vm.boolean(vm.guards.both(several, broadcasts))
    wrapper = torch.modelled(_LAUNCHED.name)
    return calls.call(vm, wrapper, Arguments([model], {"broadcast_buffers": option}))


@_LAUNCHED.method("__getattr__")
def read_wrapped(torch: Torch, given: Arguments) -> Value:
    module = modules.receiver(given).attributes.get("module")
    return attributes.get(torch.vm, module, str(given.get(1)))
