"""The conditions under which something happens, as binary decision diagrams.

A guard is an int, and equal conditions are equal ints. Its atoms are of two sorts. A *free* one is
something that can go either way, such as a flag: one failing way is a bug. A *doubtful* one is
something that the analysis cannot see: a bug must fail whichever way it is. A condition that grows
too intricate is replaced by a doubtful atom, which bounds the cost and can only lose reports.
"""

from contextlib import suppress
from typing import NamedTuple

Guard = int
FALSE: Guard = 0
TRUE: Guard = 1

_FUEL = 60  # for one conjunction
_MAX_ATOMS = 18
_VERDICT_FUEL = 3_000
_TOTAL_VERDICT_FUEL = 60_000
_MAX_ATOMS_IN_TEST = 8
_ASSUMPTION_ROUNDS = 2
_MAX_ASSUMPTIONS = 40


class _OutOfFuelError(Exception):
    pass


class Atom(NamedTuple):
    is_doubtful: bool
    if_true: str = ""  # how a message words it
    if_false: str = ""
    default: bool | None = None


_DOUBT = Atom(True)
_Path = tuple[float, list[tuple[int, bool]]]


class Guards:
    def __init__(self) -> None:
        # The newest atom is on top, so that narrowing a path costs one node.
        self._nodes: list[tuple[int, Guard, Guard]] = [(-1, FALSE, FALSE), (-1, TRUE, TRUE)]
        self._supports = [0, 0]  # for each node, a bit for each atom that it depends on
        self._unique: dict[tuple[int, Guard, Guard], Guard] = {}
        self._conjunctions: dict[tuple[Guard, Guard], Guard] = {}
        self._results: dict[tuple[Guard, Guard], Guard] = {}
        self._restrictions: dict[tuple[Guard, Guard], Guard] = {}
        self._negations: dict[Guard, Guard] = {FALSE: TRUE, TRUE: FALSE}
        self._stand_ins: dict[Guard, Guard] = {}
        self._atoms: list[Atom] = []
        self._assumptions: list[tuple[Guard, Guard]] = []
        self._assumed_atoms = 0
        self._doubtful_atoms = 0
        self._flags = 0
        self._verdicts: dict[Guard, tuple[bool, list[str] | None]] = {}
        self._fuel = 0
        self._verdict_limit = 0

    def free(self, if_true: str = "", if_false: str = "", default: bool | None = None) -> Guard:
        self._flags |= (default is not None) << len(self._atoms)
        self._atoms.append(Atom(False, if_true, if_false, default))
        return self._node(len(self._atoms) - 1, FALSE, TRUE)

    def doubtful(self) -> Guard:
        self._doubtful_atoms |= 1 << len(self._atoms)
        self._atoms.append(_DOUBT)
        return self._node(len(self._atoms) - 1, FALSE, TRUE)

    def assume(self, holds: Guard, where: Guard = TRUE) -> None:
        """Record something that is so in every run that gets anywhere."""
        if holds != TRUE and where != FALSE and (holds, where) != (FALSE, TRUE):
            self._assumptions.append((holds, where))
            self._assumed_atoms |= self._supports[holds] | self._supports[where]

    def both(self, first: Guard, second: Guard) -> Guard:
        if first > second:
            first, second = second, first
        if first <= TRUE:
            return second if first else FALSE
        if first == second:
            return first
        result = self._results.get((first, second))
        if result is None:
            result = self._results[first, second] = self._conjoin_cheaply(first, second)
        return result

    def _conjoin_cheaply(self, first: Guard, second: Guard) -> Guard:
        supports = self._supports
        if self._negations.get(first) == second:
            return FALSE
        if (supports[first] | supports[second]).bit_count() <= _MAX_ATOMS:
            self._fuel = _FUEL
            try:
                return self._conjoin(first, second)
            except _OutOfFuelError:
                pass
        if supports[first].bit_count() < supports[second].bit_count():
            first, second = second, first
        return self.both(self._stand_in(first), second)

    def negate(self, guard: Guard) -> Guard:
        result = self._negations.get(guard)
        if result is None:
            atom, low, high = self._nodes[guard]
            result = self._node(atom, self.negate(low), self.negate(high))
            self._negations[guard], self._negations[result] = result, guard
        return result

    def either(self, first: Guard, second: Guard) -> Guard:
        if first <= TRUE:
            return TRUE if first else second
        if second <= TRUE:
            return TRUE if second else first
        return self.negate(self.both(self.negate(first), self.negate(second)))

    def without(self, first: Guard, second: Guard) -> Guard:
        return self.both(first, self.negate(second))

    def select(self, test: Guard, then: Guard, otherwise: Guard) -> Guard:
        if test <= TRUE:
            return then if test else otherwise
        return self.either(self.both(test, then), self.without(otherwise, test))

    def within(self, guard: Guard, context: Guard) -> Guard:
        """A guard that agrees with this one wherever the context holds, and is mostly smaller."""
        if context <= TRUE or guard <= TRUE:
            return guard
        self._fuel = _FUEL
        try:
            return self._restrict(guard, context)
        except _OutOfFuelError:
            return guard

    def simple(self, test: Guard) -> Guard:
        """The test, or a stand-in if it is too intricate to branch on."""
        if self._supports[test].bit_count() <= _MAX_ATOMS_IN_TEST:
            return test
        if test in self._stand_ins:
            return self._stand_ins[test]
        # It is free if unknown data can turn it either way, whatever the flags and doubts.
        data, is_free = ~(self._doubtful_atoms | self._flags), False
        self._fuel = 4 * _FUEL
        with suppress(_OutOfFuelError):
            is_free = all(self._forget(way, data, {}) == TRUE for way in (test, self.negate(test)))
        return self._stand_in(test, is_free)

    def _stand_in(self, guard: Guard, is_free: bool = False) -> Guard:
        if guard not in self._stand_ins:
            stand_in = self._stand_ins[guard] = self.free() if is_free else self.doubtful()
            self._stand_ins[self.negate(guard)] = self.negate(stand_in)
        return self._stand_ins[guard]

    @property
    def work(self) -> int:
        # Each node keeps a bit for every atom before it.
        return len(self._conjunctions) + len(self._nodes) * len(self._atoms) // 1024

    def verdict(self, guard: Guard) -> tuple[bool, list[str] | None]:
        """Whether a guard can hold and, if doubt cannot prevent it, on which conditions."""
        if guard <= TRUE:
            return guard == TRUE, [] if guard else None
        if guard not in self._verdicts:
            if not self._verdicts:
                self._verdict_limit = len(self._conjunctions) + _TOTAL_VERDICT_FUEL
            self._verdicts[guard] = True, None
            if len(self._conjunctions) < self._verdict_limit:
                with suppress(_OutOfFuelError):
                    self._verdicts[guard] = self._decide(guard)
        return self._verdicts[guard]

    def _decide(self, guard: Guard) -> tuple[bool, list[str] | None]:
        self._fuel = _VERDICT_FUEL
        unsettled = self._doubtful_atoms & ~self._assumed_atoms
        guard = self.negate(self._forget(self.negate(guard), unsettled, {}))
        if guard == FALSE:
            return True, None
        feasible = self._feasible(guard)
        self._fuel, doubts = _VERDICT_FUEL, self._doubtful_atoms
        possible = self._conjoin(guard, feasible)
        escapes = self._forget(self._conjoin(feasible, self.negate(guard)), doubts, {})
        certain = self._conjoin(self._forget(possible, doubts, {}), self.negate(escapes))
        if certain == FALSE:
            return possible != FALSE, None
        path = self._plainest_path(certain, {})[1]
        needed = [(self._atoms[a], value) for a, value in path if self._supports[guard] >> a & 1]
        words = [a.if_true if v else a.if_false for a, v in reversed(needed) if v != a.default]
        return True, _without_implied([each for each in dict.fromkeys(words) if each])

    def _feasible(self, guard: Guard) -> Guard:
        """The assumptions that bear on a guard. One that contradicts earlier ones is dropped."""
        supports, feasible = self._supports, TRUE
        atoms, related = supports[guard], []
        self._verdict_limit -= len(self._assumptions) // 8
        for _ in range(_ASSUMPTION_ROUNDS):
            related = [(h, w) for h, w in self._assumptions if (supports[h] | supports[w]) & atoms]
            for holds, where in related:
                atoms |= supports[holds] | supports[where]
        # Those that bring in the fewest other atoms say the most about this guard.
        related.sort(
            key=lambda a: ((supports[a[0]] | supports[a[1]]) & ~supports[guard]).bit_count()
        )
        for holds, where in list(dict.fromkeys(related))[:_MAX_ASSUMPTIONS]:
            self._fuel = _FUEL
            try:
                violated = self._conjoin(where, self.negate(holds))
                feasible = self._conjoin(feasible, self.negate(violated)) or feasible
            except _OutOfFuelError:
                continue
        return feasible

    def _conjoin(self, first: Guard, second: Guard) -> Guard:
        if first > second:
            first, second = second, first
        if first <= TRUE:
            return second if first else FALSE
        if first == second:
            return first
        result = self._conjunctions.get((first, second))
        if result is None:
            if self._negations.get(first) == second:
                return FALSE
            self._spend()
            atom, low, high = self._nodes[first]
            other, other_low, other_high = self._nodes[second]
            if atom < other:
                atom, low, high = other, first, first
            elif atom > other:
                other_low = other_high = second
            low, high = self._conjoin(low, other_low), self._conjoin(high, other_high)
            result = self._conjunctions[first, second] = self._node(atom, low, high)
        return result

    def _disjoin(self, first: Guard, second: Guard) -> Guard:
        return self.negate(self._conjoin(self.negate(first), self.negate(second)))

    def _restrict(self, guard: Guard, context: Guard) -> Guard:
        if guard == context:
            return TRUE
        if not self._supports[guard] & self._supports[context]:
            return guard
        result = self._restrictions.get((guard, context))
        if result is None:
            self._spend()
            atom, low, high = self._nodes[guard]
            other, other_low, other_high = self._nodes[context]
            if atom > other:
                other_low = other_high = context
            if atom < other:
                result = self._restrict(guard, self._disjoin(other_low, other_high))
            elif other_low == FALSE:
                result = self._restrict(high, other_high)
            elif other_high == FALSE:
                result = self._restrict(low, other_low)
            else:
                low, high = self._restrict(low, other_low), self._restrict(high, other_high)
                result = self._node(atom, low, high)
            self._restrictions[guard, context] = result
        return result

    def _spend(self) -> None:
        self._fuel -= 1
        if self._fuel < 0:
            raise _OutOfFuelError

    def _forget(self, guard: Guard, atoms: int, done: dict[Guard, Guard]) -> Guard:
        """Whether the guard holds for some value of these atoms."""
        if self._supports[guard] & atoms and guard not in done:
            self._spend()
            atom, low, high = self._nodes[guard]
            low, high = self._forget(low, atoms, done), self._forget(high, atoms, done)
            is_forgotten = atoms >> atom & 1
            done[guard] = self._disjoin(low, high) if is_forgotten else self._node(atom, low, high)
        return done.get(guard, guard)

    def _plainest_path(self, guard: Guard, done: dict[Guard, _Path]) -> _Path:
        """The way to satisfy a guard that departs least from the defaults, and its cost."""
        if guard <= TRUE:
            return (0 if guard else float("inf")), []
        if guard not in done:
            atom, low, high = self._nodes[guard]
            default, ways = self._atoms[atom].default, []
            for value, child in ((False, low), (True, high)):
                cost, path = self._plainest_path(child, done)
                step = 1 if default is None else 0 if value == default else 4
                ways.append((cost + step, [(atom, value), *path]))
            done[guard] = min(ways, key=lambda way: way[0])
        return done[guard]

    def _node(self, atom: int, low: Guard, high: Guard) -> Guard:
        if low == high:
            return low
        key = (atom, low, high)
        node = self._unique.get(key)
        if node is None:
            node = self._unique[key] = len(self._nodes)
            self._nodes.append(key)
            self._supports.append(self._supports[low] | self._supports[high] | 1 << atom)
        return node


def _without_implied(conditions: list[str]) -> list[str]:
    """That a value is given goes without saying beside anything else about it."""
    subjects = [each.lstrip("`").replace("`", " ").split()[0] for each in conditions]
    return [
        each
        for each, subject in zip(conditions, subjects, strict=True)
        if not each.endswith(" is given") or subjects.count(subject) == 1
    ]
