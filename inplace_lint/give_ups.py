"""Why the analysis stops following something, and where it did."""

from dataclasses import dataclass
from enum import Enum

from .places import Place


class Reason(Enum):
    STEPS = "the entry point ran out of steps"
    CALL_DEPTH = "calls nest too deep"
    PASSES = "a loop has too many passes"
    HAZARDS = "there are too many hazards to decide"
    INTERNAL_ERROR = "the analysis met an internal error"
    IMPORTED_CODE = "code in another file was too costly to follow"
    MODELS = "only the first and last of a list of models were run"
    UNREADABLE_CONFIG = "a config file could not be read"
    CONFIGS = "only some of the project's configs were tried"
    MIDDLE_PASSES = "a loop treats too many of its passes differently"
    MISSING_PACKAGE = "a package is not in the environment"
    UNREADABLE_PACKAGE = "a package's source does not parse"
    PACKAGE_CODE = "a package's code could not be followed"
    CALLERS = "there are too many callers to run"
    RECURSION = "a recursive call was not followed to its end"
    BASE_CLASSES = "a chain of base classes is too long"
    CONDITIONS = "a condition has too many parts"
    OPTIONS = "a value may be too many things"
    ITEMS = "a list is too long to keep whole"
    IMPORTS = "a name passes through too many imports"
    SYNTAX = "a piece of syntax is not modelled"
    OPERATION = "a torch operation is not modelled"


# These leave out part of the checked program itself. The others only narrow what is followed.
CUT_SHORT = frozenset(
    {Reason.STEPS, Reason.CALL_DEPTH, Reason.PASSES, Reason.HAZARDS, Reason.INTERNAL_ERROR}
)


@dataclass(frozen=True, slots=True)
class GiveUp:
    """All the places where one entry point gave up for one reason."""

    reason: Reason
    detail: str  # what was not followed, if the place does not say
    entry_point: str
    place: Place  # the first, which may lie in another file
    places: int
