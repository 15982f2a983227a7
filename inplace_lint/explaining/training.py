"""Suspects in the order of training: steps, second backwards, old graphs and DDP's broadcast."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import pairwise
from typing import TypeVar

from ..findings import Step, Use
from ..models.frameworks import catalogue
from ..models.unseen import naming
from ..rules.accounts import Account, Label, as_code
from . import budgets, operations
from .code import (
    Binding,
    Code,
    Node,
    Scope,
    dotted,
    end_of,
    is_constant,
    keyword,
    last_name,
    nearest,
    whole,
)
from .gradients import inputs_of, parts_of
from .origins import Kind, is_from_torch, makes_leaf, origins_of, origins_of_result
from .suspects import Clue, Suspect

_Node = TypeVar("_Node", bound=Node)
_Calls = dict[Scope, list[ast.Call]]


class Training:
    def __init__(self, code: Code) -> None:
        self._code = code
        # Many backwards lead to the same assignments.
        self._networks = cache(self._find_networks)
        self._forwards = cache(self._find_forwards)
        self._has_graph = cache(self._may_have_graph)
        self._reads_leaf = cache(self._computes_from_leaf)

    def _calls_named(self, *names: str) -> Iterator[tuple[Scope, ast.Call]]:
        return (each for name in names for each in self._code.calls.get(name, ()))

    @cached_property
    def backwards(self) -> _Calls:
        """With the calls that lead to one, and those that a framework makes."""
        found = self._calls_named("backward", "manual_backward", "grad")
        own = self._with_callers([each for each in found if each[0].name != "backward"])
        for scope in (e for name in catalogue.STEPS for e in self._code.definitions.get(name, ())):
            if scope.returned and (scope not in own or naming.is_loss(scope.name)):
                loss = max(scope.returned, key=end_of)
                own.setdefault(scope, []).append(_backward_of(scope, loss))
        return own

    @cached_property
    def _steps(self) -> _Calls:
        return self._with_callers([e for e in self._calls_named("step") if _optimizer_of(e[1])])

    def _with_callers(
        self, nodes: list[tuple[Scope, _Node]]
    ) -> dict[Scope, list[_Node | ast.Call]]:
        found: dict[Scope, list[_Node | ast.Call]] = defaultdict(list)
        calls: list[tuple[Scope, _Node | ast.Call]] = [*nodes]
        for _ in range(budgets.HELPER_DEPTH):
            new = {scope: None for scope, _ in calls if scope not in found}
            for scope, call in calls:
                found[scope].append(call)
            calls = [
                (scope, call)
                for helper in new
                for scope, call in self._code.calls.get(helper.name, ())
                if helper in self._code.callees(scope, call)
            ]
        return {scope: sorted(each, key=end_of) for scope, each in found.items()}

    def _find_networks(self, binding: Binding) -> list[ast.Call]:
        """The calls in an assignment that may have run layers."""
        scope = binding.scope
        parts = () if scope.without_grad(binding.statement) else parts_of(scope, binding.value)
        return [e for e in parts if isinstance(e, ast.Call) and self._runs_layers(scope, e)]

    def _runs_layers(self, scope: Scope, call: ast.Call) -> bool:
        if not (call.args or call.keywords) or is_from_torch(scope, call.func):
            return False
        if any(map(naming.is_network, dotted(whole(call.func)).split("."))):
            return True
        results = origins_of_result(self._code, scope, call.func)
        made = (each.name for each in results if each.kind is Kind.RESULT and each.guesses < 3)
        return not all(map(operations.is_operator, made))

    def _find_forwards(self, scope: Scope, backward: ast.Call) -> list[ast.Call]:
        bindings = dict.fromkeys(binding for _, binding in inputs_of(scope, backward))
        return [call for each in bindings for call in self._networks(each)]

    def early_steps(self) -> Iterator[Suspect]:
        return self._early_updates(self._steps, "IPL201")

    def early_writes(self, writes: list[tuple[Scope, Node]]) -> Iterator[Suspect]:
        """Of weights and buffers, by hand."""
        loads = self._calls_named("load_state_dict")
        return self._early_updates(self._with_callers([*writes, *loads]), "IPL202")

    def _early_updates(
        self, updates: Mapping[Scope, Sequence[Node]], code: str
    ) -> Iterator[Suspect]:
        for scope, nodes in updates.items():
            for update in nodes:
                loops = scope.loops_around(update)[:1]
                options = [
                    self._early_update(scope, update, each, code)
                    for each in nearest(self.backwards.get(scope, ()), end_of(update))
                    if _follows(scope, each, update) or (loops and loops[0] in scope.around(each))
                ]
                yield from sorted(options, key=lambda e: -sum(c.weight for c in e.hints))[:1]

    def _early_update(self, scope: Scope, update: Node, backward: ast.Call, code: str) -> Suspect:
        needed = scope.file.place(backward)
        at = self._code.where(needed)
        suspect = Suspect.at(
            scope, update, Account(code, part="weight", needed_at=at, is_layers_own=True)
        )
        suspect.fails_at, suspect.steps = [needed], [Step(Label.NEEDED, needed)]
        stale = [each for each in self._forwards(scope, backward) if _follows(scope, update, each)]
        if not _follows(scope, backward, update):  # it is the next pass's
            loop = scope.loops_around(update)[0]
            stale = [each for each in stale if loop not in scope.around(each)]
            suspect.hints += [] if stale else [Clue(-6)]
        optimizer = _optimizer_of(update) if isinstance(update, ast.Call) else ""
        own = [each for each in stale if naming.belong_together(optimizer, dotted(each.func))]
        suspect.savers = [Use(last_name(e), scope.file.place(e), "weight") for e in own or stale]
        text = f"the loss of the backward at {at} comes from a forward before it"
        suspect.hints += [Clue(4.5 if own else 2.5, text, each) for each in suspect.savers[:1]]
        suspect.hints += self._retained(scope, before=update) or [Clue(-1 if stale else -4)]
        return suspect

    def _retained(self, scope: Scope, before: Node) -> list[Clue]:
        """Without it, a backward through an old graph fails with another error."""
        return [
            Clue(2, f"the backward at {self._code.where(scope.file.place(each))} retains its graph")
            for each in nearest(self.backwards.get(scope, ()), end_of(before))
            if end_of(each) <= end_of(before) and _retains(each)
        ][-1:]

    def second_backwards(self) -> Iterator[Suspect]:
        for scope, backwards in self.backwards.items():
            for first, second in pairwise(backwards):
                if _follows(scope, second, first) and not _retains(first):
                    yield self._second_backward(scope, first, second)

    def _second_backward(self, scope: Scope, first: ast.Call, second: ast.Call) -> Suspect:
        freed = scope.file.place(first)
        steps = self._steps.get(scope, ())
        is_stepped = any(end_of(first) <= end_of(each) < end_of(second) for each in steps)
        account = Account(
            "IPL203", "stepped" if is_stepped else "", freed_at=self._code.where(freed)
        )
        suspect = Suspect.at(scope, second, account)
        suspect.fails_at, suspect.steps = [suspect.place], [Step(Label.FREED, freed)]
        shared = set(self._forwards(scope, first)) & set(self._forwards(scope, second))
        for forward in sorted(shared, key=end_of)[:1]:
            save = Use(as_code(last_name(forward)), scope.file.place(forward), "tensors")
            suspect.hints.append(
                Clue(4, f"both losses come from {self._code.where(save.place)}", save)
            )
        return suspect

    def old_graphs(self, error_is_overwrite: bool) -> Iterator[Suspect]:
        """What is computed in one iteration, or before the first, and used in a later one."""
        for scope, backwards in self.backwards.items():
            for backward in backwards:
                for suspect in self._in_loop(scope, backward):
                    suspect.fails_at = [scope.file.place(backward)]
                    suspect.steps = [Step(Label.NEEDED, suspect.fails_at[0])]
                    suspect.account = replace(
                        suspect.account, needed_at=self._code.where(suspect.fails_at[0])
                    )
                    if error_is_overwrite:
                        suspect.hints += self._retained(scope, backward) or [Clue(-4)]
                    yield suspect
        calls = (each for found in self.backwards.values() for each in found)
        retains = any(is_constant(keyword(each, "retain_graph"), True) for each in calls)
        for bindings in self._code.attributes.values():
            for suspect in self._on_object(bindings):
                suspect.hints += [Clue(-4)] if error_is_overwrite and not retains else []
                yield suspect

    def _in_loop(self, scope: Scope, backward: ast.Call) -> Iterator[Suspect]:
        loops = scope.loops_around(backward)
        for read, binding in inputs_of(scope, backward) if loops else ():
            statement, name = binding.statement, dotted(read)
            loop = next((each for each in loops if each in scope.around(statement)), None)
            if isinstance(statement, ast.For) or not self._has_graph(binding):
                continue
            if loop is not loops[0] and loops[0] in scope.around(read):
                yield _kept(binding, name, "IPL302", "hoisted", "is computed outside the loop")
            elif (
                loop
                and not _is_reset_in(loop, scope, read)
                and (end_of(binding.value) >= end_of(read) or not binding.replaces)
            ):
                code = "IPL301" if binding.replaces else "IPL302"
                yield _kept(binding, name, code, "", "passes from one iteration to the next")

    def _may_have_graph(self, binding: Binding) -> bool:
        if binding.scope.without_grad(binding.statement):
            return False
        earlier = (each for _, each in inputs_of(binding.scope, binding.value))
        return any(self._networks(e) or self._reads_leaf(e) for e in (binding, *earlier))

    def _computes_from_leaf(self, binding: Binding) -> bool:
        scope, value = binding.scope, binding.value
        reads = [each for each in parts_of(scope, value) if dotted(each) and each is not value]
        origins = (each for read in reads for each in origins_of(self._code, scope, read)[:1])
        return not makes_leaf(value) and any(each.kind is Kind.LEAF for each in origins)

    def _on_object(self, bindings: list[Binding]) -> Iterator[Suspect]:
        for binding in bindings:
            scope = binding.scope
            name = binding.name
            is_own = scope.owner and name.startswith("self.") and not name.endswith(".data")
            is_appended = isinstance(binding.statement, ast.Call) and binding.is_item
            if not (is_own or is_appended) or scope.without_grad(binding.statement):
                continue
            if scope.name == "__init__":
                if binding.replaces and self._runs_own_layer(binding):
                    yield _kept(binding, name, "IPL302", "hoisted", "is computed only once")
            elif not binding.replaces or _feeds_itself(binding, name):
                if self._may_keep_graph(binding):
                    code = "IPL301" if binding.replaces else "IPL302"
                    yield _kept(binding, name, code, "", "passes from one call to the next")
            elif _is_cached(binding, name) and self._may_keep_graph(binding):
                yield _kept(binding, name, "IPL302", "hoisted", "is computed only once")

    def _may_keep_graph(self, binding: Binding) -> bool:
        """What a forward pass is given may have a graph already."""
        scope = binding.scope
        is_forward = scope.name == "forward" or naming.is_loss(scope.name)
        given = set(scope.parameters).intersection(map(dotted, _reads_for(binding)))
        return bool(is_forward and given) or self._has_graph(binding)

    def _runs_own_layer(self, binding: Binding) -> bool:
        is_own = any(dotted(each.func).startswith("self.") for each in self._networks(binding))
        is_built = last_name(binding.value)[:1].isupper()
        return not is_built and (is_own or self._reads_leaf(binding))

    def broadcasts(self) -> Iterator[Suspect]:
        account = Account("IPL401", part="buffers")
        repeats = list(self._second_forwards())
        wrappers = list(self._calls_named("DistributedDataParallel", "DDP"))
        for scope, call in wrappers:
            if not is_constant(keyword(call, "broadcast_buffers"), False):
                near = [each for each in repeats if each.scope.file is scope.file] or repeats
                at = self._code.where(near[0].place) if near else "not found"
                suspect = Suspect.at(scope, call, replace(account, written_at=at))
                for each in near[:1]:
                    suspect.hints = [Clue(each.hints[0].weight + 1, each.hints[0].text)]
                    suspect.steps = [Step(Label.WRITE, each.place)]
                    suspect.fails_at = [e for other in near for e in other.fails_at]
                if not any(each.file is scope.file for each in self.backwards):
                    suspect.hints.append(Clue(-0.5))
                yield suspect
        if wrappers or not self._code.packages.isdisjoint(catalogue.PACKAGES):
            yield from repeats

    def _second_forwards(self) -> Iterator[Suspect]:
        """For where a framework does the wrapping."""
        for scope in self._code.scopes:
            is_loss = any(naming.is_loss(each.name) for each in (scope, scope.owner) if each)
            if scope not in self.backwards and not is_loss:
                continue
            backwards = self.backwards.get(scope, [])
            latest: dict[str, ast.Call] = {}
            for call in scope.calls:
                name = dotted(call.func)
                if call in backwards:
                    latest.clear()
                elif naming.is_trained_network(last_name(call)) and not is_from_torch(
                    scope, call.func
                ):
                    first = latest.get(name)
                    first = first if first and _follows(scope, call, first) else None
                    if isinstance(scope.statement_of(call), ast.Assign) and any(
                        isinstance(each, ast.ListComp) for each in scope.around(call)
                    ):
                        first = call
                    if first and not scope.without_grad(first):
                        place = scope.file.place(call)
                        at = self._code.where(place)
                        account = Account("IPL401", part="buffers", written_at=at)
                        suspect = Suspect.at(scope, call, account)
                        text = f"{as_code(name)} runs again at {at}, before any backward"
                        save = Use(as_code(name), scope.file.place(first), "buffers")
                        suspect.hints = [Clue(1, text, save)]
                        suspect.fails_at = list(map(scope.file.place, backwards))
                        yield suspect
                    latest[name] = call


def _backward_of(scope: Scope, loss: ast.expr) -> ast.Call:
    """It stands where a step returns its loss."""
    call = ast.copy_location(ast.Call(ast.Name("backward"), [loss], []), scope.statement_of(loss))
    scope.parents[call] = scope.parents[loss]
    return call


def _reads_for(binding: Binding) -> Iterator[ast.expr]:
    scope = binding.scope
    values = [binding.value, *(each.value for _, each in inputs_of(scope, binding.value))]
    return (part for value in values for part in parts_of(scope, value))


def _feeds_itself(binding: Binding, name: str) -> bool:
    reads = (each for each in _reads_for(binding) if dotted(each) == name)
    return any(not binding.scope.reaching(each)[1] for each in reads)


def _is_cached(binding: Binding, name: str) -> bool:
    """As under `if self.state is None`."""
    tests = [e.test for e in binding.scope.around(binding.statement) if isinstance(e, ast.If)]
    return any(dotted(each) == name for test in tests[:1] for each in ast.walk(test))


def _kept(binding: Binding, name: str, code: str, special_case: str, how: str) -> Suspect:
    account = Account(code, special_case, carrier=as_code(name))
    suspect = Suspect.at(binding.scope, binding.statement, account)
    is_assigned_item = binding.is_item and isinstance(binding.statement, ast.Assign)
    suspect.hints.append(
        Clue(
            1 if is_assigned_item else 2 if special_case else 3,
            f"{as_code(name)} {how}, with no `detach`",
        )
    )
    return suspect


def _is_reset_in(loop: ast.AST, scope: Scope, read: ast.expr) -> bool:
    return any(
        each.replaces and loop in scope.around(each.statement) and end_of(each.value) < end_of(read)
        for each in scope.reaching(read)[0]
    )


def _follows(scope: Scope, later: Node, earlier: Node) -> bool:
    return end_of(earlier) < end_of(later) and not scope.are_exclusive(earlier, later)


def _retains(call: ast.Call) -> bool:
    given = (
        each.value for each in call.keywords if (each.arg or "").startswith(("retain", "create"))
    )
    return any(not is_constant(each, False) for each in given)


def _optimizer_of(call: ast.Call) -> str:
    """Its receiver, or as for a scaler or a helper, an argument."""
    parts = [getattr(call.func, "value", call.func), *call.args]
    return next(filter(naming.is_optimizer, map(last_name, parts)), "")
