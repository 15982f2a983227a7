"""The interpreter's `Library`: sends each question to the model that can answer it."""

import re
from functools import lru_cache

from ..autograd.tensors import Role, Storage, Tensor, WriteKind
from ..guards import FALSE, TRUE, Guard
from ..interpreter import classes, conditions, lookups
from ..interpreter.machine import Machine
from ..interpreter.values import (
    MISSING,
    Arguments,
    Choice,
    Class,
    Descriptor,
    Items,
    Native,
    Sort,
    Unknown,
    Value,
)
from .frameworks import catalogue, einops, vision
from .python import builtins, methods, stdlib
from .torch import (
    checkpoints,
    distributions,
    exporting,
    factories,
    foreach,
    indexing,
    kernels,
    layers,
    lineage,
    module_calls,
    module_containers,
    module_methods,
    module_paths,
    modules,
    op_table,
    operations,
    parametrizations,
    placement,
    tensors,
    transformer_layers,
    transforms,
    views,
)
from .torch.context import Torch, Unseen, opaque, tensor_in
from .torch.op_table.behaviour import Argument
from .torch.registry import CLASSES, FUNCTIONS, TENSOR_METHODS, UNKNOWN_METHODS, ClassModel
from .unseen import batches, naming, opaque_modules, unknown_methods

# Importing these is what registers their models.
MODELS = (
    checkpoints,
    einops,
    exporting,
    factories,
    kernels,
    module_calls,
    module_containers,
    module_methods,
    module_paths,
    parametrizations,
    transformer_layers,
    transforms,
    vision,
)

_UNSEEN = Unseen(
    opaque_modules.may_be_one,
    opaque_modules.state,
    opaque_modules.trains,
    opaque_modules.call,
    batches.spread,
)
_IMPLIED = {
    "torch": "torch", "th": "torch", "nn": "torch.nn", "F": "torch.nn.functional",
    "optim": "torch.optim", "autograd": "torch.autograd", "np": "numpy", "copy": "copy",
    "Variable": "torch.autograd.Variable", "tqdm": "tqdm.tqdm", "math": "math",
    "DDP": "torch.nn.parallel.DistributedDataParallel", "torchvision": "torchvision",
    "DistributedDataParallel": "torch.nn.parallel.DistributedDataParallel",
    "models": "torchvision.models", "rearrange": "einops.rearrange",
    "autocast": "torch.autocast", **catalogue.IMPLIED_IMPORTS,
}  # fmt: skip
_REPLACED = frozenset(
    {"torch", "numpy", "einops", "tqdm", "yaml", "easydict", "addict", *catalogue.PACKAGES}
)
_SYMBOLS = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "matmul": "@", "pow": "**", "mod": "%",
    "floordiv": "//", "and": "&", "or": "|", "xor": "^",
}  # fmt: skip
_RESULT_TYPES = frozenset({"Tensor", "Variable", "tuple", "list", "dict"})
_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}
# Arrays, lists, strings and data frames have methods of these names too.
_SHARED_METHODS = frozenset(
    (
        "add all any argmax argmin argsort clip cumsum diagonal diff dot equal flatten index item "
        "max mean median min mode new nonzero prod put ravel repeat reshape round select size sort "
        "split squeeze std sub sum swapaxes take tolist trace transpose type unique var where log "
        "abs eq ne lt gt le ge div mul pow gather scatter inverse norm dist cov corrcoef quantile "
        "dim numel stride resize_ set_ bool int long clone apply"
    ).split()
)


@lru_cache(maxsize=4096)
def _canonical(path: str) -> str:
    """`torch.nn.modules.conv.Conv2d` is `torch.nn.Conv2d`."""
    path = re.sub(r"^torch\.nn\.modules\.(?:[a-z_]+\.)?(?=_?[A-Z])", "torch.nn.", path)
    return re.sub(r"^torch\.(?:functional\.F|nn\.modules\.\w+\.F)\b", "torch.nn.functional", path)


