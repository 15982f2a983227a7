"""Twins of one file, written as a diff.

The first four columns are a gutter: `-` is a line of the bug only, `+` a line of the safe twin
only. `# blame` marks where the report must stand.
"""

from tests.analysis.twins import MAIN, Program, parametrize

_BLAME = "  # blame"


def twins(diffs: dict[str, str], before: str = "", misses: dict[str, str] | None = None):
    """Parametrize a test with both sides of each diff. `before` goes at the top of each."""
    pairs = {
        name: (_side(before + diff, dropped="+"), _side(before + diff, dropped="-"))
        for name, diff in diffs.items()
    }
    return parametrize(pairs, misses)


def _side(diff: str, dropped: str) -> Program:
    lines = [line[4:] for line in diff.splitlines() if not line.startswith(dropped)]
    blamed = {(MAIN, number) for number, line in enumerate(lines, 1) if line.endswith(_BLAME)}
    return Program("".join(line.removesuffix(_BLAME) + "\n" for line in lines), frozenset(blamed))
