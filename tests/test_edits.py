"""In an editor, an entry point that met no hazard is not run again until what it used changes."""

import pytest

from inplace_lint.engine import Engine
from inplace_lint.options import Options, Statistics

PLAIN = """\
import torch
from torch import nn
from parts import squash
SCALE = lambda x: x
def activate(x):
    return x * 2
class Block(nn.Module):
    def forward(self, x):
        h = SCALE(squash(activate(x)))
        h += 1
        return h
class Other(nn.Module):
    def forward(self, x):
        h = x * 3
        h += 1
        return h
"""
PARTS = "def squash(x):\n    return x\n"


class Editor:
    def __init__(self, folder):
        self.engine, self.folder = Engine(Options(statistics=Statistics.NONE)), folder
        (folder / ".git").mkdir()
        (folder / "parts.py").write_text(PARTS)

    def check(self, text):
        self.engine.project.set_buffer(self.folder / "main.py", text)
        self.engine.project.refresh()
        report = self.engine.check(self.folder / "main.py")
        return report.entry_points, [each.place.line for each in report.findings]


@pytest.fixture
def editor(tmp_path):
    editor = Editor(tmp_path)
    assert editor.check(PLAIN) == (2, [])
    return editor


def test_only_what_was_edited_runs_again(editor):
    assert editor.check("\n" + PLAIN) == (0, [])
    assert editor.check(PLAIN.replace("x * 3", "x.exp()")) == (1, [15])
    assert editor.check("\n" + PLAIN.replace("x * 3", "x.exp()")) == (1, [16])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("x * 2", "x.exp()"),
        ("lambda x: x", "torch.exp"),
        ("class Other", "def squash(x): return x.exp()\nclass Other"),
    ],
)
def test_edit_to_what_it_uses(editor, old, new):
    assert editor.check(PLAIN.replace(old, new))[1] == [10]


@pytest.mark.parametrize("is_saved", [True, False])
def test_edit_to_another_file(editor, tmp_path, is_saved):
    text = PARTS.replace("return x", "return x.exp()")
    if is_saved:
        (tmp_path / "parts.py").write_text(text)
    else:
        editor.engine.project.set_buffer(tmp_path / "parts.py", text)
    assert editor.check(PLAIN)[1] == [10]
