"""Finds one way in which a guard holds, looking through the stand-ins for its intricate parts.

A stand-in is doubtful only because its diagram grew too large to combine. One way to fail is enough
for a bug, and searching for it builds no diagram. The search is greedy: it never revises how it has
met a part, so it may miss a way, but cannot invent one.
"""

from contextlib import suppress

from .algebra import Atom, Guards
from .diagrams import FALSE, TRUE, Guard, OutOfFuelError


def witness(guards: Guards, guard: Guard) -> Guard:
    """Values of free atoms that make it hold whatever the doubts, or FALSE. It spends the fuel."""
    search = _Search(guards)
    with suppress(OutOfFuelError):
        if search.meets(guard):
            cube = _cube(guards, search.values)
            return cube if search.meets_assumptions() else FALSE
    return FALSE


def _cube(guards: Guards, values: dict[int, bool]) -> Guard:
    cube = TRUE
    for number, value in sorted(values.items()):
        atom = guards.atoms[number]
        if atom.definition is None and not atom.stands_for:
            cube = guards.node(number, FALSE, cube) if value else guards.node(number, cube, FALSE)
    return cube


def _values_to_try(atom: Atom, low: Guard, high: Guard) -> list[bool]:
    if atom.stands_for or atom.is_premise:  # the former is only a short cut to its stand-in
        return [atom.is_premise]
    first = (high == TRUE or low == FALSE) if atom.default is None else atom.default
    return [first, not first]


class _Search:
    def __init__(self, guards: Guards) -> None:
        self._guards = guards
        self._picks_doubts = False
        self._failed: set[Guard] = set()
        self.values: dict[int, bool] = {}

    def meets(self, guard: Guard) -> bool:
        """Adds values that make it hold, or else adds none."""
        guards, values = self._guards, self.values
        while guard > TRUE and (parts := guards.branches(guard))[0] in values:
            guard = parts[2] if values[parts[0]] else parts[1]
        if guard <= TRUE or guard in self._failed:
            return guard == TRUE
        guards.spend()
        if not self._meets_a_branch(*guards.branches(guard)):
            self._failed.add(guard)
        return guard not in self._failed

    def _meets_a_branch(self, number: int, low: Guard, high: Guard) -> bool:
        atom = self._guards.atoms[number]
        is_doubt = self._guards.doubts >> number & 1 and atom.definition is None
        if is_doubt and not self._picks_doubts:
            return self._meets_both(min(low, high), max(low, high))
        for value in _values_to_try(atom, low, high):
            rest = high if value else low
            reason = TRUE if atom.definition is None else atom.definition ^ (not value)
            if self._meets_both(rest, reason):
                self.values[number] = value
                return True
        return False

    def _meets_both(self, first: Guard, second: Guard) -> bool:
        known = len(self.values)
        if self.meets(first) and self.meets(second):
            return True
        while len(self.values) > known:
            self.values.popitem()
        return False

    def meets_assumptions(self) -> bool:
        """Whether a run that takes this way can get anywhere."""
        guards, self._picks_doubts, self._failed = self._guards, True, set()
        chosen = sum(1 << each for each in self.values) & ~guards.premises
        return all(
            self.meets(guards.negate(where)) or self.meets(holds)
            for holds, where in guards.assumptions
            if guards.beneath(guards.supports[holds] | guards.supports[where]) & chosen
        )
