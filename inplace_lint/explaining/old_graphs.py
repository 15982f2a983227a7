"""Suspects that are computed in one iteration, or before the first, and used in a later one."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from ..findings import Step
from ..models.unseen import naming
from ..rules.accounts import Account, Label, as_code
from .code import Binding, Scope, dotted, end_of, is_constant, keyword, last_name
from .gradients import inputs_of, parts_of
from .origins import Kind, makes_leaf, origins_of
from .suspects import Clue, Suspect
from .training import Training

_NOT_RETAINED = Clue(-4)  # then the old graph is freed, which gives another error


class OldGraphs:
    def __init__(self, training: Training, error_is_overwrite: bool) -> None:
        self._training = training
        self._code = training.code
        self._is_overwrite = error_is_overwrite
        self._has_graph = cache(self._may_have_graph)
        self._reads_leaf = cache(self._computes_from_leaf)

    def suspects(self) -> Iterator[Suspect]:
        backwards = [(s, each) for s, calls in self._training.backwards.items() for each in calls]
        for scope, backward in backwards:
            needed = scope.file.place(backward)
            for suspect in self._in_loop(scope, backward):
                suspect.fails_at, suspect.steps = [needed], [Step(Label.NEEDED, needed)]
                suspect.account = replace(suspect.account, needed_at=self._code.where(needed))
                if self._is_overwrite:
                    suspect.hints += self._training.retained(scope, backward) or [_NOT_RETAINED]
                yield suspect
        retains = any(is_constant(keyword(each, "retain_graph"), True) for _, each in backwards)
        for bindings in self._code.attributes.values():
            for suspect in filter(None, map(self._on_object, bindings)):
                suspect.hints += [_NOT_RETAINED] if self._is_overwrite and not retains else []
                yield suspect

    def _in_loop(self, scope: Scope, backward: ast.Call) -> Iterator[Suspect]:
        loops = scope.loops_around(backward)
        for read, binding in inputs_of(scope, backward) if loops else ():
            if isinstance(binding.statement, ast.For) or not self._has_graph(binding):
                continue
            loop = next((each for each in loops if each in scope.around(binding.statement)), None)
            is_from_last_pass = end_of(binding.value) >= end_of(read) or not binding.replaces
            if loop is not loops[0] and loops[0] in scope.around(read):
                yield self._hoisted(binding, "outside the loop")
            elif loop and is_from_last_pass and not _is_reset_in(loop, scope, read):
                yield self._carried(binding, "iteration")

    def _on_object(self, binding: Binding) -> Suspect | None:
        scope, name = binding.scope, binding.name
        is_own = scope.owner and name.startswith("self.") and not name.endswith(".data")
        is_appended = isinstance(binding.statement, ast.Call) and binding.is_item
        if not (is_own or is_appended) or scope.without_grad(binding.statement):
            return None
        if scope.name == "__init__":
            return self._hoisted(binding, "only once") if self._uses_own_weights(binding) else None
        if not binding.replaces or _feeds_itself(binding):
            return self._carried(binding, "call") if self._may_keep_graph(binding) else None
        is_kept = _is_cached(binding) and self._may_keep_graph(binding)
        return self._hoisted(binding, "only once") if is_kept else None

    def _may_have_graph(self, binding: Binding) -> bool:
        if binding.scope.without_grad(binding.statement):
            return False
        earlier = (each for _, each in inputs_of(binding.scope, binding.value))
        return any(self._training.networks(e) or self._reads_leaf(e) for e in (binding, *earlier))

    def _computes_from_leaf(self, binding: Binding) -> bool:
        scope, value = binding.scope, binding.value
        reads = [each for each in parts_of(scope, value) if dotted(each) and each is not value]
        origins = (each for read in reads for each in origins_of(self._code, scope, read)[:1])
        return not makes_leaf(value) and any(each.kind is Kind.LEAF for each in origins)

    def _may_keep_graph(self, binding: Binding) -> bool:
        """What a forward pass is given may have a graph already."""
        scope = binding.scope
        is_forward = scope.name == "forward" or naming.is_loss(scope.name)
        given = set(scope.parameters).intersection(map(dotted, _reads_for(binding)))
        return bool(is_forward and given) or self._has_graph(binding)

    def _uses_own_weights(self, binding: Binding) -> bool:
        if not binding.replaces or last_name(binding.value)[:1].isupper():  # it builds an object
            return False
        layers = (dotted(each.func) for each in self._training.networks(binding))
        return any(each.startswith("self.") for each in layers) or self._reads_leaf(binding)

    def _hoisted(self, binding: Binding, when: str) -> Suspect:
        return self._suspect(binding, Account("IPL302", "hoisted"), 2, f"is computed {when}")

    def _carried(self, binding: Binding, unit: str) -> Suspect:
        account = Account("IPL301" if binding.replaces else "IPL302")
        return self._suspect(binding, account, 3, f"passes from one {unit} to the next")

    def _suspect(self, binding: Binding, account: Account, weight: int, how: str) -> Suspect:
        name, write = as_code(binding.name), "a step" if self._is_overwrite else ""
        account = replace(account, carrier=name, write=write)
        suspect = Suspect.at(binding.scope, binding.statement, account)
        is_assigned_item = binding.is_item and isinstance(binding.statement, ast.Assign)
        suspect.hints = [Clue(1 if is_assigned_item else weight, f"{name} {how}, with no `detach`")]
        return suspect


def _reads_for(binding: Binding) -> Iterator[ast.expr]:
    scope = binding.scope
    values = [binding.value, *(each.value for _, each in inputs_of(scope, binding.value))]
    return (part for value in values for part in parts_of(scope, value))


def _feeds_itself(binding: Binding) -> bool:
    reads = (each for each in _reads_for(binding) if dotted(each) == binding.name)
    return any(not binding.scope.reaching(each)[1] for each in reads)


def _is_cached(binding: Binding) -> bool:
    """As under `if self.state is None`."""
    tests = [e.test for e in binding.scope.around(binding.statement) if isinstance(e, ast.If)]
    return any(dotted(each) == binding.name for test in tests[:1] for each in ast.walk(test))


def _is_reset_in(loop: ast.AST, scope: Scope, read: ast.expr) -> bool:
    return any(
        each.replaces and loop in scope.around(each.statement) and end_of(each.value) < end_of(read)
        for each in scope.reaching(read)[0]
    )
