"""Gathers a unit's facts in one walk over the host's `ast`, when they are first asked for."""

import ast
from collections.abc import Iterable, Iterator
from typing import Any
from weakref import WeakKeyDictionary

from ..places import Place
from ..syntax import nodes
from ..syntax.imports import dotted, expanded
from ..syntax.outline import base_names, decorator_names, inner_statements
from ..syntax.units import Kind, Unit
from .facts import Facts, Form, Target, WriteSite
from .variables import Holds, Variables

_FACTS: WeakKeyDictionary[Unit, Facts] = WeakKeyDictionary()
_OPTIONS = frozenset({"inplace", "in_place", "out", "max_norm"})
_OPERATORS = "add sub mul truediv floordiv mod pow matmul and or xor lshift rshift".split()
_SPECIAL_WRITES = frozenset({"__setitem__", *(f"__i{each}__" for each in _OPERATORS)})
_ADDS_ITEMS = frozenset({"append", "extend", "insert", "add"})
_LONGEST_NAME = 200
_MAY_WRITE = (nodes.Call, nodes.Assign, nodes.AugmentedAssign)


def facts(unit: Unit) -> Facts:
    """A function's or a class's own. Any other statement has its definitions as `inner`."""
    found = _FACTS.get(unit)
    if found is None:
        found = _FACTS[unit] = _read(unit)
    return found


def place_of(unit: Unit, write: WriteSite) -> Place:
    return Place(unit.path, write.line, write.column, write.end_line, write.end_column)


def node_of(unit: Unit, write: WriteSite) -> nodes.Node | None:
    """The lowered statement or call that a write of a unit without `members` stands for."""
    kinds = nodes.Call | nodes.Assign | nodes.AugmentedAssign | nodes.Attribute | nodes.Name
    wanted = place_of(unit, write)
    candidates = (each for each in nodes.walk(unit.statements) if isinstance(each, kinds))
    return next((each for each in candidates if unit.place(each.at) == wanted), None)


def evident_writes(unit: Unit) -> Iterator[nodes.Node]:
    """The lowered statements and calls that are spelt as writes. It needs no positions."""
    for node in nodes.walk(unit.statements):
        if isinstance(node, _MAY_WRITE) and _lowered_form(node) not in (None, Form.FLAG):
            yield node


def are_all_among(unit: Unit, writes: list[WriteSite], sites: set[nodes.Site]) -> bool:
    """Whether it is plain, without positions, that these nodes include all of a unit's writes."""
    if len(sites) < len(writes):
        return False
    evident = {each.at for each in evident_writes(unit)}
    return len(evident) >= len(writes) and evident <= sites


