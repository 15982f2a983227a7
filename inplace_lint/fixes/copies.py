"""Gives the write and the saving op different tensors, with `.clone()`."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from ..findings import Evidence
from . import variables
from .edits import Edit, Plan, plan
from .source import Nested, Simple, Source

_SEVERAL_OUTPUTS = frozenset(
    """RNN LSTM GRU LSTMCell MultiheadAttention max min median mode sort topk kthvalue cummax cummin
    std_mean var_mean aminmax svd eig eigh qr slogdet""".split()
)
_ALIAS = "[...]"  # understood wherever `.clone()` is, but it copies nothing


def at_the_save(source: Source, evidence: Evidence, written: ast.expr | None) -> Iterator[Plan]:
    """Everything else still sees the write, so no value changes."""
    save = source.node_at(evidence.save)
    if save is None or evidence.saver_writes:
        return
    if evidence.saved_part == "output":
        if isinstance(save, ast.Call | ast.BinOp) and _is_one_tensor(source, save, evidence):
            yield _cloning(source, [save], "Clone the result that is saved for backward")
        return
    title = "Give the saving op a `.clone()`"
    operands = [each for each in _operands(save) if not variables.may_be_none(source, each)]
    origins = _origins(source, written) if written else set()
    related = [each for each in operands if origins & _origins(source, each)]
    if related:
        yield _cloning(source, related, title)
    # A layer saves its own weights and buffers too, and those are not among its operands.
    is_certain = len(operands) == 1 and evidence.saved_part == "input" and not evidence.is_parameter
    for operand in operands:
        if [operand] != related:
            yield replace(_cloning(source, [operand], title), is_guess=not is_certain)


def before_the_write(source: Source, written: ast.expr, is_safe: bool) -> Iterator[Plan]:
    """Only this variable sees the write afterwards."""
    statement = source.statement(written)
    is_deferred = any(isinstance(each, Nested) for each in source.ancestors(written))
    if isinstance(statement, Simple) and not is_deferred and variables.can_rebind(source, written):
        name = source.code(written)

        def rebinding(suffix: str) -> Edit:
            if source.is_alone(statement):
                return source.before(statement, [f"{name} = {name}{suffix}"])
            return source.insert(source.start(statement), f"{name} = {name}{suffix}; ")

        cloning = plan(f"Clone `{name}` before writing to it", is_safe, rebinding(".clone()"))
        yield replace(cloning, control=() if is_safe else (rebinding(_ALIAS),))


def _cloning(source: Source, nodes: list[ast.expr], title: str) -> Plan:
    def appending(suffix: str) -> Plan:
        return plan(title, True, *(edit for node in nodes for edit in source.append(node, suffix)))

    return replace(appending(".clone()"), control=appending(_ALIAS).fix.edits)


def _is_one_tensor(source: Source, save: ast.expr, evidence: Evidence) -> bool:
    parent = source.parents[save]
    targets = parent.targets if isinstance(parent, ast.Assign) else []
    is_unpacked = any(isinstance(each, ast.Tuple | ast.List) for each in targets)
    return not is_unpacked and evidence.saver.rpartition(".")[2] not in _SEVERAL_OUTPUTS


def _operands(save: ast.expr | ast.stmt) -> list[ast.expr]:
    found: list[ast.expr] = []
    if isinstance(save, ast.BinOp):
        found = [save.left, save.right]
    elif isinstance(save, ast.Subscript):
        found = [save.slice]
    elif isinstance(save, ast.AugAssign):
        found = [save.value]
    elif isinstance(save, ast.Call):
        found = [*save.args, *(each.value for each in save.keywords if each.arg)]
        receiver = variables.subject(save)
        is_method = variables.called_name(save) != "apply" and getattr(receiver, "id", "") != "self"
        if receiver and receiver not in found and is_method:
            found.insert(0, receiver)
    parts = [part for each in found for part in getattr(each, "elts", [each])]
    kinds = ast.Name | ast.Attribute | ast.Subscript | ast.Call
    return [each for each in parts if isinstance(each, kinds)]


def _origins(source: Source, node: ast.expr) -> set[str]:
    """The variables whose memory it may share, as far as its function shows."""
    origin = variables.viewed(node)
    made = variables.definition(source, source.statement(node), origin)
    earlier = [variables.viewed(made.value)] if made else []
    return {ast.unparse(each) for each in (origin, *earlier) if variables.is_path(each)}
