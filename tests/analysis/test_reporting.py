"""Where a finding stands across files, and what the audit rules say."""

import pytest

from inplace_lint.engine import Engine, Options
from tests.linting import lint_source
from tests.pytorch import LEAF_WRITTEN, OVERWRITTEN, run_source

SHOWS_ITS_BUG = """\
import torch
class Layer(torch.nn.Module):
    def forward(self, x):
        out = x.exp()
        out += 1
        return out
"""
NEEDS_A_CALLER = """\
import torch
class Layer(torch.nn.Module):
    def forward(self, x):
        x += 1
        return x
"""
TRAINER = """\
import torch
from layers import Layer
x = torch.ones(2, requires_grad=True).exp()
Layer()(x).sum().backward()
"""


def check_both(folder, layers):
    (folder / "layers.py").write_text(layers)
    (folder / "train.py").write_text(TRAINER)
    engine = Engine()
    return [engine.check(folder / name).findings for name in ("layers.py", "train.py")]


def test_bug_that_a_file_shows_is_reported_only_there(tmp_path):
    in_layers, in_trainer = check_both(tmp_path, SHOWS_ITS_BUG)
    assert [(each.code, each.place.line) for each in in_layers] == [("IPL102", 5)]
    assert in_trainer == ()


def test_caller_reports_what_the_callee_cannot_show(tmp_path):
    in_layers, (finding,) = check_both(tmp_path, NEEDS_A_CALLER)
    assert in_layers == ()
    assert finding.place.line == 4
    assert finding.message.startswith("`x += 1` (layers.py:4) overwrites the output that `exp`")
    assert [step.place.path.name for step in finding.steps] == ["train.py", "layers.py", "train.py"]


MODEL = "import torch\nlayer = torch.nn.Linear(4, 4)\nout = layer(layer(torch.ones(4)))\n"
STEP = "torch.optim.SGD(layer.parameters()).step()\n"


@pytest.mark.parametrize(("between", "advice"), [("", "`retain_graph=True`"), (STEP, "detach")])
def test_retaining_is_advised_only_with_no_step_between(between, advice):
    (finding,) = lint_source(f"{MODEL}out.sum().backward()\n{between}out.mean().backward()\n")
    assert finding.code == "IPL203"
    assert advice in finding.message


def test_a_layers_weight_is_not_to_be_cloned():
    (finding,) = lint_source(f"{MODEL}layer.weight.detach().mul_(2)\nout.sum().backward()\n")
    assert finding.message.endswith("move it after the backward at line 5, or before that forward")


def test_forbidden_view_is_the_only_finding_on_its_write():
    source = f"{MODEL}a, b = out.chunk(2)\nb += a.square()\nb.sum().backward()\n"
    assert [each.code for each in lint_source(source)] == ["IPL106"]


def audited(body):
    lines = "".join(f"        {line}\n" for line in body)
    header = "class Block(nn.Module):\n    def forward(self, x):\n"
    return {each.code: each.message for each in lint_source(header + lines, audit=True)}


@pytest.mark.parametrize(
    ("source", "verdict"),
    [
        ("x * 2", "it is safe today"),
        ("x.exp()", "it is not safe"),
        ("self.unseen(x)", "could not be decided"),
    ],
)
def test_audit_gives_each_write_a_verdict(source, verdict):
    assert verdict in audited([f"y = {source}", "y += x", "return y"])["IPL902"]


def test_audit_mentions_an_input_that_is_still_in_use():
    shared = audited(["return x + F.relu(x, inplace=True)"])
    private = audited(["return x + F.relu(x * 2, inplace=True)"])
    assert "sees the new values" in shared["IPL901"]
    assert "sees the new values" not in private["IPL901"]


def test_audit_finds_a_constructors_initialisation_safe():
    source = (
        "class Block(nn.Module):\n"
        "    def __init__(self):\n"
        "        super().__init__()\n"
        "        self.fc = nn.Linear(4, 4)\n"
        "        nn.init.zeros_(self.fc.bias)\n"
        "    def forward(self, x):\n"
        "        return self.fc(x).add_(1)\n"
    )
    found = lint_source(source, audit=True)
    assert [(each.place.line, each.verdict) for each in found] == [(5, "safe"), (7, "safe")]


