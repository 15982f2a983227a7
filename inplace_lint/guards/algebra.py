"""Makes and combines guards at a bounded cost.

Atoms are of three sorts. A *free* one can go either way, as a flag can: one failing way is a bug.
A *doubtful* one is something that the analysis cannot see: a bug must fail whichever way it is.
A *premise* is taken to hold, and a finding that needs it says so.

A guard that grows too intricate gets a stand-in, which is exact while its flags keep their defaults
and doubtful otherwise. That can lose a report, but never invent one. `witnesses.py` wins some back.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from .. import budgets
from .diagrams import FALSE, PAIR, TRUE, Diagrams, Guard, OutOfFuelError, members


@dataclass(slots=True, eq=False)
class Atom:
    if_true: str = ""  # how a message words it; for a doubt, what could not be seen
    if_false: str = ""
    default: bool | None = None
    is_premise: bool = False
    is_passing: bool = False
    test: tuple[object, bool] | None = None  # the code that asks it, and what `True` answers there
    overruled_by: Guard = FALSE  # where its value makes no difference
    stands_for: int = 0  # it says that these atoms keep their defaults
    definition: Guard | None = None  # the intricate guard for which it is a stand-in
    rests_on: int = 0  # the atoms of that, at any depth


_TOO_INTRICATE = "a condition that has too many parts"


class Guards(Diagrams):
    def __init__(self, on_overflow: Callable[[], None] = lambda: None) -> None:
        super().__init__()
        self.atoms: list[Atom] = []
        self.assumptions: list[tuple[Guard, Guard]] = []
        self.assumed_atoms = 0
        self.doubts = 0
        self.premises = 0
        self.defined = 0  # the stand-ins
        self.flags = 0  # the atoms that have a default, premises among them
        self.true_by_default = 0
        self._on_overflow = on_overflow
        self._results: dict[int, Guard] = {}
        self._stand_ins: dict[Guard, Guard] = {}

    def free(self, if_true: str = "", if_false: str = "", default: bool | None = None) -> Guard:
        return self._add(Atom(if_true, if_false, default))

    def in_time(self) -> Guard:
        """A free atom that goes each way sooner or later, so no condition need mention it."""
        return self._add(Atom(is_passing=True))

    def doubtful(self, unseen: str = "") -> Guard:
        """`unseen` completes "it depends on"."""
        self.doubts |= 1 << len(self.atoms)
        return self._add(Atom(unseen))

    def premise(self, words: str) -> Guard:
        self.premises |= 1 << len(self.atoms)
        return self._add(Atom(words, default=True, is_premise=True))

    def _add(self, atom: Atom) -> Guard:
        number = len(self.atoms)
        if atom.default is not None:
            self.flags |= 1 << number
            self.true_by_default |= atom.default << number
        self.atoms.append(atom)
        return self.literal(number)

    def unless(self, atom: Guard, earlier: Guard) -> Guard:
        """A new atom that cannot hold together with earlier ones, as two values of one option."""
        self.atoms[self.branches(atom)[0]].overruled_by = earlier
        return self.without(atom, earlier)

    def note_test(self, answer: Guard, test: object) -> None:
        """The newest atom in a test's answer is worded as that test, for want of other words."""
        number, low, high = self.branches(answer)
        atom = self.atoms[number]
        if not (atom.test or atom.is_passing) and (low <= TRUE or high <= TRUE):
            atom.test = test, low == FALSE or high == TRUE

    def assume(self, holds: Guard, where: Guard = TRUE) -> None:
        """Record something that is so in every run that gets anywhere."""
        if holds != TRUE and where != FALSE and (holds, where) != (FALSE, TRUE):
            self.assumptions.append((holds, where))
            self.assumed_atoms |= self.supports[holds] | self.supports[where]

    def granted(self, guard: Guard) -> Guard:
        """The guard, given that the premises hold."""
        self.fuel = len(self.supports)  # enough to visit every guard
        return self.fix(guard, self.premises, self.premises, {})

    def is_plain_default(self, guard: Guard) -> bool:
        """Whether it can hold while every flag keeps its default, and has room for more atoms."""
        if self.supports[guard].bit_count() > budgets.ATOMS - budgets.ATOMS_IN_TEST // 2:
            return False
        self.fuel = budgets.CONJUNCTION_NODES
        try:
            return self.fix(guard, self.flags, self.true_by_default, {}) != FALSE
        except OutOfFuelError:
            return True

    def both(self, first: Guard, second: Guard) -> Guard:
        if first > second:
            first, second = second, first
        if first <= TRUE:
            return second if first else FALSE
        if first == second:
            return first
        result = self._results.get(pair := first * PAIR + second)
        if result is None:
            result = self._results[pair] = self._conjoin_cheaply(first, second)
        return result

    def _conjoin_cheaply(self, first: Guard, second: Guard) -> Guard:
        supports = self.supports
        if first ^ 1 == second:
            return FALSE
        if (supports[first] | supports[second]).bit_count() <= budgets.ATOMS:
            self.fuel = budgets.CONJUNCTION_NODES
            try:
                return self.conjoin(first, second)
            except OutOfFuelError:
                pass
        if supports[first].bit_count() < supports[second].bit_count():
            first, second = second, first
        return self.both(self._stand_in(first), second)

    def are_compatible(self, first: Guard, second: Guard) -> bool:
        """Mostly without building their conjunction."""
        if self.supports[first] & self.supports[second]:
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
        self.fuel = budgets.CONJUNCTION_NODES
        try:
            return self.restrict(guard, context)
        except OutOfFuelError:
            return guard

    def simple(self, test: Guard) -> Guard:
        """The test, or a stand-in if it is too intricate to branch on."""
        if self.supports[test].bit_count() <= budgets.ATOMS_IN_TEST:
            return test
        if test not in self._stand_ins and self._is_decided_by_data(test):
            self._replace(test, self._define(self.free(), test))
        return self._stand_in(test)

    def _is_decided_by_data(self, test: Guard) -> bool:
        """Whether unknown data can turn it either way, whatever the flags and doubts."""
        data = ~(self.doubts | self.flags)
        self.fuel = 4 * budgets.CONJUNCTION_NODES
        with suppress(OutOfFuelError):
            return all(self.forget(way, data, {}) == TRUE for way in (test, self.negate(test)))
        return False

    def _stand_in(self, guard: Guard) -> Guard:
        if guard not in self._stand_ins:
            self._on_overflow()
            doubt = self._define(self.doubtful(_TOO_INTRICATE), guard)
            self._replace(guard, self._exact_by_default(guard, doubt))
        return self._stand_ins[guard]

    def _define(self, newest: Guard, definition: Guard) -> Guard:
        atom = self.atoms[-1]
        atom.definition, atom.rests_on = definition, self.beneath(self.supports[definition])
        self.defined |= self.supports[newest]
        return newest

    def beneath(self, atoms: int) -> int:
        """These, and those that the stand-ins among them rest on."""
        for number in members(atoms & self.defined):
            atoms |= self.atoms[number].rests_on
        return atoms

    def _exact_by_default(self, guard: Guard, otherwise: Guard) -> Guard:
        flags = self.supports[guard] & self.flags
        self.fuel = 4 * budgets.CONJUNCTION_NODES
        try:
            usual = self.fix(guard, flags, self.true_by_default, {})
        except OutOfFuelError:
            return otherwise
        size = self.supports[usual].bit_count() + 2
        if size > budgets.ATOMS_IN_TEST or size >= self.supports[guard].bit_count():
            return otherwise
        for each in members(flags):
            flags |= self.atoms[each].stands_for
        self._add(Atom(default=True, stands_for=flags))
        return self.node(len(self.atoms) - 1, otherwise, usual)

    def _replace(self, guard: Guard, stand_in: Guard) -> None:
        self._stand_ins[guard] = stand_in
        self._stand_ins[self.negate(guard)] = self.negate(stand_in)

    @property
    def work(self) -> int:
        # Each node keeps a bit for every atom before it.
        return len(self.conjunctions) + len(self.nodes) * len(self.atoms) // 512
