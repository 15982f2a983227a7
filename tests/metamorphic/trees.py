"""Changes to a program's syntax trees that keep what it does. Statements keep their `lineno`."""

import ast
import builtins
import re
from collections.abc import Iterator

from tests.differential.writing import Dice

Trees = dict[str, ast.Module]  # by file name
_FUNCTIONS_AND_METHODS = frozenset(
    "relu sigmoid tanh exp softmax sqrt clone detach relu_ sigmoid_ clamp_ clamp abs".split()
)
_TORCH_IMPORTS = ("import torch", "from torch import nn", "import torch.nn.functional as F")
# PyTorch, or the standard library, looks for these or has attributes so named.
_RESERVED_ATTRIBUTES = frozenset(
    """forward backward step zero_grad weight bias data grad device dtype shape size training train
    eval parameters module state mean sum norm std var add append clear update sample to copy reset
    register_buffer detach clamp_ items values keys get pop log rank T dropout relu sigmoid tanh
    softmax embedding linear normalize scale""".split()
)


def _nodes(trees: Trees) -> Iterator[ast.AST]:
    return (node for tree in trees.values() for node in ast.walk(tree))


def _functions(trees: Trees) -> list[ast.FunctionDef]:
    return [node for node in _nodes(trees) if isinstance(node, ast.FunctionDef)]


def _add_imports(tree: ast.Module, *imports: str) -> None:
    tree.body[:0] = ast.parse("\n".join(imports)).body


def annotate(trees: Trees, dice: Dice) -> None:
    for function in _functions(trees):
        function.returns = ast.Constant("object")
        for parameter in function.args.args:
            parameter.annotation = parameter.annotation or ast.Name("Any", ast.Load())
        shared = {name for node in ast.walk(function) for name in getattr(node, "names", ())}
        for place, statement in enumerate(function.body):
            match statement:
                case ast.Assign(targets=[ast.Name() | ast.Attribute() as target]):
                    if getattr(target, "id", "") not in shared:
                        annotated = ast.AnnAssign(
                            target, ast.Name("Any", ast.Load()), statement.value, 1
                        )
                        function.body[place] = ast.copy_location(annotated, statement)
    for tree in trees.values():
        _add_imports(tree, "from typing import Any")


def pad(trees: Trees, dice: Dice) -> None:
    """Docstrings, and statements that do nothing."""
    for node in list(_nodes(trees)):
        if isinstance(node, ast.stmt) and isinstance(getattr(node, "body", None), list):
            text = "Calls loss.backward() under no_grad, inplace=True. " * dice.pick(1, 100)
            idle = [ast.Expr(ast.Constant(text)), *(ast.Pass() for _ in range(dice.pick(0, 5)))]
            node.body[:0] = [ast.copy_location(each, node) for each in idle]


def nest(trees: Trees, dice: Dice) -> None:
    """Top-level definitions move into blocks."""
    blocks = ("if True: pass", "try: pass\nexcept ImportError: raise", "with nullcontext(): pass")
    for tree in trees.values():
        for place, statement in enumerate(tree.body):
            if isinstance(statement, ast.FunctionDef | ast.ClassDef):
                tree.body[place] = block = ast.parse(dice.choice(blocks)).body[0]
                block.body = [statement]
        _add_imports(tree, "from contextlib import nullcontext")


def alias_imports(trees: Trees, dice: Dice) -> None:
    """Each name that comes from torch is imported under another, or its members one by one."""
    for tree in trees.values():
        paths = {}
        for node in tree.body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                for each in node.names:
                    path = f"{node.module}.{each.name}" if hasattr(node, "module") else each.name
                    if path.startswith("torch") and (each.asname or "." not in each.name):
                        paths[each.asname or each.name] = path
        aliasing = _Aliasing(paths, dice)
        aliasing.visit(tree)
        _add_imports(tree, *aliasing.imports.values())


class _Aliasing(ast.NodeTransformer):
    def __init__(self, paths: dict[str, str], dice: Dice):
        self.paths, self.dice = paths, dice
        self.imports: dict[str, str] = {}

    def alias(self, path: str) -> ast.Name:
        name = self.dice.name("imported")
        module, _, member = path.rpartition(".")
        start = f"from {module} " if module else ""
        self.imports[name] = f"{start}import {member} as {name}"
        return ast.Name(name, ast.Load())

    def visit_Name(self, node):
        return self.alias(self.paths[node.id]) if node.id in self.paths else node

    def visit_Attribute(self, node):
        path = self.paths.get(getattr(node.value, "id", ""))
        if path in ("torch", "torch.nn", "torch.nn.functional") and self.dice.chance(0.5):
            return self.alias(f"{path}.{node.attr}")
        return self.generic_visit(node)