@pytest.mark.parametrize(
    ("method", "caller", "verdict"),
    [
        ("reset_parameters", "pass", "safe"),
        ("_fill", "pass", "safe"),
        ("_fill", "self._fill()", "undecided"),
        ("resample", "pass", "undecided"),
    ],
)
def test_only_what_no_later_call_reaches_counts_as_setting_up(method, caller, verdict):
    source = (
        "import torch\nclass Block(torch.nn.Linear):\n"
        f"    def __init__(self):\n        super().__init__(4, 4)\n        self.{method}()\n"
        f"    def {method}(self):\n        torch.nn.init.normal_(self.weight)\n"
        f"    def again(self):\n        {caller}\n"
        "    def forward(self, x):\n        return super().forward(x).add_(1)\n"
    )
    assert lint_source(source, audit=True)[0].verdict == verdict


def test_a_write_that_nothing_runs_is_undecided():
    (finding,) = lint_source("import torch\ndef wipe(x):\n    x[0] = 0\n", audit=True)
    assert (finding.verdict, finding.reason) == (
        "undecided",
        "no entry point was seen to write here",
    )


@pytest.mark.parametrize("flags", [4, 12, 30])
def test_flags_that_do_not_bear_on_a_bug_never_hide_it(flags):
    options = ", ".join(f"f{number}=False" for number in range(flags))
    steps = "".join(
        f"        if f{number}:\n            x = x * {number}\n" for number in range(flags)
    )
    source = (
        f"class Block(nn.Module):\n    def forward(self, x, {options}):\n{steps}"
        "        y = x.exp()\n        y += 1\n        return y\n"
    )
    assert [each.condition for each in lint_source(source)] == ["`x` needs grad"]


def test_writes_are_counted_by_verdict(tmp_path):
    source = (
        "class Block(nn.Module):\n"
        "    def forward(self, x):\n"
        "        y = x * 2\n"
        "        y += 1\n"
        "        x += y\n"
        "        return x\n"
    )
    report = Engine(Options()).check(tmp_path / "block.py", source)
    assert (report.safe_writes, report.undecided_writes, report.entry_points) == (1, 1, 1)


@pytest.mark.parametrize(
    ("test", "condition"),
    [
        ("a", "`x` needs grad and `a=True`"),
        ("not a", "`x` needs grad and `a=False` (the default)"),
        ("not a and not b", "`x` needs grad and `a=False` and `b=False` (the defaults)"),
        ("a or b", "`x` needs grad and either `a=True` or `b=True`"),
        ("(a and b) or (a and not b)", "`x` needs grad and `a=True`"),
    ],
)
def test_a_condition_is_whole_and_short(test, condition):
    source = (
        "class Block(nn.Module):\n    def forward(self, x, a=False, b=False):\n"
        f"        y = x.exp()\n        if {test}:\n            y += 1\n        return y\n"
    )
    (finding,) = lint_source(source)
    assert sorted(finding.condition.split()) == sorted(condition.split())
    assert f"when {finding.condition};" in finding.message


def test_an_initialiser_is_safe_only_inside_its_no_grad_block():
    source = (
        "import torch\nclass Block(torch.nn.Linear):\n    def init_weights(self):\n"
        "        with torch.no_grad():\n            self.bias.zero_()\n"
        "        self.weight.mul_(2)\n"
    )
    assert run_source(source + "Block(2, 2).init_weights()").failed_with(LEAF_WRITTEN)
    assert [each.verdict for each in lint_source(source, audit=True)] == ["safe", "undecided"]


def test_a_late_choice_of_an_option_is_not_forgotten():
    source = (
        "import argparse, torch\nparser = argparse.ArgumentParser()\n"
        "parser.add_argument('--act', default='a', choices=[*'abcdefghij'])\n"
        "x = torch.ones(3, requires_grad=True)\n"
        "y = x.sigmoid() if parser.parse_args().act == 'j' else x + 1\n"
        "y += 1\ny.sum().backward()\n"
    )
    assert run_source("import sys; sys.argv += ['--act', 'j']\n" + source).failed_with(OVERWRITTEN)
    assert "safe" not in [each.verdict for each in lint_source(source, audit=True)]


@pytest.mark.parametrize(("factor", "codes"), [("0.5", ["IPL501"]), ("mask", [])])
def test_scaling_a_weight_again_changes_it_and_masking_does_not(factor, codes):
    source = (
        "import torch\nw, x = torch.nn.Parameter(torch.ones(2)), torch.ones(2).requires_grad_()\n"
        "mask = torch.tensor([1.0, 0.0])\n"
        f"def layer():\n    w.data.mul_({factor})\n    return (x * w).sum()\n"
        "loss = layer() + layer()\nloss.backward()\nassert x.grad.sum() == loss\n"
    )
    assert run_source(source).failed_with("AssertionError") == bool(codes)
    assert [each.code for each in lint_source(source)] == codes
