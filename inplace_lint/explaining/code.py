"""The project's code as syntax trees, with who defines, assigns and calls each name."""

import ast
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeVar

from .. import budgets
from ..places import Place
from ..project.modules import SourceModule
from ..syntax import imports

Node: TypeAlias = ast.stmt | ast.expr
# The items to take from a value, outermost first. None stands for any.
Items: TypeAlias = tuple[int | None, ...]

_Node = TypeVar("_Node", bound=Node)
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_ADDS_ITEM = ("append", "insert", "add_module")
_TORCH_METHODS = ("train", "eval", "step", "backward")  # projects often have their own too
_CALL_METHODS = ("forward", "__call__")


class Binding(NamedTuple):
    """What one statement puts into a variable or an attribute."""

    scope: "Scope"
    statement: Node
    value: ast.expr
    items: Items = ()  # those of `value` that are taken, by unpacking or a loop
    is_item: bool = False  # it becomes an item of the variable
    is_update: bool = False  # an augmented assignment
    name: str = ""

    @property
    def replaces(self) -> bool:
        return not (self.is_item or self.is_update)


@dataclass(eq=False)
class File:
    module: SourceModule
    scopes: "list[Scope]" = field(default_factory=list)
    imported: dict[str, str] = field(default_factory=dict)  # names, each with its dotted path

    @property
    def path(self) -> Path:
        return self.module.path

    @cached_property
    def lines(self) -> list[str]:
        return self.module.text.split("\n")

    def place(self, node: Node) -> Place:
        end_line = node.end_lineno or node.lineno
        column = self._column(node.lineno, node.col_offset)
        end_column = self._column(end_line, node.end_col_offset or 0)
        return Place(self.path, node.lineno, column, end_line, end_column)

    def _column(self, line: int, offset: int) -> int:
        return len(self.lines[line - 1].encode()[:offset].decode(errors="ignore"))

    @cached_property
    def calls(self) -> "dict[str, list[tuple[Scope, ast.Call]]]":
        found = defaultdict(list)
        for scope in self.scopes:
            for call in scope.calls:
                found[last_name(call.func)].append((scope, call))
        return dict(found)

    def node_at(self, place: Place) -> Node | None:
        found = self.scope_at(place.line).by_line.get(place.line, ())
        return next((e for e in found if self.place(e) == place and type(e) is not ast.Expr), None)

    def scope_at(self, line: int) -> "Scope":
        return self._scopes_by_line.get(line, self.scopes[0])

    @cached_property
    def _scopes_by_line(self) -> "dict[int, Scope]":
        return {line: scope for scope in self.scopes[1:] for line in scope.lines}

    def package_of(self, node: ast.AST) -> str:
        """`numpy` for `np.linalg.norm`."""
        root = dotted(node).partition(".")[0]
        is_rebound = root in self.scopes[0].bindings
        return "" if is_rebound else self.imported.get(root, "").partition(".")[0]


