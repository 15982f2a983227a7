"""The `sarif` format: SARIF 2.1.0, with what GitHub code scanning requires."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from ...rules.catalogue import RULES, Rule
from ...rules.manual import render_rule
from ...version import VERSION
from ..diagnostics import Diagnostic, Location, Suggestion
from ..levels import level_of
from .repository import hosted_path, repository_root

SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)

_LONGEST_DESCRIPTION = 1024
# In a message, brackets make a link and braces a placeholder.
_AS_TEXT = str.maketrans({"\\": "\\\\", "[": "\\[", "]": "\\]", "{": "{{", "}": "}}"})

Object = dict[str, object]


def sarif(diagnostics: Sequence[Diagnostic]) -> str:
    root = repository_root()
    rules = [_rule(rule) for rule in RULES.values()]
    run = {
        "tool": {"driver": {"name": "inplace-lint", "version": VERSION, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [_result(diagnostic, root) for diagnostic in diagnostics],
    }
    return json.dumps({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _rule(rule: Rule) -> Object:
    opening = " ".join(rule.explanation.split("\n\n")[0].split())
    return {
        "id": rule.code,
        "name": rule.name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": opening[:_LONGEST_DESCRIPTION]},
        "help": {"text": f"{rule.explanation}\n{rule.fix}", "markdown": render_rule(rule)},
        "defaultConfiguration": {"level": level_of(rule.code), "enabled": not rule.is_opt_in},
    }


def _result(diagnostic: Diagnostic, root: Path) -> Object:
    here = diagnostic.location
    # GitHub shows a related location only if the message links to it.
    links = [
        f"[{step.label.translate(_AS_TEXT)}]({number})"
        for number, step in enumerate(diagnostic.steps, 1)
    ]
    message = here.introduce(diagnostic.message).translate(_AS_TEXT)
    result: Object = {
        "ruleId": diagnostic.code,
        "ruleIndex": list(RULES).index(diagnostic.code),
        "level": level_of(diagnostic.code, diagnostic.condition),
        "message": {"text": f"{message}. In order: {'; '.join(links)}." if links else message},
        "locations": [_location(here, root)],
    }
    if steps := [
        _location(step.location, root)
        | {"message": {"text": step.location.introduce(step.label).translate(_AS_TEXT)}}
        for step in diagnostic.steps
    ]:
        result["relatedLocations"] = [{"id": n, **step} for n, step in enumerate(steps, 1)]
        flow = {"locations": [{"location": step} for step in steps]}
        result["codeFlows"] = [{"threadFlows": [flow]}]
    # A cell's edit would be wrong if applied to the notebook's JSON.
    if diagnostic.fix and here.cell is None:
        result["fixes"] = [_fix(diagnostic.fix, root)]
    return result


def _fix(fix: Suggestion, root: Path) -> Object:
    changes: dict[Path, list[Object]] = {}
    for each in fix.replacements:
        change: Object = {
            "deletedRegion": _region(each.location),
            "insertedContent": {"text": each.text},
        }
        changes.setdefault(each.location.path, []).append(change)
    return {
        "description": {"text": fix.title.translate(_AS_TEXT)},
        "artifactChanges": [
            {"artifactLocation": _artifact(path, root), "replacements": replacements}
            for path, replacements in changes.items()
        ],
        "properties": {"safe": fix.is_safe},
    }


def _location(location: Location, root: Path) -> Object:
    physical = {"artifactLocation": _artifact(location.path, root), "region": _region(location)}
    return {"physicalLocation": physical}


def _artifact(path: Path, root: Path) -> Object:
    path = hosted_path(path, root)
    return {"uri": path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))}


def _region(location: Location) -> Object:
    if line := location.line_in_file:
        return {"startLine": line, "startColumn": 1, "endLine": line, "endColumn": 2}
    return {
        "startLine": location.line,
        "startColumn": location.column,
        "endLine": location.end_line,
        "endColumn": location.end_column,
    }
