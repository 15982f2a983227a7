"""IPL0xx: about the file and its comments, not about autograd."""

from inplace_lint.rules.records.rule import Rule

FILE_NOT_ANALYSED = Rule(
    code="IPL001",
    name="file-not-analysed",
    summary="The file could not be analysed.",
    explanation="""\
The file does not parse, is past a limit on size or nesting, or met an internal error. The
message gives the cause. Silence about the rest of this file means nothing; other files are
checked as usual. In a notebook, a cell that does not parse is left out and the others are checked.

Under flake8, a file that Python itself cannot parse is reported as E999 before any plugin runs,
and `--select=IPL` hides that. Use `--select=IPL,E9` in CI.
""",
    fix="""\
There is no edit. Correct the syntax, or split or exclude a generated file. An internal error is
a bug in inplace-lint: please report it with the message.
""",
    bad="""\
import torch
from torch import nn

model = nn.Linear(4, 1)
model(torch.randn(8, 4).sum().backward()
""",
    good="""\
import torch
from torch import nn

model = nn.Linear(4, 1)
model(torch.randn(8, 4)).sum().backward()
""",
)

UNUSED_NOQA = Rule(
    code="IPL002",
    name="unused-noqa",
    summary="A `# noqa` names an IPL code that it does not hide.",
    explanation="""\
The finding that the comment was written for has gone, and the comment would now hide a new one.
A bare `# noqa` and other tools' codes are never reported, and a code from IPL9 only while the
audit rules are on.

A finding can depend on the installed packages, so use this rule where the project's environment
is in view. It is off unless selected: `--extend-select=IPL002`.
""",
    fix="""\
Remove the code, and the comment with its last code. The fix is safe.
""",
    bad="""\
import torch

x = torch.randn(8, 4, requires_grad=True)
out = torch.relu(x)
out = out + x  # noqa: IPL102
out.sum().backward()
""",
    good="""\
import torch

x = torch.randn(8, 4, requires_grad=True)
out = torch.relu(x)
out = out + x
out.sum().backward()
""",
)

RECORDS = (FILE_NOT_ANALYSED, UNUSED_NOQA)