def rename_variables(trees: Trees, dice: Dice) -> None:
    """Locals, parameters, functions and classes."""
    nodes = list(_nodes(trees))
    defined = (ast.FunctionDef, ast.ClassDef)
    bound = [node.name for node in nodes if isinstance(node, defined)]
    bound += [node.arg for node in nodes if isinstance(node, ast.arg)]
    bound += [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    kept = {*dir(builtins), *_quoted_words(nodes), *_RESERVED_ATTRIBUTES, "__init__", "__call__"}
    kept |= {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    kept |= {node.arg for node in nodes if isinstance(node, ast.keyword)}
    kept |= {name.removesuffix(".py").rpartition("/")[2] for name in trees}
    new = {name: dice.name("v") for name in bound if name not in kept and name[:2] != "__"}
    for node in nodes:
        for field in ("id", "arg", "name"):
            if getattr(node, field, None) in new:
                setattr(node, field, new[getattr(node, field)])
        if isinstance(node, ast.Global | ast.Nonlocal):
            node.names = [new.get(name, name) for name in node.names]


def rename_attributes(trees: Trees, dice: Dice) -> None:
    """Those that the program's own classes define, with their methods."""
    nodes = list(_nodes(trees))
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
    methods = [each for node in classes for each in node.body if isinstance(each, ast.FunctionDef)]
    own = [each.name for each in methods]
    own += [
        each.attr
        for each in attributes
        if isinstance(each.ctx, ast.Store) and getattr(each.value, "id", "") == "self"
    ]
    kept = {*_RESERVED_ATTRIBUTES, *_quoted_words(nodes)}
    kept |= {node.id for node in nodes if isinstance(node, ast.Name)} & {m.name for m in methods}
    kept |= {each.attr for each in attributes if getattr(each.value, "id", "") in ("torch", "F")}
    new = {name: dice.name("a") for name in own if name not in kept and name[:2] != "__"}
    for each in attributes:
        each.attr = new.get(each.attr, each.attr)
    for each in methods:
        each.name = new.get(each.name, each.name)


def _quoted_words(nodes: list[ast.AST]) -> set[str]:
    texts = (node.value for node in nodes if isinstance(node, ast.Constant))
    return {word for text in texts if isinstance(text, str) for word in re.findall(r"\w+", text)}


def respell(trees: Trees, dice: Dice) -> None:
    """An op as a function, a method or an operator, and a flag by position."""
    for tree in trees.values():
        imports = [node for node in ast.walk(tree) if isinstance(node, ast.alias)]
        _Respelling({each.asname or each.name.partition(".")[0] for each in imports}).visit(tree)
        _add_imports(tree, *_TORCH_IMPORTS)


class _Respelling(ast.NodeTransformer):
    def __init__(self, imported: set[str]):
        self.imported = imported

    def visit_BinOp(self, node):
        self.generic_visit(node)
        is_product = isinstance(node.op, ast.MatMult)
        return _call("torch.matmul", [node.left, node.right]) if is_product else node

    def visit_Call(self, node):
        self.generic_visit(node)
        if not isinstance(node.func, ast.Attribute):
            return node
        owner, name = ast.unparse(node.func.value), node.func.attr
        keywords = {each.arg: each.value for each in node.keywords}
        if name in ("ReLU", "relu") and owner in ("nn", "F") and list(keywords) == ["inplace"]:
            return ast.Call(node.func, [*node.args, keywords["inplace"]], [])
        if owner in ("torch", "F") and name in _FUNCTIONS_AND_METHODS and len(node.args) == 1:
            if "out" not in keywords:
                return ast.Call(ast.Attribute(node.args[0], name, ast.Load()), [], node.keywords)
        elif owner.partition(".")[0] not in ("self", *self.imported):
            if name == "backward" and not node.args and "gradient" not in keywords:
                return _call("torch.autograd.backward", [node.func.value], node.keywords)
            if name in _FUNCTIONS_AND_METHODS:
                return _call(f"torch.{name}", [node.func.value, *node.args], node.keywords)
            if name in ("add_", "mul_", "div_", "sub_", "copy_", "masked_fill_"):
                return _call(f"torch.Tensor.{name}", [node.func.value, *node.args], node.keywords)
        return node


def _call(callee: str, arguments: list[ast.expr], keywords=()) -> ast.Call:
    return ast.Call(ast.parse(callee, mode="eval").body, arguments, list(keywords))


# In an order in which each still recognises what it looks for.
CHANGES = {
    "spellings": respell,
    "attributes": rename_attributes,
    "variables": rename_variables,
    "aliases": alias_imports,
    "annotations": annotate,
    "nesting": nest,
    "padding": pad,
}
