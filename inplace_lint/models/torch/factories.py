"""Functions that make tensors, initialise them, or pass them on unchanged."""

from functools import partial

from ...autograd.cuts import SEEN, UNSEEN
from ...autograd.data_types import BOOL, DEFAULT_DEVICE, INT64, NAMED, DataType, Device, promoted
from ...autograd.geometry import Geometry, Strides, unknown_sizes
from ...autograd.tensors import History, Role, Storage, Tensor, new_tensor
from ...guards import TRUE, Guard
from ...interpreter import classes, conditions
from ...interpreter.values import (
    Arguments,
    Class,
    Items,
    Sort,
    Unknown,
    Value,
    is_number,
    number,
    untracked,
)
from . import casts, lineage, placement, tensors, views
from .context import Torch, opaque, tensor_in
from .registry import class_model, function, nothing, tensor_method
from .results import Sizes

_INITIALISERS = (
    "uniform normal trunc_normal constant ones zeros eye dirac xavier_uniform xavier_normal "
    "kaiming_uniform kaiming_normal orthogonal sparse"
).split()


def _is_wanted(torch: Torch, requires_grad: Value) -> Guard:
    is_unsure = isinstance(requires_grad, Unknown)
    return torch.guards.doubtful() if is_unsure else conditions.truth(torch.vm, requires_grad)


def _made(torch: Torch, given: Arguments, dtype: DataType, device: Device, sizes: Sizes) -> Tensor:
    """A new tensor, with these where the keywords do not say otherwise."""
    wanted = _is_wanted(torch, given.get(None, "requires_grad"))
    tensor = torch.leaf(Storage(), wanted) if wanted else new_tensor()
    if given.is_open:
        return tensor
    tensor.history.lineage = SEEN
    target = placement.target_of(torch, Arguments([], given.keywords))
    tensor.dtype, tensor.device = target.dtype or dtype, target.device or device
    tensor.geometry = Geometry(sizes=sizes)
    return tensor


def _filled(is_float: bool, torch: Torch, given: Arguments) -> Tensor:
    sizes = views.sizes_in(given.positional or [given.get(None, "size")], given.is_open)
    dtype = torch.default_dtype if is_float else INT64
    return _made(torch, given, dtype, torch.default_device, sizes)


def _of_rank(rank: int | None, is_float: bool, torch: Torch, given: Arguments) -> Tensor:
    sizes = None if rank is None else unknown_sizes(rank)
    return _made(
        torch, given, torch.default_dtype if is_float else INT64, torch.default_device, sizes
    )


def _dtype_of(torch: Torch, data: Value) -> DataType:
    """That of a tensor made from these numbers."""
    if isinstance(data, Items):
        return promoted([(_dtype_of(torch, each), 1) for each in data.items])
    if type(data) is Tensor:
        return data.dtype
    return {bool: BOOL, int: INT64, float: torch.default_dtype}.get(type(data)) or DataType()


def _sizes_of(data: Value) -> Sizes:
    if type(data) is Tensor:
        return data.geometry.sizes
    if not isinstance(data, Items):
        return () if is_number(data) else None
    first = data.items[0] if data.items else 0
    is_plain = not isinstance(first, Items | Tensor)  # an item of unknown type is mostly a number
    inner, listed = () if is_plain else _sizes_of(first), views.listed([data])
    return None if inner is None else (number() if listed is None else len(listed), *inner)


@function("torch.tensor", "torch.scalar_tensor")
def _from_data(torch: Torch, given: Arguments) -> Tensor:
    data = given.get(0, "data")
    device = data.device if type(data) is Tensor else torch.default_device
    made = _made(torch, given, _dtype_of(torch, data), device, _sizes_of(data))
    return lineage.as_copy(torch, data, made)


@function("torch.full")
def _full(torch: Torch, given: Arguments) -> Tensor:
    dtype, sizes = _dtype_of(torch, given.get(1, "fill_value")), [given.get(0, "size")]
    return _made(torch, given, dtype, torch.default_device, views.sizes_in(sizes))


@function("torch.arange")
def _range(torch: Torch, given: Arguments) -> Tensor:
    dtype = _dtype_of(torch, torch.vm.new_list(given.positional))
    return _made(torch, given, dtype, torch.default_device, unknown_sizes(1))


@function("torch.randint")
def _random_integers(torch: Torch, given: Arguments) -> Tensor:
    size = given.get(None, "size", given.positional[-1] if given.positional else None)
    return _filled(False, torch, Arguments([size], given.keywords, given.is_open))


