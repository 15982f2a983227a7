"""DataParallel, collectives, and DDP, whose synchronised calls overwrite the model's buffers."""

from functools import partial

from ...autograd.tensors import Role, Tensor, WriteKind
from ...guards import Guard
from ...interpreter import attributes, calls, conditions
from ...interpreter.values import Arguments, Instance, Items, Sort, Unknown, Value
from . import modes, modules, trees, views
from .context import Torch, opaque
from .registry import class_model, function, nothing

_MODULE = "torch.nn.Module"
_IGNORED = "_ddp_params_and_buffers_to_ignore"
_SYNCS_GRADIENTS, _SYNCS_NEXT_CALL = "require_backward_grad_sync", "require_forward_param_sync"
_IS_NEW = "<not called yet>"
_DDP = class_model(
    "torch.nn.parallel.DistributedDataParallel",
    "torch.nn.parallel.distributed.DistributedDataParallel",
    base=_MODULE,
)
_DATA_PARALLEL = class_model(
    "torch.nn.DataParallel",
    "torch.nn.parallel.DataParallel",
    "torch.nn.parallel.data_parallel.DataParallel",
    base=_MODULE,
)


def wrap(torch: Torch, module: Value) -> Value:
    return calls.call_with(torch.vm, torch.modelled(_DDP.name), module)


@_DATA_PARALLEL.method("__init__")
def _hold(torch: Torch, given: Arguments) -> None:
    module = modules.receiver(given).attributes["module"] = given.get(1, "module")
    if isinstance(module, Unknown):
        opaque(module).is_module = True
    modules.receiver(given).attributes["device_ids"] = given.get(2, "device_ids")


def _copied(torch: Torch, results: Value, when: Guard, label: str) -> Value:
    def copy(tensor: Tensor) -> Value:
        return views.copy_or_view(torch, tensor, torch.guards.negate(when), label, "")

    return trees.mapped(torch, results, copy) if when else results


@_DATA_PARALLEL.method("forward")
def _gather(torch: Torch, given: Arguments) -> Value:
    """Results from several devices are joined in a new tensor.

    The first device's replica shares the module's weights, and its part of the input is a view.
    """

    def are_several(devices: Value) -> Guard:
        if isinstance(devices, Items) and not devices.is_sampled:
            return conditions.known(len(devices.items) > 1)
        return torch.guards.negate(torch.condition("it runs on at most one GPU"))

    devices = modules.receiver(given).attributes.get("device_ids")
    result = modules.call_wrapped(torch, given)
    return _copied(torch, result, torch.vm.any_option(devices, are_several), "DataParallel")


@_DDP.method("__init__")
def _construct(torch: Torch, given: Arguments) -> None:
    _hold(torch, given)
    wrapper = modules.receiver(given)
    torch.is_distributed = True
    wrapper.model = torch.vm.now()
    wrapper.attributes.update(dict.fromkeys((_SYNCS_GRADIENTS, _SYNCS_NEXT_CALL, _IS_NEW), True))
    for name in ("find_unused_parameters", "static_graph"):
        wrapper.attributes[name] = given.get(None, name, Unknown() if given.is_open else False)
    # `forward_sync_buffers` exists only in releases that no longer have the problem.
    broadcasts = given.get(5, "broadcast_buffers", Unknown() if given.is_open else True)
    wrapper.attributes["broadcast_buffers"] = (
        "forward_sync_buffers" not in given.keywords and broadcasts
    )
    if torch.graph.awaits_backward and given.get(None, "init_sync", True) is True:
        modules.overwrite(torch, modules.state(torch, wrapper, Role.PARAMETER), "DDP")
    buffers = modules.state(torch, wrapper, Role.BUFFER)
    if any(
        "running" in f"{name} {torch.as_tensor(each).storage.name}" for _, name, each in buffers
    ):
        torch.wrappers.append((wrapper.model, _broadcasts(torch, wrapper)))


def _broadcasts(torch: Torch, wrapper: Instance) -> Guard:
    def test(option: Value) -> Guard:
        if isinstance(option, Unknown):
            return torch.graph.maybe
        return conditions.truth(torch.vm, option)

    broadcasts = torch.vm.any_option(wrapper.attributes.get("broadcast_buffers"), test)
    module = wrapper.attributes.get("module")
    if isinstance(module, Instance | Unknown) and _IGNORED in module.attributes:
        return torch.guards.both(broadcasts, torch.graph.maybe)
    return broadcasts


@_DDP.class_method("_set_params_and_buffers_to_ignore_for_model")
def _ignore(torch: Torch, given: Arguments) -> None:
    attributes.assign(torch.vm, given.get(1, "module"), _IGNORED, Unknown())


@_DDP.method("forward")
def _forward(torch: Torch, given: Arguments) -> Value:
    vm, guards, wrapper = torch.vm, torch.guards, modules.receiver(given)
    is_due = _is_set(torch, wrapper, _SYNCS_NEXT_CALL)
    if syncs := guards.both(is_due, _broadcasts(torch, wrapper)):
        buffers = modules.state(torch, wrapper, Role.BUFFER)
        sent = [(guards.both(guard, syncs), name, each) for guard, name, each in buffers]
        for write in modules.overwrite(torch, sent, "broadcast", WriteKind.BROADCAST):
            write.chosen_at = wrapper.model
        torch.broadcast_times.append(vm.time)
    result = modules.call_wrapped(torch, given)
    is_trained = guards.both(torch.graph.grad_enabled, _is_set(torch, wrapper, _SYNCS_GRADIENTS))
    attributes.assign(vm, wrapper, _SYNCS_NEXT_CALL, vm.boolean(is_trained))
    # `_DDPSink` clones the results: always to find unused parameters, once for a static graph.
    clones = guards.select(
        _is_set(torch, wrapper, "static_graph"),
        _is_set(torch, wrapper, _IS_NEW),
        _is_set(torch, wrapper, "find_unused_parameters"),
    )
    attributes.assign(vm, wrapper, _IS_NEW, False)
    return _copied(torch, result, guards.both(clones, torch.graph.grad_enabled), "DDP")


def _is_set(torch: Torch, wrapper: Instance, name: str) -> Guard:
    def test(option: Value) -> Guard:
        is_lost = isinstance(option, Unknown) and not option.name
        return torch.graph.maybe if is_lost else conditions.truth(torch.vm, option)

    return torch.vm.any_option(wrapper.attributes.get(name), test)


@_DDP.method("_set_static_graph")
def _set_static_graph(torch: Torch, given: Arguments) -> None:
    attributes.assign(torch.vm, given.get(0), "static_graph", True)


_DDP.method("register_comm_hook")(nothing)


@_DDP.method("no_sync")
def _no_sync(torch: Torch, given: Arguments) -> Value:
    assign = partial(attributes.assign, torch.vm, given.get(0), _SYNCS_GRADIENTS)

    def enter() -> modes.Undo:
        before = attributes.get(torch.vm, given.get(0), _SYNCS_GRADIENTS)
        assign(False)
        return partial(assign, before)

    return modes.mode(torch, enter)


@function(*[f"torch.distributed.{name}" for name in ("all_reduce", "reduce", "broadcast")])
def _exchange(torch: Torch, given: Arguments) -> Value:
    """These fill a tensor without raising its version, and keep nothing for backward."""
    return Unknown("", Sort.PLAIN)


@function("torch.distributed.all_gather")
def _gather_from_ranks(torch: Torch, given: Arguments) -> Value:
    parts = torch.operands(given.get(0, "tensor_list"))
    modules.overwrite(torch, [(guard, "", each) for guard, each in parts], "all_gather")
    return _exchange(torch, given)
