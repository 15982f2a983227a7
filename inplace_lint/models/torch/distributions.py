"""`torch.distributions`. The table has each class's constructor and members, given its tensors.

Those that only wrap other distributions are modelled here.
"""

from collections.abc import Callable
from functools import cache, partial

from ...autograd.cuts import UNSEEN
from ...autograd.data_types import INT64
from ...autograd.geometry import Geometry
from ...guards import TRUE
from ...interpreter import attributes, calls, conditions, containers
from ...interpreter.values import MISSING, Arguments, Instance, Items, Native, Value
from . import casts, modes, op_table, operations, placement, unmodelled
from .context import Torch
from .modules import receiver
from .registry import CLASSES, ClassModel, class_model, function, nothing

PACKAGE = "torch.distributions"
_DIVERGENCE = "kl_divergence"  # with another of its class
_STATE = "state"  # the names of its tensors
_CACHED = frozenset({"probs", "logits", "scale_tril", "covariance_matrix"})
_PROPERTIES = frozenset(
    {*_CACHED, *"mean mode stddev variance loc scale concentration0 concentration1".split()}
)

_DISTRIBUTION = class_model(f"{PACKAGE}.Distribution", is_open=True)
_DISTRIBUTION.method("__init__")(nothing)
_TRANSFORM = class_model(f"{PACKAGE}.Transform", is_open=True)


@cache
def class_model_of(path: str) -> ClassModel | None:
    """By any path to it: each class is also in a module of its own."""
    path = f"{PACKAGE}.{path.rpartition('.')[2]}"
    if path in CLASSES or not (members := op_table.members(path)):
        return CLASSES.get(path)
    base = _TRANSFORM if "_call" in members else _DISTRIBUTION
    model = ClassModel(path, base.name, is_open=True)
    if op_table.has_operation(path):
        model.methods["__init__"] = partial(_construct, path)
    for name in set(members) - {_DIVERGENCE}:
        table = model.properties if name in _PROPERTIES else model.methods
        table[name] = partial(_use, f"{path}.{name}")
    return model


def _construct(path: str, torch: Torch, given: Arguments) -> None:
    vm, made, arguments = torch.vm, receiver(given), torch.vm.new_list(given.values()[1:])
    call = operations.Call(path, path.rpartition(".")[2])

    def keep(state: Value) -> None:
        for _, tensor in set(torch.operands(state)) - set(torch.operands(arguments)):
            if not tensor.history.needs_grad:  # made from a number, and not cut from a graph
                tensor.history.lineage = UNSEEN
        if isinstance(state, Items) and state.cls:
            for name, value in zip(state.cls.fields, state.items, strict=True):
                old = made.attributes.get(name, MISSING)
                made.attributes[name] = vm.updated(old, value, made.exists_when)
            names = vm.new_tuple(*state.cls.fields)
            old = made.internals.get(_STATE, names)
            made.internals[_STATE] = vm.updated(old, names, made.exists_when)

    vm.each(operations.run(torch, call, given.rest()), keep)
    made.attributes["_cache_size"] = given.get(None, "cache_size", 0)


def _with_state(torch: Torch, owner: Value, run: Callable[[dict[str, Value]], Value]) -> Value:
    def given_names(names: Value) -> Value:
        keys = map(str, names.items if isinstance(names, Items) else ())
        return run({key: attributes.get(torch.vm, owner, key) for key in keys})

    return torch.vm.each(receiver(Arguments([owner])).internals.get(_STATE), given_names)


def _use(path: str, torch: Torch, given: Arguments) -> Value:
    owner, name = receiver(given), path.rpartition(".")[2]
    values = [] if name.endswith("sample") else given.values()[1:]
    if path.endswith(".Categorical.log_prob") and (tensor := torch.known_tensor(given.get(1))):
        is_cast = tensor.dtype.is_float  # the table has measured indices
        values = [casts.convert(torch, tensor, placement.Target(INT64))] if is_cast else values
    call = operations.Call(path, f"{owner.cls.name}.{name}")
    result = _with_state(
        torch, owner, lambda state: operations.run(torch, call, Arguments(values, state))
    )
    for _, drawn in torch.operands(result) if len(values) < len(given.values()) - 1 else ():
        drawn.geometry = Geometry()  # it has the axes of `sample_shape` too
    if name in _CACHED:
        owner.attributes[name] = torch.vm.updated(MISSING, result, owner.exists_when)
    return result


@function(f"{PACKAGE}.kl_divergence", f"{PACKAGE}.kl.kl_divergence")
def _divergence(torch: Torch, given: Arguments) -> Value:
    vm = torch.vm

    def between(p: Value, q: Value) -> Value:
        if all(_is_a(torch, each, _INDEPENDENT) for each in (p, q)):
            bases = [attributes.get(vm, each, "base_dist") for each in (p, q)]
            return _summed(torch, _divergence(torch, Arguments(bases)))
        path = _measured_class(p)
        if not (path and path == _measured_class(q)):
            return unmodelled.call(_DIVERGENCE, torch, Arguments([p, q]))

        def run(first: dict[str, Value], second: dict[str, Value]) -> Value:
            state = {f"p.{k}": v for k, v in first.items()} | {
                f"q.{k}": v for k, v in second.items()
            }
            call = operations.Call(f"{path}.{_DIVERGENCE}", _DIVERGENCE)
            return operations.run(torch, call, Arguments([], state))

        return _with_state(torch, p, lambda first: _with_state(torch, q, partial(run, first)))

    return vm.each(given.get(0, "p"), lambda p: vm.each(given.get(1, "q"), partial(between, p)))


def _is_a(torch: Torch, value: Value, model: ClassModel) -> bool:
    return isinstance(value, Instance) and value.cls.inherits(torch.modelled(model.name))


