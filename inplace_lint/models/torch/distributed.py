"""DistributedDataParallel, whose every synchronised call overwrites the model's buffers."""

from dataclasses import dataclass

from ...autograd.tensors import Role, WriteKind
from ...guards import FALSE, TRUE, Guard
from ...interpreter import attributes, calls, conditions
from ...interpreter.values import Arguments, Instance, Unknown, Value
from ...moments import Moment
from . import modes, modules
from .context import Torch, opaque
from .registry import class_model

_MODULE = "torch.nn.Module"
_IGNORED = "_ddp_params_and_buffers_to_ignore"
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


@dataclass(slots=True)
class _Wrapper:
    made: Moment
    syncs_gradients: Guard = TRUE  # false under `no_sync`
    syncs_next_call: Guard = TRUE


def wrap(torch: Torch, module: Value) -> Value:
    return calls.call_with(torch.vm, torch.modelled(_DDP.name), module)


@_DATA_PARALLEL.method("__init__")
def _hold(torch: Torch, given: Arguments) -> None:
    module = modules.receiver(given).attributes["module"] = given.get(1, "module")
    if isinstance(module, Unknown):
        opaque(module).is_module = True


@_DATA_PARALLEL.method("forward")
def _delegate(torch: Torch, given: Arguments) -> Value:
    return calls.call(torch.vm, attributes.get(torch.vm, given.get(0), "module"), given.rest())


@_DDP.method("__init__")
def _construct(torch: Torch, given: Arguments) -> None:
    _hold(torch, given)
    wrapper = modules.receiver(given)
    torch.is_distributed = True
    wrapper.model = _Wrapper(torch.vm.now())
    # `forward_sync_buffers` exists only in releases that no longer have the problem.
    broadcasts = given.get(5, "broadcast_buffers", Unknown() if given.is_open else True)
    wrapper.attributes["broadcast_buffers"] = (
        "forward_sync_buffers" not in given.keywords and broadcasts
    )
    buffers = modules.state(torch, wrapper, Role.BUFFER)
    if any(
        "running" in f"{name} {torch.as_tensor(each).storage.name}" for _, name, each in buffers
    ):
        torch.wrappers.append((wrapper.model.made, _broadcasts(torch, wrapper)))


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
    guards, wrapper = torch.guards, modules.receiver(given)
    state = wrapper.model
    if isinstance(state, _Wrapper):
        if syncs := guards.both(state.syncs_next_call, _broadcasts(torch, wrapper)):
            moment = torch.vm.now()
            torch.broadcast_times.append(moment.time)
            for guard, _, buffer in modules.state(torch, wrapper, Role.BUFFER):
                tensor = torch.as_tensor(buffer)
                write = torch.graph.update(tensor, WriteKind.BROADCAST, "broadcast", moment)
                write.guard = guards.both(write.guard, guards.both(guard, syncs))
                write.chosen_at = state.made
        is_trained = guards.both(torch.graph.grad_enabled, state.syncs_gradients)
        state.syncs_next_call = guards.select(torch.vm.guard, is_trained, state.syncs_next_call)
    return _delegate(torch, given)


@_DDP.method("no_sync")
def _no_sync(torch: Torch, given: Arguments) -> Value:
    state = modules.receiver(given).model
    return modes.switching(torch, state, "syncs_gradients", FALSE) if state else Unknown()
