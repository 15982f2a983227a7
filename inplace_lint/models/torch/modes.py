"""Context managers and decorators that change how autograd records."""

from collections.abc import Callable
from functools import partial

from ...autograd.cuts import Cut, CutKind
from ...autograd.data_types import NAMED, DataType
from ...guards import FALSE, TRUE, Guard
from ...interpreter import calls, classes, conditions, statements
from ...interpreter.values import (
    MISSING,
    Arguments,
    Function,
    Instance,
    Native,
    Partial,
    Unknown,
    Value,
)
from . import placement
from .context import Torch
from .registry import class_model, first_argument, function

Undo = Callable[[], None]

_AUTOCAST_DTYPES = {"cpu": "bfloat16", "cuda": "float16"}
_MODE = class_model("<mode>")


def mode(torch: Torch, enter: Callable[[], Undo]) -> Instance:
    """A context manager, also usable as a decorator, that runs `enter` and then what it gives."""
    return Instance(torch.modelled("<mode>"), model=(enter, []))


@_MODE.method("__enter__")
def _enter(torch: Torch, given: Arguments) -> None:
    manager = given.get(0)
    assert isinstance(manager, Instance)
    manager.model[1].append(manager.model[0]())


@_MODE.method("__exit__")
def _exit(torch: Torch, given: Arguments) -> None:
    manager = given.get(0)
    assert isinstance(manager, Instance)
    if manager.model[1]:
        manager.model[1].pop()()


@_MODE.method("__call__")
def _decorate(torch: Torch, given: Arguments) -> Value:
    def run(torch: Torch, inner: Arguments) -> Value:
        return call_within(torch, given.get(0), given.get(1), inner)

    return Native(run, torch)


def call_within(torch: Torch, manager: Value, callee: Value, given: Arguments) -> Value:
    results: list[Value] = []
    statements.within(
        torch.vm, manager, lambda _: results.append(calls.call(torch.vm, callee, given))
    )
    return results[0]


def switch(torch: Torch, owner: object, name: str, wanted: Guard) -> Undo:
    """Set a piece of state on the current path."""
    before = getattr(owner, name)
    setattr(owner, name, torch.guards.select(torch.vm.guard, wanted, before))
    return partial(setattr, owner, name, before)


def switching(torch: Torch, owner: object, name: str, wanted: Guard) -> Instance:
    return mode(torch, partial(switch, torch, owner, name, wanted))


def switch_grad(torch: Torch, wanted: Guard, cut: Cut | None = None) -> Undo:
    """`cut` is None where PyTorch or a framework does it for its own ends."""
    graph, before = torch.graph, torch.graph.switched_off
    undo = switch(torch, graph, "grad_enabled", wanted)
    graph.switched_off = cut

    def leave() -> None:
        undo()
        graph.switched_off = before

    return leave


def _asked_for(torch: Torch) -> Cut:
    return Cut(CutKind.NO_GRAD, torch.vm.now(), torch.vm.guard)


def without_grad(torch: Torch) -> Instance:
    return mode(torch, partial(switch_grad, torch, FALSE))


def with_grad(torch: Torch) -> Instance:
    return mode(torch, partial(switch_grad, torch, TRUE))


def _grad_mode(wanted: Guard, torch: Torch, given: Arguments) -> Value:
    first = given.get(0, "mode", True)
    if isinstance(first, Function | Native | Partial):  # a decorator without parentheses
        return _decorate(torch, Arguments([_grad_mode(wanted, torch, Arguments([])), first]))
    applies = conditions.truth(torch.vm, first)
    enabled = torch.guards.select(applies, wanted, torch.graph.grad_enabled)
    return mode(torch, partial(switch_grad, torch, enabled, _asked_for(torch)))


for _owner in ("torch", "torch.autograd", "torch.autograd.grad_mode"):
    function(f"{_owner}.no_grad", f"{_owner}.inference_mode")(partial(_grad_mode, FALSE))
    function(f"{_owner}.enable_grad")(partial(_grad_mode, TRUE))


