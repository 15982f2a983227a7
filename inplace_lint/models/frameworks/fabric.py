"""Lightning's Fabric."""

from ...interpreter import attributes, calls, conditions
from ...interpreter.values import Arguments, Instance, Unknown, Value
from ..torch import distributed, gradients, modes, modules
from ..torch.context import Torch
from ..torch.registry import class_model, nothing
from . import training
from .interface import Framework

_PACKAGES = ("lightning.fabric", "lightning_fabric")

FABRIC = class_model(
    "lightning.Fabric",
    *[f"{package}.{each}Fabric" for package in _PACKAGES for each in ("", "fabric.")],
    is_open=True,
)
FRAMEWORK = Framework(packages=("lightning_fabric",), named_objects={"fabric": FABRIC})

FABRIC.method("backward")(gradients.backward_of_argument)
FABRIC.method(
    *"barrier clip_gradients init_module init_tensor log log_dict print rank_zero_first save "
    "seed_everything sharded_model".split()
)(training.harmless)
FABRIC.method("to_device")(lambda torch, given: given.get(1, "obj"))


@FABRIC.method("__init__")
def _keep_options(torch: Torch, given: Arguments) -> None:
    strategy, devices = given.get(None, "strategy", "auto"), given.get(None, "devices")
    modules.receiver(given).internals.update(
        precision=given.get(None, "precision"),
        is_ddp=(isinstance(strategy, str) and strategy.startswith("ddp"))
        or (strategy == "auto" and isinstance(devices, int) and devices > 1),
        callbacks=given.get(None, "callbacks"),
    )


@FABRIC.method("launch")
def _launch(torch: Torch, given: Arguments) -> Value:
    function = given.get(1, "function")
    return function and calls.call(torch.vm, function, given.rest(2).after(given.get(0)))


@FABRIC.method("call")
def _call_hook(torch: Torch, given: Arguments) -> None:
    vm, hook = torch.vm, given.get(1, "hook_name")

    def notify(callback: Value) -> None:
        if isinstance(hook, str) and attributes.has(vm, callback, hook):
            calls.call(vm, attributes.get(vm, callback, hook), given.rest(2))

    for callback in training.listed(torch, training.option(given.get(0), "callbacks")):
        vm.each(callback, notify)


@FABRIC.method("setup")
def _set_up(torch: Torch, given: Arguments) -> Value:
    module, others = _set_up_module(torch, given), given.positional[2:]
    if (scheduler := given.get(None, "scheduler")) is not None:
        others.append(scheduler)
    return torch.vm.new_tuple(module, *others) if others else module


@FABRIC.method("setup_optimizers", "setup_dataloaders")
def _set_up_each(torch: Torch, given: Arguments) -> Value:
    values = given.positional[1:]
    return values[0] if len(values) == 1 else torch.vm.new_tuple(*values)


@FABRIC.method("setup_module")
def _set_up_module(torch: Torch, given: Arguments) -> Value:
    is_ddp = training.option(given.get(0), "is_ddp")

    def wrap(module: Value) -> Value:
        if not torch.is_module(module):
            return module
        wrapper = Instance(torch.modelled(_WRAPPER.name), torch.vm.guard, {"module": module})
        wrapper.internals["forward"] = distributed.wrap(torch, module) if is_ddp else module
        wrapper.internals["precision"] = training.option(given.get(0), "precision")
        return wrapper

    return torch.vm.each(given.get(1, "module"), wrap)


@FABRIC.method("no_backward_sync")
def _no_backward_sync(torch: Torch, given: Arguments) -> Value:
    inner = training.option(given.get(1, "module"), "forward")
    if inner is None or not conditions.truth(torch.vm, given.get(2, "enabled", True)):
        return Unknown()
    return training.send(torch, inner, "no_sync")


FABRIC.method("autocast")(training.autocast_method)


_WRAPPER = class_model(
    *[f"{package}.wrappers._FabricModule" for package in _PACKAGES], base="torch.nn.Module"
)
_WRAPPER.method("mark_forward_method")(nothing)
_WRAPPER.method("__getattr__")(training.read_wrapped)


@_WRAPPER.method("forward")
def _forward(torch: Torch, given: Arguments) -> Value:
    wrapper = given.get(0)
    is_mixed = modes.is_mixed_precision(torch, training.option(wrapper, "precision"))
    return training.call_mixed(training.option(wrapper, "forward"), is_mixed, torch, given.rest())


@_WRAPPER.method("__setattr__")
def _write_original(torch: Torch, given: Arguments) -> None:
    original = modules.receiver(given).attributes.get("module")
    attributes.assign(torch.vm, original, str(given.get(1)), given.get(2))


@_WRAPPER.method("state_dict")
def _state_dict(torch: Torch, given: Arguments) -> Value:
    return training.send(torch, modules.receiver(given).attributes.get("module"), "state_dict")
