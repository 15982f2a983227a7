"""transformers' `Auto` classes, each of which stands for a family of models."""

from functools import partial

from ....autograd.tensors import Tensor
from ....guards import TRUE
from ....interpreter import attributes, calls, classes, lookups, tables
from ....interpreter.values import (
    MISSING,
    Arguments,
    Class,
    Instance,
    Native,
    Table,
    Unknown,
    Value,
    contents_of,
    untracked,
)
from ...torch import modules
from ...torch.context import Torch, opaque
from ...torch.registry import Model, function

_EMBEDDING, _BODY = "input embeddings", "other layers"
# How the members of a family name their input embeddings, and the parts that hold them.
EMBEDDING_NAMES = ("embed_tokens", "wte", "word_embeddings")
_HOLDER_NAMES = ("model", "transformer", "language_model")


@function("transformers.models.auto.auto_factory._BaseAutoModelClass.from_config")
def _from_config(torch: Torch, given: Arguments) -> Value:
    cls = given.get(0)
    return member(torch, cls, given.get(1, "config")) if type(cls) is Class else Unknown()


@function("transformers.models.auto.auto_factory._BaseAutoModelClass.register")
def _register(torch: Torch, given: Arguments) -> None:
    family, config = given.get(0), given.get(1, "config_class")
    if isinstance(family, Class) and isinstance(config, Class):
        config.namespace[f"<{family.name}>"] = given.get(2, "model_class")


def member(torch: Torch, family: Class, config: Value) -> Value:
    """An `Auto` class looks its model up by the config's type, in a table of names."""
    vm = torch.vm
    name: Value = MISSING
    if isinstance(config, Instance):
        if registered := config.cls.namespace.get(f"<{family.name}>"):
            return calls.call_with(vm, registered, config)
        mapping = classes.find(vm, family, "_model_mapping")
        if isinstance(names := contents_of(attributes.get(vm, mapping, "_model_mapping")), Table):
            name = tables.entry(vm, names, attributes.get(vm, config, "model_type"))
    if not isinstance(name, str):
        return _any_member(torch, family, config)
    return calls.call_with(vm, exported(torch, name), config)


def exported(torch: Torch, name: str) -> Value:
    package = lookups.import_module(torch.vm, torch.vm.frame.scope.module, "transformers", 0)
    return attributes.get(torch.vm, package, name)


def _any_member(torch: Torch, family: Class, config: Value) -> Value:
    """What the models of a family have in common: an embedding, then layers that we cannot see."""
    vm, base = torch.vm, exported(torch, "PreTrainedModel")
    if not isinstance(base, Class):
        return untracked()
    cls = Class(family.name, [base, *base.ancestors], {"supports_gradient_checkpointing": True})
    cls.namespace.update({name: Native(run, torch) for name, run in _MEMBER.items()})
    body = Unknown("model")
    opaque(body).is_module, opaque(body).trains = True, TRUE
    embedding = calls.call_with(vm, torch.modelled("torch.nn.Embedding"))
    held = {_EMBEDDING: embedding, _BODY: body, "config": config}
    return Instance(cls, vm.guard, {**held, "gradient_checkpointing": False})


def _part(name: str, torch: Torch, given: Arguments) -> Value:
    return modules.receiver(given).attributes.get(name, Unknown())


def _forward(torch: Torch, given: Arguments) -> Value:
    first, arguments = given.get(1), given.rest()
    tokens = given.get(None, "input_ids", first if _are_tokens(first) else None)
    if tokens is not None:
        embedded = calls.call_with(torch.vm, _part(_EMBEDDING, torch, given), tokens)
        arguments = arguments.after(embedded)
    return calls.call(torch.vm, _part(_BODY, torch, given), arguments)


def _are_tokens(value: Value) -> bool:
    if isinstance(value, Unknown):
        return value.name.endswith("ids")
    return type(value) is Tensor and value.dtype.is_float is False


def _other_part(torch: Torch, given: Arguments) -> Value:
    name = str(given.get(1))
    if name in _HOLDER_NAMES:
        return given.get(0)
    if name in EMBEDDING_NAMES:
        return _part(_EMBEDDING, torch, given)
    if name.startswith("_"):  # the base class probes for state that nothing has set
        torch.vm.fail_lookup()
    return attributes.get(torch.vm, _part(_BODY, torch, given), name)


_MEMBER: dict[str, Model] = {
    "forward": _forward,
    "get_input_embeddings": partial(_part, _EMBEDDING),
    "__getattr__": _other_part,
}
