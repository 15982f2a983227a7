"""The list of frameworks, and the questions that the rest of the analysis asks of them all."""

from ...interpreter import classes
from ...interpreter.values import Class
from ..torch.context import Torch
from . import accelerate, apex, fabric, lightning
from .interface import Framework, Loop

FRAMEWORKS: tuple[Framework, ...] = (
    accelerate.FRAMEWORK,
    apex.FRAMEWORK,
    fabric.FRAMEWORK,
    lightning.FRAMEWORK,
)

_LOOPS = [loop for each in FRAMEWORKS for loop in each.loops]

STEPS = frozenset(name for loop in _LOOPS for name in loop.steps)
HOOKS = frozenset(name for loop in _LOOPS for name in loop.hooks)
STARTS = frozenset(name for each in FRAMEWORKS for name in each.starts)
BUILDERS = frozenset(name for each in FRAMEWORKS for name in each.builders)
PACKAGES = frozenset(name for each in FRAMEWORKS for name in each.packages)
IMPLIED_IMPORTS = {name: path for each in FRAMEWORKS for name, path in each.implied_imports.items()}
NAMED_OBJECTS = {word: model for each in FRAMEWORKS for word, model in each.named_objects.items()}


def loop_for(torch: Torch, cls: Class) -> Loop | None:
    """The loop whose body a class defines, if a framework trains it."""
    for loop in _LOOPS:
        if _defines_step(cls, loop) and cls.inherits(torch.modelled(loop.base.name)):
            return loop
    return None


def _defines_step(cls: Class, loop: Loop) -> bool:
    written = [each for each in (cls, *cls.ancestors) if each.at]
    return any(
        step in each.namespace or step in each.pending for each in written for step in loop.steps
    )


def implied_base(torch: Torch, cls: Class) -> Class | None:
    """What the unseen base of a class must derive from, given its methods."""
    if any(cls.inherits(torch.modelled(loop.base.name)) for loop in _LOOPS):
        return None
    for loop in _LOOPS:
        if loop.signature and all(classes.has_member(cls, name) for name in loop.signature):
            return torch.modelled(loop.base.name)
    return None
