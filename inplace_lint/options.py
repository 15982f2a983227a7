"""The settings that change what the analysis reports."""

from dataclasses import dataclass
from enum import Enum
from pathlib import Path


class Statistics(Enum):
    """How much a report says besides its findings. Positions cost as much as parsing does."""

    NONE = "none"
    COUNTS = "counts"  # of safe and undecided writes; a give-up stands at its definition
    PLACES = "places"  # and a give-up stands where it happened


@dataclass(frozen=True, slots=True)
class Options:
    audit: bool = False  # also give the IPL9 findings
    torch_version: tuple[int, ...] | None = None  # else the project's declared lower bound
    python: Path | None = None  # the project's environment, or its interpreter; else it is found
    site_packages: bool = True  # whether to follow imports into installed packages
    statistics: Statistics = Statistics.COUNTS
