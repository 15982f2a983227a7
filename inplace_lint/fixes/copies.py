"""Gives the write and the saving ops different tensors, with `.clone()`."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from ..evidence import Evidence
from . import variables
from .plans import UNSEEN, Plan, plan
from .source import Nested, Simple, Source


def at_the_saves(source: Source, evidence: Evidence) -> Iterator[Plan]:
    """Everything else still sees the write, so no value changes."""
    found = [source.node_at(each) for each in evidence.saved]
    saved = [each for each in found if isinstance(each, ast.expr)]
    if len(saved) == len(found) and not any(variables.may_be_plain(source, each) for each in saved):
        yield cloning(source, saved, "Clone the tensor where it is saved for backward")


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
