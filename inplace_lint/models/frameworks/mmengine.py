"""mmengine, and mmcv 1 before it: Python configs, registries and the `Runner`'s loop."""

from functools import partial
from pathlib import Path

from ... import budgets
from ...give_ups import Reason
from ...guards import TRUE
from ...index.users import decorated_definitions
from ...interpreter import (
    attributes,
    calls,
    conditions,
    containers,
    lookups,
    registries,
    scopes,
    tables,
)
from ...interpreter.values import (
    MISSING,
    Arguments,
    Class,
    Function,
    Generator,
    Instance,
    Items,
    Native,
    Table,
    Unknown,
    Value,
)
from ...project.config_files import JSON, PYTHON, YAML, locate
from ..python import attribute_dicts, config_loaders, python_configs
from ..python.attribute_dicts import table_of
from ..torch import gradients, modes, modules, optimizers
from ..torch.context import Torch
from ..torch.registry import class_model, function, nothing, unknown_method
from . import training
from .interface import Framework, Loop


def _paths(name: str, *packages: str) -> list[str]:
    """The name in each of some modules, and in the packages above them, which export it too."""
    found = []
    for package in packages:
        parts = package.split(".")
        found += [".".join([*parts[:end], name]) for end in range(1, len(parts) + 1)]
    return found


# Configs.

CONFIG = class_model(
    *_paths("ConfigDict", "mmengine.config.config", "mmcv.utils.config"),
    *_paths("Config", "mmengine.config.config", "mmcv.utils.config"),
    base=attribute_dicts.BASE,
)
CONFIG.method("dump")(nothing)

_BASES, _REPLACING = "_base_", "_delete_"


@CONFIG.method("update", "merge")
def _update(torch: Torch, given: Arguments) -> None:
    for source in (*given.positional[1:], torch.vm.new_table(given.keywords)):
        attribute_dicts.merge(torch.vm, given.get(0), source, _REPLACING)


@CONFIG.method("merge_from_dict")
def _merge_options(torch: Torch, given: Arguments) -> None:
    """What comes from the command line is taken to be empty."""
    vm, options = torch.vm, table_of(given.get(1, "options"))
    for _, key, value in tables.pairs(vm, options) if options else ():
        change = config_loaders.nested(vm, str(key), value)
        attribute_dicts.merge(vm, given.get(0), change, _REPLACING)


@CONFIG.class_method("fromfile")
def _from_file(torch: Torch, given: Arguments) -> Value:
    read = partial(_read, torch, [])
    loaded = config_loaders.load(torch.vm, given.get(1, "filename"), PYTHON, read)
    return attribute_dicts.converted(torch.vm, torch.modelled(CONFIG.name), loaded)


def _read(torch: Torch, included: list[Path], path: Path) -> Value:
    vm = torch.vm
    included.append(path)
    if len(included) > budgets.CONFIG_INCLUDES:
        vm.give_up(Reason.UNREADABLE_CONFIG, f"{included[0].name}: {config_loaders.CIRCULAR}")
        return Unknown()
    if path.suffix in PYTHON:
        scope = python_configs.opened(vm, path)
        return _run_file(torch, included, scope) if scope else Unknown()
    own = config_loaders.read_file(vm, path, JSON if path.suffix in JSON else YAML)
    names = own.entries.pop(_BASES, None) if isinstance(own, Table) else None
    merged = _bases(torch, included, path, training.listed(torch, names))
    attribute_dicts.merge(vm, merged, own, _REPLACING)
    return merged


def _bases(torch: Torch, included: list[Path], path: Path, names: list[Value]) -> Table:
    vm, merged = torch.vm, torch.vm.new_table({})
    for name in names:
        found = locate(vm.project, path, name) if isinstance(name, str) else None
        containers.update(vm, merged, _read(torch, included, found) if found else Unknown())
    return merged


def _run_file(torch: Torch, included: list[Path], scope: scopes.ModuleScope) -> Value:
    """Its bases are what `_base_` lists, or in the newer style the files that it star-imports."""
    vm, source = torch.vm, scope.source
    scopes.run_aside(vm, scope, source.binders.get(_BASES, []))
    names = training.listed(torch, scope.variables.get(_BASES))
    for each in (each for each in source.star_imports if each.level):
        names.append(f"{'../' * (each.level - 1)}{each.module.replace('.', '/')}.py")
    base = attribute_dicts.converted(
        vm, torch.modelled(CONFIG.name), _bases(torch, included, source.path, names)
    )
    inherited = (table_of(base) or Table({})).entries
    scope.variables[_BASES] = base
    if source.star_imports:
        scope.variables.update({str(key): value for key, value in inherited.items()})
    own = {
        name: _without_braces(torch, value)
        for name, value in python_configs.run_rest(vm, scope).items()
        if name != _BASES and value is not inherited.get(name)
    }
    if source.star_imports:
        inherited.update(own)
    else:
        attribute_dicts.merge(vm, base, vm.new_table(own), _REPLACING)
    return attribute_dicts.copied(vm, base)


