"""What a function's own text shows about its variables, on every call and every iteration."""

import ast
from collections.abc import Iterator

from .source import Function, Nested, Source

# Methods and functions that may return their tensor itself, or a view of it.
_ALIASING = frozenset(
    """as_tensor bfloat16 chunk contiguous cpu cuda detach diagonal double dropout dropout1d
    dropout2d dropout3d expand expand_as flatten float from_numpy get getattr half moveaxis movedim
    narrow next numpy permute pop rearrange reshape reshape_as select split squeeze swapaxes t to
    transpose type type_as unbind unflatten unfold unsqueeze view view_as""".split()
)
_ALIASING_ATTRIBUTES = ("T", "mT", "data")
_GRAD_MODES = ("no_grad", "inference_mode", "set_grad_enabled")


def called_name(node: ast.AST | None) -> str:
    """The last part of what a call calls."""
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "attr", None) or getattr(function, "id", "")


def is_path(node: ast.AST) -> bool:
    """Whether it names a place, such as `self.maps[i - 1]`, and so may be evaluated twice."""
    effects = ast.Call | ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom
    is_place = isinstance(node, ast.Name | ast.Attribute | ast.Subscript)
    return is_place and not any(isinstance(each, effects) for each in ast.walk(node))


def same(one: ast.AST, other: ast.AST) -> bool:
    if isinstance(one, ast.Name):
        return isinstance(other, ast.Name) and one.id == other.id
    return type(one) is type(other) and ast.unparse(one) == ast.unparse(other)


def viewed(node: ast.expr) -> ast.expr:
    """The variable or attribute whose memory an expression may share, or else the expression."""
    while True:
        if isinstance(node, ast.Subscript) or (
            isinstance(node, ast.Attribute) and node.attr in _ALIASING_ATTRIBUTES
        ):
            node = node.value
        elif isinstance(node, ast.Call) and _may_alias(node) and (tensor := subject(node)):
            node = tensor
        else:
            return node


def subject(call: ast.Call) -> ast.expr | None:
    """The tensor that a call works on: a method's receiver or a function's first argument."""
    if isinstance(call.func, ast.Attribute) and not is_library(call.func.value):
        return call.func.value
    return call.args[0] if call.args else None


def is_library(node: ast.expr) -> bool:
    """By the usual names, since pasted code comes without its imports."""
    while isinstance(node, ast.Attribute):
        node = node.value
    names = ("torch", "th", "F", "nn", "functional", "init", "einops")
    return isinstance(node, ast.Name) and node.id in names


def _may_alias(call: ast.Call) -> bool:
    name = called_name(call)
    has_option = any(keyword.arg in ("inplace", "out") for keyword in call.keywords)
    is_attribute_of_self = getattr(getattr(call.func, "value", None), "id", "") == "self"
    return not is_attribute_of_self and (name in _ALIASING or name.endswith("_") or has_option)


def mentions(scope: ast.AST, path: ast.expr) -> Iterator[ast.expr]:
    for node in ast.walk(scope):
        if isinstance(node, ast.Name):
            if isinstance(path, ast.Name) and node.id == path.id:
                yield node
        elif (
            isinstance(node, ast.Attribute | ast.Subscript)
            and getattr(node, "attr", "") == getattr(path, "attr", "")
            and same(node, path)
        ):
            yield node


def is_stored(node: ast.expr) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def reads(source: Source, scope: ast.AST, path: ast.expr) -> list[ast.expr]:
    return [
        node
        for node in mentions(scope, path)
        if not is_stored(node) or isinstance(source.parents[node], ast.AugAssign)
    ]


def is_read_after(source: Source, statement: ast.stmt, path: ast.expr) -> bool:
    """Further down its function, or elsewhere in a loop around it."""
    loops = source.loops(statement)
    return any(
        source.start(node) >= source.end(statement) or (loops and source.holds(loops[-1], node))
        for node in reads(source, source.scope(statement), path)
        if not source.holds(statement, node)
    )


def parameters(scope: Function | ast.Module) -> list[str]:
    if isinstance(scope, ast.Module):
        return []
    return [node.arg for node in ast.walk(scope.args) if isinstance(node, ast.arg)]


def _is_declared(source: Source, scope: ast.AST, name: str) -> bool:
    declared = [each for each in ast.walk(scope) if isinstance(each, ast.Global | ast.Nonlocal)]
    return any(name in each.names and source.scope(each) is scope for each in declared)


def is_local(source: Source, use: ast.expr, name: str) -> bool:
    scope = source.scope(use)
    stores = (each for each in mentions(scope, use) if is_stored(each))
    is_bound = name in parameters(scope) or any(source.scope(each) is scope for each in stores)
    return is_bound and not _is_declared(source, scope, name)


def can_rebind(source: Source, path: ast.expr) -> bool:
    """Whether assigning to it leaves the other uses of the name meaning what they did."""
    if not isinstance(path, ast.Name):
        return is_path(path)
    return is_local(source, path, path.id) or _is_declared(source, source.scope(path), path.id)


