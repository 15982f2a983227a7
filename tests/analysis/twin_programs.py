"""Programs written once for both twins, the buggy one and the safe one.

`=== name` starts a program, and `--- path` starts another of its files. A line that ends in
`# bug` or `# safe` belongs to that twin alone. `# blame` marks where the report must stand, and
`# bug blame` does both. A program with no blamed line has only the safe twin.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.case_files import Line, points_at
from tests.linting import describe, lint_file
from tests.pytorch import AUTOGRAD_ERRORS, run_program

_IMPORTS = "import torch\nfrom torch import nn\n"
_MISSED = pytest.mark.xfail(reason="not modelled yet", raises=AssertionError, strict=True)
_MARK = re.compile(r"  # (?=\w)(bug|safe)? ?(blame)?$")


@dataclass(frozen=True)
class Twin:
    text: str
    kind: str  # "bug" or "safe"

    def write(self, folder: Path) -> set[Line]:
        """Write its files, and return the blamed lines."""
        blamed = set()
        parts = ["main.py", *re.split(r"^--- (.*)\n", self.text, flags=re.M)]
        for name, text in zip(parts[::2], parts[1::2], strict=True):
            path, lines = folder / name, []
            for line in (_IMPORTS + text if name.endswith(".py") else text).splitlines():
                mark = _MARK.search(line)
                if not mark or mark[1] in (None, self.kind):
                    lines.append(_MARK.sub("", line))
                    if mark and mark[2]:
                        blamed.add((path, len(lines)))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("\n".join(lines) + "\n", encoding="utf-8")
        return blamed

    def check(self, folder: Path) -> None:
        """PyTorch and the linter must both agree with its label."""
        blamed, outcome = self.write(folder), run_program(folder)
        reports = [
            (path, each) for path in sorted(folder.rglob("*.py")) for each in lint_file(path)
        ]
        shown = [f"{path.name}:{describe(finding)}" for path, finding in reports]
        if self.kind == "safe":
            assert outcome.error is None, outcome.traceback
            assert shown == []
        else:
            assert outcome.failed_with(*AUTOGRAD_ERRORS), outcome.error
            assert any(
                points_at((path, finding.place.line), finding.message, blamed)
                for path, finding in reports
                if finding.code != "IPL001"
            ), shown


def twins(programs: str, prelude: str = "", misses: tuple[str, ...] = ()) -> list:
    """Parameters for pytest. The prelude goes at the top of each `main.py`."""
    parts = re.split(r"^=== (.*)\n", programs, flags=re.M)[1:]
    return [
        pytest.param(
            Twin(prelude + text, kind),
            id=f"{name}-{kind}",
            marks=_MISSED if kind == "bug" and name in misses else (),
        )
        for name, text in zip(parts[::2], parts[1::2], strict=True)
        for kind in (("bug", "safe") if "blame\n" in prelude + text else ("safe",))
    ]
