"""What a function's own text shows about its variables, on every call and every iteration."""

import ast
from bisect import bisect_left
from collections.abc import Iterable

from .source import Function, Source, offset, remembered, within


def is_path(node: ast.AST) -> bool:
    """Whether it names a place, such as `self.maps[i - 1]`, and so may be evaluated twice."""
    effects = ast.Call | ast.NamedExpr | ast.Await | ast.Yield | ast.YieldFrom
    is_place = isinstance(node, ast.Name | ast.Attribute | ast.Subscript)
    return is_place and not any(isinstance(each, effects) for each in ast.walk(node))


def is_number(node: ast.expr) -> bool:
    """Whether it is made of literals alone."""
    return not any(isinstance(each, ast.Name) for each in ast.walk(node))


def same(one: ast.AST, other: ast.AST) -> bool:
    if isinstance(one, ast.Name):
        return isinstance(other, ast.Name) and one.id == other.id
    return type(one) is type(other) and ast.unparse(one) == ast.unparse(other)


def mentions(source: Source, scope: ast.AST, path: ast.expr) -> list[ast.expr]:
    return within(everywhere(source, path), scope, scope)


def everywhere(source: Source, path: ast.expr) -> list[ast.expr]:
    """Its mentions in the whole file, in order."""
    holder = path
    while isinstance(holder, ast.Subscript):
        holder = holder.value
    name = getattr(holder, "id", None) or getattr(holder, "attr", "")
    return _paths_through(source, name).get(ast.unparse(path), [])


@remembered
def _paths_through(source: Source, name: str) -> dict[str, list[ast.expr]]:
    """The variables and attributes of a name, and their items, by their code."""
    found: dict[str, list[ast.expr]] = {}
    for node in source.named(source.tree, name):
        path: ast.expr = node
        while True:
            found.setdefault(ast.unparse(path), []).append(path)
            item = source.parents[path]
            if not (isinstance(item, ast.Subscript) and item.value is path):
                break
            path = item
    return found


def is_stored(node: ast.expr) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def _is_read(source: Source, node: ast.expr) -> bool:
    return not is_stored(node) or isinstance(source.parents[node], ast.AugAssign)


def reads(source: Source, scope: ast.AST, path: ast.expr) -> list[ast.expr]:
    return [node for node in mentions(source, scope, path) if _is_read(source, node)]


def is_read_after(source: Source, statement: ast.stmt, path: ast.expr) -> bool:
    """Further down its function, or elsewhere in a loop around it."""
    first = [statement, *source.loops(statement)][-1]
    return any(
        _is_read(source, node) and not source.holds(statement, node)
        for node in within(everywhere(source, path), first, source.scope(statement))
    )


def parameters(scope: Function | ast.Module) -> list[str]:
    if isinstance(scope, ast.Module):
        return []
    return [node.arg for node in ast.walk(scope.args) if isinstance(node, ast.arg)]


def parameter_for(source: Source, function: Function, call: ast.Call, given: ast.AST) -> str | None:
    """The parameter that gets one of a call's arguments."""
    names = [each.arg for each in (*function.args.posonlyargs, *function.args.args)]
    if isinstance(given, ast.keyword):
        return (
            given.arg
            if given.arg in (*names, *(each.arg for each in function.args.kwonlyargs))
            else None
        )
    is_static = any(ast.unparse(each) == "staticmethod" for each in function.decorator_list)
    is_bound = isinstance(source.parents[function], ast.ClassDef) and not is_static
    if any(isinstance(each, ast.Starred) for each in call.args) or (
        is_bound and call.args and ast.unparse(call.args[0]) == "self"  # as in `Base.forward(self)`
    ):
        return None
    pairs = zip(call.args, names[is_bound:], strict=False)
    return next((name for each, name in pairs if each is given), None)


@remembered
def _declared(source: Source, scope: ast.AST) -> set[str]:
    """Its `global` and `nonlocal` names."""
    inside = ast.walk(scope) if isinstance(scope, Function) else ()
    declarations = (each for each in inside if isinstance(each, ast.Global | ast.Nonlocal))
    return {name for each in declarations if source.scope(each) is scope for name in each.names}


def is_local(source: Source, use: ast.expr) -> bool:
    return isinstance(use, ast.Name) and _binds(source, source.scope(use), use.id)


@remembered
def _binds(source: Source, scope: Function | ast.Module, name: str) -> bool:
    stores = filter(is_stored, mentions(source, scope, ast.Name(name)))
    is_bound = name in parameters(scope) or any(source.scope(each) is scope for each in stores)
    return is_bound and name not in _declared(source, scope)


@remembered
def is_captured(source: Source, scope: ast.AST, name: str) -> bool:
    """Whether code that runs later, such as a closure, uses a function's variable."""
    return any(
        any(isinstance(each, ast.Lambda | ast.GeneratorExp) for each in source.ancestors(node))
        if source.scope(node) is scope
        else not is_local(source, node)
        for node in mentions(source, scope, ast.Name(name))
    )


