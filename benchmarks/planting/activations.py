"""Finds each ReLU, sigmoid, tanh and softmax in a `forward`, whatever becomes of its result."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

_FUNCTIONS = frozenset({"relu", "sigmoid", "tanh", "softmax", "log_softmax"})
_LAYERS = frozenset({"ReLU", "Sigmoid", "Tanh", "Softmax", "LogSoftmax"})
# Their parts are not evaluated exactly once, so cannot move to a line of their own.
_LAZY = (ast.IfExp, ast.BoolOp, ast.Lambda, ast.ListComp, ast.GeneratorExp, ast.DictComp)


class Activation(NamedTuple):
    call: ast.Call
    statement: ast.stmt | None
    """The one before which the call can be made instead."""


def activations_by_forward(tree: ast.Module) -> Iterator[tuple[str, list[Activation]]]:
    """Yield each class's name with the calls. Only what runs with grad off is left out."""
    for definition in ast.walk(tree):
        if isinstance(definition, ast.ClassDef):
            layers = _activation_layers(definition)
            for method in definition.body:
                is_forward = isinstance(method, ast.FunctionDef) and method.name == "forward"
                if is_forward and (found := list(_activations(method, layers, None))):
                    yield definition.name, found


def _activation_layers(definition: ast.ClassDef) -> set[str]:
    """The attributes that are only ever assigned such a layer."""
    verdicts: dict[str, bool] = {}
    for node in ast.walk(definition):
        match node:
            case ast.Assign(targets=[ast.Attribute(value=ast.Name(id="self"), attr=name)]):
                maker = ast.unparse(getattr(node.value, "func", node.value))
                is_layer = maker.removeprefix("torch.").removeprefix("nn.") in _LAYERS
                verdicts[name] = is_layer and verdicts.get(name, True)
    return {name for name, is_layer in verdicts.items() if is_layer}


def _activations(
    node: ast.AST, layers: set[str], statement: ast.stmt | None
) -> Iterator[Activation]:
    modes = [*getattr(node, "decorator_list", ()), *getattr(node, "items", ())]
    if any(word in ast.unparse(each) for each in modes for word in ("no_grad", "inference_mode")):
        return
    if isinstance(node, ast.FunctionDef) and [a.arg for a in node.args.args[:1]] == ["ctx"]:
        return  # of an autograd function
    if isinstance(node, (ast.stmt, *_LAZY)):
        statement = node if isinstance(node, ast.Assign | ast.Return | ast.Expr) else None
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Name(id="self"), attr=name)):
            if name in layers:
                yield Activation(node, statement)
        case ast.Call(func=ast.Attribute(value=owner, attr=name)) if name in _FUNCTIONS:
            if ast.unparse(owner) not in ("math", "np"):
                yield Activation(node, statement)
    for child in ast.iter_child_nodes(node):
        yield from _activations(child, layers, statement)
