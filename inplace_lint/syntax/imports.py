"""What a module imports and exports, and where it tells Python to look, from the host's `ast`."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Imported(NamedTuple):
    """`import module [as alias]`, or `from module import member [as alias]`."""

    module: str
    level: int
    member: str | None
    alias: str | None

    @property
    def name(self) -> str:
        """The name that it binds; "*" for a star import."""
        return self.alias or self.member or self.module.partition(".")[0]

    @property
    def path(self) -> str:
        """The dotted path of what `name` stands for, with a relative import's leading dots."""
        if self.member:
            return "." * self.level + f"{self.module}.{self.member}".lstrip(".")
        return self.module if self.alias else self.name


def imported_by(statement: ast.Import | ast.ImportFrom) -> list[Imported]:
    if isinstance(statement, ast.Import):
        return [Imported(each.name, 0, None, each.asname) for each in statement.names]
    module, level = statement.module or "", statement.level
    return [Imported(module, level, each.name, each.asname) for each in statement.names]


def dotted(node: ast.AST) -> str:
    """`a.b.c`, or `.b.c` where the chain does not start at a name."""
    parts = []
    while type(node) is ast.Attribute:
        parts.append(node.attr)
        node = node.value
    parts.append(node.id if type(node) is ast.Name else "")
    return ".".join(reversed(parts))


def added_paths(
    edits: Iterable[ast.Call], body: list[ast.stmt], origins: dict[str, str]
) -> list[tuple[str, bool]]:
    """What calls add to `sys.path`, relative to some folder above the file, and if in front."""
    edits = [each for each in edits if expanded(dotted(each.func), origins).startswith("sys.path.")]
    assigned = {
        target.id: statement.value
        for statement in reversed(body if edits else [])
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value
        for target in _targets(statement)
        if isinstance(target, ast.Name)
    }
    return [
        ("/".join(_literals(each, assigned, 2)).lstrip("/") or ".", len(each.args) > 1)
        for each in edits
    ]


def expanded(name: str, origins: dict[str, str]) -> str:
    """A dotted name without its import's alias: `F.relu` is `torch.nn.functional.relu`."""
    root, dot, rest = name.partition(".")
    return origins[root] + dot + rest if root in origins else name


def _literals(node: ast.AST, assigned: dict[str, ast.expr], depth: int) -> Iterator[str]:
    """The strings in an expression, and in the assignments of the names that it uses."""
    if isinstance(node, ast.Constant) and isinstance(node.value, str) and node.value:
        yield node.value
    elif isinstance(node, ast.Name) and depth and node.id in assigned:
        yield from _literals(assigned[node.id], assigned, depth - 1)
    for child in ast.iter_child_nodes(node):
        yield from _literals(child, assigned, depth)


def listed_names(statement: ast.stmt) -> frozenset[str] | None:
    """Those of `__all__ = [...]`, if they are all literals."""
    value = statement.value if isinstance(statement, ast.Assign | ast.AnnAssign) else None
    if not isinstance(value, ast.List | ast.Tuple):
        return None
    names = [each.value if isinstance(each, ast.Constant) else None for each in value.elts]
    return frozenset(map(str, names)) if all(names) else None


def _targets(statement: ast.Assign | ast.AnnAssign) -> list[ast.expr]:
    return statement.targets if isinstance(statement, ast.Assign) else [statement.target]
