"""Works out the fixes for a run's files and notebooks, and writes them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..engine import Engine
from ..findings import Finding
from ..fixes import files, fix_sources
from ..project import notebooks
from ..project.noqa import Suppressions
from ..project.settings import Job
from ..syntax.limits import UnreadableError
from .checker import Checker
from .diagnostics import shown_path


@dataclass
class Draft:
    """A file, and the Python that it holds with the fixes made so far."""

    original: files.Original
    notebook: notebooks.Notebook | None
    program: str

    @property
    def text(self) -> str:
        return self.notebook.with_program(self.program) if self.notebook else self.program


@dataclass
class Repair:
    count: int = 0
    problems: list[str] = field(default_factory=list)
    _drafts: dict[Path, Draft] = field(default_factory=dict)

    def plan(self, jobs: Sequence[Job], suspects: Sequence[Job], unsafe: bool) -> None:
        """Cure the findings in `suspects`, in memory, by editing only files among `jobs`."""
        checker, checked = Checker(), {job.path for job in jobs}
        by_engine: dict[Engine, dict[Path, Job]] = {}
        for job in suspects:
            by_engine.setdefault(checker.engine_for(job), {})[job.path] = job
        for engine, group in by_engine.items():
            findings = [each for job in group.values() for each in checker.check(job).findings]
            involved = {path for finding in findings for path in _files_of(finding)}
            self._cure(engine, group, sorted(involved & checked), unsafe)

    def changed(self) -> list[Draft]:
        drafts = (self._drafts[path] for path in sorted(self._drafts))
        return [draft for draft in drafts if draft.text != draft.original.text]

    def write(self) -> int:
        """Returns how many files were written."""
        written = 0
        for draft in self.changed():
            try:
                files.write(draft.original, draft.text)
                written += 1
            except files.ChangedOnDiskError:
                self._give_up(draft.original.path, "it has changed since it was read")
            except (OSError, UnicodeError) as error:
                self._give_up(draft.original.path, error)
        return written

    def _cure(self, engine: Engine, jobs: dict[Path, Job], paths: list[Path], unsafe: bool) -> None:
        texts = {path: draft.program for path in paths if (draft := self.open(path))}
        suppressions = {path: Suppressions(text) for path, text in texts.items()}

        def is_wanted(finding: Finding) -> bool:
            path, line = finding.place.path, finding.place.line
            is_selected = path in jobs and jobs[path].selects(finding)
            return is_selected and not suppressions[path].hides(finding.code, line)

        try:
            fixed = fix_sources(engine, texts, is_wanted, unsafe)
        except Exception as error:  # the findings are still worth printing
            self.problems.append(f"an internal error stopped the fixes: {error!r}")
            return
        self.count += fixed.count
        for path, program in fixed.texts.items():
            self.revise(self._drafts[path], program)

    def revise(self, draft: Draft, program: str) -> None:
        if draft.notebook and not draft.notebook.can_hold(program):
            self._give_up(draft.original.path, "the edit would cross cells or rewrite a magic")
        else:
            draft.program = program

    def open(self, path: Path) -> Draft | None:
        if path not in self._drafts:
            if files.is_installed(path):
                self._give_up(path, "it belongs to an installed package")
                return None
            try:
                original = files.read(path)
                notebook = (
                    notebooks.Notebook(original.text) if notebooks.is_notebook(path) else None
                )
            except (OSError, UnicodeError, UnreadableError) as error:
                self._give_up(path, error)
                return None
            program = notebook.program if notebook else original.text
            self._drafts[path] = Draft(original, notebook, program)
        return self._drafts[path]

    def _give_up(self, path: Path, cause: object) -> None:
        reason = cause.strerror if isinstance(cause, OSError) else cause
        self.problems.append(f"{shown_path(path)} was not fixed: {reason}")


def _files_of(finding: Finding) -> Iterator[Path]:
    """Those that a fix may edit. The fixer lints each again, so it is given no others."""
    if evidence := finding.evidence:
        places = (evidence.culprit, evidence.save, evidence.freed_by, *evidence.saved)
        yield from (each.path for each in (finding.place, *places, *evidence.culprit_calls) if each)
