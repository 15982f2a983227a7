"""Methods whose names alone say what they do: a pasted trainer shows no classes."""

from functools import partial

from ...autograd.tensors import Role
from ...interpreter import calls
from ...interpreter.values import MISSING, Arguments, Items, Sort, Unknown, Value
from ..frameworks import catalogue
from ..torch import gradients, modes, module_methods, modules, operations, optimizers, state_dicts
from ..torch.context import Torch, opaque
from ..torch.registry import Model, unknown_method
from . import naming, opaque_modules, opaque_optimizers


def _self(given: Arguments) -> Unknown:
    owner = given.get(0)
    assert isinstance(owner, Unknown)
    return owner


def of_framework(name: str, given: Arguments) -> Model | None:
    """A method of a framework's object, such as a launcher, that was made out of sight."""
    for word, model in catalogue.NAMED_OBJECTS.items():
        if (
            name in model.methods
            and naming.is_called(given.get(0), word)
            and len(given.values()) > 1
        ):
            return model.methods[name]
    return None


@unknown_method("append", "extend", "update")
def _added(torch: Torch, given: Arguments) -> Value:
    """Whoever gets the list or dict gets these too. The call itself is as unseen as any other."""
    _self(given).derived["item", ("added", torch.vm.now().time)] = given.get(1)
    return MISSING


@unknown_method("autocast")
def _autocast(torch: Torch, given: Arguments) -> Value:
    return modes.switching(torch, torch, "autocast", torch.guards.free())


@unknown_method("scale")
def _scale(torch: Torch, given: Arguments) -> Value:
    loss = given.get(1, "outputs")
    is_loss = isinstance(loss, Items) or torch.is_tensor_like(loss)
    return _scaled(torch, loss) if is_loss and naming.is_scaler(given.get(0)) else MISSING


def _scaled(torch: Torch, loss: Value) -> Value:
    if isinstance(loss, Items):
        return torch.vm.new_list([_scaled(torch, each) for each in loss.items], loss.kind, loss)
    return operations.run(torch, operations.Call("Tensor.__mul__", "*"), Arguments([loss, 2.0]))


@unknown_method("to", "cuda", "cpu", "float", "half", "double", "type", "type_as")
def _moved(torch: Torch, given: Arguments) -> Value:
    """A module or a batch of data: the same thing, for our purposes."""
    _self(given).note_not_none()  # None has no methods
    return MISSING if torch.is_tensor_like(given.get(0)) else given.get(0)


@unknown_method("train")
def _train(torch: Torch, given: Arguments) -> Value:
    if given.get(1, "mode", True) not in (True, False):
        return MISSING
    opaque(_self(given)).is_module = True
    return given.get(0)


@unknown_method("eval")
def _evaluate(torch: Torch, given: Arguments) -> Value:
    learnt = opaque(_self(given))
    learnt.is_module = learnt.is_evaluated = True
    return given.get(0)


def _parameters(with_names: bool, torch: Torch, given: Arguments) -> Value:
    vm = torch.vm
    opaque(_self(given)).is_module = True
    found = opaque_modules.state(torch, _self(given), Role.PARAMETER)
    items: list[Value] = [
        vm.new_tuple(Unknown("", Sort.PLAIN), p) if with_names else p for p in found
    ]
    result = vm.new_list(items)
    result.mark_sampled()
    return result


unknown_method("parameters")(partial(_parameters, False))
unknown_method("named_parameters")(partial(_parameters, True))
unknown_method("load_state_dict")(state_dicts.load_state_dict)


@unknown_method("children")
def _children(torch: Torch, given: Arguments) -> Value:
    parts: list[Value] = [Unknown("", parent=given.get(0)) for _ in range(2)]
    for part in parts:
        assert isinstance(part, Unknown)
        opaque(part).is_module = True
    result = torch.vm.new_list(parts)
    result.mark_sampled()
    return result


@unknown_method("requires_grad_")
def _require_grad(torch: Torch, given: Arguments) -> Value:
    owner = _self(given)
    is_module = opaque(owner).is_module or naming.is_network(owner.name)
    return (
        modules.require_grad(torch, given)
        if is_module and not torch.is_tensor_like(owner)
        else MISSING
    )


@unknown_method("zero_grad")
def _zero_grad(torch: Torch, given: Arguments) -> None:
    owner = _self(given)
    opaque(owner).is_zeroed = True
    if not naming.is_optimizer(owner.name):
        module_methods.zero_grad(torch, given)
    opaque_optimizers.zero_grad(torch, owner)


@unknown_method("step")
def _step(torch: Torch, given: Arguments) -> Value:
    owner, first = _self(given), given.get(1, "closure", given.get(None, "optimizer"))
    if naming.is_scaler(owner):
        return optimizers.step(torch, first)
    is_optimizer = naming.is_optimizer(owner.name) or opaque(owner).is_zeroed
    if first is not None and not is_optimizer:
        return MISSING
    loss = None if first is None or isinstance(first, Unknown) else calls.call_with(torch.vm, first)
    opaque_optimizers.step(torch, owner)
    return loss


@unknown_method("backward", "manual_backward")
def _backward(torch: Torch, given: Arguments) -> Value:
    """`loss.backward()`, or an engine's `engine.backward(loss)`."""
    owner = _self(given)
    if torch.is_tensor_like(owner) or not torch.is_tensor_like(gradients.loss_argument(given)):
        gradients.backward(torch, given)
    elif naming.is_engine(owner):
        gradients.backward_of_argument(torch, given)
    else:
        return MISSING  # such as the inverse of a flow
    return None


@unknown_method("optimizers")
def _optimizers(torch: Torch, given: Arguments) -> Value:
    return _self(given).remember("optimizers", Unknown())


def _entries(with_keys: bool, torch: Torch, given: Arguments) -> Value:
    """A model's dict of outputs."""
    owner = _self(given)
    if not torch.is_in_graph(owner):
        return MISSING
    parts = [owner.derived.setdefault(("item", i), Unknown("", parent=owner)) for i in (0, -1)]
    if with_keys:
        parts = [torch.vm.new_tuple(Unknown("", Sort.PLAIN), part) for part in parts]
    return Items(parts, length=Unknown("", Sort.NUMBER))


unknown_method("values")(partial(_entries, False))
unknown_method("items")(partial(_entries, True))