@dataclass(eq=False)
class Scope:
    """A function, or the statements of a class or a module."""

    file: File
    node: ast.AST
    name: str
    lines: range
    outer: "Scope | None" = None
    parameters: list[str] = field(default_factory=list)  # without `self`
    nodes: list[ast.AST] = field(default_factory=list)
    parents: dict[ast.AST, ast.AST] = field(default_factory=dict)
    _reaching: dict[ast.expr, tuple[list[Binding], bool]] = field(default_factory=dict)

    @property
    def owner(self) -> "Scope | None":
        """The class that it is a method of."""
        return self.outer if self.outer and isinstance(self.outer.node, ast.ClassDef) else None

    @cached_property
    def calls(self) -> list[ast.Call]:
        calls = [node for node in self.nodes if type(node) is ast.Call]
        return sorted(calls, key=end_of)

    @cached_property
    def returned(self) -> list[ast.expr]:
        return [node.value for node in self.nodes if type(node) is ast.Return and node.value]

    @cached_property
    def bindings(self) -> dict[str, list[Binding]]:
        found = defaultdict(list)
        for node in self.nodes:
            if type(node) in _BINDERS:
                for target, binding in _bound_by(self, node):
                    found[dotted(target)].append(binding._replace(name=dotted(target)))
        found.pop("", None)
        return {name: sorted(each, key=lambda b: end_of(b.value)) for name, each in found.items()}

    @cached_property
    def bound_by(self) -> dict[ast.AST, list[Binding]]:
        found: dict[ast.AST, list[Binding]] = {}
        for binding in (each for bindings in self.bindings.values() for each in bindings):
            found.setdefault(binding.statement, []).append(binding)
        return found

    @cached_property
    def training_loops(self) -> set[ast.AST]:
        backwards = (each for each in self.calls if last_name(each.func) == "backward")
        return {loop for each in backwards for loop in self.loops_around(each)}

    @cached_property
    def reads(self) -> dict[str, list[ast.expr]]:
        found = defaultdict(list)
        for node in self.nodes:
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                found[dotted(node)].append(node)
        return {name: sorted(each, key=end_of) for name, each in found.items()}

    @cached_property
    def by_line(self) -> dict[int, list[Node]]:
        """What starts on each line, outermost first."""
        found = defaultdict(list)
        for node in self.nodes:
            if isinstance(node, ast.stmt | ast.expr):
                found[node.lineno].append(node)
        return dict(found)

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """What holds a node, innermost first."""
        while node in self.parents:
            node = self.parents[node]
            yield node

    def statement_of(self, node: Node) -> Node:
        return next((e for e in (node, *self.around(node)) if isinstance(e, ast.stmt)), node)

    def loops_around(self, node: ast.AST) -> list[ast.For | ast.While]:
        return [each for each in self.around(node) if isinstance(each, ast.For | ast.While)]

    def are_exclusive(self, one: ast.AST, other: ast.AST) -> bool:
        """Whether they stand on different sides of an `if`."""
        sides = {self.parents.get(each): each for each in (one, *self.around(one))}
        for each in (other, *self.around(other)):
            if (parent := self.parents.get(each)) in sides:
                pair = sides[parent], each
                return isinstance(parent, ast.If) and all(
                    any(node in side for node in pair) for side in (parent.body, parent.orelse)
                )
        return False

    def without_grad(self, node: ast.AST) -> ast.expr | None:
        """The context or decorator that switches gradients off there."""
        withs = (each for each in self.around(node) if isinstance(each, ast.With))
        contexts = [item.context_expr for each in withs for item in each.items]
        modes = [*contexts, *getattr(self.node, "decorator_list", ())]
        return next((e for e in modes if last_name(e) in ("no_grad", "inference_mode")), None)

    def reaching(self, read: ast.expr) -> tuple[list[Binding], bool]:
        """The bindings that a variable may have there, latest first, and whether that is all.

        Those of a loop's earlier pass come last.
        """
        if read not in self._reaching:
            self._reaching[read] = self._search_bindings(read)
        return self._reaching[read]

    def _search_bindings(self, read: ast.expr) -> tuple[list[Binding], bool]:
        bindings, holders = self.bindings.get(dotted(read), []), {None, *self.around(read)}
        after = bisect_left(bindings, end_of(read), key=lambda each: end_of(each.value))
        bindings = bindings[max(after - budgets.BINDINGS, 0) : after + budgets.BINDINGS]
        found, is_complete, since = [], False, 0
        for binding in reversed(bindings):
            is_own = binding.statement in holders and isinstance(binding.statement, ast.expr)
            is_earlier = is_own or end_of(binding.value) < end_of(read)
            if is_earlier and not self.are_exclusive(binding.statement, read):
                found.append(binding)
                if binding.replaces and self._dominates(binding.statement, holders):
                    is_complete, since = True, binding.statement.lineno
                    break
        for loop in [each for each in self.loops_around(read) if each.lineno > since][-1:]:
            lines = range(loop.lineno, end_of(loop)[0] + 1)
            found += [each for each in bindings if each.statement.lineno in lines]
        return list(dict.fromkeys(found))[: budgets.BINDINGS], is_complete

    def _dominates(self, statement: ast.AST, holders: set[ast.AST | None]) -> bool:
        parent = self.parents.get(statement)
        while isinstance(parent, ast.With) and parent not in holders:
            parent = self.parents.get(parent)
        return statement in holders or (parent in holders and not isinstance(statement, ast.For))


