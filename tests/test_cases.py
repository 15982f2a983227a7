"""The labelled cases: PyTorch confirms each label, and the linter agrees with it."""

from pathlib import Path

import pytest

from tests.case_files import BUGGY_CASES, CASES, Case, copy_unmarked, points_at
from tests.linting import describe, lint_file
from tests.pytorch import OLD_TORCH_MARKS, run_program

# Case name to the reason that it is missed. A miss that starts to be found fails until removed.
KNOWN_MISSES: dict[str, str] = {
    "inplace-relu-rewrites-skip-input": "some networks intend it, so only IPL901 mentions it",
}


def on_their_torch(cases: list[Case]) -> list:
    return [
        pytest.param(case, id=case.name, marks=OLD_TORCH_MARKS if case.needs_old_torch else ())
        for case in cases
    ]


def expecting_known_misses(cases: list[Case]) -> list:
    misses = {
        name: pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True)
        for name, reason in KNOWN_MISSES.items()
    }
    return [pytest.param(case, id=case.name, marks=misses.get(case.name, ())) for case in cases]


def lint_folder(folder: Path) -> list:
    return [(path, found) for path in sorted(folder.rglob("*.py")) for found in lint_file(path)]


@pytest.mark.parametrize("case", on_their_torch(BUGGY_CASES))
def test_bug_fails_under_pytorch(case):
    outcome = run_program(case.bug, old_torch=case.needs_old_torch)
    assert outcome.failed_with(case.error), outcome.traceback


@pytest.mark.parametrize("case", on_their_torch(CASES))
def test_ok_runs_under_pytorch(case):
    outcome = run_program(case.ok, old_torch=case.needs_old_torch)
    assert outcome.error is None, outcome.traceback


@pytest.mark.parametrize("case", expecting_known_misses(BUGGY_CASES))
def test_bug_is_reported_on_a_blamed_line(case, tmp_path):
    blamed = copy_unmarked(case.bug, tmp_path)
    reports = lint_folder(tmp_path)
    assert any(
        points_at((path, finding.place.line), finding.message, blamed)
        for path, finding in reports
        if finding.code == case.code
    ), (case.why, [f"{path.name}:{describe(finding)}" for path, finding in reports])


@pytest.mark.parametrize("case", BUGGY_CASES, ids=lambda case: case.name)
def test_no_bug_is_called_safe(case, tmp_path):
    """The promise of the word. A bug that is missed must at least be listed."""
    blamed = copy_unmarked(case.bug, tmp_path)
    paths = sorted({path for path, _ in blamed})
    found = [(path, each) for path in paths for each in lint_file(path, audit=True)]
    verdicts = [each.verdict for path, each in found if (path, each.place.line) in blamed]
    assert "safe" not in verdicts
    assert case.name not in KNOWN_MISSES or "undecided" in verdicts


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_ok_is_quiet(case, tmp_path):
    copy_unmarked(case.ok, tmp_path)
    assert [f"{path.name}:{describe(finding)}" for path, finding in lint_folder(tmp_path)] == []


def test_known_misses_name_real_cases():
    assert set(KNOWN_MISSES) <= {case.name for case in BUGGY_CASES}
