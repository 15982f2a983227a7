"""Weights that are computed from other tensors: before each call by a hook, or on each read."""

from collections.abc import Callable
from functools import partial

from ...autograd.tensors import Role, Storage, Tensor, new_tensor
from ...guards import FALSE, TRUE
from ...interpreter import attributes, calls, classes, conditions, containers, membership
from ...interpreter.values import (
    MISSING,
    Arguments,
    Class,
    Descriptor,
    Instance,
    Items,
    Native,
    Sort,
    Table,
    Unknown,
    Value,
)
from . import factories, hooks, modes, module_methods, modules, operations
from .context import Torch
from .registry import Model, class_model, function

_UTILS = "torch.nn.utils"
_MODULE = "torch.nn.Module"
Change = Callable[[Torch, Instance, str, Tensor, Arguments], None]


def _changing(change: Change, name_keyword: str = "name") -> Model:
    """A function that changes how a module makes one of its tensors, and returns the module."""

    def model(torch: Torch, given: Arguments) -> Value:
        vm, name = torch.vm, given.get(1, name_keyword, "weight")

        def on_module(module: Value) -> None:
            if isinstance(module, Instance) and isinstance(name, str):
                vm.each(attributes.get(vm, module, name), partial(on_weight, module, name))

        def on_weight(module: Instance, name: str, weight: Value) -> None:
            if type(weight) is Tensor:
                change(torch, module, name, weight, given)

        vm.each(given.get(0, "module"), on_module)
        return given.get(0, "module")

    return model


def _op(torch: Torch, name: str, label: str, *operands: Value) -> Value:
    return operations.run(torch, operations.Call(name, label), Arguments([*operands]))


def _new_parameter(torch: Torch, like: Tensor, name: str) -> Tensor:
    return torch.leaf(Storage(role=Role.PARAMETER, name=name), like.history.needs_grad).like(like)


def _add_buffers(torch: Torch, module: Instance, *names: str) -> None:
    for name in names:
        module_methods.register_buffer(torch, Arguments([module, name, new_tensor()]))


def _spectral(torch: Torch, owner: Value, prefix: str, weight: Value, copies: bool) -> Value:
    """Training updates the singular vectors in place, and then works on copies of them."""
    vm, label = torch.vm, "spectral_norm"
    is_training = conditions.truth(vm, attributes.get(vm, owner, "training"))
    vectors = torch.operands(
        vm.new_list([attributes.get(vm, owner, f"{prefix}_{n}") for n in "uv"])
    )
    modules.overwrite(torch, [(is_training, "", each) for _, each in vectors], label)
    sigma = torch.computed(label, torch.operands(weight), holds_tensors=True)
    for node in () if copies else sigma.history.nodes:
        is_kept = torch.guards.without(sigma.history.needs_grad, is_training)
        torch.graph.save(node, vectors, is_kept, "singular vector")
    return _op(torch, "torch.div", label, weight, sigma)


# By a hook.


def _before_each_call(
    torch: Torch, module: Instance, name: str, compute: Callable[[Value], Value]
) -> None:
    is_hooked = torch.guards.within(torch.vm.guard, module.exists_when)

    def hook(torch: Torch, given: Arguments) -> None:
        # Any call renews it, so the weights of calls on other paths need not be kept apart.
        values = modules.receiver(given).attributes
        values[name] = torch.vm.select(is_hooked, compute(given.get(0)), values.get(name))

    native = Native(hook, torch, binds=False)
    module.internals[name] = hooks.register(hooks.BEFORE, torch, Arguments([module, native]))
    hook(torch, Arguments([module]))


def _weight_norm(torch: Torch, module: Instance, name: str, weight: Tensor, _: Arguments) -> None:
    parts = (f"{name}_v", f"{name}_g")
    for part in reversed(parts):
        attributes.assign(torch.vm, module, part, _new_parameter(torch, weight, part))

    def compute(owner: Value) -> Value:
        values = [attributes.get(torch.vm, owner, each) for each in parts]
        return _op(torch, "torch._weight_norm", "weight_norm", *values, 0)

    _before_each_call(torch, module, name, compute)


def _spectral_norm(torch: Torch, module: Instance, name: str, weight: Tensor, _: Arguments) -> None:
    attributes.assign(torch.vm, module, f"{name}_orig", weight)
    _add_buffers(torch, module, f"{name}_u", f"{name}_v")

    def compute(owner: Value) -> Value:
        original = attributes.get(torch.vm, owner, f"{name}_orig")
        return _spectral(torch, owner, name, original, copies=False)

    _before_each_call(torch, module, name, compute)
    data = weight.detached()
    data.hides = weight
    attributes.assign(torch.vm, module, name, data)  # until the first call