def can_rebind(source: Source, path: ast.expr) -> bool:
    """Whether assigning to it leaves the other uses of the name meaning what they did."""
    if not isinstance(path, ast.Name):
        return is_path(path)
    return is_local(source, path) or path.id in _declared(source, source.scope(path))


def extent(source: Source, path: ast.expr) -> ast.AST:
    """Where the same text may mean the same variable or attribute."""
    while isinstance(path, ast.Subscript):
        path = path.value
    if isinstance(path, ast.Name):
        return source.scope(path) if is_local(source, path) else source.tree
    family = source.family(path)
    return family[0] if len(family) == 1 and ast.unparse(path).startswith("self.") else source.tree


def targets_of(assignment: ast.Assign) -> list[ast.expr]:
    return [part for each in assignment.targets for part in getattr(each, "elts", [each])]


def definition(source: Source, statement: ast.stmt, path: ast.expr) -> ast.Assign | None:
    """The nearest `path = ...` that runs before a statement, whichever branches are taken."""
    code = ast.unparse(path)
    for outer in (statement, *source.ancestors(statement)):
        if isinstance(outer, Function | ast.ClassDef) and outer is not statement:
            break
        if isinstance(outer, ast.stmt):
            earlier = _assignments(source, source.block(outer)[0]).get(code, [])
            if count := bisect_left(earlier, offset(outer), key=offset):
                return earlier[count - 1]
    return None


@remembered
def _assignments(source: Source, first: ast.stmt) -> dict[str, list[ast.Assign]]:
    """Those of the block that a statement opens, by the code of each target."""
    found: dict[str, list[ast.Assign]] = {}
    for statement in source.block(first):
        if isinstance(statement, ast.Assign):
            for target in targets_of(statement):
                found.setdefault(ast.unparse(target), []).append(statement)
    return found


def may_be_plain(source: Source, path: ast.expr, depth: int = 3) -> bool:
    """Whether the text shows a way for it to be None or a number, which has no `.clone()`."""
    if isinstance(path, ast.IfExp | ast.BoolOp):
        parts = path.values if isinstance(path, ast.BoolOp) else [path.body, path.orelse]
        return any(may_be_plain(source, each, depth) for each in parts)
    if isinstance(path, ast.UnaryOp | ast.BinOp):
        operands = (each for each in ast.iter_child_nodes(path) if isinstance(each, ast.expr))
        return all(may_be_plain(source, each, depth) for each in operands)
    if isinstance(path, ast.Call):
        is_item = isinstance(path.func, ast.Attribute) and path.func.attr == "item"
        return is_item or getattr(path.func, "id", "") in ("float", "int", "len")
    if not (depth and is_path(path)):
        return isinstance(path, ast.Constant)
    if isinstance(path, ast.Name) and _is_settled(source, path):
        made = definition(source, source.statement(path), path)
        return made is not None and may_be_plain(source, made.value, depth - 1)
    scope = extent(source, path)
    for node in mentions(source, scope, path):
        parent = source.parents[node]
        if isinstance(parent, ast.Assign | ast.AnnAssign) and is_stored(node) and parent.value:
            if may_be_plain(source, parent.value, depth - 1):
                return True
        elif isinstance(parent, ast.Compare) and isinstance(parent.ops[0], ast.Is | ast.IsNot):
            return True
    default = _default(scope, path.id) if isinstance(path, ast.Name) else None
    return isinstance(default, ast.Constant | ast.UnaryOp)


def is_chosen_per_pass(source: Source, statement: ast.stmt, values: Iterable[ast.AST]) -> bool:
    """Whether a branch in a loop decides what these are. The analysis may have skipped its pass."""
    loops, pending, seen = source.loops(statement), list(values), set[str]()
    for node in (part for value in pending if loops for part in ast.walk(value)):
        if isinstance(node, ast.IfExp):
            return True
        if isinstance(node, ast.Name) and node.id not in seen:
            seen.add(node.id)
            for store in filter(is_stored, mentions(source, loops[-1], node)):
                binding = source.statement(store)
                branch = source.parents[binding]
                if isinstance(branch, ast.If) and not source.holds(branch, statement):
                    return True
                pending += [binding.value] if isinstance(binding, ast.Assign) else []
    return False


def _is_settled(source: Source, use: ast.Name) -> bool:
    """Whether one assignment is the last before this use on every path."""
    statement = source.statement(use)
    made = definition(source, statement, use)
    if made is None:
        return False
    repeating = [each for each in source.loops(statement) if not source.holds(each, made)]
    nearby = within(everywhere(source, use), made, repeating[-1] if repeating else statement)
    stores = (source.statement(each) for each in nearby if is_stored(each))
    return all(each is made or (each is statement and not repeating) for each in stores)


def _default(scope: ast.AST, name: str) -> ast.expr | None:
    if not isinstance(scope, Function):
        return None
    given = [*scope.args.posonlyargs, *scope.args.args][::-1]
    defaults = [
        *zip(given, scope.args.defaults[::-1], strict=False),
        *zip(scope.args.kwonlyargs, scope.args.kw_defaults, strict=True),
    ]
    return next((default for each, default in defaults if each.arg == name), None)
