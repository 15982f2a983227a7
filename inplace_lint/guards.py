"""The conditions under which something happens, as binary decision diagrams.

A guard is an int: twice the index of a node, plus one if it is negated. Equal conditions are equal
ints. Atoms are of two sorts. A *free* one is something that can go either way, such as a flag: one
failing way is a bug. A *doubtful* one is something that the analysis cannot see: a bug must fail
whichever way it is. A condition that grows too intricate is replaced by a doubtful atom, which
bounds the cost and can only lose reports.
"""

from contextlib import suppress
from typing import NamedTuple

from . import budgets

Guard = int
FALSE: Guard = 0
TRUE: Guard = 1

_PAIR = 1_000_000_007  # odd, so that both halves reach the low bits that a dict hashes on


class _OutOfFuelError(Exception):
    pass


class Atom(NamedTuple):
    if_true: str = ""  # how a message words it
    if_false: str = ""
    default: bool | None = None


_DOUBT = Atom()
_Path = tuple[float, list[tuple[int, bool]]]


class Guards:
    def __init__(self) -> None:
        # The newest atom is on top, so that narrowing a path costs one node.
        self._nodes: list[tuple[int, Guard, Guard]] = [(-1, FALSE, FALSE)]
        self._supports = [0, 0]  # for each guard, a bit for each atom that it depends on
        self._unique: dict[tuple[int, Guard, Guard], Guard] = {}
        # A pair of guards is packed into one int, which the garbage collector need not visit.
        self._conjunctions: dict[int, Guard] = {}
        self._results: dict[int, Guard] = {}
        self._restrictions: dict[int, Guard] = {}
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
        self._atoms.append(Atom(if_true, if_false, default))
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
        result = self._results.get(pair := first * _PAIR + second)
        if result is None:
            result = self._results[pair] = self._conjoin_cheaply(first, second)
        return result

    def _conjoin_cheaply(self, first: Guard, second: Guard) -> Guard:
        supports = self._supports
        if first ^ 1 == second:
            return FALSE
        if (supports[first] | supports[second]).bit_count() <= budgets.ATOMS:
            self._fuel = budgets.CONJUNCTION_NODES
            try:
                return self._conjoin(first, second)
            except _OutOfFuelError:
                pass
        if supports[first].bit_count() < supports[second].bit_count():
            first, second = second, first
        return self.both(self._stand_in(first), second)

    def are_compatible(self, first: Guard, second: Guard) -> bool:
        """Mostly without building their conjunction."""
        if self._supports[first] & self._supports[second]:
            return self.both(first, second) != FALSE
        return first != FALSE and second != FALSE

    def negate(self, guard: Guard) -> Guard:
        return guard ^ 1

    def either(self, first: Guard, second: Guard) -> Guard:
        if first <= TRUE:
            return TRUE if first else second
        if second <= TRUE:
            return TRUE if second else first
        return self.both(first ^ 1, second ^ 1) ^ 1

    def without(self, first: Guard, second: Guard) -> Guard:
        return self.both(first, second ^ 1)

    def select(self, test: Guard, then: Guard, otherwise: Guard) -> Guard:
        if test <= TRUE:
            return then if test else otherwise
        return self.either(self.both(test, then), self.without(otherwise, test))

    def within(self, guard: Guard, context: Guard) -> Guard:
        """A guard that agrees with this one wherever the context holds, and is mostly smaller."""
        if context <= TRUE or guard <= TRUE:
            return guard
        self._fuel = budgets.CONJUNCTION_NODES
        try:
            return self._restrict(guard, context)
        except _OutOfFuelError:
            return guard

    def simple(self, test: Guard) -> Guard:
        """The test, or a stand-in if it is too intricate to branch on."""
        if self._supports[test].bit_count() <= budgets.ATOMS_IN_TEST:
            return test
        if test in self._stand_ins:
            return self._stand_ins[test]
        # It is free if unknown data can turn it either way, whatever the flags and doubts.
        data, is_free = ~(self._doubtful_atoms | self._flags), False
        self._fuel = 4 * budgets.CONJUNCTION_NODES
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
        return len(self._conjunctions) + len(self._nodes) * len(self._atoms) // 512

    def verdict(self, guard: Guard) -> tuple[bool, list[str] | None]:
        """Whether a guard can hold and, if doubt cannot prevent it, on which conditions."""
        if guard <= TRUE:
            return guard == TRUE, [] if guard else None
        if guard not in self._verdicts:
            if not self._verdicts:
                self._verdict_limit = len(self._conjunctions) + budgets.TOTAL_VERDICT_NODES
            self._verdicts[guard] = True, None
            if len(self._conjunctions) < self._verdict_limit:
                with suppress(_OutOfFuelError):
                    self._verdicts[guard] = self._decide(guard)
        return self._verdicts[guard]

    def _decide(self, guard: Guard) -> tuple[bool, list[str] | None]:
        self._fuel = budgets.VERDICT_NODES
        unsettled = self._doubtful_atoms & ~self._assumed_atoms
        guard = self.negate(self._forget(self.negate(guard), unsettled, {}))
        if guard == FALSE:
            return True, None
        feasible = self._feasible(guard)
        self._fuel, doubts = budgets.VERDICT_NODES, self._doubtful_atoms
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
        for _ in range(budgets.ASSUMPTION_ROUNDS):
            related = [(h, w) for h, w in self._assumptions if (supports[h] | supports[w]) & atoms]
            for holds, where in related:
                atoms |= supports[holds] | supports[where]
        # Those that bring in the fewest other atoms say the most about this guard.
        related.sort(
            key=lambda a: ((supports[a[0]] | supports[a[1]]) & ~supports[guard]).bit_count()
        )
        for holds, where in list(dict.fromkeys(related))[: budgets.ASSUMPTIONS]:
            self._fuel = budgets.CONJUNCTION_NODES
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
        result = self._conjunctions.get(pair := first * _PAIR + second)
        if result is None:
            if first ^ 1 == second:
                return FALSE
            # `_spend` and `_branches` are written out: this is the hottest loop of the analysis.
            self._fuel -= 1
            if self._fuel < 0:
                raise _OutOfFuelError
            atom, low, high = self._nodes[first >> 1]
            other, other_low, other_high = self._nodes[second >> 1]
            if atom < other:
                atom, low, high = other, first, first
            elif first & 1:
                low, high = low ^ 1, high ^ 1
            if atom > other:
                other_low = other_high = second
            elif second & 1:
                other_low, other_high = other_low ^ 1, other_high ^ 1
            low, high = self._conjoin(low, other_low), self._conjoin(high, other_high)
            result = self._conjunctions[pair] = self._node(atom, low, high)
        return result

    def _disjoin(self, first: Guard, second: Guard) -> Guard:
        return self._conjoin(first ^ 1, second ^ 1) ^ 1

    def _restrict(self, guard: Guard, context: Guard) -> Guard:
        if guard == context:
            return TRUE
        if not self._supports[guard] & self._supports[context]:
            return guard
        result = self._restrictions.get(pair := guard * _PAIR + context)
        if result is None:
            self._spend()
            atom, low, high = self._branches(guard)
            other, other_low, other_high = self._branches(context)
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
            self._restrictions[pair] = result
        return result

    def _spend(self) -> None:
        self._fuel -= 1
        if self._fuel < 0:
            raise _OutOfFuelError

    def _forget(self, guard: Guard, atoms: int, done: dict[Guard, Guard]) -> Guard:
        """Whether the guard holds for some value of these atoms."""
        if self._supports[guard] & atoms and guard not in done:
            self._spend()
            atom, low, high = self._branches(guard)
            low, high = self._forget(low, atoms, done), self._forget(high, atoms, done)
            is_forgotten = atoms >> atom & 1
            done[guard] = self._disjoin(low, high) if is_forgotten else self._node(atom, low, high)
        return done.get(guard, guard)

    def _plainest_path(self, guard: Guard, done: dict[Guard, _Path]) -> _Path:
        """The way to satisfy a guard that departs least from the defaults, and its cost."""
        if guard <= TRUE:
            return (0 if guard else float("inf")), []
        if guard not in done:
            atom, low, high = self._branches(guard)
            default, ways = self._atoms[atom].default, []
            for value, child in ((False, low), (True, high)):
                cost, path = self._plainest_path(child, done)
                step = 1 if default is None else 0 if value == default else 4
                ways.append((cost + step, [(atom, value), *path]))
            done[guard] = min(ways, key=lambda way: way[0])
        return done[guard]

    def _branches(self, guard: Guard) -> tuple[int, Guard, Guard]:
        atom, low, high = self._nodes[guard >> 1]
        return atom, low ^ (guard & 1), high ^ (guard & 1)

    def _node(self, atom: int, low: Guard, high: Guard) -> Guard:
        if low == high:
            return low
        is_negated = low & 1  # a stored node's low branch never is, so each has one form
        key = (atom, low ^ is_negated, high ^ is_negated)
        node = self._unique.get(key)
        if node is None:
            node = self._unique[key] = len(self._supports)
            self._nodes.append(key)
            support = self._supports[low] | self._supports[high] | 1 << atom
            self._supports += (support, support)
        return node | is_negated


def _without_implied(conditions: list[str]) -> list[str]:
    """That a value is given goes without saying beside anything else about it."""
    subjects = [each.lstrip("`").replace("`", " ").split()[0] for each in conditions]
    return [
        each
        for each, subject in zip(conditions, subjects, strict=True)
        if not each.endswith(" is given") or subjects.count(subject) == 1
    ]
