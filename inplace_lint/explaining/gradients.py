"""Follows a value back through the code that computed it, as far as its gradient would go."""

import ast
from collections.abc import Iterator
from itertools import islice

from .. import budgets
from . import operations
from .code import Binding, Scope, dotted, last_name
from .origins import is_from_torch

_CONVERSIONS = ("item", "numpy", "tolist", "from_numpy", "Variable")
_DESCRIBES = ("shape", "size", "device", "dtype", "len", "numel", "dim")


def describes(node: ast.AST) -> bool:
    """Whether it asks about a tensor, and takes nothing from its values."""
    is_description = isinstance(node, ast.Call | ast.Attribute) and last_name(node) in _DESCRIBES
    return is_description or last_name(node).endswith("_like")


def cuts_graph(scope: Scope, node: ast.AST) -> str:
    """How it gives a value with no graph, whatever that is made from: a key of `CUTS`, if so."""
    if isinstance(node, ast.Attribute):
        return "detached" if node.attr == "data" and dotted(node.value) != "self" else ""
    if not isinstance(node, ast.Call):
        return "discrete" if isinstance(node, ast.Compare) else ""
    name = last_name(node.func)
    if "detach" in name:
        return "detached"
    if dotted(node.func) == f"self.{name}":
        return ""
    is_factory = is_from_torch(scope, node.func) and "tensor" in name.lower()
    if is_factory or name in _CONVERSIONS or scope.file.package_of(node.func) == "numpy":
        return "converted"
    traits = operations.traits(name)
    return "discrete" if name == "long" or (traits and not traits.is_differentiable) else ""


def parts_of(scope: Scope, value: ast.AST) -> Iterator[ast.expr]:
    """What an expression is computed from, down to its variables and to where a graph is cut."""
    pending = [value]
    for node in pending:
        if describes(node):
            continue
        if isinstance(node, ast.expr):
            yield node
        if (
            cuts_graph(scope, node)
            or dotted(node).startswith("self.")
            or dotted(node) in scope.bindings
        ):
            continue
        if isinstance(node, ast.Call):
            receiver = getattr(node.func, "value", None)
            pending += [*filter(None, [receiver]), *node.args, *node.keywords]
        elif isinstance(node, ast.IfExp):
            pending += (node.body, node.orelse)
        elif isinstance(node, ast.Subscript):
            pending.append(node.value)
        else:
            pending += ast.iter_child_nodes(node)


def inputs_of(scope: Scope, value: ast.AST) -> Iterator[tuple[ast.expr, Binding]]:
    """The assignments in a function that a gradient would pass, each with the read of it."""
    pending, seen = [value], set()
    for each in islice(pending, budgets.LEADS):
        for read in filter(dotted, parts_of(scope, each)):
            for binding in scope.reaching(read)[0]:
                yield read, binding
                if binding.value not in seen and not scope.without_grad(binding.statement):
                    seen.add(binding.value)
                    pending.append(binding.value)
