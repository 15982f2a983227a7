"""IPL0xx: files that get no verdict."""

from inplace_lint.rules.records.rule import Rule

FILE_NOT_ANALYSED = Rule(
    code="IPL001",
    name="file-not-analysed",
    summary="The file could not be analysed.",
    explanation="""\
The file does not parse, is past a limit on size or nesting, or met an internal error. The
message gives the cause. Silence about the rest of this file means nothing; other files are
checked as usual.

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

RECORDS = (FILE_NOT_ANALYSED,)
