"""A quick, seeded slice of `python -m tests.fuzzing`, whose `--show SEED` prints a program."""

import ast

import pytest

from tests.fuzzing import internal_errors, program

_SLICE = 50


@pytest.mark.parametrize("start", range(0, 300, _SLICE))
def test_no_internal_error(start):
    errors = {seed: internal_errors(seed) for seed in range(start, start + _SLICE)}
    assert {seed: found for seed, found in errors.items() if found} == {}


def test_programs_are_repeatable_and_get_past_the_parser():
    programs = [program(seed) for seed in range(_SLICE)]
    assert programs == [program(seed) for seed in range(_SLICE)]
    assert all(ast.parse(each).body for each in programs)
