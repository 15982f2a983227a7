"""A module's optimizers: finding them, and freezing the parameters of all but one."""

from typing import TypeGuard

from ....autograd.tensors import Role, Tensor
from ....guards import FALSE
from ....interpreter import (
    attributes,
    classes,
    references,
)
from ....interpreter.values import (
    MISSING,
    Choice,
    Instance,
    Items,
    Table,
    Unknown,
    Value,
    options_of,
)
from ...torch import modes, modules
from ...torch.context import Torch
from .api import OPTIMIZER


def is_wrapped(optimizer: Value) -> TypeGuard[Instance]:
    return isinstance(optimizer, Instance) and optimizer.cls.name == "LightningOptimizer"


def optimizers_of(torch: Torch, module: Instance) -> list[Value]:
    """One of unseen class is not wrapped, since it goes by its name."""

    def wrap(optimizer: Value) -> Value:
        if all(isinstance(each, Unknown) for _, each in options_of(optimizer)):
            return optimizer
        cls = torch.modelled(OPTIMIZER.name)
        return Instance(cls, torch.vm.guard, {"optimizer": optimizer}, model=module)

    if "optimizers" not in module.internals:
        found = _optimizers_in(classes.call_method(torch.vm, module, "configure_optimizers"))
        module.internals["optimizers"] = torch.vm.new_list([*map(wrap, found)] or [Unknown()])
    return references.parts_of(module.internals["optimizers"])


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


def freeze_others(torch: Torch, module: Instance, optimizer: Value) -> modes.Undo:
    graph, found = torch.graph, optimizers_of(torch, module)
    if any(isinstance(each, Unknown) for each in (optimizer, *found)):
        parameters = modules.state(torch, module, Role.PARAMETER)
        others, stays = [torch.as_tensor(each) for _, _, each in parameters], graph.maybe
    else:
        kept = set(_parameters(torch, optimizer))
        others = [p for each in found for p in _parameters(torch, each) if p not in kept]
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
