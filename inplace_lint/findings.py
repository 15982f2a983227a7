"""What checking a file gives. All of it is plain data."""

from dataclasses import dataclass, field
from pathlib import Path

from .edits import Fix
from .evidence import Evidence
from .give_ups import GiveUp
from .places import Place


@dataclass(frozen=True, slots=True)
class Step:
    """One of the places that together make the failure, in the order in which they run."""

    label: str  # "ReLU saves its output here"
    place: Place


@dataclass(frozen=True, slots=True)
class Finding:
    code: str
    problem: str  # what goes wrong
    advice: str  # how to cure it; may be empty
    place: Place  # always in the checked file
    steps: tuple[Step, ...] = ()
    evidence: Evidence | None = None
    condition: str | None = None  # all that it assumes, which `problem` states too; None if certain
    verdict: str | None = None  # of an audit finding: "safe", "undecided" or "hazard"
    reason: str | None = None  # for that verdict
    fix: Fix | None = None  # the best in its own file, which `advice` describes

    @property
    def message(self) -> str:
        return f"{self.problem}; {self.advice}" if self.advice else self.problem


@dataclass(frozen=True, slots=True)
class Use:
    """An op that made or saved a tensor."""

    operation: str
    place: Place
    part: str = ""  # what the tensor is to an op that saves it


@dataclass(frozen=True, slots=True)
class JudgedWrite:
    """A place that may write a tensor, over all the entry points that reached it."""

    place: Place
    kind: str  # a `WriteKind`'s value, or "" if no run saw it write
    verdict: str
    reason: str
    operation: str = ""
    calls: tuple[Place, ...] = ()  # where it writes, then the calls that led there
    made_by: tuple[Use, ...] = ()
    saved_by: tuple[Use, ...] = ()  # those that may still need the old values


@dataclass(frozen=True, slots=True)
class Report:
    findings: tuple[Finding, ...] = ()
    safe_writes: int = 0
    undecided_writes: int = 0
    entry_points: int = 0
    entry_points_cut_short: int = 0
    entry_points_narrowed: int = 0  # they ran to the end, but did not follow everything
    give_ups: tuple[GiveUp, ...] = ()
    writes: tuple[JudgedWrite, ...] = ()  # only for an audit
    # The files and folders that it rests on, each with its `Project.fingerprint_of`.
    dependencies: dict[Path, str] = field(default_factory=dict)


def could_not_analyse(
    path: Path, reason: str, line: int = 1, subject: str = "this file"
) -> Finding:
    problem = " ".join(f"{subject} could not be analysed: {reason}".split())
    return Finding("IPL001", problem, "", Place(path, line, 0, line, 0))
