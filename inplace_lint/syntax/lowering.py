"""Lowers libcst's tree to ours.

The visitor descends by hand, since a generic visit spends most of its time on whitespace.
"""

import ast
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import libcst as cst

from . import nodes as n

if TYPE_CHECKING:
    from .units import Unit

_OPERATORS = {
    "Add": "add", "Subtract": "sub", "Multiply": "mul", "Divide": "truediv", "Modulo": "mod",
    "FloorDivide": "floordiv", "Power": "pow", "MatrixMultiply": "matmul", "BitAnd": "and",
    "BitOr": "or", "BitXor": "xor", "LeftShift": "lshift", "RightShift": "rshift",
    "Minus": "neg", "Plus": "pos", "BitInvert": "invert", "Not": "not",
    "Equal": "eq", "NotEqual": "ne", "LessThan": "lt", "LessThanEqual": "le",
    "GreaterThan": "gt", "GreaterThanEqual": "ge", "Is": "is", "IsNot": "is not",
    "In": "in", "NotIn": "not in",
}  # fmt: skip
_KEYWORD_CONSTANTS = {"True": True, "False": False, "None": None}
# By name, since older versions of libcst lack the lazy ones.
IMPORTS = frozenset({"Import", "ImportFrom", "LazyImport", "LazyImportFrom"})


