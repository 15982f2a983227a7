"""Weighs each suspect against all that the log says."""

from collections.abc import Iterator
from functools import cached_property

from ..findings import Use
from ..models.unseen import naming
from ..rules.errors import Error
from . import forbidden_writes, operations
from .code import Code, File, Scope, last_name
from .frames import Stop
from .log import Failure
from .overwrites import Overwritten
from .suspects import Clue, Standing, Suspect

FINDING = 8
_BY_STANDING = {
    Standing.CERTAIN: Clue(FINDING, "`check` finds that it fails"),
    Standing.CONDITIONAL: Clue(FINDING - 1, "`check` finds that it can fail"),
    Standing.UNDECIDED: Clue(0),
    Standing.NOT_RUN: Clue(0),
    Standing.SAFE: Clue(-1.5),  # the analysis may have missed how it is used
}


class Ranker:
    def __init__(
        self, code: Code, failure: Failure, stops: list[Stop], forward_stops: list[Stop]
    ) -> None:
        self._code = code
        self._failure = failure
        self._stops = stops
        self._forward_stops = forward_stops
        self._overwritten = Overwritten(code, failure)

    def clues(self, suspect: Suspect) -> list[Clue]:
        error = self._failure.error
        found = [_BY_STANDING[suspect.standing], *suspect.hints, *self._reach(suspect)]
        if self._stops:
            by_frames = self._at_the_write if error.stops_at_the_write else self._at_the_backward
            found += by_frames(suspect)
        found += self._in_forward_traceback(suspect)
        if error is Error.OVERWRITTEN:
            found += self._overwritten.clues(suspect)
        elif suspect.code == "IPL105":
            found += forbidden_writes.as_leaf(suspect, self._failure, self._code)
        elif suspect.code == "IPL106":
            found += forbidden_writes.as_view(suspect, self._failure, self._code)
        return found

    def _at_the_write(self, suspect: Suspect) -> Iterator[Clue]:
        last = self._stops[-1]
        distances = [last.distance_to(each) for each in (suspect.place, *suspect.called_at)]
        distance = min((each for each in distances if each is not None), default=None)
        if distance == 0:
            yield Clue(24 if last.is_exact else 16, "the traceback ends here")
        elif distance is not None and not last.is_exact:
            text = f"the traceback ends in this function, at line {last.line} of the code that ran"
            yield Clue(6 + _nearness(distance) * 6, text)
        elif suspect.scope in self._below_last_stop:
            yield Clue(3, "the traceback ends in a function that leads here")

    @cached_property
    def _below_last_stop(self) -> set[Scope]:
        return self._called_from([self._stops[-1].scope])

    def _at_the_backward(self, suspect: Suspect) -> Iterator[Clue]:
        if not suspect.fails_at:
            return
        last, text = self._stops[-1], "its backward is the one in the traceback"
        distances = (stop.distance_to(each) for stop in self._stops for each in suspect.fails_at)
        known = [each for each in distances if each is not None]
        own = [last.distance_to(each) for each in suspect.fails_at]
        if 0 in own or (0 in known and not any(own)):
            yield Clue(4, text)
        elif known and not last.is_exact:
            text = "its backward is in a function of the traceback"
            yield Clue(1 + _nearness(min(known)) * 2, text)
        else:
            yield Clue(-3)

    def _in_forward_traceback(self, suspect: Suspect) -> Iterator[Clue]:
        """Its innermost frame is the save."""
        stops = self._forward_stops[::-1]
        made = [Use(e.name, e.place, "output") for e in suspect.origins if e.guesses < 3]
        for depth, stop in enumerate(stops):
            for use in (*suspect.savers, *made):
                distance = stop.distance_to(use.place)
                if distance is not None and distance <= (0 if stop.is_exact else 2):
                    at = self._code.where(use.place)
                    text = f"the forward traceback passes through {at}, as its tensor does"
                    yield Clue(max(7 - depth - distance, 3), text, use)
                    return
        scopes = [each.scope for each in stops]
        if suspect.scope in scopes:
            weight = max(4 - scopes.index(suspect.scope) / 2, 2)
            yield Clue(weight, "the forward traceback passes through this function")
        elif suspect.scope.owner and any(each.owner is suspect.scope.owner for each in scopes):
            yield Clue(2, "the forward traceback passes through this class")

    def _reach(self, suspect: Suspect) -> Iterator[Clue]:
        """Whether the program that failed would run it."""
        if self._stops and suspect.scope.file not in self._imported:
            yield Clue(-1.5)
        if suspect.is_forward_write and not (suspect.finding or suspect.account.is_option):
            if suspect.scope.name == "__init__":
                yield Clue(-5)
            elif suspect.scope not in self._in_training:
                yield Clue(-2.5)

    @cached_property
    def _imported(self) -> set[File]:
        stops = self._stops + self._forward_stops
        return self._code.imported_from(each.scope.file for each in stops)

    @cached_property
    def _in_training(self) -> set[Scope]:
        starts = [scope for scope, _ in self._code.calls.get("backward", ())]
        starts += filter(_may_be_called_by_training, self._code.scopes)
        return self._called_from(starts + [each.scope for each in self._forward_stops])

    def _called_from(self, starts: list[Scope]) -> set[Scope]:
        found = set(starts)
        pending = list(found)
        for scope in pending:
            for call in scope.calls:
                new = set(self._code.callees(scope, call)) - found
                found |= new
                pending += new
        return found


def _nearness(lines: int) -> float:
    return 1 / (1 + lines / 5)


def _may_be_called_by_training(scope: Scope) -> bool:
    """A framework or a layer's call may lead there, which no name shows."""
    if scope.name == "forward":
        return True
    is_named = not {"forward", "call", "step"}.isdisjoint(naming.words(scope.name))
    callees = (last_name(each.func) for each in scope.calls)
    return (is_named or naming.is_loss(scope.name)) and any(
        each == "forward" or operations.traits(each) for each in callees
    )
