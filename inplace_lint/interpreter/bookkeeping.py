"""Library code that is not run: it costs much, and has no bearing on tensors."""

import sys

from .. import budgets
from ..give_ups import Reason
from ..index.facts import Facts, Target
from ..index.reading import facts
from ..syntax.nodes import Node
from ..syntax.units import Kind
from .machine import Machine
from .values import MISSING, Arguments, Class, Function, Unknown, Value, is_constant

# Each walks every layer, and whether it may write them is judged in its own file.
INITIALISES_WEIGHTS = frozenset({"post_init", "init_weights", "tie_weights", "named_apply"})

_GRAD_MODES = frozenset("no_grad enable_grad set_grad_enabled inference_mode autocast".split())
_ASKS_ENVIRONMENT = frozenset(
    {"importlib.util.find_spec", "importlib.metadata.version", "logging.getLogger"}
)


def is_idle_decorator(decorator: Value, use: Node) -> bool:
    """Libraries decorate everything for docs and deprecation."""
    if not isinstance(decorator, Function) or decorator.node.at.unit.path == use.at.unit.path:
        return False
    found = facts(decorator.node.at.unit)
    is_for_people = "__doc__" in found.assigned or "warnings.warn" in found.calls
    return is_for_people and not _has_effects(found)


def _has_effects(found: Facts) -> bool:
    """On gradients, or on a registry."""
    called = found.called_names()
    return (
        "detach" in called
        or not _GRAD_MODES.isdisjoint(called | found.attributes)
        or any(each.target is Target.STATE for each in found.writes)
    )


def result_of(vm: Machine, function: Function, arguments: Arguments) -> Value:
    """What a function from another file gives, or `MISSING` if it has to be run."""
    name, first, unit = function.node.name, arguments.get(0), function.node.at.unit
    if name in INITIALISES_WEIGHTS:
        return None
    if function.owner:
        return MISSING
    found = facts(unit)
    is_documented = type(first) is Class or (type(first) is Function and not found.inner)
    if is_documented and found.assigned == {"__doc__"} and not _has_effects(found):
        return first
    given = arguments.values()
    if found.name == name and _only_asks_environment(function, found):
        answer = vm.answers.stand_ins.setdefault(function, Unknown(f"{name}()"))
        if not given:
            return answer
        is_repeatable = all(map(is_constant, given))
        return (
            answer.derived.setdefault(("call", *given), Unknown()) if is_repeatable else Unknown()
        )
    return MISSING


def _only_asks_environment(function: Function, found: Facts) -> bool:
    """Whether a package is there, or for a logger, and with the standard library alone."""
    if _ASKS_ENVIRONMENT.isdisjoint(found.calls) or not found.calls.keys().isdisjoint(
        found.parameters
    ):
        return False
    source, origins = function.scope.module.source, function.node.at.unit.origins
    roots = {name.partition(".")[0] for name in found.names}
    return "backward" not in found.attributes and all(
        origins[root].partition(".")[0] in sys.stdlib_module_names
        if root in origins
        else all(each.kind is Kind.ASSIGNMENT for each in source.binders.get(root, ()))
        for root in roots
    )


def has_idled_enough(vm: Machine, function: Function) -> bool:
    """Whether a function from another file has cost much, and never done anything to a graph."""
    if vm.effort.idle_steps.get(function.node.at, 0) <= budgets.IDLE_STEPS:
        return False
    if vm.packages.followed and not function.scope.module.package:
        return False  # it may be changing a package's layers
    vm.give_up(Reason.IMPORTED_CODE)
    return True


def note_call(vm: Machine, function: Function, steps: int, had_effects: bool) -> None:
    at = function.node.at
    if had_effects:
        vm.effort.idle_steps[at] = -budgets.STEPS
    elif function not in vm.active:  # else the outer call counts these steps
        vm.effort.idle_steps[at] = vm.effort.idle_steps.get(at, 0) + steps