def _without_braces(torch: Torch, value: Value) -> Value:
    """`{{_base_.name}}` reads as a set in a set."""
    holder = Items([attribute_dicts.copied(torch.vm, value)])
    pending: list[Items | Table] = [holder]

    def bare(part: Value) -> Value:
        match part:
            case Items(kind="set", items=[Items(kind="set", items=[inner])]):
                return inner
            case Items() | Table():
                pending.append(part)
        return part

    for each in pending:
        if isinstance(each, Items):
            each.items = [bare(part) for part in each.items]
        else:
            each.entries = {key: bare(part) for key, part in each.entries.items()}
    return holder.items[0]


# Registries.

REGISTRY = class_model(
    *_paths("Registry", "mmengine.registry.registry", "mmcv.utils.registry"), is_open=True
)
_ROOTS = "MODELS OPTIMIZERS OPTIM_WRAPPERS HOOKS RUNNERS TASK_UTILS MODEL_WRAPPERS".split()


def _root(name: str, torch: Torch) -> Value:
    vm, path = torch.vm, f"mmengine.registry.root.{name}"
    if path not in vm.externals:
        root = vm.externals[path] = Instance(torch.modelled(REGISTRY.name))
        root.internals["root"] = name
    return vm.externals[path]


def _classes_in(registry: Value) -> Table:
    table = modules.receiver(Arguments([registry])).internals.setdefault("classes", Table({}))
    assert isinstance(table, Table)
    return table


@REGISTRY.method("__init__")
def _keep_parent(torch: Torch, given: Arguments) -> None:
    modules.receiver(given).internals.update(
        parent=given.get(3, "parent"), builder=given.get(2, "build_func")
    )


@REGISTRY.method("register_module")
def _register(torch: Torch, given: Arguments) -> Value:
    vm, first = torch.vm, given.get(1, "name")

    def register(_: object, decorated: Arguments) -> Value:
        value = decorated.get(0)
        names: list[Value] = [
            each for each in training.listed(torch, first) if isinstance(each, str)
        ]
        for name in names or [attributes.get(vm, value, "__name__")]:
            _classes_in(given.get(0)).entries[name] = value
        return value

    # mmcv 1 also allowed the decorator without parentheses.
    module = first if isinstance(first, Class | Function) else given.get(3, "module")
    return Native(register, None) if module is None else register(None, Arguments([module]))


@REGISTRY.method("switch_scope_and_registry")
def _switch_scope(torch: Torch, given: Arguments) -> Value:
    return Generator(lambda body: body(given.get(0)))


@REGISTRY.method("get")
def _get(torch: Torch, given: Arguments) -> Value:
    return torch.vm.each(given.get(1, "key"), partial(_class_for, torch, given.get(0)))


def _class_for(torch: Torch, registry: Value, key: Value) -> Value:
    """Nothing is imported in full, so what registers a name is run when it is asked for."""
    if not isinstance(key, str):
        return key if isinstance(key, Class | Function | Native) else Unknown()
    vm, (scope, _, name) = torch.vm, key.rpartition(".")
    chain = [registry]
    while (
        isinstance(parent := training.option(chain[-1], "parent"), Instance) and parent not in chain
    ):
        chain.append(parent)

    def registered() -> Value:
        found = (_classes_in(each).entries.get(name, MISSING) for each in chain)
        return next((each for each in found if each is not MISSING), MISSING)

    root = training.option(chain[-1], "root")
    found = registered()
    if found is MISSING and not scope.startswith("torch"):
        found = vm.otherwise(_in_project(torch, name), registered)
    if found is MISSING:
        registries.run_registrations(vm, name, [str(root or "MODELS")])
        found = registered()
    if found is MISSING and root == "OPTIMIZERS":
        found = lookups.external(vm, f"torch.optim.{name}")
    if found is MISSING and "." in key:
        found = config_loaders.object_named(vm, key)
    return Unknown(name) if found is MISSING else found


def _in_project(torch: Torch, name: str) -> Value:
    """The project's one class of that name, whichever registry it goes to."""
    vm = torch.vm
    found = decorated_definitions(vm.project, vm.script, name, "register_module")
    if len(found) != 1:
        return MISSING
    return lookups.module_member(
        vm, scopes.module_scope(vm, found[0].module), found[0].unit.names[0]
    )


