"""Runs a script or module as the `python` command would, and traces it once it imports torch."""

import argparse
import builtins
import os
import pkgutil
import runpy
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

from inplace_lint.runtime import blind_spots, session
from inplace_lint.runtime.process import traced
from inplace_lint.runtime.traces import Trace
from inplace_lint.runtime.tracing import require_torch

USAGE = """\
inplace-lint run [--strict] [--report FILE] SCRIPT [ARG ...]
       inplace-lint run [--strict] [--report FILE] -m MODULE [ARG ...]"""
HELP = """\
Run a program as Python would, with the Python processes that it starts. When backward needs a
tensor that was overwritten, name the line that saved it and the line that overwrote it."""
WRONG_USE = 2

# Whether the script's folder stays off `sys.path`. Before Python 3.11, only -I asks for that.
_HAS_SAFE_PATH = getattr(sys.flags, "safe_path", sys.flags.isolated)


def run(arguments: list[str]) -> int:
    """Become the program that `arguments` names, and return its exit status.

    This takes over `__main__`, `sys.argv` and `sys.path[0]` for good, since the program's threads
    and exit handlers outlive the call.
    """
    try:
        options = _parser().parse_args(arguments)
    except SystemExit as stop:
        return WRONG_USE if stop.code else 0
    match options.program:
        case [module, *rest] if options.is_module:
            return _supervise(lambda: _run_module(module, rest), options)
        case ["--", script, *rest] | [script, *rest]:
            return _launch_script(script, rest, options)
        case _:
            return _refuse(f"expected a script, or -m and a module\nusage: {USAGE}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("inplace-lint run", USAGE, HELP, allow_abbrev=False)
    parser.add_argument(
        "--strict",
        action="store_true",
        help="exit with 1 if the program succeeded but something was reported",
    )
    parser.add_argument(
        "--report", metavar="FILE", help="also write the reports as JSON, one file a rank"
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module")
    parser.add_argument("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _refuse(reason: str) -> int:
    print(f"inplace-lint run: {reason}", file=sys.stderr)
    return WRONG_USE


def _launch_script(script: str, arguments: list[str], options: argparse.Namespace) -> int:
    path = os.path.abspath(script)
    if pkgutil.get_importer(path) is not None:
        return _supervise(lambda: _run_folder_or_archive(path, [script, *arguments]), options)
    try:
        source = Path(path).read_bytes()
    except OSError as error:
        return _refuse(f"cannot open {script!r}: {error.strerror}")
    return _supervise(lambda: _run_file(path, source, [script, *arguments]), options)


def _become_main(argv: list[str], import_root: str | None) -> ModuleType:
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    sys.argv = argv
    if not _HAS_SAFE_PATH:
        del sys.path[:1]
    if import_root is not None:
        sys.path.insert(0, import_root)
    return main


def _run_file(path: str, source: bytes, argv: list[str]) -> None:
    folder = os.path.dirname(os.path.realpath(path))
    main = _become_main(argv, None if _HAS_SAFE_PATH else folder)
    vars(main).update(__file__=path, __cached__=None, __loader__=SourceFileLoader("__main__", path))
    exec(compile(source, path, "exec", dont_inherit=True), vars(main))


# What `python -m` itself calls. runpy's public functions take `__main__` away again when they end.
_run_module_as_main: Callable[..., object] = vars(runpy)["_run_module_as_main"]


def _run_module(name: str, arguments: list[str]) -> None:
    _become_main(["-m", *arguments], None if _HAS_SAFE_PATH else os.getcwd())
    _run_module_as_main(name)


def _run_folder_or_archive(path: str, argv: list[str]) -> None:
    _become_main(argv, path)
    _run_module_as_main("__main__", alter_argv=False)


def _supervise(program: Callable[[], None], options: argparse.Namespace) -> int:
    try:
        require_torch()
    except ModuleNotFoundError as error:
        return _refuse(str(error))
    report_file = options.report and os.path.abspath(options.report)
    if report_file and not _is_writable(Path(report_file)):
        return _refuse(f"cannot write the report to {options.report!r}")
    owner = os.getpid()
    with session.opened(report_file) as current:
        status = _exit_status(program)
        if os.getpid() != owner:  # A fork has run to the program's end.
            return status
        current.write_reports(even_if_idle=True)
        events = current.events()
    if status == 0 and not events:
        Trace().add_blind_spot(blind_spots.NO_BACKWARD)
    return status or int(options.strict and any(event["report"] for event in events))


def _is_writable(path: Path) -> bool:
    return path.parent.is_dir() and os.access(path.parent, os.W_OK) and not path.is_dir()


def _exit_status(program: Callable[[], None]) -> int:
    try:
        with traced(lambda error: sys.exit(_refuse(str(error)))):
            program()
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    except Exception as error:
        frames = error.__traceback__
        while frames is not None and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        return 1
    return 0
