"""The parts that training frameworks have in common."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from ...autograd.data_types import FLOAT32
from ...autograd.tensors import Tensor
from ...guards import Guard
from ...interpreter import (
    attributes,
    calls,
    classes,
    conditions,
    containers,
    loops,
    statements,
)
from ...interpreter.values import (
    Arguments,
    Choice,
    Function,
    Instance,
    Items,
    Missing,
    Native,
    Range,
    Unknown,
    Value,
    number,
    options_of,
)
from ...syntax import nodes
from ..torch import modes, modules, trees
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


def notify(
    torch: Torch, listeners: Iterable[Value], event: str, *values: Value, **keywords: Value
) -> None:
    """Call a hook of each callback that has it."""

    def tell(listener: Value) -> None:
        if isinstance(listener, Instance) and classes.has_member(listener.cls, event):
            send(torch, listener, event, *values, **keywords)

    for listener in listeners:
        torch.vm.each(listener, tell)


def defines(torch: Torch, value: Value, method: str) -> bool:
    """Whether an object may have this method from the program's code, and not from a model."""
    objects = [each for _, each in options_of(value) if isinstance(each, Instance)]
    found = (classes.find(torch.vm, each.cls, method) for each in objects)
    return any(not isinstance(each, Missing | Native) for each in found)


def harmless(torch: Torch, given: Arguments) -> Value:
    """For a call that bears on no tensor, but whose result is used: a context, a count, a path."""
    return Unknown()


def without_grad(torch: Torch, run: Callable[[], object]) -> None:
    def body(_: Value) -> None:
        run()

    statements.within(torch.vm, modes.without_grad(torch), body)


def autocasting(torch: Torch, is_mixed: Guard) -> Instance:
    return modes.switching(torch, torch, "autocast", is_mixed)


def autocast_method(torch: Torch, given: Arguments) -> Value:
    """The precision can also be set outside the program, by the framework's launcher."""
    is_mixed = modes.is_mixed_precision(torch, option(given.get(0), "precision"))
    return autocasting(torch, is_mixed or torch.guards.free())


def call_mixed(forward: Value, is_mixed: Guard, torch: Torch, given: Arguments) -> Value:
    """Call under autocast, and give the results in float32."""

    def cast_back(tensor: Tensor) -> Value:
        if tensor.dtype.is_float is False or tensor.dtype is FLOAT32:
            return tensor
        copy = torch.computed("float", torch.operands(tensor))
        if tensor.dtype.is_low_precision:
            return copy
        return torch.vm.select(torch.guards.doubtful("the dtype under autocast"), copy, tensor)

    result = modes.call_within(torch, autocasting(torch, is_mixed), forward, given)
    return torch.vm.select(is_mixed, trees.mapped(torch, result, cast_back), result)


def is_on_several_processes(torch: Torch) -> Guard:
    """How the program is launched is one question for the whole run."""
    vm, key = torch.vm, "<several processes>"
    if key not in vm.externals:
        words = "it runs on several processes", "it runs on one process"
        vm.externals[key] = vm.boolean(vm.guards.free(*words, default=False))
    return conditions.truth(vm, vm.externals[key])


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
    option = vm.boolean(vm.guards.both(is_on_several_processes(torch), broadcasts))
    wrapper = torch.modelled(_LAUNCHED.name)
    return calls.call(vm, wrapper, Arguments([model], {"broadcast_buffers": option}))


@_LAUNCHED.method("__getattr__")
def read_wrapped(torch: Torch, given: Arguments) -> Value:
    module = modules.receiver(given).attributes.get("module")
    return attributes.get(torch.vm, module, str(given.get(1)))
