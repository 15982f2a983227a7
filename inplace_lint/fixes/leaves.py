"""Fixes for a write to a leaf: hide an update from autograd, but never a term of the loss."""

import ast
from collections.abc import Iterator
from dataclasses import replace

from ..edits import Edit, Fix
from ..evidence import Inflow
from . import calls, variables, writes
from .plans import Plan, plan
from .source import Source
from .writes import Write


def plans(write: Write) -> Iterator[Plan]:
    facts, inputs = write.facts, write.inputs
    is_update = facts.inflow is not Inflow.OTHER and any(
        _holds_own_gradient(write, each) for each in inputs
    )
    is_constant = (
        (facts.inflow is Inflow.NONE and not write.may_have_other_operands)
        or all(_is_constant(write.source, each) for each in inputs)
        or (facts.is_in_constructor and (facts.is_parameter or facts.inflow is not Inflow.OTHER))
    )
    if is_update or (is_constant and _is_always_a_leaf(write)):
        yield from _under_no_grad(write, True)
    elif facts.is_parameter or facts.must_stay_a_leaf:
        # In a forward pass, what it takes in is an activation, whose gradient would be lost.
        if facts.inflow < Inflow.UNKNOWN or (facts.is_parameter and not _is_in_forward(write)):
            yield from _under_no_grad(write, False)
    else:
        is_total = facts.inflow is Inflow.OTHER and _starts_from_a_constant(write)
        for each in (*writes.rewrites(write), *writes.copy_first(write)):
            yield each if is_total else each.unsafe()


def _is_always_a_leaf(write: Write) -> bool:
    """`no_grad` would falsify the gradient of a computed tensor, at another call or iteration."""
    source, owner, facts = write.source, write.owner, write.facts
    if facts.is_parameter or not facts.is_leaf or facts.must_stay_a_leaf:
        return facts.is_leaf
    stores = filter(
        variables.is_stored, variables.mentions(source, variables.extent(source, owner), owner)
    )
    assignments = [each for each in map(source.statement, stores) if each is not write.statement]
    is_given = source.code(owner) in variables.parameters(source.scope(owner))
    made = variables.definition(source, write.statement, owner)
    is_just_made = made in source.block(write.statement) and write.is_private
    return (is_just_made and made is not None and _makes_a_leaf(made)) or (
        bool(assignments) and not is_given and all(map(_makes_a_leaf, assignments))
    )


def _makes_a_leaf(statement: ast.stmt) -> bool:
    value = statement.value if isinstance(statement, ast.Assign) else None
    return isinstance(value, ast.Call) and _passes(value, "requires_grad")


def _passes(call: ast.Call, keyword: str) -> bool:
    return any(each.arg == keyword for each in call.keywords)


def _is_in_forward(write: Write) -> bool:
    source = write.source
    callers = filter(None, map(source.node_at, write.evidence.culprit_calls))
    return any(getattr(source.scope(each), "name", "") == "forward" for each in callers)


def _is_constant(source: Source, node: ast.expr, depth: int = 8) -> bool:
    """Whether no gradient could flow into it."""
    if depth == 0:
        return False
    if isinstance(node, ast.Name):
        made = variables.definition(source, source.statement(node), node)
        stores = sum(map(variables.is_stored, variables.mentions(source, source.scope(node), node)))
        return made is not None and stores == 1 and _is_constant(source, made.value, depth - 1)
    if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Tuple | ast.List):
        parts = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
        return all(_is_constant(source, each, depth - 1) for each in parts)
    if isinstance(node, ast.Call):
        name = calls.called_name(node)
        is_new = name in calls.FACTORIES and not _passes(node, "requires_grad")
        return is_new or name in ("detach", "item", "from_numpy")
    return isinstance(node, ast.Constant) or getattr(node, "attr", "") == "data"


