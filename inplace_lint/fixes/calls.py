"""What a call of a torch function or a tensor's method does with its tensor, by the op table."""

import ast
from enum import Enum

from ..models.torch import op_table
from ..models.torch.op_table.behaviour import Alias, Argument, Given
from .source import Source


class Effect(Enum):
    NEW = "it keeps nothing, and returns new memory or no tensor"
    ALIAS = "it keeps nothing, but may return its tensor or a view of it"
    UNKNOWN = "it may keep its tensor"


# The op table leaves these out, since they are modelled in code.
FACTORIES = frozenset(
    f"{prefix}{name}{suffix}"
    for name in "zeros ones full empty eye rand randn randint arange linspace tensor".split()
    for prefix, suffix in (("", ""), ("new_", ""), ("", "_like"))
)
_MEASURES = frozenset("size dim ndimension item numel nelement stride tolist".split())
_CONVERSIONS = frozenset(
    "to type type_as float double half bfloat16 long int bool cpu cuda detach numpy".split()
)
VIEWING_ATTRIBUTES = frozenset("T mT H mH real imag data".split())


def called_name(node: ast.AST | None) -> str:
    """The last part of what a call calls."""
    function = node.func if isinstance(node, ast.Call) else None
    return getattr(function, "attr", None) or getattr(function, "id", "")


def torch_function(source: Source, call: ast.Call) -> str | None:
    path = source.imported(call.func)
    return path if path and path.startswith("torch.") else None


def subject(source: Source, call: ast.Call) -> ast.expr | None:
    """The tensor that a call works on: a method's receiver or a function's first argument."""
    if isinstance(call.func, ast.Attribute) and not source.imported(call.func):
        return call.func.value
    return call.args[0] if call.args else None


def effect(source: Source, call: ast.Call) -> Effect:
    """On every call, whatever its options. Any method is taken for a tensor's."""
    function, name = torch_function(source, call), called_name(call)
    if function:
        name = function.rpartition(".")[2]
    elif not isinstance(call.func, ast.Attribute) or source.imported(call.func):
        return Effect.UNKNOWN
    if any(each.arg == "out" for each in call.keywords) or name in _CONVERSIONS:
        return Effect.ALIAS
    if name in FACTORIES or name in _MEASURES:
        return Effect.NEW
    path = function or f"Tensor.{name}"
    if not op_table.has_operation(path) or op_table.layer(path):
        return Effect.UNKNOWN
    if any(isinstance(each, ast.Starred) for each in call.args) or not all(
        each.arg for each in call.keywords
    ):
        return Effect.ALIAS
    # An option that is not a literal may be a switch, such as `training` or `inplace`.
    for stand_in in (Argument.UNKNOWN, True, False):
        positional = [_given(each, stand_in) for each in call.args[bool(function) :]]
        keywords = tuple((each.arg or "", _given(each.value, stand_in)) for each in call.keywords)
        if _may_alias(path, (Argument.TENSOR, *positional), keywords):
            return Effect.ALIAS
    return Effect.NEW


def may_pass_on(layer: str) -> bool:
    """Whether a layer returns its input when it is evaluated, as dropout does."""
    return _may_alias(layer, (Argument.TENSOR,), (("training", False),))


def _given(node: ast.expr, stand_in: Given) -> Given:
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float | str | None):
        return node.value
    return stand_in


def _may_alias(
    name: str, positional: tuple[Given, ...], keywords: tuple[tuple[str, Given], ...]
) -> bool:
    facts = op_table.behaviour(name, positional, keywords)
    return facts is not None and any(each.alias is not Alias.NONE for each in facts.outputs)


def viewed(source: Source, node: ast.expr) -> ast.expr:
    """The variable or attribute whose memory an expression may share, or else the expression."""
    while True:
        if isinstance(node, ast.Subscript) or (
            isinstance(node, ast.Attribute) and node.attr in VIEWING_ATTRIBUTES
        ):
            node = node.value
        elif (
            isinstance(node, ast.Call)
            and effect(source, node) is Effect.ALIAS
            and (tensor := subject(source, node))
        ):
            node = tensor
        else:
            return node
