"""Dtypes and devices. Two tensors are known to share one if they hold the same object."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(slots=True, eq=False)
class DataType:
    name: str = ""  # as in `torch.float32`, where the code shows it
    is_float: bool | None = None
    is_low_precision: bool = False  # so autocast does not cast it again

    def differs_from(self, other: "DataType") -> bool:
        """Whether they are known to."""
        if self.name and other.name:
            return self is not other
        if {self.is_float, other.is_float} == {True, False}:
            return True
        wide, narrow = (self, other) if other.is_low_precision else (other, self)
        return narrow.is_low_precision and bool(wide.name) and not wide.is_low_precision


@dataclass(slots=True, eq=False)
class Device:
    name: str = ""  # as in "cuda:1", where the code shows it

    @property
    def type(self) -> str:
        return self.name.partition(":")[0]


# Each group is in the order of promotion.
_INTEGERS = [DataType(name, False) for name in "bool uint8 int8 int16 int32 int64".split()]
_FLOATS = [
    DataType(name, True, name.endswith("16")) for name in "float16 bfloat16 float32 float64".split()
]
_ORDER = [*_INTEGERS, *_FLOATS]
NAMED = {each.name: each for each in _ORDER}
BOOL, INT64, FLOAT32 = NAMED["bool"], NAMED["int64"], NAMED["float32"]
_COMMON_TYPES = {
    frozenset({NAMED["float16"], NAMED["bfloat16"]}): FLOAT32,
    frozenset({NAMED["uint8"], NAMED["int8"]}): NAMED["int16"],
}

DEFAULT_DEVICE = Device("cpu")  # of a tensor that nothing has moved. The code might run on a GPU


def promoted(operands: Sequence[tuple[DataType, int | None]]) -> DataType:
    """The dtype of an elementwise result, from each tensor operand's dtype and rank."""
    if all(dtype is operands[0][0] for dtype, _ in operands):
        return operands[0][0] if operands else DataType()
    has_float = any(dtype.is_float for dtype, _ in operands)
    rivals = [
        (dtype, rank)
        for dtype, rank in operands
        if dtype is not BOOL and not (has_float and dtype.is_float is False)
    ]
    if all(dtype.is_float is not None for dtype, _ in rivals):
        # A scalar tensor yields to any larger one of its kind.
        rivals = [each for each in rivals if each[1] != 0] if any(r for _, r in rivals) else rivals
    dtypes = {dtype for dtype, _ in rivals}
    if len(dtypes) == 1:
        return dtypes.pop()
    if all(each.name for each in dtypes):
        widest = max(dtypes, key=_ORDER.index)
        if any(dtype is widest and rank is not None for dtype, rank in rivals):
            return _COMMON_TYPES.get(frozenset(dtypes), widest)
    kinds = {each.is_float for each in dtypes}
    return DataType(is_float=True if has_float else None if None in kinds else False)
