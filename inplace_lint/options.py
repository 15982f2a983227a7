"""The settings that change what the analysis reports."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Options:
    audit: bool = False  # also give the IPL9 findings
    torch_version: tuple[int, ...] | None = None  # else the project's declared lower bound
    python: Path | None = None  # the project's environment, or its interpreter; else it is found
    site_packages: bool = True  # whether to follow imports into installed packages