def _like(torch: Torch, given: Arguments) -> Tensor:
    model = tensor_in(given.get(0, "input")) or new_tensor()
    tensor = _made(torch, given, model.dtype, model.device, None)
    tensor.geometry = model.geometry.dense(model.geometry.sizes)
    return tensor


def _new(name: str, torch: Torch, given: Arguments) -> Tensor:
    model, values = torch.as_tensor(given.get(0)), given.positional[1:]
    if name == "new_tensor":
        sizes = _sizes_of(given.get(1, "data"))
    else:
        sizes = views.sizes_in(values[:1] if name == "new_full" else values, given.is_open)
    made = _made(torch, given, model.dtype, model.device, None if name == "new" else sizes)
    return lineage.as_copy(torch, given.get(1, "data"), made) if name == "new_tensor" else made


def _typed(dtype: DataType | None, device: str, torch: Torch, given: Arguments) -> Tensor:
    """The old constructors take either data or sizes."""
    data, place = given.get(0), placement.device_in(torch, device) if device else DEFAULT_DEVICE
    is_data = isinstance(data, Items) and data.kind == "list"
    is_sized = not isinstance(data, Items)
    sizes = _sizes_of(data) if is_data else views.sizes_in(given.positional) if is_sized else None
    made = _made(torch, given, dtype or torch.default_dtype, place, sizes)
    if any(each.history.needs_grad or not each.lineage.is_seen for _, each in torch.operands(data)):
        made.history.lineage = UNSEEN  # given a tensor, it returns an alias with the same graph
        return lineage.as_copy(torch, data, made) if is_data else made
    return lineage.as_copy(torch, data, made)


def _in_torch(names: str, suffix: str = "") -> list[str]:
    return [f"torch.{name}{suffix}" for name in names.split()]


function(*_in_torch("zeros ones empty rand randn"))(partial(_filled, True))
function(*_in_torch("zeros ones empty full rand randn randint", "_like"))(_like)
function(*_in_torch("linspace logspace"))(partial(_of_rank, 1, True))
function("torch.eye")(partial(_of_rank, 2, True))
function("torch.randperm")(partial(_of_rank, 1, False))
function("torch.empty_strided")(partial(_of_rank, None, True))
function("torch.normal")(
    lambda torch, given: _made(torch, given, DataType("", True), Device(), None)
)
for _name in "new new_zeros new_ones new_empty new_empty_strided new_full new_tensor".split():
    tensor_method(_name)(partial(_new, _name))
for _name, _dtype in placement.SHORT_NAMES.items():
    function(f"torch.{_name.title()}Tensor")(partial(_typed, NAMED[_dtype], ""))
    function(f"torch.cuda.{_name.title()}Tensor")(partial(_typed, NAMED[_dtype], "cuda"))

class_model("torch.Tensor", "torch.tensor.Tensor", is_open=True).method("<make>")(
    lambda torch, given: _typed(None, "", torch, given.rest())
)


@class_model("torch.autograd.Variable", "torch.autograd.variable.Variable").method("<make>")
def _variable(torch: Torch, given: Arguments) -> Value:
    def wrap(value: Value) -> Value:
        tensor = torch.graph.detached(torch.as_tensor(value))
        wanted = conditions.truth(torch.vm, given.get(2, "requires_grad"))
        torch.graph.set_requires_grad(tensor, wanted)
        return tensor

    return torch.vm.each(given.get(1, "data"), wrap)


def parameter(torch: Torch, source: Value, needs_grad: Guard = TRUE) -> Tensor:
    # `.data` has a version counter of its own.
    is_shared = type(source) is Tensor and source.hides is None
    storage = source.storage if is_shared and type(source) is Tensor else Storage()
    storage.role, storage.is_tensor, storage.sources = Role.PARAMETER, True, ()
    tensor = torch.leaf(storage, needs_grad)
    if type(source) is Tensor:
        torch.place_state(tensor.like(source))
    return tensor


@class_model("torch.nn.Parameter", "torch.nn.parameter.Parameter").method("<make>")
def _parameter(torch: Torch, given: Arguments) -> Value:
    needs_grad = _is_wanted(torch, given.get(2, "requires_grad", True))
    source = given.get(1, "data")
    return lineage.as_copy(torch, source, parameter(torch, source, needs_grad))


