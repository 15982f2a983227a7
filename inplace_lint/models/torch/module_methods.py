"""The methods of `nn.Module` that list, add, convert or switch its parts."""

from functools import partial

from ...autograd.data_types import DataType, Device
from ...autograd.geometry import Geometry, Strides
from ...autograd.tensors import Role
from ...guards import TRUE
from ...interpreter import attributes, calls, classes
from ...interpreter.values import Arguments, Function, Instance, Items, Sort, Unknown, Value
from . import casts, modules, placement, state_dicts
from .context import Torch
from .modules import MODULE, Named, children, descendants, receiver, state, state_of
from .registry import first_argument, nothing

MODULE.method("__init__", "compile", "reset_parameters")(nothing)
MODULE.method("share_memory", "_apply")(first_argument)
MODULE.method("extra_repr")(lambda torch, given: Unknown("", Sort.PLAIN))


def _as_list(torch: Torch, found: list[Named], with_names: bool) -> Items:
    vm = torch.vm
    result = vm.new_list([])
    for guard, name, value in found:
        item = vm.new_tuple(name, value) if with_names else value
        result.items.append(vm.only_if(guard, item))
    return result


def _list_state(role: Role, with_names: bool, torch: Torch, given: Arguments) -> Value:
    recurse = given.get(1 + with_names, "recurse", True) is not False
    found = state(torch, given.get(0), role, recurse)
    return _as_list(torch, _after(given.get(1, "prefix"), found), with_names)


def _after(prefix: Value, found: list[Named]) -> list[Named]:
    if not (prefix and isinstance(prefix, str)):
        return found
    return [(guard, f"{prefix}.{name}".rstrip("."), each) for guard, name, each in found]


for _prefix in ("", "named_"):
    MODULE.method(f"{_prefix}parameters")(partial(_list_state, Role.PARAMETER, bool(_prefix)))
    MODULE.method(f"{_prefix}buffers")(partial(_list_state, Role.BUFFER, bool(_prefix)))

    @MODULE.method(f"{_prefix}children")
    def _list_children(torch: Torch, given: Arguments, with_names: bool = bool(_prefix)) -> Value:
        return _as_list(torch, children(torch, receiver(given)), with_names)

    @MODULE.method(f"{_prefix}modules")
    def _list_modules(torch: Torch, given: Arguments, with_names: bool = bool(_prefix)) -> Value:
        found = descendants(torch, given.get(0))
        return _as_list(torch, _after(given.get(2, "prefix"), found), with_names)


@MODULE.getter("_modules")
def _child_table(torch: Torch, given: Arguments) -> Value:
    table = modules.as_table(torch, children(torch, receiver(given)))
    table.mirror = given.get(0)
    return table


def _state_table(role: Role, torch: Torch, given: Arguments) -> Value:
    table = modules.as_table(torch, state(torch, given.get(0), role, recurse=False))
    table.mirror = given.get(0)
    if role is Role.PARAMETER:
        receiver(given).internals[modules.PARAMETER_TABLE] = table
    return table


MODULE.getter("_parameters")(partial(_state_table, Role.PARAMETER))
MODULE.getter("_buffers")(partial(_state_table, Role.BUFFER))


def _convert(name: str, torch: Torch, given: Arguments) -> Value:
    """It swaps each tensor's data, which raises no version."""
    if name in ("to", "to_empty"):
        target = placement.target_of(torch, given.rest())
    elif name == "type":
        target = placement.Target(placement.dtype_in(torch, given.get(1, "dst_type")), Device())
    else:
        target = casts.target_of_method(torch, name, given)
    module, has_format = given.get(0), given.get(None, "memory_format") is not None
    is_sure = torch.vm.guard in (TRUE, receiver(given).exists_when)
    unsure: tuple[dict[DataType, DataType], dict[Device, Device]] = {}, {}
    for _, _, value in state_of(torch, descendants(torch, module), Role.PARAMETER, Role.BUFFER):
        tensor = torch.as_tensor(value)
        dtype, device = placement.dtype_after(torch, tensor, target), target.device
        if dtype is not tensor.dtype and tensor.dtype.is_float is not False:
            either = unsure[0].setdefault(tensor.dtype, DataType(is_float=True))
            tensor.dtype = dtype if is_sure else either
        if has_format and tensor.geometry.rank in (4, 5):
            tensor.geometry = Geometry(Strides.PERMUTED, tensor.geometry.sizes)
        if device and device is not tensor.device:
            tensor.device = device if is_sure else unsure[1].setdefault(tensor.device, Device())
    return module


for _name in (*"to to_empty type float double half bfloat16".split(), *casts.DEVICE_METHODS):
    MODULE.method(_name)(partial(_convert, _name))


@MODULE.method("zero_grad")
def zero_grad(torch: Torch, given: Arguments) -> None:
    modules.clear_gradients(torch, state(torch, given.get(0), Role.PARAMETER), given)


@MODULE.method("train")
def _train(torch: Torch, given: Arguments) -> Value:
    vm, mode, overriding = torch.vm, given.get(1, "mode", True), list[Named]()
    for guard, path, module in descendants(torch, given.get(0)):
        if isinstance(module, Instance) and not any(
            path.startswith(f"{above}.") for _, above, _ in overriding
        ):
            if path and type(classes.find(vm, module.cls, "train")) is Function:
                overriding.append((guard, path, module))
            else:
                old = module.attributes.get("training", True)
                module.attributes["training"] = vm.updated(old, mode, module.exists_when)
    for guard, _, module in overriding:
        vm.under(guard, partial(classes.call_method, vm, module, "train", mode))
    return given.get(0)


@MODULE.method("eval")
def _evaluate(torch: Torch, given: Arguments) -> Value:
    classes.call_method(torch.vm, given.get(0), "train", False)
    return given.get(0)


@MODULE.method("apply")
def _apply(torch: Torch, given: Arguments) -> Value:
    for guard, _, module in reversed(descendants(torch, given.get(0))):
        if isinstance(module, Instance):
            torch.vm.under(guard, partial(calls.call_with, torch.vm, given.get(1, "fn"), module))
    return given.get(0)


@MODULE.method("add_module", "register_module", "register_parameter")
def _add(torch: Torch, given: Arguments) -> None:
    name = given.get(1, "name")
    value = given.get(2, "module", given.get(None, "param"))
    key = name if isinstance(name, str) else f"<added at {torch.vm.now().time}>"
    attributes.assign(torch.vm, given.get(0), key, value)


@MODULE.method("register_buffer")
def register_buffer(torch: Torch, given: Arguments) -> None:
    name, value = given.get(1, "name"), given.get(2, "tensor")
    if isinstance(name, str):
        value = torch.as_tensor(value) if isinstance(value, Unknown) else value
        for _, tensor in torch.operands(value):
            tensor.storage.role, tensor.storage.name = Role.BUFFER, name
            torch.place_state(tensor)
        modules.names_in(receiver(given), modules.BUFFERS).items.append(name)
        if given.get(3, "persistent") is False:
            modules.names_in(receiver(given), state_dicts.LEFT_OUT).items.append(name)
        attributes.assign(torch.vm, given.get(0), name, value)
