"""Asks real PyTorch what a program does. Each program gets a fresh process, in milliseconds."""

import atexit
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from pathlib import Path

import pytest

OLD_TORCH_VARIABLE = "IPL_TEST_TORCH_PYTHON"
FIRST_TORCH_WITHOUT_DDP_ERROR = (2, 12)

OVERWRITTEN = "modified by an inplace operation"
FREED = "Trying to backward through the graph a second time"
LEAF_WRITTEN = "leaf Variable that requires grad is being used in an in-place operation"
FORBIDDEN_VIEW = "is a view and"
NO_GRAD_VIEW = "A view was created in no_grad mode"
OUT_ARGUMENT = "functions with out=... arguments don't support automatic differentiation"
NO_GRAPH = "does not require grad"
AUTOGRAD_ERRORS = (OVERWRITTEN, FREED, LEAF_WRITTEN, FORBIDDEN_VIEW, NO_GRAD_VIEW, OUT_ARGUMENT)


@dataclass(frozen=True)
class Outcome:
    error: str | None
    """The uncaught exception as `Type: text`, or None if the program ran to its end."""
    stdout: str
    traceback: str = ""

    def failed_with(self, *texts: str) -> bool:
        """Whether the program failed with any of these texts in its error."""
        return self.error is not None and any(text in self.error for text in texts)


def run_program(path: Path, *, old_torch: bool = False, preload: tuple[str, ...] = ()) -> Outcome:
    """Run a script, or a folder's `main.py`, in an empty working directory, with seed 0.

    The modules in `preload` are imported once for all programs that name the same ones.
    """
    python = old_torch_python() if old_torch else sys.executable
    if python is None:
        raise RuntimeError("no old torch is set up; mark the test with @needs_old_torch")
    script = path / "main.py" if path.is_dir() else path
    server = _server(python, preload)
    server.stdin.write(json.dumps(str(script.resolve())) + "\n")
    server.stdin.flush()
    reply = server.stdout.readline()
    if not reply:
        raise RuntimeError(f"the fork server on {python} has ended; can it import torch?")
    return Outcome(**json.loads(reply))


def run_source(source: str, *, old_torch: bool = False, preload: tuple[str, ...] = ()) -> Outcome:
    """Run a program given as text."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "main.py")
        script.write_text(source, encoding="utf-8")
        return run_program(script, old_torch=old_torch, preload=preload)


def installed_torch() -> tuple[int, ...]:
    return tuple(int(part) for part in metadata.version("torch").split(".")[:2])


def old_torch_python() -> str | None:
    """Return an interpreter whose torch still fails on DDP's buffer broadcast, if there is one."""
    if given := os.environ.get(OLD_TORCH_VARIABLE):
        return given
    return sys.executable if installed_torch() < FIRST_TORCH_WITHOUT_DDP_ERROR else None


OLD_TORCH_MARKS = (
    pytest.mark.old_torch,
    pytest.mark.skipif(
        old_torch_python() is None,
        reason=f"needs torch before 2.12: set {OLD_TORCH_VARIABLE} to a Python that has it",
    ),
)
"""For `pytest.param(..., marks=OLD_TORCH_MARKS)`."""


def needs_old_torch(test):
    """Mark a test that passes `old_torch=True`."""
    for mark in OLD_TORCH_MARKS:
        test = mark(test)
    return test


@cache
def _server(python: str, preload: tuple[str, ...]) -> subprocess.Popen:
    environment = {
        **os.environ,
        # Thread pools and GPU contexts do not survive a fork.
        "OMP_NUM_THREADS": "1",
        "MKL_NUM_THREADS": "1",
        "CUDA_VISIBLE_DEVICES": "",
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    }
    server = subprocess.Popen(
        [python, str(Path(__file__).with_name("fork_server.py")), *preload],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=environment,
    )
    atexit.register(server.communicate)
    return server
