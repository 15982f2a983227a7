"""A change that means nothing to Python changes no finding: `python -m tests.metamorphic`."""

import pytest

from tests.case_files import BUGGY_CASES, CASES
from tests.metamorphic.comparison import REWRITES, Rewritten, some_rewrites
from tests.pytorch import run_program

PROGRAMS = [case.bug for case in BUGGY_CASES] + [case.ok for case in CASES if not case.bug.is_dir()]


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.parent.name)
def test_findings_stay(program):
    rewrites = some_rewrites(program, seed=0)
    assert Rewritten(program, rewrites).findings() == Rewritten(program, ()).findings(), rewrites


@pytest.mark.parametrize(
    "case", [case for case in BUGGY_CASES if not case.needs_old_torch][::4], ids=lambda c: c.name
)
def test_rewrites_keep_the_meaning(case):
    for program in (case.bug, case.ok):
        with Rewritten(program, REWRITES).saved() as folder:
            outcome = run_program(folder)
        is_same = outcome.failed_with(case.error) if program == case.bug else not outcome.error
        assert is_same, outcome.traceback
