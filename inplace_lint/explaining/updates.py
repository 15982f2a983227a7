"""Suspects in the order of one iteration: an update before a backward, and a second backward."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from ..findings import Step, Use
from ..models.unseen import naming
from ..rules.accounts import Account, Label, as_code
from .code import Node, Scope, dotted, end_of, last_name, nearest
from .suspects import Clue, Suspect
from .training import Training, follows, optimizer_of, retains


def early_steps(training: Training) -> Iterator[Suspect]:
    return _early_updates(training, training.steps, "IPL201")


def early_writes(training: Training, writes: list[tuple[Scope, Node]]) -> Iterator[Suspect]:
    """Of weights and buffers, by hand."""
    updates = training.with_callers([*writes, *training.calls_named("load_state_dict")])
    return _early_updates(training, updates, "IPL202")


def _early_updates(
    training: Training, updates: Mapping[Scope, Sequence[Node]], code: str
) -> Iterator[Suspect]:
    for scope, nodes in updates.items():
        for update in nodes:
            loops = scope.loops_around(update)[:1]
            options = [
                _early_update(training, scope, update, each, code)
                for each in nearest(training.backwards.get(scope, ()), end_of(update))
                if follows(scope, each, update) or (loops and loops[0] in scope.around(each))
            ]
            yield from sorted(options, key=lambda each: -sum(e.weight for e in each.hints))[:1]


def _early_update(
    training: Training, scope: Scope, update: Node, backward: ast.Call, code: str
) -> Suspect:
    needed = scope.file.place(backward)
    at = training.code.where(needed)
    account = Account(code, part="weight", needed_at=at, is_layers_own=True)
    suspect = Suspect.at(scope, update, account)
    suspect.fails_at, suspect.steps = [needed], [Step(Label.NEEDED, needed)]
    stale = [each for each in training.forwards(scope, backward) if follows(scope, update, each)]
    if not follows(scope, backward, update):  # it is the next pass's
        loop = scope.loops_around(update)[0]
        stale = [each for each in stale if loop not in scope.around(each)]
        suspect.hints += [] if stale else [Clue(-6)]
    optimizer = optimizer_of(update) if isinstance(update, ast.Call) else ""
    own = [each for each in stale if naming.belong_together(optimizer, dotted(each.func))]
    suspect.savers = [_use(scope, each, "weight") for each in own or stale]
    text = f"the loss of the backward at {at} comes from a forward before it"
    suspect.hints += [Clue(4.5 if own else 2.5, text, each) for each in suspect.savers[:1]]
    suspect.hints += training.retained(scope, before=update) or [Clue(-1 if stale else -4)]
    return suspect


def second_backwards(training: Training) -> Iterator[Suspect]:
    for scope, backwards in training.backwards.items():
        for first, second in pairwise(backwards):
            if follows(scope, second, first) and not retains(first):
                yield _second_backward(training, scope, first, second)


def _second_backward(
    training: Training, scope: Scope, first: ast.Call, second: ast.Call
) -> Suspect:
    freed, where = scope.file.place(first), training.code.where
    steps = nearest(training.steps.get(scope, ()), end_of(first))
    is_stepped = any(end_of(first) <= end_of(each) < end_of(second) for each in steps)
    account = Account("IPL203", "stepped" if is_stepped else "", freed_at=where(freed))
    suspect = Suspect.at(scope, second, account)
    suspect.fails_at, suspect.steps = [suspect.place], [Step(Label.FREED, freed)]
    shared = set(training.forwards(scope, first)) & set(training.forwards(scope, second))
    for forward in sorted(shared, key=end_of)[:1]:
        save = _use(scope, forward, "tensors")
        suspect.hints.append(Clue(4, f"both losses come from {where(save.place)}", save))
    return suspect


def _use(scope: Scope, forward: ast.Call, part: str) -> Use:
    return Use(as_code(last_name(forward)), scope.file.place(forward), part)
