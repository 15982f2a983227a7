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
_OPTIMIZER = re.compile(r"optim\.|\b(SGD|Adam\w*|LBFGS|RMSprop)$")
_FACTORY = re.compile(r"(new_)?(zeros|ones|full|empty|eye|rand|randn|arange|tensor)(_like)?")


def plans(write: Write) -> Iterator[Plan]:
    source, inputs = write.source, _inputs(write)
    scope = source.scope(write.node)
    function = scope.name if isinstance(scope, Function) else ""
    is_stored = write.evidence.is_parameter or isinstance(write.owner, ast.Attribute)
    is_setup = is_stored and bool(_INITIALISER.fullmatch(function))
    is_update = any(_holds_own_gradient(write, each) for each in inputs)
    # At another call or iteration, a variable may hold a computed tensor, whose gradient
    # `no_grad` would falsify.
    is_always_leaf = write.evidence.is_parameter or _is_optimised(write) or _is_just_made(write)
    is_constant = all(_is_constant(source, each) for each in inputs)
    if is_setup or is_update or (is_always_leaf and is_constant):
        yield from _under_no_grad(write, True)
    elif write.evidence.is_parameter:
        names = {
            each.id for node in inputs for each in ast.walk(node) if isinstance(each, ast.Name)
        }
        if function != "forward" or names <= {"self"}:  # else it takes in an activation
            yield from _under_no_grad(write, False)
    elif not _is_optimised(write):
        is_safe = _is_accumulator(write)
        for each in (*writes.rewrites(write), *writes.copy_first(write)):
            yield replace(each, fix=replace(each.fix, is_safe=each.fix.is_safe and is_safe))


def _is_just_made(write: Write) -> bool:
    source = write.source
    made = variables.definition(source, write.statement, write.owner)
    return (
        made in source.block(write.statement)
        and made is not None
        and "requires_grad=True" in source.code(made)
        and variables.is_private(source, write.statement, write.owner)
    )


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


def _holds_own_gradient(write: Write, node: ast.expr) -> bool:
    """Whether it reads the leaf's gradient, directly or through a variable."""
    source, owner = write.source, write.owner

    def is_gradient(part: ast.AST) -> bool:
        if isinstance(part, ast.Call) and variables.called_name(part) == "grad":
            # With `create_graph`, a gradient may be a term of a loss.
            return any(variables.mentions(part, owner)) and "create_graph" not in source.code(part)
        return (
            isinstance(part, ast.Attribute)
            and part.attr == "grad"
            and variables.same(part.value, owner)
        )

    names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
    made = filter(None, (variables.definition(source, write.statement, name) for name in names))
    values = [node, *(each.value for each in made)]
    return any(is_gradient(part) for value in values for part in ast.walk(value))


def _is_optimised(write: Write) -> bool:
    """Whether the program counts on the variable staying a leaf."""
    source = write.source
    for node in variables.mentions(variables.extent(source, write.owner), write.owner):
        calls = [each for each in source.ancestors(node) if isinstance(each, ast.Call)]
        if getattr(source.parents[node], "attr", "") == "grad" or any(
            _OPTIMIZER.search(source.code(call.func)) for call in calls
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
    return (
        isinstance(above, ast.With)
        and above.end_lineno == statement.lineno - 1
        and source.lines[above.lineno - 1].strip() == header
        and source.indent(above.body[0]) == source.indent(statement) + step
        and not source.may_border_a_cell(statement)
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
