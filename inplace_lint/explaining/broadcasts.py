"""Suspects for DDP's broadcast: the wrapper, and each forward that comes before a backward."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from ..findings import Step, Use
from ..models.frameworks import catalogue
from ..models.unseen import naming
from ..rules.accounts import Account, Label, as_code
from .code import Scope, dotted, is_constant, keyword, last_name
from .origins import is_from_torch
from .suspects import Clue, Suspect
from .training import Training, follows

_ACCOUNT = Account("IPL401", part="buffers", written_at="which was not found")


def broadcasts(training: Training) -> Iterator[Suspect]:
    wrappers = list(training.calls_named("DistributedDataParallel", "DDP"))
    if not wrappers and training.code.packages.isdisjoint(catalogue.PACKAGES):
        return  # Neither the project nor a framework wraps a model.
    repeats = [each for scope in training.code.scopes for each in _repeats(training, scope)]
    trainers = {scope.file for scope in training.backwards}
    for scope, call in wrappers:
        if is_constant(keyword(call, "broadcast_buffers"), False):
            continue
        suspect = Suspect.at(scope, call, _ACCOUNT)
        if near := [each for each in repeats if each.scope.file is scope.file] or repeats:
            clue = near[0].hints[0]
            suspect.account, suspect.hints = near[0].account, [clue._replace(weight=2)]
            suspect.steps = [Step(Label.WRITE, near[0].place)]
            suspect.fails_at = [place for each in near for place in each.fails_at]
        suspect.hints += [] if scope.file in trainers else [Clue(-0.5)]
        yield suspect
    yield from repeats


def _repeats(training: Training, scope: Scope) -> Iterator[Suspect]:
    backwards = training.backwards.get(scope, [])
    if not (backwards or any(naming.is_loss(each.name) for each in (scope, scope.owner) if each)):
        return
    places, ends = list(map(scope.file.place, backwards)), set(backwards)
    latest: dict[str, ast.Call] = {}
    for call in scope.calls:
        if call in ends:
            latest.clear()
        elif naming.is_trained_network(last_name(call)) and not is_from_torch(scope, call.func):
            is_repeated = any(isinstance(each, ast.ListComp) for each in scope.around(call))
            first = call if is_repeated else latest.get(dotted(call.func))
            is_again = first and (is_repeated or follows(scope, call, first))
            if first and is_again and not scope.without_grad(first):
                suspect = _repeat(training, scope, first, call)
                suspect.fails_at = places
                yield suspect
            latest[dotted(call.func)] = call


def _repeat(training: Training, scope: Scope, first: ast.Call, again: ast.Call) -> Suspect:
    name, at = as_code(last_name(again)), training.code.where(scope.file.place(again))
    suspect = Suspect.at(scope, again, replace(_ACCOUNT, written_at=at))
    save = Use(name, scope.file.place(first), "buffers")
    suspect.hints = [Clue(1, f"{name} runs again at {at}, before any backward", save)]
    return suspect
