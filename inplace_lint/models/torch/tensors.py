"""The attributes and methods of a tensor that the measured table does not cover."""

from functools import partial

from ...autograd.backward import has_gradient
from ...autograd.data_types import DataType
from ...autograd.geometry import Geometry
from ...autograd.tensors import History, Role, Storage, Tensor, WriteKind, new_tensor
from ...guards import FALSE, TRUE
from ...interpreter import conditions, containers, lookups
from ...interpreter.values import (
    MISSING,
    Arguments,
    Choice,
    Native,
    Partial,
    Sort,
    Unknown,
    Value,
    is_constant,
    number,
)
from . import casts, lineage, op_table, operations, placement, unmodelled, views
from .context import Torch, opaque
from .registry import TENSOR_METHODS, first_argument, nothing, tensor_method

_PROPERTIES = frozenset(("shape ndim device dtype is_cuda layout").split())
GRAPH_PROPERTIES = frozenset(("data grad requires_grad grad_fn is_leaf T mT").split())


def is_method(name: str) -> bool:
    return name in TENSOR_METHODS or op_table.has_operation(f"Tensor.{name}")


def call_method(name: str, torch: Torch, given: Arguments) -> Value:
    if name in TENSOR_METHODS:
        return TENSOR_METHODS[name](torch, given)
    return operations.run(torch, operations.Call(f"Tensor.{name}", name), given)


def plain_property(torch: Torch, owner: Tensor | Unknown, name: str) -> Value:
    """A size or a device. Asking twice gives the same value."""
    if name not in _PROPERTIES:
        return MISSING
    if name == "layout" and torch.vm.package:  # its path for sparse tensors is the rare one
        return lookups.external(torch.vm, "torch.strided")
    if name in ("dtype", "device") and (tensor := torch.known_tensor(owner)):
        return placement.value_of(torch, tensor.dtype if name == "dtype" else tensor.device)
    sizes = owner.geometry.sizes if type(owner) is Tensor else None
    if sizes is not None and name in ("shape", "ndim"):
        return torch.vm.new_tuple(*sizes) if name == "shape" else len(sizes)
    owner.attributes = known = owner.attributes or {}
    if name not in known:
        known[name] = Unknown(name, Sort.NUMBER if name == "ndim" else Sort.PLAIN)
        if name in ("dtype", "device") and torch.is_in_graph(owner) and isinstance(owner, Unknown):
            shadow = torch.shadow(owner)
            known[name] = placement.value_of(torch, getattr(shadow, name))
    return known[name]


def attribute(torch: Torch, tensor: Tensor, name: str) -> Value:
    vm, history = torch.vm, tensor.history
    if tensor.attributes and name in tensor.attributes:
        return tensor.attributes[name]
    if name == "data":
        data = torch.graph.detached(tensor)
        data.hides = tensor.hides or tensor
        return data
    if name == "grad":
        return _gradient(torch, tensor)
    if name == "requires_grad":
        return vm.boolean(history.needs_grad)
    if name == "is_leaf":
        return vm.boolean(torch.guards.negate(history.is_computed))
    if name == "grad_fn":
        return vm.select(history.is_computed, Unknown(name, Sort.NUMBER), None)
    if name in ("T", "mT", "H", "mH", "real", "imag"):
        view = views.view_of(torch, tensor, views.after(name, tensor.geometry, Arguments([tensor])))
        view.dtype = DataType() if name in ("real", "imag") else view.dtype
        return view
    if name == "__class__":
        return torch.modelled("torch.Tensor")
    if is_method(name):
        return Partial(Native(partial(call_method, name), torch, name), Arguments([tensor]))
    if name in unmodelled.TENSOR_METHODS:
        return Partial(Native(partial(unmodelled.call, name), torch, name), Arguments([tensor]))
    return plain_property(torch, tensor, name)


def shared_attribute(torch: Torch, tensors: Choice, name: str) -> Value:
    """An op on one of several tensors makes one result, which keeps the options from piling up."""
    if name in _PROPERTIES or name == "size":
        first, *others = [torch.as_tensor(option) for _, option in tensors.options]
        if first.geometry.sizes is None or all(each.geometry == first.geometry for each in others):
            is_alike = all(each.dtype is first.dtype for each in others)
            return attribute(torch, first if is_alike or name != "dtype" else new_tensor(), name)
        blend = new_tensor()
        blend.device = first.device
        if all(each.geometry.rank == first.geometry.rank for each in others):
            blend.geometry = Geometry().with_rank(len(first.geometry.sizes))
        return attribute(torch, blend, name)
    if name in TENSOR_METHODS or not is_method(name):
        return MISSING
    return Partial(Native(partial(call_method, name), torch, name), Arguments([tensors]))


def _gradient(torch: Torch, tensor: Tensor) -> Unknown:
    if tensor in torch.opaque_owners:
        torch.guards.assume(tensor.history.needs_grad)
    tensor.attributes = known = tensor.attributes or {}
    gradient = Unknown("grad")
    stored = known.setdefault("<grad>", new_tensor().like(tensor))
    opaque(gradient).tensor = torch.as_tensor(stored)
    if tensor.storage.role is Role.PARAMETER:
        exists = has_gradient(torch.guards, tensor.history)
        gradient.equalities = {None: torch.guards.negate(exists)}
    elif known.get("retains_grad"):
        own = tensor.history.nodes[-1:]
        gradient.is_given = any(
            node in each.nodes for each in torch.graph.backwards for node in own
        )
    return gradient


def is_gradient_read(tensor: Tensor) -> bool:
    return "<grad>" in (tensor.attributes or ())


