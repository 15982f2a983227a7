"""Every rule, by code."""

from inplace_lint.rules.records import (
    audit,
    distributed,
    files,
    loops,
    lost,
    silent,
    updates,
    writes,
)
from inplace_lint.rules.records.rule import Rule

__all__ = ["RULES", "Rule"]

RULES: dict[str, Rule] = {
    rule.code: rule
    for family in (files, writes, updates, loops, distributed, silent, lost, audit)
    for rule in family.RECORDS
}
