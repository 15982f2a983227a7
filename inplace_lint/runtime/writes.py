"""Which arguments a call into PyTorch overwrites, and in what way."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import Any

import torch
from torch import Tensor

from inplace_lint.runtime.sites import Site, running_step

Function = Callable[..., Any]

_OPERATORS = "add sub mul div truediv floordiv mod pow matmul and or xor lshift rshift"
_WRITING_DUNDERS = frozenset({"__setitem__", *(f"__i{name}__" for name in _OPERATORS.split())})
# These end in an underscore, but leave the values and the version alone.
_NOT_WRITES = frozenset({"requires_grad_", "detach_", "share_memory_", "rename_", "_coalesced_"})
_TO_NUMPY = frozenset({"numpy", "__array__"})
_REGISTERED_OPS = (torch._ops.OpOverload, torch._ops.OpOverloadPacket)


class Manner(Enum):
    CALL = auto()
    INPLACE_FLAG = auto()
    INDEX_ASSIGNMENT = auto()
    FUSED_STEP = auto()
    DATA_ASSIGNMENT = auto()
    NUMPY = auto()
    BROADCAST = auto()

    @property
    def may_skip_version(self) -> bool:
        """Whether values may change with no new version, even on the saved tensor itself."""
        return self not in (Manner.CALL, Manner.INPLACE_FLAG, Manner.INDEX_ASSIGNMENT)


@dataclass(frozen=True, slots=True)
class Write:
    op: str
    manner: Manner
    site: Site
    step: Site | None
    """The call of `optimizer.step()` whose update this is."""

    @staticmethod
    def now(op: str, manner: Manner) -> "Write":
        site = Site()
        return Write(op, manner, site, running_step(site))


def tensors_in(values: Iterable[object]) -> list[Tensor]:
    """The tensors among these values, and in their lists and tuples."""
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += [item for item in value if isinstance(item, Tensor)]
    return found


@cache
def _manner_by_name(name: str) -> Manner | None:
    if name == "__setitem__":
        return Manner.INDEX_ASSIGNMENT
    if name in _TO_NUMPY:
        return Manner.NUMPY
    if name in _WRITING_DUNDERS:
        return Manner.CALL
    if not name.endswith("_") or name.endswith("__") or name in _NOT_WRITES:
        return None
    return Manner.FUSED_STEP if name.startswith("_fused_") else Manner.CALL


def overwritten(
    function: Function, args: Sequence[object], kwargs: Mapping[str, object]
) -> tuple[Manner, list[Tensor]] | None:
    """What a call may overwrite. Naming too much is harmless: the ledger checks afterwards."""
    name = op_name(function)
    if type(function) in _REGISTERED_OPS:
        return _overwritten_by_registered_op(function, [*args, *kwargs.values()])
    if manner := _manner_by_name(name):
        return manner, tensors_in(args[:1] or kwargs.values())
    if kwargs:
        if kwargs.get("out") is not None:
            return Manner.CALL, tensors_in([kwargs["out"]])
        if kwargs.get("inplace"):
            return Manner.INPLACE_FLAG, tensors_in(args[:1])
        if kwargs.get("max_norm") is not None:  # An embedding renormalises its weight.
            return Manner.CALL, tensors_in(args[1:2])
    if name == "__set__" and getattr(function, "__self__", None) is Tensor.data:
        return Manner.DATA_ASSIGNMENT, tensors_in(args[:1])
    return None


def _overwritten_by_registered_op(
    op: Any, arguments: Sequence[object]
) -> tuple[Manner, list[Tensor]] | None:
    return (Manner.CALL, tensors_in(arguments)) if _may_mutate(op) else None


@cache
def _may_mutate(op: Any) -> bool:
    if isinstance(op, torch._ops.OpOverload):
        return bool(op._schema.is_mutable)
    return any(
        schema.is_mutable
        for schema in torch._C._jit_get_schemas_for_operator(op._qualified_op_name)
    )


def op_name(function: object) -> str:
    return getattr(function, "__name__", "")
