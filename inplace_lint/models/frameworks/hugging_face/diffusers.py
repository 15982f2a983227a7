"""Models and pipelines that diffusers loads from a checkpoint."""

from functools import partial

from ....interpreter import attributes, calls, classes, lookups
from ....interpreter.values import (
    Arguments,
    Class,
    Descriptor,
    Function,
    Instance,
    Native,
    Value,
    untracked,
)
from ...python import introspection
from ...torch.context import Torch
from ...torch.registry import function, nothing
from . import checkpoints

function("diffusers.*.save_pretrained")(checkpoints.save)
function("diffusers.*.push_to_hub", "diffusers.*.enable_xformers_memory_efficient_attention")(
    nothing
)


@function("diffusers.*.from_pretrained")
def _from_pretrained(torch: Torch, given: Arguments) -> Value:
    """A model's config is its constructor's arguments, and a pipeline's are its models."""
    cls = given.get(0)
    constructor = introspection.unwrapped(torch.vm, cls)[0]
    if not isinstance(cls, Class) or constructor is None:
        return untracked()
    if cls.inherits(torch.module_class):
        return _model(torch, cls, constructor, given)
    if classes.has_member(cls, "register_modules"):
        return _pipeline(torch, cls, constructor, given)
    return untracked()  # a scheduler, whose formulas its config picks


def _model(torch: Torch, cls: Class, constructor: Function, given: Arguments) -> Value:
    """An unseen config is taken to keep the defaults: trying each block both ways is too costly."""
    known, node = (
        {**(checkpoints.config_of(torch, given) or {}), **given.keywords},
        constructor.node,
    )
    options = {
        each.name: known.get(each.name, untracked())
        for each in node.positional[1:] + node.keyword_only
        if each.name in known or each.default is None
    }
    return checkpoints.loaded(torch, calls.call(torch.vm, cls, Arguments([], options)), given)


def _pipeline(torch: Torch, cls: Class, constructor: Function, given: Arguments) -> Value:
    """Each of its models is built when it is first used."""
    vm, node = torch.vm, constructor.node

    def load(annotation: str, torch: Torch, _: Arguments) -> Value:
        part = lookups.module_member(vm, constructor.scope.module, annotation)
        if not (isinstance(part, Class) and classes.has_member(part, "from_pretrained")):
            return untracked()
        dtypes = {k: v for k, v in given.keywords.items() if k in ("dtype", "torch_dtype")}
        return calls.call(vm, attributes.get(vm, part, "from_pretrained"), Arguments([], dtypes))

    members: dict[str, Value] = {
        each.name: Descriptor("cached_property", Native(partial(load, each.annotation), torch))
        for each in node.positional[1:] + node.keyword_only
    }
    passed = {name: value for name, value in given.keywords.items() if name in members}
    members["to"] = Native(lambda _, moved: moved.get(0), None)
    return Instance(Class(cls.name, [cls, *cls.ancestors], members, is_open=True), vm.guard, passed)