def set_attribute(torch: Torch, tensor: Tensor, name: str, value: Value) -> None:
    if name == "requires_grad":
        torch.graph.set_requires_grad(tensor, conditions.truth(torch.vm, value))
    elif name == "grad":
        tensor.history.note_gradient((torch.vm.guard, value is not None))
    elif name == "data":
        lineage.note_hidden_store(torch, tensor, value)
        is_sure = torch.vm.guard == TRUE and type(value) is Tensor
        tensor.like(torch.as_tensor(value) if is_sure else new_tensor())
    else:
        tensor.attributes = {**(tensor.attributes or {}), name: value}


def _self(torch: Torch, given: Arguments) -> Tensor:
    return torch.as_tensor(given.get(0))


@tensor_method("contiguous")
def _contiguous(torch: Torch, given: Arguments) -> Value:
    wanted = given.get(None, "memory_format")
    if wanted is None or getattr(wanted, "name", "") == "contiguous_format":
        call = operations.Call("Tensor.contiguous", "contiguous")
        return operations.run(torch, call, Arguments([given.get(0)]))
    return casts.convert(torch, given.get(0), placement.Target(), given)


@tensor_method("__setitem__")
def _set_item(torch: Torch, given: Arguments) -> Value:
    containers.set_item(torch.vm, given.get(0), given.get(1), given.get(2))
    return None


@tensor_method("detach")
def detach(torch: Torch, given: Arguments) -> Value:
    return torch.vm.each(given.get(0), lambda value: torch.graph.detached(torch.as_tensor(value)))


@tensor_method("detach_")
def _detach_in_place(torch: Torch, given: Arguments) -> Value:
    torch.graph.detach_in_place(_self(torch, given))
    return given.get(0)


@tensor_method("requires_grad_")
def _require_grad(torch: Torch, given: Arguments) -> Value:
    set_attribute(torch, _self(torch, given), "requires_grad", given.get(1, "requires_grad", True))
    return given.get(0)


@tensor_method("numpy")
def _to_array(torch: Torch, given: Arguments) -> Value:
    tensor, array = _self(torch, given), Unknown("", Sort.ARRAY)
    opaque(array).tensor = Tensor(tensor.storage, History([]), hides=tensor.hides or tensor)
    return lineage.as_plain(torch, tensor, array)


@tensor_method("size")
def _size(torch: Torch, given: Arguments) -> Value:
    owner = given.get(0)
    _self(torch, given)
    assert isinstance(owner, Tensor | Unknown)
    shape, dimension = plain_property(torch, owner, "shape"), given.get(1, "dim")
    if dimension is None:
        return shape
    return containers.get_item(torch.vm, shape, dimension) if is_constant(dimension) else number()


@tensor_method("dim", "ndimension")
def _rank(torch: Torch, given: Arguments) -> Value:
    owner = given.get(0)
    _self(torch, given)
    assert isinstance(owner, Tensor | Unknown)
    return plain_property(torch, owner, "ndim")


@tensor_method("item")
def _item(torch: Torch, given: Arguments) -> Value:
    return lineage.as_plain(torch, given.get(0), number())


@tensor_method("tolist")
def _to_list(torch: Torch, given: Arguments) -> Value:
    return lineage.as_plain(torch, given.get(0), Unknown("", Sort.PLAIN))


@tensor_method("retain_grad")
def _retain_grad(torch: Torch, given: Arguments) -> None:
    set_attribute(torch, _self(torch, given), "retains_grad", True)


@tensor_method("numel", "nelement", "stride", "data_ptr", "get_device", "element_size")
@tensor_method("const_data_ptr", "storage_offset", "dense_dim", "sparse_dim")
@tensor_method("q_scale", "q_zero_point", "q_per_channel_axis")
def _number(torch: Torch, given: Arguments) -> Value:
    return number()


@tensor_method("is_floating_point")
def is_float(torch: Torch, given: Arguments) -> Value:
    answer = _self(torch, given).dtype.is_float
    return Unknown("", Sort.PLAIN) if answer is None else answer


@tensor_method("is_contiguous", "is_complex", "is_signed", "is_nonzero")
@tensor_method("is_coalesced", "is_conj", "is_neg", "is_inference", "is_pinned", "is_same_size")
@tensor_method("is_set_to", "dim_order", "qscheme", "storage_type")
def _plain(torch: Torch, given: Arguments) -> Value:
    return Unknown("", Sort.PLAIN)


@tensor_method("set_")
def _set_memory(torch: Torch, given: Arguments) -> Value:
    torch.overwrite(_self(torch, given), WriteKind.CALL, "set_")
    return _reallocate(torch, given)


@tensor_method("resize_", "resize_as_")
def _reallocate(torch: Torch, given: Arguments) -> Value:
    """Whether these raise the version depends on the shapes."""
    _self(torch, given).geometry = Geometry()
    return given.get(0)


tensor_method("share_memory_", "as_subclass")(first_argument)
tensor_method("register_hook", "register_post_accumulate_grad_hook", "record_stream")(nothing)


def write_without_grad(torch: Torch, value: Value, label: str) -> None:
    graph = torch.graph
    with_grad, graph.grad_enabled = graph.grad_enabled, FALSE

    def write(tensor: Tensor) -> None:
        torch.overwrite(tensor, WriteKind.CALL, label)

    for guard, tensor in torch.operands(value):
        tensor.storage.is_tensor = True
        torch.vm.under(guard, partial(write, tensor))
    graph.grad_enabled = with_grad


def copy(torch: Torch, tensor: Tensor) -> Tensor:
    storage = Storage(role=tensor.storage.role, name=tensor.storage.name)
    if storage.role is Role.PARAMETER:
        return torch.leaf(storage, tensor.history.needs_grad).like(tensor)
    return Tensor(storage, History([])).like(tensor)
