"""peft's wrapping: the model is frozen, and some of its layers get trained adapters."""

from collections.abc import Callable
from functools import partial

from ....autograd.tensors import Role
from ....guards import FALSE
from ....interpreter import attributes, calls, conditions, operators
from ....interpreter.values import (
    Arguments,
    Generator,
    Instance,
    Items,
    Native,
    Unknown,
    Value,
    number,
    untracked,
)
from ...python import patterns, records
from ...torch import modules
from ...torch.context import Torch
from ...torch.registry import class_model, function, nothing, unknown_method
from .. import training

_MODULE = "torch.nn.Module"
_MODEL = class_model("peft.PeftModel", "peft.peft_model.PeftModel", base=_MODULE)
_TUNER = class_model("<peft tuner>", base=_MODULE)
_IS_ON = "adapter is on"
_LINEAR = "torch.nn.Linear"
_DEFAULTS: dict[str, Value] = {
    "target_modules": None,
    "modules_to_save": None,
    "task_type": None,
    "lora_dropout": 0.0,
}
_CLASSIFIERS = ("classifier", "score", "qa_outputs")  # trained in full for the tasks that add one


@function("peft.LoraConfig", "peft.tuners.lora.LoraConfig")
def _configure(torch: Torch, given: Arguments) -> Value:
    options = {name: Unknown() if given.is_open else each for name, each in _DEFAULTS.items()}
    return records.namespace(torch.vm, Arguments([], options | given.keywords, is_open=True))


@function("peft.get_peft_model", "peft.mapping.get_peft_model", "peft.mapping_func.get_peft_model")
def _get_peft_model(torch: Torch, given: Arguments) -> Value:
    wrap = partial(_wrapped, torch, given.get(1, "peft_config"), True)
    return torch.vm.each(given.get(0, "model"), wrap)


@_MODEL.class_method("from_pretrained")
def _load(torch: Torch, given: Arguments) -> Value:
    wrap = partial(_wrapped, torch, Unknown(), given.get(4, "is_trainable", False))
    return torch.vm.each(given.get(1, "model"), wrap)


@function("peft.inject_adapter_in_model", "peft.mapping.inject_adapter_in_model")
def _inject(torch: Torch, given: Arguments) -> Value:
    adapt = partial(_adapt, torch, given.get(0, "peft_config"), True)
    torch.vm.each(given.get(1, "model"), adapt)
    return given.get(1, "model")


@function("transformers.*.add_adapter", "diffusers.*.add_adapter")
@unknown_method("add_adapter")
def _add_to_model(torch: Torch, given: Arguments) -> None:
    _inject(torch, Arguments([given.get(1, "adapter_config"), given.get(0)]))
    attributes.assign(torch.vm, given.get(0), "_hf_peft_config_loaded", True)


def _wrapped(torch: Torch, config: Value, is_trained: Value, model: Value) -> Value:
    _adapt(torch, config, is_trained, model)
    if not isinstance(model, Instance):
        return model
    _enable_input_grads(torch, model)
    tuner = Instance(torch.modelled(_TUNER.name), torch.vm.guard, {"model": model})
    return Instance(torch.modelled(_MODEL.name), torch.vm.guard, {"base_model": tuner})


def _adapt(torch: Torch, config: Value, is_trained: Value, model: Value) -> None:
    vm = torch.vm
    targets, saved, task, dropout = (attributes.get(vm, config, name) for name in _DEFAULTS)
    layers = modules.descendants(torch, model)
    for _, path, layer in layers:
        if not isinstance(layer, Instance):  # one that we cannot see may hold adapters
            modules.require_grad(torch, Arguments([layer, is_trained]))
            continue
        for _, _, parameter in modules.state(torch, layer, Role.PARAMETER, recurse=False):
            torch.graph.set_requires_grad(torch.as_tensor(parameter), FALSE)
        is_target = _is_target(torch, targets, path, layer)
        # Whichever the targets are, the gradient then passes through every block.
        if is_target or (is_target is None and _is_dense(torch, layer) and "." in path):
            _add_adapter(torch, layer, dropout if is_target else untracked(), is_trained)
    for _, path, layer in layers:
        if (path in _CLASSIFIERS and task is not None) or _is_listed(saved, path):
            modules.require_grad(torch, Arguments([layer]))