def _measured_class(value: Value) -> str:
    lineage = (value.cls, *value.cls.ancestors) if isinstance(value, Instance) else ()
    paths = (f"{PACKAGE}.{each.name}" for each in lineage if not each.at)
    return next((each for each in paths if _DIVERGENCE in op_table.members(each)), "")


def _of_base(name: str, torch: Torch, given: Arguments) -> Value:
    member = attributes.get(torch.vm, attributes.get(torch.vm, given.get(0), "base_dist"), name)
    return member if name in _PROPERTIES else calls.call(torch.vm, member, given.rest())


def _summed(torch: Torch, *terms: Value) -> Value:
    result = torch.computed("sum", torch.operands(torch.vm.new_tuple(*terms)))
    result.storage.is_foreign = False
    return result


_INDEPENDENT = class_model(f"{PACKAGE}.Independent", base=_DISTRIBUTION.name)
_INDEPENDENT.method("__init__")(
    lambda torch, given: receiver(given).attributes.update(
        base_dist=given.get(1, "base_distribution")
    )
)
for _name in ("mean", "mode", "variance"):
    _INDEPENDENT.getter(_name)(partial(_of_base, _name))
for _name in ("sample", "rsample"):
    _INDEPENDENT.method(_name)(partial(_of_base, _name))
for _name in ("log_prob", "entropy"):

    @_INDEPENDENT.method(_name)
    def _total(torch: Torch, given: Arguments, name: str = _name) -> Value:
        return _summed(torch, _of_base(name, torch, given))


_MIXTURE = class_model(f"{PACKAGE}.MixtureSameFamily", base=_DISTRIBUTION.name)
_PARTS = ("mixture_distribution", "component_distribution")


@_MIXTURE.method("__init__")
def _hold_parts(torch: Torch, given: Arguments) -> None:
    receiver(given).attributes.update(
        {name: given.get(i, name) for i, name in enumerate(_PARTS, 1)}
    )


@_MIXTURE.method("log_prob")
def _mixed_density(torch: Torch, given: Arguments) -> Value:
    def run(name: str, *operands: Value) -> Value:
        call = operations.Call(f"torch.{name}", "MixtureSameFamily.log_prob")
        return operations.run(torch, call, Arguments([*operands]))

    vm = torch.vm
    mixture, components = (attributes.get(vm, given.get(0), each) for each in _PARTS)
    densities = calls.call(vm, attributes.get(vm, components, "log_prob"), given.rest())
    weights = run("log_softmax", attributes.get(vm, mixture, "logits"), -1)
    return run("logsumexp", run("add", densities, weights), -1)


@_TRANSFORM.method("__init__")
def _set_cache_size(torch: Torch, given: Arguments) -> None:
    receiver(given).attributes["_cache_size"] = given.get(1, "cache_size", 0)


def _apply(side: int, torch: Torch, given: Arguments) -> Value:
    """Forwards from side 0, and backwards from side 1. It may remember its last pair."""
    vm, transform, value = torch.vm, receiver(given), given.get(1)
    pair = transform.internals.get("last")
    if isinstance(pair, Items) and pair.items[side] is value:
        return pair.items[1 - side]
    result = calls.call_with(vm, attributes.get(vm, transform, ("_call", "_inverse")[side]), value)
    if conditions.truth(vm, transform.attributes.get("_cache_size")) == TRUE:
        transform.internals["last"] = vm.new_tuple(*[value, result][:: -1 if side else 1])
    return result


_TRANSFORM.method("__call__")(partial(_apply, 0))
_TRANSFORM.method("inv")(partial(_apply, 1))

_COMPOSED = class_model(f"{PACKAGE}.ComposeTransform", base=_TRANSFORM.name)
_COMPOSED.method("__init__")(
    lambda torch, given: receiver(given).attributes.update(transforms=given.get(1, "parts"))
)


@_COMPOSED.method("_call")
def _apply_all(torch: Torch, given: Arguments) -> Value:
    value = given.get(1)
    for step in _steps(torch, given):
        value = calls.call_with(torch.vm, step, value)
    return value


_TRANSFORMED = class_model(f"{PACKAGE}.TransformedDistribution", base=_DISTRIBUTION.name)


@_TRANSFORMED.method("__init__")
def _hold_transforms(torch: Torch, given: Arguments) -> None:
    steps = given.get(2, "transforms")
    receiver(given).attributes.update(
        base_dist=given.get(1, "base_distribution"),
        transforms=steps if isinstance(steps, Items) else torch.vm.new_list([steps]),
    )


def _steps(torch: Torch, given: Arguments) -> list[Value]:
    return containers.members(torch.vm, attributes.get(torch.vm, given.get(0), "transforms")).items


def _draw(name: str, torch: Torch, given: Arguments) -> Value:
    return _apply_all(torch, Arguments([given.get(0), _of_base(name, torch, given)]))


_TRANSFORMED.method("rsample")(partial(_draw, "rsample"))


@_TRANSFORMED.method("sample")
def _draw_without_grad(torch: Torch, given: Arguments) -> Value:
    draw = Native(partial(_draw, "sample"), torch)
    return modes.call_within(torch, modes.without_grad(torch), draw, given)


@_TRANSFORMED.method("log_prob")
def _transformed_density(torch: Torch, given: Arguments) -> Value:
    vm, after, terms = torch.vm, given.get(1, "value"), []
    for step in reversed(_steps(torch, given)):
        before = calls.call_with(vm, attributes.get(vm, step, "inv"), after)
        jacobian = attributes.get(vm, step, "log_abs_det_jacobian")
        terms.append(calls.call_with(vm, jacobian, before, after))
        after = before
    return _summed(torch, *terms, _of_base("log_prob", torch, Arguments([given.get(0), after])))
