"""Fixes for carried state: detach it where this iteration's gradients no longer need it."""

import ast
import re
from collections.abc import Iterator

from ..findings import Evidence
from . import steps, variables
from .edits import Edit, Plan, plan
from .source import Function, Source

_HELPER = "detached_state"
_HELPER_LINES = f'''\
def {_HELPER}(state):
>"""Cut every tensor in a recurrent state from its graph."""
>if isinstance(state, dict):
>>return {{key: {_HELPER}(part) for key, part in state.items()}}
>if isinstance(state, (list, tuple)):
>>parts = [{_HELPER}(part) for part in state]
>>return state._make(parts) if hasattr(state, "_make") else type(state)(parts)
>return state.detach() if hasattr(state, "detach") else state

'''.split("\n")


def plans(source: Source, evidence: Evidence) -> Iterator[Plan]:
    for depth, place in enumerate(evidence.culprit_calls[:2]):
        carrier = source.node_at(place if depth else evidence.culprit)
        if isinstance(carrier, ast.expr) and "object" not in evidence.carried:
            yield from _after_the_step(source, evidence, carrier, is_call=depth > 0)
    target = source.node_at(evidence.culprit)
    # Detaching at each call would cut the links between the calls of one step.
    if isinstance(target, ast.Attribute) and not evidence.is_rebound_within_step:
        yield from _in_the_method(source, evidence, target)


def _after_the_step(
    source: Source, evidence: Evidence, carrier: ast.expr, is_call: bool
) -> Iterator[Plan]:
    name = _seen_by_caller(source, evidence, carrier) if is_call else source.code(carrier)
    if name is None or not (is_call or variables.is_path(carrier)):
        return
    last = steps.end_of_step(source, evidence, source.statement(carrier))
    if last is None:
        return
    if pair := _pair_of(source, carrier, evidence):
        names = ", ".join(pair)
        line = f"{names} = {', '.join(f'{each}.detach()' for each in pair)}"
        if source.statement(carrier) in source.block(last):
            yield plan(f"Detach `{names}` after each step", False, source.after(last, [line]))
    shape = evidence.carried
    while isinstance(carrier, ast.Subscript):  # its index may belong to a loop that has ended
        carrier, shape = carrier.value, ""
        name = source.code(carrier)
    is_set = (
        is_call
        or source.statement(carrier) in source.block(last)
        or not variables.may_be_none(source, carrier)
    )
    lines, helper = _detaching(source, name, shape, is_set, last)
    yield plan(f"Detach `{name}` after each step", False, *helper, source.after(last, lines))


def _pair_of(source: Source, carrier: ast.expr, evidence: Evidence) -> list[str]:
    """An LSTM's `h, c`: two tensors that are unpacked together and fed back together."""
    pair, statement = source.parents[carrier], source.statement(carrier)
    if not (isinstance(pair, ast.Tuple) and len(pair.elts) == 2 and evidence.carried == "tensor"):
        return []
    is_fed_back = all(
        variables.is_path(each) and variables.reads(source, statement, each) for each in pair.elts
    )
    return list(map(source.code, pair.elts)) if is_fed_back else []


def _seen_by_caller(source: Source, evidence: Evidence, call: ast.expr) -> str | None:
    """`model.hidden`, for `self.hidden` in the method that `model(x)` runs."""
    target = source.node_at(evidence.culprit)
    if not (isinstance(call, ast.Call) and isinstance(target, ast.Attribute)):
        return None
    method = source.scope(target)
    if not isinstance(method, Function) or variables.parameters(method)[:1] != [
        source.code(target.value)
    ]:
        return None
    owner = call.func
    if isinstance(owner, ast.Attribute) and owner.attr == method.name:
        owner = owner.value
    elif method.name not in ("forward", "__call__"):
        return None
    is_private = target.attr.startswith("__")
    return (
        f"{source.code(owner)}.{target.attr}"
        if variables.is_path(owner) and not is_private
        else None
    )


def _in_the_method(source: Source, evidence: Evidence, target: ast.Attribute) -> Iterator[Plan]:
    statement, name = source.statement(target), source.code(target)
    scope = source.scope(target)
    if (
        not variables.is_path(target)
        or isinstance(scope, ast.Module)
        or "object" in evidence.carried
    ):
        return
    if source.loops(statement):
        return
    title = f"Detach `{name}` between calls"
    is_read_later = variables.is_read_after(source, statement, target) or any(
        getattr(node, "attr", "") == target.attr
        and isinstance(node.ctx, ast.Load)
        and not source.holds(scope, node)
        for node in ast.walk(source.tree)
        if isinstance(node, ast.Attribute)
    )
    if not is_read_later and source.is_alone(statement):
        if (
            isinstance(statement, ast.Assign)
            and statement.targets == [target]
            and evidence.carried == "tensor"
        ):
            yield plan(title, False, *source.append(statement.value, ".detach()"))
        else:
            lines, helper = _detaching(source, name, evidence.carried, True, statement)
            yield plan(title, False, *helper, source.after(statement, lines))
    elif reads := variables.reads(source, scope, target):
        first = steps.holder_in(source, scope.body, min(reads, key=source.start))
        if first and source.is_alone(first) and "hasattr" not in source.code(scope):
            # The first call meets the initial state, whose shape is not known.
            lines, helper = _detaching(source, name, "", True, first)
            yield plan(title, False, *helper, source.before(first, lines))


def _detaching(
    source: Source, name: str, shape: str, is_set: bool, near: ast.stmt
) -> tuple[list[str], list[Edit]]:
    """The statement that detaches a state, and the helper's definition if it needs one."""
    if is_set and (expression := _detached(name, shape.split(" of "))):
        return [f"{name} = {expression}"], []
    lines = [f"{name} = {_HELPER}({name})"]
    if re.search(rf"^(def|from .* import) .*\b{_HELPER}\b", source.text, re.MULTILINE):
        return lines, []
    top = steps.holder_in(source, source.tree.body, near)
    assert top is not None
    step = source.indent_step(near)
    text = [step * line.count(">") + line.lstrip(">") for line in _HELPER_LINES]
    is_spaced = isinstance(top, Function | ast.ClassDef) or not source.lines[top.lineno - 2].strip()
    return lines, [source.before(top, text if is_spaced else ["", "", *text])]


def _detached(name: str, levels: list[str]) -> str | None:
    kind, *inner = levels
    if kind == "tensor":
        return f"{name}.detach()"
    part = "tensor" if inner == ["tensor"] else f"part{len(inner) - 1 if len(inner) > 2 else ''}"
    expression = _detached(part, inner) if inner else None
    templates = {
        "tuple": f"tuple({expression} for {part} in {name})",
        "list": f"[{expression} for {part} in {name}]",
        "dict": f"{{key: {expression} for key, {part} in {name}.items()}}",
    }
    return templates.get(kind) if expression else None