def _holds_own_gradient(write: Write, node: ast.expr) -> bool:
    """Whether it reads the leaf's gradient, directly or through a variable."""
    source, owner = write.source, write.owner

    def is_gradient(part: ast.AST) -> bool:
        if isinstance(part, ast.Call) and calls.called_name(part) == "grad":
            # With `create_graph`, a gradient may be a term of a loss.
            return bool(variables.mentions(source, part, owner)) and not _passes(
                part, "create_graph"
            )
        return (
            isinstance(part, ast.Attribute)
            and part.attr == "grad"
            and variables.same(part.value, owner)
        )

    names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
    made = filter(None, (variables.definition(source, write.statement, name) for name in names))
    values = [node, *(each.value for each in made)]
    return any(is_gradient(part) for value in values for part in ast.walk(value))


def _starts_from_a_constant(write: Write) -> bool:
    """Whether it is a total, so that no one wants the gradient of the leaf."""
    source = write.source
    made = variables.definition(source, write.statement, write.owner)
    start = calls.viewed(source, made.value) if made else None
    return calls.called_name(start) in ("zeros", "tensor", "zeros_like", "new_zeros")


def _under_no_grad(write: Write, is_safe: bool) -> Iterator[Plan]:
    source, statement = write.source, write.statement
    is_only_a_write = statement is write.node or isinstance(statement, ast.Expr)
    if not is_only_a_write or source.lines_of(statement) is None:
        return
    name, imports = _no_grad_name(source)
    step, header = source.indent_step(statement), f"with {name}():"
    edits = (
        []
        if _continues_block(source, statement, header, step)
        else [source.before(statement, [header])]
    )
    column = len(source.indent(statement))
    for line in range(statement.lineno, source.end(statement)[0] + 1):
        text = source.lines[line - 1]
        if text.strip() and text.startswith(source.indent(statement)):
            edits.append(source.insert((line, column), step))
    made = plan("Write under `torch.no_grad()`", is_safe, *imports, *edits)
    proviso = "" if is_safe else "no gradient should flow through the write"
    yield replace(made, words=f"put it under `{header}`", proviso=proviso)


def _continues_block(source: Source, statement: ast.stmt, header: str, step: str) -> bool:
    """Whether indenting it is enough, as the block just above is the right one."""
    block = source.block(statement)
    above = block[block.index(statement) - 1]
    return (
        isinstance(above, ast.With)
        and above.end_lineno == statement.lineno - 1
        and source.lines[above.lineno - 1].strip() == header
        and source.indent(above.body[0]) == source.indent(statement) + step
        and not source.may_border_a_cell(statement)
    )


def joined(above: Fix, fix: Fix) -> Fix:
    """Without its own `with` line, if the fix just above it opens the same block."""
    headers = [each for each in fix.edits if each.replacement.lstrip().startswith("with ")]
    is_adjacent = (
        above.path == fix.path
        and len(headers) == 1
        and above.edits[-1].place.line == headers[0].place.line - 1
        and any(each.replacement == headers[0].replacement for each in above.edits)
        and (fix.path.suffix != ".ipynb" or headers[0].replacement[0].isspace())  # in one cell
    )
    edits = tuple(each for each in fix.edits if each not in headers)
    return replace(fix, edits=edits) if is_adjacent else fix


def _no_grad_name(source: Source) -> tuple[str, list[Edit]]:
    """How this file can spell `torch.no_grad`, and the import that it needs for that."""
    body = source.tree.body
    for statement in body:
        for alias in statement.names if isinstance(statement, ast.Import | ast.ImportFrom) else ():
            if isinstance(statement, ast.ImportFrom):
                if (statement.module, alias.name) == ("torch", "no_grad"):
                    return alias.asname or alias.name, []
            elif alias.name == "torch" or (alias.name.startswith("torch.") and not alias.asname):
                return f"{alias.asname or 'torch'}.no_grad", []
    from_torch = [each for each in body if _module_of(each).partition(".")[0] == "torch"]
    code = [
        each
        for each in body[ast.get_docstring(source.tree) is not None :]
        if getattr(each, "module", "") != "__future__"
    ]
    return "torch.no_grad", [source.before((from_torch or code)[0], ["import torch"])]


def _module_of(statement: ast.stmt) -> str:
    if isinstance(statement, ast.Import):
        return statement.names[0].name
    return statement.module or "" if isinstance(statement, ast.ImportFrom) else ""
