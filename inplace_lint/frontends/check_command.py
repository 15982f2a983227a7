"""`inplace-lint check`."""

import argparse
import os
import sys
from collections.abc import Collection, Sequence
from dataclasses import replace
from importlib.util import decode_source
from pathlib import Path

from ..excerpts import printable, wants_colour
from ..options import Statistics
from ..project.cache import default_folder
from ..project.discovery import discover
from ..project.selection import NOT_ANALYSED, UNUSED_NOQA
from ..project.settings import Configuration, Job, UsageError
from ..rules.catalogue import RULES
from .arguments import project_overrides
from .batch import check_all
from .diagnostics import Diagnostic, Outcome
from .formats import terminal
from .formats.github import github
from .formats.gitlab import gitlab
from .formats.json_list import json_list
from .formats.sarif import sarif
from .formats.summary import counted, statistics, summary

STDIN = "-"

_FOR_PEOPLE = {"full": terminal.full, "concise": terminal.concise}
_FOR_TOOLS = {"json": json_list, "github": github, "gitlab": gitlab, "sarif": sarif}


def check(options: argparse.Namespace) -> int:
    _refuse_conflicts(options)
    status = _check(options)
    return 0 if options.exit_zero else status


def _check(options: argparse.Namespace) -> int:
    configuration = Configuration(
        RULES,
        replace(
            project_overrides(options),
            select=None if options.select is None else tuple(options.select),
            extend_select=tuple(options.extend_select or ()),
            ignore=tuple(options.ignore or ()),
            exclude=tuple(options.exclude or ()),
            conditional=options.conditional,
            statistics=Statistics.PLACES if options.statistics else Statistics.COUNTS,
        ),
    )
    if options.paths == [STDIN]:
        return _report(_check_stdin(configuration, options), options)
    paths = discover(options.paths or [os.curdir], configuration, options.force_exclude)
    jobs = [configuration.job_for(path) for path in paths]
    outcomes = _check_files(jobs, options)
    if options.fix or options.diff or options.add_noqa:
        return _edit(jobs, outcomes, options)
    return _report(outcomes.values(), options)


def _refuse_conflicts(options: argparse.Namespace) -> None:
    edits = options.fix or options.diff
    if options.unsafe_fixes and not edits:
        raise UsageError("--unsafe-fixes needs --fix or --diff")
    if options.add_noqa and (options.fix or options.unsafe_fixes):
        raise UsageError("--add-noqa cannot be combined with --fix or --unsafe-fixes")
    if STDIN in options.paths and (edits or options.add_noqa or len(options.paths) > 1):
        raise UsageError(
            "standard input cannot be combined with --fix, --diff, --add-noqa or other paths"
        )
    if options.diff and options.output_format in _FOR_TOOLS:
        raise UsageError(f"--diff cannot be combined with --output-format={options.output_format}")


def _check_files(jobs: Sequence[Job], options: argparse.Namespace) -> dict[Path, Outcome]:
    cache_folder = None if options.no_cache else options.cache_dir or default_folder()
    return check_all(jobs, cache_folder, options.jobs, show_progress=sys.stderr.isatty())


def _check_stdin(configuration: Configuration, options: argparse.Namespace) -> list[Outcome]:
    from .checker import Checker

    path = Path(os.path.abspath(options.stdin_filename))
    try:
        text = decode_source(sys.stdin.buffer.read())
    except (SyntaxError, UnicodeError, LookupError) as error:
        raise UsageError(f"standard input cannot be decoded ({error})") from None
    if options.force_exclude and configuration.is_excluded(path):
        return []
    return [Checker().check(configuration.job_for(path), text).outcome()]


def _edit(jobs: Sequence[Job], outcomes: dict[Path, Outcome], options: argparse.Namespace) -> int:
    codes = {job: {each.code for each in outcomes[job.path].diagnostics} for job in jobs}
    if not any(codes.values()):
        return 0 if options.diff else _report(outcomes.values(), options)
    from .fixing import Repair
    from .formats.diff import print_diff
    from .noqa_editing import add_noqa, remove_noqa

    repair = Repair()
    suspects = [job for job in jobs if codes[job] - {NOT_ANALYSED, UNUSED_NOQA}]
    if options.add_noqa:
        add_noqa(repair, suspects)
    else:
        repair.plan(jobs, suspects, options.unsafe_fixes)
        remove_noqa(repair, [job for job in jobs if UNUSED_NOQA in codes[job]])
    written = 0 if options.diff else repair.write()
    for problem in repair.problems:
        print(f"inplace-lint: {printable(problem)}", file=sys.stderr)
    one, many = ("`# noqa` comment", "`# noqa` comments") if options.add_noqa else ("fix", "fixes")
    # After a failure, the count would include edits that were never made.
    edits = many if repair.problems else counted(repair.count, one, many)
    if options.diff:
        changed = repair.changed()
        for draft in changed:
            print_diff(draft.original, draft.text, sys.stdout)
        sys.stdout.flush()
        print(f"Would apply {edits} to {counted(len(changed), 'file')}.", file=sys.stderr)
        return 1
    if not written:
        return _report(outcomes.values(), options)
    preface = f"Applied {edits} to {counted(written, 'file')}.\n"
    return _report(_check_files(jobs, options).values(), options, preface)


def _report(outcomes: Collection[Outcome], options: argparse.Namespace, preface: str = "") -> int:
    diagnostics = [diagnostic for outcome in outcomes for diagnostic in outcome.diagnostics]
    sys.stdout.write(_formatted(diagnostics, options.output_format))
    sys.stdout.flush()
    # Programs read the other formats, so nothing else may share their stream.
    stream = sys.stdout if options.output_format == "full" else sys.stderr
    stream.write(
        f"{statistics(outcomes) if options.statistics else ''}{preface}{summary(outcomes)}"
    )
    stream.flush()  # here, where a closed pipe can still be handled
    return 1 if diagnostics else 0


def _formatted(diagnostics: Sequence[Diagnostic], output_format: str) -> str:
    if output_format in _FOR_TOOLS:
        return _FOR_TOOLS[output_format](diagnostics)
    return _FOR_PEOPLE[output_format](diagnostics, wants_colour(sys.stdout))
