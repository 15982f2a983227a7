"""Checks many files: from the cache where it can, and in worker processes where that pays."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path

from ..findings import could_not_analyse
from ..project.cache import Cache
from ..project.settings import Job
from .diagnostics import Diagnostic, Location, Outcome

# Less source than this is checked sooner than a worker starts and imports the analysis.
_BYTES_WORTH_A_WORKER = 150_000
_SECONDS_BEFORE_PROGRESS = 1.0

Results = Iterator[tuple[Job, Outcome]]


def check_all(
    jobs: Sequence[Job],
    cache_folder: Path | None = None,
    processes: int | None = 1,
    show_progress: bool = False,
) -> dict[Path, Outcome]:
    """In the order of `jobs`. With `processes` None, the amount of source decides."""
    cache = Cache(cache_folder, Outcome) if cache_folder else None
    outcomes = {job: known for job in jobs if cache and (known := cache.load(job))}
    if pending := [job for job in jobs if job not in outcomes]:
        results = _analyse(pending, cache_folder, processes)
        outcomes.update(_with_progress(results, len(pending)) if show_progress else results)
    return {job.path: outcomes[job] for job in jobs}


def _analyse(jobs: list[Job], cache_folder: Path | None, processes: int | None) -> Results:
    sizes = {job: _size(job.path) for job in jobs}
    if processes is None:
        processes = min(_usable_cores(), sum(sizes.values()) // _BYTES_WORTH_A_WORKER)
    if min(processes, len(jobs)) <= 1:
        return zip(jobs, map(_start(cache_folder), jobs), strict=True)
    from .workers import run_in_workers

    batches = _by_folder(sizes, largest=sum(sizes.values()) / (2 * processes))
    batches.sort(key=lambda batch: sum(sizes[job] for job in batch), reverse=True)
    return run_in_workers(partial(_start, cache_folder), batches, processes, _lost)


def _start(cache_folder: Path | None) -> Callable[[Job], Outcome]:
    # Imported here, so that a run that the cache answers never loads the analysis.
    from .checker import Checker

    checker = Checker()
    cache = Cache(cache_folder, Outcome) if cache_folder else None

    def check(job: Job) -> Outcome:
        analysis = checker.check(job)
        outcome = analysis.outcome()
        if cache and analysis.is_complete:
            cache.store(job, outcome, analysis.report.dependencies)
        return outcome

    return check


def _by_folder(sizes: dict[Job, int], largest: float) -> list[list[Job]]:
    """Neighbours share imports, so a folder is split only if it would leave other workers idle."""
    batches: list[list[Job]] = []
    for _, neighbours in groupby(sorted(sizes, key=_folder_of), key=_folder_of):
        filled = largest
        for job in neighbours:
            if filled >= largest:
                batches.append([])
                filled = 0
            batches[-1].append(job)
            filled += sizes[job]
    return batches


def _folder_of(job: Job) -> Path:
    return job.path.parent


def _lost(job: Job, reason: str) -> Outcome:
    finding = could_not_analyse(job.path, reason)
    diagnostic = Diagnostic(finding.code, finding.problem, "", Location(job.path, 1, 1, 1, 1))
    return Outcome((diagnostic,) if finding.code in job.codes else ())


def _size(path: Path) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def _usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _with_progress(results: Results, total: int) -> Iterable[tuple[Job, Outcome]]:
    from tqdm import tqdm

    tqdm.monitor_interval = 0  # its thread would make forking unsafe
    return tqdm(
        results, total=total, unit="file", miniters=1, delay=_SECONDS_BEFORE_PROGRESS, leave=False
    )
