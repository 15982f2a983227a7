"""Fixes that set one argument: `inplace=`, `broadcast_buffers=` and `retain_graph=`."""

import ast
import re
from collections.abc import Iterator

from ..findings import Evidence
from . import variables, writes
from .edits import Edit, Plan, plan
from .source import Source

_TITLE = "Use `inplace=False`"
# Where `inplace` stands among a layer's arguments, if not first. A function's come after its input.
_POSITIONS = {
    "leakyrelu": 1, "elu": 1, "celu": 1, "rrelu": 2, "threshold": 2, "hardtanh": 2,
    "relu": 0, "relu6": 0, "selu": 0, "silu": 0, "mish": 0, "hardswish": 0, "hardsigmoid": 0,
}  # fmt: skip


def inplace_off(source: Source, evidence: Evidence) -> Iterator[Plan]:
    call = source.node_at(evidence.culprit)
    if not isinstance(call, ast.Call):
        return
    is_function = evidence.culprit == evidence.write
    edits = _switching_off(source, call, is_function)
    if edits is None:
        return
    uses = ([call] if call.args else []) if is_function else _calls_of_layer(source, call)
    known = source.node_at(evidence.write)
    if isinstance(known, ast.Call) and known not in uses and _is_dropped(source, known):
        return
    for use in uses:
        if _is_dropped(source, use):
            if not (use.args and _can_take_result(source, use.args[0])):
                return
            start = source.start(source.statement(use))
            edits.append(source.insert(start, f"{source.code(use.args[0])} = "))
    yield plan(_TITLE, _is_unseen(source, evidence, call, uses), *edits)


def _can_take_result(source: Source, operand: ast.expr) -> bool:
    statement = source.statement(operand)
    return (
        variables.can_rebind(source, operand)
        and not variables.untracked_region(source, operand)
        and (
            not isinstance(operand, ast.Name) or variables.is_read_after(source, statement, operand)
        )
    )


def _is_dropped(source: Source, call: ast.Call) -> bool:
    return isinstance(source.parents[call], ast.Expr)


def _switching_off(source: Source, call: ast.Call, is_function: bool) -> list[Edit] | None:
    for keyword in call.keywords:
        if keyword.arg == "inplace":
            return [source.replace(keyword.value, "False")]
    if any(isinstance(each, ast.Starred) for each in call.args):
        return None
    name = variables.called_name(call).lower().replace("_", "")
    position = 1 if "dropout" in name else _POSITIONS.get(name)
    if position is not None:
        has_training = is_function and ("dropout" in name or name == "rrelu")
        position += is_function + has_training
        if position < len(call.args):
            return [source.replace(call.args[position], "False")]
    last = call.args[-1] if call.args else None
    if position is None and isinstance(last, ast.Constant) and last.value is True:
        return [source.replace(last, "False")]
    if any(keyword.arg is None for keyword in call.keywords):
        return None
    return [source.add_keyword(call, "inplace=False")]  # it overrides that of a `partial`


def _holder(source: Source, constructor: ast.Call) -> ast.expr | None:
    """The name or attribute that a layer is given."""
    parent = source.parents[constructor]
    is_plain = isinstance(parent, ast.Assign) and len(parent.targets) == 1
    return parent.targets[0] if is_plain and isinstance(parent, ast.Assign) else None


def _mentions_of_layer(source: Source, constructor: ast.Call) -> list[ast.expr]:
    holder = _holder(source, constructor)
    if holder is None:
        return []
    owner = next(
        (each for each in source.ancestors(holder) if isinstance(each, ast.ClassDef)), None
    )
    if owner is None or isinstance(holder, ast.Name):
        return variables.reads(source, variables.extent(source, holder), holder)
    family = [owner]
    for each in source.tree.body:
        bases = {ast.unparse(base) for base in getattr(each, "bases", ())}
        if isinstance(each, ast.ClassDef) and any(member.name in bases for member in family):
            family.append(each)
    return [use for member in family for use in variables.reads(source, member, holder)]


def _calls_of_layer(source: Source, constructor: ast.Call) -> list[ast.Call]:
    return [
        parent
        for each in _mentions_of_layer(source, constructor)
        if isinstance(parent := source.parents[each], ast.Call) and parent.func is each
    ]


def _is_unseen(source: Source, evidence: Evidence, call: ast.Call, uses: list[ast.Call]) -> bool:
    """Whether, at every use, only the result shows the write."""
    if evidence.is_shared or evidence.is_view:
        return False
    if not uses:
        return not evidence.names and _follows_a_layer(source, evidence, call)
    is_only_called = call in uses or len(uses) == len(_mentions_of_layer(source, call))
    known = source.node_at(evidence.write)
    if not (is_only_called and known in uses and all(use.args for use in uses)):
        return False
    for use in uses:
        owner, statement = variables.viewed(use.args[0]), source.statement(use)
        names = (source.code(owner),) if isinstance(owner, ast.Name) else ()
        if use is known and evidence.names != names:
            return False
        if not _is_dropped(source, use) and writes.is_read_again(source, use, use.args[0]):
            return False
        is_temporary = isinstance(owner, ast.Call | ast.BinOp)
        if not (is_temporary or variables.is_private(source, statement, owner)):
            return False
    return True


def _follows_a_layer(source: Source, evidence: Evidence, constructor: ast.Call) -> bool:
    """Whether it goes straight into a stack of layers, where it gets the previous one's result."""
    parent = source.parents[constructor]
    name = variables.called_name(parent)
    if isinstance(parent, ast.Call) and name == "Sequential":
        return parent.args[:1] != [constructor]
    is_saved_in_the_stack = evidence.save == evidence.write
    return is_saved_in_the_stack and (isinstance(parent, ast.List) or name == "append")


def broadcast_off(source: Source, evidence: Evidence) -> Iterator[Plan]:
    call = source.node_at(evidence.culprit)
    name = re.escape(variables.called_name(call))
    is_wrapper = name in ("DistributedDataParallel", "DDP") or re.search(
        rf"DistributedDataParallel\s+as\s+{name}\b|\b{name}\s*=[\w.\s]*DistributedDataParallel\b",
        source.text,
    )
    if isinstance(call, ast.Call) and is_wrapper:
        yield from _setting(source, call, "broadcast_buffers", "False", position=4)


def graph_retained(source: Source, evidence: Evidence) -> Iterator[Plan]:
    """For two backwards in one step. One that meets its own graph again needs a `detach`."""
    first = source.node_at(evidence.freed_by)
    if isinstance(first, ast.Call) and evidence.freed_by != evidence.culprit:
        name, is_method = variables.called_name(first), variables.subject(first) not in first.args
        if name in ("backward", "grad"):
            position = 3 if name == "grad" else 2 - is_method
            yield from _setting(source, first, "retain_graph", "True", position)


def _setting(
    source: Source, call: ast.Call, name: str, value: str, position: int
) -> Iterator[Plan]:
    given = [each.value for each in call.keywords if each.arg == name] or call.args[position:][:1]
    title = f"Pass `{name}={value}`"
    if given:
        yield plan(title, False, source.replace(given[0], value))
    elif all(each.arg for each in call.keywords):  # `**options` may hold it already
        yield plan(title, False, source.add_keyword(call, f"{name}={value}"))
