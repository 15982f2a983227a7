"""A file's text with its syntax tree: finds the node at a place, and makes edits around nodes."""

import ast
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache, wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from ..edits import Edit, Position
from ..places import Place
from ..project.lines import split_lines, without_ending
from ..project.modules import Project
from ..syntax.limits import UnreadableError, host_tree

Node = ast.expr | ast.stmt | ast.keyword
Function = ast.FunctionDef | ast.AsyncFunctionDef
Loop = ast.For | ast.AsyncFor | ast.While
Simple = ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr | ast.Return
Nested = ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_Primary = ast.Name | ast.Attribute | ast.Subscript | ast.Call
# Pasted code comes without its imports.
_IMPLIED = {"torch": "torch", "th": "torch", "nn": "torch.nn", "F": "torch.nn.functional"}


_Question = TypeVar("_Question", bound=Callable[..., object])
_Placed = TypeVar("_Placed", bound=Node)


def remembered(question: _Question) -> _Question:
    """For a function of a source that reads much of it. Each finding would ask again."""

    @wraps(question)
    def ask(source: "Source", *arguments: object) -> object:
        key = question, *arguments
        if key not in source.answers:
            source.answers[key] = question(source, *arguments)
        return source.answers[key]

    return cast(_Question, ask)


def within(nodes: list[_Placed], first: ast.AST | None, last: ast.AST | None) -> list[_Placed]:
    """Of nodes in order, those from the start of one node to the end of another."""
    low = bisect_left(nodes, offset(first), key=offset) if isinstance(first, Node) else 0
    if not isinstance(last, Node):
        return nodes[low:]
    return nodes[low : bisect_left(nodes, (last.end_lineno, last.end_col_offset), key=offset)]


@lru_cache(maxsize=8)
def parsed(path: Path, text: str) -> "Source | None":
    """None if the running Python cannot parse it, since then no edit could be checked."""
    text = text.removeprefix("\ufeff")
    try:
        return Source(path, text, host_tree(text))
    except (SyntaxError, ValueError, UnreadableError):
        return None


class Sources:
    """A project's files as they stand now. It keeps each tree, so that nodes can be compared."""

    def __init__(self, project: Project, texts: Mapping[Path, str]) -> None:
        """`texts` have their own line endings, which the project's lack."""
        self._project = project
        self._texts = texts
        self._found: dict[Path, Source | None] = {}

    def of(self, path: Path) -> "Source | None":
        if path not in self._found:
            self._found[path] = parsed(path, self._texts.get(path) or self._project.read(path).text)
        return self._found[path]

    def node_at(self, place: Place) -> ast.expr | ast.stmt | None:
        source = self.of(place.path)
        return source.node_at(place) if source else None


