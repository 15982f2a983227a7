"""Suspects for a loss that has no graph, and for a weight that is no leaf."""

import ast
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from .. import budgets
from ..models.unseen import naming
from ..rules.accounts import Account
from .code import Code, Node, Scope, dotted, is_constant, keyword, last_name
from .gradients import cuts_graph, parts_of
from .origins import makes_leaf
from .suspects import Clue, Suspect
from .training import Training


class _Cut(NamedTuple):
    scope: Scope
    node: ast.expr
    kind: str
    depth: int  # assignments and calls between it and the backward


def cuts_before(training: Training, scope: Scope, backward: ast.Call) -> Iterator[Suspect]:
    """Every path from the loss must end in one. The nearest is the likeliest."""
    code, needed = training.code, scope.file.place(backward)
    text = f"the value given to the backward at {code.where(needed)} is computed through it"
    cuts, live = _cuts_on_the_way(training, scope, backward)
    for cut in cuts:
        account = Account("IPL601", cut=cut.kind, needed_at=code.where(needed))
        suspect = Suspect.at(cut.scope, cut.node, account)
        suspect.hints, suspect.fails_at = [Clue(max(8 - cut.depth / 2, 3), text)], [needed]
        if cut.scope in live and cut.kind != "no_grad":  # as a target is, beside the prediction
            suspect.hints.append(Clue(-11))
        yield suspect


def _cuts_on_the_way(
    training: Training, start: Scope, backward: ast.Call
) -> tuple[list[_Cut], set[Scope]]:
    """With the functions in which a path leads uncut to a network."""
    pending: list[tuple[Scope, ast.expr, int]] = [(start, backward, 0)]
    seen: set[ast.expr] = set()
    cuts: list[_Cut] = []
    live: set[Scope] = set()
    for scope, value, depth in islice(pending, budgets.LEADS):
        if value in seen:
            continue
        seen.add(value)
        if switch := scope.without_grad(value):
            cuts.append(_Cut(scope, switch, "no_grad", depth))
            continue
        for part in parts_of(scope, value):
            if kind := cuts_graph(scope, part):
                cuts += [_Cut(scope, part, kind, depth)] if _takes_a_variable(part) else []
                continue
            pending += [(*each, depth + 1) for each in _sources(training.code, scope, part)]
            if isinstance(part, ast.Call) and naming.is_trained_network(last_name(part)):
                live.add(scope)
    return cuts, live


def _takes_a_variable(cut: ast.expr) -> bool:
    """`torch.tensor(0.0)` has no graph to lose."""
    parts = ast.walk(cut)
    return sum(isinstance(each, ast.Name) for each in parts) > (
        isinstance(cut, ast.Call) and bool(cut.args) and not isinstance(cut.args[0], ast.Name)
    )


def _sources(code: Code, scope: Scope, part: ast.expr) -> Iterator[tuple[Scope, ast.expr]]:
    if isinstance(part, ast.Call):
        yield from ((each, value) for each in code.callees(scope, part) for value in each.returned)
    elif name := dotted(part):
        bindings, is_complete = scope.reaching(part)
        if not is_complete and name.startswith("self."):
            bindings = [
                e for e in code.attributes.get(name[5:], ()) if e.scope.owner is scope.owner
            ]
        yield from ((each.scope, each.value) for each in bindings)
        if not is_complete and name in scope.parameters:
            for caller, call in code.callers(scope)[: budgets.NAMESAKES]:
                given = keyword(call, name), *call.args[scope.parameters.index(name) :]
                yield from [(caller, each) for each in given if each][:1]


def switches(code: Code) -> Iterator[Suspect]:
    """What freezes weights, or switches gradients off for good."""
    found: list[tuple[Scope, Node, int]] = [
        (each.scope, each.statement, 2)
        for each in code.attributes.get("requires_grad", ())
        if is_constant(each.value, False)
    ]
    for name, weight in (("requires_grad_", 2), ("set_grad_enabled", 6)):
        for scope, call in code.calls.get(name, ()):
            is_context = isinstance(scope.parents.get(call), ast.withitem)
            if call.args and is_constant(call.args[0], False) and not is_context:
                found.append((scope, call, weight))
    for scope, node, weight in found:
        kind = "no_grad" if last_name(node) == "set_grad_enabled" else "frozen"
        suspect = Suspect.at(scope, node, Account("IPL601", cut=kind))
        suspect.hints = [Clue(weight, "it holds for all the code that runs after it")]
        yield suspect


def requests_for_gradients(code: Code) -> Iterator[Suspect]:
    for scope, call in code.calls.get("grad", ()):
        suspect = Suspect.at(scope, call, Account("IPL601", "constant input"))
        suspect.fails_at = [suspect.place]
        suspect.hints = [Clue(3, "only `autograd.grad` is given tensors to differentiate")]
        yield suspect


def computed_from_leaves(code: Code) -> Iterator[Suspect]:
    """As `torch.zeros(3, requires_grad=True).cuda()` is, which an optimizer refuses."""
    for scope in code.scopes:
        for call in scope.calls:
            user = scope.parents.get(call)
            if makes_leaf(call) and isinstance(user, ast.Attribute | ast.BinOp):
                node = scope.statement_of(call)
                suspect = Suspect.at(scope, node, Account("IPL602", "not a leaf"))
                suspect.hints = [Clue(4, "it makes a leaf, and keeps what is computed from that")]
                yield suspect
