"""Which files and findings `fix_sources` touches."""

import pytest

from inplace_lint.engine import Engine, Options
from inplace_lint.fixes import fix_sources
from tests.fixes.cures import fix_folder
from tests.fixes.examples import PRELUDE
from tests.fixes.fixing import fix_source
from tests.linting import lint_source
from tests.pytorch import OVERWRITTEN, run_program

HELPER = "def shifted(h):\n    h += 1\n    return h\n"
CALLER = f"from helper import shifted\n{PRELUDE}shifted(net(x).exp_()).sum().backward()\n"


def everything(finding) -> bool:
    return True


@pytest.fixture
def texts(tmp_path):
    texts = {tmp_path / "helper.py": HELPER, tmp_path / "main.py": CALLER}
    for path, text in texts.items():
        path.write_text(text)
    return texts


def test_edit_may_lie_in_another_given_file(texts):
    helper, main = texts
    fixed = fix_sources(Engine(Options()), texts, everything, True)
    assert fixed.texts == {helper: HELPER.replace("h += 1", "h = h + 1"), main: CALLER}
    assert fixed.count == 1


def test_file_that_is_not_given_is_not_edited(texts):
    _, main = texts
    assert fix_sources(Engine(Options()), {main: CALLER}, everything, True).texts == {main: CALLER}


def test_buffers_and_files_are_left_as_they_were(texts):
    helper, main = texts
    engine = Engine(Options())
    engine.project.set_buffer(helper, "unsaved = True\n")
    assert fix_sources(engine, texts, everything, True).count == 1
    assert engine.project.read(helper).text == "unsaved = True\n"
    assert engine.project.read(main).text == CALLER
    assert helper.read_text() == HELPER


def test_unwanted_line_is_kept_though_edits_above_move_it(tmp_path):
    path = tmp_path / "main.py"
    text = PRELUDE + (
        "a = net(x).exp()\na[0] = 0\n"
        "b = net(x).exp()\nb[0] = 0  # noqa\n"
        "c = net(x).exp()\nc[0] = 0\n"
        "(a + b + c).sum().backward()\n"
    )
    lines = text.split("\n")

    def is_wanted(finding) -> bool:
        return "noqa" not in lines[finding.place.line - 1]

    fixed = fix_sources(Engine(Options()), {path: text}, is_wanted, False)
    expected = text.replace("a[0]", "a = a.clone()\na[0]").replace("c[0]", "c = c.clone()\nc[0]")
    assert fixed.texts[path] == expected


MODEL = """\
import torch
from torch import nn
class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 4)
        self.clip = nn.ReLU(inplace=True)
    def forward(self, x):
        h = self.layer(x).relu()
        h += x
        return self.clip(h.exp())
"""
TRAINER = """\
import torch
from model import Block
block, scores = Block(), -torch.ones(1)
block.clip(scores)
with torch.autocast("cpu"):
    out = block(torch.rand(4))
out.sum().backward()
assert (out.dtype, scores.item()) == (torch.bfloat16, 0)
"""


def test_safe_fix_suits_a_caller_in_another_file(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / "model.py").write_text(MODEL)
    (tmp_path / "main.py").write_text(TRAINER)
    assert run_program(tmp_path).failed_with(OVERWRITTEN)
    assert fix_folder(tmp_path, unsafe=False) == 2
    assert run_program(tmp_path).error is None


def test_audit_findings_get_no_fix():
    text = PRELUDE + "h = net(x)\nh += 1\nh.sum().backward()\n"
    assert [finding.fix for finding in lint_source(text, audit=True)] == [None]


def test_file_that_does_not_parse_is_returned_as_it_is():
    text = PRELUDE + "h = net(x).exp()\nh += 1\nh.sum().backward(\n"
    assert fix_source(text, unsafe=True) == text