def extent(source: Source, path: ast.expr) -> ast.AST:
    """Where the same text may mean the same variable or attribute."""
    return source.scope(path) if isinstance(path, ast.Name) else source.tree


def targets_of(assignment: ast.Assign) -> list[ast.expr]:
    return [part for each in assignment.targets for part in getattr(each, "elts", [each])]


def definition(source: Source, statement: ast.stmt, path: ast.expr) -> ast.Assign | None:
    """The nearest `path = ...` that runs before a statement, whichever branches are taken."""
    for outer in (statement, *source.ancestors(statement)):
        if isinstance(outer, Function | ast.ClassDef) and outer is not statement:
            break
        block = source.block(outer) if isinstance(outer, ast.stmt) else []
        for earlier in reversed(block[: block.index(outer)] if outer in block else []):
            if isinstance(earlier, ast.Assign) and any(
                same(each, path) for each in targets_of(earlier)
            ):
                return earlier
    return None


def is_private(source: Source, statement: ast.stmt, name: ast.expr) -> bool:
    """Whether the variable is the only way to its tensor when the statement runs.

    The analysis vouches for one call and one iteration. This extends that to all of them.
    """
    made = definition(source, statement, name)
    while made and same(viewed(made.value), name):
        made = definition(source, made, name)
    if made is None or not isinstance(name, ast.Name):
        return False
    repeating = [loop for loop in source.loops(statement) if not source.holds(loop, made)]
    first, last = source.start(made), source.end(repeating[-1] if repeating else statement)
    scope = source.scope(statement)
    for node in mentions(scope, name):
        if source.scope(node) is not scope:
            if not is_local(source, node, name.id):
                return False
        elif first <= source.start(node) < last and (
            not _is_bound_afresh(source, node) if is_stored(node) else escapes(source, node)
        ):
            return False
    return True


def _is_bound_afresh(source: Source, name: ast.expr) -> bool:
    binding = source.statement(name)
    if not isinstance(binding, ast.Assign):
        return isinstance(binding, ast.AugAssign)
    origin = viewed(binding.value)
    is_new = isinstance(origin, ast.Call | ast.BinOp | ast.Constant) or same(origin, name)
    return is_new and len(binding.targets) == 1


def escapes(source: Source, use: ast.expr) -> bool:
    """Whether a use of a variable leaves another reference to its tensor behind."""
    node: ast.AST = use
    for parent in source.ancestors(use):
        if isinstance(parent, ast.Assign):
            return node is parent.value and not all(same(each, use) for each in parent.targets)
        if isinstance(parent, ast.Call):
            is_statement = isinstance(source.parents[parent], ast.Expr)
            if not same(viewed(parent), use):
                keeps = is_statement and called_name(parent) != "print"
                return keeps and node is not parent.func and not called_name(parent).endswith("_")
        elif isinstance(parent, ast.Attribute):
            if parent.attr not in _ALIASING_ATTRIBUTES and not isinstance(
                source.parents[parent], ast.Call
            ):
                return False
        elif isinstance(parent, ast.AugAssign):
            return node is parent.value and isinstance(node, ast.List | ast.Tuple)
        elif isinstance(parent, ast.BinOp):
            if not isinstance(node, ast.List | ast.Tuple):
                return False
        elif isinstance(parent, ast.Subscript):
            if node is parent.slice:
                return False
        elif isinstance(parent, ast.Compare | ast.UnaryOp | ast.FormattedValue):
            return False
        elif isinstance(parent, ast.Yield | ast.NamedExpr | ast.AnnAssign | ast.For | Nested):
            return True
        elif isinstance(parent, ast.stmt):
            return False
        node = parent
    return False


def untracked_region(source: Source, node: ast.AST) -> ast.AST | None:
    """The `no_grad` block or function around a node."""
    for outer in source.ancestors(node):
        managers: list[ast.expr] = []
        if isinstance(outer, ast.With):
            managers = [item.context_expr for item in outer.items]
        elif isinstance(outer, Function):
            managers = outer.decorator_list
        if any(mode in ast.unparse(each) for each in managers for mode in _GRAD_MODES):
            return outer
    return None


def may_be_none(source: Source, path: ast.expr) -> bool:
    """Whether its function, or for an attribute its file, sets it to None or tests for that."""
    scope = extent(source, path)
    nearby = [
        child
        for node in mentions(scope, path)
        if isinstance(parent := source.parents[node], ast.Assign | ast.Compare)
        for child in ast.iter_child_nodes(parent)
    ]
    if isinstance(path, ast.Name) and isinstance(scope, Function):
        given = [*scope.args.posonlyargs, *scope.args.args][::-1]
        defaults = [
            *zip(given, scope.args.defaults[::-1], strict=False),
            *zip(scope.args.kwonlyargs, scope.args.kw_defaults, strict=True),
        ]
        nearby += [default for each, default in defaults if default and each.arg == path.id]
    return any(isinstance(each, ast.Constant) and each.value is None for each in nearby)