class Source:
    def __init__(self, path: Path, text: str, tree: ast.Module) -> None:
        self.path = path
        self.text = text
        self.tree = tree
        self.lines = split_lines(text)
        self.answers: dict[tuple[object, ...], Any] = {}  # see `remembered`

    @cached_property
    def parents(self) -> dict[ast.AST, ast.AST]:
        nodes = ast.walk(self.tree)
        return {child: node for node in nodes for child in ast.iter_child_nodes(node)}

    @cached_property
    def _by_line(self) -> dict[int, list[ast.expr | ast.stmt]]:
        found: dict[int, list[ast.expr | ast.stmt]] = {}
        for node in self.parents:
            if isinstance(node, ast.expr | ast.stmt) and not isinstance(node, ast.Expr):
                found.setdefault(node.lineno, []).append(node)
        return found

    @cached_property
    def _by_name(self) -> dict[str, list[ast.Name | ast.Attribute]]:
        found: dict[str, list[ast.Name | ast.Attribute]] = {}
        named = (each for each in self.parents if isinstance(each, ast.Name | ast.Attribute))
        for node in sorted(named, key=offset):
            found.setdefault(node.id if isinstance(node, ast.Name) else node.attr, []).append(node)
        return found

    @cached_property
    def _imports(self) -> dict[str, str]:
        """The dotted name that each imported name stands for."""
        found = {}
        for node in self.parents:
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                if isinstance(node, ast.ImportFrom):
                    path = f"{'.' * node.level}{node.module}.{alias.name}"
                    found[alias.asname or alias.name] = path
                else:
                    path = alias.name if alias.asname else alias.name.partition(".")[0]
                    found[alias.asname or path] = path
        return found

    @cached_property
    def _defined(self) -> set[str]:
        definitions = (each for each in self.parents if isinstance(each, Function | ast.ClassDef))
        return {each.name for each in definitions}

    @cached_property
    def _classes(self) -> dict[str, ast.ClassDef]:
        return {each.name: each for each in self.parents if isinstance(each, ast.ClassDef)}

    def named(self, scope: ast.AST, name: str) -> list[ast.Name | ast.Attribute]:
        """The variables and attributes of this name within a node, in order."""
        return within(self._by_name.get(name, []), scope, scope)

    def imported(self, node: ast.expr) -> str | None:
        """The dotted name of what an expression has from an import."""
        if isinstance(node, ast.Attribute):
            owner = self.imported(node.value)
            return owner and f"{owner}.{node.attr}"
        if not isinstance(node, ast.Name):
            return None
        path = self._imports.get(node.id) or _IMPLIED.get(node.id)
        scope = self.scope(node)
        return None if path and scope is not self.tree and self._rebinds(scope, node.id) else path

    @remembered
    def _rebinds(self, scope: ast.AST, name: str) -> bool:
        return any(isinstance(each.ctx, ast.Store) for each in self.named(scope, name))

    def defines(self, name: str) -> bool:
        """Whether it has a function, class or import of this name."""
        return name in self._imports or name in self._defined

    def statement_at(self, position: Position) -> ast.stmt | None:
        """The innermost statement around a position, its ends included."""
        found: ast.stmt | None = None
        line = position[0]
        while line and line not in self._by_line:
            line -= 1
        for node in self._by_line.get(line, ()):
            for each in (node, *self.ancestors(node)):
                if isinstance(each, ast.stmt) and self.start(each) <= position <= self.end(each):
                    found = each if found is None or self.holds(found, each) else found
        return found

    def node_at(self, place: Place | None) -> ast.expr | ast.stmt | None:
        if place is None or place.path != self.path:
            return None
        for node in self._by_line.get(place.line, ()):
            start, end = self.start(node), self.end(node)
            # libcst does not count the indentation up to a form feed.
            for shift in {0, self.indent(node).rfind("\f") + 1}:
                last = place.end_column + (shift if place.end_line == place.line else 0)
                if (start[1], end) == (place.column + shift, (place.end_line, last)):
                    return node
        return None

    def start(self, node: Node) -> Position:
        return self._position(node.lineno, node.col_offset)

    def end(self, node: Node) -> Position:
        return self._position(node.end_lineno or 0, node.end_col_offset or 0)

    def _position(self, line: int, offset: int) -> Position:
        return line, len(self.lines[line - 1].encode()[:offset].decode())

    def between(self, start: Position, end: Position) -> str:
        lines = self.lines[start[0] - 1 : end[0]]
        lines[-1] = lines[-1][: end[1]]
        return "".join(lines)[start[1] :]

    def code(self, node: Node) -> str:
        return self.between(self.start(node), self.end(node))

    def next_token(self, position: Position, skipping: str = "") -> Position:
        """The next character that is not space, a comment or one of `skipping`."""
        line, column = position
        while line <= len(self.lines):
            rest = self.lines[line - 1][column:].lstrip(" \t\f\r\n\\" + skipping)
            if rest and not rest.startswith("#"):
                return line, len(self.lines[line - 1]) - len(rest)
            line, column = line + 1, 0
        return line, 0

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(each for each in (node, *self.ancestors(node)) if isinstance(each, ast.stmt))

    def scope(self, node: ast.AST) -> Function | ast.Module:
        functions = (each for each in self.ancestors(node) if isinstance(each, Function))
        return next(functions, self.tree)

    def function(self, node: ast.AST) -> Function | None:
        """The `def` whose own code a node is."""
        around = (each for each in self.ancestors(node) if isinstance(each, Function | ast.Lambda))
        found = next(around, None)
        return found if isinstance(found, Function) else None

    def owner(self, node: ast.AST) -> ast.ClassDef | None:
        return next((each for each in self.ancestors(node) if isinstance(each, ast.ClassDef)), None)

    def family(self, node: ast.AST) -> list[ast.ClassDef]:
        """The class around a node, with its ancestors and descendants in this file."""
        owner = self.owner(node)
        found = [owner] if owner else []
        for cls in found:
            bases = [self._classes.get(getattr(each, "id", "")) for each in cls.bases]
            heirs = [self.parents[each] for each in self.named(self.tree, cls.name)]
            found += [
                each
                for each in (*bases, *heirs)
                if isinstance(each, ast.ClassDef) and each not in found
            ]
        return found

    def loops(self, node: ast.AST) -> list[Loop]:
        """Those around a node in its own function, innermost first."""
        scope = self.scope(node)
        around = self.ancestors(node)
        return [each for each in around if isinstance(each, Loop) and self.scope(each) is scope]

    def block(self, statement: ast.stmt) -> list[ast.stmt]:
        return self._blocks(self.parents[statement])[statement]

    @remembered
    def _blocks(self, parent: ast.AST) -> dict[ast.stmt, list[ast.stmt]]:
        lists = (value for _, value in ast.iter_fields(parent) if isinstance(value, list))
        return {each: block for block in lists for each in block if isinstance(each, ast.stmt)}

    def holds(self, outer: ast.AST, node: ast.AST | None) -> bool:
        return node is not None and (outer is node or outer in self.ancestors(node))

    def indent(self, node: Node) -> str:
        line = self.lines[node.lineno - 1]
        return line[: len(line) - len(line.lstrip(" \t\f"))]

    def indent_step(self, statement: ast.stmt) -> str:
        """One level of indentation, as this file writes it."""
        indent = self.indent(statement).rpartition("\f")[2]
        parent = self.parents[statement]
        if indent and isinstance(parent, ast.stmt):
            return indent.removeprefix(self.indent(parent)) or "    "
        return "\t" if any(line.startswith("\t") for line in self.lines) else "    "

    def ending(self, line: int) -> str:
        nearest = reversed(self.lines[max(line - 2, 0) : line])  # the last line may have none
        endings = (each[len(without_ending(each)) :] for each in nearest)
        return next(filter(None, endings), "\n")

    def is_alone(self, statement: ast.stmt) -> bool:
        """Whether no other statement, nor the header of its block, shares its lines."""
        (line, column), (end_line, end_column) = self.start(statement), self.end(statement)
        rest = self.lines[end_line - 1][end_column:].strip(" \t\f\r\n;")
        above = without_ending(self.lines[line - 2]) if line > 1 else ""
        is_first = column == len(self.indent(statement)) and not above.endswith("\\")
        return is_first and rest[:1] in ("", "#")

    def may_border_a_cell(self, statement: ast.stmt) -> bool:
        return self.path.suffix == ".ipynb" and not self.indent(statement)

    def edit(self, start: Position, end: Position, text: str) -> Edit:
        return Edit(Place(self.path, *start, *end), text)

    def insert(self, position: Position, text: str) -> Edit:
        return self.edit(position, position, text)

    def replace(self, node: Node, text: str) -> Edit:
        return self.edit(self.start(node), self.end(node), text)

    def append(self, node: ast.expr, suffix: str) -> list[Edit]:
        """Put a method call or an index after an expression."""
        if isinstance(node, _Primary):
            return [self.insert(self.end(node), suffix)]
        return [self.insert(self.start(node), "("), self.insert(self.end(node), f"){suffix}")]

    def add_keyword(self, call: ast.Call, text: str) -> Edit:
        given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
        line, column = self.end(call)
        closing = line, column - 1
        if not given:
            return self.insert(closing, text)
        last = max(given, key=self.end)
        end = self.end(last)
        while (token := self.next_token(end)) < closing:
            end = token[0], token[1] + 1
            if self.between(token, end) == ",":
                if end[0] == line:
                    return self.insert(end, f" {text}")
                own_line = f"{self.indent(last)}{text},{self.ending(end[0])}"
                return self.insert((end[0] + 1, 0), own_line)
        return self.insert(end, f", {text}")

    def before(self, statement: ast.stmt, lines: Sequence[str]) -> Edit:
        """Insert statements above one that starts its line."""
        decorators = getattr(statement, "decorator_list", [])
        first = min(node.lineno for node in (statement, *decorators))
        indent, ending = self.indent(statement).rpartition("\f")[2], self.ending(first)
        text = "".join(f"{indent if line else ''}{line}{ending}" for line in lines)
        return self.insert((first, 0), text)

    def after(self, statement: ast.stmt, lines: Sequence[str]) -> Edit:
        """Insert statements below one that is alone on its lines, leaving it its comment."""
        last = self.end(statement)[0]
        indent, ending = self.indent(statement).rpartition("\f")[2], self.ending(last)
        text = "".join(f"{ending}{indent}{line}" for line in lines)
        return self.insert((last, len(without_ending(self.lines[last - 1]))), text)

    def remove(self, statement: ast.stmt) -> Edit:
        """Delete a statement that is alone on its lines and has another below it."""
        return self.edit((statement.lineno, 0), (self.end(statement)[0] + 1, 0), "")

    def lines_of(self, statement: ast.stmt) -> list[str] | None:
        """A statement's lines without its indentation, or None if they cannot be moved."""
        strings = (
            each for each in ast.walk(statement) if isinstance(each, ast.Constant | ast.JoinedStr)
        )
        if not self.is_alone(statement) or any(each.lineno != each.end_lineno for each in strings):
            return None
        lines, indent = (
            self.lines[statement.lineno - 1 : statement.end_lineno],
            self.indent(statement),
        )
        return [without_ending(line).removeprefix(indent) for line in lines]


def offset(node: Node) -> tuple[int, int]:
    return node.lineno, node.col_offset
