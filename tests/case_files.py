"""Loads the labelled programs in `cases/`; its README gives the format."""

import re
from dataclasses import dataclass
from pathlib import Path

import tomli

CASES_FOLDER = Path(__file__).with_name("cases")
_BLAME_MARK = re.compile(r"\s*# blame\b.*")

Line = tuple[Path, int]


@dataclass(frozen=True)
class Case:
    name: str
    family: str
    why: str
    source: str
    code: str | None = None
    error: str | None = None
    fixed_in_torch: str | None = None

    @property
    def bug(self) -> Path:
        return CASES_FOLDER / self.name / "bug"

    @property
    def ok(self) -> Path:
        return CASES_FOLDER / self.name / "ok"

    @property
    def needs_old_torch(self) -> bool:
        return self.fixed_in_torch is not None


CASES = [
    Case(label.parent.name, **tomli.loads(label.read_text(encoding="utf-8")))
    for label in sorted(CASES_FOLDER.glob("*/case.toml"))
]
BUGGY_CASES = [case for case in CASES if case.bug.is_dir()]


def copy_unmarked(program: Path, target: Path) -> set[Line]:
    """Copy a program without its `# blame` marks, and return the copy's lines that had one."""
    blamed = set()
    for original in program.rglob("*.py"):
        copy = target / original.relative_to(program)
        copy.parent.mkdir(parents=True, exist_ok=True)
        lines = original.read_text(encoding="utf-8").splitlines()
        blamed |= {(copy, n) for n, line in enumerate(lines, 1) if _BLAME_MARK.search(line)}
        copy.write_text("".join(_BLAME_MARK.sub("", line) + "\n" for line in lines), "utf-8")
    return blamed


def points_at(place: Line, message: str, blamed: set[Line]) -> bool:
    """Whether a report stands on a blamed line, or names one in another file."""
    return place in blamed or any(
        path != place[0] and re.search(rf"\b{re.escape(path.name)}:{line}\b", message)
        for path, line in blamed
    )
