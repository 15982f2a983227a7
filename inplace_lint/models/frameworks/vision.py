"""The parts of torchvision that running its source would not show."""

from ...interpreter import attributes, calls, containers, loops, tables
from ...interpreter.values import Arguments, Instance, Items, Native, Table, Unknown, Value
from ..torch import modules
from ..torch.context import Torch
from ..torch.registry import class_model, function
from . import training

# It runs the program's own transforms, so it is known even where torchvision is not installed.
_COMPOSE = class_model("torchvision.transforms.Compose", "torchvision.transforms.v2.Compose")
_EXTRACTOR = class_model("<feature extractor>", base="torch.nn.Module")


@_COMPOSE.method("__init__")
def _keep_transforms(torch: Torch, given: Arguments) -> None:
    attributes.assign(torch.vm, given.get(0), "transforms", given.get(1, "transforms"))


@_COMPOSE.method("__call__")
def _apply_transforms(torch: Torch, given: Arguments) -> Value:
    vm, results = torch.vm, [given.get(1)]

    def apply(transform: Value) -> None:
        result = calls.call_with(vm, transform, results[-1])
        results.append(vm.updated(results[-1], result, before))

    before = vm.guard
    loops.for_each(vm, attributes.get(vm, given.get(0), "transforms"), apply)
    return results[-1]


@function("torchvision.models.feature_extraction.create_feature_extractor")
def _create_extractor(torch: Torch, given: Arguments) -> Value:
    """The real one rewrites the model with `torch.fx`. This one hooks the layers that it names."""
    vm, model, wanted = torch.vm, given.get(0, "model"), given.get(1, "return_nodes")
    if not (isinstance(model, Instance) and isinstance(wanted, Items | Table)):
        return model if isinstance(model, Unknown) else Unknown()
    layers = vm.new_table({})
    for path in containers.members(vm, wanted).items:
        layer = training.send(torch, model, "get_submodule", path)
        if not torch.is_module(layer):
            return Unknown()  # a node for some op inside a layer
        name = tables.entry(vm, wanted, path) if isinstance(wanted, Table) else path
        tables.store(vm, layers, name, layer)
    extractor = Instance(torch.modelled(_EXTRACTOR.name), vm.guard, {"model": model})
    extractor.internals["layers"] = layers
    return extractor


@_EXTRACTOR.method("forward")
def _extract(torch: Torch, given: Arguments) -> Value:
    vm, extractor = torch.vm, modules.receiver(given)
    layers, outputs = extractor.internals["layers"], vm.new_table({})
    assert isinstance(layers, Table)

    def keep(name: object, called: Arguments) -> Value:
        outputs.entries.setdefault(name, called.get(2))
        # What follows the last of them is never run, so it must not touch them.
        return Unknown() if len(outputs.entries) == len(layers.entries) else None

    handles = [
        training.send(torch, layer, "register_forward_hook", Native(keep, name))
        for name, layer in layers.entries.items()
    ]
    calls.call(vm, extractor.attributes["model"], given.rest())
    for handle in handles:
        training.send(torch, handle, "remove")
    return outputs
