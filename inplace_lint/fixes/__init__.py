"""Plans the edits that cure findings, words them as advice, and applies those that hold up."""

from .advice import advised
from .applying import Fixed, fix_sources

__all__ = ["Fixed", "advised", "fix_sources"]
