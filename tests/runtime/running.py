"""Runs a program in a fork of PyTorch, with or without the tracer, and says what it did."""

import json
import re
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.pytorch import OLD_TORCH_MARKS, run_source

PROJECT = Path(__file__).parents[2]
PRELUDE = "import torch; from torch import nn; from torch.nn import functional as F\n"

on_both_torches = pytest.mark.parametrize(
    "old_torch",
    [pytest.param(False, id="new"), pytest.param(True, id="old", marks=OLD_TORCH_MARKS)],
)

# The engine is wrapped so that every gradient of every backward is compared, not only the last.
DRIVER = """
import contextlib, hashlib, io, json, os, random, runpy, sys, traceback
import torch

sys.path[0:1] = [os.path.dirname({script!r}), {project!r}]
random.seed(0)
gradients = []


def leaves(roots):
    pending, seen = [getattr(root, "grad_fn", None) for root in roots], set()
    while pending:
        node = pending.pop()
        if node is not None and node not in seen:
            seen.add(node)
            pending += [earlier for earlier, _ in node.next_functions]
            if hasattr(node, "variable"):
                yield node.variable


class Engine:
    real = torch.autograd.Variable._execution_engine

    def __getattr__(self, name):
        return getattr(self.real, name)

    def run_backward(self, roots, *args, **kwargs):
        returned = self.real.run_backward(roots, *args, **kwargs)
        for gradient in returned or [leaf.grad for leaf in leaves(roots)]:
            values = None if gradient is None else gradient.tolist()
            gradients.append(hashlib.sha256(repr(values).encode()).hexdigest())
        return returned


if {gradients}:
    torch.autograd.Variable._execution_engine = Engine()

from inplace_lint.runtime import Trace, trace

output, printed, error, found = io.StringIO(), io.StringIO(), None, Trace()
try:
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(printed):
        with trace() if {traced} else contextlib.nullcontext(found) as found:
            runpy.run_path({script!r}, run_name="__main__")
except Exception as raised:
    error = "".join(traceback.format_exception_only(raised))
line = lambda place: place and [place.path, place.line]
reports = [
    [r.code, *map(line, (r.saved, r.written, r.carried, r.origin, r.place)), str(r)]
    for r in found.reports
]
print(json.dumps(
    [error, output.getvalue(), printed.getvalue(), reports, found.blind_spots, gradients]
))
"""

Line = tuple[Path, int]


@dataclass(frozen=True)
class Found:
    code: str
    saved: Line | None
    written: Line | None
    carried: Line | None
    origin: Line | None
    place: Line | None
    text: str


@dataclass(frozen=True)
class Run:
    error: str | None
    stdout: str
    stderr: str
    reports: list[Found]
    blind_spots: list[str]
    gradients: list[str]
    marks: dict[str, Line]
    """The first line with each comment such as `# saved`."""


def run_file(script: Path, *, traced=True, old_torch=False, gradients=False, preload=()) -> Run:
    driver = DRIVER.format(
        script=str(script), project=str(PROJECT), traced=traced, gradients=gradients
    )
    outcome = run_source(driver, old_torch=old_torch, preload=preload)
    assert outcome.error is None, outcome.traceback or outcome.error
    error, stdout, stderr, reports, blind_spots, hashes = json.loads(outcome.stdout)
    found = [
        Found(code, *(place and (Path(place[0]), place[1]) for place in places), text)
        for code, *places, text in reports
    ]
    marks = {}
    for number, line in enumerate(script.read_text(encoding="utf-8").splitlines(), 1):
        for mark in re.findall(r"# (saved|written|carried|origin)\b", line):
            marks.setdefault(mark, (script, number))
    return Run(error, stdout, stderr, found, blind_spots, hashes, marks)


def run_text(source: str, **options) -> Run:
    """Run a snippet, which may use `torch`, `nn` and `F` without importing them."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "snippet.py")
        script.write_text(PRELUDE + textwrap.dedent(source), encoding="utf-8")
        return run_file(script, **options)
