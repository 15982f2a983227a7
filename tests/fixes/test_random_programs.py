"""The fixer on generated and mutated programs. `benchmarks/fixes.py` runs many more."""

import ast

import pytest

from inplace_lint.fixes.splicing import Splice
from tests.differential import program
from tests.fixes.fixing import fix_source
from tests.fixes.meaning import KEPT, NO_REFERENCE, NOT_EDITED, program_for, verdict_on
from tests.fixes.mutation import mutated
from tests.linting import lint_source
from tests.pytorch import run_source


def test_safe_fixes_keep_values_dtypes_and_gradients():
    verdicts = {seed: verdict_on(program_for(seed)) for seed in range(80)}
    assert list(verdicts.values()).count(KEPT) >= 45
    harmless = KEPT, NOT_EDITED, NO_REFERENCE
    assert {seed: each for seed, each in verdicts.items() if each not in harmless} == {}


def test_fixed_programs_run():
    errors = {
        seed: run_source(fixed).error
        for seed in range(60, 110)
        if (fixed := fix_source(program(seed), unsafe=True)) != program(seed)
        and not lint_source(fixed)
    }
    assert len(errors) >= 10
    assert {seed: error for seed, error in errors.items() if error} == {}


@pytest.mark.parametrize("seed", range(40))
def test_mutated_program_is_fixed_once_and_still_parses(seed):
    text = mutated(program(seed), seed)
    findings = lint_source(text)
    for fix in filter(None, (finding.fix for finding in findings)):
        ast.parse(Splice(text, fix.edits).text)
    fixed = fix_source(text, unsafe=True)
    ast.parse(fixed)
    assert fixed == text or len(lint_source(fixed)) < len(findings)
    assert fixed.count("# ") >= text.count("# ")
    assert fixed.count("\r\n") in (0, fixed.count("\n"))
    assert fix_source(fixed, unsafe=True) == fixed