class Code:
    """Names are matched by their last part alone, so each answer errs towards too many."""

    def __init__(self, where: Callable[[Place], str]) -> None:
        self.where = where  # words a place
        self.files: dict[Path, File] = {}
        self.definitions: dict[str, list[Scope]] = defaultdict(list)
        self.methods: dict[Scope, dict[str, Scope]] = defaultdict(dict)
        self.calls: dict[str, list[tuple[Scope, ast.Call]]] = defaultdict(list)
        self.attributes: dict[str, list[Binding]] = defaultdict(list)

    def add(self, module: SourceModule, tree: ast.Module) -> None:
        file = self.files[module.path] = File(module)
        file.scopes.append(Scope(file, tree, "<module>", range(1, len(file.lines) + 1)))
        for scope in file.scopes:
            self._read(scope)
            for name, bindings in scope.bindings.items():
                if "." in name:
                    self.attributes[name.rpartition(".")[2]] += bindings

    def _read(self, scope: Scope) -> None:
        nodes, parents = scope.nodes, scope.parents
        nodes += getattr(scope.node, "body", ())
        for node in nodes:
            if isinstance(node, _DEFINITIONS):
                self._define(scope, node)
                continue
            if type(node) is ast.Call:
                self.calls[last_name(node.func)].append((scope, node))
            elif isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module or ''}." if isinstance(node, ast.ImportFrom) else ""
                for each in node.names:
                    name = each.asname or each.name.partition(".")[0]
                    scope.file.imported[prefix + name if name == "*" else name] = prefix + each.name
            for child in ast.iter_child_nodes(node):
                if child._fields:  # contexts and operators are shared objects
                    parents[child] = node
                    nodes.append(child)

    def _define(
        self, outer: Scope, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    ) -> None:
        lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
        scope = Scope(outer.file, node, node.name, lines, outer)
        if not isinstance(node, ast.ClassDef):
            given = [*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs]
            scope.parameters = [each.arg for each in given if each.arg not in ("self", "cls")]
        if scope.owner:
            self.methods[outer][node.name] = scope
        self.definitions[node.name].append(scope)
        outer.file.scopes.append(scope)

    @property
    def scopes(self) -> Iterator[Scope]:
        return (scope for file in self.files.values() for scope in file.scopes)

    @cached_property
    def packages(self) -> frozenset[str]:
        """All that are imported anywhere."""
        imported = (each for file in self.files.values() for each in file.imported.values())
        return frozenset(each.partition(".")[0] for each in imported)

    def named(self, name: str, file: File) -> list[Scope]:
        """The functions and classes that a name may mean there, likeliest alone if some are."""
        found = [each for each in self.definitions.get(name, ()) if not each.owner]
        parts = file.imported.get(name, "").split(".")
        imported = [each for each in found if each.file.path.stem in parts]
        return [each for each in found if each.file is file] or imported or found

    def lineage(self, owner: Scope | None) -> list[Scope]:
        """A class, and those of the project that it inherits from."""
        found = [owner] if owner else []
        for each in found:
            bases = (last_name(base) for base in getattr(each.node, "bases", ()))
            found += [
                e for name in bases for e in self.named(name, each.file)[:1] if e not in found
            ]
        return found

    def method(self, owner: Scope | None, *names: str) -> Scope | None:
        tables = (self.methods.get(each, {}) for each in self.lineage(owner))
        return next((table[name] for table in tables for name in names if name in table), None)

    def call_method(self, owner: Scope) -> Scope | None:
        """What calling an object of this class runs."""
        return self.method(owner, *_CALL_METHODS)

    def calls_near(self, name: str, file: File) -> list[tuple[Scope, ast.Call]]:
        """Those in one file, or if it has none, the first few anywhere."""
        own = file.calls.get(name)
        return own or self.calls.get(name, [])[: budgets.LEADS]

    def callers(self, function: Scope) -> list[tuple[Scope, ast.Call]]:
        owner = function.owner
        if owner and function.name == "__init__":
            return self.calls.get(owner.name, [])
        if not (owner and function.name in _CALL_METHODS):
            return self.calls.get(function.name, [])
        holders = {
            last_name(target)
            for scope, call in self.calls.get(owner.name, ())
            for target in getattr(scope.statement_of(call), "targets", ())
        }
        return [each for name in sorted(holders) for each in self.calls.get(name, ())]

    def callees(self, scope: Scope, call: ast.Call) -> list[Scope]:
        """The project's functions that a call names, or the `forward` of a layer that it does."""
        function, name = call.func, last_name(call.func)
        if isinstance(function, ast.Name) and name not in scope.bindings:
            found = [each for each in self.named(name, scope.file) if each not in self.methods]
        elif dotted(function) == f"self.{name}" and (method := self.method(scope.owner, name)):
            found = [method]
        elif held := scope.bindings.get(dotted(function)) or self.attributes.get(name):
            owners = [e for b in held for e in self.named(last_name(b.value), b.scope.file)]
            found = list(filter(None, map(self.call_method, owners)))
        else:
            is_foreign = scope.file.package_of(function) == "torch" or (
                not call.args
                and (name in _TORCH_METHODS or len(self.definitions.get(name, ())) > 1)
            )
            found = [] if is_foreign else self.definitions.get(name, [])
        return found[: budgets.NAMESAKES]

    def imported_from(self, starts: Iterable[File]) -> set[File]:
        """These files, and those that they may import at any remove."""
        by_name = defaultdict(list)
        for path, file in self.files.items():
            by_name[path.parent.name if path.stem == "__init__" else path.stem].append(file)
        pending = list(starts)
        for file in pending:
            for name in (part for each in file.imported.values() for part in each.split(".")):
                pending += by_name.pop(name, ())
        return set(pending)


