"""What one run knows of the program's config files."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..syntax.nodes import Site
from .values import Unknown

Question = tuple[Site, ...]  # a call that loads a config of its user's choice, and its callers


class Pick(NamedTuple):
    choice: str  # a path or an override, or "" for what the program loads by default
    condition: str


Suspects = Callable[[str], bool]  # whether a config that names this is worth a run before others
Lister = Callable[[Suspects], list[Pick]]


@dataclass(slots=True)
class Configs:
    picks: dict[Question, Pick] = field(default_factory=dict)  # this run's answers
    questions: dict[Question, Lister] = field(default_factory=dict)
    read: dict[Path, str] = field(default_factory=dict)  # with their text, in order
    defaults: dict[str, str] = field(default_factory=dict)  # of the command line's options
    keys: set[str] = field(default_factory=set)  # that the program declares for its configs
    optional: dict[str, Unknown] = field(default_factory=dict)  # the options with no default
    left_out: frozenset[str] = frozenset()  # those of them that this run takes as not given
    is_partial: bool = False  # the project has more configs than were compared
    is_blind: bool = False  # it went on without a config, for want of an answer

    def trials(self, is_suspect: Suspects) -> list[dict[Question, Pick]]:
        """The first answer to every question, and then each other answer in turn."""
        listed = ((question, ask(is_suspect)) for question, ask in self.questions.items())
        answers = {question: picks for question, picks in listed if picks}
        usual = {question: picks[0] for question, picks in answers.items()}
        others = [{**usual, key: pick} for key, picks in answers.items() for pick in picks[1:]]
        return [usual, *others] if any(pick.choice for pick in usual.values()) else others

    @property
    def overrides(self) -> frozenset[str]:
        """The options that the program does without. Most only override a setting."""
        options = self.optional.items()
        return frozenset(name for name, each in options if None in (each.equalities or ()))

    @property
    def conditions(self) -> list[str]:
        used = (pick for question, pick in self.picks.items() if question in self.questions)
        return list(dict.fromkeys(pick.condition for pick in used if pick.condition))
