"""Gives the write and the saving ops different tensors, with `.clone()`."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from ..evidence import Evidence
from . import calls, variables
from .plans import UNSEEN, Plan, plan
from .source import Nested, Simple, Source


def at_the_saves(source: Source, evidence: Evidence) -> Iterator[Plan]:
    """Everything else still sees the write, so no value changes."""
    found = [source.node_at(each) for each in evidence.saved]
    saved = [each for each in found if isinstance(each, ast.expr)]
    if len(saved) == len(found) and not any(variables.may_be_plain(source, each) for each in saved):
        made = cloning(source, saved, "Clone the tensor where it is saved for backward")
        if any(_may_be_hooked(source, each) for each in saved):
            made = replace(made.unsafe(), proviso="no forward hook needs to see the write")
        elif evidence.write and evidence.write.may_be_saved_unseen:
            made = replace(made.unsafe(), proviso="whatever computed it has not saved it too")
        yield made


def _may_be_hooked(source: Source, saved: ast.expr) -> bool:
    """Whether it is a layer's result, which a hook gets before the clone is made."""
    is_unknown = isinstance(saved, ast.Call) and calls.effect(source, saved) is calls.Effect.UNKNOWN
    return is_unknown and bool(source.named(source.tree, "register_forward_hook"))


def cloning(source: Source, nodes: list[ast.expr], title: str) -> Plan:
    # Where several end at one place, as in `a * b`, the inner one's suffix comes first.
    inner_first = sorted(nodes, key=source.start, reverse=True)
    edits = (edit for node in inner_first for edit in source.append(node, ".clone()"))
    return replace(plan(title, True, *edits), parts=tuple(nodes))


def before_the_write(source: Source, written: ast.expr, is_safe: bool) -> Iterator[Plan]:
    """Only this variable sees the write afterwards."""
    statement = source.statement(written)
    is_deferred = any(isinstance(each, Nested) for each in source.ancestors(written))
    if isinstance(statement, Simple) and not is_deferred and variables.can_rebind(source, written):
        name = source.code(written)
        line = f"{name} = {name}.clone()"
        if source.is_alone(statement):
            edit = source.before(statement, [line])
        else:
            edit = source.insert(source.start(statement), f"{line}; ")
        made = plan(f"Clone `{name}` before writing to it", is_safe, edit)
        yield replace(made, proviso="" if is_safe else UNSEEN)
