"""Finds the statements of a training step: its backward, and where it ends."""

import ast
from collections.abc import Sequence

from ..evidence import Evidence
from ..places import Place
from .source import Source

_Exit = ast.Return | ast.Continue | ast.Break | ast.Raise


def holder_in(source: Source, block: list[ast.stmt], node: ast.AST) -> ast.stmt | None:
    """The statement of a block that holds a node."""
    around = {node, *source.ancestors(node)}
    return next((each for each in block if each in around), None)


def statement_in(source: Source, scope: ast.AST, calls: Sequence[Place]) -> ast.stmt | None:
    """The statement of a function through which a chain of calls passes."""
    nodes = filter(None, map(source.node_at, calls))
    return next((source.statement(each) for each in nodes if source.scope(each) is scope), None)


def backward_near(source: Source, evidence: Evidence, node: ast.AST) -> ast.stmt | None:
    """The statement of a node's function that runs the backward, or the `with` around it."""
    found = statement_in(source, source.scope(node), evidence.backward_calls)
    while found and isinstance(parent := source.parents[found], ast.With):
        found = parent
    return found


def end_of_step(source: Source, evidence: Evidence, carrying: ast.stmt) -> ast.stmt | None:
    """The last statement of the block that runs the backward, once `carrying` has run too."""
    backward = backward_near(source, evidence, carrying)
    if backward is None:
        return None
    anchor = max(backward, carrying, key=source.start)
    block = source.block(anchor)
    while len(block) > 1 and isinstance(block[-1], _Exit):
        block = block[:-1]
    return block[-1] if anchor in block and source.is_alone(block[-1]) else None
