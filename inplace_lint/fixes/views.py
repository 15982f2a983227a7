"""Fixes for a write to a forbidden view: take the same view in a way that may be written."""

import ast
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate

from ..evidence import Evidence
from . import calls, variables
from .plans import Plan, plan
from .source import Source

_WRAPPERS = ("enumerate", "zip", "reversed", "list", "tuple", "tqdm")


def writable(source: Source, evidence: Evidence) -> Iterator[Plan]:
    """Unsafe, since `tensor_split` and `chunk` differ where the size does not divide."""
    origin = source.node_at(evidence.save)
    if isinstance(origin, ast.Call) and (code := _single_views(source, origin)):
        is_halving = "tensor_split(2," in code
        is_exact = calls.called_name(origin) != "chunk" or is_halving
        proviso = "" if is_exact else "the size divides evenly"
        yield replace(_replacing(source, {origin: code}), proviso=proviso)
    elif rows := _iterated(source, evidence):
        yield _replacing(source, {each: _rows(source, each, "0") for each in rows})


def is_base_in_use(source: Source, evidence: Evidence) -> bool:
    """Whether the function goes on to read or return the tensor that the view is of."""
    origin = source.node_at(evidence.save)
    bases = _iterated(source, evidence)
    if isinstance(origin, ast.Call) and calls.called_name(origin) not in _WRAPPERS:
        bases = list(filter(None, [calls.subject(source, origin)]))
    return any(_is_read_later(source, base) for base in bases)


def is_base_lent(source: Source, evidence: Evidence) -> bool:
    """Whether it loops over the rows of an argument or attribute, whose owner will read them."""
    owners = (calls.viewed(source, each) for each in _iterated(source, evidence))
    return any(
        variables.definition(source, source.statement(each), each) is None for each in owners
    )


def _is_read_later(source: Source, base: ast.expr) -> bool:
    owner, statement = calls.viewed(source, base), source.statement(base)
    if not variables.is_path(owner):
        return False
    reads = variables.reads(source, source.scope(base), owner)
    made = variables.definition(source, statement, owner)
    return any(
        source.start(each) > source.end(base)
        and variables.definition(source, source.statement(each), owner) is made
        and getattr(source.parents[each], "attr", "") not in ("shape", "size", "dtype", "device")
        for each in reads
    )


def _iterated(source: Source, evidence: Evidence) -> list[ast.expr]:
    """The tensors whose rows the written variable gets, in a loop or by unpacking."""
    origin = source.node_at(evidence.save)
    write = source.node_at(evidence.write.place if evidence.write else None)
    if origin is None or write is None:
        return []
    written = {each.id for each in ast.walk(_written(source, write)) if isinstance(each, ast.Name)}
    statement = source.statement(origin)
    if isinstance(statement, ast.For):
        return _feeding(source, statement.target, statement.iter, written)
    if isinstance(statement, ast.Assign) and hasattr(statement.targets[0], "elts"):
        return [statement.value] if variables.is_path(statement.value) else []
    return []


def _written(source: Source, write: ast.expr | ast.stmt) -> ast.AST:
    if isinstance(write, ast.Assign | ast.AugAssign):
        return calls.viewed(
            source, write.targets[0] if isinstance(write, ast.Assign) else write.target
        )
    return (calls.subject(source, write) if isinstance(write, ast.Call) else None) or write


def _feeding(
    source: Source, target: ast.expr, iterable: ast.expr, written: set[str]
) -> list[ast.expr]:
    parts, name = getattr(target, "elts", []), calls.called_name(iterable)
    if not isinstance(iterable, ast.Call) or calls.effect(source, iterable) is calls.Effect.ALIAS:
        is_written = any(getattr(each, "id", "") in written for each in ast.walk(target))
        return (
            [iterable] if is_written and variables.is_path(calls.viewed(source, iterable)) else []
        )
    if name == "enumerate":
        parts = parts[1:]
    elif name != "zip":
        parts = [target] if name in _WRAPPERS else []
    pairs = zip(parts, iterable.args, strict=False)
    return [each for part, argument in pairs for each in _feeding(source, part, argument, written)]


def _single_views(source: Source, call: ast.Call) -> str | None:
    """Autograd allows writing to a view that its op returned alone."""
    base, name = calls.subject(source, call), calls.called_name(call)
    options = {each.arg: each.value for each in call.keywords}
    given = [each for each in call.args if each is not base]
    if base is None or None in options or any(isinstance(each, ast.Starred) for each in given):
        return None
    dimension = options.pop("dim", None) or next(iter(given[name != "unbind" :]), None)
    dim = source.code(dimension) if dimension else "0"
    if name == "unbind":
        return _rows(source, base, dim) if variables.is_path(base) else None
    amount = next(iter(options.values()), None) or next(iter(given), None)
    sections = amount and _sections(source, base, name, amount, dim)
    if sections and isinstance(base, ast.Name | ast.Attribute | ast.Subscript | ast.Call):
        return f"{source.code(base)}.tensor_split({sections}, dim={dim})"
    return None


def _sections(source: Source, base: ast.expr, name: str, amount: ast.expr, dim: str) -> str | None:
    code = source.code(amount)
    if name == "chunk":
        return code
    if name != "split":
        return None
    if isinstance(amount, ast.List | ast.Tuple):
        sizes = [getattr(each, "value", None) for each in amount.elts]
        known = [each for each in sizes[:-1] if isinstance(each, int)]
        return str(list(accumulate(known))) if len(known) == len(sizes) - 1 else None
    if isinstance(amount, ast.Constant) and variables.is_path(base):
        return f"list(range({code}, {source.code(base)}.size({dim}), {code}))"
    return None


def _rows(source: Source, base: ast.expr, dim: str) -> str:
    code = source.code(base)
    taken = {
        each.id for each in ast.walk(ast.parse(f"({code}, {dim})")) if isinstance(each, ast.Name)
    }
    index = "i"
    while index in taken:
        index += "i"
    if dim == "0":
        return f"[{code}[{index}] for {index} in range(len({code}))]"
    return f"[{code}.select({dim}, {index}) for {index} in range({code}.size({dim}))]"


def _replacing(source: Source, codes: dict[ast.expr, str]) -> Plan:
    edits = (source.replace(node, code) for node, code in codes.items())
    title = "Take the view by indexing, so that the write reaches its base"
    return replace(plan(title, False, *edits), parts=tuple(codes))