def _prune(torch: Torch, module: Instance, name: str, weight: Tensor, _: Arguments) -> None:
    if modules.is_parameter(weight):  # else it is pruned already, and only gets a new mask
        attributes.assign(torch.vm, module, f"{name}_orig", weight)
    _add_buffers(torch, module, f"{name}_mask")

    def compute(owner: Value) -> Value:
        values = [attributes.get(torch.vm, owner, f"{name}_{each}") for each in ("mask", "orig")]
        return _op(torch, "torch.mul", "pruning", *values)

    hooks.remove(torch, Arguments([module.internals.get(name)]))
    _before_each_call(torch, module, name, compute)


def _remove_hook(torch: Torch, module: Instance, name: str, weight: Tensor, _: Arguments) -> None:
    hooks.remove(torch, Arguments([module.internals.get(name)]))
    original = module.attributes.get(f"{name}_orig") or _new_parameter(torch, weight, name)
    for suffix in ("g", "u", "v", "mask", "orig"):
        if f"{name}_{suffix}" in module.attributes:
            attributes.assign(torch.vm, module, f"{name}_{suffix}", MISSING)
    attributes.assign(torch.vm, module, name, original)


for _name, _change in (("weight_norm", _weight_norm), ("spectral_norm", _spectral_norm)):
    for _owner in (_UTILS, f"{_UTILS}.{_name}"):
        function(f"{_owner}.{_name}")(_changing(_change))
        function(f"{_owner}.remove_{_name}")(_changing(_remove_hook))
_PRUNINGS = (
    "identity custom_from_mask random_unstructured l1_unstructured random_structured ln_structured"
)
function(*[f"{_UTILS}.prune.{each}" for each in _PRUNINGS.split()])(_changing(_prune))
function(f"{_UTILS}.prune.remove")(_changing(_remove_hook))


@function(f"{_UTILS}.prune.global_unstructured")
def _prune_all(torch: Torch, given: Arguments) -> None:
    for pair in containers.members(torch.vm, given.get(0, "parameters")).items:
        _changing(_prune)(torch, Arguments(containers.unpack(torch.vm, pair, 2)))


# By a property.

_LIST = class_model(f"{_UTILS}.parametrize.ParametrizationList", base="torch.nn.ModuleList")
_WEIGHT_NORM, _SPECTRAL_NORM, _ORTHOGONAL = (
    class_model(f"{_UTILS}.parametrizations.{name}", base=_MODULE)
    for name in ("_WeightNorm", "_SpectralNorm", "_Orthogonal")
)
_ALL, _CACHE = "parametrizations", "<cached parametrizations>"


@_LIST.method("forward")
def _compute(torch: Torch, given: Arguments) -> Value:
    steps = modules.receiver(given)
    values = [each for name, each in steps.attributes.items() if name.startswith("original")]
    for step in containers.members(torch.vm, steps).items:
        values = [calls.call_with(torch.vm, step, *values)]
    return values[0]


def _read(name: str, torch: Torch, given: Arguments) -> Value:
    vm, steps = torch.vm, _steps(torch, given.get(0), name)
    cache = vm.externals.get(_CACHE)
    if not isinstance(cache, Table):
        return calls.call_with(vm, steps)
    weight = vm.otherwise(cache.entries.get(steps, MISSING), partial(calls.call_with, vm, steps))
    containers.set_item(vm, cache, steps, weight)
    return weight


def _steps(torch: Torch, module: Value, name: str) -> Value:
    return containers.get_item(torch.vm, attributes.get(torch.vm, module, _ALL), name)


def _assign(name: str, torch: Torch, given: Arguments) -> None:
    steps = _steps(torch, given.get(0), name)
    modules.overwrite(torch, modules.state(torch, steps, Role.PARAMETER, recurse=False), "set_")


@function(f"{_UTILS}.parametrize.cached")
def _cached(torch: Torch, given: Arguments) -> Value:
    def enter() -> modes.Undo:
        externals, before = torch.vm.externals, torch.vm.externals.get(_CACHE)
        externals[_CACHE] = before or torch.vm.new_table({})
        return partial(externals.__setitem__, _CACHE, before)

    return modes.mode(torch, enter)