@function("torch.set_grad_enabled", "torch.autograd.set_grad_enabled")
def _set_grad_enabled(torch: Torch, given: Arguments) -> Value:
    wanted = conditions.truth(torch.vm, given.get(0, "mode"))
    undo = switch_grad(torch, wanted, _asked_for(torch))
    return mode(torch, lambda: undo)


def _autocast(device: Value, enabled: Value, dtype: Value, torch: Torch) -> Value:
    def enter() -> Undo:
        before = torch.autocast_device, torch.autocast_dtype
        undo = switch(torch, torch, "autocast", conditions.truth(torch.vm, enabled))
        torch.autocast_device = device if isinstance(device, str) else ""
        wanted = NAMED.get(_AUTOCAST_DTYPES.get(torch.autocast_device, ""))
        wanted = wanted if dtype is None else placement.dtype_in(torch, dtype)
        torch.autocast_dtype = wanted if wanted and wanted.name else DataType("", True, True)

        def leave() -> None:
            undo()
            torch.autocast_device, torch.autocast_dtype = before

        return leave

    return mode(torch, enter)


@function("torch.autocast", "torch.amp.autocast", "torch.amp.autocast_mode.autocast")
def autocast(torch: Torch, given: Arguments) -> Value:
    device, dtype = given.get(0, "device_type"), given.get(1, "dtype")
    return _autocast(device, given.get(2, "enabled", True), dtype, torch)


def _autocast_on(device: str, torch: Torch, given: Arguments) -> Value:
    return _autocast(device, given.get(0, "enabled", True), given.get(1, "dtype"), torch)


for _device in _AUTOCAST_DTYPES:
    function(f"torch.{_device}.amp.autocast")(partial(_autocast_on, _device))


def is_mixed_precision(torch: Torch, setting: Value) -> Guard:
    """Whether a framework's setting, such as `16` or `"bf16-mixed"`, turns autocast on."""

    def test(option: Value) -> Guard:
        text = str(option) if isinstance(option, int | str) else ""
        return conditions.known("16" in text and not text.endswith("-true"))

    return torch.vm.any_option(setting, test)


@function("torch.autograd.graph.allow_mutation_on_saved_tensors")
def _saving_copies(torch: Torch, given: Arguments) -> Value:
    return switching(torch, torch.graph, "saves_originals", FALSE)


@function("torch.autograd.graph.saved_tensors_hooks")
def saving_unseen(torch: Torch, given: Arguments) -> Value:
    return switching(torch, torch.graph, "saves_originals", torch.graph.maybe)


@function("torch.autograd.graph.save_on_cpu")
def _saving_unchecked(torch: Torch, given: Arguments) -> Value:
    return switching(torch, torch.graph, "checks_versions", FALSE)


@function("contextlib.nullcontext")
def _null_context(torch: Torch, given: Arguments) -> Value:
    return Unknown()


function("contextlib.contextmanager")(first_argument)

_STACK = class_model("contextlib.ExitStack", is_open=True)
_STACK.method("__enter__")(first_argument)


@_STACK.method("enter_context")
def _push(torch: Torch, given: Arguments) -> Value:
    vm, stack = torch.vm, given.get(0)
    assert isinstance(stack, Instance)

    def enter(manager: Value) -> Value:
        entered = classes.call_method(vm, manager, "__enter__")
        stack.model = [manager, *(stack.model or ())]
        return Unknown() if entered is MISSING else entered

    return vm.each(given.get(1, "cm"), enter)


@_STACK.method("__exit__", "close")
def _unwind(torch: Torch, given: Arguments) -> None:
    stack = given.get(0)
    assert isinstance(stack, Instance)
    managers, stack.model = stack.model or (), None
    for manager in managers:
        classes.call_method(torch.vm, manager, "__exit__", None, None, None)
