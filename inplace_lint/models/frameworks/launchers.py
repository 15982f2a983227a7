"""Accelerate and Fabric. They go by their names, so that one made out of sight is known too."""

from collections.abc import Callable
from functools import partial

from ...autograd.tensors import Tensor
from ...guards import Guard
from ...interpreter import attributes, calls, conditions
from ...interpreter.values import MISSING, Arguments, Items, Native, Table, Unknown, Value
from ..torch import distributed, modes
from ..torch.context import Torch, opaque
from ..torch.registry import Model, function, unknown_method
from ..unseen.recognition import is_called

_PRECISION = "<precision>"
_STRATEGY = "<strategy>"


def is_launcher(value: Value) -> bool:
    return is_called(value, "accel", "fabric")


def _launcher(maker: str, precision: Value, strategy: Value = None) -> Unknown:
    launcher = Unknown()
    opaque(launcher).maker, launcher.is_given = maker, True
    launcher.derived.update({_PRECISION: precision, _STRATEGY: strategy})
    return launcher


@function("accelerate.Accelerator", "accelerate.accelerator.Accelerator")
def _accelerator(torch: Torch, given: Arguments) -> Value:
    return _launcher("accelerator", given.get(2, "mixed_precision"))


@function("lightning.Fabric", "lightning.fabric.Fabric", "lightning_fabric.Fabric")
def _fabric(torch: Torch, given: Arguments) -> Value:
    return _launcher("fabric", given.get(None, "precision"), given.get(None, "strategy"))


def _method(*names: str) -> Callable[[Model], Model]:
    def register(model: Model) -> Model:
        def run(torch: Torch, given: Arguments) -> Value:
            applies = is_launcher(given.get(0)) and len(given.positional) > 1
            return model(torch, given) if applies else MISSING

        return unknown_method(*names)(run)

    return register


def _setting(launcher: Value, name: str) -> Value:
    return launcher.derived.get(name) if isinstance(launcher, Unknown) else None


@_method("prepare", "setup", "setup_optimizers", "setup_dataloaders")
def _prepare_each(torch: Torch, given: Arguments) -> Value:
    values = [_prepared(torch, given.get(0), each) for each in given.positional[1:]]
    return values[0] if len(values) == 1 else torch.vm.new_tuple(*values)


@_method("prepare_model", "prepare_optimizer", "setup_module")
def _prepare_one(torch: Torch, given: Arguments) -> Value:
    return _prepared(torch, given.get(0), given.get(1))


_method("unwrap_model")(lambda torch, given: given.get(1))


def _prepared(torch: Torch, launcher: Value, value: Value) -> Value:
    if not torch.is_module(value):
        return value
    if is_mixed := modes.is_mixed_precision(torch, _setting(launcher, _PRECISION)):
        forward = partial(_forward_mixed, attributes.get(torch.vm, value, "forward"), is_mixed)
        attributes.assign(torch.vm, value, "forward", Native(forward, torch))
    strategy = _setting(launcher, _STRATEGY)
    is_ddp = isinstance(strategy, str) and strategy.startswith("ddp")
    return distributed.wrap(torch, value) if is_ddp else value


def _forward_mixed(forward: Value, is_mixed: Guard, torch: Torch, given: Arguments) -> Value:
    manager = modes.switching(torch, torch, "autocast", is_mixed)
    return _cast_back(torch, modes.call_within(torch, manager, forward, given))


def _cast_back(torch: Torch, result: Value) -> Value:
    vm = torch.vm

    def cast(value: Value) -> Value:
        if isinstance(value, Items) and value.cls is None:
            return vm.new_list([_cast_back(torch, v) for v in value.items], value.kind, value)
        if isinstance(value, Table):
            value.entries = {key: _cast_back(torch, v) for key, v in value.entries.items()}
        is_float = type(value) is Tensor and value.is_float is not False
        return torch.computed("float", torch.operands(value)) if is_float else value

    return vm.each(result, cast)


@_method("no_sync", "no_backward_sync")
def _no_sync(torch: Torch, given: Arguments) -> Value:
    if not conditions.truth(torch.vm, given.get(2, "enabled", True)):
        return Unknown()
    return calls.call_with(torch.vm, attributes.get(torch.vm, given.get(1), "no_sync"))


@unknown_method("autocast")
def _autocast(torch: Torch, given: Arguments) -> Value:
    """It may be a launcher's, whose precision can also be set outside the program."""
    is_mixed = modes.is_mixed_precision(torch, _setting(given.get(0), _PRECISION))
    return modes.switching(torch, torch, "autocast", is_mixed or torch.guards.free())
