"""A buggy program and its safe twin, written as one text and judged by PyTorch and the linter.

A line that ends in `# bug` or `# safe` belongs to that twin alone. `# blame IPL102` marks where a
report with that code may stand, and `# bug blame IPL102` does both. A line that several programs
share may list several codes. The linter must report a blamed line and no other, and a program with
no blamed line is safe.

`=== name` starts a program, and `--- path` starts another of its files. Every Python file starts
by importing `torch` and `nn`, but for the configs under `conf/`.
"""

import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from tests.case_files import points_at
from tests.linting import describe, lint_file
from tests.pytorch import AUTOGRAD_ERRORS, run_program

MAIN = "main.py"
_IMPORTS = "import torch\nfrom torch import nn\n"
_TAG = re.compile(r"  # (?=\w)(bug|safe)? ?(?:(blame)((?: IPL\d+)*))?$")


@dataclass(frozen=True)
class Program:
    source: str
    """The text of `main.py`."""
    blamed: frozenset[tuple[str, int, str]]
    """File names, line numbers and codes."""
    other_files: Mapping[str, str] = field(default_factory=dict)


class MissedError(AssertionError):
    """The linter said nothing about a bug."""


def twins(programs: str | Mapping[str, str], before: str = "", misses: Mapping[str, str] = {}):
    """Give a test each twin of each program as `program`. `before` heads each `main.py`.

    `misses` says why a bug is not found. The linter's silence is the only failure that it excuses.
    """
    texts = _sections(programs, "===") if isinstance(programs, str) else programs
    found = []
    for name, text in texts.items():
        if (bug := twin(before + text, "bug")).blamed:
            marks = _known_miss(misses[name]) if name in misses else ()
            found.append(pytest.param(bug, id=f"{name}-bug", marks=marks))
        safe = replace(twin(before + text, "safe"), blamed=frozenset())
        found.append(pytest.param(safe, id=f"{name}-ok"))
    return pytest.mark.parametrize("program", found)


def _sections(text: str, marker: str) -> dict[str, str]:
    parts = re.split(rf"^{marker} (.*)\n", text, flags=re.M)[1:]
    names = parts[::2]
    assert len(set(names)) == len(names), f"a name is used twice: {names}"
    return dict(zip(names, parts[1::2], strict=True))


def twin(program: str, kind: str) -> Program:
    files, blamed = {}, set()
    for name, text in _sections(f"--- {MAIN}\n{program}", "---").items():
        lines = []
        is_code = name.endswith(".py") and not name.startswith("conf/")
        for line in (_IMPORTS + text if is_code else text).splitlines():
            tag = _TAG.search(line)
            if not tag or tag[1] in (None, kind):
                lines.append(_TAG.sub("", line))
                if tag and tag[2]:
                    assert tag[3], f"name the rule's code: {line}"
                    blamed |= {(name, len(lines), code) for code in tag[3].split()}
        files[name] = "\n".join(lines) + "\n"
    return Program(files.pop(MAIN), frozenset(blamed), files)


def assert_pytorch_agrees(
    program: Program, harness: str = "{program}", errors=AUTOGRAD_ERRORS, **options
) -> None:
    harnessed = replace(program, source=harness.replace("{program}", program.source))
    with _written(harnessed) as folder:
        outcome = run_program(folder, **options)
    if program.blamed:
        assert outcome.failed_with(*errors), f"PyTorch: {outcome.error}"
    else:
        assert outcome.error is None, f"PyTorch: {outcome.traceback}"


def assert_linter_agrees(program: Program) -> None:
    with _written(program) as folder:
        found = [(path, each) for path in sorted(folder.rglob("*.py")) for each in lint_file(path)]

    def is_expected(path, finding):
        lines = {(folder / name, n) for name, n, code in program.blamed if code == finding.code}
        return points_at((path, finding.place.line), finding.message, lines)

    unexpected = [
        f"{path.name}:{describe(each)}" for path, each in found if not is_expected(path, each)
    ]
    assert not unexpected, f"unexpected: {unexpected}"
    if program.blamed and not found:
        raise MissedError


def _known_miss(reason: str):
    return pytest.mark.xfail(reason=reason, raises=MissedError, strict=True)


@contextmanager
def _written(program: Program) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        for name, text in {MAIN: program.source, **program.other_files}.items():
            path = Path(folder, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        yield Path(folder)
