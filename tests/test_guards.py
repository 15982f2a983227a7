"""Guards against truth tables. Approximation may lose a report, but never invent one."""

import itertools
import random

import pytest

from inplace_lint.guards import FALSE, TRUE, Guards
from inplace_lint.guards.covers import cover
from inplace_lint.guards.decisions import Decider
from inplace_lint.guards.witnesses import witness
from inplace_lint.rules.conditions import condition_of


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


def decide(guards, guard):
    return Decider(guards).decide(guard)


def condition(guards, *failing):
    return condition_of(cover(guards, [decide(guards, each) for each in failing]))


def assignments(count):
    return list(itertools.product((False, True), repeat=count))


@pytest.mark.parametrize("seed", range(200))
def test_a_bug_needs_some_flags_and_every_doubt(seed):
    rng, guards = random.Random(seed), Guards()
    atoms = [guards.free() for _ in range(3)] + [guards.doubtful() for _ in range(2)]
    guard, holds = random_condition(rng, guards, atoms, 3)
    expected = any(all(holds(f + d) for d in assignments(2)) for f in assignments(3))
    assert bool(decide(guards, guard).fails) == expected


@pytest.mark.parametrize("seed", range(20))
def test_an_intricate_contradiction_is_never_reported(seed):
    rng, guards = random.Random(seed), Guards()
    atoms = [guards.free(default=rng.choice([None, False, True])) for _ in range(40)]
    first, second, third = (random_condition(rng, guards, atoms, 5)[0] for _ in range(3))
    impossible = guards.without(guards.both(first, second), guards.either(third, first))
    assert not decide(guards, impossible).fails


def test_a_way_through_intricate_conditions_is_found_and_is_true():
    found = 0
    for seed in range(20):
        rng, guards = random.Random(seed), Guards()
        atoms = [guards.free() for _ in range(36)] + [guards.doubtful() for _ in range(4)]
        first = guards.branches(atoms[0])[0]
        guard, holds = random_condition(rng, guards, atoms, 6)
        guards.fuel = 500
        way = witness(guards, guard)
        found += bool(way and guards.supports[guard] & guards.defined)
        for _ in range(20 if way else 0):
            picked = [rng.random() < 0.5 for _ in atoms]
            rest = way
            while rest != TRUE:
                number, low, high = guards.branches(rest)
                picked[number - first], rest = low == FALSE, low or high
            assert holds(picked)
    assert found >= 10


def test_an_assumption_settles_a_doubt():
    guards = Guards()
    doubt = guards.doubtful()
    guards.assume(doubt)
    assert condition(guards, doubt).is_certain


def test_a_path_that_raises_is_ruled_out():
    guards = Guards()
    first, second = guards.free(), guards.free()
    guards.assume(FALSE, guards.both(first, second))
    assert not decide(guards, guards.both(first, second)).is_possible


@pytest.mark.parametrize("seed", range(100))
def test_a_condition_is_exact_and_has_no_needless_clause(seed):
    rng, guards = random.Random(seed), Guards()
    atoms = [guards.free(f"+{number}", f"-{number}") for number in range(3)]
    parts = [random_condition(rng, guards, atoms, 2) for _ in range(2)]
    failing = [guard for guard, _ in parts if guard]
    ways = condition(guards, *failing).ways if failing else ()
    bad = {values for values in assignments(3) if any(holds(values) for _, holds in parts)}

    def meeting(way):
        return {v for v in assignments(3) if all(v[int(n)] == (sign == "+") for sign, n in way)}

    assert set().union(*map(meeting, ways)) == bad
    assert not any(meeting(set(way) - {clause}) <= bad for way in ways for clause in way)


@pytest.mark.parametrize("seed", range(20))
def test_an_intricate_guard_stays_exact_by_default(seed):
    rng, guards = random.Random(seed), Guards()
    defaults = [rng.random() < 0.5 for _ in range(60)]
    flags = [guards.free("set", "unset", default) for default in defaults]
    guard = TRUE
    for flag, default in rng.sample(list(zip(flags, defaults, strict=True)), len(flags)):
        guard = guards.both(guard, flag if default else guards.negate(flag))
    assert decide(guards, guard).fails
    departs = guards.negate(flags[0]) if defaults[0] else flags[0]
    assert not decide(guards, guards.both(guard, departs)).fails


def test_a_premise_is_named_but_never_denied():
    guards = Guards()
    premise = guards.premise("`x` needs grad")
    assert condition(guards, premise).text == "`x` needs grad"
    assert not decide(guards, guards.negate(premise)).is_possible