class Lowering(cst.CSTVisitor):
    """Numbers the nodes in a fixed order, so that a second run finds each one's original."""

    def __init__(self, unit: "Unit") -> None:
        super().__init__()
        self._unit = unit
        self._has_yield = False
        self.originals: list[cst.CSTNode] = []
        self.body: n.Block = ()

    def visit_Module(self, node: cst.Module) -> bool:
        self.body = self._block(node.body)
        return False

    def _at(self, node: cst.CSTNode) -> n.Site:
        self.originals.append(node)
        return n.Site(self._unit, len(self.originals) - 1)

    def _block(self, statements: Sequence[cst.CSTNode]) -> n.Block:
        lowered: list[n.Statement] = []
        for statement in statements:
            if type(statement) is cst.SimpleStatementLine:
                lowered += self._block(statement.body)
            elif lower := _STATEMENTS.get(type(statement)):
                lowered.append(lower(self, statement))
            elif type(statement).__name__ in IMPORTS:
                lowered += self._imports(statement)
        return tuple(lowered)

    def _suite(self, clause: cst.Else | cst.Finally | None) -> n.Block:
        return self._block(clause.body.body) if clause else ()

    def _value(self, node: cst.CSTNode) -> n.Expression:
        lower = _EXPRESSIONS.get(type(node))
        return lower(self, node) if lower else n.Unmodelled(self._at(node))

    def _optional(self, node: cst.CSTNode | None) -> n.Expression | None:
        return self._value(node) if node else None

    def _imports(self, node: Any) -> list[n.Import]:
        at = self._at(node)
        if not hasattr(node, "module"):
            return [n.Import(at, a.evaluated_name, 0, None, a.evaluated_alias) for a in node.names]
        module, level = _dotted(node.module), len(node.relative)
        if isinstance(node.names, cst.ImportStar):
            return [n.Import(at, module, level, "*", None)]
        return [
            n.Import(at, module, level, a.evaluated_name, a.evaluated_alias) for a in node.names
        ]

    def _function(self, node: cst.FunctionDef | cst.Lambda) -> n.Function:
        at, given = self._at(node), node.params
        positional = self._parameters([*given.posonly_params, *given.params])
        keyword_only = self._parameters(given.kwonly_params)
        rest = given.star_arg.name.value if isinstance(given.star_arg, cst.Param) else None
        keywords = given.star_kwarg.name.value if given.star_kwarg else None
        outer, self._has_yield = self._has_yield, False
        if isinstance(node, cst.Lambda):
            name, decorators = "<lambda>", self._decorators(())
            body: n.Block = (n.Return(at, self._value(node.body)),)
        else:
            name, decorators = node.name.value, self._decorators(node.decorators)
            body = self._block(node.body.body)
        yields, self._has_yield = self._has_yield, outer
        return n.Function(
            at, name, positional, keyword_only, rest, keywords, decorators, body, yields
        )

    def _parameters(self, parameters: Sequence[cst.Param]) -> tuple[n.Parameter, ...]:
        return tuple(
            n.Parameter(
                each.name.value,
                self._optional(each.default),
                _dotted(each.annotation.annotation).rpartition(".")[2] if each.annotation else "",
            )
            for each in parameters
        )

    def _decorators(self, decorators: Sequence[cst.Decorator]) -> tuple[n.Expression, ...]:
        return tuple(self._value(each.decorator) for each in decorators)

    def _class(self, node: cst.ClassDef) -> n.Class:
        bases = tuple(self._value(base.value) for base in node.bases)
        decorators = self._decorators(node.decorators)
        body = self._block(node.body.body)
        return n.Class(self._at(node), node.name.value, bases, decorators, body)

    def _assign(self, node: cst.Assign) -> n.Assign:
        targets = tuple([self._value(each.target) for each in node.targets])
        return n.Assign(self._at(node), targets, self._value(node.value), None)

    def _annotated(self, node: cst.AnnAssign) -> n.Assign:
        targets = (self._value(node.target),)
        annotation = node.annotation.annotation
        name = _dotted(annotation.value if isinstance(annotation, cst.Subscript) else annotation)
        value = self._optional(node.value)
        return n.Assign(self._at(node), targets, value, name.rpartition(".")[2])

    def _augmented(self, node: cst.AugAssign) -> n.AugmentedAssign:
        operator = _OPERATORS[type(node.operator).__name__.removesuffix("Assign")]
        target, value = self._value(node.target), self._value(node.value)
        return n.AugmentedAssign(self._at(node), target, operator, value)

    def _if(self, node: cst.If) -> n.If:
        branches = []
        clause: cst.If | cst.Else | None = node
        while isinstance(clause, cst.If):
            branches.append((self._value(clause.test), self._block(clause.body.body)))
            clause = clause.orelse
        return n.If(self._at(node), tuple(branches), self._suite(clause))

    def _for(self, node: cst.For) -> n.For:
        target, source = self._value(node.target), self._value(node.iter)
        body = self._block(node.body.body)
        return n.For(self._at(node), target, source, body, self._suite(node.orelse))

    def _while(self, node: cst.While) -> n.While:
        test, body = self._value(node.test), self._block(node.body.body)
        return n.While(self._at(node), test, body, self._suite(node.orelse))

    def _try(self, node: cst.Try | cst.TryStar) -> n.Try:
        body = self._block(node.body.body)
        handlers = tuple(self._block(each.body.body) for each in node.handlers)
        otherwise, finally_ = self._suite(node.orelse), self._suite(node.finalbody)
        return n.Try(self._at(node), body, handlers, otherwise, finally_)

    def _with(self, node: cst.With) -> n.With:
        items = tuple(
            (self._value(each.item), self._value(each.asname.name) if each.asname else None)
            for each in node.items
        )
        return n.With(self._at(node), items, self._block(node.body.body))

    def _match(self, node: cst.Match) -> n.Match:
        cases = tuple(
            (self._pattern(case.pattern), self._optional(case.guard), self._block(case.body.body))
            for case in node.cases
        )
        return n.Match(self._at(node), self._value(node.subject), cases)

    def _pattern(self, node: cst.CSTNode) -> n.Pattern:
        if isinstance(node, cst.MatchValue | cst.MatchSingleton):
            return n.Pattern("value", self._value(node.value))
        if isinstance(node, cst.MatchAs):
            inner = self._pattern(node.pattern) if node.pattern else n.Pattern("any")
            return inner._replace(captures=(node.name.value,) if node.name else ())
        if isinstance(node, cst.MatchOr):
            return n.Pattern("either", None, tuple(self._pattern(p.pattern) for p in node.patterns))
        if isinstance(node, cst.MatchClass) and not node.patterns and not node.kwds:
            return n.Pattern("class", self._value(node.cls))
        if isinstance(node, cst.MatchList | cst.MatchTuple):
            plain = [p.value for p in node.patterns if isinstance(p, cst.MatchSequenceElement)]
            if len(plain) == len(node.patterns):
                return n.Pattern("sequence", None, tuple(map(self._pattern, plain)))
        return n.Pattern("other")

    def _declare(self, node: cst.Global | cst.Nonlocal) -> n.Declare:
        names = tuple(each.name.value for each in node.names)
        return n.Declare(self._at(node), names, isinstance(node, cst.Global))

    def _name(self, node: cst.Name) -> n.Expression:
        if node.value in _KEYWORD_CONSTANTS:
            return n.Constant(self._at(node), _KEYWORD_CONSTANTS[node.value])
        return n.Name(self._at(node), node.value)

    def _number(self, node: cst.Integer | cst.Float) -> n.Expression:
        if len(node.value) > 100:
            return n.Unmodelled(self._at(node))
        value = float(node.value) if isinstance(node, cst.Float) else int(node.value, 0)
        return n.Constant(self._at(node), value)

    def _string(self, node: cst.SimpleString) -> n.Expression:
        if "\\" not in node.value and node.value[0] in "'\"":
            return n.Constant(self._at(node), node.raw_value)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # a bad escape is not ours to report
                value = ast.literal_eval(node.value)
        except (SyntaxError, ValueError):
            return n.Unmodelled(self._at(node))
        return n.Constant(self._at(node), value)

    def _format(self, node: cst.FormattedString) -> n.Format:
        parts: list[n.Expression] = []
        for part in node.parts:
            if isinstance(part, cst.FormattedStringText):
                parts.append(n.Constant(self._at(part), part.value))
            elif isinstance(part, cst.FormattedStringExpression):
                parts.append(self._value(part.expression))
                if part.format_spec or part.conversion or part.equal:
                    parts.append(n.Unmodelled(self._at(part)))
        return n.Format(self._at(node), tuple(parts))

    def _concatenation(self, node: cst.ConcatenatedString) -> n.Format:
        return n.Format(self._at(node), (self._value(node.left), self._value(node.right)))

    def _subscript(self, node: cst.Subscript) -> n.Subscript:
        owner, keys = self._value(node.value), [self._value(each.slice) for each in node.slice]
        at = self._at(node)
        if len(keys) == 1 and not isinstance(node.slice[0].comma, cst.Comma):
            return n.Subscript(at, owner, keys[0])
        return n.Subscript(at, owner, n.Display(at, "tuple", tuple(keys)))

    def _index(self, node: cst.Index) -> n.Expression:
        value = self._value(node.value)
        return n.Starred(value.at, value) if node.star else value

    def _slice(self, node: cst.Slice) -> n.Slice:
        bounds = self._optional(node.lower), self._optional(node.upper), self._optional(node.step)
        return n.Slice(self._at(node), bounds)

    def _call(self, node: cst.Call) -> n.Call:
        function = self._value(node.func)
        arguments = [
            n.Argument(
                self._at(a), self._value(a.value), a.keyword.value if a.keyword else None, a.star
            )
            for a in node.args
        ]
        return n.Call(self._at(node), function, tuple(arguments))

    def _binary(self, node: cst.BinaryOperation) -> n.Binary:
        left, right = self._value(node.left), self._value(node.right)
        return n.Binary(self._at(node), left, _OPERATORS[type(node.operator).__name__], right)

    def _unary(self, node: cst.UnaryOperation) -> n.Expression:
        operator, operand = _OPERATORS[type(node.operator).__name__], self._value(node.expression)
        number = operand.value if isinstance(operand, n.Constant) else None
        if operator == "neg" and isinstance(number, int | float):
            return n.Constant(self._at(node), -number)
        return n.Unary(self._at(node), operator, operand)

    def _boolean(self, node: cst.BooleanOperation) -> n.Boolean:
        left, right = self._value(node.left), self._value(node.right)
        return n.Boolean(self._at(node), left, isinstance(node.operator, cst.And), right)

    def _compare(self, node: cst.Comparison) -> n.Compare:
        links = tuple(
            (_OPERATORS[type(link.operator).__name__], self._value(link.comparator))
            for link in node.comparisons
        )
        return n.Compare(self._at(node), self._value(node.left), links)

    def _display(self, node: cst.Tuple | cst.List | cst.Set) -> n.Display:
        items = tuple([self._value(each) for each in node.elements])
        return n.Display(self._at(node), type(node).__name__.lower(), items)

    def _dict(self, node: cst.Dict) -> n.DictDisplay:
        items = tuple(
            (self._value(e.key) if isinstance(e, cst.DictElement) else None, self._value(e.value))
            for e in node.elements
        )
        return n.DictDisplay(self._at(node), items)

    def _comprehension(self, node: cst.BaseSimpleComp | cst.DictComp) -> n.Comprehension:
        at, clauses = self._at(node), []
        clause: cst.CompFor | None = node.for_in
        while clause:
            target, source = self._value(clause.target), self._value(clause.iter)
            tests = tuple(self._value(each.test) for each in clause.ifs)
            clauses.append(n.Clause(at, target, source, tests))
            clause = clause.inner_for_in
        if isinstance(node, cst.DictComp):
            pair = n.Display(at, "tuple", (self._value(node.key), self._value(node.value)))
            return n.Comprehension(at, "dict", pair, tuple(clauses))
        kind = {cst.SetComp: "set", cst.ListComp: "list"}.get(type(node), "generator")
        return n.Comprehension(at, kind, self._value(node.elt), tuple(clauses))

    def _yield(self, node: cst.Yield) -> n.Yield:
        self._has_yield = True
        if isinstance(node.value, cst.From):
            return n.Yield(self._at(node), self._value(node.value.item), True)
        return n.Yield(self._at(node), self._optional(node.value), False)


