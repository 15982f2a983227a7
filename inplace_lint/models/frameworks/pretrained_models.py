"""Models that transformers and diffusers load from a checkpoint.

A model's class is run from its source. Its weights and its config on the hub cannot be seen.
"""

from functools import partial

from ...autograd.tensors import Tensor
from ...guards import TRUE
from ...index.reading import facts
from ...interpreter import attributes, calls, classes, scopes, tables
from ...interpreter.values import (
    MISSING,
    Arguments,
    Class,
    Descriptor,
    Instance,
    Native,
    Sort,
    Table,
    Unknown,
    Value,
    contents_of,
    untracked,
)
from ...syntax import nodes
from ..python import introspection
from ..torch import modules
from ..torch.context import Torch, opaque
from ..torch.registry import Model, class_model, first_argument, function, nothing

# Stands for the base class until its source is in view.
_PRETRAINED = class_model(
    "transformers.PreTrainedModel",
    "transformers.modeling_utils.PreTrainedModel",
    base="torch.nn.Module",
    is_open=True,
)
_PRETRAINED.is_stand_in = True
_PRETRAINED.method("post_init", "init_weights", "tie_weights")(nothing)

# The first only rewrites docstrings, and the second bears only on generating text.
function("transformers.models.auto.auto_factory.auto_class_update")(first_argument)
function("transformers.*.from_model_config")(lambda torch, given: untracked())

_QUANTISING = ("quantization_config", "load_in_4bit", "load_in_8bit")
_EMBEDDING, _BODY = "input embeddings", "other layers"


@_PRETRAINED.method("__init__")
def _keep_config(torch: Torch, given: Arguments) -> None:
    modules.receiver(given).attributes["config"] = given.get(1, "config", Unknown("config"))


@_PRETRAINED.class_method("from_pretrained")
@function("transformers.*.from_pretrained")
def _from_pretrained(torch: Torch, given: Arguments) -> Value:
    vm, cls, config = torch.vm, given.get(0), given.get(None, "config")
    if not isinstance(cls, Class):
        return untracked()
    if classes.has_member(cls, "_model_mapping"):
        model = _picked_by_config(torch, cls, config)
    elif cls.inherits(torch.module_class):
        if config is None:
            config = _unseen_config(torch, classes.find(vm, cls, "config_class"), given.keywords)
        is_open = not vm.packages.followed
        model = calls.call(vm, cls, Arguments([config, *given.positional[2:]], is_open=is_open))
    elif classes.has_member(cls, "model_type"):
        return _unseen_config(torch, cls, given.keywords)
    else:
        return untracked()  # a tokenizer, or the config of some model
    if any(given.get(None, name) for name in _QUANTISING):
        attributes.assign(vm, model, "is_loaded_in_4bit", True)
    classes.call_method(vm, model, "eval")
    return model


def _unseen_config(torch: Torch, cls: Value, overrides: dict[str, Value]) -> Value:
    if not isinstance(cls, Class) or not torch.vm.packages.followed:
        return Unknown("config")
    config = calls.call(torch.vm, cls, Arguments([], dict(overrides)))
    if isinstance(config, Instance):
        _forget_options(config, set(overrides))
    return config


def _forget_options(config: Instance, kept: set[str]) -> None:
    """Its sizes bear on nothing here, and what all configs share is seldom saved with one."""
    base = [
        each for each in config.cls.ancestors if "from_dict" in {*each.pending, *each.namespace}
    ]
    shared = {name for each in base[-1:] if each.at for name in facts(each.at.unit).assigned}
    shared.update(*[each.fields for each in base[-1:]])
    for name, value in config.attributes.items():
        if isinstance(value, Instance) and classes.has_member(value.cls, "model_type"):
            _forget_options(value, set())
        elif name not in kept and name not in shared and not name.startswith("_"):
            config.attributes[name] = _unless_size(name, value)


def _unless_size(name: str, default: Value) -> Value:
    if not isinstance(default, bool | str | float):
        return default
    option = untracked(Sort.NUMBER if isinstance(default, float) else Sort.PLAIN)
    option.name = name
    return option


@function("transformers.models.auto.auto_factory._BaseAutoModelClass.from_config")
def _from_config(torch: Torch, given: Arguments) -> Value:
    cls = given.get(0)
    return (
        _picked_by_config(torch, cls, given.get(1, "config")) if type(cls) is Class else Unknown()
    )


