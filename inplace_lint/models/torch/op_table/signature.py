"""Matches a call's arguments to the parameters of one overload."""

from collections.abc import Sequence
from dataclasses import dataclass

from .behaviour import Constant

# Variadic arguments are named `operands0`, `operands1` and so on; the last name takes the rest.
LAST_VARIADIC = 2
OTHER_VALUE = 2

_NUMPY_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}


@dataclass(frozen=True, slots=True)
class Binding:
    slots: dict[str, tuple[int, ...]]  # by parameter name
    misfits: int  # surplus arguments and missing ones


@dataclass(frozen=True, slots=True)
class Signature:
    positional: tuple[str, ...]
    variadic: str | None
    keyword_only: tuple[str, ...]
    required: frozenset[str]

    @classmethod
    def parse(cls, text: str) -> "Signature":
        """Reads `input dim? *rest keepdim?`, where `?` marks a parameter with a default."""
        before, _, after = text.partition("*")
        variadic, _, keyword_only = after.partition(" ")
        words = (*before.split(), *keyword_only.split())
        return cls(
            positional=tuple(before.replace("?", "").split()),
            variadic=variadic or None,
            keyword_only=tuple(keyword_only.replace("?", "").split()),
            required=frozenset(word for word in words if not word.endswith("?")),
        )

    def bind(self, positional_count: int, keywords: Sequence[str]) -> Binding:
        """Never refuses a call, since torch accepts more spellings than it declares."""
        names = [self._name_at(position) for position in range(positional_count)]
        names += [self._name_of(keyword) for keyword in keywords]
        slots: dict[str, tuple[int, ...]] = {}
        for slot, name in enumerate(names):
            if name is not None:
                slots[name] = (*slots.get(name, ()), slot)
        return Binding(slots, names.count(None) + len(self.required - slots.keys()))

    def _name_at(self, position: int) -> str | None:
        surplus = position - len(self.positional)
        if surplus < 0:
            return self.positional[position]
        return f"{self.variadic}{min(surplus, LAST_VARIADIC)}" if self.variadic else None

    def _name_of(self, keyword: str) -> str | None:
        for name in (keyword, _NUMPY_KEYWORDS.get(keyword, keyword)):
            if name in self.positional or name in self.keyword_only:
                return name
            if name == self.variadic:
                return f"{name}0"
        return None


def option_class(value: Constant) -> Constant:
    """Among numbers only 0 and 1 are special to any op, so one value stands for the rest."""
    if value is None or isinstance(value, bool | str):
        return value
    return int(value) if value in (0, 1) else OTHER_VALUE
