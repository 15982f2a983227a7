"""Runs a script or module as the `python` command would, and traces it once it imports torch."""

import builtins
import importlib.util
import os
import pkgutil
import runpy
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from inplace_lint.runtime.tracing import Trace, require_torch, trace

USAGE = """\
usage: inplace-lint run SCRIPT [ARG ...]
       inplace-lint run -m MODULE [ARG ...]"""
HELP = """\
Run a program as Python would. When backward needs a tensor that was overwritten,
name the line that saved it and the line that overwrote it."""
WRONG_USE = 2

# Whether the script's folder stays off `sys.path`. Before Python 3.11, only -I asks for that.
_HAS_SAFE_PATH = getattr(sys.flags, "safe_path", sys.flags.isolated)


def run(arguments: list[str]) -> int:
    """Become the program that `arguments` names, and return its exit status.

    This takes over `__main__`, `sys.argv` and `sys.path[0]` for good, since the program's threads
    and exit handlers outlive the call.
    """
    match arguments:
        case ["-h" | "--help", *_]:
            print(f"{USAGE}\n\n{HELP}")
            return 0
        case ["-m", module, *rest]:
            return _supervise(lambda: _run_module(module, rest))
        case ["--", script, *rest]:
            return _launch_script(script, rest)
        case [script, *rest] if not script.startswith("-"):
            return _launch_script(script, rest)
        case _:
            return _refuse(f"expected a script, or -m and a module\n{USAGE}")


def _refuse(reason: str) -> int:
    print(f"inplace-lint run: {reason}", file=sys.stderr)
    return WRONG_USE


def _launch_script(script: str, arguments: list[str]) -> int:
    path = os.path.abspath(script)
    if pkgutil.get_importer(path) is not None:
        return _supervise(lambda: _run_folder_or_archive(path, [script, *arguments]))
    try:
        source = Path(path).read_bytes()
    except OSError as error:
        return _refuse(f"cannot open {script!r}: {error.strerror}")
    return _supervise(lambda: _run_file(path, source, [script, *arguments]))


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


def _supervise(program: Callable[[], None]) -> int:
    try:
        require_torch()
    except ModuleNotFoundError as error:
        return _refuse(str(error))
    try:
        with _traced_once_torch_is_imported():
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


@contextmanager
def _traced_once_torch_is_imported() -> Iterator[None]:
    """A script may set OMP_NUM_THREADS and the like above `import torch`, so it goes first."""
    with ExitStack() as cleanup:

        def start() -> None:
            if threading.current_thread() is threading.main_thread():
                cleanup.enter_context(trace())
            else:
                Trace().add_blind_spot("nothing is traced: a thread was first to import torch")

        if "torch" in sys.modules:
            start()
        else:
            watcher = _TorchImportWatcher(start)
            sys.meta_path.insert(0, watcher)
            cleanup.callback(watcher.leave)
        yield


class _TorchImportWatcher:
    def __init__(self, imported: Callable[[], None]) -> None:
        self._imported = imported
        self._searching = False

    def leave(self) -> None:
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name != "torch" or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is None or spec.loader is None:
            return spec
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_then_tell(module: ModuleType) -> None:
            del loader.exec_module
            execute(module)
            self.leave()
            self._imported()

        loader.exec_module = execute_then_tell
        return spec
