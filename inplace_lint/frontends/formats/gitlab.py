"""The `gitlab` format: a Code Quality report."""

import json
from collections import Counter
from collections.abc import Sequence

from ...project.modules import fingerprint
from ..diagnostics import Diagnostic
from ..levels import level_of
from ..one_line import one_line
from .repository import hosted_path, repository_root

_SEVERITIES = {"error": "major", "warning": "minor", "note": "info"}


def gitlab(diagnostics: Sequence[Diagnostic]) -> str:
    root = repository_root()
    seen: Counter[tuple[str, ...]] = Counter()
    issues = []
    for diagnostic in diagnostics:
        here = diagnostic.location
        path = hosted_path(here.path, root).as_posix()
        # GitLab compares fingerprints between branches, so one must outlast a shift of its line.
        identity = (path, diagnostic.code, here.source.strip())
        seen[identity] += 1
        lines = {"begin": here.line_in_file or here.line, "end": here.line_in_file or here.end_line}
        issues.append(
            {
                "description": f"{diagnostic.code} {one_line(here.introduce(diagnostic.message))}",
                "check_name": diagnostic.code,
                "fingerprint": fingerprint(json.dumps([identity, seen[identity]]).encode()),
                "severity": _SEVERITIES[level_of(diagnostic.code, diagnostic.condition)],
                "location": {"path": path, "lines": lines},
            }
        )
    return json.dumps(issues, indent=2) + "\n"
