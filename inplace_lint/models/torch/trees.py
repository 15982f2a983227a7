"""Nested tuples, lists and dicts of tensors, which wrappers take apart and put together again."""

from collections.abc import Callable

from ...autograd.tensors import Tensor
from ...interpreter import tables
from ...interpreter.values import Choice, Items, Table, Value
from .context import Torch


def mapped(torch: Torch, tree: Value, change: Callable[[Tensor], Value], depth: int = 4) -> Value:
    """A copy of the tree, with each tensor changed."""
    vm = torch.vm
    if type(tree) is Choice:
        return vm.merge([(g, mapped(torch, each, change, depth)) for g, each in tree.options])
    if depth and isinstance(tree, Items):
        parts = [mapped(torch, each, change, depth - 1) for each in tree.items]
        items = vm.new_list(parts, tree.kind, tree)
        items.cls = tree.cls
        return items
    if depth and isinstance(tree, Table):
        table = tables.copy(vm, tree)
        table.entries = {k: mapped(torch, v, change, depth - 1) for k, v in tree.entries.items()}
        return table
    tensor = torch.known_tensor(tree)
    return change(tensor) if tensor else tree
