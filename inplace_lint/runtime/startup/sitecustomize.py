"""Starts the tracer in a process that a traced program has started.

Any Python may run this, so it keeps to old syntax, and it leaves `sys.path` as it would have been.
"""

import importlib.util
import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_OLDEST_PYTHON = (3, 10)


def _run_the_environments_own() -> None:
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _FOLDER]
    this = sys.modules.pop(__name__)
    if importlib.util.find_spec(__name__) is None:
        sys.modules[__name__] = this  # The import that is under way looks for it.
    else:
        importlib.import_module(__name__)


def _start_tracer() -> None:
    """By its path, since the process may belong to another environment."""
    package = os.path.dirname(os.path.dirname(_FOLDER))
    spec = importlib.util.spec_from_file_location(
        "inplace_lint", os.path.join(package, "__init__.py")
    )
    assert spec and spec.loader
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    importlib.import_module("inplace_lint.runtime.process").trace_until_exit()


if __name__ == "sitecustomize":
    try:
        _run_the_environments_own()
    finally:
        if sys.version_info[:2] >= _OLDEST_PYTHON:
            _start_tracer()
