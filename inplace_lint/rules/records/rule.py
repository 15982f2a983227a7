"""The shape of a rule's record."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    """All that a user can read about one rule. The prose is Markdown."""

    code: str
    name: str
    summary: str
    explanation: str
    fix: str
    bad: str
    """A complete program that gets this code and no other."""
    good: str
    """The same program, repaired."""

    @property
    def is_audit(self) -> bool:
        """Whether the rule lists a pattern, safe or not, and so is off by default."""
        return self.code.startswith("IPL9")

    @property
    def is_opt_in(self) -> bool:
        """Whether `--select=IPL` leaves it off."""
        return self.is_audit or self.code == "IPL002"
