"""Fixes for a statement or call that writes a tensor, and the judgement of whether each is safe."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from ..evidence import Evidence, Overwrite
from . import calls, copies, out_of_place, variables
from .plans import SAME_DTYPE, UNSEEN, Plan, plan, rewrite
from .privacy import Privacy
from .source import Nested, Source

_SUMMARY = "work out of place"


@dataclass(frozen=True)
class Write:
    source: Source
    evidence: Evidence
    facts: Overwrite
    privacy: Privacy
    node: ast.AugAssign | ast.Assign | ast.Call
    target: ast.expr  # the tensor or the part of it that is written

    @property
    def statement(self) -> ast.stmt:
        return self.source.statement(self.node)

    @property
    def owner(self) -> ast.expr:
        """The variable or attribute that holds the tensor."""
        return calls.viewed(self.source, self.target)

    @cached_property
    def is_private(self) -> bool:
        """Whether nothing could see the write but one variable, or else the call's result."""
        source, owner, facts = self.source, self.owner, self.facts
        is_deferred = any(isinstance(each, Nested) for each in source.ancestors(self.node))
        return (
            not (facts.is_shared or is_deferred)
            and facts.names <= {source.code(owner)}
            and self.privacy.is_private(source, self.statement, self.target)
        )

    @property
    def provisos(self) -> list[str]:
        """What is left unproven if it makes a new tensor instead."""
        keeps_dtype = self.facts.keeps_dtype and not self.may_have_other_operands
        return [UNSEEN] * (not self.is_private) + [SAME_DTYPE] * (not keeps_dtype)

    @property
    def may_have_other_operands(self) -> bool:
        """Than those that the analysis has seen."""
        return variables.is_chosen_per_pass(self.source, self.statement, self.inputs)

    @property
    def inputs(self) -> list[ast.expr]:
        if not isinstance(self.node, ast.Call):
            return [self.node.value]
        links = [each for each in ast.walk(self.statement) if isinstance(each, ast.Call)]
        given = [
            part for call in links for part in (*call.args, *(each.value for each in call.keywords))
        ]
        return [each for each in given if each is not self.target]

    @property
    def is_partial(self) -> bool:
        """Whether it writes a slice, as `h[0] += 1` does unless `h` is a list."""
        return isinstance(self.target, ast.Subscript) and self.facts.is_view

    @property
    def is_seen_by_another_name(self) -> bool:
        others = self.facts.names - {self.source.code(self.owner)}
        return any(
            variables.is_read_after(self.source, self.statement, ast.Name(name)) for name in others
        )

    def can_rebind(self, path: ast.expr) -> bool:
        """Whether a new tensor under this name would keep the graph and reach every reader."""
        source, facts = self.source, self.facts
        if not variables.can_rebind(source, path) or facts.is_untracked:
            return False
        if not isinstance(path, ast.Name):
            return not (facts.is_parameter or self.is_seen_by_another_name)
        is_result_used = isinstance(self.node, ast.Call) and not isinstance(
            self.statement, ast.Expr
        )
        is_read = is_result_used or variables.is_read_after(source, self.statement, path)
        return is_read and not self.is_seen_by_another_name

    @property
    def is_read_again(self) -> bool:
        """Whether the function looks at a call's operand again, rather than at its result."""
        source, owner, statement = self.source, self.owner, self.statement
        if self.is_seen_by_another_name:
            return True
        if not variables.is_path(owner):
            return False
        reads = variables.reads(source, statement, owner)
        if any(not source.holds(self.node, each) for each in reads):
            return True
        if isinstance(statement, ast.Assign) and variables.same(statement.targets[0], owner):
            return False
        return not isinstance(statement, ast.Return) and variables.is_read_after(
            source, statement, owner
        )


def find(source: Source, evidence: Evidence, privacy: Privacy) -> Write | None:
    facts = evidence.write
    node = source.node_at(facts.place) if facts else None
    if facts and isinstance(node, ast.AugAssign | ast.Assign | ast.Call):
        target = _target(source, node, facts)
        return Write(source, evidence, facts, privacy, node, target) if target else None
    return None


def _target(
    source: Source, node: ast.AugAssign | ast.Assign | ast.Call, facts: Overwrite
) -> ast.expr | None:
    if isinstance(node, ast.AugAssign):
        return node.target
    if isinstance(node, ast.Assign):
        items = [each for each in variables.targets_of(node) if isinstance(each, ast.Subscript)]
        named = [each for each in items if source.code(calls.viewed(source, each)) in facts.names]
        return next(iter(named or items), None)
    if out := _out_keyword(node):
        return out.value
    if calls.called_name(node).endswith("_"):
        return calls.subject(source, out_of_place.chain_of(source, node)[0])
    return None


def rewrites(write: Write) -> Iterator[Plan]:
    """Compute a new tensor instead of writing."""
    if isinstance(write.node, ast.AugAssign):
        yield from _augmented(write, write.node)
    elif isinstance(write.node, ast.Call):
        if out := _out_keyword(write.node):
            yield from _out_argument(write, write.node, out)
        else:
            yield from _underscores(write, write.node)


def visible_rewrites(write: Write) -> Iterator[Plan]:
    """Not those through `.data`, which autograd would still not see."""
    if isinstance(write.target, ast.Name) and not write.facts.is_shared:
        yield from rewrites(write)


def copy_first(write: Write) -> Iterator[Plan]:
    source, evidence, tensor = write.source, write.evidence, _whole(write)
    if _saving_calls(write):  # they would save the copy
        return
    if isinstance(write.node, ast.Call) and _out_keyword(write.node) and not evidence.save:
        return  # autograd refuses `out=`, whatever it is given
    if tensor is None or not write.facts.is_tensor or variables.may_be_plain(source, tensor):
        return
    if write.can_rebind(tensor):
        yield from copies.before_the_write(source, tensor, write.is_private)