def _dotted(node: cst.CSTNode | None) -> str:
    if isinstance(node, cst.Attribute):
        return f"{_dotted(node.value)}.{node.attr.value}"
    return node.value if isinstance(node, cst.Name) else ""


_STATEMENTS: dict[type, Callable[[Lowering, Any], n.Statement]] = {
    cst.FunctionDef: Lowering._function,
    cst.ClassDef: Lowering._class,
    cst.Assign: Lowering._assign,
    cst.AnnAssign: Lowering._annotated,
    cst.AugAssign: Lowering._augmented,
    cst.If: Lowering._if,
    cst.For: Lowering._for,
    cst.While: Lowering._while,
    cst.Try: Lowering._try,
    cst.TryStar: Lowering._try,
    cst.With: Lowering._with,
    cst.Match: Lowering._match,
    cst.Global: Lowering._declare,
    cst.Nonlocal: Lowering._declare,
    cst.Expr: lambda s, node: n.Evaluate(s._at(node), s._value(node.value)),
    cst.Return: lambda s, node: n.Return(s._at(node), s._optional(node.value)),
    cst.Assert: lambda s, node: n.Assert(s._at(node), s._value(node.test)),
    cst.Del: lambda s, node: n.Delete(s._at(node), s._value(node.target)),
    cst.Raise: lambda s, node: n.Jump(s._at(node), "raise"),
    cst.Break: lambda s, node: n.Jump(s._at(node), "break"),
    cst.Continue: lambda s, node: n.Jump(s._at(node), "continue"),
}
_EXPRESSIONS: dict[type, Callable[[Lowering, Any], n.Expression]] = {
    cst.Name: Lowering._name,
    cst.Integer: Lowering._number,
    cst.Float: Lowering._number,
    cst.SimpleString: Lowering._string,
    cst.FormattedString: Lowering._format,
    cst.ConcatenatedString: Lowering._concatenation,
    cst.Subscript: Lowering._subscript,
    cst.Index: Lowering._index,
    cst.Slice: Lowering._slice,
    cst.Call: Lowering._call,
    cst.BinaryOperation: Lowering._binary,
    cst.UnaryOperation: Lowering._unary,
    cst.BooleanOperation: Lowering._boolean,
    cst.Comparison: Lowering._compare,
    cst.Tuple: Lowering._display,
    cst.List: Lowering._display,
    cst.Set: Lowering._display,
    cst.Dict: Lowering._dict,
    cst.ListComp: Lowering._comprehension,
    cst.SetComp: Lowering._comprehension,
    cst.DictComp: Lowering._comprehension,
    cst.GeneratorExp: Lowering._comprehension,
    cst.Lambda: Lowering._function,
    cst.Yield: Lowering._yield,
    cst.Ellipsis: lambda s, node: n.Constant(s._at(node), ...),
    cst.Element: lambda s, node: s._value(node.value),
    cst.Await: lambda s, node: s._value(node.expression),
    cst.StarredElement: lambda s, node: n.Starred(s._at(node), s._value(node.value)),
    cst.Attribute: lambda s, node: n.Attribute(s._at(node), s._value(node.value), node.attr.value),
    cst.NamedExpr: lambda s, node: n.Walrus(
        s._at(node), s._value(node.target), s._value(node.value)
    ),
    cst.IfExp: lambda s, node: n.Conditional(
        s._at(node), s._value(node.test), s._value(node.body), s._value(node.orelse)
    ),
}