def _read(unit: Unit) -> Facts:
    tree = unit.take_tree()
    if tree is None:
        found = _from_lowered(unit)
    else:
        statements, shift = tree
        first = statements[0]
        if isinstance(first, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            found = _definition(unit, shift, first, unit.in_class, unit.members is None)
        else:
            found = _Reader(unit, shift, Facts(unit.kind), Variables((), "")).read(statements)
    for member in unit.members or ():
        part = facts(member)
        found.absorb(part)
        found.inner += [part] if part.name else part.inner
    return found


def _from_lowered(unit: Unit) -> Facts:
    """For syntax that only libcst knows: it may write, and calls whatever it mentions."""
    first = unit.statements[0] if unit.statements else None
    found = Facts(unit.kind, decorators=unit.decorators, does_arithmetic=True, tests_self=True)
    if isinstance(first, nodes.Function):
        found.name, found.returns = first.name, True
        found.parameters = tuple(each.name for each in first.positional + first.keyword_only)
    elif isinstance(first, nodes.Class):
        found.name, found.bases = first.name, unit.bases
    for node in nodes.walk(unit.statements):
        if isinstance(node, nodes.Name | nodes.Attribute):
            found.names[_lowered_name(node)] = None
            found.attributes.add(node.name)
        elif isinstance(node, nodes.Argument) and node.keyword:
            found.keywords.add(node.keyword)
        elif isinstance(node, nodes.Call):
            found.calls[expanded(_lowered_name(node.function), unit.origins)] = len(node.arguments)
        if isinstance(node, _MAY_WRITE):
            form = _lowered_form(node)
            if form:
                at = unit.place(node.at)
                span = at.line, at.column, at.end_line, at.end_column
                found.writes.append(WriteSite(form, "", "", Target.ARGUMENT, "", *span))
    return found


def _lowered_name(node: nodes.Expression) -> str:
    if isinstance(node, nodes.Attribute):
        return f"{_lowered_name(node.owner)}.{node.name}"
    return node.name if isinstance(node, nodes.Name) else ""


def _lowered_form(node: nodes.Call | nodes.Assign | nodes.AugmentedAssign) -> Form | None:
    if isinstance(node, nodes.AugmentedAssign):
        return Form.OPERATOR
    if isinstance(node, nodes.Assign):
        has_item = any(isinstance(each, nodes.Subscript) for each in nodes.walk(node.targets))
        return Form.ITEM if has_item else None
    if any(each.keyword in _OPTIONS for each in node.arguments):
        return Form.OPTION
    if _is_in_place(nodes.callee_name(node)):
        return Form.METHOD
    return Form.FLAG if any(each.value[1:] == (True,) for each in node.arguments) else None


def _is_in_place(name: str) -> bool:
    if name[-1:] != "_":
        return False
    return name in _SPECIAL_WRITES if name[-2:] == "__" else name not in ("_", "requires_grad_")


def _definition(
    unit: Unit,
    shift: int,
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef,
    in_class: bool,
    with_body: bool = True,
) -> Facts:
    labels = [
        getattr(each, "arg", None) or getattr(each, "value", None)
        for decorator in node.decorator_list
        if isinstance(decorator, ast.Call)
        for each in ast.walk(decorator)
    ]
    found = Facts(Kind.CLASS, node.name, decorators=decorator_names(node))
    found.labels = frozenset(each for each in labels if isinstance(each, str))
    header: list[Any] = [*node.decorator_list]
    if isinstance(node, ast.ClassDef):
        found.bases = base_names(node)
        header += [*node.bases, *node.keywords]
        receiver = ""
    else:
        given = node.args
        parameters = [*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg]
        found.kind = Kind.FUNCTION
        found.parameters = tuple(each.arg for each in parameters if each)
        hints = [each.annotation for each in parameters if each and each.annotation]
        found.annotations = frozenset(dotted(each).rpartition(".")[2] for each in hints)
        header += [*given.defaults, *given.kw_defaults]
        is_method = in_class and "staticmethod" not in found.decorators
        first = found.parameters[0] if found.parameters else ""
        receiver = first if is_method or first == "self" else ""
    reader = _Reader(unit, shift, found, Variables(found.parameters, receiver))
    reader.scan(header)
    outer_names = dict(found.names)  # a default such as `layer=layer` is not the parameter
    reader.read(node.body if with_body else []).names.update(outer_names)
    return found


class _Reader:
    """For one scope."""

    def __init__(self, unit: Unit, shift: int, found: Facts, variables: Variables) -> None:
        self._unit = unit
        self._shift = shift
        self._facts = found
        self._variables = variables
        self._is_function = found.kind is Kind.FUNCTION
        self._untouched = set(found.parameters) - {variables.receiver}
        # Which variables may be tensors is known only at the end.
        self._candidates: list[tuple[Form, str, str, ast.expr | None, Any]] = []
        self._arithmetic: list[ast.BinOp] = []
        self._holders: dict[ast.AST | None, str] = {}
        self._leading: set[ast.AST] = set()
        self._lines: list[str] | None = None

    def read(self, statements: list[ast.stmt]) -> Facts:
        for statement in statements:
            self._statement(statement)
            if type(statement) is ast.Assign:  # under a branch, a parameter may stay as it came
                self._untouched -= {getattr(each, "id", "") for each in statement.targets}
        found, variables = self._facts, self._variables
        found.writes += [
            self._site(*each) for each in self._candidates if self._may_be_tensor(each[0], each[4])
        ]
        found.writes.sort(key=lambda each: each[5:])
        if found.writes and not found.does_arithmetic:
            found.does_arithmetic = any(variables.holds(each) for each in self._arithmetic)
        if self._is_function:
            local = variables.is_local
            found.names = {name: None for name in found.names if not local(name.partition(".")[0])}
        return found

    def _statement(self, node: Any) -> None:
        kind = type(node)
        if kind is ast.Assign:
            self.scan([node.value])
            for target in node.targets:
                self._bind(target, node.value, False, node)
        elif kind is ast.Expr or kind is ast.Return:
            if node.value and type(node.value) is not ast.Constant:
                self._facts.returns |= kind is ast.Return
                self.scan([node.value])
        elif kind is ast.AugAssign:
            self._augmented(node)
        elif kind is ast.AnnAssign:
            if node.value:
                self.scan([node.value])
                self._bind(node.target, node.value, False, node)
        elif kind is ast.FunctionDef or kind is ast.ClassDef or kind is ast.AsyncFunctionDef:
            inner = _definition(self._unit, self._shift, node, self._facts.kind is Kind.CLASS)
            self._variables.bindings.setdefault(node.name, []).append((None, False))
            self._facts.inner.append(inner)
            self._facts.absorb(inner)
        elif kind is ast.Global or kind is ast.Nonlocal:
            self._variables.shared.update(node.names)
        elif kind is not ast.Import and kind is not ast.ImportFrom:
            self._header(node)
            for each in inner_statements(node):
                self._statement(each)

    def _header(self, node: Any) -> None:
        """All of a statement but its blocks."""
        if test := getattr(node, "test", None) or getattr(node, "iter", None):
            self._facts.tests_self |= self.scan([test])
        if isinstance(node, ast.For | ast.AsyncFor):
            self._bind(node.target, node.iter, True, node.target)
        elif isinstance(node, ast.With | ast.AsyncWith):
            for item in node.items:
                self.scan([item.context_expr])
                if item.optional_vars:
                    self._bind(item.optional_vars, None, False, item.optional_vars)
        elif isinstance(node, ast.Match):
            cases = [part for each in node.cases for part in (each.pattern, each.guard)]
            self._facts.tests_self |= self.scan([node.subject, *cases])

    def _augmented(self, node: ast.AugAssign) -> None:
        target = node.target
        self._candidates.append((Form.OPERATOR, "", "", target, node))
        self.scan([target, node.value])
        if isinstance(target, ast.Name):
            self._bind(target, ast.BinOp(target, node.op, node.value), False, node)
        elif isinstance(target, ast.Attribute):
            self._note_attribute(target)

    def _bind(self, target: ast.expr, value: ast.expr | None, is_item: bool, at: ast.AST) -> None:
        if type(target) is ast.Name:
            self._variables.bindings.setdefault(target.id, []).append((value, is_item))
        elif type(target) is ast.Attribute:
            self._note_attribute(target)
            self.scan([target.value])
            self._holders[value.body if type(value) is ast.IfExp else value] = target.attr
            if target.attr in _OPTIONS - {"out"} and not _is_off(value):
                self._candidates.append((Form.OPTION, "", target.attr, None, at))
        elif type(target) is ast.Subscript:
            self.scan([target.value, target.slice])
            key = getattr(target.slice, "value", None)
            if not (isinstance(key, str) or type(target.slice) is ast.JoinedStr):
                self._candidates.append((Form.ITEM, "", "", target.value, (at, target)))
        elif isinstance(target, ast.Tuple | ast.List):
            for each in target.elts:
                self._bind(each, value, True, at)
        elif isinstance(target, ast.Starred):
            self._bind(target.value, value, True, at)

    def _note_attribute(self, target: ast.Attribute) -> None:
        self._facts.assigned.add(target.attr)
        if getattr(target.value, "id", None) == self._variables.receiver:
            self._facts.changed.add(target.attr)

    def scan(self, pending: list[Any]) -> bool:
        """Note what expressions use. Gives whether that includes `self`."""
        found, receiver, uses_self = self._facts, self._variables.receiver, False
        names, attributes = found.names, found.attributes
        for node in pending:
            kind = type(node)
            called = None
            while kind is ast.Call:
                self._call(node)
                pending += self._sequence(node.args)
                pending += [each.value for each in node.keywords]
                node = called = node.func
                kind = type(node)
            if kind is ast.Name:
                names[node.id] = None
                uses_self = uses_self or node.id == receiver
            elif kind is ast.Attribute:
                if node is not called and node.attr[-1] == "_" and _is_in_place(node.attr):
                    self._note_in_place(self._callee(node), node, node, ())
                path = ""
                while type(node) is ast.Attribute:
                    attributes.add(node.attr)
                    path, node = f".{node.attr}{path}", node.value
                if type(node) is not ast.Name:
                    pending.append(node)
                elif node.id == receiver:
                    uses_self = True
                else:
                    names[node.id + path] = None
            elif kind is ast.Constant:
                if type(node.value) is str and len(node.value) < _LONGEST_NAME:
                    self._string(node)
            elif kind is ast.Subscript:
                pending += (node.value, node.slice)
            elif kind is ast.BinOp:
                self._arithmetic.append(node)
                pending += (node.left, node.right)
            elif kind is ast.Tuple or kind is ast.List:
                pending += self._sequence(node.elts)
            elif kind is ast.comprehension:
                self._bind(node.target, node.iter, True, node.target)
                pending += (node.iter, *node.ifs)
            elif kind is ast.NamedExpr:
                self._bind(node.target, node.value, False, node)
                pending.append(node.value)
            elif node is not None:
                pending += ast.iter_child_nodes(node)
        return uses_self

    def _sequence(self, items: list[ast.expr]) -> list[ast.expr]:
        if len(items) > 1 and type(items[0]) is ast.Call:
            self._leading.add(items[0])
        return items

    def _string(self, node: ast.Constant) -> None:
        text = str(node.value)
        if text.replace(".", "_").replace("-", "_").replace(":", "_").isidentifier():
            self._facts.strings.add(text)

    def _callee(self, node: ast.expr) -> str:
        name = dotted(node)
        root, dot, rest = name.partition(".")
        if root and root == self._variables.receiver:
            return f"self{dot}{rest}"
        return name if root in self._variables.parameters else expanded(name, self._unit.origins)

    def _call(self, node: ast.Call) -> None:
        found, callee, arguments = self._facts, self._callee(node.func), node.args
        if len(arguments) >= found.calls.get(callee, 0):
            found.calls[callee] = len(arguments)
        first = arguments[0] if arguments else None
        if type(first) is ast.Name and first.id in self._untouched:
            found.given_arguments.add(callee)
        owner, _, name = callee.rpartition(".")
        is_operator = owner == "operator" and f"__{name}__" in _SPECIAL_WRITES
        if is_operator or _is_in_place(name):
            self._note_in_place(callee, node.func, node, arguments)
        elif any(type(each) is ast.Constant and each.value is True for each in arguments):
            self._candidates.append((Form.FLAG, callee, "", _input_among(arguments), node))
        elif name in _ADDS_ITEMS and owner.startswith("self."):
            found.changed.add(owner[5:])
        elif callee == "getattr" and len(arguments) > 1:
            is_own = getattr(first, "id", None) == self._variables.receiver
            found.computes_attributes |= is_own and type(arguments[1]) is not ast.Constant
            if _is_in_place(str(getattr(arguments[1], "value", ""))):
                self._candidates.append((Form.METHOD, callee, "", first, node))
        for each in node.keywords:
            if each.arg and not _is_off(each.value):
                found.keywords.add(each.arg)
                if each.arg in _OPTIONS:
                    written = each.value if each.arg == "out" else _input_among(arguments)
                    self._candidates.append((Form.OPTION, callee, each.arg, written, node))

    def _note_in_place(
        self, callee: str, function: ast.expr, at: ast.expr, arguments: Iterable[ast.expr]
    ) -> None:
        root = dotted(function).partition(".")[0]
        is_imported = root in self._unit.origins and root not in self._variables.parameters
        if isinstance(function, ast.Attribute) and not is_imported:
            self._candidates.append((Form.METHOD, callee, "", function.value, at))
        else:
            self._candidates.append((Form.FUNCTION, callee, "", next(iter(arguments), None), at))

    def _may_be_tensor(self, form: Form, at: Any) -> bool:
        # A variable of a module or a class may be bound by any other statement there.
        holds = (self._variables if self._is_function else Variables((), "")).holds
        if form is Form.ITEM:
            return holds(at[1].value) is Holds.ANYTHING
        if form is Form.OPERATOR:
            operand = at.value
            is_text = type(operand) is ast.JoinedStr or type(getattr(operand, "value", 0)) is str
            is_tensor = holds(at.target) is Holds.ANYTHING
            return is_tensor and not is_text and holds(operand) is not Holds.CONTAINER
        return True

    def _site(
        self, form: Form, operation: str, option: str, written: ast.expr | None, at: Any
    ) -> WriteSite:
        at = at[0] if form is Form.ITEM else at
        if written is not None:
            target = self._variables.target(written)
        else:
            target = Target.INPUT if at in self._leading else Target.UNKNOWN
        line, end_line = at.lineno + self._shift, at.end_lineno + self._shift
        start = line, self._column(line, at.col_offset)
        end = end_line, self._column(end_line, at.end_col_offset)
        return WriteSite(form, operation, option, target, self._holders.get(at, ""), *start, *end)

    def _column(self, line: int, offset: int) -> int:
        """`ast` counts bytes."""
        if self._unit.text.isascii():
            return offset
        self._lines = self._lines or self._unit.text.split("\n")
        return len(self._lines[line - self._unit.line].encode()[:offset].decode())


def _is_off(value: ast.expr | None) -> bool:
    return isinstance(value, ast.Constant) and (value.value is None or value.value is False)


def _input_among(arguments: list[ast.expr]) -> ast.expr | None:
    """The tensor of `F.relu(x, True)`, where `nn.Dropout(0.1, True)` has none."""
    return arguments[0] if arguments and type(arguments[0]) is not ast.Constant else None
