"""The `nn` layers of the measured table, as classes that can be called and subclassed."""

from functools import cache, partial

from ...autograd.tensors import History, Role, Storage, Tensor
from ...guards import TRUE
from ...interpreter import attributes, calls, conditions
from ...interpreter.values import MISSING, Arguments, Choice, Items, Value
from ...moments import Moment
from . import modules, op_table, operations
from .op_table.behaviour import Layer
from .context import Torch
from .registry import ClassModel

IS_SYNCHRONISED = "synchronised"


@cache
def class_model(path: str) -> ClassModel | None:
    name = path.rpartition(".")[2]
    if name in _ABSTRACT_BASES:
        return ClassModel(f"torch.nn.{name}", _ABSTRACT_BASES[name], is_open=True)
    layer = op_table.layer(f"torch.nn.{name}")
    if layer is None:
        return None
    known = [
        base
        for base in layer.bases
        if base in _ABSTRACT_BASES or op_table.layer(f"torch.nn.{base}")
    ]
    model = ClassModel(layer.name, f"torch.nn.{known[0]}" if known else "torch.nn.Module")
    model.methods = {"__init__": partial(_construct, layer), "forward": partial(_forward, layer)}
    if "inplace" in layer.options:
        model.methods["__setattr__"] = _set_option
    if name == "Embedding":
        model.class_methods["from_pretrained"] = _from_pretrained
    if name == "SyncBatchNorm":
        model.class_methods["convert_sync_batchnorm"] = _synchronise
    return model


_ABSTRACT_BASES = {
    "_BatchNorm": "torch.nn._NormBase",
    "_InstanceNorm": "torch.nn._NormBase",
    "_WeightedLoss": "torch.nn._Loss",
    **dict.fromkeys(("_NormBase", "_ConvNd", "_DropoutNd", "_Loss", "RNNBase"), "torch.nn.Module"),
}


def _construct(layer: Layer, torch: Torch, given: Arguments) -> None:
    values, moment = modules.receiver(given).attributes, torch.vm.now()
    values.update(layer.defaults)
    values.update(zip(layer.parameters, given.positional[1:], strict=False))
    values.update(given.keywords)
    values.pop("**", None)
    inplace = values.get("inplace")
    if isinstance(inplace, Choice):
        values["inplace"] = torch.vm.otherwise(inplace, lambda: False)
        if inplace.default is not MISSING:
            values["inplace"] = inplace.default
    if values.get("inplace") is not False:
        modules.receiver(given).model = moment
    exists = [
        not each.only_if or values.get(each.only_if) not in (False, None) for each in layer.state
    ]
    for each, is_present in zip(layer.state, exists, strict=True):
        if not is_present:
            values[each.name] = None
        elif each.is_parameter:
            storage = Storage(role=Role.PARAMETER, name=each.name)
            values[each.name] = torch.leaf(storage, TRUE, moment)
        else:
            buffer = Tensor(Storage(), History([]), is_float=True)
            modules.register_buffer(torch, Arguments([given.get(0), each.name, buffer]))


def _set_option(torch: Torch, given: Arguments) -> None:
    if given.get(1) == "inplace" and modules.receiver(given).attributes.get("inplace") is not True:
        modules.receiver(given).model = torch.vm.now()
    attributes.set_plainly(torch.vm, given)


def _forward(layer: Layer, torch: Torch, given: Arguments) -> Value:
    vm, module = torch.vm, modules.receiver(given)
    values = module.attributes
    keywords = dict(given.keywords)
    for option in layer.options:
        keywords[option] = values.get(option, layer.defaults.get(option, True))
    for each in layer.state:
        value = values.get(each.name)
        # Training on several ranks, SyncBatchNorm does not keep the running statistics.
        if value is not None and (each.is_parameter or IS_SYNCHRONISED not in module.internals):
            keywords[each.name] = value
    name, made = layer.name.rpartition(".")[2], module.model
    call = operations.Call(layer.name, name, chosen_at=made if isinstance(made, Moment) else None)
    result = operations.run(torch, call, Arguments(given.positional[1:], keywords))
    if name != "LSTM":
        return result

    def nest(flat: Value) -> Value:
        if not isinstance(flat, Items):
            return flat
        return vm.new_tuple(flat.items[0], vm.new_tuple(*flat.items[1:]))

    return vm.each(result, nest)


def _from_pretrained(torch: Torch, given: Arguments) -> Value:
    layer = calls.call(torch.vm, given.get(0), Arguments([], given.keywords))
    frozen = conditions.truth(torch.vm, given.get(2, "freeze", True))
    wanted = torch.vm.boolean(torch.guards.negate(frozen))
    return modules.require_grad(torch, Arguments([layer, wanted]))


def _synchronise(torch: Torch, given: Arguments) -> Value:
    model = given.get(1, "module")
    for _, _, module in modules.descendants(torch, model):
        if torch.is_module(module):
            modules.receiver(Arguments([module])).internals[IS_SYNCHRONISED] = True
        elif learnt := getattr(module, "model", None):
            learnt.buffers = None
    return model
