"""Models that transformers loads from a checkpoint.

A model's class is run from its source. Its config is seen only if the project holds or saves it.
"""

from functools import partial

from ....index.reading import facts
from ....interpreter import attributes, calls, classes, conditions, lookups, tables
from ....interpreter.values import (
    MISSING,
    Arguments,
    Class,
    Instance,
    Sort,
    Table,
    Unknown,
    Value,
    untracked,
)
from ...torch import modules
from ...torch.context import Torch
from ...torch.registry import class_model, first_argument, function, nothing
from .. import training
from . import checkpoints, families

# Stands for the base class until its source is in view.
_PRETRAINED = class_model(
    "transformers.PreTrainedModel",
    "transformers.modeling_utils.PreTrainedModel",
    base="torch.nn.Module",
    is_open=True,
)
_PRETRAINED.is_stand_in = True
_PRETRAINED.method("post_init", "init_weights", "tie_weights")(nothing)

# This only rewrites docstrings, and generating text makes no graph.
function("transformers.models.auto.auto_factory.auto_class_update")(first_argument)
function("transformers.*.from_model_config", "transformers.*.generate")(
    lambda torch, given: untracked()
)
function("transformers.*.save_pretrained")(checkpoints.save)
function("transformers.*.push_to_hub")(nothing)

_QUANTISING = ("quantization_config", "load_in_4bit", "load_in_8bit")


@_PRETRAINED.method("__init__")
def _keep_config(torch: Torch, given: Arguments) -> None:
    modules.receiver(given).attributes["config"] = given.get(1, "config", Unknown("config"))


@function("transformers.*.resize_token_embeddings")
def _resize(torch: Torch, given: Arguments) -> Value:
    return training.send(torch, given.get(0), "get_input_embeddings")


@_PRETRAINED.class_method("from_pretrained")
@function("transformers.*.from_pretrained")
def _from_pretrained(torch: Torch, given: Arguments) -> Value:
    vm, cls, config = torch.vm, given.get(0), given.get(None, "config")
    if not isinstance(cls, Class):
        return untracked()
    if classes.has_member(cls, "_model_mapping"):
        config = _config(torch, MISSING, given) if config is None else config
        model = families.member(torch, cls, config)
    elif cls.inherits(torch.module_class):
        if config is None:
            config = _config(torch, classes.find(vm, cls, "config_class"), given)
        is_open = not vm.packages.followed
        model = calls.call(vm, cls, Arguments([config, *given.positional[2:]], is_open=is_open))
    elif classes.has_member(cls, "model_type"):
        return _config(torch, cls, given)
    elif classes.has_member(cls, "for_model"):
        return _config(torch, MISSING, given)
    else:
        return untracked()  # a tokenizer
    for name in _QUANTISING:
        mark = partial(attributes.assign, vm, model, "is_loaded_in_4bit", True)
        vm.under(conditions.truth(vm, given.get(None, name)), mark)
    return checkpoints.loaded(torch, model, given)


def give_config(torch: Torch, cls: Class, arguments: Arguments) -> None:
    """A model that is run alone gets a config of its class, whose options may be anything."""
    vm = torch.vm
    if vm.packages.followed and isinstance(arguments.get(0), Unknown):
        kind = classes.find(vm, cls, "config_class")
        if isinstance(kind, Class) and isinstance(config := calls.call_with(vm, kind), Instance):
            _forget_options(config, set(), is_determined=False)
            arguments.positional[0] = config


def _config(torch: Torch, cls: Value, given: Arguments) -> Value:
    """That of a checkpoint, with the options that the call overrides. Its class may be unknown."""
    vm, saved = torch.vm, checkpoints.config_of(torch, given)
    if not vm.packages.followed:
        return untracked()
    if saved is not None and not isinstance(cls, Class):
        cls = _config_class(torch, saved.get("model_type"))
    if not isinstance(cls, Class):
        return untracked()
    config = calls.call(vm, cls, Arguments([], {**(saved or {}), **given.keywords}))
    if saved is None and isinstance(config, Instance):
        _forget_options(config, set(given.keywords))
    return config


def _config_class(torch: Torch, model_type: Value) -> Value:
    vm = torch.vm
    auto = lookups.import_module(vm, vm.frame.scope.module, "transformers.models.auto", 0)
    names = attributes.get(
        vm, attributes.get(vm, auto, "configuration_auto"), "CONFIG_MAPPING_NAMES"
    )
    name = tables.entry(vm, names, model_type) if isinstance(names, Table) else MISSING
    return families.exported(torch, name) if isinstance(name, str) else MISSING


def _forget_options(config: Instance, kept: set[str], is_determined: bool = True) -> None:
    """Its sizes bear on nothing here, and what all configs share is seldom saved with one."""
    base = [
        each for each in config.cls.ancestors if "from_dict" in {*each.pending, *each.namespace}
    ]
    shared = {name for each in base[-1:] if each.at for name in facts(each.at.unit).assigned}
    shared.update(*[each.fields for each in base[-1:]])
    for name, value in config.attributes.items():
        if isinstance(value, Instance) and classes.has_member(value.cls, "model_type"):
            _forget_options(value, set(), is_determined)
        elif name in kept or name in shared or name.startswith("_"):
            continue
        elif isinstance(value, bool | str | float):
            option = Unknown(name, Sort.NUMBER if isinstance(value, float) else Sort.PLAIN)
            option.is_given, option.is_untracked = True, is_determined
            config.attributes[name] = option
