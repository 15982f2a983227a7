"""The list of frameworks, and the questions that the rest of the analysis asks of them all."""

from collections.abc import Iterable
from operator import itemgetter

from ...interpreter import classes
from ...interpreter.values import Arguments, Class, Function, Instance
from ..torch.context import Torch
from . import (
    accelerate,
    apex,
    fabric,
    hugging_face,
    hydra,
    lightning,
    lightning_cli,
    mmengine,
    omegaconf,
    yacs,
)
from .interface import Framework, Loop

FRAMEWORKS: tuple[Framework, ...] = (
    accelerate.FRAMEWORK,
    apex.FRAMEWORK,
    fabric.FRAMEWORK,
    hugging_face.FRAMEWORK,
    hydra.FRAMEWORK,
    lightning.FRAMEWORK,
    lightning_cli.FRAMEWORK,
    mmengine.FRAMEWORK,
    omegaconf.FRAMEWORK,
    yacs.FRAMEWORK,
)

_LOOPS = [loop for each in FRAMEWORKS for loop in each.loops]

STEPS = frozenset(name for loop in _LOOPS for name in loop.steps)
HOOKS = frozenset(name for loop in _LOOPS for name in loop.hooks)
STARTS = frozenset(name for each in FRAMEWORKS for name in each.starts)
BUILDERS = frozenset(name for each in FRAMEWORKS for name in each.builders)
PACKAGES = frozenset(name for each in FRAMEWORKS for name in each.packages)
OBJECTS = {path: make for each in FRAMEWORKS for path, make in each.objects.items()}
IMPLIED_IMPORTS = {name: path for each in FRAMEWORKS for name, path in each.implied_imports.items()}
NAMED_OBJECTS = {word: model for each in FRAMEWORKS for word, model in each.named_objects.items()}


def starts_a_loop(called: Iterable[str]) -> bool:
    """Whether one of these may, as a framework's `fit` or a project's `train_pipeline` does."""
    return any(name in STARTS or "train" in name.split("_") for name in called)


def builds_trainer(callee: str) -> bool:
    """By its full name. A program that calls one need not import torch."""
    package, name = callee.partition(".")[0], callee.rpartition(".")[2]
    return name in BUILDERS and any(loop.base.name.startswith(f"{package}.") for loop in _LOOPS)


def loop_for(torch: Torch, cls: Class) -> Loop | None:
    """The loop whose body a class defines, if a framework trains it."""
    for loop in _LOOPS:
        if _defines_step(cls, loop) and cls.inherits(torch.modelled(loop.base.name)):
            return loop
    return None


def complete_arguments(torch: Torch, cls: Class, arguments: Arguments) -> None:
    for each in FRAMEWORKS:
        if each.complete_arguments:
            each.complete_arguments(torch, cls, arguments)


def complete_object(torch: Torch, made: Instance) -> None:
    for each in FRAMEWORKS:
        if each.complete_object:
            each.complete_object(torch, made)


def _defines_step(cls: Class, loop: Loop) -> bool:
    written = [each for each in (cls, *cls.ancestors) if each.at]
    return any(
        step in each.namespace or step in each.pending for each in written for step in loop.steps
    )


def implied_base(torch: Torch, cls: Class) -> Class | None:
    """What the unseen base of a class must derive from, given its methods."""
    if any(cls.inherits(torch.modelled(loop.base.name)) for loop in _LOOPS):
        return None
    matches = [
        (len(parameters), loop)
        for loop in _LOOPS
        for name, parameters in loop.signatures.items()
        if _has_method(torch, cls, name, parameters)
    ]
    return torch.modelled(max(matches, key=itemgetter(0))[1].base.name) if matches else None


def _has_method(torch: Torch, cls: Class, name: str, parameters: tuple[str, ...]) -> bool:
    if not (parameters and classes.has_member(cls, name)):
        return classes.has_member(cls, name)
    method = classes.find(torch.vm, cls, name)
    own = method.node.positional[: len(parameters)] if isinstance(method, Function) else ()
    return tuple(each.name for each in own) == parameters
