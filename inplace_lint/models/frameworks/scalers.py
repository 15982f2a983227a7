"""Loss scaling. A `GradScaler` goes by its name, so that one made out of sight is known too."""

from ...interpreter.values import MISSING, Arguments, Generator, Items, Value
from ..torch import operations
from ..torch.context import Torch
from ..torch.registry import function, unknown_method
from ..unseen.recognition import is_called


def is_scaler(value: Value) -> bool:
    return is_called(value, "scaler")


def _scaled(torch: Torch, loss: Value) -> Value:
    if isinstance(loss, Items):
        return torch.vm.new_list([_scaled(torch, each) for each in loss.items], loss.kind, loss)
    return operations.run(torch, operations.Call("Tensor.__mul__", "*"), Arguments([loss, 2.0]))


@unknown_method("scale")
def _scale(torch: Torch, given: Arguments) -> Value:
    loss = given.get(1, "outputs")
    is_loss = isinstance(loss, Items) or torch.is_tensor_like(loss)
    return _scaled(torch, loss) if is_loss and is_scaler(given.get(0)) else MISSING


@function("apex.amp.scale_loss")
def _scale_loss(torch: Torch, given: Arguments) -> Value:
    return Generator(lambda body: body(torch.computed("*", torch.operands(given.get(0)))))


@function("apex.amp.initialize")
def _initialise(torch: Torch, given: Arguments) -> Value:
    return torch.vm.new_tuple(*given.positional[:2]) if given.get(1) else given.get(0)
