"""Hugging Face's Accelerate."""

from functools import partial

from ...autograd.tensors import Tensor
from ...guards import TRUE
from ...interpreter import attributes
from ...interpreter.values import Arguments, Instance, Native, Unknown, Value
from ..torch import gradients, modes, modules, trees
from ..torch.context import Torch
from ..torch.registry import class_model, first_argument
from . import training
from .interface import Framework

ACCELERATOR = class_model(
    "accelerate.Accelerator", "accelerate.accelerator.Accelerator", is_open=True
)
FRAMEWORK = Framework(packages=("accelerate",), named_objects={"accel": ACCELERATOR})

_DDP_OPTIONS = class_model(
    *[f"accelerate.{each}DistributedDataParallelKwargs" for each in ("", "utils.")], is_open=True
)

ACCELERATOR.method("backward")(gradients.backward_of_argument)
ACCELERATOR.method(
    *"accumulate check_trigger clip_grad_norm_ clip_grad_value_ end_training get_tracker "
    "init_trackers local_main_process_first log main_process_first print profile "
    "register_for_checkpointing register_load_state_pre_hook register_save_state_pre_hook save "
    "save_model save_state set_trigger unscale_gradients "
    "verify_device_map wait_for_everyone".split()
)(training.harmless)
ACCELERATOR.method(
    "on_last_process", "on_local_main_process", "on_main_process", "skip_first_batches"
)(lambda torch, given: first_argument(torch, given.rest()))


@ACCELERATOR.method("__init__")
def _keep_options(torch: Torch, given: Arguments) -> None:
    accelerator = modules.receiver(given)
    accelerator.internals["precision"] = given.get(3, "mixed_precision")
    for handler in training.listed(torch, given.get(None, "kwargs_handlers")):
        if isinstance(handler, Instance) and handler.cls is torch.modelled(_DDP_OPTIONS.name):
            accelerator.internals["broadcasts"] = attributes.get(
                torch.vm, handler, "broadcast_buffers"
            )


@_DDP_OPTIONS.method("__init__")
def _keep_fields(torch: Torch, given: Arguments) -> None:
    broadcasts = given.get(2, "broadcast_buffers", Unknown() if given.is_open else True)
    modules.receiver(given).attributes["broadcast_buffers"] = broadcasts


@ACCELERATOR.method("prepare")
def _prepare_each(torch: Torch, given: Arguments) -> Value:
    values = [_prepared(torch, given.get(0), each) for each in given.positional[1:]]
    if given.is_open or not values:
        return Unknown()
    return values[0] if len(values) == 1 else torch.vm.new_tuple(*values)


@ACCELERATOR.method(
    "prepare_model", "prepare_optimizer", "prepare_scheduler", "prepare_data_loader"
)
def _prepare_one(torch: Torch, given: Arguments) -> Value:
    return _prepared(torch, given.get(0), first_argument(torch, given.rest()))


def _prepared(torch: Torch, accelerator: Value, value: Value) -> Value:
    """Only a program that has options for DDP is taken to be launched on several processes."""
    if not torch.is_module(value):
        return value
    is_mixed = modes.is_mixed_precision(torch, training.option(accelerator, "precision"))
    if is_mixed:
        original = attributes.get(torch.vm, value, "forward")
        forward = partial(training.call_mixed, original, is_mixed)
        attributes.assign(torch.vm, value, "_original_forward", original)
        attributes.assign(torch.vm, value, "forward", Native(forward, torch))
    is_distributed = training.option(accelerator, "broadcasts") is True
    return training.launched(torch, value, TRUE) if is_distributed else value


@ACCELERATOR.method("unwrap_model")
def _unwrap(torch: Torch, given: Arguments) -> Value:
    model = training.unwrapped(torch, given.get(1, "model"))
    original = model.attributes.get("_original_forward") if isinstance(model, Instance) else None
    if original and given.get(2, "keep_fp32_wrapper") is False:
        attributes.assign(torch.vm, model, "forward", original)
    return model


@ACCELERATOR.method("gather", "gather_for_metrics")
def _gather(torch: Torch, given: Arguments) -> Value:
    """One process gets its own tensors back. Several get copies that have no graph."""

    def gathered(tensor: Tensor) -> Value:
        copy = torch.computed("gather", [])
        return torch.vm.select(training.is_on_several_processes(torch), copy, tensor)

    return trees.mapped(torch, first_argument(torch, given.rest()), gathered)


@ACCELERATOR.method("reduce")
def _reduce(torch: Torch, given: Arguments) -> Value:
    def cloned(tensor: Tensor) -> Value:
        return training.send(torch, tensor, "clone")

    return trees.mapped(torch, given.get(1, "tensor"), cloned)


@ACCELERATOR.method("get_state_dict")
def _state_dict(torch: Torch, given: Arguments) -> Value:
    return training.send(torch, _unwrap(torch, given), "state_dict")


@ACCELERATOR.method("no_sync")
def _no_sync(torch: Torch, given: Arguments) -> Value:
    return training.send(torch, given.get(1, "model"), "no_sync")


ACCELERATOR.method("autocast")(training.autocast_method)
