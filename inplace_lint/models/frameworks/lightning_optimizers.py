"""The optimizers of a Lightning module, and toggling between them."""

from functools import partial

from ...autograd.tensors import Role, Tensor
from ...guards import FALSE
from ...interpreter import attributes, classes, references
from ...interpreter.values import (
    MISSING,
    Arguments,
    Choice,
    Instance,
    Items,
    Native,
    Table,
    Unknown,
    Value,
    options_of,
)
from ..torch import modes, modules
from ..torch.context import Torch

_OPTIMIZERS = "optimizers"


def configured(torch: Torch, module: Instance) -> list[Value]:
    if _OPTIMIZERS not in module.internals:
        found = _optimizers_in(classes.call_method(torch.vm, module, "configure_optimizers"))
        module.internals[_OPTIMIZERS] = torch.vm.new_list(found or [Unknown()])
        for optimizer in found:
            _add_wrapper_members(torch, module, optimizer)
    return references.parts_of(module.internals[_OPTIMIZERS])


def _optimizers_in(value: Value) -> list[Value]:
    """`configure_optimizers` has many forms."""
    if isinstance(value, Table):
        return _optimizers_in(value.entries.get("optimizer"))
    if isinstance(value, Items):
        has_schedulers = value.items and isinstance(value.items[0], Items)
        parts = value.items[:1] if has_schedulers else value.items
        return [optimizer for part in parts for optimizer in _optimizers_in(part)]
    if isinstance(value, Choice) and any(isinstance(v, Items | Table) for _, v in value.options):
        return _optimizers_in(value.options[0][1])
    return [] if value is None or value is MISSING else [value]


def _add_wrapper_members(torch: Torch, module: Instance, optimizer: Value) -> None:
    toggle_model = Native(lambda _, given: toggled(torch, module, optimizer), None)
    for _, option in options_of(optimizer):
        if isinstance(option, Instance):
            option.guessed.update(optimizer=option, toggle_model=toggle_model)


def toggled(torch: Torch, module: Instance, optimizer: Value) -> Instance:
    return modes.mode(torch, partial(_freeze_others, torch, module, optimizer))


def toggle(torch: Torch, given: Arguments) -> None:
    module = modules.receiver(given)
    module.model = _freeze_others(torch, module, given.get(1, "optimizer"))


def untoggle(torch: Torch, given: Arguments) -> None:
    if undo := modules.receiver(given).model:
        undo()


def _freeze_others(torch: Torch, module: Instance, optimizer: Value) -> modes.Undo:
    graph, optimizers = torch.graph, configured(torch, module)
    if any(isinstance(each, Unknown) for each in (optimizer, *optimizers)):
        parameters = modules.state(torch, module, Role.PARAMETER)
        others, stays = [torch.as_tensor(each) for _, _, each in parameters], graph.maybe
    else:
        kept = set(_parameters(torch, optimizer))
        others = [p for each in optimizers for p in _parameters(torch, each) if p not in kept]
        stays = FALSE
    before = {tensor: tensor.history.needs_grad for tensor in others}
    for tensor, needed in before.items():
        graph.set_requires_grad(tensor, torch.guards.both(needed, stays))

    def undo() -> None:
        for tensor, needed in before.items():
            graph.set_requires_grad(tensor, needed)

    return undo


def _parameters(torch: Torch, optimizer: Value) -> list[Tensor]:
    return [each for _, each in torch.operands(attributes.get(torch.vm, optimizer, "param_groups"))]
