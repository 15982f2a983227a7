"""Names the line that overwrote a saved tensor, by watching the program run.

This is the only part of inplace-lint that imports torch, and it does so only once tracing starts.
"""

from inplace_lint.runtime.launcher import run
from inplace_lint.runtime.reports import Place, Report
from inplace_lint.runtime.traces import Trace
from inplace_lint.runtime.tracing import trace

__all__ = ["Place", "Report", "Trace", "run", "trace"]