class TorchLibrary:
    def __init__(self, vm: Machine) -> None:
        self._classes: dict[str, Class] = {}
        vm.library = self
        self.torch = Torch(vm, _UNSEEN)

    def builtin(self, name: str) -> Value:
        return builtins.named(self.torch.vm, name) if builtins.exists(name) else MISSING

    def builtin_member(self, owner: Value, name: str) -> Value:
        return methods.of_builtin(self.torch.vm, owner, name)

    def type_of(self, value: Value) -> Value:
        return builtins.type_of(self.torch.vm, value)

    def imported(self, path: str) -> Value:
        if (value := stdlib.imported(self.torch.vm, path)) is not MISSING:
            return value
        path, torch = _canonical(path), self.torch
        if path in catalogue.OBJECTS:
            return catalogue.OBJECTS[path](torch)
        owner, _, name = path.rpartition(".")
        if owner == "torch" and placement.SHORT_NAMES.get(name, name) != name:
            return lookups.external(torch.vm, f"torch.{placement.SHORT_NAMES[name]}")
        if run := FUNCTIONS.get(path) or foreach.model_of(path):
            return Native(run, torch, name, binds=False)
        if model := CLASSES.get(path) or _measured_class(path):
            is_seen = model.is_stand_in and path.partition(".")[0] in torch.vm.packages.followed
            return MISSING if is_seen else self._class(model)
        if path.startswith("torch.") and op_table.has_operation(path):
            call = operations.Call(path, name)
            return Native(lambda _, given: _run_function(torch, call, given), None, name, False)
        return MISSING

    def _class(self, model: ClassModel) -> Class:
        if model.name not in self._classes:
            torch = self.torch
            base = torch.modelled(model.base) if model.base else None
            cls = Class(model.name.rpartition(".")[2], [base, *base.ancestors] if base else [], {})
            cls.is_open = model.is_open or bool(
                base and base.is_open and model.base and "._" not in model.base
            )
            if model.is_stand_in:
                cls.packages = frozenset([model.name.partition(".")[0]])
            members = cls.namespace
            members.update(model.constants)
            members.update({name: Native(run, torch) for name, run in model.methods.items()})
            for kind, table in (
                ("property", model.properties),
                ("classmethod", model.class_methods),
            ):
                members.update(
                    {k: Descriptor(kind, Native(run, torch)) for k, run in table.items()}
                )
            self._classes[model.name] = cls
        return self._classes[model.name]

    def implied_import(self, name: str) -> str | None:
        return _IMPLIED.get(name)

    def replaces(self, package: str) -> bool:
        return package in _REPLACED

    def complete_class(self, cls: Class) -> None:
        torch = self.torch
        if not cls.inherits(torch.module_class):
            if base := catalogue.implied_base(torch, cls):
                cls.ancestors += [base, *base.ancestors]
            elif classes.has_member(cls, "forward") and not classes.has_member(cls, "backward"):
                cls.ancestors.append(torch.module_class)

    def attribute(self, owner: Value, name: str) -> Value:
        torch = self.torch
        if type(owner) is Tensor:
            return tensors.attribute(torch, owner, name)
        if type(owner) is Choice and all(torch.known_tensor(each) for _, each in owner.options):
            return tensors.shared_attribute(torch, owner, name)
        if not isinstance(owner, Unknown) or owner.sort is not Sort.ANY:
            return MISSING
        if name in tensors.GRAPH_PROPERTIES:
            _note_parameter(torch, owner)
            # Without a graph of its own, it may still need grad for reasons that we cannot see.
            is_answerable = name in ("data", "T", "mT") or torch.is_in_graph(owner)
            if is_answerable and (torch.is_tensor_like(owner) or owner.name in ("weight", "bias")):
                return tensors.attribute(torch, torch.as_tensor(owner), name)
        return tensors.plain_property(torch, owner, name)

    def set_attribute(self, owner: Value, name: str, value: Value) -> bool:
        is_tensors = isinstance(owner, Unknown) and name in ("requires_grad", "grad")
        tensor = self.torch.as_tensor(owner) if is_tensors else self.torch.known_tensor(owner)
        if tensor:
            tensors.set_attribute(self.torch, tensor, name, value)
        return tensor is not None

    def call_unknown(self, callee: Value, arguments: Arguments) -> Value:
        torch = self.torch
        if isinstance(callee, Unknown) and callee.is_attribute:
            owner, name = callee.parent, callee.name
            if isinstance(owner, Unknown) and owner.sort is Sort.ANY:
                given = arguments.after(owner)
                model = unknown_methods.of_framework(name, given) or UNKNOWN_METHODS.get(name)
                if model and (result := model(torch, given)) is not MISSING:
                    return result
                if tensors.is_method(name) and _takes_tensor_methods(torch, owner, name, arguments):
                    _note_parameter(torch, owner)
                    torch.as_tensor(owner)
                    return tensors.call_method(name, torch, given)
            elif type(owner) is Class and owner.name == "Tensor" and tensors.is_method(name):
                return tensors.call_method(name, torch, arguments)
        return opaque_modules.call(torch, callee, arguments)

    def operate(self, operator: str, operands: list[Value], in_place: bool = False) -> Value:
        torch, left, right = self.torch, operands[0], operands[-1]
        if in_place and self._write_array(left, WriteKind.AUGMENTED):
            return left
        is_left, is_right = torch.is_tensor_like(left), torch.is_tensor_like(right)
        if not (is_left or is_right) or any(isinstance(each, Items | str) for each in operands):
            return MISSING
        if operator in _MIRRORED and not any(_is_surely_tensor(torch, each) for each in operands):
            return MISSING
        if in_place and type(left) is Choice:
            return MISSING  # each option is written or replaced in its own way
        name = f"__{operator}__"
        if not is_left:
            mirrored = f"__{_MIRRORED[operator]}__" if operator in _MIRRORED else f"__r{operator}__"
            name, operands = mirrored, operands[::-1]
        elif in_place and operator != "matmul":
            name = f"__i{operator}__"
        symbol = _SYMBOLS.get(operator, operator) + "=" * (in_place and is_left)
        call = operations.Call(f"Tensor.{name}", symbol, WriteKind.AUGMENTED)
        return operations.run(torch, call, Arguments(operands))

    def number_from(self, value: Value) -> Value:
        return lineage.as_plain(self.torch, value, Unknown("", Sort.NUMBER))

    def _write_array(self, value: Value, kind: WriteKind) -> bool:
        """An array shares memory with a tensor after `from_numpy` or `numpy`."""
        is_array = isinstance(value, Unknown) and value.sort is Sort.ARRAY
        tensor = (
            value.model.tensor if is_array and isinstance(value, Unknown) and value.model else None
        )
        if tensor:
            self.torch.overwrite(tensor, kind, "array")
        return tensor is not None

    def _indexed(self, owner: Value, key: Value) -> Tensor | None:
        torch = self.torch
        tensor = torch.known_tensor(owner)
        if tensor is None and isinstance(owner, Unknown) and owner.sort is Sort.ANY:
            is_wanted = indexing.needs_a_tensor(torch, key) and not owner.path
            if is_wanted:
                _note_parameter(torch, owner)
            tensor = torch.shadow(owner) if is_wanted and torch.is_in_graph(owner) else None
        return None if isinstance(key, str) else tensor

    def item(self, owner: Value, key: Value) -> Value:
        tensor = self._indexed(owner, key)
        return indexing.read(self.torch, tensor, key) if tensor else MISSING

    def position(self, owner: Value, key: Value) -> Value:
        is_row = self.torch.known_tensor(owner) and indexing.may_be_position(key)
        return Unknown("", Sort.NUMBER) if is_row else key

    def set_item(self, owner: Value, key: Value, value: Value) -> bool:
        tensor = self._indexed(owner, key)
        if tensor:
            indexing.assign(self.torch, tensor, key, value)
        return tensor is not None or self._write_array(owner, WriteKind.INDEX)

    def rows(self, value: Value, count: int | None) -> Items | None:
        tensor = self.torch.known_tensor(value)
        return views.sibling_views(self.torch, tensor, "iteration", count) if tensor else None

    def is_instance(self, value: Value, cls: Class | Unknown) -> Guard | None:
        tensor = self.torch.known_tensor(value)
        if tensor is None and isinstance(value, Unknown) and cls.name in _RESULT_TYPES:
            provenance = self.torch.provenance_of(value)
            if (
                provenance and not provenance.is_input
            ):  # unseen code decides the form of its results
                guard: Guard = value.derived.setdefault(
                    ("is", cls.name), self.torch.guards.doubtful()
                )
                return guard
        if tensor is None:
            return None
        if cls.name == "Parameter":
            return conditions.known(modules.is_parameter(tensor))
        return TRUE if cls.name in ("Tensor", "Variable", "object") else FALSE

    def is_in_graph(self, value: Value) -> bool:
        return self.torch.is_in_graph(value)

    def is_recording(self) -> bool:
        return self.torch.graph.is_recording

    def has_trained_since(self, time: int) -> bool:
        return any(each.moment.time > time for each in self.torch.graph.backwards[-1:])

    def awaits_backward(self) -> bool:
        return self.torch.graph.awaits_backward

    def another_like(self, value: Value) -> Value:
        torch = self.torch
        if isinstance(value, Items):
            return Items(
                [self.another_like(each) for each in value.items],
                value.kind,
                length=value.length,
                cls=value.cls,
            )
        if not torch.is_tensor_like(value) or (type(value) is Tensor and value.is_view):
            return value
        return torch.computed("", torch.operands(value))

    def blur(self, options: Choice, where: Guard) -> Value:
        torch, guards, result = self.torch, self.torch.guards, Unknown()
        tensors = [
            (guards.within(guard, where), tensor)
            for guard, option in options.options
            if (tensor := tensor_in(option))
        ]
        torch.graph.note_unseen_use([each for _, each in tensors], "a value of too many options")
        # Being one of them is no op, so its gradient reaches them whatever the mode.
        with_grad, torch.graph.grad_enabled = torch.graph.grad_enabled, TRUE
        if len(tensors) == len(options.options):
            opaque(result).tensor = joined = torch.computed("one of several ops", tensors)
            joined.storage.is_tensor = all(t.storage.is_tensor for _, t in tensors)
        torch.graph.grad_enabled = with_grad
        return result

    def copy(self, value: Value) -> Value:
        if type(value) is Tensor:
            return tensors.copy(self.torch, value)
        is_object = isinstance(value, Unknown) and value.sort is Sort.ANY and not value.path
        if is_object and isinstance(value, Unknown) and (value.model or not value.derived):
            return Unknown()
        return value


