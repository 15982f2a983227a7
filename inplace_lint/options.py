"""The settings that change what the analysis reports."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Options:
    audit: bool = False  # also give the IPL9 findings
    torch_version: tuple[int, ...] | None = None  # else the project's declared lower bound
