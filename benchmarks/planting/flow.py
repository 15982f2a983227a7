"""Follows a value through statements, keeping only the paths that gradients surely take.

It assumes that a submodule is differentiable in its first argument, and that two names are
two tensors. Anything else that is not listed here loses the value.
"""

import ast
from collections.abc import Sequence

DIFFERENTIABLE_CALLS = frozenset(
    {
        *("view", "reshape", "transpose", "permute", "flatten", "contiguous", "unsqueeze"),
        *("squeeze", "mean", "sum", "cat", "matmul", "dropout", "interpolate"),
        *("relu", "gelu", "silu", "sigmoid", "tanh", "softmax", "log_softmax"),
    }
)
NAMESPACES = frozenset({"torch", "F", "nn.functional", "torch.nn.functional"})
ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.MatMult)

Names = frozenset[str]


def called_attribute(expression: ast.expr) -> str | None:
    """Return `name` for a call `self.name(...)`."""
    match expression:
        case ast.Call(func=ast.Attribute(value=ast.Name(id="self"), attr=name)):
            return name
    return None


def tensor_operation(expression: ast.expr) -> tuple[str, ast.expr] | None:
    """Return the name and operand of `F.name(operand, ...)` or `operand.name(...)`."""
    match expression:
        case ast.Call(func=ast.Attribute(value=owner, attr=name), args=arguments):
            if ast.unparse(owner) not in NAMESPACES:
                return name, owner
            if arguments:
                return name, arguments[0]
    return None


class Flow:
    def __init__(self, submodules: Names, sources: Names = frozenset()) -> None:
        """A call of one of the `sources` attributes gives the value, whatever its argument."""
        self._submodules = submodules
        self._sources = sources

    def carries(self, expression: ast.expr, names: Names) -> bool:
        """Whether an expression is a tensor that depends on one of `names`."""
        match expression:
            case ast.Name(id=name):
                return name in names
            case ast.BinOp(left=left, op=operator, right=right) if isinstance(operator, ARITHMETIC):
                return self.carries(left, names) or self.carries(right, names)
            case ast.Call(args=[first, *_]) if layer := called_attribute(expression):
                passes = layer in self._submodules and self.carries(first, names)
                return passes or layer in self._sources
        match tensor_operation(expression):
            case ("cat", ast.List(elts=parts) | ast.Tuple(elts=parts)):
                return any(self.carries(part, names) for part in parts)
            case (name, operand) if name in DIFFERENTIABLE_CALLS:
                return self.carries(operand, names)
        return False

    def after(self, statements: Sequence[ast.stmt], names: Names) -> Names:
        """Return the names that hold the value after the statements, on every path."""
        for statement in statements:
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    names = names | {name} if self.carries(value, names) else names - {name}
                case ast.AugAssign(target=ast.Name(id=name), value=value):
                    names = names | {name} if self.carries(value, names) else names
                case ast.If(body=body, orelse=orelse):
                    names = self.after(body, names) & self.after(orelse, names)
                case _:
                    names -= assigned_names(statement)
        return names

    def reaches_result(self, statements: Sequence[ast.stmt], names: Names) -> bool:
        """Whether the statements end by returning the value, alone or first in a tuple."""
        match statements[-1:]:
            case [ast.Return(value=ast.Tuple(elts=[result, *_]) | (ast.expr() as result))]:
                return self.carries(result, self.after(statements[:-1], names))
        return False


def assigned_names(statement: ast.stmt) -> Names:
    return frozenset(
        node.id
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    )
