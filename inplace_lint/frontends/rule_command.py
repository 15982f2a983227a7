"""`inplace-lint rule`."""

from ..project.settings import UsageError
from ..rules.catalogue import RULES
from ..rules.manual import render_rule


def manual_page(wanted: str | None) -> str:
    """One rule's page, found by code or name; or a list of all the rules."""
    if wanted is None:
        return "".join(f"{rule.code}  {rule.summary}\n" for rule in RULES.values())
    for rule in RULES.values():
        if wanted.lower() in (rule.code.lower(), rule.name):
            return render_rule(rule)
    raise UsageError(f"unknown rule {wanted!r}; `inplace-lint rule` lists them")
