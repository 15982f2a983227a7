"""The fixer on generated and mutated programs. `benchmarks/fixes.py` runs many more."""

import ast

import pytest

from inplace_lint.fixes.splicing import Splice
from tests.differential import forward_program, program
from tests.fixes.fixing import fix_source
from tests.fixes.meaning import compare
from tests.fixes.mutation import mutated
from tests.linting import lint_source
from tests.pytorch import run_source


def test_safe_fixes_keep_values_and_gradients():
    comparisons = {
        seed: compare(original, fixed)
        for seed in range(60)
        if (fixed := fix_source(original := forward_program(seed))) != original
    }
    judged = {seed: each for seed, each in comparisons.items() if each}
    assert sum(each.same_gradients is True for each in judged.values()) >= 10
    assert [seed for seed, each in judged.items() if not each.keeps_meaning] == []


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
