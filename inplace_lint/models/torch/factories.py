"""Functions that make tensors, initialise them, or pass them on unchanged."""

from functools import partial

from ...autograd.tensors import History, Role, Storage, Tensor, new_tensor
from ...guards import Guard
from ...interpreter import classes, conditions
from ...interpreter.values import Arguments, Items, Sort, Unknown, Value, number
from . import tensors
from .context import Torch, opaque
from .registry import class_model, first_argument, function, nothing, tensor_method

_FLOAT_MAKERS = ("zeros ones empty rand randn eye linspace logspace normal empty_strided").split()
_OTHER_MAKERS = ("full arange scalar_tensor zeros_like ones_like empty_like full_like").split()
_INITIALISERS = (
    "uniform normal trunc_normal constant ones zeros eye dirac xavier_uniform xavier_normal "
    "kaiming_uniform kaiming_normal orthogonal sparse"
).split()


def _is_wanted(torch: Torch, requires_grad: Value) -> Guard:
    is_unsure = isinstance(requires_grad, Unknown)
    return torch.guards.doubtful() if is_unsure else conditions.truth(torch.vm, requires_grad)


def _make(is_float: bool | None, torch: Torch, given: Arguments) -> Value:
    if wanted := _is_wanted(torch, given.get(None, "requires_grad")):
        return torch.leaf(Storage(), wanted)
    return new_tensor(None if "dtype" in given.keywords else is_float)


def _make_from_data(is_float: bool | None, torch: Torch, given: Arguments) -> Value:
    tensor, data = _make(is_float, torch, given), given.get(0, "data")
    if isinstance(tensor, Tensor) and isinstance(data, Items):
        is_nested = any(
            isinstance(each, Items) or torch.is_tensor_like(each) for each in data.items
        )
        tensor.rank = None if is_nested else 1
    return tensor


def _in_torch(*names: str) -> list[str]:
    return [f"torch.{name}" for name in names]


function(*_in_torch(*_FLOAT_MAKERS, "rand_like", "randn_like"))(partial(_make, True))
function(*_in_torch(*_OTHER_MAKERS))(partial(_make, None))
function("torch.tensor")(partial(_make_from_data, None))
function(*_in_torch("randint", "randperm", "randint_like"))(partial(_make, False))
tensor_method("new", "new_zeros", "new_ones", "new_empty", "new_full", "new_tensor")(
    partial(_make, None)
)
for _kind in ("Float Double Half Long Int Byte Bool").split():
    function(f"torch.{_kind}Tensor", f"torch.cuda.{_kind}Tensor")(
        partial(_make_from_data, _kind in ("Float", "Double", "Half"))
    )

class_model("torch.Tensor", "torch.tensor.Tensor", is_open=True).method("<make>")(
    partial(_make, True)
)


@class_model("torch.autograd.Variable", "torch.autograd.variable.Variable").method("<make>")
def _variable(torch: Torch, given: Arguments) -> Value:
    def wrap(value: Value) -> Value:
        tensor = torch.as_tensor(value).detached()
        wanted = conditions.truth(torch.vm, given.get(2, "requires_grad"))
        torch.graph.set_requires_grad(tensor, wanted)
        return tensor

    return torch.vm.each(given.get(1, "data"), wrap)


@class_model("torch.nn.Parameter", "torch.nn.parameter.Parameter").method("<make>")
def _parameter(torch: Torch, given: Arguments) -> Value:
    source = given.get(1, "data")
    # `.data` has a version counter of its own.
    is_shared = type(source) is Tensor and source.hides is None
    storage = source.storage if is_shared and type(source) is Tensor else Storage()
    storage.role, storage.is_tensor = Role.PARAMETER, True
    return torch.leaf(storage, _is_wanted(torch, given.get(2, "requires_grad", True)))


@function("torch.nn.Buffer", "torch.nn.parameter.Buffer")
def _buffer(torch: Torch, given: Arguments) -> Value:
    buffer = torch.as_tensor(given.get(0, "data")).detached()
    buffer.storage.role = Role.BUFFER
    return buffer


@function("torch.from_numpy", "torch.as_tensor", "torch.asarray")
def _from_array(torch: Torch, given: Arguments) -> Value:
    source = given.get(0)
    if torch.is_tensor_like(source):
        return tensors.call_method("to", torch, given)
    if isinstance(source, Unknown) and source.sort is Sort.ARRAY and len(given.values()) == 1:
        learnt = opaque(source)
        if learnt.tensor is None:
            owner = new_tensor()
            learnt.tensor = Tensor(owner.storage, History([]), hides=owner)
        return Tensor(learnt.tensor.storage, History([]))
    return new_tensor()


def _initialise(label: str, torch: Torch, given: Arguments) -> Value:
    target = given.get(0, "tensor")
    tensors.write_without_grad(torch, target, label)
    return target


for _name in _INITIALISERS:
    function(f"torch.nn.init.{_name}_", f"torch.nn.init.{_name}")(partial(_initialise, f"{_name}_"))
for _name in ("add", "sub", "mul", "div", "lerp", "copy", "addcmul", "addcdiv"):
    function(f"torch._foreach_{_name}_")(partial(_initialise, f"_foreach_{_name}_"))


@function("torch.is_tensor")
def _is_tensor(torch: Torch, given: Arguments) -> Value:
    cls = torch.modelled("torch.Tensor")
    return torch.vm.boolean(classes.is_instance(torch.vm, given.get(0), cls))


@function("torch.nn.utils.rnn.pad_sequence", "torch.nn.utils.rnn.pack_padded_sequence")
@function("torch.nn.utils.rnn.pack_sequence")
def _repack(torch: Torch, given: Arguments) -> Value:
    return torch.computed("pack", torch.operands(given.get(0)))


@function("torch.nn.utils.rnn.pad_packed_sequence")
def _unpack(torch: Torch, given: Arguments) -> Value:
    return torch.vm.new_tuple(_repack(torch, given), new_tensor(False))


@function("torch.jit.annotate")
def _annotated(torch: Torch, given: Arguments) -> Value:
    return given.get(1)


@function("torch.compile", "torch.jit.script", "torch.jit.trace")
def _compiled(torch: Torch, given: Arguments) -> Value:
    """Compiled code keeps eager mode's rules about writes."""
    return given.get(0, "model", Unknown())


@function("torch.cuda.is_available", "torch.distributed.is_initialized")
@function("torch.distributed.is_available")
def _environment(torch: Torch, given: Arguments) -> Value:
    return torch.vm.externals.setdefault("<environment>", number())


function("torch.detach")(tensors.detach)
function("torch.numel")(lambda torch, given: number())
function("torch.Size", "torch.device")(lambda torch, given: Unknown("", Sort.PLAIN))
function("torch.jit.is_scripting", "torch.jit.is_tracing", "torch.onnx.is_in_onnx_export")(
    lambda torch, given: False
)
function("torch.nn.utils.weight_norm", "torch.nn.utils.parametrizations.weight_norm")(
    first_argument
)
function("torch.nn.utils.spectral_norm", "torch.nn.utils.parametrizations.spectral_norm")(
    first_argument
)
function("torch.nn.utils.clip_grad_norm_", "torch.nn.utils.clip_grad_norm")(partial(_make, True))
function("torch.save", "torch._assert", "torch.nn.utils.clip_grad_value_")(nothing)
function("torch.is_grad_enabled")(lambda torch, given: torch.vm.boolean(torch.graph.grad_enabled))
function("torch.is_autocast_enabled")(lambda torch, given: torch.vm.boolean(torch.autocast))
