"""Plans the edits that cure findings, and applies those that linting again confirms."""

from .applying import Fixed, fix_sources
from .edits import Edit, Fix
from .planning import edits_for

__all__ = ["Edit", "Fix", "Fixed", "edits_for", "fix_sources"]
