"""The small, immutable tree that libcst's is lowered to. A node's identity is its `at`."""

from types import EllipsisType
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

if TYPE_CHECKING:
    from .units import Unit


class Site:
    """A node's stable id, from which its position is resolved on demand."""

    __slots__ = ("number", "unit")

    def __init__(self, unit: "Unit", number: int) -> None:
        self.unit = unit
        self.number = number


class Constant(NamedTuple):
    at: Site
    value: bool | int | float | str | bytes | EllipsisType | None


class Name(NamedTuple):
    at: Site
    name: str


class Attribute(NamedTuple):
    at: Site
    owner: "Expression"
    name: str


class Subscript(NamedTuple):
    at: Site
    owner: "Expression"
    key: "Expression"


class Slice(NamedTuple):
    at: Site
    bounds: "tuple[Expression | None, ...]"


class Argument(NamedTuple):
    at: Site
    value: "Expression"
    keyword: str | None
    star: str


class Call(NamedTuple):
    at: Site
    function: "Expression"
    arguments: tuple[Argument, ...]


class Binary(NamedTuple):
    at: Site
    left: "Expression"
    operator: str  # the name of its special method: "add", "truediv"
    right: "Expression"


class Unary(NamedTuple):
    at: Site
    operator: str
    operand: "Expression"


class Boolean(NamedTuple):
    at: Site
    left: "Expression"
    is_and: bool
    right: "Expression"


class Compare(NamedTuple):
    at: Site
    left: "Expression"
    links: "tuple[tuple[str, Expression], ...]"


class Conditional(NamedTuple):
    at: Site
    test: "Expression"
    then: "Expression"
    otherwise: "Expression"


class Display(NamedTuple):
    at: Site
    kind: str  # "tuple", "list" or "set"
    items: "tuple[Expression, ...]"


class Starred(NamedTuple):
    at: Site
    value: "Expression"


class DictDisplay(NamedTuple):
    at: Site
    items: "tuple[tuple[Expression | None, Expression], ...]"


class Clause(NamedTuple):
    at: Site
    target: "Expression"
    source: "Expression"
    tests: "tuple[Expression, ...]"


class Comprehension(NamedTuple):
    at: Site
    kind: str  # "list", "set", "dict" or "generator"
    element: "Expression"  # for a dict, a pair
    clauses: tuple[Clause, ...]


class Format(NamedTuple):
    at: Site
    parts: "tuple[Expression, ...]"


class Walrus(NamedTuple):
    at: Site
    target: "Expression"
    value: "Expression"


class Yield(NamedTuple):
    at: Site
    value: "Expression | None"
    delegates: bool


class Unmodelled(NamedTuple):
    at: Site


class Parameter(NamedTuple):
    name: str
    default: "Expression | None"
    annotation: str  # its last dotted part, or "" unless it is a plain name


class Function(NamedTuple):
    """A `def` or a lambda."""

    at: Site
    name: str
    positional: tuple[Parameter, ...]
    keyword_only: tuple[Parameter, ...]
    rest: str | None
    rest_keywords: str | None
    decorators: "tuple[Expression, ...]"
    body: "Block"
    is_generator: bool


class Class(NamedTuple):
    at: Site
    name: str
    bases: "tuple[Expression, ...]"
    decorators: "tuple[Expression, ...]"
    body: "Block"


class Assign(NamedTuple):
    at: Site
    targets: "tuple[Expression, ...]"
    value: "Expression | None"
    annotation: str | None  # the last dotted part of its outermost name, if it has one, or ""


class AugmentedAssign(NamedTuple):
    at: Site
    target: "Expression"
    operator: str
    value: "Expression"


class Evaluate(NamedTuple):
    at: Site
    value: "Expression"


class If(NamedTuple):
    at: Site
    branches: "tuple[tuple[Expression, Block], ...]"
    otherwise: "Block"


class For(NamedTuple):
    at: Site
    target: "Expression"
    source: "Expression"
    body: "Block"
    otherwise: "Block"


class While(NamedTuple):
    at: Site
    test: "Expression"
    body: "Block"
    otherwise: "Block"


class Try(NamedTuple):
    at: Site
    body: "Block"
    handlers: "tuple[Block, ...]"
    otherwise: "Block"
    finally_: "Block"


class With(NamedTuple):
    at: Site
    items: "tuple[tuple[Expression, Expression | None], ...]"
    body: "Block"


class Pattern(NamedTuple):
    kind: str  # "any", "value", "class", "either", "sequence" or "other"
    value: "Expression | None" = None
    parts: "tuple[Pattern, ...]" = ()
    captures: tuple[str, ...] = ()


class Match(NamedTuple):
    at: Site
    subject: "Expression"
    cases: "tuple[tuple[Pattern, Expression | None, Block], ...]"


class Return(NamedTuple):
    at: Site
    value: "Expression | None"


class Jump(NamedTuple):
    at: Site
    kind: str  # "break", "continue" or "raise"


class Assert(NamedTuple):
    at: Site
    test: "Expression"


class Delete(NamedTuple):
    at: Site
    target: "Expression"


class Declare(NamedTuple):
    at: Site
    names: tuple[str, ...]
    is_global: bool


class Import(NamedTuple):
    """`import module [as alias]`, or `from module import member [as alias]`."""

    at: Site
    module: str
    level: int
    member: str | None
    alias: str | None


Expression: TypeAlias = (
    Constant
    | Name
    | Attribute
    | Subscript
    | Slice
    | Call
    | Binary
    | Unary
    | Boolean
    | Compare
    | Conditional
    | Display
    | Starred
    | DictDisplay
    | Comprehension
    | Format
    | Walrus
    | Yield
    | Function
    | Unmodelled
)
Statement: TypeAlias = (
    Function
    | Class
    | Assign
    | AugmentedAssign
    | Evaluate
    | If
    | For
    | While
    | Try
    | With
    | Match
    | Return
    | Jump
    | Assert
    | Delete
    | Declare
    | Import
)
Block: TypeAlias = tuple[Statement, ...]
Node: TypeAlias = Expression | Statement | Argument | Clause


def walk(root: tuple[object, ...]) -> list[tuple[object, ...]]:
    """Every node and group of nodes in a node or block, parents first."""
    found = [root]
    for parent in found:
        found.extend([child for child in parent if isinstance(child, tuple)])
    return found


def last_name(node: Node | None) -> str:
    """What people call the thing that an expression refers to: `net` for `self.nets["net"]`."""
    if isinstance(node, Name | Attribute):
        return node.name
    if isinstance(node, Subscript):
        key = node.key.value if isinstance(node.key, Constant) else None
        return key if isinstance(key, str) else last_name(node.owner)
    return ""


def callee_name(node: Node) -> str:
    return last_name(node.function) if isinstance(node, Call) else ""
