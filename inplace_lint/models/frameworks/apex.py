"""NVIDIA's apex, whose `amp` scales the loss."""

from ...interpreter.values import Arguments, Generator, Value
from ..torch.context import Torch
from ..torch.registry import function
from .interface import Framework

FRAMEWORK = Framework(packages=("apex",))


@function("apex.amp.scale_loss")
def _scale_loss(torch: Torch, given: Arguments) -> Value:
    return Generator(lambda body: body(torch.computed("*", torch.operands(given.get(0)))))


@function("apex.amp.initialize")
def _initialise(torch: Torch, given: Arguments) -> Value:
    return torch.vm.new_tuple(*given.positional[:2]) if given.get(1) else given.get(0)