@function("torch.nn.Buffer", "torch.nn.parameter.Buffer")
def _buffer(torch: Torch, given: Arguments) -> Value:
    buffer = torch.as_tensor(given.get(0, "data")).detached()
    buffer.storage.role = Role.BUFFER
    torch.place_state(buffer)
    return buffer


@function("torch.from_numpy", "torch.as_tensor", "torch.asarray")
def _from_array(torch: Torch, given: Arguments) -> Value:
    source = given.get(0)
    if torch.is_tensor_like(source):
        return torch.vm.each(source, lambda each: casts.to(torch, given.rest().after(each)))
    if isinstance(source, Unknown) and source.sort is Sort.ARRAY and len(given.values()) == 1:
        learnt = opaque(source)
        if learnt.tensor is None:
            owner = new_tensor()
            learnt.tensor = Tensor(owner.storage, History([]), hides=owner)
        return lineage.as_copy(torch, source, Tensor(learnt.tensor.storage, History([])))
    if isinstance(source, Unknown) and source.sort is not Sort.ANY:
        return lineage.as_copy(torch, source, new_tensor())
    return _from_data(torch, given) if isinstance(source, Items) else new_tensor()


def _initialise(label: str, torch: Torch, given: Arguments) -> Value:
    target = given.get(0, "tensor")
    tensors.write_without_grad(torch, target, label)
    return target


for _name in _INITIALISERS:
    function(f"torch.nn.init.{_name}_", f"torch.nn.init.{_name}")(partial(_initialise, f"{_name}_"))
function("torch.autograd.graph.increment_version")(partial(_initialise, "increment_version"))


@function("torch.broadcast_tensors")
def _broadcast(torch: Torch, given: Arguments) -> Value:
    def view(value: Value) -> Value:
        return views.view_of(torch, torch.as_tensor(value), Geometry(Strides.PERMUTED))

    return torch.vm.new_tuple(*[torch.vm.each(each, view) for each in given.positional])


@function("torch.is_tensor")
def _is_tensor(torch: Torch, given: Arguments) -> Value:
    cls = torch.modelled("torch.Tensor")
    return torch.vm.boolean(classes.is_instance(torch.vm, given.get(0), cls))


@function("torch.jit.isinstance")
def _is_instance(torch: Torch, given: Arguments) -> Value:
    """Of `List[Tensor]` and its like, it also asks about the items."""
    kind = given.get(1)
    if not isinstance(kind, Class):
        return untracked(Sort.PLAIN)
    return torch.vm.boolean(classes.is_instance(torch.vm, given.get(0), kind))


@function("torch.nn.utils.rnn.pad_sequence", "torch.nn.utils.rnn.pack_padded_sequence")
@function("torch.nn.utils.rnn.pack_sequence")
def _repack(torch: Torch, given: Arguments) -> Value:
    return torch.computed("pack", torch.operands(given.get(0)))


@function("torch.nn.utils.rnn.pad_packed_sequence")
def _unpack(torch: Torch, given: Arguments) -> Value:
    return torch.vm.new_tuple(_repack(torch, given), new_tensor(INT64))


@function("torch.jit.annotate")
def _annotated(torch: Torch, given: Arguments) -> Value:
    return given.get(1)


@function("torch.compile")
def _compiled(torch: Torch, given: Arguments) -> Value:
    """Compiled code keeps eager mode's rules about writes."""
    return given.get(0, "model", Unknown())


@function("torch.distributed.is_initialized", "torch.distributed.is_available")
def _environment(torch: Torch, given: Arguments) -> Value:
    return torch.vm.externals.setdefault("<environment>", number())


function("torch.is_floating_point")(tensors.is_float)
function("torch.compiler.is_compiling", "torch.compiler.is_exporting")(lambda torch, given: False)
function("torch.detach")(tensors.detach)
function("torch.numel")(lambda torch, given: number())
function("torch.Size")(lambda torch, given: Unknown("", Sort.PLAIN))
function("torch.jit.is_scripting", "torch.jit.is_tracing", "torch.onnx.is_in_onnx_export")(
    lambda torch, given: False
)
function("torch.nn.utils.clip_grad_norm_", "torch.nn.utils.clip_grad_norm")(
    lambda torch, given: new_tensor(DataType(is_float=True))
)
function("torch.save", "torch._assert", "torch.nn.utils.clip_grad_value_")(nothing)
function("torch.is_grad_enabled")(lambda torch, given: torch.vm.boolean(torch.graph.grad_enabled))
function("torch.is_autocast_enabled")(lambda torch, given: torch.vm.boolean(torch.autocast))
