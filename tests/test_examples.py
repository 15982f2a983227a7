"""The programs in `examples/` are a new user's first sight of the linter."""

from pathlib import Path

import pytest

from tests.linting import describe, lint_file
from tests.pytorch import OLD_TORCH_MARKS, OVERWRITTEN, run_program

EXAMPLES = Path(__file__).parent.parent / "examples"
CORRECT = "resnet_block_ok.py"
ON_OLD_TORCH = "ddp_batchnorm.py"

# File name to its one finding: the code, and text on the reported line.
BUGGY = {
    "inplace_dropout.py": ("IPL101", "nn.Dropout(0.5, inplace=True)"),
    "residual_add.py": ("IPL102", "out += x"),
    "gan_step.py": ("IPL201", "optimizer_d.step()"),
    "recurrent_state.py": ("IPL301", "prediction, state = model("),
    ON_OLD_TORCH: ("IPL401", "DistributedDataParallel(encoder)"),
}


def test_every_example_is_tested():
    assert {path.name for path in EXAMPLES.glob("*.py")} == {*BUGGY, CORRECT}


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=OLD_TORCH_MARKS if n == ON_OLD_TORCH else ()) for n in BUGGY]
)
def test_buggy_example_fails_under_pytorch(name):
    outcome = run_program(EXAMPLES / name, old_torch=name == ON_OLD_TORCH)
    assert outcome.failed_with(OVERWRITTEN), outcome.traceback


@pytest.mark.parametrize("name", BUGGY)
def test_buggy_example_gets_one_finding_on_the_line_to_change(name):
    code, text = BUGGY[name]
    findings = lint_file(EXAMPLES / name)
    assert [finding.code for finding in findings] == [code], list(map(describe, findings))
    lines = (EXAMPLES / name).read_text(encoding="utf-8").splitlines()
    assert text in lines[findings[0].place.line - 1]


def test_correct_example_runs_under_pytorch():
    assert run_program(EXAMPLES / CORRECT).error is None


def test_correct_example_is_quiet_until_audited():
    assert list(map(describe, lint_file(EXAMPLES / CORRECT))) == []
    audited = lint_file(EXAMPLES / CORRECT, audit=True)
    assert {finding.code for finding in audited} == {"IPL901", "IPL902"}
