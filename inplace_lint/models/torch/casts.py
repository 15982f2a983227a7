"""`to` and its kin, which return the tensor itself when it is already what is asked for."""

from functools import partial

from ...autograd.cuts import CutKind
from ...autograd.data_types import DEFAULT_DEVICE, FLOAT32, NAMED, DataType, Device
from ...autograd.geometry import Geometry, Strides
from ...autograd.tensors import Role, Tensor
from ...guards import FALSE, TRUE, Guard
from ...interpreter import conditions
from ...interpreter.values import Arguments, Sort, Unknown, Value
from ...syntax import nodes
from . import placement, views
from .context import Torch
from .placement import Target
from .registry import tensor_method

_CHANNELS_LAST = {"channels_last": 4, "channels_last_3d": 5}  # with the rank that each is for


def convert(torch: Torch, value: Value, target: Target, given: Arguments | None = None) -> Value:
    """`given` may ask for a copy, or for a memory format."""
    guards, tensor, given = torch.guards, torch.as_tensor(value), given or Arguments([])
    dtype, device = placement.dtype_after(torch, tensor, target), target.device or tensor.device
    geometry, stays = _in_format(torch, tensor.geometry, given.get(None, "memory_format"))
    flags = [each for each in given.positional if isinstance(each, bool)]  # non_blocking, copy
    copies = flags[1] if flags[1:] else given.get(None, "copy")
    stays = guards.without(stays, conditions.truth(torch.vm, copies))
    if stays and target.dtype:
        stays = guards.both(stays, _has_dtype(torch, tensor, dtype))
    if stays and target.device:
        stays = guards.both(stays, _has_device(torch, tensor, device))
    if stays == TRUE:
        return value
    source = torch.graph.detached(tensor, CutKind.DISCRETE) if dtype.is_float is False else tensor
    result = views.copy_or_view(torch, source, stays, "to", "Tensor.to")
    result.dtype, result.device, result.geometry = dtype, device, geometry
    if not stays and tensor.storage.role is Role.PARAMETER and result.history.nodes:
        torch.training.copies.append((tensor, result))
    return result


def _has_dtype(torch: Torch, tensor: Tensor, wanted: DataType) -> Guard:
    if tensor.dtype is wanted:
        return TRUE
    if tensor.dtype.differs_from(wanted) or (wanted.is_float is False and _is_trained(tensor)):
        return FALSE
    # Models mostly run in float32, so a cast from or to anything else is there to change something.
    is_usual = all(
        each is FLOAT32 or not (each.name or each.is_low_precision)
        for each in (tensor.dtype, wanted)
    )
    if not (is_usual and _is_trained(tensor)):
        return torch.graph.maybe
    words = f"is {wanted.name}" if wanted.name else "already has the dtype that it is cast to"
    return _usually(torch, frozenset({tensor.dtype, wanted}), words)


def _has_device(torch: Torch, tensor: Tensor, wanted: Device) -> Guard:
    device = tensor.device
    if device is wanted or (device.name and device.name == wanted.name):
        return TRUE
    is_indexed = ":" in device.name and ":" in wanted.name
    if device.name and wanted.name and (device.type != wanted.type or is_indexed):
        return FALSE
    # A model's own tensors are mostly where they are needed already, as is a batch once moved.
    is_placed = _is_trained(tensor) or not (device.name or wanted.name)
    if device is DEFAULT_DEVICE or wanted.type == "cpu" or not is_placed:
        return torch.graph.maybe
    return _usually(torch, frozenset({device, wanted}), "is already on that device")


def _is_trained(tensor: Tensor) -> bool:
    return tensor.history.is_computed != FALSE or (
        tensor.storage.role is Role.PARAMETER and tensor.history.needs_grad != FALSE
    )


def _usually(torch: Torch, key: object, words: str) -> Guard:
    method = getattr(torch.vm.node, "function", None)
    owner = method.owner if isinstance(method, nodes.Attribute) else None
    is_named = isinstance(owner, nodes.Name | nodes.Attribute)
    return torch.condition(
        f"`{nodes.last_name(owner)}` {words}" if is_named else f"the tensor {words}", key
    )


def _in_format(torch: Torch, geometry: Geometry, wanted: Value) -> tuple[Geometry, Guard]:
    """The geometry of a copy in a memory format, and whether the tensor is in it already."""
    name = wanted.name if isinstance(wanted, Unknown) and wanted.path else ""
    if wanted is None or name == "preserve_format":
        return geometry, TRUE
    is_contiguous = geometry.strides is Strides.CONTIGUOUS
    if name == "contiguous_format":  # `to` takes any strides for that but channels last
        return geometry, TRUE if is_contiguous else torch.graph.maybe
    if not (rank := _CHANNELS_LAST.get(name)):
        return Geometry(Strides.PERMUTED, geometry.sizes), torch.graph.maybe
    source = geometry.with_rank(rank)
    stored = Geometry(sizes=source.picked([0, *range(2, rank), 1]).sizes)
    result = stored.picked([0, rank - 1, *range(1, rank - 1)])
    return result, TRUE if result == source else FALSE if source.is_exact else torch.graph.maybe


@tensor_method("to", "type_as")
def to(torch: Torch, given: Arguments) -> Value:
    return convert(torch, given.get(0), placement.target_of(torch, given.rest()), given)


@tensor_method("type")
def _type(torch: Torch, given: Arguments) -> Value:
    wanted = given.get(1, "dtype")
    if wanted is None:
        return Unknown("", Sort.PLAIN)
    return convert(torch, given.get(0), Target(placement.dtype_in(torch, wanted)))


def target_of_method(torch: Torch, name: str, given: Arguments) -> Target:
    """For the methods, such as `half` and `cuda`, that tensors and modules both have."""
    if name in placement.SHORT_NAMES:
        return Target(NAMED[placement.SHORT_NAMES[name]])
    index = given.get(1, "device")
    return Target(device=placement.device_in(torch, name if index is None else index))


def _convert_by_name(name: str, torch: Torch, given: Arguments) -> Value:
    return convert(torch, given.get(0), target_of_method(torch, name, given), given)


DEVICE_METHODS = ("cpu", "cuda", "xpu", "ipu", "mtia")
for _name in (*placement.SHORT_NAMES, *DEVICE_METHODS):
    tensor_method(_name)(partial(_convert_by_name, _name))


@tensor_method("to_dense", "to_sparse", "pin_memory")
def _change_storage(torch: Torch, given: Arguments) -> Value:
    return views.copy_or_view(torch, torch.as_tensor(given.get(0)), torch.graph.maybe, "to", "")
