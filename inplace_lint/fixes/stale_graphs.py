"""Fixes for a graph that is used after its time: build it again, reset it or detach it."""

import ast
from collections.abc import Iterator

from ..evidence import Evidence
from . import calls, steps, variables
from .plans import Plan, plan
from .source import Function, Source

_MAX_MOVED = 4
_EMPTY = ("zeros", "tensor", "zeros_like", "new_zeros", "list")


def outlived(source: Source, evidence: Evidence) -> Iterator[Plan]:
    node = source.node_at(evidence.culprit)
    if isinstance(node, ast.AugAssign):
        node = node.target
    if isinstance(node, ast.Assign) and not evidence.is_hoisted:
        yield from _buffer_detached(source, evidence, node)
    if not isinstance(node, ast.expr):
        return
    statement = source.statement(node)
    if isinstance(node, ast.Call):
        if calls.called_name(node) in ("append", "extend") and (
            owner := calls.subject(source, node)
        ):
            yield from _cleared(source, evidence, owner)
    elif not evidence.is_hoisted:
        yield from _reset(source, evidence, node)
    elif isinstance(statement, ast.Assign):
        if not evidence.is_trained_anyway:  # detaching would stop something from learning
            yield from _moved_into_loop(source, evidence, statement)
        elif statement.targets == [node] and _is_a_tensor(evidence):
            title = f"Detach `{source.code(node)}`, which the loop uses as a constant"
            yield plan(title, False, *source.append(statement.value, ".detach()"))


def _buffer_detached(source: Source, evidence: Evidence, write: ast.Assign) -> Iterator[Plan]:
    """After `memory[i] = h`. Detaching `h` would also cut the links within one step."""
    target, last = write.targets[0], steps.end_of_step(source, evidence, write)
    if last and isinstance(target, ast.Subscript) and variables.can_rebind(source, target.value):
        name = source.code(target.value)
        edit = source.after(last, [f"{name} = {name}.detach()"])
        yield plan(f"Detach `{name}` between iterations", False, edit)


def _is_a_tensor(evidence: Evidence) -> bool:
    return [each.shape for each in evidence.carriers] == ["tensor"]


def _reset(source: Source, evidence: Evidence, total: ast.expr) -> Iterator[Plan]:
    backward = steps.backward_near(source, evidence, total)
    loops = source.loops(backward) if backward else []
    if not (backward and loops and (start := variables.definition(source, loops[0], total))):
        return
    value, lines = calls.viewed(source, start.value), source.lines_of(start)
    if lines and (isinstance(value, ast.Constant) or calls.called_name(value) in _EMPTY):
        body, title = loops[0].body, f"Reset `{source.code(total)}` for each backward"
        if backward in body and source.is_alone(body[0]):
            yield plan(title, False, source.before(body[0], lines))
        elif last := steps.end_of_step(source, evidence, source.statement(total)):
            yield plan(title, False, source.after(last, lines))


def _cleared(source: Source, evidence: Evidence, items: ast.expr) -> Iterator[Plan]:
    """Empty a list in the function that both reads it and runs the backward."""
    if evidence.is_hoisted or not variables.is_path(items):
        return
    for node in filter(None, map(source.node_at, evidence.backward_calls)):
        reads = variables.reads(source, source.scope(node), items)
        is_read = any(source.scope(each) is source.scope(node) for each in reads)
        if is_read and (last := steps.end_of_step(source, evidence, source.statement(node))):
            name = source.code(items)
            yield plan(
                f"Clear `{name}` after each backward",
                False,
                source.after(last, [f"{name}.clear()"]),
            )
            return


def _moved_into_loop(source: Source, evidence: Evidence, statement: ast.Assign) -> Iterator[Plan]:
    backward = steps.backward_near(source, evidence, statement)
    loops = source.loops(backward) if backward else []
    if not loops or source.holds(loops[0], statement) or not source.is_alone(loops[0].body[0]):
        return
    loop, block = loops[0], source.block(statement)
    moving: list[ast.stmt] = []
    for earlier in reversed(block[: block.index(statement) + 1]):
        if earlier is not statement and not _stored(earlier) & _loaded(*moving):
            continue
        moving.insert(0, earlier)
        lines = _copied(source, moving)
        inputs = _inputs(moving)
        if lines is None or len(moving) > _MAX_MOVED or inputs & _stored(loop):
            return
        if not inputs & _stored(*moving):
            is_needed_outside = any(
                each.id in _stored(*moving)
                and isinstance(each.ctx, ast.Load)
                and not any(source.holds(outer, each) for outer in (*loop.body, *moving))
                for each in ast.walk(source.scope(statement))
                if isinstance(each, ast.Name)
            )
            is_removable = not is_needed_outside and statement is not block[-1]
            removals = map(
                source.remove, moving if is_removable and _can_remove(source, moving) else []
            )
            edits = *removals, source.before(loop.body[0], lines)
            yield plan("Compute it inside the loop", False, *edits, words="")


