"""The `nn` layers of the measured table, as classes that can be called and subclassed."""

from functools import cache, partial
from itertools import product

from ... import budgets
from ...autograd.geometry import Geometry
from ...autograd.tensors import History, Role, Storage, Tensor
from ...guards import TRUE
from ...interpreter import attributes, calls, classes, conditions
from ...interpreter.values import MISSING, Arguments, Choice, Instance, Items, Value
from ...moments import Moment
from . import factories, modules, op_table, operations, placement, tensors, views
from .context import Torch
from .op_table.behaviour import Layer
from .registry import ClassModel, Model, nothing


@cache
def class_model(path: str) -> ClassModel | None:
    name = path.rpartition(".")[2]
    if name in _ABSTRACT_BASES:
        methods: dict[str, Model] = {}
        if name.endswith("Loss"):
            methods["__init__"] = partial(_keep_reduction, 3 if name == "_Loss" else 4)
        return ClassModel(f"torch.nn.{name}", _ABSTRACT_BASES[name], is_open=True, methods=methods)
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
    if name.startswith("Conv") and "Transpose" not in name:
        model.methods["_conv_forward"] = partial(_convolve, layer)
    if layer.state:
        for method, roles in _RESETS.items():
            model.methods[method] = partial(_reset, method, roles)
    if "RNNBase" in layer.bases:
        model.methods["flatten_parameters"] = nothing
    if name == "Embedding":
        model.class_methods["from_pretrained"] = _from_pretrained
    if name == "SyncBatchNorm":
        model.class_methods["convert_sync_batchnorm"] = _synchronise
    return model


# The options that give a weight's sizes, where they give the result's too.
_WEIGHT_SIZES = {
    "Linear": ("out_features", "in_features"),
    "Embedding": ("num_embeddings", "embedding_dim"),
    **{f"Conv{n}d": ("out_channels", *[""] * (n + 1)) for n in (1, 2, 3)},
}
# These are handed on as the function of the same name would take them.
_VIEW_OPTIONS = {"Flatten": ("start_dim", "end_dim"), "Unflatten": ("dim", "unflattened_size")}
_RESETS = {
    **dict.fromkeys(("reset_parameters", "_reset_parameters"), (Role.PARAMETER, Role.BUFFER)),
    "reset_running_stats": (Role.BUFFER,),
}
_ABSTRACT_BASES = {
    "_BatchNorm": "torch.nn._NormBase",
    "_InstanceNorm": "torch.nn._NormBase",
    "_WeightedLoss": "torch.nn._Loss",
    **dict.fromkeys(("_NormBase", "_ConvNd", "_DropoutNd", "_Loss", "RNNBase"), "torch.nn.Module"),
}


def _keep_reduction(place: int, torch: Torch, given: Arguments) -> None:
    modules.receiver(given).attributes["reduction"] = given.get(place, "reduction", "mean")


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
    module = modules.receiver(given)
    for name, path in layer.children.items():
        values[name] = Instance(
            torch.modelled(path), torch.vm.guard, {"weight": None, "bias": None}
        )
    target = placement.target_of(torch, Arguments([], given.keywords))
    sizes = _WEIGHT_SIZES.get(layer.name.rpartition(".")[2], ())
    for each, is_present in zip(layer.state, exists, strict=True):
        owner, name = _owner_of(module, each.name)
        if not is_present:
            owner.attributes[name] = None
            continue
        storage = Storage(role=Role.PARAMETER if each.is_parameter else Role.BUFFER, name=name)
        tensor = (
            torch.leaf(storage, TRUE, moment) if each.is_parameter else Tensor(storage, History([]))
        )
        tensor.dtype = target.dtype or torch.default_dtype
        tensor.device = target.device or torch.default_device
        if name == "weight" and sizes:
            tensor.geometry = Geometry(sizes=tuple(views.size_of(values.get(n)) for n in sizes))
        torch.place_state(tensor)
        owner.attributes[name] = tensor
    if "RNNBase" in layer.bases:
        _add_other_layers(torch, module, layer)
    if values.get("kdim") is not None or values.get("vdim") is not None:
        # Attention may then have a weight for each input, which act as the joint one does.
        values.update({f"{each}_proj_weight": values["in_proj_weight"] for each in "qkv"})


