"""The tracer on every labelled program."""

from functools import cache

import pytest

from tests.case_files import BUGGY_CASES, CASES
from tests.pytorch import OLD_TORCH_MARKS, OVERWRITTEN, old_torch_python
from tests.runtime.running import run_file

FAILING = [case for case in BUGGY_CASES if OVERWRITTEN in case.error]
CODES_BY_FAMILY = {
    "carried-state": {"IPL301", "IPL302"},
    "ddp-buffers": {"IPL401"},
    "index-assignment": {"IPL103"},
    "inplace-activation": {"IPL101"},
}


def parameters(cases):
    return [
        pytest.param(case, id=case.name, marks=OLD_TORCH_MARKS if case.needs_old_torch else ())
        for case in cases
    ]


@cache
def traced_bug(case):
    return run_file(case.bug / "main.py", old_torch=case.needs_old_torch)


def named_lines(case):
    reports = traced_bug(case).reports
    return filter(
        None, (line for r in reports for line in (r.saved, r.written, r.carried, r.origin))
    )


def is_blamed(line):
    path, number = line
    return "# blame" in path.read_text(encoding="utf-8").splitlines()[number - 1]


@pytest.mark.parametrize("case", parameters(FAILING))
def test_names_both_places_in_the_programs_own_files(case):
    run = traced_bug(case)
    assert OVERWRITTEN in run.error
    report = run.reports[0]
    assert case.bug in report.saved[0].parents
    assert case.bug in report.written[0].parents
    assert report.code in CODES_BY_FAMILY.get(case.family, {report.code})


def test_a_named_line_is_usually_the_labelled_culprit():
    cases = [case for case in BUGGY_CASES if old_torch_python() or not case.needs_old_torch]
    missed = [case.name for case in cases if not any(map(is_blamed, named_lines(case)))]
    print(f"{len(cases) - len(missed)} of {len(cases)}; missed: {missed}")
    assert len(missed) <= 0.15 * len(cases)


@pytest.mark.parametrize("case", parameters(case for case in BUGGY_CASES if case not in FAILING))
def test_every_other_failure_is_left_as_it_was(case):
    assert case.error in traced_bug(case).error


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_correct_program_gets_no_report_and_the_same_gradients(case):
    plain, traced = (run_file(case.ok / "main.py", traced=t, gradients=True) for t in (False, True))
    assert (traced.error, traced.reports) == (None, [])
    assert plain.gradients
    assert (traced.gradients, traced.stdout) == (plain.gradients, plain.stdout)
