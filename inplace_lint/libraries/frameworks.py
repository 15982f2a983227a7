"""Lightning, transformers and apex. Accelerate, Fabric and GradScaler go by their method names."""

from functools import partial

from ..guards import FALSE, TRUE
from ..interpreter import attributes, calls, classes, conditions, loops, references
from ..interpreter.values import (
    MISSING,
    Arguments,
    Choice,
    Function,
    Generator,
    Instance,
    Items,
    Range,
    Table,
    Unknown,
    Value,
    number,
)
from . import gradients, modules, optimizers
from .context import Torch, opaque
from .registry import class_model, function, nothing

_MODULE = "torch.nn.Module"
_PACKAGES = ("lightning", "lightning.pytorch", "pytorch_lightning")
_OPTIMIZERS = "<optimizers>"

LIGHTNING = class_model(
    *[f"{package}.LightningModule" for package in _PACKAGES],
    *[
        f"{package}.core.{each}LightningModule"
        for package in _PACKAGES[1:]
        for each in ("", "module.", "lightning.")
    ],
    base=_MODULE,
    is_open=True,
)
LIGHTNING.constants["automatic_optimization"] = True
LIGHTNING.method("log", "log_dict", "save_hyperparameters", "clip_gradients", "print")(nothing)
LIGHTNING.method("manual_backward")(lambda torch, given: gradients.backward(torch, given.rest()))


@LIGHTNING.method("optimizers")
def _optimizers(torch: Torch, given: Arguments) -> Value:
    found = _configured(torch, modules.receiver(given))
    return found[0] if len(found) == 1 else torch.vm.new_list(list(found))


def _configured(torch: Torch, module: Instance) -> list[Value]:
    """The optimizers in what `configure_optimizers` returns, in any of its forms."""
    if _OPTIMIZERS not in module.guessed:
        found: list[Value] = []
        pending = [classes.call_method(torch.vm, module, "configure_optimizers")]
        while pending:
            value = pending.pop(0)
            if isinstance(value, Table):
                pending.insert(0, value.entries.get("optimizer"))
            elif isinstance(value, Items):
                has_schedulers = value.items and isinstance(value.items[0], Items)
                pending[:0] = value.items[:1] if has_schedulers else value.items
            elif isinstance(value, Choice) and any(
                isinstance(v, Items | Table) for _, v in value.options
            ):
                pending.insert(0, value.options[0][1])
            elif value is not None and value is not MISSING:
                found.append(value)
        module.guessed[_OPTIMIZERS] = torch.vm.new_list(found or [Unknown()])
    return references.parts_of(module.guessed[_OPTIMIZERS])


def _toggle(is_on: bool, torch: Torch, given: Arguments) -> None:
    """While one optimizer is toggled, the others' parameters are frozen."""
    vm = torch.vm

    def owned(optimizer: Value) -> list[Value]:
        return [t for _, t in torch.operands(attributes.get(vm, optimizer, "param_groups"))]

    kept = set(owned(given.get(1, "optimizer")))
    for other in _configured(torch, modules.receiver(given)):
        for tensor in owned(other):
            if tensor not in kept:
                torch.graph.set_requires_grad(torch.as_tensor(tensor), FALSE if is_on else TRUE)


LIGHTNING.method("toggle_optimizer")(partial(_toggle, True))
LIGHTNING.method("untoggle_optimizer")(partial(_toggle, False))


def fit(torch: Torch, module: Instance) -> None:
    """Lightning's training loop, whose body is `training_step`."""
    vm = torch.vm
    step = classes.find(vm, module.cls, "training_step")
    if step is MISSING:
        return
    names = [each.name for each in step.node.positional[1:]] if isinstance(step, Function) else []
    found = _configured(torch, module)
    for hook in ("on_fit_start", "on_train_start", "on_train_epoch_start"):
        classes.call_method(vm, module, hook)

    def run_batch(index: Value) -> None:
        batch = Unknown("batch")
        is_automatic = conditions.truth(vm, attributes.get(vm, module, "automatic_optimization"))
        classes.call_method(vm, module, "on_train_batch_start", batch, index)
        takes_turns = "optimizer_idx" in names and is_automatic == TRUE
        for turn, optimizer in enumerate(found if takes_turns else found[:1]):
            values = [batch, index, turn][: len(names)] if names else [batch, index]
            result = classes.call_method(vm, module, "training_step", *values)
            vm.under(is_automatic, partial(_optimise, torch, module, result, optimizer))
        classes.call_method(vm, module, "on_train_batch_end", Unknown(), batch, index)

    loops.for_each(vm, Range(0, number(), 1), run_batch)


def _optimise(torch: Torch, module: Instance, result: Value, optimizer: Value) -> None:
    vm = torch.vm
    loss = vm.each(result, lambda v: v.entries.get("loss") if isinstance(v, Table) else v)
    calls.call_with(vm, attributes.get(vm, optimizer, "zero_grad"))
    if classes.call_method(vm, module, "backward", loss) is MISSING:
        gradients.backward(torch, Arguments([loss]))
    optimizers.step(torch, optimizer)


@class_model(*[f"{package}.Trainer" for package in _PACKAGES], is_open=True).method("fit")
def _fit(torch: Torch, given: Arguments) -> None:
    torch.vm.each(
        given.get(1, "model"), lambda m: fit(torch, m) if isinstance(m, Instance) else None
    )


@function("lightning.Fabric", "lightning.fabric.Fabric", "lightning_fabric.Fabric")
def _fabric(torch: Torch, given: Arguments) -> Value:
    fabric = Unknown()
    opaque(fabric).maker = "fabric"
    fabric.attributes["strategy"] = given.get(1, "strategy")
    return fabric


_PRETRAINED = class_model(
    "transformers.PreTrainedModel",
    "transformers.modeling_utils.PreTrainedModel",
    base=_MODULE,
    is_open=True,
)
_PRETRAINED.method("post_init", "init_weights", "tie_weights")(nothing)


@_PRETRAINED.method("__init__")
def _keep_config(torch: Torch, given: Arguments) -> None:
    modules.receiver(given).attributes["config"] = given.get(1, "config", Unknown("config"))


@_PRETRAINED.class_method("from_pretrained")
def _from_pretrained(torch: Torch, given: Arguments) -> Value:
    config = given.get(None, "config", Unknown("config"))
    return calls.call(torch.vm, given.get(0), Arguments([config], is_open=True))


@function("apex.amp.scale_loss")
def _scale_loss(torch: Torch, given: Arguments) -> Value:
    return Generator(lambda body: body(torch.computed("*", torch.operands(given.get(0)))))


@function("apex.amp.initialize")
def _initialise_amp(torch: Torch, given: Arguments) -> Value:
    return torch.vm.new_tuple(*given.positional) if given.get(1) else given.get(0)


@function("torch.func.functional_call", "torch.nn.utils.stateless.functional_call")
def _functional_call(torch: Torch, given: Arguments) -> Value:
    """The module's own weights take no part, so its result depends on the given ones alone."""
    inputs = [each for value in given.values()[1:] for each in torch.operands(value)]
    result = Unknown()
    opaque(result).recipe = torch.recipe("functional_call", inputs)
    return result
