"""How serious a finding is. Each format has its own words for the three levels."""

from typing import Literal

from ..rules.catalogue import RULES

Level = Literal["error", "warning", "note"]


def level_of(code: str, condition: str | None = None) -> Level:
    if RULES[code].is_opt_in:
        return "note"
    return "error" if condition is None else "warning"
