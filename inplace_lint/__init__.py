"""Finds in-place autograd bugs in PyTorch code without running it.

The names in `__all__` are the Python interface. Everything else is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .version import VERSION as __version__

if TYPE_CHECKING:
    from .api import check, check_source, explain
    from .frontends.diagnostics import Diagnostic, Location, Suspect
    from .project.settings import UsageError
    from .runtime import trace

__all__ = [
    "Diagnostic",
    "Location",
    "Suspect",
    "UsageError",
    "__version__",
    "check",
    "check_source",
    "explain",
    "trace",
]

# flake8 imports this package on every run, so each name is loaded on first use.
_HOMES = {
    "Diagnostic": ".frontends.diagnostics",
    "Location": ".frontends.diagnostics",
    "Suspect": ".frontends.diagnostics",
    "UsageError": ".project.settings",
    "check": ".api",
    "check_source": ".api",
    "explain": ".api",
    "trace": ".runtime",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
