"""One `inplace-lint run`: the processes that it traces, and what they have found.

Each process appends lines of JSON to one spool file, at once, since a launcher kills the other
ranks when one fails.
"""

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inplace_lint.rules.catalogue import RULES
from inplace_lint.runtime.reports import Place, Report
from inplace_lint.runtime.traces import rank

VARIABLE = "INPLACE_LINT_RUN"
_STARTUP_FOLDER = Path(__file__).with_name("startup")


@dataclass(frozen=True)
class Session:
    spool: str
    report_file: str | None

    def events(self) -> list[dict[str, Any]]:
        lines = Path(self.spool).read_text(encoding="ascii").split("\n")
        return [json.loads(line) for line in lines[:-1]]  # The last may be half written.

    def add(self, report: Report | None) -> None:
        """Note a report or, with none, that this rank has run a backward."""
        event = {"rank": rank(), "report": report and _as_json(report)}
        with suppress(OSError):  # A process may outlive the command, and the spool.
            descriptor = os.open(self.spool, os.O_WRONLY | os.O_APPEND)
            with open(descriptor, "wb", buffering=0) as spool:
                spool.write(json.dumps(event).encode() + b"\n")
            self.write_reports()

    def write_reports(self, *, even_if_idle: bool = False) -> None:
        if self.report_file is None:
            return
        by_rank: dict[str | None, list[object]] = {}
        for event in self.events():
            reports = by_rank.setdefault(event["rank"], [])
            reports += [event["report"]] if event["report"] else []
        if even_if_idle and not by_rank:
            by_rank[rank()] = []
        for number, reports in by_rank.items():
            path = Path(self.report_file)
            if number is not None:
                path = path.with_name(f"{path.stem}.rank{number}{path.suffix}")
            path.write_text(json.dumps(reports, indent=2) + "\n", encoding="ascii")


def joined_sessions() -> list[Session]:
    """Those that this process is part of. A traced launcher may start `inplace-lint run` again."""
    return [Session(*fields) for fields in json.loads(os.environ.get(VARIABLE, "[]"))]


@contextmanager
def opened(report_file: str | None) -> Iterator[Session]:
    """Begin a session, which each Python that this process starts will join as it starts up."""
    descriptor, spool = tempfile.mkstemp(prefix="inplace-lint-", suffix=".jsonl")
    os.close(descriptor)
    session, owner = Session(spool, report_file), os.getpid()
    sessions = [*joined_sessions(), session]
    os.environ[VARIABLE] = json.dumps([[each.spool, each.report_file] for each in sessions])
    if len(sessions) == 1:
        folders = [str(_STARTUP_FOLDER), os.environ.get("PYTHONPATH")]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
    try:
        yield session
    finally:
        if os.getpid() == owner:  # and not a fork of it
            Path(spool).unlink(missing_ok=True)


def _as_json(report: Report) -> dict[str, object]:
    return {
        "code": report.code,
        "name": RULES[report.code].name,
        "message": report.headline,
        "advice": report.advice,
        **(_place(report.place) or {"path": None, "line": None, "function": None}),
        "saved": _place(report.saved),
        "written": _place(report.written),
        "carried": _place(report.carried),
        "origin": _place(report.origin),
        "notes": list(report.notes),
        "rank": None if (number := rank()) is None else int(number),
    }


def _place(place: Place | None) -> dict[str, object] | None:
    if place is None:
        return None
    return {"path": place.short_path, "line": place.line, "function": place.function}