def _is_target(torch: Torch, targets: Value, path: str, layer: Instance) -> bool | None:
    """None if that cannot be seen."""
    if isinstance(targets, Items) and all(isinstance(each, str) for each in targets.items):
        return _is_listed(targets, path)
    if isinstance(targets, str) and targets != "all-linear":
        return patterns.matches_whole(torch.vm, targets, path)
    return (_is_dense(torch, layer) and "." in path) if targets == "all-linear" else None


def _is_dense(torch: Torch, layer: Instance) -> bool:
    return layer.cls.inherits(torch.modelled(_LINEAR)) or layer.cls.name == "Conv1D"


def _is_listed(names: Value, path: str) -> bool:
    listed = names.items if isinstance(names, Items) else []
    return any(f".{path}".endswith(f".{each}") for each in listed if isinstance(each, str))


def _add_adapter(torch: Torch, layer: Instance, rate: Value, is_trained: Value) -> None:
    """One dense layer stands for both factors. It saves the input, after a cast and dropout."""
    vm, forward = torch.vm, attributes.get(torch.vm, layer, "forward")
    dropout = calls.call_with(vm, torch.modelled("torch.nn.Dropout"), rate)
    adapter = calls.call_with(vm, torch.modelled(_LINEAR), number(), number(), False)
    modules.require_grad(torch, Arguments([adapter, is_trained]))

    def adapted(plain: Value, given: Value) -> Value:
        cast = training.send(torch, given, "type_as", attributes.get(vm, adapter, "weight"))
        change = calls.call_with(vm, adapter, calls.call_with(vm, dropout, cast))
        return training.send(torch, operators.binary(vm, "add", plain, change), "type_as", plain)

    def run(torch: Torch, given: Arguments) -> Value:
        plain = calls.call(vm, forward, given)
        is_on = conditions.truth(vm, layer.attributes[_IS_ON])
        return vm.select(is_on, vm.under(is_on, partial(adapted, plain, given.get(0))), plain)

    layer.attributes[_IS_ON] = True
    attributes.assign(vm, layer, "lora_dropout", dropout)
    attributes.assign(vm, layer, "lora_A", adapter)
    attributes.assign(vm, layer, "forward", Native(run, torch))


def _switch(is_on: bool, torch: Torch, given: Arguments) -> None:
    for _, _, layer in modules.descendants(torch, given.get(0)):
        if not isinstance(layer, Instance):  # its adapters are all that is trained in it
            modules.require_grad(torch, Arguments([layer, is_on]))
        elif _IS_ON in layer.attributes:
            attributes.assign(torch.vm, layer, _IS_ON, is_on)


@_MODEL.method("disable_adapter")
@unknown_method("disable_adapter")
def _without_adapters(torch: Torch, given: Arguments) -> Value:
    def run(body: Callable[[Value], None]) -> None:
        _switch(False, torch, given)
        body(None)
        _switch(True, torch, given)

    return Generator(run)


for _prefix, _is_on in (("enable", True), ("disable", False)):
    _TUNER.method(f"{_prefix}_adapter_layers")(partial(_switch, _is_on))
    function(f"transformers.*.{_prefix}_adapters", f"diffusers.*.{_prefix}_adapters")(
        partial(_switch, _is_on)
    )


def _enable_input_grads(torch: Torch, model: Instance) -> None:
    """With checkpointing, nothing would need grad unless the frozen embedding's output did."""
    vm, method = torch.vm, "enable_input_require_grads"
    if has_method := attributes.has(vm, model, method):
        is_on = conditions.truth(vm, attributes.get(vm, model, "is_gradient_checkpointing"))
        enable = attributes.get(vm, model, method)
        vm.under(torch.guards.both(has_method, is_on), partial(calls.call_with, vm, enable))


def _inner(torch: Torch, given: Arguments) -> Value:
    held = modules.receiver(given).attributes
    return held.get("base_model", held.get("model", Unknown()))


def _forward(torch: Torch, given: Arguments) -> Value:
    return calls.call(torch.vm, _inner(torch, given), given.rest())


def _delegate(torch: Torch, given: Arguments) -> Value:
    return attributes.get(torch.vm, _inner(torch, given), str(given.get(1)))


for _model in (_MODEL, _TUNER):
    _model.method("forward")(_forward)
    _model.method("__getattr__")(_delegate)
_MODEL.method("get_base_model")(
    lambda torch, given: _inner(torch, Arguments([_inner(torch, given)]))
)
_MODEL.method("print_trainable_parameters", "save_pretrained")(nothing)
_MODEL.method("merge_and_unload", "unload")(lambda torch, given: untracked())
