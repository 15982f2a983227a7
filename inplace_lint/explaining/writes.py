"""Makes a suspect of each write that the index lists."""

import ast
from collections.abc import Iterator
from itertools import islice

from .. import budgets
from ..entries.traits import computes_with_tensors
from ..findings import Use
from ..index import reading
from ..index.definitions import parts_of
from ..index.facts import Form, WriteSite
from ..models.unseen import naming
from ..rules.accounts import Account, out_of_place
from . import operations
from .code import Code, File, Node, Scope, dotted, end_of, keyword, last_name, nearest, whole
from .origins import Kind, Origin, is_from_torch, origins_of, origins_of_result
from .suspects import Clue, Suspect

_CODES = {
    Form.OPTION: "IPL101",
    Form.FLAG: "IPL101",
    Form.OPERATOR: "IPL102",
    Form.ITEM: "IPL103",
    Form.METHOD: "IPL104",
    Form.FUNCTION: "IPL104",
}
_TENSORS = (Kind.RESULT, Kind.LEAF, Kind.BUFFER)


def write_suspects(code: Code, file: File) -> Iterator[Suspect]:
    for _, _, unit in parts_of(file.module):
        facts = reading.facts(unit)
        is_among_tensors = computes_with_tensors(facts) or "forward" in facts.called_names()
        for site in facts.writes if unit.members is None else ():
            node = file.node_at(reading.place_of(unit, site))
            for suspect in _suspect(code, file.scope_at(site.line), node, site) if node else ():
                is_known = any(each.kind in _TENSORS for each in suspect.origins[:3])
                if site.form in (Form.OPERATOR, Form.ITEM) and not is_known:
                    suspect.hints += _as_other_type(suspect.node, is_among_tensors)
                yield suspect


def unseen_layers(code: Code, file: File) -> Iterator[Suspect]:
    """Calls that hand a saved tensor to a package's layer, which may be an in-place ReLU."""
    for scope in file.scopes:
        for call in scope.calls if scope.name == "forward" or naming.is_loss(scope.name) else ():
            name, given = dotted(call.func), dotted(call.args[0]) if call.args else ""
            is_held = name in scope.bindings or name.startswith("self.")
            if not (is_held and given and len(scope.reads.get(given, ())) > 1):
                continue
            results = origins_of_result(code, scope, call.func)
            if {each.kind for each in results} - {Kind.VIEW} == {Kind.UNSEEN}:
                suspect = Suspect.at(scope, call, Account("IPL101", part="tensor"))
                suspect.operation, suspect.tensor = "relu", call.args[0]
                _add_tensor(code, suspect, scope, call.args[0], call)
                suspect.hints = [Clue(-6), Clue(0, "it runs a layer that may work in place")]
                yield from [suspect] if suspect.savers else ()


def _as_other_type(write: Node, is_among_tensors: bool) -> Iterator[Clue]:
    """Numbers, strings, lists and dicts are written in the same ways."""
    if not is_among_tensors:
        yield Clue(-1)
    for key in [each.slice for each in _stored_items(write)][:1]:
        is_text = isinstance(key, ast.Constant) and isinstance(key.value, str)
        if is_text or (dotted(key) and isinstance(write, ast.Assign)):
            yield Clue(-1.5)
    if isinstance(write, ast.AugAssign):
        operand = getattr(write.value, "left", write.value)
        kind = type(operand.value) if isinstance(operand, ast.Constant) else None
        is_count = kind is str or (kind is int and operand is write.value)
        if (is_count and isinstance(write.op, ast.Add)) or last_name(operand) in ("item", "len"):
            yield Clue(-3)


