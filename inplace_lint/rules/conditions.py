"""Words all that a finding assumes, as briefly as that can be said."""

from dataclasses import dataclass
from typing import cast

from ..guards.algebra import Atom
from ..guards.covers import Cover
from ..syntax import nodes
from .quoting import quote

_READABLE_CLAUSES = 4  # in a message; `Finding.condition` has them all
_DEFAULTS = "the options keep their defaults"

_USUAL = " (the default)"

_Way = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Condition:
    """It fails if all the clauses of any one way hold."""

    ways: tuple[_Way, ...] = ((),)
    is_whole: bool = True  # no other way is known

    @property
    def is_certain(self) -> bool:
        return () in self.ways

    @property
    def needs_input(self) -> bool:
        """Whether every way has an argument need grad."""
        return all(any(each.endswith(" needs grad") for each in way) for way in self.ways)

    def either(self, other: "Condition") -> "Condition":
        return _simplified([*self.ways, *other.ways], self.is_whole and other.is_whole)

    def also(self, clause: str) -> "Condition":
        return _simplified([(*way, clause) for way in self.ways], self.is_whole)

    def shortened_by(self, other: "Condition") -> "Condition":
        """With those of another's ways that only leave clauses out of its own."""
        shorter = [way for way in other.ways if any(set(way) < set(own) for own in self.ways)]
        return _simplified([*shorter, *self.ways], self.is_whole)

    @property
    def text(self) -> str | None:
        """What follows "when", or None if it is certain."""
        if self.is_certain:
            return None
        shared = [each for each in self.ways[0] if all(each in way for way in self.ways)]
        rest = [_all_of([each for each in way if each not in shared]) for way in self.ways]
        if len(rest) > 1:
            separator = ", or " if any(" and " in each for each in rest) else " or "
            shared.append("either " * bool(shared) + separator.join(_abridged(rest)))
        return _all_of(shared) + ("" if self.is_whole else ", among other cases")

    @property
    def brief(self) -> str | None:
        """The same, short enough for one line."""
        if len({each for way in self.ways for each in way}) <= _READABLE_CLAUSES:
            return self.text
        plainest = self.ways[0]
        if len(plainest) > _READABLE_CLAUSES:
            # That a value is not some one constant says least.
            kept = sorted(plainest, key=lambda each: " != " in each)[: _READABLE_CLAUSES - 1]
            plainest = (*kept, f"{len(plainest) - len(kept)} more conditions hold")
        return Condition((plainest,), self.is_whole and len(self.ways) == 1).text


def _abridged(ways: list[str]) -> list[str]:
    """Ways that differ in one quoted word say the rest once: the config is `a` or `b`."""
    subject = ways[0].partition("`")[0]
    are_alike = all(each.partition("`")[0] == subject and each.count("`") == 2 for each in ways)
    is_plain = are_alike and all(each.endswith("`") for each in ways)
    return [ways[0], *[each.removeprefix(subject) for each in ways[1:]]] if is_plain else ways


def _all_of(clauses: list[str]) -> str:
    """Several options at their defaults are listed as one clause."""
    usual = [each.removesuffix(_USUAL) for each in clauses if each.endswith(_USUAL)]
    if len(usual) > 1:
        listed = f"{', '.join(usual[:-1])} and {usual[-1]} (the defaults)"
        clauses = [each for each in clauses if not each.endswith(_USUAL)]
        clauses.insert(len(clauses) - any(" or " in each for each in clauses[-1:]), listed)
    return " and ".join(clauses)


def condition_of(cover: Cover) -> Condition:
    return _simplified([_way(each) for each in cover.ways] or [()], cover.is_whole)


def _simplified(ways: list[_Way], is_whole: bool) -> Condition:
    """Without the ways that only add clauses to another."""
    kept: list[_Way] = []
    for way in ways:
        if not any(set(other) < set(way) for other in ways) and set(way) not in map(set, kept):
            kept.append(way)
    return Condition(tuple(kept), is_whole)


def _way(literals: list[tuple[Atom, bool]]) -> _Way:
    said = {_clause(atom, value) for atom, value in literals}
    # Data that is tested in two passes of a loop, and must differ between them, soon does.
    literals = [(a, v) for a, v in literals if _clause(a, not v) not in said - {""}]
    # What the user changes comes first, and what is so unless they do comes last.
    literals.sort(key=lambda each: each[0].default == each[1] and not each[0].is_premise)
    return _without_implied([each for each in dict.fromkeys(_clause(*e) for e in literals) if each])


def _clause(atom: Atom, value: bool) -> str:
    if atom.stands_for:
        return _DEFAULTS if value else ""
    words = atom.if_true if value else atom.if_false
    if words or atom.test is None:
        return words
    test, answer = atom.test
    return f"{quote(cast(nodes.Node, test))} is {'true' if value == answer else 'false'}"


def _without_implied(clauses: list[str]) -> _Way:
    """That a value is given goes without saying beside anything else about it."""
    subjects = [each.replace("`", " ").split()[0] for each in clauses]
    return tuple(
        each
        for each, subject in zip(clauses, subjects, strict=True)
        if not each.endswith(" is given") or subjects.count(subject) == 1
    )
