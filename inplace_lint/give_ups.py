"""Why the analysis stops following something."""

from enum import Enum


class Reason(Enum):
    STEPS = "the entry point ran out of steps"
    CALL_DEPTH = "calls nest too deep"
    PASSES = "a loop has too many passes"
    IMPORTED_CODE = "code in another file was too costly to follow"
    MODELS = "only the first and last of a list of models were run"
    MISSING_PACKAGE = "a package is not in the environment"
    UNREADABLE_PACKAGE = "a package's source does not parse"
    PACKAGE_CODE = "a package's code could not be followed"


# These leave out part of the checked program itself. The others only narrow what is followed.
CUT_SHORT = frozenset({Reason.STEPS, Reason.CALL_DEPTH, Reason.PASSES})
