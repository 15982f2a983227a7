"""The `Runner`'s loop, and the models and optimizer wrappers that it drives."""

from ....guards import TRUE
from ....interpreter import (
    attributes,
    calls,
    conditions,
    containers,
)
from ....interpreter.values import (
    MISSING,
    Arguments,
    Instance,
    Items,
    Unknown,
    Value,
)
from ...python import attribute_dicts
from ...python.attribute_dicts import table_of
from ...torch import gradients, modes, modules, optimizers
from ...torch.context import Torch
from ...torch.registry import class_model, nothing, unknown_method
from .. import training
from ..interface import Loop
from .exports import exported
from .registry import built, root_registry

MODULE = class_model(
    *exported("BaseModule", "mmengine.model.base_module", "mmcv.runner.base_module"),
    base="torch.nn.Module",
)
MODULE.method("init_weights")(nothing)
MODEL = class_model(
    *exported("BaseModel", "mmengine.model.base_model.base_model"), base=MODULE.name
)
MODEL.method("data_preprocessor")(lambda torch, given: given.get(1, "data"))
WRAPPER = class_model(
    *exported("OptimWrapper", "mmengine.optim.optimizer.optimizer_wrapper"), is_open=True
)
_AMP_WRAPPER = class_model(
    *exported("AmpOptimWrapper", "mmengine.optim.optimizer.amp_optimizer_wrapper"),
    base=WRAPPER.name,
)
_WRAPPERS = class_model(
    *exported("OptimWrapperDict", "mmengine.optim.optimizer.optimizer_wrapper_dict"),
    base=attribute_dicts.BASE,
)
RUNNER = class_model(*exported("Runner", "mmengine.runner.runner"), is_open=True)

_SECTIONS = (
    "model work_dir optim_wrapper param_scheduler auto_scale_lr default_hooks custom_hooks "
    "data_preprocessor load_from resume env_cfg visualizer default_scope randomness train_cfg "
    "val_cfg test_cfg train_dataloader val_dataloader test_dataloader val_evaluator test_evaluator"
).split()
_HOOKS = (
    "before_run before_train before_train_epoch before_train_iter after_train_iter "
    "after_train_epoch after_train after_run"
).split()

RUNNER.method("dump_config", "get_hooks_info", "save_checkpoint", "set_randomness", "setup_env")(
    training.harmless
)


@MODULE.method("__init__")
def _keep_initialisation(torch: Torch, given: Arguments) -> None:
    modules.receiver(given).attributes["init_cfg"] = given.get(None, "init_cfg")


@MODEL.method("train_step")
def _train_step(torch: Torch, given: Arguments) -> Value:
    vm, model, wrapper = torch.vm, modules.receiver(given), given.get(2, "optim_wrapper")
    data = training.send(torch, model, "data_preprocessor", given.get(1, "data"), True)
    run = attributes.get(vm, model, "_run_forward")
    context = training.send(torch, wrapper, "optim_context", model)
    losses = modes.call_within(torch, context, run, Arguments([data], {"mode": "loss"}))
    loss, logged = containers.unpack(vm, training.send(torch, model, "parse_losses", losses), 2)
    with training.at_return_of(torch, model, "forward"):
        if isinstance(wrapper, Unknown):
            _update_parameters(torch, Arguments([wrapper, loss]))
        else:
            training.send(torch, wrapper, "update_params", loss)
    return logged


@MODEL.method("_run_forward")
def _run_forward(torch: Torch, given: Arguments) -> Value:
    """Of data that cannot be seen, it gets each required parameter."""
    data = table_of(given.get(1, "data"))
    keywords = {str(key): value for key, value in data.entries.items()} if data else {}
    return calls.call(
        torch.vm, given.get(0), Arguments([], {**keywords, "mode": given.get(2, "mode")})
    )


@MODEL.method("parse_losses")
def _parse_losses(torch: Torch, given: Arguments) -> Value:
    """Only the entries with "loss" in their names are summed."""
    vm, losses = torch.vm, given.get(1, "losses")

    def terms(option: Value) -> Value:
        if (table := table_of(option)) is None:
            return option
        entries = table.entries.items()
        return vm.new_list([v for key, v in entries if not isinstance(key, str) or "loss" in key])

    return vm.new_tuple(torch.computed("sum", torch.operands(vm.each(losses, terms))), Unknown())


@WRAPPER.method("__init__")
def _keep_optimizer(torch: Torch, given: Arguments) -> None:
    wrapper = modules.receiver(given)
    wrapper.attributes["optimizer"] = given.get(None, "optimizer", given.get(1))
    wrapper.internals["accumulates"] = given.get(2, "accumulative_counts", 1) != 1


def _optimizer(torch: Torch, given: Arguments) -> Value:
    return attributes.get(torch.vm, given.get(0), "optimizer")


WRAPPER.method("backward")(gradients.backward_of_argument)
WRAPPER.method("scale_loss")(lambda torch, given: given.get(1, "loss"))
WRAPPER.method("optim_context", "get_lr", "get_momentum", "initialize_count_status", "should_sync")(
    training.harmless
)
_AMP_WRAPPER.method("optim_context")(lambda torch, given: training.autocasting(torch, TRUE))
WRAPPER.method("step")(lambda torch, given: optimizers.step(torch, _optimizer(torch, given)))
WRAPPER.method("zero_grad")(
    lambda torch, given: training.send(torch, _optimizer(torch, given), "zero_grad")
)
WRAPPER.getter("param_groups")(
    lambda torch, given: attributes.get(torch.vm, _optimizer(torch, given), "param_groups")
)


