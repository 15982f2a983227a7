"""`torch._foreach_add` and its kin, which do to a list what the method does to a tensor."""

from functools import partial

from ...interpreter import containers
from ...interpreter.values import Arguments, Items, Value
from . import tensors
from .context import Torch
from .registry import Model


def model_of(path: str) -> Model | None:
    name = path.removeprefix("torch._foreach_")
    if name == path or not tensors.is_method(name):
        return None
    return partial(_write if name.endswith("_") else _compute, name)


def _write(name: str, torch: Torch, given: Arguments) -> None:
    tensors.write_without_grad(
        torch, containers.members(torch.vm, given.get(0)), f"_foreach_{name}"
    )


def _compute(name: str, torch: Torch, given: Arguments) -> Value:
    vm = torch.vm
    first, results = containers.members(vm, given.get(0)), []
    for index, item in enumerate(first.items):
        present, tensor = vm.presence(item)
        others = [
            containers.get_item(vm, each, index) if isinstance(each, Items) else each
            for each in given.positional[1:]
        ]
        arguments = Arguments([tensor, *others], given.keywords)
        result = vm.under(present, partial(tensors.call_method, name, torch, arguments))
        results.append(vm.only_if(present, result))
    return vm.new_list(results, "tuple", first)
