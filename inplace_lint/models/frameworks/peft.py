"""peft's wrapping: the model is frozen, and some of its layers get trained adapters."""

from functools import partial

from ...autograd.tensors import Role
from ...guards import FALSE, Guard
from ...interpreter import attributes, calls, conditions, operators
from ...interpreter.values import Arguments, Instance, Items, Native, Unknown, Value, untracked
from ..python import patterns, records
from ..torch import modules
from ..torch.context import Torch, opaque
from ..torch.registry import class_model, function, nothing

_MODULE = "torch.nn.Module"
_MODEL = class_model("peft.PeftModel", "peft.peft_model.PeftModel", base=_MODULE)
_TUNER = class_model("<peft tuner>", base=_MODULE)
_CLASSIFIERS = ("classifier", "score", "qa_outputs")  # trained in full for the tasks that add one


@function("peft.LoraConfig", "peft.tuners.lora.LoraConfig")
def _configure(torch: Torch, given: Arguments) -> Value:
    options = dict.fromkeys(
        ("target_modules", "modules_to_save", "task_type"), Unknown() if given.is_open else None
    )
    return records.namespace(torch.vm, Arguments([], options | given.keywords, is_open=True))


@function("peft.get_peft_model", "peft.mapping.get_peft_model", "peft.mapping_func.get_peft_model")
def _get_peft_model(torch: Torch, given: Arguments) -> Value:
    adapt = partial(_adapted, torch, given.get(1, "peft_config"), True)
    return torch.vm.each(given.get(0, "model"), adapt)


@_MODEL.class_method("from_pretrained")
def _load(torch: Torch, given: Arguments) -> Value:
    adapt = partial(_adapted, torch, Unknown(), given.get(4, "is_trainable", False))
    return torch.vm.each(given.get(1, "model"), adapt)


def _adapted(torch: Torch, config: Value, is_trained: Value, model: Value) -> Value:
    vm = torch.vm
    if not isinstance(model, Instance):
        return model
    targets, saved = (
        attributes.get(vm, config, name) for name in ("target_modules", "modules_to_save")
    )
    layers = modules.descendants(torch, model)
    for _, path, layer in layers:
        if isinstance(layer, Instance):  # those that we cannot see may hold adapters
            for _, _, parameter in modules.state(torch, layer, Role.PARAMETER, recurse=False):
                torch.graph.set_requires_grad(torch.as_tensor(parameter), FALSE)
            if _is_target(torch, targets, path, layer):
                _add_adapter(torch, layer, conditions.truth(vm, is_trained))
    for _, path, layer in layers:
        is_head = path in _CLASSIFIERS and attributes.get(vm, config, "task_type") is not None
        if is_head or _is_listed(saved, path):
            modules.require_grad(torch, Arguments([layer]))
    _enable_input_grads(torch, model)
    tuner = Instance(torch.modelled(_TUNER.name), vm.guard, {"model": model})
    return Instance(torch.modelled(_MODEL.name), vm.guard, {"base_model": tuner})


def _is_target(torch: Torch, targets: Value, path: str, layer: Instance) -> bool:
    if isinstance(targets, Items) and all(isinstance(each, str) for each in targets.items):
        return _is_listed(targets, path)
    is_pattern = isinstance(targets, str) and targets != "all-linear"
    if is_pattern and (matches := patterns.matches_whole(torch.vm, str(targets), path)) is not None:
        return matches
    # Whichever they are, the gradient then passes through every block.
    is_dense = layer.cls.inherits(torch.modelled("torch.nn.Linear")) or layer.cls.name == "Conv1D"
    return is_dense and "." in path


def _is_listed(names: Value, path: str) -> bool:
    listed = names.items if isinstance(names, Items) else []
    return any(f".{path}".endswith(f".{each}") for each in listed if isinstance(each, str))


def _add_adapter(torch: Torch, layer: Instance, is_trained: Guard) -> None:
    """What it saves of its input is not known: dropout or a cast may come first."""
    vm, adapter = torch.vm, Unknown("lora")
    opaque(adapter).is_module, opaque(adapter).trains = True, is_trained
    forward = attributes.get(vm, layer, "forward")

    def run(torch: Torch, given: Arguments) -> Value:
        plain = calls.call(vm, forward, given)
        return operators.binary(vm, "add", plain, calls.call_with(vm, adapter, given.get(0)))

    attributes.assign(vm, layer, "lora_A", adapter)
    attributes.assign(vm, layer, "forward", Native(run, torch))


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
