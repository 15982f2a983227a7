"""Decorators on functions and classes."""

from ..syntax import nodes
from . import bookkeeping
from .machine import Machine
from .values import Arguments, Unknown, Value, options_of


def decorate(vm: Machine, value: Value, decorators: tuple[nodes.Expression, ...]) -> Value:
    """A decorator that we cannot see, or whose result we cannot follow, changes nothing."""
    for node in reversed(decorators):
        name = node.function if isinstance(node, nodes.Call) else node
        function = vm.evaluator.evaluate(name) if isinstance(name, nodes.Name) else None
        if bookkeeping.is_idle_decorator(function, node):
            continue
        decorator = vm.evaluator.evaluate(node)
        if not isinstance(decorator, Unknown):
            vm.node = node
            result = vm.evaluator.call(decorator, Arguments([value]))
            usable = [v for _, v in options_of(result) if not isinstance(v, Unknown | None)]
            value = usable[0] if usable else value
    return value
