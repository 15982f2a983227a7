"""The fixer on the labelled cases."""

import pytest

from tests.case_files import BUGGY_CASES, CASES, CASES_FOLDER, copy_unmarked
from tests.fixes.cures import MIN_CURE_RATE, attempt, fix_folder, outcome_of
from tests.fixes.typing_in import follow_advice
from tests.test_cases import lint_folder, on_their_torch

# Case name to the reason that it gets no edit. One that starts to be cured fails until removed.
NOT_FIXED = {
    "cached-normalisation-keeps-graph": "only the author knows when the cache should expire",
    "data-update-between-backwards": "the update is a helper's, through `.data`",
    "gan-process-then-backward-methods": "the forward and the step are in different methods",
    "inplace-relu-rewrites-skip-input": "no default rule reports it",
    "multi-task-step-per-head": "the step has to leave its loop",
    "second-stage-on-first-stage-features": "the forward's input has been rebound since",
    "sharpness-second-pass-reuses-loss": "the write to the weights has to stay where it is",
    "spiking-membrane-never-reset": "the state has to be reset, from outside the model",
    "weight-clip-before-backward": "the write to the weights has to move",
    "weights-restored-before-outer-backward": "the write to the weights has to move",
}


@pytest.mark.parametrize("case", on_their_torch(BUGGY_CASES))
def test_bug_is_cured_or_left_alone(case):
    result = attempt(case)
    if case.name in NOT_FIXED:
        assert not result.is_edited
    else:
        assert result.is_cured, result


@pytest.mark.parametrize("case", on_their_torch(BUGGY_CASES))
def test_code_in_the_message_cures_the_bug(case, tmp_path):
    copy_unmarked(case.bug, tmp_path)
    if followed := follow_advice(tmp_path):
        assert outcome_of(case, tmp_path).is_cured, followed
    else:  # the advice is words, and only names things
        quoted = [
            part for _, each in lint_folder(tmp_path) for part in each.advice.split("`")[1::2]
        ]
        assert [part for part in quoted if " " in part] == []


@pytest.mark.parametrize(
    ("name", "cure"),
    [
        ("mlp-factory-with-dropout-option", "nn.Dropout(p=dropout, inplace=False)"),
        ("residual-add-with-configured-activation", "y = y + x"),
    ],
)
def test_easy_fix_is_proven_across_files(name, cure, tmp_path):
    copy_unmarked(CASES_FOLDER / name / "bug", tmp_path)
    assert fix_folder(tmp_path, unsafe=False) == 1
    assert any(cure in path.read_text(encoding="utf-8") for path in tmp_path.rglob("*.py"))


def test_enough_bugs_are_cured():
    assert set(NOT_FIXED) <= {case.name for case in BUGGY_CASES}
    assert 1 - len(NOT_FIXED) / len(BUGGY_CASES) >= MIN_CURE_RATE


def test_correct_programs_are_not_touched(tmp_path):
    touched = []
    for case in CASES:
        copy_unmarked(case.ok, tmp_path / case.name)
        if fix_folder(tmp_path / case.name, unsafe=True):
            touched.append(case.name)
    assert touched == []
