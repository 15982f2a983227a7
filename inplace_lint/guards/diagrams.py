"""Binary decision diagrams over numbered atoms. Every operation is exact, or runs out of fuel.

A guard is an int: twice the index of a node, plus one if it is negated. Equal conditions are equal
ints. A set of atoms is an int with a bit for each.
"""

from collections.abc import Iterator

Guard = int
FALSE: Guard = 0
TRUE: Guard = 1

PAIR = 1_000_000_007  # odd, so that both halves reach the low bits that a dict hashes on


class OutOfFuelError(Exception):
    pass


def members(atoms: int) -> Iterator[int]:
    """Oldest first."""
    while atoms:
        lowest = atoms & -atoms
        yield lowest.bit_length() - 1
        atoms ^= lowest


class Diagrams:
    def __init__(self) -> None:
        # The newest atom is on top, so that narrowing a path costs one node.
        self.nodes: list[tuple[int, Guard, Guard]] = [(-1, FALSE, FALSE)]
        self.supports = [0, 0]  # for each guard, the atoms that it depends on
        self.fuel = 0
        # A pair of guards is packed into one int, which the garbage collector need not visit.
        self.conjunctions: dict[int, Guard] = {}
        self._restrictions: dict[int, Guard] = {}
        self._unique: dict[tuple[int, Guard, Guard], Guard] = {}

    def conjoin(self, first: Guard, second: Guard) -> Guard:
        if first > second:
            first, second = second, first
        if first <= TRUE:
            return second if first else FALSE
        if first == second:
            return first
        result = self.conjunctions.get(pair := first * PAIR + second)
        if result is None:
            if first ^ 1 == second:
                return FALSE
            # `spend` and `branches` are written out: this is the hottest loop of the analysis.
            self.fuel -= 1
            if self.fuel < 0:
                raise OutOfFuelError
            atom, low, high = self.nodes[first >> 1]
            other, other_low, other_high = self.nodes[second >> 1]
            if atom < other:
                atom, low, high = other, first, first
            elif first & 1:
                low, high = low ^ 1, high ^ 1
            if atom > other:
                other_low = other_high = second
            elif second & 1:
                other_low, other_high = other_low ^ 1, other_high ^ 1
            low, high = self.conjoin(low, other_low), self.conjoin(high, other_high)
            result = self.conjunctions[pair] = self.node(atom, low, high)
        return result

    def disjoin(self, first: Guard, second: Guard) -> Guard:
        return self.conjoin(first ^ 1, second ^ 1) ^ 1

    def restrict(self, guard: Guard, context: Guard) -> Guard:
        if guard == context:
            return TRUE
        if not self.supports[guard] & self.supports[context]:
            return guard
        result = self._restrictions.get(pair := guard * PAIR + context)
        if result is None:
            self.spend()
            atom, low, high = self.branches(guard)
            other, other_low, other_high = self.branches(context)
            if atom > other:
                other_low = other_high = context
            if atom < other:
                result = self.restrict(guard, self.disjoin(other_low, other_high))
            elif other_low == FALSE:
                result = self.restrict(high, other_high)
            elif other_high == FALSE:
                result = self.restrict(low, other_low)
            else:
                low, high = self.restrict(low, other_low), self.restrict(high, other_high)
                result = self.node(atom, low, high)
            self._restrictions[pair] = result
        return result

    def spend(self) -> None:
        self.fuel -= 1
        if self.fuel < 0:
            raise OutOfFuelError

    def forget(self, guard: Guard, atoms: int, done: dict[Guard, Guard]) -> Guard:
        """Whether the guard holds for some value of these atoms."""
        if self.supports[guard] & atoms and guard not in done:
            self.spend()
            atom, low, high = self.branches(guard)
            low, high = self.forget(low, atoms, done), self.forget(high, atoms, done)
            is_forgotten = atoms >> atom & 1
            done[guard] = self.disjoin(low, high) if is_forgotten else self.node(atom, low, high)
        return done.get(guard, guard)

    def fix(self, guard: Guard, atoms: int, true_atoms: int, done: dict[Guard, Guard]) -> Guard:
        """The guard once these atoms have their values."""
        if self.supports[guard] & atoms and guard not in done:
            self.spend()
            atom, low, high = self.branches(guard)
            if atoms >> atom & 1:
                chosen = high if true_atoms >> atom & 1 else low
                done[guard] = self.fix(chosen, atoms, true_atoms, done)
            else:
                low, high = (self.fix(each, atoms, true_atoms, done) for each in (low, high))
                done[guard] = self.node(atom, low, high)
        return done.get(guard, guard)

    def literal(self, atom: int, value: bool = True) -> Guard:
        return self.node(atom, FALSE, TRUE) ^ (not value)

    def branches(self, guard: Guard) -> tuple[int, Guard, Guard]:
        atom, low, high = self.nodes[guard >> 1]
        return atom, low ^ (guard & 1), high ^ (guard & 1)

    def node(self, atom: int, low: Guard, high: Guard) -> Guard:
        if low == high:
            return low
        is_negated = low & 1  # a stored node's low branch never is, so each has one form
        key = (atom, low ^ is_negated, high ^ is_negated)
        node = self._unique.get(key)
        if node is None:
            node = self._unique[key] = len(self.supports)
            self.nodes.append(key)
            support = self.supports[low] | self.supports[high] | 1 << atom
            self.supports += (support, support)
        return node | is_negated
