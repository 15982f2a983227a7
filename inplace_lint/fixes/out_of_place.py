"""Rewrites an operator or a call that works in place as its twin that makes a new tensor."""

import ast

from ..edits import Edit
from ..models.torch import op_table
from . import calls
from .source import Source

_PRECEDENCE: dict[type[ast.operator], int] = {
    ast.BitOr: 1, ast.BitXor: 2, ast.BitAnd: 3, ast.LShift: 4, ast.RShift: 4, ast.Add: 5,
    ast.Sub: 5, ast.Mult: 6, ast.MatMult: 6, ast.Div: 6, ast.FloorDiv: 6, ast.Mod: 6, ast.Pow: 7,
}  # fmt: skip
_LOOSEST = ast.BoolOp | ast.Compare | ast.IfExp | ast.Lambda | ast.Yield | ast.YieldFrom | ast.Tuple
# Without the underscore, these give another dtype or mean something else.
_FALSE_TWINS = frozenset(
    """eq ne lt le gt ge not_equal less less_equal greater greater_equal logical_and logical_not
    logical_or logical_xor float_power bernoulli normal detach requires_grad resize resize_as copy
    fill zero set as_strided""".split()
)


def augmented(source: Source, node: ast.AugAssign, target: str) -> list[Edit]:
    """`a *= b + c` as `a = a * (b + c)`."""
    line, column = source.next_token(source.end(node.target), skipping=")")
    equals = source.lines[line - 1].index("=", column)
    symbol, end = source.lines[line - 1][column:equals], (line, equals + 1)
    is_spaced = source.lines[line - 1][column - 1].isspace()
    edits = [
        source.edit(
            (line, column), end, f"= {target} {symbol}" if is_spaced else f"={target}{symbol}"
        )
    ]
    is_bracketed = source.end(node.value) != source.end(node)
    if _binds_looser(node.value, node.op) and not is_bracketed:
        edits += [
            source.insert(source.start(node.value), "("),
            source.insert(source.end(node), ")"),
        ]
    return edits


def _binds_looser(value: ast.expr, operator: ast.operator) -> bool:
    if isinstance(value, ast.BinOp):
        # Equals too: floats do not associate, so `a + (b + c)` is not `a + b + c`.
        return _PRECEDENCE[type(value.op)] <= _PRECEDENCE[type(operator)]
    return isinstance(value, _LOOSEST) or isinstance(getattr(value, "op", None), ast.Not)


def has_twin(source: Source, call: ast.Call) -> bool:
    name = calls.called_name(call)
    path = calls.torch_function(source, call) or f"Tensor.{name}"
    return (
        isinstance(call.func, ast.Attribute)
        and name.endswith("_")
        and name[:-1] not in _FALSE_TWINS
        and op_table.has_operation(path[:-1])
    )


def chain_of(source: Source, call: ast.Call) -> list[ast.Call]:
    """The run of underscore calls that one belongs to, as in `x.mul_(a).add_(b)`, in order."""
    chain = [call]
    while isinstance(inner := calls.subject(source, chain[0]), ast.Call) and _is_writing(inner):
        chain.insert(0, inner)
    while isinstance(method := source.parents[chain[-1]], ast.Attribute):
        outer = source.parents[method]
        if not (isinstance(outer, ast.Call) and outer.func is method and _is_writing(outer)):
            break
        chain.append(outer)
    return chain


def _is_writing(call: ast.Call) -> bool:
    return calls.called_name(call).endswith("_")


def without_underscores(source: Source, chain: list[ast.Call]) -> list[Edit]:
    ends = [source.end(call.func) for call in chain]
    return [source.edit((line, column - 1), (line, column), "") for line, column in ends]


def without_keyword(source: Source, call: ast.Call, keyword: ast.keyword) -> Edit | None:
    """None if the keyword comes first, or if a comment would go with it."""
    given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
    earlier = [end for each in given if (end := source.end(each)) <= source.start(keyword)]
    if not earlier:
        return None
    comma = source.next_token(max(earlier), skipping=")")
    is_commented = "#" in source.between(comma, source.end(keyword))
    return None if is_commented else source.edit(comma, source.end(keyword), "")
