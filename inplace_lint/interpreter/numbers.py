"""Arithmetic on constants, unknown numbers and loop counters."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from .. import budgets
from ..guards import FALSE
from .values import (
    MISSING,
    Counter,
    Instance,
    Multiple,
    Offset,
    Remainder,
    Sort,
    Unknown,
    Value,
    is_constant,
    is_number,
    key_of,
)

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    name: getattr(operator, f"__{name}__")
    for name in (
        "add sub mul truediv floordiv mod pow and or xor lshift rshift neg pos invert"
    ).split()
}
_LARGEST = 2**64
_MOST_PASSES = 4  # that a sampled loop runs
TEXT = "text"  # the key in `Instance.internals` of how a modelled object prints


def fold(name: str, *operands: Any) -> Value:
    """The result on constants, unless it would be huge or an error."""
    sizes = [len(each) if isinstance(each, str | bytes) else each for each in operands]
    try:
        if name in ("pow", "lshift") and abs(sizes[1]) > 64:
            return Unknown("", Sort.NUMBER)
        is_text = any(isinstance(each, str | bytes) for each in operands)
        if is_text and (
            name == "mod" or (name == "mul" and sizes[0] * sizes[1] > budgets.TEXT_LENGTH)
        ):
            return Unknown("", Sort.PLAIN)
        result: int | float | str | bytes = _ARITHMETIC[name](*operands)
    except (ArithmeticError, KeyError, TypeError, ValueError):
        return Unknown()
    if isinstance(result, str | bytes):
        return result if len(result) <= budgets.TEXT_LENGTH else Unknown("", Sort.PLAIN)
    return result if is_constant(result) and abs(result) < _LARGEST else Unknown("", Sort.NUMBER)


def split(value: Value) -> tuple[Value, int]:
    return (value.base, value.offset) if isinstance(value, Offset) else (value, 0)


def combine(name: str, left: Value, right: Value) -> Value:
    """The result where an operand is unknown. The same operands give the same value."""
    if name in ("add", "mul") and type(left) is int:
        left, right = right, left
    if isinstance(left, Unknown) and type(right) is int and name in ("add", "sub"):
        base, offset = split(left)
        assert isinstance(base, Unknown)
        offset += right if name == "add" else -right
        if left.sort in (Sort.NUMBER, Sort.ANY):
            return base.remember(("+", offset), Offset(base, offset)) if offset else base
    base, offset = split(left)
    if name == "mul" and isinstance(base, Counter) and type(right) is int and right > 0:
        return combine("add", base.remember(("*", right), Multiple(base, right)), offset * right)
    if name == "mod" and isinstance(base, Counter):
        return _remainder(base, offset, Remainder(left, right))
    unknowns = [each for each in (left, right) if isinstance(each, Unknown)]
    sort = Sort.NUMBER if is_number(left) and is_number(right) else Sort.ANY
    result = Unknown("", Sort.ARRAY if any(each.sort is Sort.ARRAY for each in unknowns) else sort)
    if result.sort is not Sort.ANY:
        result.notes = next((each.notes for each in unknowns if each.notes), ())
    if result.sort is Sort.ARRAY:
        return result
    result.is_given = True
    result.is_untracked = name != "mod" and any(map(_follows_a_counter, (left, right)))
    if isinstance(left, Unknown) and left.sort is Sort.NUMBER:
        return left.remember((name, key_of(right)), result)
    if name == "mod":
        owner, other = (left, right) if isinstance(left, Unknown) else (right, left)
        if isinstance(owner, Unknown):
            return owner.remember((name, key_of(other)), result)
    return result


def _follows_a_counter(value: Value) -> bool:
    base = split(value)[0]
    return isinstance(base, Unknown) and (base.is_untracked or type(base) is Counter)


def _remainder(counter: Counter, offset: int, new: Remainder) -> Remainder:
    if not counter.is_last and counter.count.start == -offset and not counter.count.is_over:
        new.derived["truth"] = FALSE
        return new
    # `(i + 1) % n` in one pass is `i % n` in the next.
    key = (counter.is_last + offset, key_of(new.modulus))
    new.derived = counter.count.remainders.setdefault(key, new).derived
    return new


def position(value: Value) -> int | None:
    """The index that a counter stands for in a sampled list: from the start, or from the end."""
    base, offset = split(value)
    if not isinstance(base, Counter):
        return None
    if not base.is_last:
        start = base.count.start
        return start + offset if isinstance(start, int) else None
    from_end = offset - 1 + min(split(base.count.stop)[1], 0)
    return min(from_end, -1)


def exact(value: Value) -> Value:
    """A counter's value in this pass where its loop's bounds give it, or else `MISSING`."""
    base, offset = split(value)
    if not isinstance(base, Counter):
        return MISSING
    bound = base.count.stop if base.is_last else base.count.start
    return bound + offset - base.is_last if isinstance(bound, int) else MISSING


def may_equal(value: Value, wanted: Value) -> bool:
    """False if no pass of its loop gives a counter that value. Notes the pass that does."""
    base, offset = split(value)
    if not isinstance(base, Counter) or type(wanted) is not int:
        return True
    if base.count.values is not None and wanted - offset not in base.count.values:
        return False
    base.count.singled_out.add(wanted - offset)
    return True


def may_reach(value: Value, threshold: Value) -> bool:
    """Whether it is a count kept by hand, which passes that are not run may have raised so far."""
    base = split(value)[0]
    is_far = isinstance(threshold, int | float) and threshold > _MOST_PASSES
    return is_far and isinstance(base, Counter) and (base.count.has_skipped or base.count.is_over)


def as_text(value: Value) -> str | None:
    """How a value prints. A counter gets a stand-in, so that names made from it match again."""
    if is_constant(value):
        return str(value)
    if isinstance(value, Instance) and isinstance(text := value.internals.get(TEXT), str):
        return text
    base, offset = split(value)
    if not isinstance(base, Counter):
        return None
    known = exact(value)
    return f"<{'last' if base.is_last else 'first'}{offset:+}>" if known is MISSING else str(known)


def order(left: Value, right: Value) -> int | None:
    """The sign of `left - right`, where it is known."""
    if isinstance(left, int | float) and isinstance(right, int | float):
        return (left > right) - (left < right)
    (base, offset), (other, other_offset) = split(left), split(right)
    if base is other and isinstance(base, Unknown):
        return order(offset, other_offset)
    if not isinstance(base, Counter):
        reverse = order(right, left) if isinstance(other, Counter) else None
        return None if reverse is None else -reverse
    start, (stop, stop_offset) = base.count.start, split(base.count.stop)
    if isinstance(right, int | float):
        if exact(left) is not MISSING and not base.count.is_over:
            sign = order(exact(left), right)
            return None if sign == -1 and may_reach(left, right) else sign
        return 1 if isinstance(start, int) and right <= start + offset else None
    if isinstance(other, Counter):
        is_other_pass = other.count is base.count and offset == other_offset
        return base.is_last - other.is_last if is_other_pass else None
    if not isinstance(other, Unknown):
        return None
    # Compared with `n - 1`, or as `i + 1` with `n`, the counter is taken to run up to that `n`.
    if other is stop or other_offset - offset == -1:
        last = (stop_offset if other is stop else 0) - 1 + offset
        return order(last, other_offset) if base.is_last else -1
    return None


def text_of(parts: Sequence[str | None], separator: str = "") -> Value:
    """Joined, unless a part is unknown or the whole is too long to be a name."""
    known = [part for part in parts if part is not None]
    if (
        len(known) < len(parts)
        or sum(map(len, known)) + len(separator) * len(known) > budgets.TEXT_LENGTH
    ):
        return Unknown("", Sort.PLAIN)
    return separator.join(known)
