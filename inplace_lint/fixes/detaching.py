"""Fixes for carried state: detach it where this iteration's gradients no longer need it."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from ..edits import Edit
from ..evidence import Carrier, Evidence
from . import steps, variables
from .plans import Plan, plan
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
'''.splitlines()


@dataclass(frozen=True)
class _Cut:
    """Where one member of a state is detached."""

    name: str
    shape: str  # as in `Carrier`
    statement: ast.stmt
    is_after: bool


def plans(source: Source, evidence: Evidence) -> Iterator[Plan]:
    """Each plan detaches every member: one that is left would still carry the graph."""
    options = {each.target: list(_cuts(source, evidence, each)) for each in evidence.carriers}
    for choice in range(len(options.get(evidence.culprit, ()))):
        in_order = (options[place] for place in sorted(options))
        cuts = (each[min(choice, len(each) - 1)] for each in in_order if each)
        yield _cutting(source, list({each.name: each for each in cuts}.values()))


def _cuts(source: Source, evidence: Evidence, carrier: Carrier) -> Iterator[_Cut]:
    target = source.node_at(carrier.target)
    if "object" in carrier.shape or not isinstance(target, ast.expr):
        return
    if variables.is_path(target) and (
        last := steps.end_of_step(source, evidence, source.statement(target))
    ):
        yield _cut(source, carrier, target, last, is_after=True)
    call = source.node_at(carrier.calls[1]) if carrier.calls[1:] else None
    name = call and _seen_by_caller(source, target, call)
    if call and name and (last := steps.end_of_step(source, evidence, source.statement(call))):
        yield _Cut(name, carrier.shape, last, is_after=True)
    # Detaching at each call would cut the links between the calls of one step.
    if variables.is_path(target) and not carrier.is_rebound_within_step:
        yield from _in_the_method(source, evidence, carrier, target)


def _cut(source: Source, carrier: Carrier, target: ast.expr, at: ast.stmt, is_after: bool) -> _Cut:
    is_set = is_after and source.statement(target) in source.block(at)
    shape, whole = carrier.shape, _holder(target)
    if whole is not target:
        is_item = isinstance(target, ast.Subscript) and whole is target.value
        shape, is_set = carrier.container_shape if is_item else "", is_after
    if not is_set and variables.may_be_plain(source, whole):
        shape = ""
    return _Cut(source.code(whole), shape, at, is_after)


def _holder(target: ast.expr) -> ast.expr:
    """An item's list or dict, unless its index is a literal: a loop's may have ended."""
    holder = target
    while isinstance(target, ast.Subscript):
        holder = holder if variables.is_number(target.slice) else target.value
        target = target.value
    return holder


def _seen_by_caller(source: Source, target: ast.expr, call: ast.AST) -> str | None:
    """`model.hidden`, for `self.hidden` in the method that `model(x)` runs."""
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


def _in_the_method(
    source: Source, evidence: Evidence, carrier: Carrier, target: ast.expr
) -> Iterator[_Cut]:
    statement, scope, stored = source.statement(target), source.scope(target), _attribute(target)
    if stored is None or isinstance(scope, ast.Module):
        return
    if _holder(target) is target and source.loops(statement):
        return
    members = filter(None, (_attribute(source.node_at(each.target)) for each in evidence.carriers))
    is_in_use = source.loops(statement) or any(_is_read_later(source, each) for each in members)
    if not is_in_use and source.is_alone(statement):
        yield _cut(source, carrier, target, statement, is_after=True)
    elif reads := variables.reads(source, scope, stored):
        first = steps.holder_in(source, scope.body, min(reads, key=source.start))
        if first and source.is_alone(first) and not source.named(scope, "hasattr"):
            yield _cut(source, carrier, target, first, is_after=False)


def _attribute(target: ast.AST | None) -> ast.Attribute | None:
    while isinstance(target, ast.Subscript):
        target = target.value
    return target if isinstance(target, ast.Attribute) else None


def _is_read_later(source: Source, stored: ast.Attribute) -> bool:
    """Further down its method, or by any other code."""
    scope = source.scope(stored)
    return variables.is_read_after(source, source.statement(stored), stored) or any(
        isinstance(each, ast.Attribute)
        and not (variables.is_stored(each) or source.holds(scope, each))
        for each in source.named(source.tree, stored.attr)
    )


def _cutting(source: Source, cuts: list[_Cut]) -> Plan:
    groups: dict[tuple[ast.stmt, bool], list[_Cut]] = {}
    for cut in cuts:
        groups.setdefault((cut.statement, cut.is_after), []).append(cut)
    edits = []
    for (statement, is_after), group in groups.items():
        names, values = ", ".join(cut.name for cut in group), ", ".join(map(_value, group))
        edits.append(
            (source.after if is_after else source.before)(statement, [f"{names} = {values}"])
        )
    if any(_value(cut).startswith(_HELPER) for cut in cuts) and not source.defines(_HELPER):
        edits.insert(0, _helper(source, cuts[0].statement))
    members = " and ".join(f"`{cut.name}`" for cut in cuts)
    each = "" if all(cut.shape == "tensor" for cut in cuts) else "every tensor in "
    return plan(f"Detach {each}{members} between iterations", False, *edits)


def _value(cut: _Cut) -> str:
    return _detached(cut.name, cut.shape.split(" of ")) or f"{_HELPER}({cut.name})"


def _helper(source: Source, near: ast.stmt) -> Edit:
    """Its definition, below the imports, where every later fix can use it too."""
    step, body = source.indent_step(near), source.tree.body
    text = [step * line.count(">") + line.lstrip(">") for line in _HELPER_LINES]
    code = body[ast.get_docstring(source.tree) is not None :]
    imports = list(takewhile(lambda each: isinstance(each, ast.Import | ast.ImportFrom), code))
    if imports and source.is_alone(imports[-1]):
        return source.after(imports[-1], ["", "", *text, ""])
    return source.before(code[len(imports)], [*text, "", ""])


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
