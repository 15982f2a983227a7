"""The `inplace-lint` command. Each subcommand imports only what it needs."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec

from .exit_statuses import INTERRUPTED, PIPE_CLOSED, WRONG_USE


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    if arguments[:1] == ["run"]:
        # The script owns its arguments, its streams and its exceptions.
        from ..runtime import run

        return run(arguments[1:])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(gc.freeze)  # or Python would free all that was parsed, an object at a time
    try:
        return _dispatch(arguments)
    except KeyboardInterrupt:
        print("inplace-lint: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # Python flushes again at exit, and would complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED


def _dispatch(arguments: list[str]) -> int:
    from ..excerpts import printable
    from ..project.settings import UsageError
    from .arguments import parse_arguments, project_overrides

    options = parse_arguments(arguments)
    try:
        if options.command == "check":
            from .check_command import check

            return check(options)
        if options.command == "explain":
            from .explain_command import explain

            return explain(options)
        if options.command == "rule":
            from .rule_command import manual_page

            print(manual_page(options.code), end="", flush=True)
            return 0
        if find_spec("pygls") is None:
            raise UsageError("the server needs pygls: install inplace-lint with its `lsp` extra")
        from .server.protocol import serve

        return serve(project_overrides(options))
    except UsageError as error:
        print(f"inplace-lint: error: {printable(str(error))}", file=sys.stderr)
        return WRONG_USE
