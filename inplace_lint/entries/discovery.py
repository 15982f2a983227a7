"""Picks a file's entry points from the index, so that most of a file need never be lowered."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum

from ..index.facts import Facts
from ..index.reading import facts
from ..project.modules import SourceModule
from ..syntax import limits
from ..syntax.units import Kind, Unit
from . import traits


class Start(Enum):
    SCRIPT = "the top level and the main guard"
    TRAINING = "a function or method that reaches a backward"
    MODULE = "a module, whose forward is taken to be trained"
    FORWARD = "a function or method that computes with tensors, and is taken to be trained"


@dataclass(frozen=True, slots=True)
class Entry:
    start: Start
    unit: Unit | None = None  # that it stands in
    owner: Unit | None = None  # the top-level class, of which `unit` is a member
    path: tuple[Facts, ...] = ()  # the definitions around it, and then its own

    @property
    def name(self) -> str:
        return f"`{'.'.join(each.name for each in self.path)}`" if self.path else "the script"

    @property
    def is_method(self) -> bool:
        return [each.kind for each in self.path[-2:]] == [Kind.CLASS, Kind.FUNCTION]

    @property
    def is_nested(self) -> bool:
        """Whether it is only a part of its unit, as a class under an `if` is."""
        return self.unit is not None and self.path[-1] is not facts(self.unit)


@dataclass(frozen=True, slots=True, eq=False)
class _Found:
    """A function or a class, wherever it stands."""

    unit: Unit
    owner: Unit | None
    path: tuple[Facts, ...]

    @property
    def facts(self) -> Facts:
        return self.path[-1]

    @property
    def spelling(self) -> str:
        """How its callers' name for it ends. A pasted method has no class."""
        is_method = self.entry(Start.FORWARD).is_method or self.facts.parameters[:1] == ("self",)
        return "." * is_method + self.facts.name

    def entry(self, start: Start) -> Entry:
        return Entry(start, self.unit, self.owner, self.path)


def entries(module: SourceModule) -> Iterator[Entry]:
    """Callers come before what they call, which can then be skipped."""
    work = [each for each in module.units if each.kind in (Kind.ASSIGNMENT, Kind.OTHER)]
    if len(work) > limits.MAX_STATEMENTS:
        raise limits.too_many_statements(work[limits.MAX_STATEMENTS].line)
    defined = list(_definitions(module))
    functions = [each for each in defined if each.facts.kind is Kind.FUNCTION]
    callers = _Callers(functions)
    training = callers.closure(each for each in functions if traits.mentions_training(each.facts))
    training = [each for each in training if not _is_called_for_it(each.facts.name)]
    if _is_script(module, {each.facts.name for each in training}):
        yield Entry(Start.SCRIPT)
    yield from (each.entry(Start.TRAINING) for each in callers.outermost_first(training))
    for each in reversed(defined):
        if each.facts.kind is Kind.CLASS and set(each.facts.bases) - {"object"}:
            yield each.entry(Start.MODULE)
    yield from (each.entry(Start.FORWARD) for each in _computing(functions, callers))


def may_backpropagate(entry: Entry) -> bool:
    if entry.start is Start.MODULE:
        own = entry.path[-1]
        return traits.may_have_a_loop(own) and traits.defines_step(own)
    return entry.start is not Start.FORWARD


def _definitions(module: SourceModule) -> Iterator[_Found]:
    for top in module.units:
        if top.members is not None:
            yield _Found(top, None, (facts(top),))
            for member in top.members:
                yield from _within(member, top, (facts(top),), facts(member))
        else:
            yield from _within(top, None, (), facts(top))


def _within(
    unit: Unit, owner: Unit | None, path: tuple[Facts, ...], own: Facts
) -> Iterator[_Found]:
    if own.name:
        path = (*path, own)
        yield _Found(unit, owner, path)
    for each in own.inner:
        yield from _within(unit, owner, path, each)


class _Callers:
    """Which functions of one file use which, going by name."""

    def __init__(self, functions: list[_Found]) -> None:
        self._users: dict[str, list[_Found]] = {each.spelling: [] for each in functions}
        self._users.pop(".__init__", None)
        for each in functions:
            called = (name[max(name.rfind("."), 0) :] for name in each.facts.calls)
            for name in self._users.keys() & {*called, *each.facts.names}:
                self._users[name].append(each)

    def of(self, function: _Found) -> Iterator[_Found]:
        return (each for each in self._users.get(function.spelling, ()) if each is not function)

    def closure(self, functions: Iterable[_Found]) -> list[_Found]:
        """These, and all that may call them."""
        found = list(functions)
        known, names = set(found), set()
        for function in found:
            if function.spelling not in names:
                names.add(function.spelling)
                found += (new := [each for each in self.of(function) if each not in known])
                known.update(new)
        return found

    def outermost_first(self, functions: list[_Found]) -> list[_Found]:
        among = set(functions)
        return sorted(functions, key=lambda each: not among.isdisjoint(self.of(each)))


def _is_called_for_it(name: str) -> bool:
    """By Python, or by a framework's loop."""
    return name in ("__init__", "configure_optimizers", "training_step")


def _computing(functions: list[_Found], callers: _Callers) -> list[_Found]:
    """Those whose results may be backpropagated, or that may write a leaf."""
    found: dict[_Found, None] = {}
    for each in functions:
        own, entry = each.facts, each.entry(Start.FORWARD)
        is_special = own.name.startswith("__") and own.name != "__call__"
        if not entry.is_method and traits.makes_leaf(own) and traits.writes(own):
            # A caller may switch grad off, or pass tensors that need none.
            around = callers.closure([each])
            outermost = [user for user in around if not any(callers.of(user))]
            found.update(dict.fromkeys(outermost or [each]))
        elif own.returns and not is_special and traits.computes_with_tensors(own):
            found[each] = None
    return callers.outermost_first([each for each in found if each.facts.name != "__init__"])


def _is_script(module: SourceModule, training: set[str]) -> bool:
    """Whether its top level does more than define things."""
    for unit in module.units:
        found = facts(unit)
        if unit.kind is Kind.SCRIPT:
            return True
        if unit.kind is Kind.OTHER and (found.calls or found.writes):
            return True
        if unit.kind is Kind.ASSIGNMENT and (
            found.writes
            or traits.mentions_training(found)
            or not training.isdisjoint(found.called_names())
        ):
            return True
    return False
