"""Library code that is not run: it costs much, and has no bearing on tensors."""

import re

from .. import budgets
from ..give_ups import Reason
from ..syntax.nodes import Node
from .machine import Machine
from .values import MISSING, Arguments, Class, Function, Unknown, Value

# Each walks every layer, and whether it may write them is judged in its own file.
INITIALISES_WEIGHTS = frozenset({"post_init", "init_weights", "tie_weights", "named_apply"})

_SHORT_DECORATOR = 30  # lines
_EFFECTS = re.compile(r"no_grad|grad_enabled|inference_mode|\.detach|autocast|regist\w*\[")
_ASKS_ENVIRONMENT = re.compile(r"_?is_\w+_available|(?:get|setup|create)_?(?:root_)?[lL]ogger")


def is_idle_decorator(decorator: Value, use: Node) -> bool:
    """Libraries decorate everything for docs and deprecation."""
    if not isinstance(decorator, Function) or decorator.node.at.unit.path == use.at.unit.path:
        return False
    text = decorator.node.at.unit.text
    return _is_long(text) and not _EFFECTS.search(text)


def _is_long(text: str) -> bool:
    return text.count("\n") > _SHORT_DECORATOR


def result_of(vm: Machine, function: Function, arguments: Arguments) -> Value:
    """What a function from another file gives, or `MISSING` if it has to be run."""
    name, first = function.node.name, arguments.get(0)
    text = function.node.at.unit.text
    if type(first) is Class and not function.owner and _is_long(text) and ".__doc__ = " in text:
        return first
    if name in INITIALISES_WEIGHTS:
        return None
    if _ASKS_ENVIRONMENT.fullmatch(name):
        if function not in vm.answers.stand_ins:
            vm.answers.stand_ins[function] = Unknown(f"{name}()")
        return Unknown() if arguments.values() else vm.answers.stand_ins[function]
    return MISSING


def has_idled_enough(vm: Machine, function: Function) -> bool:
    """Whether a function from another file has cost much, and never done anything to a graph."""
    if vm.effort.idle_steps.get(function.node.at, 0) <= budgets.IDLE_STEPS:
        return False
    vm.give_up(Reason.IMPORTED_CODE)
    return True


def note_call(vm: Machine, function: Function, steps: int, had_effects: bool) -> None:
    at = function.node.at
    if had_effects:
        vm.effort.idle_steps[at] = -budgets.STEPS
    else:
        vm.effort.idle_steps[at] = vm.effort.idle_steps.get(at, 0) + steps