def _add_other_layers(torch: Torch, module: Instance, layer: Layer) -> None:
    """The table has a recurrent layer's first weights. Each other one acts as one of those."""
    values, count = module.attributes, module.attributes.get("num_layers")
    depth = count if type(count) is int and count <= budgets.SHORT_RANGE else 1
    directions = ("", "_reverse") if values.get("bidirectional") is True else ("",)
    for level, direction in list(product(range(depth), directions))[1:]:
        for first in layer.state:
            if type(model := values.get(first.name)) is Tensor:
                name = first.name.replace("_l0", f"_l{level}{direction}")
                values[name] = tensors.copy(torch, model)
                # A later layer's input needs grad as the hidden state does.
                role = first.name.replace("weight_ih", "weight_hh") if level else first.name
                modules.names_in(module, role).items.append(name)


def _owner_of(module: Instance, path: str) -> tuple[Instance, str]:
    child, _, name = path.rpartition(".")
    owner = module.attributes.get(child) if child else module
    return (owner if isinstance(owner, Instance) else Instance(module.cls)), name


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
        owner, name = _owner_of(module, each.name)
        value = given.keywords.get(name, owner.attributes.get(name, MISSING))
        if name not in given.keywords and classes.has_member(owner.cls, name):  # a parametrization
            value = attributes.get(vm, owner, name)
        if value is not None and value is not MISSING:
            keywords[each.name] = value
        if "RNNBase" in layer.bases and each.name in module.internals:
            others = modules.names_in(module, each.name).items
            keywords[each.name] = vm.new_list([value, *[values.get(str(n)) for n in others]])
    name, made = layer.name.rpartition(".")[2], module.model
    call = operations.Call(layer.name, name, chosen_at=made if isinstance(made, Moment) else None)
    if name == "SyncBatchNorm":
        # It is a plain BatchNorm, unless it trains on several ranks.
        is_training = conditions.truth(vm, values.get("training", True))
        call.is_sure = torch.guards.negate(is_training)
        if torch.is_whole_program and not torch.is_distributed:
            call.is_sure = TRUE
    positional = given.positional[1:] + [values.get(each) for each in _VIEW_OPTIONS.get(name, ())]
    result = operations.run(torch, call, Arguments(positional, keywords))
    if name != "LSTM":
        return result

    def nest(flat: Value) -> Value:
        if not isinstance(flat, Items):
            return flat
        return vm.new_tuple(flat.items[0], vm.new_tuple(*flat.items[1:]))

    return vm.each(result, nest)


def _convolve(layer: Layer, torch: Torch, given: Arguments) -> Value:
    state = {"weight": given.get(2, "weight"), "bias": given.get(3, "bias")}
    return _forward(layer, torch, Arguments([given.get(0), given.get(1, "input")], state))


def _reset(label: str, roles: tuple[Role, ...], torch: Torch, given: Arguments) -> None:
    own = [modules.state(torch, given.get(0), role, recurse=False) for role in roles]
    modules.overwrite(torch, [each for part in own for each in part], label)


def _from_pretrained(torch: Torch, given: Arguments) -> Value:
    layer = calls.call(torch.vm, given.get(0), Arguments([], given.keywords))
    if isinstance(layer, Instance) and type(source := given.get(1, "embeddings")) is Tensor:
        layer.attributes["weight"] = factories.parameter(torch, source)
    frozen = conditions.truth(torch.vm, given.get(2, "freeze", True))
    wanted = torch.vm.boolean(torch.guards.negate(frozen))
    return modules.require_grad(torch, Arguments([layer, wanted]))


def _synchronise(torch: Torch, given: Arguments) -> Value:
    """Each BatchNorm gives way to a SyncBatchNorm that holds the same tensors."""
    model = given.get(1, "module")
    for _, _, module in modules.descendants(torch, model):
        if type(module) is Instance and module.cls.inherits(torch.modelled("torch.nn._BatchNorm")):
            module.cls = torch.modelled("torch.nn.SyncBatchNorm")
    return model
