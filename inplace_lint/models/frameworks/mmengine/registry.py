"""`Registry`, which builds the class that a config's `type` names."""

from functools import partial

from ....index.users import decorated_definitions
from ....interpreter import (
    attributes,
    calls,
    containers,
    lookups,
    registries,
    scopes,
)
from ....interpreter.values import (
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
from ...python import config_loaders
from ...python.attribute_dicts import table_of
from ...torch import modules
from ...torch.context import Torch
from ...torch.registry import class_model, function, unknown_method
from .. import training
from .exports import exported

REGISTRY = class_model(
    *exported("Registry", "mmengine.registry.registry", "mmcv.utils.registry"), is_open=True
)
ROOTS = "MODELS OPTIMIZERS OPTIM_WRAPPERS HOOKS RUNNERS TASK_UTILS MODEL_WRAPPERS".split()


def root_registry(name: str, torch: Torch) -> Value:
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
    *exported("build_from_cfg", "mmengine.registry.build_functions", "mmcv.utils.registry"),
    *exported("build_model_from_cfg", "mmengine.registry.build_functions", "mmcv.cnn.builder"),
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