def forward_repeated(source: Source, evidence: Evidence) -> Iterator[Plan]:
    """Run the part of the forward that saved the old weights again, after the step."""
    for place in evidence.culprit_calls:
        node = source.node_at(place)
        if node is None:
            continue
        scope = source.scope(node)
        forward = steps.statement_in(source, scope, evidence.save_calls)
        backward = steps.statement_in(source, scope, evidence.backward_calls)
        if forward and backward:
            yield from _repeated(source, forward, source.statement(node), backward)
            return


def _repeated(
    source: Source, forward: ast.stmt, step: ast.stmt, backward: ast.stmt
) -> Iterator[Plan]:
    block = source.block(step)
    first, last = (steps.holder_in(source, block, each) for each in (forward, backward))
    if not (first and last and block.index(first) < block.index(step) < block.index(last)):
        return
    earlier = block[block.index(first) : block.index(step)]
    stale, candidates = set[str](), []
    for statement in earlier:
        if statement is first or _loaded(statement) & stale:
            stale |= _stored(statement)
            candidates.append(statement)
    later = block[block.index(step) + 1 : block.index(last) + 1]
    user = next((each for each in later if _loaded(each) & stale), None)
    if user is None or not source.is_alone(user):
        return
    needed, repeated = _inputs(later), list[ast.stmt]()
    for statement in reversed(candidates):
        if _stored(statement) & needed:
            needed = (needed - _stored(statement)) | _inputs([statement])
            repeated.insert(0, statement)
    # Each copy must read what its original read.
    skipped = [
        each for each in block[block.index(first) : block.index(user)] if each not in repeated
    ]
    is_changed = any(
        _stored(each) & _loaded(copy)
        for copy in repeated
        for each in skipped
        if each.lineno > copy.lineno
    )
    lines = _copied(source, repeated)
    if lines and first in repeated and not (is_changed or _inputs(repeated) & _stored(*repeated)):
        is_needed_earlier = _loaded(*skipped) & _stored(*repeated) or not _can_remove(
            source, repeated
        )
        removals = [] if is_needed_earlier else map(source.remove, repeated)
        title = f"Run the forward {'again ' if is_needed_earlier else ''}after the step"
        yield plan(title, False, *removals, source.before(user, lines), words="")


def _copied(source: Source, statements: list[ast.stmt]) -> list[str] | None:
    """Their lines, if they do nothing but assign."""
    lines: list[str] = []
    for statement in statements:
        body = statement.body if isinstance(statement, ast.With) else [statement]
        own = source.lines_of(statement)
        if own is None or not all(isinstance(each, ast.Assign | ast.AugAssign) for each in body):
            return None
        lines += own
    return lines


def _can_remove(source: Source, statements: list[ast.stmt]) -> bool:
    are_locals = all(name.isidentifier() for name in _stored(*statements))
    return are_locals and not any(map(source.may_border_a_cell, statements))


def _paths(statements: tuple[ast.AST, ...], context: type[ast.expr_context]) -> set[str]:
    return {
        ast.unparse(node)
        for statement in statements
        if not isinstance(statement, Function)
        for node in ast.walk(statement)
        if isinstance(node, ast.Name | ast.Attribute)
        and isinstance(node.ctx, context)
        and variables.is_path(node)
    }


def _stored(*statements: ast.AST) -> set[str]:
    return _paths(statements, ast.Store)


def _loaded(*statements: ast.AST) -> set[str]:
    updated = [
        each.target
        for node in statements
        for each in ast.walk(node)
        if isinstance(each, ast.AugAssign)
    ]
    return _paths(statements, ast.Load) | _stored(*updated)


def _inputs(statements: list[ast.stmt]) -> set[str]:
    """What a run of statements reads before it sets it."""
    inputs, known = set[str](), set[str]()
    for statement in statements:
        inputs |= (
            _inputs(statement.body) if isinstance(statement, ast.With) else _loaded(statement)
        ) - known
        known |= _stored(statement)
    return inputs
