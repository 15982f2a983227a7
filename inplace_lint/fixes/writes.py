"""Fixes for a statement or call that writes a tensor, and the judgement of whether each is safe."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from ..findings import Evidence
from . import copies, out_of_place, variables
from .edits import Plan, plan
from .source import Nested, Source

_OTHER_DTYPE = re.compile(
    r"\.(half|double)\(|float(16|64)|torch\.(half|double)|(Half|Double)Tensor"
)
_MIXED_PRECISION = re.compile(r"autocast|GradScaler|\.(half|bfloat16)\(")


@dataclass(frozen=True)
class Write:
    source: Source
    evidence: Evidence
    node: ast.AugAssign | ast.Assign | ast.Call
    target: ast.expr  # the tensor or the part of it that is written

    @property
    def statement(self) -> ast.stmt:
        return self.source.statement(self.node)

    @property
    def owner(self) -> ast.expr:
        """The variable or attribute that holds the tensor."""
        return variables.viewed(self.target)

    @property
    def is_private(self) -> bool:
        """Whether nothing but one variable could see the write."""
        evidence = self.evidence
        return (
            not (evidence.is_shared or evidence.is_view)
            and evidence.names == (self.source.code(self.owner),)
            and variables.is_private(self.source, self.statement, self.owner)
        )

    @property
    def keeps_dtype(self) -> bool:
        if self.evidence.may_promote:
            return False
        function = self.source.scope(self.node)
        nearby = (
            self.source.text if isinstance(function, ast.Module) else self.source.code(function)
        )
        return not (_OTHER_DTYPE.search(nearby) or _MIXED_PRECISION.search(self.source.text))

    @property
    def can_rebind(self) -> bool:
        """Whether a new tensor under the old name would keep the graph and reach a reader."""
        source, owner = self.source, self.owner
        if not variables.can_rebind(source, owner):
            return False
        if not isinstance(owner, ast.Name) and self.evidence.is_parameter:
            return False
        if region := variables.untracked_region(source, self.node):
            made = variables.definition(source, self.statement, owner)
            if made is None or not source.holds(region, made):
                return False
        is_result_used = isinstance(self.node, ast.Call) and not isinstance(
            self.statement, ast.Expr
        )
        is_local = (
            isinstance(self.target, ast.Name) or self.source.code(owner) in self.evidence.names
        )
        is_local = is_local or (isinstance(owner, ast.Name) and self.evidence.is_view)
        return (
            is_result_used or not is_local or variables.is_read_after(source, self.statement, owner)
        )


def find(source: Source, evidence: Evidence) -> Write | None:
    node = source.node_at(evidence.write)
    if isinstance(node, ast.AugAssign):
        return Write(source, evidence, node, node.target)
    if isinstance(node, ast.Assign):
        items = [each for each in variables.targets_of(node) if isinstance(each, ast.Subscript)]
        named = [each for each in items if source.code(variables.viewed(each)) in evidence.names]
        return Write(source, evidence, node, (named or items)[0]) if items else None
    if isinstance(node, ast.Call):
        if out := _out_keyword(node):
            return Write(source, evidence, node, out.value)
        if variables.called_name(node).endswith("_"):
            target = variables.subject(out_of_place.chain_of(source, node)[0])
            return Write(source, evidence, node, target) if target else None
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


def copy_first(write: Write) -> Iterator[Plan]:
    owner, target = write.owner, write.target
    if not variables.is_path(owner) or not write.can_rebind:
        return
    save = write.source.node_at(write.evidence.save)
    if save and write.source.holds(write.statement, save):  # it would save the copy
        return
    yield from copies.before_the_write(write.source, owner, write.is_private)
    # The owner may be a list or a dict of tensors.
    item = target.value if isinstance(target, ast.Subscript) else None
    if isinstance(item, ast.Subscript) and not write.evidence.is_view:
        yield from copies.before_the_write(write.source, item, False)


def _augmented(write: Write, node: ast.AugAssign) -> Iterator[Plan]:
    source, target = write.source, node.target
    is_part = isinstance(target, ast.Subscript) and write.evidence.is_view
    if is_part or not (variables.is_path(target) and write.can_rebind):
        return
    name = source.code(target)
    if target.lineno == target.end_lineno:
        is_safe = write.is_private and write.keeps_dtype
        edits = out_of_place.augmented(source, node, name)
        yield plan(f"Compute `{name}` out of place", is_safe, *edits)


def _underscores(write: Write, call: ast.Call) -> Iterator[Plan]:
    source, target, statement = write.source, write.target, write.statement
    chain = out_of_place.chain_of(source, call)
    if not all(map(out_of_place.has_twin, chain)):
        return
    title = f"Use `{variables.called_name(call)[:-1]}`, which makes a new tensor"
    edits = out_of_place.without_underscores(source, chain)
    if isinstance(source.parents[chain[-1]], ast.Expr):
        is_part = isinstance(target, ast.Subscript) and write.evidence.is_view
        if variables.is_path(target) and not is_part and write.can_rebind:
            binding = source.insert(source.start(statement), f"{source.code(target)} = ")
            yield plan(title, write.is_private and write.keeps_dtype, binding, *edits)
    elif not variables.untracked_region(source, call):
        is_unseen = is_write_unseen(source, write.evidence, chain[-1], target)
        if is_unseen or not is_read_again(source, chain[-1], target):
            yield plan(title, is_unseen and write.keeps_dtype, *edits)


def is_read_again(source: Source, call: ast.Call, operand: ast.expr) -> bool:
    """Whether the function looks at a call's operand again, rather than at its result."""
    owner, statement = variables.viewed(operand), source.statement(call)
    if not variables.is_path(owner):
        return False
    if any(not source.holds(call, each) for each in variables.reads(source, statement, owner)):
        return True
    if isinstance(statement, ast.Assign) and variables.same(statement.targets[0], owner):
        return False
    return not isinstance(statement, ast.Return) and variables.is_read_after(
        source, statement, owner
    )


def is_write_unseen(source: Source, evidence: Evidence, call: ast.Call, operand: ast.expr) -> bool:
    """Whether a call's write to its operand is seen only through the call's result."""
    if evidence.is_shared or evidence.is_view or is_read_again(source, call, operand):
        return False
    if isinstance(source.parents[call], ast.Expr):
        return False
    owner = variables.viewed(operand)
    if isinstance(owner, ast.Call | ast.BinOp):
        return not evidence.names
    return (
        evidence.names == (source.code(owner),)
        and not any(isinstance(each, Nested) for each in source.ancestors(call))
        and variables.is_private(source, source.statement(call), owner)
    )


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
            is_own and write.can_rebind and not write.evidence.is_view
        ):
            yield plan(
                title, False, source.insert(source.start(write.statement), f"{name} = "), removal
            )
    elif not is_read_again(source, call, target):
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
        if isinstance(write.node, ast.AugAssign) and write.can_rebind:
            yield plan(title, False, removal, *out_of_place.augmented(source, write.node, name))
        yield plan(title, False, removal)
