"""Runs programs under PyTorch, each in a fork of a process that has already imported it.

`tests.pytorch` starts this file as a script, perhaps with another interpreter, so it imports
nothing from the project. Requests and replies are lines of JSON on stdin and stdout.
Its arguments name further modules to import first.
"""

import gc
import importlib
import json
import os
import runpy
import signal
import sys
import tempfile
import traceback
from pathlib import Path

import torch
import torch._dynamo  # Optimizers import it on first use, which takes seconds.

SECONDS_BEFORE_GIVING_UP = 300


def execute(program: Path) -> dict:
    """Run a program as `python program` would, and describe how it failed, if it did."""
    sys.path[0] = str(program.parent)
    sys.argv = [str(program)]
    torch.manual_seed(0)
    try:
        runpy.run_path(str(program), run_name="__main__")
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code not in (None, 0):
            return {
                "error": f"{type(error).__name__}: {error}",
                "traceback": traceback.format_exc(),
            }
    return {"error": None}


def become_child(program: Path, scratch: Path) -> None:
    """Cut this fork off from the server's pipes, and leave the result in `scratch`."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(scratch / "stdout", os.O_WRONLY), 1)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    os.chdir(scratch / "work")
    tempfile.tempdir = str(scratch / "work")
    signal.alarm(SECONDS_BEFORE_GIVING_UP)
    result = execute(program)
    sys.stdout.flush()
    (scratch / "result").write_text(json.dumps(result))


def run_in_fork(program: Path) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        (scratch / "work").mkdir()
        (scratch / "stdout").touch()
        child = os.fork()
        if child == 0:
            try:
                become_child(program, scratch)
            finally:
                os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if (scratch / "result").exists():
            result = json.loads((scratch / "result").read_text())
        else:
            result = {"error": f"ProcessDied: status {status}"}
        return {**result, "stdout": (scratch / "stdout").read_text(errors="replace")}


def keep_process_groups_alive() -> None:
    """Freeing a DDP wrapper just after its group is destroyed can deadlock inside PyTorch.

    It joins gloo's threads while holding the GIL, which one of them may still be waiting for.
    """
    destroy, groups = torch.distributed.destroy_process_group, []

    def keep_and_destroy(*args, **kwargs):
        groups.append(torch.distributed.group.WORLD)
        destroy(*args, **kwargs)

    torch.distributed.destroy_process_group = keep_and_destroy


def serve() -> None:
    keep_process_groups_alive()
    sys.dont_write_bytecode = True
    torch.set_num_threads(1)
    for name in sys.argv[1:]:
        importlib.import_module(name)
    # A collection in a child would touch, and so copy, every page of torch's objects.
    gc.freeze()
    for request in sys.stdin:
        print(json.dumps(run_in_fork(Path(json.loads(request)))), flush=True)


if __name__ == "__main__":
    serve()
