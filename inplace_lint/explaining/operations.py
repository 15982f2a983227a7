"""What the op table says of an operation that is known only by the last part of its name."""

import ast
from functools import cache
from typing import NamedTuple

from ..models.torch import casts, op_table, placement
from ..models.torch.op_table.behaviour import Alias, Argument, Dtype

GET_ITEM, SET_ITEM = "__getitem__", "__setitem__"
# The node of a view whose base has been written, and that of a tensor written through a view.
REBASED_VIEW, WRITTEN_THROUGH_VIEW = "AsStrided", "CopySlices"

OF_TRANSPOSED_WEIGHT = (REBASED_VIEW, "T")  # before torch 1.10, a view kept its own
_OWNERS = ("Tensor", "torch", "torch.nn", "torch.nn.functional", "torch.linalg", "torch.special")
_MOST_ARGUMENTS = 3
_HANDING_ON = frozenset(
    {*placement.SHORT_NAMES, *casts.DEVICE_METHODS, "to", "type", "type_as", "detach"}
    | {"values", "eval", "requires_grad_"}
)
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "div", ast.Pow: "pow",
    ast.MatMult: "matmul", ast.Mod: "remainder", ast.FloorDiv: "floor_divide", ast.USub: "neg",
    ast.BitAnd: "logical_and", ast.BitOr: "logical_or", ast.Invert: "logical_not",
}  # fmt: skip


class Traits(NamedTuple):
    """Each holds if it does for some way of calling the operation."""

    saves_input: bool
    saves_output: bool
    may_alias: bool  # its result may be its input, or a view of that
    gives_several_views: bool
    is_differentiable: bool
    is_discrete: bool  # it gives integers or booleans


def of_operator(operator: ast.AST) -> str:
    return _OPERATORS.get(type(operator), "")


def is_operator(name: str) -> bool:
    """Numbers have these too."""
    return name in ("eq", "", *_OPERATORS.values())


def is_layer(name: str) -> bool:
    return op_table.layer(f"torch.nn.{name}") is not None


def has_state(name: str) -> bool:
    layer = op_table.layer(f"torch.nn.{name}")
    return bool(layer and layer.state)


def place_of_inplace(name: str) -> int | None:
    """Among the arguments of a layer's constructor."""
    layer = op_table.layer(f"torch.nn.{name}")
    return layer.parameters.index("inplace") if layer and "inplace" in layer.parameters else None


@cache
def traits(name: str) -> Traits | None:
    calls = [(Argument.UNKNOWN,) * count for count in range(1, _MOST_ARGUMENTS + 1)]
    calls.append((Argument.TENSOR,) * (2 + has_state(name) * 6))
    found = [
        each
        for owner in _OWNERS
        for given in calls
        if (each := op_table.behaviour(f"{owner}.{name}", given, ()))
    ]
    outputs = [output for each in found for output in each.outputs[:1]]
    saves = [save for each in found for save in (*each.saves, *each.gpu_saves)]
    if not outputs:
        return None
    return Traits(
        any(not save.is_output for save in saves),
        any(save.is_output for save in saves),
        any(output.alias is not Alias.NONE for output in outputs),
        any(output.alias is Alias.SIBLING_VIEW for output in outputs),
        any(output.differentiable for output in outputs),
        all(output.dtype in (Dtype.INTEGER, Dtype.BOOL) for output in outputs),
    )


def stem(node_name: str) -> str:
    """`Relu` for `ReluBackward0`, which other releases call `ReluBackward1`, `Relu1` or `Relu`."""
    name = node_name.rpartition(":")[2].rstrip("0123456789")
    return name.removesuffix("Backward").removesuffix("Backwards")


@cache
def nodes_of(name: str) -> frozenset[str]:
    """The stems of the nodes that it may make. A custom Function's node is named after it."""
    tables = (op_table.backward_nodes(f"{owner}.{name}") for owner in _OWNERS)
    return frozenset(stem(node) for table in tables for node in table.all) or frozenset({name})


def makes(name: str, node: str) -> bool:
    """Whether an operation may make a node of this stem. Old releases have more of them."""
    name = name.strip("`")
    return bool(node) and (node in nodes_of(name) or node.lower() == name.replace("_", "").lower())


@cache
def may_keep_output(node: str) -> bool:
    """False if it is known not to, so that an error which names it is about another op's input."""
    names = [name for digit in "012" for name in op_table.operations_with(f"{node}Backward{digit}")]
    own = [traits(last) for name in names if nodes_of(last := name.rpartition(".")[2]) == {node}]
    if node in (REBASED_VIEW, WRITTEN_THROUGH_VIEW):
        return False
    return not own or any(each.saves_output for each in own if each)


def may_hand_on(name: str) -> bool:
    """Whether its result may be its input's memory, as a dropout's is at a rate of 0."""
    found = traits(name)
    return bool(found and found.may_alias) or "dropout" in name.lower()


def hands_on(method: str) -> bool:
    """For the methods that the table lacks: casts, switches and those of containers."""
    return method in _HANDING_ON


def saves_input(name: str) -> bool:
    return bool((found := traits(name)) and found.saves_input)


def takes_inplace(name: str) -> bool:
    layer = "".join(part.title() for part in name.split("_"))
    spellings = (name, layer, layer.replace("elu", "eLU"))
    return any(place_of_inplace(each) is not None for each in spellings)


def saves_output(name: str) -> bool:
    return bool((found := traits(name)) and found.saves_output)


@cache
def is_of_view(node: str) -> bool:
    makers = (GET_ITEM, "view", "unsqueeze", "permute", "transpose")
    return node in OF_TRANSPOSED_WEIGHT or any(node in nodes_of(each) for each in makers)
