"""Where the text shows a backward, a step and a forward pass, and which of them lead to which."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property
from typing import TypeVar

from .. import budgets
from ..models.frameworks import catalogue
from ..models.unseen import naming
from . import operations
from .code import (
    Binding,
    Code,
    Node,
    Scope,
    dotted,
    end_of,
    is_constant,
    last_name,
    nearest,
    whole,
)
from .gradients import inputs_of, parts_of
from .origins import Kind, is_from_torch, origins_of_result
from .suspects import Clue

_Node = TypeVar("_Node", bound=Node)


class Training:
    def __init__(self, code: Code) -> None:
        self.code = code
        # Many backwards lead to the same assignments.
        self.networks = cache(self._networks)
        self.forwards = cache(self._forwards)

    def calls_named(self, *names: str) -> Iterator[tuple[Scope, ast.Call]]:
        return (each for name in names for each in self.code.calls.get(name, ()))

    @cached_property
    def backwards(self) -> dict[Scope, list[ast.Call]]:
        """With the calls that lead to one, and those that a framework makes."""
        calls = self.calls_named("backward", "manual_backward", "grad")
        found = self.with_callers([each for each in calls if each[0].name != "backward"])
        for name in sorted(catalogue.STEPS):
            for scope in self.code.definitions.get(name, ()):
                if scope.returned and (scope not in found or naming.is_loss(name)):
                    loss = max(scope.returned, key=end_of)
                    found.setdefault(scope, []).append(_backward_of(scope, loss))
        return found

    @cached_property
    def steps(self) -> dict[Scope, list[ast.Call]]:
        return self.with_callers([e for e in self.calls_named("step") if optimizer_of(e[1])])

    def with_callers(self, nodes: list[tuple[Scope, _Node]]) -> dict[Scope, list[_Node | ast.Call]]:
        found: dict[Scope, list[_Node | ast.Call]] = defaultdict(list)
        calls: list[tuple[Scope, _Node | ast.Call]] = [*nodes]
        for _ in range(budgets.HELPER_DEPTH):
            new = {scope: None for scope, _ in calls if scope not in found}
            for scope, call in calls:
                found[scope].append(call)
            calls = [
                (scope, call)
                for helper in new
                for scope, call in self.calls_named(helper.name)
                if helper in self.code.callees(scope, call)
            ]
        return {scope: sorted(each, key=end_of) for scope, each in found.items()}

    def _networks(self, binding: Binding) -> list[ast.Call]:
        """The calls in an assignment that may have run layers."""
        scope = binding.scope
        parts = () if scope.without_grad(binding.statement) else parts_of(scope, binding.value)
        return [e for e in parts if isinstance(e, ast.Call) and self._runs_layers(scope, e)]

    def _runs_layers(self, scope: Scope, call: ast.Call) -> bool:
        if not (call.args or call.keywords) or is_from_torch(scope, call.func):
            return False
        if any(map(naming.is_network, dotted(whole(call.func)).split("."))):
            return True
        results = origins_of_result(self.code, scope, call.func)
        made = (each.name for each in results if each.kind is Kind.RESULT and each.guesses < 3)
        return not all(map(operations.is_operator, made))

    def _forwards(self, scope: Scope, backward: ast.Call) -> list[ast.Call]:
        bindings = dict.fromkeys(binding for _, binding in inputs_of(scope, backward))
        return [call for each in bindings for call in self.networks(each)]

    def retained(self, scope: Scope, before: Node) -> list[Clue]:
        """Without it, a backward through an old graph fails with another error."""
        near = nearest(self.backwards.get(scope, ()), end_of(before))
        places = [scope.file.place(e) for e in near if end_of(e) <= end_of(before) and retains(e)]
        texts = [f"the backward at {self.code.where(each)} retains its graph" for each in places]
        return [Clue(2, each) for each in texts[-1:]]


def _backward_of(scope: Scope, loss: ast.expr) -> ast.Call:
    """It stands where a step returns its loss."""
    call = ast.copy_location(ast.Call(ast.Name("backward"), [loss], []), scope.statement_of(loss))
    scope.parents[call] = scope.parents[loss]
    return call


def follows(scope: Scope, later: Node, earlier: Node) -> bool:
    return end_of(earlier) < end_of(later) and not scope.are_exclusive(earlier, later)


def retains(backward: ast.Call) -> bool:
    options = [e for e in backward.keywords if (e.arg or "").startswith(("retain", "create"))]
    return any(not is_constant(each.value, False) for each in options)


def optimizer_of(step: ast.Call) -> str:
    """Its receiver, or as for a scaler or a helper, an argument."""
    parts = [getattr(step.func, "value", step.func), *step.args]
    return next(filter(naming.is_optimizer, map(last_name, parts)), "")