def _parametrize(torch: Torch, module: Instance, name: str, weight: Tensor, step: Value) -> None:
    vm = torch.vm
    if _ALL not in module.attributes:
        module.attributes[_ALL] = calls.call_with(vm, torch.modelled("torch.nn.ModuleDict"))
    table = module.attributes[_ALL]
    if isinstance(classes.find(vm, module.cls, name), Descriptor):
        classes.call_method(vm, containers.get_item(vm, table, name), "append", step)
        return
    steps = calls.call_with(vm, torch.modelled(_LIST.name), vm.new_list([step]))
    for key, original in _originals(torch, weight, step).items():
        attributes.assign(vm, steps, key, original)
    containers.set_item(vm, table, name, steps)
    attributes.assign(vm, module, name, MISSING)
    if module.attributes[name] is MISSING:
        del module.attributes[name]
    old, getter = module.cls, Native(partial(_read, name), torch)
    members: dict[str, Value] = {
        name: Descriptor("property", getter, Native(partial(_assign, name), torch))
    }
    module.cls = Class(old.name, [old, *old.ancestors], members, old.is_open, at=old.at)


def _originals(torch: Torch, weight: Tensor, step: Value) -> dict[str, Value]:
    """A `right_inverse` may turn the weight into several tensors, which become new parameters."""
    graph = torch.graph
    with_grad, graph.grad_enabled = graph.grad_enabled, FALSE
    parts = classes.call_method(torch.vm, step, "right_inverse", weight)
    graph.grad_enabled = with_grad
    if not isinstance(parts, Items):
        modules.overwrite(torch, [(TRUE, "", weight)], "set_")
        return {"original": weight}
    return {
        f"original{index}": factories.parameter(torch, each, weight.history.needs_grad)
        for index, each in enumerate(parts.items)
    }


@function(f"{_UTILS}.parametrize.is_parametrized")
def _is_parametrized(torch: Torch, given: Arguments) -> Value:
    vm, name = torch.vm, given.get(1, "tensor_name")

    def test(module: Value) -> Value:
        if not isinstance(module, Instance):
            return Unknown("", Sort.PLAIN)
        table = module.attributes.get(_ALL)
        if table is None or name is None:
            return vm.boolean(conditions.truth(vm, table))
        return vm.boolean(membership.contains(vm, table, name))

    return vm.each(given.get(0, "module"), test)


def _by_own_step(torch: Torch, module: Instance, name: str, old: Tensor, given: Arguments) -> None:
    _parametrize(torch, module, name, old, given.get(2, "parametrization"))


def _by_step(
    path: str, torch: Torch, module: Instance, name: str, weight: Tensor, _: Arguments
) -> None:
    _parametrize(torch, module, name, weight, calls.call_with(torch.vm, torch.modelled(path)))


def _unparametrize(torch: Torch, module: Instance, name: str, weight: Tensor, _: Arguments) -> None:
    vm = torch.vm
    table = attributes.get(vm, module, _ALL)
    steps = containers.get_item(vm, table, name)
    kept = steps.attributes.get("original") if isinstance(steps, Instance) else None
    containers.delete_item(vm, table, name)
    new = kept or _new_parameter(torch, weight, name)
    module.attributes[name] = vm.updated(MISSING, new, module.exists_when)


function(f"{_UTILS}.parametrize.register_parametrization")(_changing(_by_own_step, "tensor_name"))
function(f"{_UTILS}.parametrize.remove_parametrizations")(_changing(_unparametrize, "tensor_name"))
for _name, _model in {
    "weight_norm": _WEIGHT_NORM,
    "spectral_norm": _SPECTRAL_NORM,
    "orthogonal": _ORTHOGONAL,
}.items():
    function(f"{_UTILS}.parametrizations.{_name}")(_changing(partial(_by_step, _model.name)))


@_WEIGHT_NORM.method("forward")
def _normalised(torch: Torch, given: Arguments) -> Value:
    return _op(torch, "torch._weight_norm", "weight_norm", given.get(2), given.get(1), 0)


@_WEIGHT_NORM.method("right_inverse")
def _norm_and_direction(torch: Torch, given: Arguments) -> Value:
    return torch.vm.new_tuple(new_tensor().like(torch.as_tensor(given.get(1))), given.get(1))


@_SPECTRAL_NORM.method("__init__")
def _make_vectors(torch: Torch, given: Arguments) -> None:
    _add_buffers(torch, modules.receiver(given), "_u", "_v")


@_SPECTRAL_NORM.method("forward")
def _rescaled(torch: Torch, given: Arguments) -> Value:
    return _spectral(torch, given.get(0), "", given.get(1), copies=True)


@_ORTHOGONAL.method("forward")
def _orthogonal(torch: Torch, given: Arguments) -> Value:
    """It works on a triangle of the original, which is a copy."""
    return torch.computed("orthogonal", torch.operands(given.get(1)), holds_tensors=True)