def _suspect(code: Code, scope: Scope, node: Node, site: WriteSite) -> Iterator[Suspect]:
    operation = _operation(node, site)
    if site.form in (Form.METHOD, Form.FUNCTION) and not operations.traits(operation):
        return
    if ".init." in f".{site.operation}":  # it runs before any graph, and without gradients
        return
    if isinstance(node, ast.Assign) and dotted(node.targets[0]) == f"self.{site.option}":
        return
    if site.form is Form.FLAG and not operations.takes_inplace(operation):
        return
    is_option = _CODES[site.form] == "IPL101" and site.option != "out"
    target = _target(scope, node, site)
    account = Account(
        _CODES[site.form] if site.option != "out" else "IPL104",
        part="tensor",
        is_option=is_option,
        is_partial=isinstance(target, ast.Subscript) or site.form is Form.ITEM,
        rewrite=out_of_place(node),
    )
    suspect = Suspect.at(scope, node, account)
    suspect.operation, suspect.tensor = operation, target
    suspect.dimensions = _dimensions([*_stored_items(node), target][0])
    if target:
        _add_tensor(code, suspect, scope, target, node)
    elif isinstance(node, ast.Call) and _writes_its_input(operation):
        _add_inputs_of_layer(code, suspect, node)
    if not suspect.origins:
        suspect.origins = [Origin(Kind.UNSEEN, "", suspect.place)]
    sources = [each for each in suspect.origins if each.kind is not Kind.VIEW]
    if not (sources and all(each.kind is Kind.UNTRACKED for each in sources)):
        if sources and sources[0].kind is Kind.UNTRACKED:
            suspect.hints.append(Clue(-3))
        yield suspect


def _writes_its_input(layer: str) -> bool:
    """A block hands its `inplace` option on to an activation inside it."""
    return operations.is_layer(layer) or operations.may_hand_on(layer)


def _operation(node: Node, site: WriteSite) -> str:
    if isinstance(node, ast.AugAssign):
        return operations.of_operator(node.op)
    return operations.SET_ITEM if site.form is Form.ITEM else last_name(node)


def _target(scope: Scope, node: Node, site: WriteSite) -> ast.expr | None:
    """The tensor that it writes. A layer's is known only where the layer is called."""
    if isinstance(node, ast.AugAssign):
        return node.target
    if site.form is Form.ITEM:
        return next((each.value for each in _stored_items(node)), None)
    if not isinstance(node, ast.Call) or last_name(node)[:1].isupper():
        return None
    if site.option == "out":
        return keyword(node, "out")
    if site.form is Form.METHOD and isinstance(node.func, ast.Attribute):
        return node.func.value
    is_function = site.form is Form.FUNCTION or is_from_torch(scope, node.func)
    return next(iter(node.args), None) if is_function else None


def _stored_items(node: Node) -> list[ast.Subscript]:
    targets = getattr(node, "targets", None) or [getattr(node, "target", node)]
    parts = (part for each in targets for part in getattr(each, "elts", [each]))
    return [each for each in parts if isinstance(each, ast.Subscript)]


def _dimensions(item: ast.expr | None) -> int:
    indices = getattr(item.slice, "elts", ()) if isinstance(item, ast.Subscript) else ()
    return sum(getattr(each, "value", 0) not in (None, ...) for each in indices)


def _add_tensor(code: Code, suspect: Suspect, scope: Scope, tensor: ast.expr, write: Node) -> None:
    suspect.origins += origins_of(code, scope, tensor)
    suspect.savers += islice(_readers(code, scope, tensor, write), budgets.NAMESAKES)


def _add_inputs_of_layer(code: Code, suspect: Suspect, built: ast.Call) -> None:
    scope = suspect.scope
    parent = scope.parents.get(built)
    stack = getattr(parent, "elts", None) or getattr(parent, "args", [])
    targets = getattr(scope.parents.get(parent or built), "targets", ())
    is_unpacked = any(isinstance(each, ast.Tuple) for each in targets)
    is_in_stack = built in stack and not is_unpacked and last_name(parent or built) != "add_module"
    earlier = stack[: stack.index(built)] if is_in_stack else []
    statements = (each for each in (built, *scope.around(built)) if type(each) is not ast.For)
    holders = [binding for each in statements for binding in scope.bound_by.get(each, ())]
    for holder in [] if earlier else [each for each in holders if not each.replaces]:
        added = scope.bindings[holder.name]
        earlier = [each.value for each in added[: added.index(holder)]]
    for layer in reversed(earlier):
        unnamed = (
            layer.elts[-1] if isinstance(layer, ast.Tuple | ast.List) and layer.elts else layer
        )
        found = origins_of_result(code, scope, unnamed)
        suspect.origins += found
        if any(each.kind is not Kind.VIEW for each in found):
            return
    lineage = code.lineage(scope.owner)
    for name in (each.name for each in holders):
        for user, call in code.calls_near(name.rpartition(".")[2], scope.file):
            is_own = user is scope or ("." in name and scope.owner in code.lineage(user.owner))
            if call.args and (is_own or ("." in name and user.owner in lineage)):
                suspect.called_at.append(user.file.place(call))
                _add_tensor(code, suspect, user, call.args[0], call)


