"""The `json` format: a list with one object for each finding."""

import json
from collections.abc import Sequence

from ...rules.catalogue import RULES
from ..diagnostics import Diagnostic, Location, Suggestion, shown_path


def json_list(diagnostics: Sequence[Diagnostic]) -> str:
    return json.dumps([json_object(diagnostic) for diagnostic in diagnostics], indent=2) + "\n"


def json_object(diagnostic: Diagnostic) -> dict[str, object]:
    return {
        "code": diagnostic.code,
        "name": RULES[diagnostic.code].name,
        "message": diagnostic.message,
        "condition": diagnostic.condition,
        "verdict": diagnostic.verdict,
        "reason": diagnostic.reason,
        **_location(diagnostic.location),
        "steps": [{"label": step.label, **_location(step.location)} for step in diagnostic.steps],
        "fix": _fix(diagnostic.fix) if diagnostic.fix else None,
    }


def _fix(fix: Suggestion) -> dict[str, object]:
    edits = [{**_location(each.location), "replacement": each.text} for each in fix.replacements]
    return {"title": fix.title, "safe": fix.is_safe, "edits": edits}


def _location(location: Location) -> dict[str, object]:
    return {
        "path": shown_path(location.path),
        "cell": location.cell,
        "line": location.line,
        "column": location.column,
        "end_line": location.end_line,
        "end_column": location.end_column,
    }
