"""What a `LightningModule` inherits, and the wrapped optimizers that it steps."""

from functools import partial

from ....interpreter import (
    attributes,
    calls,
    classes,
    containers,
)
from ....interpreter.values import (
    Arguments,
    Instance,
    Native,
    Value,
)
from ...python import attribute_dicts
from ...torch import gradients, modes, modules, optimizers
from ...torch.context import Torch
from ...torch.registry import Model, nothing
from .. import training
from .api import MODULE, OPTIMIZER, STAGES, TRANSFER
from .optimizer_lists import freeze_others, is_wrapped, optimizers_of
from .trainer import fit_of

MODULE.constants["automatic_optimization"] = True
MODULE.method("log", "log_dict", "print", "clip_gradients", "configure_gradient_clipping")(nothing)
MODULE.method("lr_schedulers", "remove_ignored_hparams")(training.harmless)
MODULE.method(*TRANSFER)(lambda torch, given: given.get(1, "batch"))
MODULE.method("predict_step")(
    lambda torch, given: calls.call_with(torch.vm, given.get(0), given.get(1, "batch"))
)
MODULE.method("backward")(gradients.backward_of_argument)


@MODULE.method("save_hyperparameters")
def _save_hyperparameters(torch: Torch, given: Arguments) -> None:
    """From the constructors that are running, or from the one dict or namespace that is given."""
    vm, module, saved = torch.vm, modules.receiver(given), torch.vm.new_table({})
    sources = [each for each in given.positional[1:] if not isinstance(each, str)]
    frame = None if sources else vm.frame
    while frame and frame.function and frame.receiver is module:
        node, variables = frame.function.node, frame.scope.variables
        containers.update(vm, saved, variables.get(node.rest_keywords or ""))
        for each in (*node.positional[1:], *node.keyword_only):
            saved.entries[each.name] = variables[each.name]
        frame = frame.caller
    for source in sources:
        is_namespace = isinstance(source, Instance) and not source.contents
        containers.update(
            vm, saved, attributes.get(vm, source, "__dict__") if is_namespace else source
        )
    hyperparameters = Instance(torch.modelled(attribute_dicts.BASE), vm.guard, contents=saved)
    module.attributes["hparams"] = hyperparameters


def _on_self(method: str, *values: Value) -> Model:
    return lambda torch, given: training.send(torch, given.get(0), method, *values)


MODULE.method("on_validation_model_zero_grad")(_on_self("zero_grad"))
MODULE.method(*[f"on_{stage}_model_eval" for stage in STAGES.values()])(_on_self("eval"))
MODULE.method("on_validation_model_train", "on_test_model_train")(_on_self("train"))


def _set_trainable(is_trainable: bool, torch: Torch, given: Arguments) -> Value:
    training.send(torch, given.get(0), "requires_grad_", is_trainable)
    return training.send(torch, given.get(0), "train", is_trainable)


MODULE.method("freeze")(partial(_set_trainable, False))
MODULE.method("unfreeze")(partial(_set_trainable, True))


@MODULE.method("manual_backward")
def _manual_backward(torch: Torch, given: Arguments) -> None:
    if fit := fit_of(given.get(0)):
        fit.backward(given)
    else:
        gradients.backward_of_argument(torch, given)


@MODULE.method("optimizer_zero_grad")
def _zero_grad(torch: Torch, given: Arguments) -> None:
    training.send(torch, given.get(3, "optimizer"), "zero_grad")


@MODULE.method("optimizer_step")
def _optimizer_step(torch: Torch, given: Arguments) -> None:
    # Before Lightning 2, the optimizer's index stood between it and the closure.
    closure = next((each for each in given.values() if isinstance(each, Native)), None)
    optimizer = given.get(3, "optimizer")
    if is_wrapped(optimizer):
        training.send(torch, optimizer, "step", closure)
    else:
        _step_after(torch, given.get(0), optimizer, closure)


def _step_after(torch: Torch, module: Value, optimizer: Value, closure: Value) -> Value:
    def evaluate(*_: object) -> Value:
        loss = closure and calls.call_with(torch.vm, closure)
        if fit := fit_of(module):
            fit.notify("on_before_optimizer_step", optimizer)
            classes.call_method(torch.vm, module, "configure_gradient_clipping", optimizer)
        return loss

    if closure and isinstance(optimizer, Instance) and classes.has_member(optimizer.cls, "step"):
        return training.send(torch, optimizer, "step", closure=Native(evaluate, None))
    loss = evaluate()
    optimizers.step(torch, optimizer)
    return loss


@OPTIMIZER.method("step")
def _step(torch: Torch, given: Arguments) -> Value:
    wrapper = modules.receiver(given)
    module, optimizer = wrapper.model, wrapper.attributes["optimizer"]
    return _step_after(torch, module, optimizer, given.get(1, "closure"))


@OPTIMIZER.method("__getattr__")
def _read_wrapped(torch: Torch, given: Arguments) -> Value:
    optimizer = modules.receiver(given).attributes["optimizer"]
    return attributes.get(torch.vm, optimizer, str(given.get(1)))


@OPTIMIZER.method("toggle_model")
def _toggle_model(torch: Torch, given: Arguments) -> Value:
    return _toggled(torch, Arguments([modules.receiver(given).model, given.get(0)]))


@MODULE.method("optimizers")
def _optimizers(torch: Torch, given: Arguments) -> Value:
    found = optimizers_of(torch, modules.receiver(given))
    return found[0] if len(found) == 1 else torch.vm.new_list(list(found))


@MODULE.method("toggled_optimizer")
def _toggled(torch: Torch, given: Arguments) -> Value:
    optimizer = given.get(1, "optimizer")
    return modes.mode(torch, partial(freeze_others, torch, modules.receiver(given), optimizer))


@MODULE.method("toggle_optimizer")
def _toggle(torch: Torch, given: Arguments) -> None:
    manager = modules.receiver(given).internals["toggled"] = _toggled(torch, given)
    training.send(torch, manager, "__enter__")


@MODULE.method("untoggle_optimizer")
def _untoggle(torch: Torch, given: Arguments) -> None:
    classes.call_method(torch.vm, training.option(given.get(0), "toggled"), "__exit__")