def clone_arguments(write: Write) -> Iterator[Plan]:
    """For `x[t + 1] = step(x[t])`, where `step` saves its argument."""
    source = write.source
    slices: list[ast.expr] = [
        argument
        for call in _saving_calls(write)
        if isinstance(call, ast.Call)
        for argument in (*call.args, *(each.value for each in call.keywords))
        if variables.same(calls.viewed(source, argument), write.owner)
        and isinstance(argument, ast.Subscript)
    ]
    if slices:
        made = copies.cloning(source, slices, "Clone the part that is read")
        yield replace(made.unsafe(), proviso="the call only reads it")


def _saving_calls(write: Write) -> list[ast.AST]:
    """The parts of the writing statement that save the tensor, or call something that does."""
    source = write.source
    places = dict.fromkeys(place for each in write.evidence.savers for place in each)
    found = filter(None, map(source.node_at, places))
    return [each for each in found if source.holds(write.statement, each)]


def _whole(write: Write) -> ast.expr | None:
    """The tensor that is written, in whole or in part, and never a list or dict that holds it."""
    target = write.target
    if not isinstance(target, ast.Subscript):
        return target if variables.is_path(target) and not _is_view_attribute(target) else None
    if not isinstance(write.node, ast.Assign):
        if not write.facts.is_view:
            return target
    elif not write.facts.is_view:
        return target.value
    # Of `a[i][j]`, either `a` or `a[i]` may be the tensor, unless `i` is a string.
    inner = target.value
    is_keyed = isinstance(getattr(getattr(inner, "slice", None), "value", None), str)
    is_plain = not isinstance(inner, ast.Subscript) or is_keyed
    return inner if is_plain and not _is_view_attribute(inner) else None


def _is_view_attribute(node: ast.expr) -> bool:
    return isinstance(node, ast.Attribute) and node.attr in calls.VIEWING_ATTRIBUTES


def _augmented(write: Write, node: ast.AugAssign) -> Iterator[Plan]:
    source, target = write.source, node.target
    if not write.is_partial and write.can_rebind(target) and target.lineno == target.end_lineno:
        name = source.code(target)
        edits = out_of_place.augmented(source, node, name)
        yield rewrite(f"Compute `{name}` out of place", _SUMMARY, write.provisos, *edits)


def _underscores(write: Write, call: ast.Call) -> Iterator[Plan]:
    source, target = write.source, write.target
    chain = out_of_place.chain_of(source, call)
    # In `h.sub_(1).div_(h.max())`, the maximum is of what `sub_` wrote.
    is_read_midway = variables.is_path(write.owner) and any(
        not source.holds(chain[0], each) for each in variables.reads(source, chain[-1], write.owner)
    )
    # The evidence says nothing of the dtypes in earlier links.
    if (
        is_read_midway
        or chain[0] is not call
        or not all(out_of_place.has_twin(source, each) for each in chain)
    ):
        return
    title = f"Use `{calls.called_name(call)[:-1]}`, which makes a new tensor"
    edits = out_of_place.without_underscores(source, chain)
    if isinstance(source.parents[chain[-1]], ast.Expr):
        if write.is_partial or not write.can_rebind(target):
            return
        edits.append(source.insert(source.start(write.statement), f"{source.code(target)} = "))
    elif write.facts.is_untracked or write.is_read_again:
        return
    yield rewrite(title, _SUMMARY, write.provisos, *edits)


def _out_keyword(call: ast.Call) -> ast.keyword | None:
    return next((each for each in call.keywords if each.arg == "out"), None)


def _out_argument(write: Write, call: ast.Call, out: ast.keyword) -> Iterator[Plan]:
    """Never safe: `out=` also resizes and casts."""
    source, target = write.source, write.target
    removal = out_of_place.without_keyword(source, call, out)
    if removal is None or isinstance(target, ast.Tuple | ast.List):
        return
    title, name = "Use the returned tensor instead of `out=`", source.code(target)
    if isinstance(source.parents[call], ast.Expr):
        is_own = isinstance(target, ast.Name) and variables.definition(
            source, write.statement, target
        )
        if isinstance(target, ast.Subscript) or (
            is_own and write.can_rebind(target) and not write.facts.is_view
        ):
            yield plan(
                title, False, source.insert(source.start(write.statement), f"{name} = "), removal
            )
    elif not write.is_read_again:
        yield plan(title, False, removal)
    opening, closing = (
        source.insert(source.start(call), f"{name}.copy_("),
        source.insert(source.end(call), ")"),
    )
    if not isinstance(target, ast.BinOp | ast.IfExp | ast.BoolOp):
        yield plan(
            f"Copy the result into `{name}` instead of using `out=`",
            False,
            opening,
            removal,
            closing,
        )


def without_data(write: Write) -> Iterator[Plan]:
    """Scale the tensor itself, so that the gradient gets the factor too."""
    source, target = write.source, write.target
    if isinstance(target, ast.Attribute) and target.attr == "data" and variables.is_path(target):
        removal = source.edit(
            source.next_token(source.end(target.value), ")"), source.end(target), ""
        )
        name = source.code(target.value)
        title = f"Scale `{name}` itself, not its `.data`"
        if isinstance(write.node, ast.AugAssign) and write.can_rebind(target.value):
            yield plan(title, False, removal, *out_of_place.augmented(source, write.node, name))
        yield plan(title, False, removal)
