"""The conditions under which something happens, as binary decision diagrams.

A guard is an int, and equal conditions are equal ints. Its atoms are of two sorts. A *free* one is
something that can go either way, such as a flag: one failing way is a bug. A *doubtful* one is
something that the analysis cannot see: a bug must fail whichever way it is.
"""

from typing import NamedTuple

Guard = int
FALSE: Guard = 0
TRUE: Guard = 1

_MAX_OPERATIONS = 60_000


class BudgetError(Exception):
    """The analysis of one entry point has used all that it may."""


class Atom(NamedTuple):
    is_doubtful: bool
    if_true: str = ""  # how a message words it
    if_false: str = ""
    default: bool | None = None


class Guards:
    def __init__(self) -> None:
        # The newest atom is on top, so that narrowing a path costs one node.
        self._nodes: list[tuple[int, Guard, Guard]] = [(-1, FALSE, FALSE), (-1, TRUE, TRUE)]
        self._unique: dict[tuple[int, Guard, Guard], Guard] = {}
        self._conjunctions: dict[tuple[Guard, Guard], Guard] = {}
        self._negations: dict[Guard, Guard] = {FALSE: TRUE, TRUE: FALSE}
        self._atoms: list[Atom] = []
        self._assumptions: list[Guard] = []
        self._allowance = _MAX_OPERATIONS

    def free(self, if_true: str = "", if_false: str = "", default: bool | None = None) -> Guard:
        self._atoms.append(Atom(False, if_true, if_false, default))
        return self._node(len(self._atoms) - 1, FALSE, TRUE)

    def doubtful(self) -> Guard:
        self._atoms.append(Atom(True))
        return self._node(len(self._atoms) - 1, FALSE, TRUE)

    def assume(self, guard: Guard) -> None:
        """Record something that holds in every run that gets anywhere."""
        if guard > TRUE:
            self._assumptions.append(guard)

    def renew_budget(self) -> None:
        self._allowance = len(self._conjunctions) + _MAX_OPERATIONS

    def both(self, first: Guard, second: Guard) -> Guard:
        if first > second:
            first, second = second, first
        if first <= TRUE:
            return second if first else FALSE
        if first == second:
            return first
        result = self._conjunctions.get((first, second))
        if result is None:
            if len(self._conjunctions) > self._allowance:
                raise BudgetError
            atom, low, high = self._nodes[first]
            other, other_low, other_high = self._nodes[second]
            if atom < other:
                atom, low, high = other, first, first
            elif atom > other:
                other_low = other_high = second
            result = self._node(atom, self.both(low, other_low), self.both(high, other_high))
            self._conjunctions[first, second] = result
        return result

    def negate(self, guard: Guard) -> Guard:
        result = self._negations.get(guard)
        if result is None:
            atom, low, high = self._nodes[guard]
            result = self._node(atom, self.negate(low), self.negate(high))
            self._negations[guard], self._negations[result] = result, guard
        return result

    def either(self, first: Guard, second: Guard) -> Guard:
        if first == FALSE or second == TRUE or first == second:
            return second
        if second == FALSE or first == TRUE:
            return first
        return self.negate(self.both(self.negate(first), self.negate(second)))

    def without(self, first: Guard, second: Guard) -> Guard:
        return self.both(first, self.negate(second))

    def select(self, test: Guard, then: Guard, otherwise: Guard) -> Guard:
        return self.either(self.both(test, then), self.without(otherwise, test))

    def verdict(self, guard: Guard) -> tuple[bool, list[str] | None]:
        """Whether a guard can hold and, if doubt cannot prevent it, the conditions that it needs."""
        feasible = self._feasible(guard)
        possible = self.both(guard, feasible)
        escapes = self._forget_doubt(self.without(feasible, guard), {})
        certain = self.without(self._forget_doubt(possible, {}), escapes)
        if certain == FALSE:
            return possible != FALSE, None
        own = self._support(guard)
        path = self._plainest_path(certain, {})[1]
        needed = [(self._atoms[atom], value) for atom, value in reversed(path) if atom in own]
        words = [a.if_true if v else a.if_false for a, v in needed if v != a.default]
        return True, [each for each in dict.fromkeys(words) if each]

    def _feasible(self, guard: Guard) -> Guard:
        """The assumptions that bear on a guard. One that contradicts earlier ones is dropped."""
        atoms, feasible = self._support(guard), TRUE
        waiting = {each: self._support(each) for each in self._assumptions}
        while related := [each for each, used in waiting.items() if not used.isdisjoint(atoms)]:
            for assumption in related:
                atoms |= waiting.pop(assumption)
        for assumption in self._assumptions:
            if assumption not in waiting:
                feasible = self.both(feasible, assumption) or feasible
        return feasible

    def _support(self, guard: Guard) -> set[int]:
        seen, pending = {FALSE, TRUE}, [guard]
        for node in pending:
            if node not in seen:
                seen.add(node)
                pending += self._nodes[node][1:]
        return {self._nodes[node][0] for node in seen if node > TRUE}

    def _forget_doubt(self, guard: Guard, done: dict[Guard, Guard]) -> Guard:
        if guard > TRUE and guard not in done:
            atom, low, high = self._nodes[guard]
            low, high = self._forget_doubt(low, done), self._forget_doubt(high, done)
            doubtful = self._atoms[atom].is_doubtful
            done[guard] = self.either(low, high) if doubtful else self._node(atom, low, high)
        return done.get(guard, guard)

    def _plainest_path(
        self, guard: Guard, done: dict[Guard, tuple[float, list[tuple[int, bool]]]]
    ) -> tuple[float, list[tuple[int, bool]]]:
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
        return node
