"""Decides whether a guard makes a bug, once a run is over and all its assumptions are known."""

from contextlib import suppress
from typing import NamedTuple

from .. import budgets
from .algebra import Guards
from .diagrams import FALSE, TRUE, Guard, OutOfFuelError, members
from .witnesses import witness


class Decision(NamedTuple):
    """Its guards hold no doubts. Where neither holds, no run gets anywhere."""

    is_possible: bool
    fails: Guard = FALSE  # where it is a bug, whatever the doubts
    passes: Guard = TRUE  # where it is not known to be one
    is_too_costly: bool = False
    is_one_way: bool = False  # found by a search, which stops at the first


class Decider:
    def __init__(self, guards: Guards) -> None:
        self._guards = guards
        self._decided = {FALSE: Decision(False), TRUE: Decision(True, TRUE, FALSE)}
        self._limit = len(guards.conjunctions) + budgets.TOTAL_VERDICT_NODES
        self._search_steps = budgets.TOTAL_WITNESS_STEPS

    def decide(self, guard: Guard) -> Decision:
        if guard not in self._decided:
            self._decided[guard] = Decision(True, is_too_costly=True)
            if len(self._guards.conjunctions) < self._limit:
                with suppress(OutOfFuelError):
                    self._decided[guard] = self._decide(guard)
            if self._decided[guard].is_possible and not self._decided[guard].fails:
                self._search(guard)
        return self._decided[guard]

    def _search(self, guard: Guard) -> None:
        guards = self._guards
        if guards.supports[guard] & guards.defined & guards.doubts and self._search_steps > 0:
            guards.fuel = budgets.WITNESS_STEPS
            way = witness(guards, guard)
            self._search_steps -= budgets.WITNESS_STEPS - guards.fuel
            if way:
                self._decided[guard] = Decision(True, way, guards.negate(way), is_one_way=True)

    def doubts_in(self, guard: Guard) -> list[str]:
        """What could not be seen, and bears on it. The latest comes first."""
        guards = self._guards
        found = [guards.atoms[each] for each in members(guards.supports[guard] & guards.doubts)]
        return list(dict.fromkeys(atom.if_true for atom in reversed(found) if atom.if_true))

    def _decide(self, guard: Guard) -> Decision:
        guards, doubts = self._guards, self._guards.doubts
        conjoin, forget = guards.conjoin, guards.forget
        if guards.granted(guard) == FALSE:
            return Decision(False)
        guards.fuel = budgets.VERDICT_NODES
        guard = forget(guard ^ 1, doubts & ~guards.assumed_atoms, {}) ^ 1
        if guard == FALSE:
            return Decision(True)
        feasible = self._feasible(guard)
        guards.fuel = budgets.VERDICT_NODES
        possible = conjoin(guard, feasible)
        escapes = forget(conjoin(feasible, guard ^ 1), doubts, {})
        fails = conjoin(forget(possible, doubts, {}), escapes ^ 1)
        if guards.granted(fails) == FALSE:
            return Decision(guards.granted(possible) != FALSE)
        guards.fuel = budgets.VERDICT_NODES
        # That a run gets nowhere without some premise does not make that premise true.
        unfounded = conjoin(
            forget(feasible, doubts | guards.premises, {}), forget(guard, doubts, {}) ^ 1
        )
        # Those that only the assumptions mention are no part of the condition.
        bystanders = ~(guards.supports[guard] | guards.premises)
        fails = forget(fails, bystanders, {})
        passes = forget(guards.disjoin(escapes, unfounded), bystanders, {})
        return Decision(True, fails, conjoin(passes, fails ^ 1))

    def _feasible(self, guard: Guard) -> Guard:
        """The assumptions that bear on a guard. One that contradicts earlier ones is dropped."""
        guards, feasible = self._guards, TRUE
        for holds, where in self._related(guard)[: budgets.ASSUMPTIONS]:
            guards.fuel = budgets.CONJUNCTION_NODES
            with suppress(OutOfFuelError):
                narrower = guards.conjoin(feasible, guards.conjoin(where, holds ^ 1) ^ 1)
                feasible = narrower if guards.granted(narrower) else feasible
        guards.fuel = budgets.VERDICT_NODES
        involved = guards.supports[guard] | guards.supports[feasible]
        for number in members(involved & guards.flags):
            kept = TRUE
            for flag in members(guards.atoms[number].stands_for & involved):
                kept = guards.conjoin(kept, guards.literal(flag, bool(guards.atoms[flag].default)))
            feasible = guards.conjoin(feasible, guards.disjoin(guards.literal(number, False), kept))
        return feasible

    def _related(self, guard: Guard) -> list[tuple[Guard, Guard]]:
        guards = self._guards
        supports, own, related = guards.supports, guards.supports[guard], []
        for number in members(own & guards.flags):
            own |= guards.atoms[number].stands_for
        # Sharing a premise does not relate two guards, since it holds anyway.
        atoms = own & ~guards.premises
        self._limit -= len(guards.assumptions) // 8
        for _ in range(budgets.ASSUMPTION_ROUNDS):
            related = [(h, w) for h, w in guards.assumptions if (supports[h] | supports[w]) & atoms]
            for holds, where in related:
                atoms |= (supports[holds] | supports[where]) & ~guards.premises
        # Those that bring in the fewest other atoms say the most about this guard.
        others = ~(own | guards.premises)
        related.sort(
            key=lambda each: ((supports[each[0]] | supports[each[1]]) & others).bit_count()
        )
        return list(dict.fromkeys(related))
