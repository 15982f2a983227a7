"""Optimizers. A step overwrites those of its parameters that have a gradient."""

from functools import partial

from ...autograd.tensors import Role, Tensor, WriteKind
from ...interpreter import attributes, calls, containers, loops
from ...interpreter.values import Arguments, Table, Unknown, Value, options_of
from ...moments import Moment
from . import lineage, modes, modules
from .context import Torch, opaque
from .registry import class_model
from .training_log import Step

_BUILT_IN = (
    "SGD Adam AdamW Adamax Adadelta Adagrad Adafactor ASGD Muon NAdam RAdam RMSprop Rprop "
    "SparseAdam"
).split()
_BASE = class_model("torch.optim.Optimizer", "torch.optim.optimizer.Optimizer", is_open=True)
_OPTIMIZER = class_model(
    *[f"torch.optim.{name}" for name in _BUILT_IN],
    *[f"torch.optim.{name.lower()}.{name}" for name in _BUILT_IN],
    "transformers.AdamW",
    base=_BASE.name,
)
_LBFGS = class_model("torch.optim.LBFGS", "torch.optim.lbfgs.LBFGS", base=_OPTIMIZER.name)
_FUSED = "fused"
_REPEATS = "repeats"


@_BASE.method("__init__")
def _construct(torch: Torch, given: Arguments) -> None:
    vm, optimizer = torch.vm, modules.receiver(given)
    optimizer.model = vm.now()
    optimizer.attributes["param_groups"] = vm.new_list([])
    optimizer.attributes["state"] = state = vm.new_table({})
    state.is_open, state.factory = True, vm.library.builtin("dict")
    optimizer.internals[_FUSED] = given.get(None, "fused") is True
    source = containers.members(vm, given.get(1, "params"))
    is_grouped = any(isinstance(v, Table) for each in source.items for _, v in options_of(each))
    for group in source.items if is_grouped else [vm.new_table({"params": source})]:
        _add_group(torch, Arguments([optimizer, group]))


@_BASE.method("add_param_group")
def _add_group(torch: Torch, given: Arguments) -> None:
    vm = torch.vm
    present, group = vm.presence(given.get(1, "param_group"))
    listed = containers.get_item(vm, group, "params")
    parameters = vm.new_list([listed] if type(listed) is Tensor else [])
    if type(listed) is not Tensor:
        containers.extend(vm, parameters, listed)
    for guard, tensor in torch.operands(parameters):
        torch.optimized.add(tensor)
        lineage.check_leaf(torch, tensor, guard)
        if owner := torch.opaque_owners.get(tensor):
            is_given = torch.guards.both(guard, vm.guard)
            torch.guards.assume(torch.unseen.trains(torch, owner), is_given)
    groups = containers.members(vm, attributes.get(vm, given.get(0), "param_groups"))
    containers.append(vm, groups, vm.only_if(present, Table({"params": parameters}, is_open=True)))


def _parameters(torch: Torch, optimizer: Value) -> list[modules.Named]:
    found: list[modules.Named] = []
    for guard, tensor in torch.operands(attributes.get(torch.vm, optimizer, "param_groups")):
        owner = torch.opaque_owners.get(tensor)
        parts = torch.unseen.state(torch, owner, Role.PARAMETER) if owner else [tensor]
        found += [(guard, "", each) for each in parts]
    torch.vm.effort.steps += len(found) // 4
    return found


@_BASE.method("zero_grad")
def _zero_grad(torch: Torch, given: Arguments) -> None:
    modules.clear_gradients(torch, _parameters(torch, given.get(0)), given)


@_OPTIMIZER.method("step")
def _step(torch: Torch, given: Arguments) -> Value:
    closure, optimizer = given.get(1, "closure"), modules.receiver(given)
    evaluate = partial(modes.call_within, torch, modes.with_grad(torch), given=Arguments([]))
    loss = torch.vm.each(closure, lambda each: each and evaluate(each))
    is_fused = optimizer.internals.get(_FUSED) is True
    parameters, moment = _parameters(torch, optimizer), torch.vm.now()
    update(torch, parameters, moment, is_fused)
    if isinstance(optimizer.model, Moment):
        weights = [torch.as_tensor(each) for _, _, each in parameters]
        torch.training.steps[optimizer] = Step(weights, torch.vm.guard, moment, optimizer.model)
    return loss


@_LBFGS.method("__init__")
def _construct_lbfgs(torch: Torch, given: Arguments) -> None:
    _construct(torch, given)
    modules.receiver(given).internals[_REPEATS] = given.get(3, "max_iter") != 1


@_LBFGS.method("step")
def _step_repeatedly(torch: Torch, given: Arguments) -> Value:
    """One step evaluates its closure again after each update."""
    if not modules.receiver(given).internals.get(_REPEATS):
        return _step(torch, given)
    with loops.looping(torch.vm, is_sampled=False, repeats=True) as begin_pass:
        for _ in range(2):
            begin_pass()
            loss = _step(torch, given)
    return loss


def update(torch: Torch, parameters: list[modules.Named], moment: Moment, is_fused: bool) -> bool:
    """Gives whether any of them may have a gradient."""
    has_gradient = False
    torch.graph.step_times.append(moment.time)
    for guard, _, parameter in parameters:
        tensor = torch.as_tensor(parameter) if not isinstance(parameter, Tensor) else parameter
        if events := tensor.history.gradient_events:
            write = torch.graph.update(tensor, WriteKind.STEP, "step", moment)
            write.guard, write.is_hidden = torch.guards.both(write.guard, guard), is_fused
            write.needs_gradient, has_gradient = (tensor.history, len(events)), True
    return has_gradient


def step(torch: Torch, optimizer: Value) -> Value:
    """Step on behalf of a scaler or a framework, which shows that this is an optimizer."""
    for _, option in options_of(optimizer):
        if isinstance(option, Unknown):
            opaque(option).is_zeroed = True
    return calls.call_with(torch.vm, attributes.get(torch.vm, optimizer, "step"))
