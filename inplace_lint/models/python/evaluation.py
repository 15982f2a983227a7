"""`eval`, for the text by which a config chooses a layer: `nn.ReLU` or `nn.LeakyReLU(0.1)`."""

import ast

from ...interpreter import attributes, calls, lookups
from ...interpreter.machine import Machine
from ...interpreter.values import Arguments, Unknown, Value
from . import config_loaders


def evaluated(vm: Machine, text: str) -> Value:
    """Names, literals and calls. Any other part is unknown."""
    try:
        tree = ast.parse(text.strip(), mode="eval")
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return Unknown()
    return _value(vm, tree.body)


def _value(vm: Machine, node: ast.expr) -> Value:
    vm.spend()
    match node:
        case ast.Name(id=name):
            return lookups.lookup(vm, name)
        case ast.Attribute(value=owner, attr=name):
            return attributes.get(vm, _value(vm, owner), name)
        case ast.Constant(value=constant):
            return config_loaders.value_of(vm, constant)
        case ast.List(elts=parts) | ast.Tuple(elts=parts) if _are_plain(parts):
            return vm.new_list([_value(vm, each) for each in parts], type(node).__name__.lower())
        case ast.Call(func=callee) if _are_plain(node.args) and _is_followed(node):
            keywords = {str(each.arg): _value(vm, each.value) for each in node.keywords}
            given = Arguments([_value(vm, each) for each in node.args], keywords)
            return calls.call(vm, _value(vm, callee), given)
    return Unknown()


def _are_plain(parts: list[ast.expr]) -> bool:
    return not any(isinstance(each, ast.Starred) for each in parts)


def _is_followed(call: ast.Call) -> bool:
    """Text that evaluates text could go on for ever."""
    is_nested = any(getattr(each, "id", "") == "eval" for each in ast.walk(call))
    return all(each.arg for each in call.keywords) and not is_nested
