"""Hugging Face's Accelerate."""

from functools import partial

from ...interpreter import attributes
from ...interpreter.values import Arguments, Native, Unknown, Value
from ..torch import gradients, modes, modules
from ..torch.context import Torch
from ..torch.registry import class_model
from . import training
from .interface import Framework

ACCELERATOR = class_model(
    "accelerate.Accelerator", "accelerate.accelerator.Accelerator", is_open=True
)
FRAMEWORK = Framework(packages=("accelerate",), named_objects={"accel": ACCELERATOR})

ACCELERATOR.method("backward")(gradients.backward_of_argument)


@ACCELERATOR.method("__init__")
def _keep_options(torch: Torch, given: Arguments) -> None:
    modules.receiver(given).internals["precision"] = given.get(3, "mixed_precision")


@ACCELERATOR.method("prepare")
def _prepare_each(torch: Torch, given: Arguments) -> Value:
    values = [_prepared(torch, given.get(0), each) for each in given.positional[1:]]
    if given.is_open or not values:
        return Unknown()
    return values[0] if len(values) == 1 else torch.vm.new_tuple(*values)


@ACCELERATOR.method("prepare_model", "prepare_optimizer")
def _prepare_one(torch: Torch, given: Arguments) -> Value:
    return _prepared(torch, given.get(0), given.get(1, "model", given.get(None, "optimizer")))


def _prepared(torch: Torch, accelerator: Value, value: Value) -> Value:
    is_mixed = modes.is_mixed_precision(torch, training.option(accelerator, "precision"))
    if is_mixed and torch.is_module(value):
        forward = partial(training.call_mixed, attributes.get(torch.vm, value, "forward"), is_mixed)
        attributes.assign(torch.vm, value, "forward", Native(forward, torch))
    return value


@ACCELERATOR.method("unwrap_model")
def _unwrap(torch: Torch, given: Arguments) -> Value:
    return training.unwrapped(torch, given.get(1, "model"))


@ACCELERATOR.method("no_sync")
def _no_sync(torch: Torch, given: Arguments) -> Value:
    return training.send(torch, given.get(1, "model"), "no_sync")


@ACCELERATOR.method("autocast")
def _autocast(torch: Torch, given: Arguments) -> Value:
    """The precision can also be set outside the program, by `accelerate launch`."""
    is_mixed = modes.is_mixed_precision(torch, training.option(given.get(0), "precision"))
    return training.autocasting(torch, is_mixed or torch.guards.free())
