"""The shortest way to say when a bug fails: a few alternatives, each a conjunction of atoms."""

from collections.abc import Iterable
from contextlib import suppress
from functools import reduce
from typing import NamedTuple

from .. import budgets
from .algebra import Atom, Guards
from .decisions import Decision
from .diagrams import FALSE, TRUE, Guard, OutOfFuelError, members

_Cube = list[tuple[int, bool]]
_COST_OF_DEPARTING = 4  # from a default, against 1 for a test on data


class Cover(NamedTuple):
    ways: list[list[tuple[Atom, bool]]]  # any one of them makes it fail; the plainest comes first
    is_whole: bool  # nothing else is known to


def cover(guards: Guards, decisions: list[Decision], trains: Guard = TRUE) -> Cover:
    """When at least one of these fails. Each way holds only the atoms that it cannot do without.

    What only decides whether the program `trains` goes without saying, unless it is an option set.
    """
    cubes = [_plainest(guards, decisions[0].fails)]
    is_whole = False
    guards.fuel = budgets.CONDITION_NODES
    with suppress(OutOfFuelError):
        fails, passes = _combined(guards, decisions)
        cubes, is_whole = _prime_cubes(guards, fails, passes)
        passes = guards.conjoin(passes, trains)
        cubes = [_widened(guards, cube, _unremarkable(guards, cube), passes) for cube in cubes]
    is_whole &= not any(each.is_one_way for each in decisions)
    return Cover([_atoms_of(guards, cube) for cube in cubes], is_whole)


def _combined(guards: Guards, decisions: list[Decision]) -> tuple[Guard, Guard]:
    """Where it fails and where it passes, in terms of the atoms that can be put into words."""
    fails = reduce(guards.disjoin, [each.fails for each in decisions])
    passes = reduce(guards.disjoin, [each.passes for each in decisions])
    wordless = 0
    for number in members(guards.supports[fails] | guards.supports[passes]):
        atom = guards.atoms[number]
        meaningful = guards.conjoin(guards.literal(number), atom.overruled_by) ^ 1
        fails, passes = guards.conjoin(fails, meaningful), guards.conjoin(passes, meaningful)
        wordless |= (not (atom.if_true or atom.if_false or atom.test or atom.stands_for)) << number
    fails = guards.forget(fails, wordless, {})
    return fails, guards.conjoin(guards.forget(passes, wordless, {}), fails ^ 1)


def _prime_cubes(guards: Guards, fails: Guard, passes: Guard) -> tuple[list[_Cube], bool]:
    cubes: list[_Cube] = []
    left = fails
    while left and len(cubes) < budgets.WAYS_TO_FAIL:
        cube = _plainest(guards, left)
        cube = _widened(guards, cube, cube, passes)
        left = guards.conjoin(left, _product(guards, cube) ^ 1)
        if all(value or not guards.atoms[number].is_premise for number, value in cube):
            cubes.append(cube)
    for cube in cubes[::-1]:
        others = [each for each in cubes if each is not cube]
        covered = reduce(guards.disjoin, [_product(guards, each) for each in others], FALSE)
        if guards.conjoin(guards.conjoin(_product(guards, cube), fails), covered ^ 1) == FALSE:
            cubes = others
    return cubes, left == FALSE


def _widened(guards: Guards, cube: _Cube, dispensable: _Cube, passes: Guard) -> _Cube:
    # "`mode == 'a'`" says more than "`mode != 'b'`", so the negative ones go first.
    for literal in sorted(dispensable, key=lambda each: each[1]):
        shorter = [each for each in cube if each != literal]
        if guards.conjoin(_product(guards, shorter), passes) == FALSE:
            cube = shorter
    return cube


def _unremarkable(guards: Guards, cube: _Cube) -> _Cube:
    """The tests on data, and the options that keep their defaults."""
    atoms = ((guards.atoms[number], (number, value)) for number, value in cube)
    return [each for atom, each in atoms if atom.default in (None, each[1]) and not atom.is_premise]


def _product(guards: Guards, cube: Iterable[tuple[int, bool]]) -> Guard:
    return reduce(guards.conjoin, [guards.literal(*each) for each in sorted(cube)], TRUE)


def _plainest(guards: Guards, guard: Guard) -> _Cube:
    """The way to satisfy a guard that departs least from the defaults."""
    best: dict[Guard, tuple[float, _Cube]] = {TRUE: (0, []), FALSE: (float("inf"), [])}

    def visit(guard: Guard) -> tuple[float, _Cube]:
        if guard not in best:
            number, low, high = guards.branches(guard)
            ways = []
            for value, child in ((False, low), (True, high)):
                cost, cube = visit(child)
                ways.append((cost + _cost(guards.atoms[number], value), [*cube, (number, value)]))
            best[guard] = min(ways, key=lambda way: way[0])
        return best[guard]

    return visit(guard)[1]


def _cost(atom: Atom, value: bool) -> int:
    if atom.default is None:
        return 1
    return 0 if value == atom.default else _COST_OF_DEPARTING * (1_000 if atom.is_premise else 1)


def _atoms_of(guards: Guards, cube: _Cube) -> list[tuple[Atom, bool]]:
    """A stand-in brings the premises that it stands for."""
    found = dict(cube)
    for number, value in cube:
        if value and (covered := guards.atoms[number].stands_for):
            found.update(dict.fromkeys(members(covered & guards.premises), True))
            if not any(guards.atoms[each].if_true for each in members(covered & ~guards.premises)):
                del found[number]
    return [(guards.atoms[number], value) for number, value in sorted(found.items())]