def _measured_class(path: str) -> ClassModel | None:
    if path.startswith(f"{distributions.PACKAGE}."):
        return distributions.class_model_of(path)
    return layers.class_model(path) if path.rpartition(".")[0] == "torch.nn" else None


def _run_function(torch: Torch, call: operations.Call, given: Arguments) -> Value:
    inplace = given.keywords.get("inplace")
    if isinstance(inplace, Choice) and inplace.default is not MISSING:
        given = Arguments(given.positional, {**given.keywords, "inplace": inplace.default})
    return operations.run(torch, call, given)


def _is_surely_tensor(torch: Torch, value: Value) -> bool:
    if isinstance(value, Choice):
        return any(_is_surely_tensor(torch, option) for _, option in value.options)
    if isinstance(value, Unknown) and torch.is_in_graph(value):
        tensor = torch.shadow(value)
        return tensor.storage.is_tensor or torch.guards.granted(tensor.history.needs_grad) == TRUE
    return torch.known_tensor(value) is not None


def _takes_tensor_methods(torch: Torch, owner: Unknown, name: str, given: Arguments) -> bool:
    if any(isinstance(each, str) for each in given.positional) and name in ("split", "log"):
        return False
    is_result = torch.is_tensor_like(owner) or bool(owner.notes)
    if not is_result and torch.is_tensor_like(given.get(0)) and name not in TENSOR_METHODS:
        found = op_table.behaviour(f"Tensor.{name}", (Argument.TENSOR, Argument.TENSOR), ())
        if (
            found
            and found.tensors == (0,)
            and op_table.has_operation(f"torch.nn.functional.{name}")
        ):
            return False  # a layer, as in `resnet.relu(x)`
    return name not in _SHARED_METHODS or is_result or "dim" in given.keywords


def _note_parameter(torch: Torch, value: Unknown) -> None:
    """The `weight` or `bias` of an unseen object, once used as a tensor, is a layer's parameter."""
    layer = value.parent
    if not (value.is_attribute and value.name in ("weight", "bias") and isinstance(layer, Unknown)):
        return
    learnt = opaque(value)
    if (
        learnt.tensor is None
        and not torch.known_tensor(layer)
        and not naming.is_settings(layer.name)
    ):
        learnt.tensor = torch.leaf(Storage(role=Role.PARAMETER, name=value.name), TRUE)
