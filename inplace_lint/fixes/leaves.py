"""Fixes for a write to a leaf: hide an update from autograd, but never a term of the loss."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace

from . import variables, writes
from .edits import Edit, Plan, plan
from .source import Function, Source
from .writes import Write

_INITIALISER = re.compile(r"_*(init|reset|load)(_.*|ial.*)?|.*_init")
_FACTORY = re.compile(r"(new_)?(zeros|ones|full|empty|eye|rand|randn|arange|tensor)(_like)?")


def plans(write: Write) -> Iterator[Plan]:
    source, owner = write.source, write.owner
    scope = source.scope(write.node)
    inputs = _inputs(write)
    # Another caller may pass a computed tensor, whose gradient `no_grad` would falsify.
    is_argument = source.code(owner) in variables.parameters(scope)
    is_weight = write.evidence.is_parameter or not is_argument
    is_constant = all(_is_constant(source, each) for each in inputs)
    is_update = any(_holds_gradient(source, each) for each in inputs)
    is_setup = isinstance(scope, Function) and bool(_INITIALISER.fullmatch(scope.name))
    if is_update or (is_weight and (is_constant or is_setup)):
        yield from _under_no_grad(write, True)
    elif write.evidence.is_parameter:
        yield from _under_no_grad(write, False)
    elif not _is_optimised(write):
        is_safe = _is_accumulator(write)
        for each in (*writes.rewrites(write), *writes.copy_first(write)):
            yield replace(each, fix=replace(each.fix, is_safe=each.fix.is_safe and is_safe))


def _inputs(write: Write) -> list[ast.expr]:
    if not isinstance(write.node, ast.Call):
        return [write.node.value]
    calls = [each for each in ast.walk(write.statement) if isinstance(each, ast.Call)]
    given = [
        part for call in calls for part in (*call.args, *(each.value for each in call.keywords))
    ]
    return [each for each in given if each is not write.target]


def _is_constant(source: Source, node: ast.expr, depth: int = 8) -> bool:
    """Whether no gradient could flow into it."""
    if depth == 0:
        return False
    if isinstance(node, ast.Name):
        made = variables.definition(source, source.statement(node), node)
        stores = sum(map(variables.is_stored, variables.mentions(source.scope(node), node)))
        return made is not None and stores == 1 and _is_constant(source, made.value, depth - 1)
    if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Tuple | ast.List):
        parts = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
        return all(_is_constant(source, each, depth - 1) for each in parts)
    if isinstance(node, ast.Call):
        name = variables.called_name(node)
        is_new = bool(_FACTORY.fullmatch(name)) and "requires_grad" not in source.code(node)
        return is_new or name in ("detach", "item", "from_numpy")
    return isinstance(node, ast.Constant) or getattr(node, "attr", "") == "data"


def _reads_grad(node: ast.AST) -> bool:
    return any(getattr(each, "attr", "") == "grad" for each in ast.walk(node))


def _holds_gradient(source: Source, node: ast.expr) -> bool:
    """Whether it reads `.grad`, or a variable that was set from `.grad` or `autograd.grad`."""
    scope = source.scope(node)
    bindings = [
        source.statement(mention)
        for name in ast.walk(node)
        if isinstance(name, ast.Name)
        for mention in variables.mentions(scope, name)
        if variables.is_stored(mention)
    ]
    values = [each.value for each in bindings if isinstance(each, ast.Assign)]
    # With `create_graph`, a gradient may be a term of a loss.
    values = [] if "create_graph" in source.text else values
    return any(map(_reads_grad, [node, *values]))


def _is_optimised(write: Write) -> bool:
    """Whether the program counts on the variable staying a leaf."""
    source = write.source
    for node in variables.mentions(source.scope(write.node), write.owner):
        parent = source.parents[node]
        if getattr(parent, "attr", "") == "grad" or (
            isinstance(parent, ast.List)
            and "optim" in source.code(source.statement(node)).partition("\n")[0]
        ):
            return True
    return False


def _is_accumulator(write: Write) -> bool:
    """Whether it starts as a new constant, so that no one wants the gradient of the leaf."""
    source = write.source
    made = variables.definition(source, write.statement, write.owner)
    uses = variables.reads(source, source.scope(write.node), write.owner)
    return (
        made is not None
        and variables.called_name(variables.viewed(made.value)) in ("zeros", "tensor", "zeros_like")
        and not any(isinstance(source.parents[each], ast.List) for each in uses)
    )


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
    yield plan("Write under `torch.no_grad()`", is_safe, *imports, *edits)


def _continues_block(source: Source, statement: ast.stmt, header: str, step: str) -> bool:
    """Whether indenting it is enough, as the block just above is the right one."""
    block = source.block(statement)
    above = block[block.index(statement) - 1]
    may_be_in_other_cell = source.path.suffix == ".ipynb" and not source.indent(statement)
    return (
        isinstance(above, ast.With)
        and above.end_lineno == statement.lineno - 1
        and source.lines[above.lineno - 1].strip() == header
        and source.indent(above.body[0]) == source.indent(statement) + step
        and not may_be_in_other_cell
    )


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
    from_torch = [
        each for each in body if re.match(r"(from|import) torch\b", source.lines[each.lineno - 1])
    ]
    code = [
        each
        for each in body[ast.get_docstring(source.tree) is not None :]
        if getattr(each, "module", "") != "__future__"
    ]
    return "torch.no_grad", [source.before((from_torch or code)[0], ["import torch"])]
