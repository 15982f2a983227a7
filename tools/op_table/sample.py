"""One concrete call of an operation or a layer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor, nn

# Layers whose children only hold parameters, with those that the table describes.
_STATE_IN_CHILDREN = {
    "AdaptiveLogSoftmaxWithLoss": ("head.weight",),
    "MultiheadAttention": ("in_proj_weight", "in_proj_bias", "out_proj.weight", "out_proj.bias"),
}


@dataclass(frozen=True)
class Adapter:
    """Stands for what is no function in torch, such as an object's property."""

    signature: str  # as `Signature.parse` reads it
    function: Callable[..., Any]


@dataclass(frozen=True)
class Sample:
    name: str
    args: tuple[Any, ...]
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    constructor: Mapping[str, Any] | None = None  # a layer's keywords, and perhaps "training"
    adapter: Adapter | None = None

    @property
    def values(self) -> tuple[Any, ...]:
        return (*self.args, *self.kwargs.values())

    def with_value(self, slot: int, value: object) -> "Sample":
        if slot < len(self.args):
            return replace(self, args=(*self.args[:slot], value, *self.args[slot + 1 :]))
        keyword = list(self.kwargs)[slot - len(self.args)]
        return replace(self, kwargs={**self.kwargs, keyword: value})

    def map_tensors(self, change: Callable[[Tensor], Tensor]) -> "Sample":
        def mapped(value: Any) -> Any:
            if isinstance(value, Tensor):
                return change(value)
            return type(value)(map(mapped, value)) if tensors_in(value) else value

        kwargs = {keyword: mapped(value) for keyword, value in self.kwargs.items()}
        return replace(self, args=tuple(map(mapped, self.args)), kwargs=kwargs)

    def build(self) -> Callable[..., Any]:
        """The function to call, or a new layer."""
        target: Callable[..., Any] = self.adapter.function if self.adapter else look_up(self.name)
        if self.constructor is None:
            return target
        keywords = dict(self.constructor)
        training = keywords.pop("training", True)
        module: nn.Module = target(**keywords).train(training)
        if isinstance(module, nn.modules.lazy.LazyModuleMixin):
            module(*self.args)
        return module

    def call(self, target: Callable[..., Any]) -> Any:
        """Calls `target` on copies, since it may write to its arguments."""
        copy = self.map_tensors(Tensor.clone)
        return target(*copy.args, **copy.kwargs)


def look_up(name: str) -> Any:
    """The object with this table name, or None."""
    found: Any = torch
    for part in name.removeprefix("torch.").split("."):
        found = getattr(found, part, None)
    return found


def tensors_in(value: object) -> list[Tensor]:
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []


def state_of(target: object) -> dict[str, Tensor]:
    """The parameters and buffers of a layer that the table describes."""
    if not isinstance(target, nn.Module):
        return {}
    if names := _STATE_IN_CHILDREN.get(type(target).__name__):
        return {name: each for name, each in target.named_parameters() if name in names}
    state = (*target.named_parameters(recurse=False), *target.named_buffers(recurse=False))
    # Counters are never saved, and an RNN's first layer stands for the others.
    return {
        name: tensor
        for name, tensor in state
        if tensor.is_floating_point() and not name.endswith(("_l1", "_reverse", "_hr_l0"))
    }
