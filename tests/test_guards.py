"""Guards against truth tables. Approximation may lose a report, but never invent one."""

import itertools
import random

import pytest

from inplace_lint.guards import FALSE, TRUE, Guards


def random_condition(rng, guards, atoms, depth):
    """A guard, and the same condition as a function of the atoms' values."""
    if depth == 0:
        index = rng.randrange(len(atoms))
        return atoms[index], lambda values: values[index]
    (a, first), (b, second) = (random_condition(rng, guards, atoms, depth - 1) for _ in range(2))
    return rng.choice(
        [
            (guards.both(a, b), lambda values: first(values) and second(values)),
            (guards.either(a, b), lambda values: first(values) or second(values)),
            (guards.without(a, b), lambda values: first(values) and not second(values)),
        ]
    )


def assignments(count):
    return list(itertools.product((False, True), repeat=count))


@pytest.mark.parametrize("seed", range(200))
def test_a_bug_needs_some_flags_and_every_doubt(seed):
    rng, guards = random.Random(seed), Guards()
    atoms = [guards.free() for _ in range(3)] + [guards.doubtful() for _ in range(2)]
    guard, holds = random_condition(rng, guards, atoms, 3)
    expected = any(all(holds(f + d) for d in assignments(2)) for f in assignments(3))
    assert (guards.verdict(guard)[1] is not None) == expected


@pytest.mark.parametrize("seed", range(20))
def test_an_intricate_contradiction_is_never_reported(seed):
    rng, guards = random.Random(seed), Guards()
    atoms = [guards.free() for _ in range(40)]
    first, second, third = (random_condition(rng, guards, atoms, 5)[0] for _ in range(3))
    impossible = guards.without(guards.both(first, second), guards.either(third, first))
    assert guards.verdict(impossible)[1] is None


def test_an_assumption_settles_a_doubt():
    guards = Guards()
    doubt = guards.doubtful()
    guards.assume(doubt)
    assert guards.verdict(doubt) == (True, [])


def test_a_path_that_raises_is_ruled_out():
    guards = Guards()
    first, second = guards.free(), guards.free()
    guards.assume(FALSE, guards.both(first, second))
    assert guards.verdict(guards.both(first, second)) == (False, None)


def test_only_departures_from_the_defaults_are_named():
    guards = Guards()
    changed, kept = guards.free("`a=True`", "", False), guards.free("`b=True`", "", False)
    assert guards.verdict(guards.without(changed, kept)) == (True, ["`a=True`"])
    assert guards.within(changed, changed) == TRUE