def _readers(code: Code, scope: Scope, tensor: ast.expr, write: Node) -> Iterator[Use]:
    """The ops in this function that may have saved the tensor as their input."""
    variable = _variable_of(tensor)
    names = [dotted(variable)]
    bindings, _ = scope.reaching(variable)
    made = [each.statement for each in bindings if each.replaces]
    made = [each for each in made if end_of(each) < end_of(write)]
    since = end_of(made[0]) if made else (0, 0)
    loops = [e for e in scope.loops_around(write) if e not in scope.training_loops]
    loops = [each for each in loops if each.lineno > since[0]]
    until = end_of(loops[-1] if loops else write)
    for name in filter(None, names):
        for read in nearest(scope.reads.get(name, ()), end_of(write)):
            if read is variable or not since < end_of(read) <= until:
                continue
            user, value = _user_of(scope, read)
            if alias := _alias_made_by(user, value):
                names += [] if alias in names else [alias]
            elif isinstance(user, ast.expr) and user is not write:
                saver = "" if scope.are_exclusive(read, write) else _saver(code, scope, user)
                yield from [Use(saver, scope.file.place(user), "input")] if saver else ()


def _variable_of(tensor: ast.expr) -> ast.expr:
    """`x` for `x.view(-1)[0]`."""
    tensor = whole(tensor)
    while isinstance(tensor, ast.Call) and isinstance(tensor.func, ast.Attribute):
        if not operations.may_hand_on(tensor.func.attr):
            break
        tensor = whole(tensor.func.value)
    return tensor


def _user_of(scope: Scope, read: ast.expr) -> tuple[ast.AST | None, ast.AST]:
    """What takes a value in, past its views, and the last of those."""
    value: ast.AST = read
    for parent in scope.around(read):
        is_view = isinstance(parent, ast.Call) and operations.may_hand_on(last_name(parent.func))
        is_member = isinstance(parent, ast.Attribute) and parent.attr not in ("shape", "data")
        is_item = isinstance(parent, ast.Subscript) and parent.value is value
        if not (is_view or is_member or is_item or isinstance(parent, ast.keyword)):
            return parent, value
        value = parent
    return None, value


def _alias_made_by(user: ast.AST | None, value: ast.AST) -> str:
    return dotted(user.targets[0]) if isinstance(user, ast.Assign) and user.value is value else ""


def _saver(code: Code, scope: Scope, user: ast.expr) -> str:
    """Its name, if it may keep its input."""
    if scope.without_grad(user):
        return ""
    if isinstance(user, ast.Subscript):
        return "indexing"
    if isinstance(user, ast.BinOp):
        name = operations.of_operator(user.op)
        has_number = any(isinstance(each, ast.Constant) for each in (user.left, user.right))
        return name if operations.saves_input(name) and (name == "pow" or not has_number) else ""
    if not isinstance(user, ast.Call):
        return ""
    name = last_name(user.func)
    if operations.traits(name) and not dotted(user.func).startswith("self."):
        return name if operations.saves_input(name) else ""
    results = origins_of_result(code, scope, user.func)
    kept = (e.name for e in results if e.kind is Kind.RESULT and operations.saves_input(e.name))
    return next(kept, name if code.callees(scope, user) and results else "")