def _picked_by_config(torch: Torch, family: Class, config: Value) -> Value:
    """An `Auto` class looks its model up by the config's type, in a table of names."""
    vm = torch.vm
    name: Value = MISSING
    if isinstance(config, Instance):
        names = contents_of(
            attributes.get(vm, classes.find(vm, family, "_model_mapping"), "_model_mapping")
        )
        if isinstance(names, Table):
            name = tables.entry(vm, names, attributes.get(vm, config, "model_type"))
    if not isinstance(name, str):
        return _any_member(torch, family, config)
    return calls.call_with(vm, _exported(torch, name), config)


def _exported(torch: Torch, name: str) -> Value:
    package = scopes.import_module(torch.vm, torch.vm.frame.scope.module, "transformers", 0)
    return attributes.get(torch.vm, package, name)


def _any_member(torch: Torch, family: Class, config: Value) -> Value:
    """What the models of a family have in common: an embedding, then layers that we cannot see."""
    vm, base = torch.vm, _exported(torch, "PreTrainedModel")
    if not isinstance(base, Class):
        return untracked()
    cls = Class(family.name, [base, *base.ancestors], {}, is_open=True)
    cls.namespace.update({name: Native(run, torch) for name, run in _MEMBER.items()})
    body = Unknown("model")
    opaque(body).is_module, opaque(body).trains = True, TRUE
    embedding = calls.call_with(vm, torch.modelled("torch.nn.Embedding"))
    config = Unknown("config") if config is None else config
    held = {_EMBEDDING: embedding, _BODY: body, "config": config}
    return Instance(cls, vm.guard, {**held, "gradient_checkpointing": False})


def _part(name: str, torch: Torch, given: Arguments) -> Value:
    return modules.receiver(given).attributes.get(name, Unknown())


def _forward_member(torch: Torch, given: Arguments) -> Value:
    first, arguments = given.get(1), given.rest()
    are_tokens = type(first) is Tensor and first.dtype.is_float is False
    tokens = given.get(None, "input_ids", first if are_tokens else None)
    if tokens is not None:
        embedded = calls.call_with(torch.vm, _part(_EMBEDDING, torch, given), tokens)
        arguments = arguments.after(embedded)
    return calls.call(torch.vm, _part(_BODY, torch, given), arguments)


def _part_of_member(torch: Torch, given: Arguments) -> Value:
    return attributes.get(torch.vm, _part(_BODY, torch, given), str(given.get(1)))


_MEMBER: dict[str, Model] = {
    "forward": _forward_member,
    "get_input_embeddings": partial(_part, _EMBEDDING),
    "__getattr__": _part_of_member,
    "resize_token_embeddings": partial(_part, _EMBEDDING),
}


@function("diffusers.*.from_pretrained")
def _load_diffusers(torch: Torch, given: Arguments) -> Value:
    """A model's config is its constructor's arguments, and a pipeline's are its models."""
    vm, cls = torch.vm, given.get(0)
    constructor = introspection.unwrapped(vm, cls)[0]
    if not isinstance(cls, Class) or constructor is None:
        return untracked()
    parameters = constructor.node.positional[1:] + constructor.node.keyword_only
    if cls.inherits(torch.module_class):
        options = {each.name: _unseen_option(each, given) for each in parameters}
        passed = {name: value for name, value in options.items() if value is not MISSING}
        model = calls.call(vm, cls, Arguments([], passed))
        classes.call_method(vm, model, "eval")
        return model
    if not classes.has_member(cls, "register_modules"):
        return untracked()  # a scheduler, whose formulas its config picks
    pipeline = Instance(cls, vm.guard)

    def load(annotation: str, torch: Torch, given: Arguments) -> Value:
        part = scopes.module_member(vm, constructor.scope.module, annotation)
        is_model = isinstance(part, Class) and classes.has_member(part, "from_pretrained")
        return (
            calls.call_with(vm, attributes.get(vm, part, "from_pretrained"))
            if is_model
            else untracked()
        )

    # Each model is built when it is first used.
    members: dict[str, Value] = {
        each.name: Descriptor("cached_property", Native(partial(load, each.annotation), torch))
        for each in parameters
    }
    pipeline.cls = Class(cls.name, [cls, *cls.ancestors], members, is_open=True)
    pipeline.attributes.update({k: v for k, v in given.keywords.items() if k in members})
    return pipeline


def _unseen_option(parameter: nodes.Parameter, given: Arguments) -> Value:
    default = parameter.default
    if parameter.name in given.keywords:
        return given.keywords[parameter.name]
    if default is None:
        return untracked()
    return (
        _unless_size(parameter.name, default.value) if type(default) is nodes.Constant else MISSING
    )