@REGISTRY.method("build")
def _build(torch: Torch, given: Arguments) -> Value:
    vm, registry, config = torch.vm, given.get(0), given.get(1, "cfg")
    if isinstance(builder := training.option(registry, "builder"), Function):
        keywords = {name: value for name, value in given.keywords.items() if name != "cfg"}
        arguments = Arguments([config, *given.positional[2:]], {**keywords, "registry": registry})
        return calls.call(vm, builder, arguments)
    return built(torch, registry, config, given.get(None, "default_args"))


@function(
    *_paths("build_from_cfg", "mmengine.registry.build_functions", "mmcv.utils.registry"),
    *_paths("build_model_from_cfg", "mmengine.registry.build_functions", "mmcv.cnn.builder"),
)
def _build_from_config(torch: Torch, given: Arguments) -> Value:
    return built(torch, given.get(1, "registry"), given.get(0, "cfg"), given.get(2, "default_args"))


@unknown_method("build")
def _build_by_unseen_registry(torch: Torch, given: Arguments) -> Value:
    """Each of OpenMMLab's toolboxes has its own registries, which a project adds classes to."""
    name = (table_of(given.get(1, "cfg")) or Table({})).entries.get("type")
    is_own = isinstance(name, str) and _in_project(torch, name) is not MISSING
    return _build(torch, given) if is_own else MISSING


def built(torch: Torch, registry: Value, config: Value, defaults: Value = None) -> Value:
    vm = torch.vm

    def build(option: Value) -> Value:
        if isinstance(option, Items):
            layers = [built(torch, registry, each, defaults) for each in option.items]
            return calls.call_with(vm, torch.modelled("torch.nn.Sequential"), *layers)
        if not table_of(option):
            return vm.library.call_unknown(Unknown(), Arguments([option]))
        table = vm.new_table({})
        containers.update(vm, table, defaults)
        containers.update(vm, table, option)
        table.entries.pop("_scope_", None)
        cls = vm.each(table.entries.pop("type", None), partial(_class_for, torch, registry))
        keywords = {str(key): value for key, value in table.entries.items() if value is not MISSING}
        return calls.call(vm, cls, Arguments([], keywords, table.is_open))

    return vm.each(config, build)


# Training.

MODULE = class_model(
    *_paths("BaseModule", "mmengine.model.base_module", "mmcv.runner.base_module"),
    base="torch.nn.Module",
)
MODULE.method("init_weights")(nothing)
MODEL = class_model(*_paths("BaseModel", "mmengine.model.base_model.base_model"), base=MODULE.name)
MODEL.method("data_preprocessor")(lambda torch, given: given.get(1, "data"))
WRAPPER = class_model(
    *_paths("OptimWrapper", "mmengine.optim.optimizer.optimizer_wrapper"), is_open=True
)
_AMP_WRAPPER = class_model(
    *_paths("AmpOptimWrapper", "mmengine.optim.optimizer.amp_optimizer_wrapper"), base=WRAPPER.name
)
_WRAPPERS = class_model(
    *_paths("OptimWrapperDict", "mmengine.optim.optimizer.optimizer_wrapper_dict"),
    base=attribute_dicts.BASE,
)
RUNNER = class_model(*_paths("Runner", "mmengine.runner.runner"), is_open=True)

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
        model=built(torch, _root("MODELS", torch), model) if is_config else model,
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
        made = built(torch, _root("HOOKS", torch), hook) if table_of(hook) else hook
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
        optimizer = built(torch, _root("OPTIMIZERS", torch), optimizer, parameters)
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


def _alias(path: str, torch: Torch) -> Value:
    return torch.modelled(path)


_LOOP = Loop(
    MODEL,
    steps=frozenset({"train_step"}),
    hooks=frozenset({"train_step", "parse_losses", *_HOOKS}),
    train=_train_alone,
    signatures={"train_step": ("self", "data", "optim_wrapper")},
)
FRAMEWORK = Framework(
    loops=(_LOOP,),
    starts=("train", "update_params"),
    builders=("build", "build_from_cfg", "from_cfg", "Runner"),
    objects={
        **{
            path: partial(_root, name)
            for name in _ROOTS
            for path in _paths(name, "mmengine.registry.root")
        },
        # These only add weight initialisation, or handle empty batches.
        **{
            path: partial(_alias, f"torch.nn.{name}")
            for name in ("ModuleList", "ModuleDict", "Sequential")
            for path in _paths(name, "mmengine.model.base_module", "mmcv.runner.base_module")
        },
        **{
            path: partial(_alias, f"torch.nn.{name}")
            for name in ("Linear", "Conv2d", "Conv3d")
            for path in _paths(name, "mmcv.cnn.bricks.wrappers")
        },
    },
)
