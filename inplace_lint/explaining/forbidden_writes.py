"""How well a suspect fits the errors for a written leaf and for a forbidden view."""

import ast
from collections.abc import Iterator

from ..findings import Use
from ..rules.accounts import operation_name
from ..rules.errors import Error
from . import operations
from .code import Code, dotted, keyword, last_name, whole
from .log import Failure
from .origins import Kind, Origin
from .suspects import Clue, Suspect, strongest

_UNSEEN = "its tensor comes from code that was not followed"
# For gradient checkpointing they hook a frozen embedding, often without being asked.
_MAKE_EMBEDDINGS_LEAVES = frozenset({"transformers", "peft"})


def as_leaf(suspect: Suspect, failure: Failure, code: Code) -> Iterator[Clue]:
    yield strongest([Clue(-5), *(_as_leaf(each, code) for each in suspect.origins)])
    if suspect.scope.without_grad(suspect.node) and not suspect.finding:
        yield Clue(-8)
    if failure.is_view_of_leaf:
        yield Clue(1, "it writes a part or a view") if suspect.is_through_view else Clue(-2)
    elif suspect.is_through_view:
        yield Clue(-1)


def _as_leaf(origin: Origin, code: Code) -> Clue:
    at = code.where(origin.place)
    if origin.kind is Kind.LEAF:
        return Clue(6 - origin.guesses, f"its tensor may be the leaf from {at}")
    if "embed" in origin.name.lower() and _MAKE_EMBEDDINGS_LEAVES & code.packages:
        text = f"`enable_input_require_grads` makes a frozen embedding's output ({at}) a leaf"
        return Clue(5 - origin.guesses, text)
    is_open = origin.kind in (Kind.ARGUMENT, Kind.UNSEEN)
    return Clue(-origin.guesses, _UNSEEN) if is_open else Clue(-5)


def as_view(suspect: Suspect, failure: Failure, code: Code) -> Iterator[Clue]:
    as_written = (_as_view(each, failure, code) for each in suspect.origins)
    as_base = _as_base(suspect, code) if failure.error is Error.STALE_VIEW else ()
    yield strongest([Clue(-4), *as_written, *as_base])
    has_out = isinstance(suspect.node, ast.Call) and keyword(suspect.node, "out")
    if (has_out or suspect.scope.without_grad(suspect.node)) and not suspect.finding:
        yield Clue(-6)


def _as_base(suspect: Suspect, code: Code) -> Iterator[Clue]:
    name, scope = dotted(whole(suspect.tensor)) if suspect.tensor else "", suspect.scope
    for call in scope.calls if name else ():
        traits = operations.traits(last_name(call.func))
        operands = map(dotted, (getattr(call.func, "value", call.func), *call.args[:1]))
        if traits and traits.gives_several_views and name in operands:
            use = Use(last_name(call.func), scope.file.place(call), "view")
            yield Clue(8, f"this writes the base of the views from {code.where(use.place)}", use)


def _as_view(origin: Origin, failure: Failure, code: Code) -> Clue:
    traits, use = operations.traits(origin.name), Use(origin.name, origin.place, "view")
    text = f"this may write a view from {operation_name(origin.name)} ({code.where(origin.place)})"
    is_named = operations.makes(origin.name, operations.stem(failure.node))
    if traits and traits.gives_several_views:
        return Clue((8 if is_named else 5) - origin.guesses / 2, text, use)
    if origin.kind is Kind.UNSEEN and "BackwardHook" in failure.node:
        return Clue(3 - origin.guesses, "a full backward hook makes a view of a layer's output")
    if is_named:  # a custom Function, or a plain view of a forbidden one
        weight = (3 if traits else 8) - origin.guesses / 2
        return Clue(weight, f"the error names {failure.node}, and {text}", use)
    is_open = origin.kind in (Kind.ARGUMENT, Kind.UNSEEN)
    return Clue(1.5 - origin.guesses * 2, _UNSEEN) if is_open else Clue(-4)
