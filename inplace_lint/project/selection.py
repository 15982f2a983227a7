"""Which rules a list of codes and prefixes turns on."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

PREFIX = "IPL"
NOT_ANALYSED = "IPL001"
UNUSED_NOQA = "IPL002"
AUDIT_PREFIX = "IPL9"


class Selectable(Protocol):
    @property
    def is_opt_in(self) -> bool: ...


Rules = Mapping[str, Selectable]  # by code


def parse_selectors(selectors: Iterable[str], rules: Rules) -> tuple[str, ...]:
    """Split on commas and spaces, and refuse what names no rule."""
    parsed = tuple(part for each in selectors for part in each.replace(",", " ").split())
    for selector in parsed:
        if not (selector.startswith(PREFIX) and any(code.startswith(selector) for code in rules)):
            raise ValueError(f"unknown rule code {selector!r}; `inplace-lint rule` lists them")
    return parsed


def askable_codes(select: Sequence[str], rules: Rules) -> list[str]:
    """An opt-in rule needs a selector of its own: `IPL` alone leaves it off."""
    return [
        code
        for code, rule in rules.items()
        if not rule.is_opt_in or _longest(select, code) > len(PREFIX)
    ]


def selected_codes(select: Sequence[str], ignore: Sequence[str], rules: Rules) -> frozenset[str]:
    """As in flake8, the longer prefix wins, and `ignore` wins a tie."""
    codes = {
        code
        for code in askable_codes(select, rules)
        if _longest(select, code) > _longest(ignore, code)
    }
    # A narrow selection must not make a file that was never analysed look clean.
    return frozenset(codes if _longest(ignore, NOT_ANALYSED) else {*codes, NOT_ANALYSED})


def has_audit(codes: Iterable[str]) -> bool:
    return any(code.startswith(AUDIT_PREFIX) for code in codes)


def _longest(selectors: Iterable[str], code: str) -> int:
    return max((len(selector) for selector in selectors if code.startswith(selector)), default=0)