@WRAPPER.method("should_update")
def _should_update(torch: Torch, given: Arguments) -> Value:
    accumulates = training.option(given.get(0), "accumulates")
    return torch.vm.boolean(torch.guards.free()) if accumulates else True


@unknown_method("update_params")
def _update_by_unseen_wrapper(torch: Torch, given: Arguments) -> Value:
    is_loss = len(given.positional) == 2 and torch.is_tensor_like(given.get(1))
    return _update_parameters(torch, given) if is_loss and _is_in_step(torch) else MISSING


def _is_in_step(torch: Torch) -> bool:
    model = torch.vm.frame.receiver
    return isinstance(model, Instance) and model.cls.inherits(torch.modelled(MODEL.name))


@WRAPPER.method("update_params")
def _update_parameters(torch: Torch, given: Arguments) -> None:
    wrapper = given.get(0)

    def step() -> None:
        optimizers.step(torch, wrapper)
        training.send(torch, wrapper, "zero_grad")

    loss = given.get(1, "loss")
    if isinstance(wrapper, Instance):  # a subclass may have its own ways
        training.send(torch, wrapper, "backward", training.send(torch, wrapper, "scale_loss", loss))
    else:
        gradients.backward(torch, Arguments([loss]))
    torch.vm.under(conditions.truth(torch.vm, _should_update(torch, given)), step)


@RUNNER.method("__init__")
def _keep_parts(torch: Torch, given: Arguments) -> None:
    runner, model = modules.receiver(given), given.get(1, "model")
    is_config = table_of(model) is not None
    runner.attributes.update(
        model=built(torch, root_registry("MODELS", torch), model) if is_config else model,
        optim_wrapper=given.get(None, "optim_wrapper"),
    )
    runner.internals["hooks"] = torch.vm.new_list([])
    _register_hooks(torch, Arguments([runner, given.get(None, "custom_hooks")]))


@RUNNER.method("register_custom_hooks")
def _register_hooks(torch: Torch, given: Arguments) -> None:
    for hook in training.listed(torch, given.get(1, "hooks")):
        _register_hook(torch, Arguments([given.get(0), hook]))


@RUNNER.method("register_hook")
def _register_hook(torch: Torch, given: Arguments) -> None:
    hook, hooks = given.get(1, "hook"), training.option(given.get(0), "hooks")
    if isinstance(hooks, Items):
        made = built(torch, root_registry("HOOKS", torch), hook) if table_of(hook) else hook
        containers.append(torch.vm, hooks, made)


@RUNNER.class_method("from_cfg")
def _from_config(torch: Torch, given: Arguments) -> Value:
    config, names = given.get(1, "cfg"), ("model", "optim_wrapper", "custom_hooks")
    torch.vm.configs.keys.update(_SECTIONS)
    parts = {name: training.send(torch, config, "get", name) for name in names}
    return calls.call(torch.vm, given.get(0), Arguments([], parts))


@RUNNER.method("train")
def _train(torch: Torch, given: Arguments) -> Value:
    vm, runner = torch.vm, modules.receiver(given)
    hooks = training.listed(torch, training.option(runner, "hooks"))

    def train(model: Value) -> Value:
        if isinstance(model, Instance):
            wrapper = _wrapper_for(torch, model, runner.attributes.get("optim_wrapper"))
            runner.attributes["optim_wrapper"] = wrapper
            _run_loop(torch, model, wrapper, runner, hooks)
            training.note_trained(torch, model)
        return model

    return vm.each(attributes.get(vm, runner, "model"), train)


def _wrapper_for(torch: Torch, model: Instance, config: Value) -> Value:
    """A config with no optimizer at its top has one for each of the model's parts."""
    table = table_of(config) if not _is_wrapper(torch, config) else None
    if table is None:
        return config if isinstance(config, Instance) else Unknown("optim_wrapper")
    if "optimizer" not in table.entries:
        return Unknown("optim_wrapper")
    optimizer = table.entries["optimizer"]
    if table_of(optimizer):
        parameters = torch.vm.new_table({"params": training.send(torch, model, "parameters")})
        optimizer = built(torch, root_registry("OPTIMIZERS", torch), optimizer, parameters)
    cls = _AMP_WRAPPER if table.entries.get("type") == "AmpOptimWrapper" else WRAPPER
    counts = table.entries.get("accumulative_counts", 1)
    return calls.call_with(torch.vm, torch.modelled(cls.name), optimizer, counts)


def _is_wrapper(torch: Torch, value: Value) -> bool:
    return isinstance(value, Instance) and value.cls.inherits(torch.modelled(_WRAPPERS.name))


def _run_loop(
    torch: Torch, model: Instance, wrapper: Value, runner: Value, hooks: list[Value]
) -> None:
    def notify(event: str, **keywords: Value) -> None:
        training.notify(torch, hooks, event, runner, **keywords)

    def run_batch(index: Value) -> None:
        data = Unknown("data")
        notify("before_train_iter", batch_idx=index, data_batch=data)
        outputs = training.send(torch, model, "train_step", data, wrapper)
        notify("after_train_iter", batch_idx=index, data_batch=data, outputs=outputs)

    notify("before_run")
    notify("before_train")
    notify("before_train_epoch")
    training.send(torch, model, "train")
    training.repeat(torch, run_batch)
    notify("after_train_epoch")
    notify("after_train")
    notify("after_run")


def _train_alone(torch: Torch, model: Instance) -> None:
    _run_loop(torch, model, Unknown("optim_wrapper"), None, [])


LOOP = Loop(
    MODEL,
    steps=frozenset({"train_step"}),
    hooks=frozenset({"train_step", "parse_losses", *_HOOKS}),
    train=_train_alone,
    signatures={"train_step": ("self", "data", "optim_wrapper")},
)
