"""Which rules a list of codes and prefixes turns on."""

from collections.abc import Iterable, Sequence

from ..rules.catalogue import RULES

NOT_ANALYSED = "IPL001"
AUDIT_PREFIX = "IPL9"


def parse_selectors(selectors: Iterable[str]) -> tuple[str, ...]:
    """Split on commas and spaces, and refuse what names no rule."""
    parsed = tuple(part for each in selectors for part in each.replace(",", " ").split())
    for selector in parsed:
        if not (selector.startswith("IPL") and any(code.startswith(selector) for code in RULES)):
            raise ValueError(f"unknown rule code {selector!r}; `inplace-lint rule` lists them")
    return parsed


def is_asked_for(code: str, select: Iterable[str]) -> bool:
    """An audit rule needs a selector of its own: `IPL` alone leaves it off."""
    return not code.startswith(AUDIT_PREFIX) or any(
        selector.startswith(AUDIT_PREFIX) and code.startswith(selector) for selector in select
    )


def selected_codes(select: Sequence[str], ignore: Sequence[str]) -> frozenset[str]:
    """As in flake8, the longer prefix wins, and `ignore` wins a tie."""
    codes = {
        code
        for code in RULES
        if is_asked_for(code, select) and _longest(select, code) > _longest(ignore, code)
    }
    # A narrow selection must not make a file that was never analysed look clean.
    return frozenset(codes if _longest(ignore, NOT_ANALYSED) else {*codes, NOT_ANALYSED})


def has_audit(codes: Iterable[str]) -> bool:
    return any(code.startswith(AUDIT_PREFIX) for code in codes)


def _longest(selectors: Iterable[str], code: str) -> int:
    return max((len(selector) for selector in selectors if code.startswith(selector)), default=0)
