"""The exact edit for each kind of finding, and PyTorch's word on the program before and after."""

import pytest

from inplace_lint.fixes.splicing import Splice
from tests.fixes.examples import SAFE, UNFIXABLE, UNSAFE
from tests.fixes.fixing import fix_source
from tests.linting import lint_source
from tests.pytorch import AUTOGRAD_ERRORS, needs_old_torch, run_source


def each_of(examples):
    return pytest.mark.parametrize("example", examples, ids=lambda example: example.name)


@each_of(SAFE + UNSAFE)
def test_fix_cures_the_program(example):
    assert run_source(example.before).failed_with(*AUTOGRAD_ERRORS, "AssertionError")
    assert fix_source(example.before, unsafe=True) == example.after
    assert run_source(example.after).error is None
    assert fix_source(example.after, unsafe=True) == example.after


@each_of(SAFE)
def test_safe_fix_needs_no_flag(example):
    assert fix_source(example.before) == example.after


@each_of(UNSAFE)
def test_unsafe_fix_needs_the_flag(example):
    assert fix_source(example.before) == example.before


@each_of(UNSAFE)
def test_single_fix_is_the_one_that_is_applied(example):
    fix = lint_source(example.before)[0].fix
    assert not fix.is_safe
    assert Splice(example.before, fix.edits).text == example.after


@each_of(UNFIXABLE)
def test_no_edit_where_none_is_right(example):
    assert run_source(example.before).failed_with(*AUTOGRAD_ERRORS)
    findings = lint_source(example.before)
    assert findings
    assert [finding.fix for finding in findings] == [None] * len(findings)
    assert fix_source(example.before, unsafe=True) == example.before


DISTRIBUTED = """\
import torch
from torch import distributed, nn
from torch.nn.parallel import DistributedDataParallel as Wrapper

distributed.init_process_group("gloo", store=distributed.HashStore(), rank=0, world_size=1)
net = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4))
model = Wrapper({})
(model(torch.rand(4, 4)) * model(torch.rand(4, 4))).sum().backward()
"""


@needs_old_torch
def test_ddp_flag_cures_the_program():
    before = DISTRIBUTED.format("net")
    assert run_source(before, old_torch=True).failed_with(*AUTOGRAD_ERRORS)
    assert run_source(fix_source(before, unsafe=True), old_torch=True).error is None


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("net", "net, broadcast_buffers=False"),
        ("(net)", "(net), broadcast_buffers=False"),
        ("net,", "net, broadcast_buffers=False"),
        ("net, broadcast_buffers=True", "net, broadcast_buffers=False"),
        ("\n    net  # all\n", "\n    net, broadcast_buffers=False  # all\n"),
        ("\n    net,  # all\n", "\n    net,  # all\n    broadcast_buffers=False,\n"),
    ],
)
def test_ddp_flag_follows_the_layout_of_the_call(before, after):
    assert fix_source(DISTRIBUTED.format(before), unsafe=True) == DISTRIBUTED.format(after)
