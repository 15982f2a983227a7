"""Lints a program before and after a rewrite, and names each finding by its statement."""

import ast
import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import libcst as cst

from inplace_lint.findings import Finding
from inplace_lint.places import Place
from tests.differential.writing import Dice
from tests.linting import lint_file
from tests.metamorphic.layout import LAYOUTS
from tests.metamorphic.trees import CHANGES

REWRITES = (*CHANGES, *LAYOUTS)


class Rewritten:
    def __init__(self, program: Path, rewrites: Collection[str], seed: int = 0):
        dice = Dice(f"{program.parent.name} {seed}")
        self._trees = {
            path.relative_to(program).as_posix(): ast.parse(path.read_text(encoding="utf-8"))
            for path in sorted(program.rglob("*.py"))
        }
        for name in filter(rewrites.__contains__, CHANGES):
            CHANGES[name](self._trees, dice)
        self.sources = {name: ast.unparse(tree) + "\n" for name, tree in self._trees.items()}
        for layout in (LAYOUTS[name](dice) for name in LAYOUTS if name in rewrites):
            for name, source in self.sources.items():
                self.sources[name] = cst.parse_module(source).visit(layout).code

    @contextmanager
    def saved(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as folder:
            for name, source in self.sources.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_text(source, encoding="utf-8")
            yield Path(folder)

    def findings(self) -> set[tuple[str, int, str]]:
        """The file and line on which each culprit's statement began at first, and the code.

        A bug that shows only with a caller's arguments is reported there, and names its culprit.
        """
        found = set()
        with self.saved() as folder:
            for finding in (each for name in self.sources for each in lint_file(folder / name)):
                place = _culprit(finding)
                name = place.path.relative_to(folder).as_posix()
                found.add((name, self._original_line(name, place.line, place.column), finding.code))
        return found

    def _original_line(self, name: str, line: int, column: int) -> int:
        before, after = _statements(self._trees[name]), _statements(ast.parse(self.sources[name]))
        around = [
            old.lineno
            for old, new in zip(before, after, strict=True)
            if (new.lineno, new.col_offset) <= (line, column) < (new.end_lineno, new.end_col_offset)
        ]
        return around[-1] if around else 0


def _culprit(finding: Finding) -> Place:
    subject, _, rest = finding.problem[1:].partition("` ")
    for place in (step.place for step in finding.steps):
        if re.match(rf"\(\S*{re.escape(place.path.name)}:{place.line}\)", rest):
            line = place.path.read_text(encoding="utf-8").split("\n")[place.line - 1]
            if line[place.column :].startswith(re.match(r"\w*", subject)[0]):
                return place
    return finding.place


def _statements(tree: ast.Module) -> list[ast.stmt]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]


def some_rewrites(program: Path, seed: int) -> list[str]:
    return Dice(f"{program.parent.name} {program.name} {seed}").sample(REWRITES, len(REWRITES) // 2)
