"""The state of one abstract run, and the handling of values that depend on conditions.

Both sides of a branch run on the same state, each under its guard, so nothing is forked.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import budgets
from ..give_ups import Reason
from ..guards import FALSE, TRUE, Guard, Guards
from ..moments import CallChain, Iteration, Moment
from ..project.modules import Project, SourceModule
from ..syntax.nodes import Node, Site, Unmodelled
from .bindings import Bindings
from .configs import Configs
from .seeking import Sought
from .state import Answers, Effort, Loops, Packages
from .values import (
    CONSTANT_TYPES,
    MISSING,
    Choice,
    Counter,
    Function,
    Items,
    LibraryValue,
    Offset,
    Sort,
    Table,
    Unknown,
    Value,
    is_number,
    options_of,
)

if TYPE_CHECKING:
    from .protocol import Evaluator, Library
    from .scopes import ModuleScope, Scope

_STEPS_BETWEEN_CHECKS = 32


class BudgetError(Exception):
    """The analysis of one entry point has used all the steps that it may."""


@dataclass(slots=True, eq=False)
class Frame:
    scope: "Scope"
    function: Function | None = None
    receiver: Value = None
    caller: "Frame | None" = None
    results: list[tuple[Guard, Value]] = field(default_factory=list)
    returned: Guard = FALSE
    broken: Guard = FALSE
    continued: Guard = FALSE
    consumer: Callable[[Value], None] | None = None


@dataclass(slots=True, eq=False)
class Attempt:
    """The body of a `try` that has handlers."""

    frame: Frame
    guard: Guard
    is_probe: bool  # so short that it is there to see whether a lookup fails
    caught: Guard = FALSE
    is_deep: bool = False  # it also catches what its callees raise, as `hasattr` does


class Machine:
    library: "Library"
    evaluator: "Evaluator"
    frame: Frame

    def __init__(self, project: Project, script: SourceModule, logs_bindings: bool) -> None:
        self.project = project
        self.script = script
        self.guards = Guards(lambda: self.give_up(Reason.CONDITIONS))
        self.guard: Guard = TRUE
        self.raised: Guard = FALSE  # paths that raised and have not yet met the rest again
        self.attempt: Attempt | None = None
        self.node: Node = Unmodelled(Site(script.units[0], 0))
        self.calls: CallChain | None = None
        self.iteration: Iteration | None = None
        self.active: list[Function] = []
        self.time = 0
        self.effects = 0  # counts what the library does that bears on autograd
        self.loops = Loops()
        self.answers = Answers()
        self.effort = Effort()
        self.packages = Packages()
        self.configs = Configs()
        self.sought: Sought | None = None  # set if it is run as the caller of some code
        self.bindings = Bindings() if logs_bindings else None
        self.modules: dict[Path, ModuleScope] = {}
        self.externals: dict[str, Value] = {}
        self.plain_writes: dict[Site, bool] = {}  # whether each has only met lists and numbers
        self.functions_run: set[Site] = set()

    def now(self) -> Moment:
        self.time += 1
        return Moment(self.time, self.node, self.calls, self.iteration)

    def spend(self, steps: int = 1) -> None:
        effort = self.effort
        effort.steps += steps
        if effort.steps >= effort.checked_until:
            if self.spent > effort.limit or self.project.is_overdue():
                raise BudgetError
            effort.checked_until = effort.steps + _STEPS_BETWEEN_CHECKS

    def give_up(self, reason: Reason, detail: str = "") -> None:
        """Record that something here is not followed. `detail` names it, if the place does not."""
        self.effort.give_ups.setdefault((reason, self.node.at, detail), self.node)

    def note_write(self, target: Value) -> None:
        """The current statement assigns to an item of this, or by an operator."""
        is_plain = not any(
            isinstance(each, LibraryValue) or (isinstance(each, Unknown) and each.sort is Sort.ANY)
            for _, each in options_of(target)
        )
        self.plain_writes[self.node.at] = is_plain and self.plain_writes.get(self.node.at, True)

    def repeat_loop(self, started: int) -> None:
        self.loops.carrying.add(started)

    @property
    def spent(self) -> int:
        return self.effort.steps + self.guards.work // 8

    @property
    def package(self) -> str:
        """The installed package whose code is running, or "" for the project's."""
        return self.frame.scope.module.package

    def either_way(self, if_true: str = "", if_false: str = "") -> Guard:
        """The answer to a new test. A package's tests are no options that its user could set."""
        if self.package:
            return self.guards.doubtful(f"a test inside `{self.package}`")
        return self.guards.free(if_true, if_false)

    def new_list(self, items: list[Value], kind: str = "list", like: Items | None = None) -> Items:
        return Items(items, kind, self.guard, self.time, like.length if like else None)

    def new_tuple(self, *items: Value) -> Items:
        return Items(list(items), "tuple", self.guard, self.time)

    def new_table(self, entries: dict[Any, Value]) -> Table:
        return Table(entries, self.guard)

    def boolean(self, guard: Guard) -> Value:
        if guard <= TRUE:
            return guard == TRUE
        return Choice([(guard, True), (self.guards.negate(guard), False)])

    def flag(self, name: str, default: Value, other: Value) -> Choice:
        """An option that nobody visible passes, to be tried both ways."""
        if isinstance(other, bool):
            words = f"`{name}={other}`"
        else:
            words = f"`{name}` is given" if default is None else f"`{name}` is not {default!r}"
        changed = self.guards.free(words, f"`{name}={default!r}` (the default)", default=False)
        return Choice([(self.guards.negate(changed), default), (changed, other)], default)

    def merge(self, options: list[tuple[Guard, Value]]) -> Value:
        """The value that is each of these under its guard."""
        if len(options) == 1:
            return options[0][1]
        both, either = self.guards.both, self.guards.either
        self.effort.steps += len(options)
        merged: dict[object, tuple[Guard, Value]] = {}
        for outer, value in options:
            for inner, option in value.options if type(value) is Choice else ((TRUE, value),):
                if guard := both(outer, inner):
                    key = (type(option), option) if type(option) in CONSTANT_TYPES else id(option)
                    known = merged.get(key)
                    merged[key] = (either(known[0], guard) if known else guard), option
        kept = self._blend(list(merged.values()))
        if len(kept) <= 1:
            return kept[0][1] if kept else Unknown()
        if len(kept) > budgets.OPTIONS:
            kept = self._thinned(kept)
        return Choice(kept)

    def _thinned(self, options: list[tuple[Guard, Value]]) -> list[tuple[Guard, Value]]:
        """Keeps what the value is by default, then the latest options. The rest become one."""
        self.give_up(Reason.OPTIONS)
        ranked = sorted(options, key=lambda each: not self.guards.is_plain_default(each[0]))
        dropped = ranked[budgets.OPTIONS - 1 :]
        rest = reduce(self.guards.either, [guard for guard, _ in dropped])
        kept = {id(each) for each in ranked[: budgets.OPTIONS - 1]}
        blurred = self.library.blur(Choice(dropped), rest)
        return [*[each for each in options if id(each) in kept], (rest, blurred)]

    def _blend(self, options: list[tuple[Guard, Value]]) -> list[tuple[Guard, Value]]:
        """Unknown values about which nothing has been learnt need not be told apart."""
        blank = [each for each in options if _is_blank(each[1])]
        unknowns = [value for _, value in blank if isinstance(value, Unknown)]
        if len(blank) < 2 or not unknowns:
            return options
        sorts = {Sort.NUMBER if is_number(v) else getattr(v, "sort", Sort.ANY) for _, v in blank}
        blend = Unknown(unknowns[0].name, sorts.pop() if len(sorts) == 1 else Sort.ANY)
        blend.is_given = len(unknowns) < len(blank) or any(each.is_given for each in unknowns)
        blend.is_untracked = any(each.is_untracked or _is_counted(each) for each in unknowns)
        if len(blank) == len(options):
            return [(TRUE, blend)]
        guard = FALSE
        for each, _ in blank:
            guard = self.guards.either(guard, each)
        return [*[each for each in options if not _is_blank(each[1])], (guard, blend)]

    def narrow(self, value: Value) -> Value:
        """Without the options that cannot hold here."""
        if type(value) is not Choice or self.guard == TRUE:
            return value
        are_compatible, guard = self.guards.are_compatible, self.guard
        kept = [option for option in value.options if are_compatible(guard, option[0])]
        if len(kept) == len(value.options):
            return value
        return kept[0][1] if len(kept) == 1 else Choice(kept) if kept else Unknown()

    def presence(self, value: Value) -> tuple[Guard, Value]:
        """When a value is not `MISSING`, and what it is then."""
        value = self.narrow(value)
        if type(value) is Choice:
            for guard, option in value.options:
                if option is MISSING:
                    kept = [each for each in value.options if each[1] is not MISSING]
                    return self.guards.negate(guard), kept[0][1] if len(kept) == 1 else Choice(kept)
        return (FALSE if value is MISSING else TRUE), value

    def otherwise(self, value: Value, fallback: Callable[[], Value]) -> Value:
        """The value, or the fallback where it is missing."""
        present, value = self.presence(value)
        if present <= TRUE:
            return value if present else fallback()
        absent = self.guards.negate(present)
        return self.merge([(present, value), (absent, self.under(absent, fallback))])

    def any_of(self, picks: list[Value]) -> Value:
        """Whichever the program's user names. `MISSING` if there are none, or too many to try."""
        picks = list({id(each): each for each in picks}.values())
        if not picks or len(picks) > budgets.OPTIONS:
            return MISSING
        return reduce(lambda rest, each: self.select(self.guards.free(), each, rest), picks)

    def only_if(self, guard: Guard, value: Value) -> Value:
        return self.select(guard, value, MISSING)

    def select(self, guard: Guard, then: Value, otherwise: Value) -> Value:
        if guard <= TRUE:
            return then if guard else otherwise
        return self.merge([(guard, then), (self.guards.negate(guard), otherwise)])

    def updated(self, old: Value, new: Value, exists_when: Guard) -> Value:
        """What a slot holds after an assignment here, given when its object exists."""
        if self.guard == exists_when or self.guard == TRUE:
            return new
        return self.select(self.guards.within(self.guard, exists_when), new, old)

    def rule_out(self) -> None:
        """No run that gets anywhere comes this way."""
        if self.package and not self.guards.without(self.packages.entered_under, self.guard):
            self.give_up(Reason.PACKAGE_CODE)  # likelier our misreading than a call that must fail
        else:
            self.guards.assume(FALSE, self.guard)

    def fail_lookup(self) -> bool:
        """A key or an attribute is not there. Gives whether a `try` was waiting for that."""
        attempt = self.attempt
        if not (attempt and attempt.is_probe and (attempt.is_deep or attempt.frame is self.frame)):
            return False
        attempt.caught = self.guards.either(attempt.caught, self.guard)
        return True

    def probe(self, run: Callable[[], Value]) -> Value:
        """What something gives, which is `MISSING` where it raises."""
        outer, guard = self.attempt, self.guard
        self.attempt = attempt = Attempt(self.frame, guard, is_probe=True, is_deep=True)
        value = run()
        self.attempt, self.guard = outer, guard
        return self.select(self.guards.within(attempt.caught, guard), MISSING, value)

    def leave(self, result: Value) -> None:
        """Return from the current function."""
        frame = self.frame
        frame.results.append((self.guard, result))
        frame.returned = self.guards.either(frame.returned, self.guard)
        frame.scope.exists_when = self.guards.without(frame.scope.exists_when, self.guard)
        self.guard = FALSE

    def under(self, guard: Guard, run: Callable[[], Value]) -> Value:
        outer = self.guard
        self.guard = self.guards.both(outer, guard)
        result = run() if self.guard else MISSING
        self.guard = outer
        return result

    def each(self, value: Value, run: Callable[[Value], Value]) -> Value:
        """Apply to every option of a value, under its guard."""
        if type(value) is not Choice:
            return run(value)
        outer, node, results = self.guard, self.node, []
        for guard, option in value.options:
            self.guard, self.node = self.guards.both(outer, guard), node
            if self.guard and option is not MISSING:
                self.effort.steps += 1
                results.append((guard, run(option)))
        self.guard = outer
        return self.merge(results)

    def any_option(self, value: Value, test: Callable[[Value], Guard]) -> Guard:
        if type(value) is not Choice:
            return test(value)
        holds = FALSE
        self.effort.steps += len(value.options)
        for guard, option in value.options:
            if option is not MISSING:
                holds = self.guards.either(holds, self.guards.both(guard, test(option)))
        return holds


def _is_counted(value: Unknown) -> bool:
    return type(value) is Offset and type(value.base) is Counter


def _is_blank(value: Value) -> bool:
    if not isinstance(value, Unknown):
        return type(value) in (int, float) and value != 0
    if value.model or value.path or value.attributes or type(value) is Counter:
        return False
    if value.sort is not Sort.ANY:
        return True
    # A part takes after its whole, and a named one may be a network or an optimizer.
    whole = value.parent
    while isinstance(whole, Unknown) and whole.model is None:
        whole = whole.parent
    return not (isinstance(whole, Unknown) or value.is_attribute or value.is_keyed)