_COMPREHENSIONS = (ast.ListComp, ast.GeneratorExp, ast.DictComp, ast.SetComp)
_BINDERS = frozenset(
    {ast.Assign, ast.AnnAssign, ast.AugAssign, ast.For, ast.Call, *_COMPREHENSIONS}
)


def _bound_by(scope: Scope, node: ast.AST) -> Iterator[tuple[ast.expr, Binding]]:
    if isinstance(node, ast.Assign):
        for target in node.targets:
            yield from _unpacked(target, Binding(scope, node, node.value))
    elif isinstance(node, ast.AnnAssign) and node.value:
        yield node.target, Binding(scope, node, node.value)
    elif isinstance(node, ast.AugAssign):
        yield whole(node.target), Binding(scope, node, node.value, is_update=True)
    elif isinstance(node, ast.For):
        yield from _unpacked(node.target, Binding(scope, node, node.iter, (None,)))
    elif isinstance(node, _COMPREHENSIONS):
        for each in node.generators:
            yield from _unpacked(each.target, Binding(scope, node, each.iter, (None,)))
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.args:
        name, first = node.func.attr, node.args[0]
        if name in _ADDS_ITEM:
            yield whole(node.func.value), Binding(scope, node, node.args[-1], is_item=True)
        elif name == "register_buffer" and isinstance(first, ast.Constant):
            yield ast.Attribute(node.func.value, str(first.value)), Binding(scope, node, node)


def _unpacked(target: ast.expr, binding: Binding) -> Iterator[tuple[ast.expr, Binding]]:
    if isinstance(target, ast.Tuple | ast.List):
        for index, part in enumerate(target.elts):
            yield from _unpacked(part, binding._replace(items=(*binding.items, index)))
    else:
        yield whole(target), binding._replace(is_item=isinstance(target, ast.Subscript))


def end_of(node: Node) -> tuple[int, int]:
    """Code finishes running in the order of its ends."""
    return node.end_lineno or node.lineno, node.end_col_offset or 0


def nearest(nodes: Sequence[_Node], position: tuple[int, int]) -> Sequence[_Node]:
    """A few on each side, of nodes in the order of their ends."""
    after = bisect_left(nodes, position, key=end_of)
    return nodes[max(after - budgets.BINDINGS, 0) : after + budgets.BINDINGS]


def dotted(node: ast.AST) -> str:
    """Such as `self.state`, or nothing for what is not a chain of names."""
    name = imports.dotted(node) if isinstance(node, ast.Name | ast.Attribute) else ""
    return "" if name.startswith(".") else name


def last_name(node: ast.AST) -> str:
    """`relu` for `F.relu`, `F.relu(x)` and `self.relu[0](x)`."""
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def whole(node: ast.expr) -> ast.expr:
    """`x` for `x[0][1:]`."""
    while isinstance(node, ast.Subscript):
        node = node.value
    return node


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((each.value for each in call.keywords if each.arg == name), None)


def is_constant(node: ast.AST | None, value: object) -> bool:
    return isinstance(node, ast.Constant) and node.value is value
