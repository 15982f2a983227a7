"""Proves that one variable is the only way to its tensor, on every call and in every iteration.

The analysis looks for a tensor's holders in the passes that it runs. This covers the rest from the
syntax tree. It takes from the analysis only what each call runs: any other call may keep its
arguments, and may return a tensor that something else holds.
"""

import ast
from collections.abc import Iterable
from functools import cached_property

from .. import budgets
from ..evidence import Operation
from ..models.torch import op_table, tensors
from . import calls, variables
from .calls import Effect
from .source import Function, Source, Sources, within

_KEEPING_NOTHING = frozenset("bool float format int isinstance len print repr str sum type".split())
_Holding = ast.Tuple | ast.List | ast.Set | ast.Dict | ast.Starred
_Callee = tuple[Source, Function]


class Privacy:
    def __init__(self, sources: Sources, operations: Iterable[Operation]) -> None:
        self.sources = sources
        self._operations = operations
        self._depth = 0
        self._answers: dict[tuple[Function, str | None], bool] = {}

    def is_private(self, source: Source, statement: ast.stmt, value: ast.expr) -> bool:
        """Whether, as a statement runs, a value is new or has only the variable that it names."""
        origin = self._origin(source, value)
        if isinstance(origin, ast.Name):
            return self._is_only_holder(source, statement, origin)
        return self._is_new(source, origin)

    def makes_its_own(self, source: Source, call: ast.Call) -> bool:
        """Whether each function that a stack of layers runs returns a tensor that it has made."""
        return all(map(self._returns_new, self._callees.get(call, {}).values()))

    def _is_only_holder(self, source: Source, statement: ast.stmt, name: ast.Name) -> bool:
        scope = source.scope(statement)
        made = variables.definition(source, statement, name)
        while made and variables.same(self._origin(source, _value_for(made, name)), name):
            made = variables.definition(source, made, name)
        if not variables.is_local(source, name) or (
            made is None and name.id in variables.parameters(scope)
        ):
            return False
        if source.named(scope, "locals") or variables.is_captured(source, scope, name.id):
            return False
        repeating = [each for each in source.loops(statement) if not source.holds(each, made)]
        last = repeating[-1] if repeating else statement
        return all(
            self._is_bound_afresh(source, node)
            if variables.is_stored(node)
            else not self._escapes(source, node, by_returning=False)
            for node in within(variables.everywhere(source, name), made or scope, last)
            if source.scope(node) is scope
        )

    def _is_bound_afresh(self, source: Source, name: ast.expr) -> bool:
        binding = source.statement(name)
        if isinstance(binding, ast.AugAssign):
            return binding.target is name
        if not isinstance(binding, ast.Assign) or name not in variables.targets_of(binding):
            return False
        value = _value_for(binding, name)
        if value is binding.value and binding.targets[0] is not name:  # one of several results
            return len(binding.targets) == 1 and self._effect(source, value) is Effect.NEW
        return len(binding.targets) == 1 and self._is_new(source, value, besides=name)

    def _is_new(self, source: Source, value: ast.expr, besides: ast.expr | None = None) -> bool:
        origin = self._origin(source, value)
        if isinstance(origin, ast.IfExp):
            return all(self._is_new(source, each, besides) for each in (origin.body, origin.orelse))
        if isinstance(origin, ast.Call) and origin in self._callees:
            return self.makes_its_own(source, origin)
        if isinstance(origin, ast.Call):
            return self._effect(source, origin) is Effect.NEW
        if isinstance(origin, ast.BinOp):  # unless it joins lists, of which an item is taken
            return not isinstance(source.parents[origin], ast.Subscript) or origin in self._direct
        is_negated = isinstance(origin, ast.UnaryOp) and not isinstance(origin.op, ast.UAdd)
        is_same = besides is not None and variables.same(origin, besides)
        return is_negated or is_same or isinstance(origin, ast.Constant | ast.Compare)

    def _origin(self, source: Source, value: ast.expr) -> ast.expr:
        """Like `calls.viewed`, but also through the layers that pass their input on."""
        while True:
            if isinstance(value, ast.Call) and self._layers(value):
                if self._effect(source, value) is not Effect.ALIAS or len(value.args) != 1:
                    return value
                value = value.args[0]
            elif value in self._callees or (inner := calls.viewed(source, value)) is value:
                return value
            else:
                value = inner

    def _escapes(self, source: Source, use: ast.expr, by_returning: bool) -> bool:
        """Whether a use of a variable may leave another reference to its tensor behind."""
        node: ast.AST = use
        is_held = False  # by a container, which `node` then is
        for parent in source.ancestors(use):
            if isinstance(parent, ast.Call):
                effect = self._effect_on(source, parent, node, is_held)
                if effect is not Effect.ALIAS:
                    return effect is Effect.UNKNOWN
            elif isinstance(parent, ast.Attribute):
                is_called = getattr(source.parents[parent], "func", None) is parent
                if not (is_called or parent.attr in calls.VIEWING_ATTRIBUTES):
                    return variables.is_stored(parent) or tensors.is_method(parent.attr)
            elif isinstance(parent, ast.stmt):
                return self._is_kept_by(parent, node, None if is_held else use, by_returning)
            elif isinstance(parent, ast.Compare | ast.UnaryOp | ast.FormattedValue | ast.Slice):
                return False
            elif isinstance(parent, ast.BinOp | ast.Subscript):
                is_index = node is getattr(parent, "slice", None)
                if is_index or (isinstance(parent, ast.BinOp) and not is_held):
                    return False
            elif isinstance(parent, _Holding):
                is_held = True
            elif not isinstance(parent, ast.keyword | ast.IfExp | ast.BoolOp):
                return True
            node = parent
        return False

    def _is_kept_by(
        self, statement: ast.stmt, value: ast.AST, name: ast.expr | None, by_returning: bool
    ) -> bool:
        """Whether a statement keeps a value under anything but this name."""
        is_copied = statement in self._direct  # into a tensor, where a list would keep it
        if isinstance(statement, ast.AugAssign):
            return value is statement.value and not is_copied
        if isinstance(statement, ast.Assign):
            target, *others = statement.targets
            is_harmless = name and not others and (is_copied or variables.same(target, name))
            return value is statement.value and not is_harmless
        if isinstance(statement, ast.Return):
            return by_returning
        return not isinstance(statement, ast.Expr | ast.If | ast.While | ast.Assert | ast.Delete)

    def _effect_on(self, source: Source, call: ast.Call, part: ast.AST, is_held: bool) -> Effect:
        """What a call does with the tensor that is its receiver or one of its arguments."""
        if part is call.func:
            return Effect.UNKNOWN if is_held else calls.effect(source, call)
        if callees := self._callees.get(call):
            is_kept = is_held or any(self._keeps(each, call, part) for each in callees.values())
            if is_kept:
                return Effect.UNKNOWN
            return self._effect(source, call) if call in self._direct else Effect.NEW
        if isinstance(call.func, ast.Name) and call.func.id in _KEEPING_NOTHING:
            return Effect.UNKNOWN if source.defines(call.func.id) else Effect.NEW
        return self._effect(source, call)

    def _effect(self, source: Source, call: ast.expr) -> Effect:
        if not isinstance(call, ast.Call):
            return Effect.UNKNOWN
        if layers := self._layers(call):
            is_new = any(each.is_new and not calls.may_pass_on(each.name) for each in layers)
            return Effect.NEW if is_new else Effect.ALIAS
        is_on_a_tensor = call in self._direct or calls.torch_function(source, call)
        name = calls.called_name(call)
        is_factory = name.startswith("new_") and name in calls.FACTORIES  # no op runs for these
        return calls.effect(source, call) if is_on_a_tensor or is_factory else Effect.UNKNOWN

    def _layers(self, call: ast.Call) -> list[Operation]:
        return [each for each in self._direct.get(call, ()) if op_table.layer(each.name)]

    def _returns_new(self, callee: _Callee | None) -> bool:
        return callee is not None and self._ask(callee, None)

    def _keeps(self, callee: _Callee | None, call: ast.Call, argument: ast.AST) -> bool:
        name = callee and variables.parameter_for(*callee, call, argument)
        return not (callee and name and self._ask(callee, name))

    def _ask(self, callee: _Callee, parameter: str | None) -> bool:
        """Whether a function lets go of a parameter, or with None, of what it returns."""
        source, function = callee
        key = function, parameter
        if key not in self._answers and self._depth < budgets.PROOF_DEPTH:
            self._answers[key] = False  # for a function that calls itself
            self._depth += 1
            self._answers[key] = (
                self._lets_go_of(source, function, parameter)
                if parameter
                else self._lets_go_of_result(source, function)
            )
            self._depth -= 1
        return self._answers.get(key, False)

    def _lets_go_of_result(self, source: Source, function: Function) -> bool:
        own = [each for each in ast.walk(function) if source.scope(each) is function]
        returns = [each for each in own if isinstance(each, ast.Return)]
        return bool(returns) and all(
            each.value and self.is_private(source, each, each.value) for each in returns
        )

    def _lets_go_of(self, source: Source, function: Function, parameter: str) -> bool:
        name = ast.Name(parameter)
        for use in variables.reads(source, function, name):
            made = variables.definition(source, source.statement(use), name)
            while made and not self._is_new(source, _value_for(made, name)):
                made = variables.definition(source, made, name)
            is_deferred = source.scope(use) is not function or any(
                isinstance(each, ast.Lambda | ast.GeneratorExp) for each in source.ancestors(use)
            )
            if not made and (is_deferred or self._escapes(source, use, by_returning=True)):
                return False
        return True

    @cached_property
    def _direct(self) -> dict[ast.AST, list[Operation]]:
        """The ops and layers that each expression or statement ran by itself."""
        found: dict[ast.AST, list[Operation]] = {}
        for operation in self._operations:
            if node := self.sources.node_at(operation.calls[0]):
                found.setdefault(node, []).append(operation)
        return found

    @cached_property
    def _callees(self) -> dict[ast.AST, dict[object, _Callee | None]]:
        """The functions that each call ran. None stands for one that cannot be read."""
        found: dict[ast.AST, dict[object, _Callee | None]] = {}
        for operation in self._operations:
            for inner, outer in zip(operation.calls, operation.calls[1:], strict=False):
                if call := self.sources.node_at(outer):
                    source, node = self.sources.of(inner.path), self.sources.node_at(inner)
                    function = source.function(node) if source and node else None
                    callee = (source, function) if source and function else None
                    found.setdefault(call, {})[function] = callee
        return found


def _value_for(assignment: ast.Assign, name: ast.expr) -> ast.expr:
    """The part of `a, b = x, y` that goes to a name, or else the whole right side."""
    targets, values = (
        getattr(each, "elts", []) for each in (assignment.targets[0], assignment.value)
    )
    is_plain = not any(isinstance(each, ast.Starred) for each in (*targets, *values))
    pairs = zip(targets, values, strict=True) if is_plain and len(targets) == len(values) else ()
    return next((value for each, value in pairs if variables.same(each, name)), assignment.value)
