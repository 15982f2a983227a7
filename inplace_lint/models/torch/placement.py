"""Dtypes and devices as the program sees them, and the arguments that ask for them."""

from typing import NamedTuple

from ...autograd.data_types import DEFAULT_DEVICE, NAMED, DataType, Device
from ...autograd.tensors import Tensor
from ...guards import FALSE, TRUE, Guard
from ...interpreter import lookups
from ...interpreter.values import Arguments, Choice, Native, Sort, Unknown, Value
from .context import Torch, tensor_in
from .registry import function

# Each is a method that casts, and a name under `torch`.
SHORT_NAMES = {
    "float": "float32", "double": "float64", "half": "float16", "bfloat16": "bfloat16",
    "long": "int64", "int": "int32", "short": "int16", "char": "int8", "byte": "uint8",
    "bool": "bool",
}  # fmt: skip
_STANDS_FOR = "stands for"


class Target(NamedTuple):
    """What `to` is asked for. None leaves that as it is."""

    dtype: DataType | None = None
    device: Device | None = None
    unseen: Unknown | None = None  # an argument that may be either


def value_of(torch: Torch, described: DataType | Device) -> Value:
    """A tensor's `dtype` or `device`."""
    name = "dtype" if isinstance(described, DataType) else "device"
    if name == "dtype" and described.name:
        return lookups.external(torch.vm, f"torch.{described.name}")
    if described not in torch.placements:
        value = torch.placements[described] = Unknown(name, Sort.PLAIN)
        value.derived[_STANDS_FOR], value.is_given = described, True
    return torch.placements[described]


def _stands_for(value: Value) -> object:
    name = value.name if isinstance(value, Native) else value
    if isinstance(name, str) and name.endswith("Tensor"):  # such as `torch.FloatTensor`
        return NAMED.get(
            SHORT_NAMES.get(name.rpartition(".")[2].removesuffix("Tensor").lower(), "")
        )
    if not isinstance(value, Unknown):
        return None
    if value.path.startswith("torch."):
        return NAMED.get(value.name)
    return value.derived.get(_STANDS_FOR)


def is_dtype(value: Value) -> bool:
    if isinstance(value, Choice):
        return any(is_dtype(option) for _, option in value.options)
    is_named = isinstance(value, Unknown) and ("dtype" in value.name or value.path[:6] == "torch.")
    return is_named or isinstance(_stands_for(value), DataType)


def _key(value: Value) -> object:
    return tuple(value.options) if type(value) is Choice else value


def dtype_in(torch: Torch, value: Value) -> DataType:
    if isinstance(known := _stands_for(value), DataType):
        return known
    return torch.dtypes.setdefault(_key(value), DataType())


def device_in(torch: Torch, value: Value) -> Device:
    if isinstance(known := _stands_for(value), Device):
        return known
    name = f"cuda:{value}" if type(value) is int else value if isinstance(value, str) else ""
    return torch.devices.setdefault(name or _key(value), Device(name))


def target_of(torch: Torch, given: Arguments) -> Target:
    """Reads the arguments of `to`, after the tensor or the module."""
    dtype, device = given.get(None, "dtype"), given.get(None, "device")
    unseen = None
    for value in [*given.positional[:2], given.get(None, "other", given.get(None, "tensor"))]:
        if value is None or isinstance(value, bool):
            continue
        if torch.is_tensor_like(value):
            other = tensor_in(value) or torch.as_tensor(value)
            return Target(other.dtype, other.device)
        if is_dtype(value):
            dtype = value
        else:
            device = value
            is_device = isinstance(value, Unknown) and "device" in value.name
            unseen = value if isinstance(value, Unknown) and not is_device else None
    return Target(
        None if dtype is None else dtype_in(torch, dtype),
        None if device is None else device_in(torch, device),
        unseen if dtype is None else None,
    )


def dtype_after(torch: Torch, tensor: Tensor, target: Target) -> DataType:
    old = tensor.dtype
    if target.unseen is None or old in target.unseen.derived.values():
        return target.dtype or old
    # It is mostly a device, so the kind stays, but the dtype is no longer proven.
    new = DataType("", old.is_float, old.is_low_precision)
    dtype: DataType = target.unseen.derived.setdefault(("cast", old), new)
    return dtype


def is_on_gpu(torch: Torch, device: Device) -> Guard:
    if device is DEFAULT_DEVICE or not device.name:
        return torch.has_gpu
    return TRUE if device.type == "cuda" else FALSE


@function("torch.device")
def _device(torch: Torch, given: Arguments) -> Value:
    kind, index = given.get(0, "type", given.get(None, "device")), given.get(1, "index")
    if index is not None:
        kind = f"{kind}:{index}" if isinstance(kind, str) and type(index) is int else Unknown()
    return value_of(torch, device_in(torch, kind))


@function("torch.set_default_dtype", "torch.set_default_tensor_type")
def _set_default_dtype(torch: Torch, given: Arguments) -> None:
    is_sure = torch.vm.guard == TRUE
    torch.default_dtype = dtype_in(torch, given.get(0)) if is_sure else DataType()
    torch.default_dtype.is_float = True
    if isinstance(given.get(0), Native | str):  # a tensor type also names a device
        torch.default_device = Device()


@function("torch.set_default_device")
def _set_default_device(torch: Torch, given: Arguments) -> None:
    torch.default_device = device_in(torch, given.get(0)) if torch.vm.guard == TRUE else Device()


function("torch.get_default_dtype")(lambda torch, given: value_of(torch, torch.default_dtype))
function("torch.cuda.is_available")(lambda torch, given: torch.vm.boolean(torch.has_gpu))
