"""Advice from the text of a write alone, for `run` and `explain` where no analysis has met it."""

import ast

_LONGEST_QUOTE = 70


def quoted(node: ast.AST) -> str:
    text = " ".join(ast.unparse(node).split())
    return f"`{text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + '...'}`"


def cure_for(code: str, write: ast.AST | None) -> str:
    """How to make the same values without the write. `code` is the rule for its form."""
    if code == "IPL101":
        return "use `inplace=False`"
    if isinstance(write, ast.AugAssign) and not isinstance(write.target, ast.Subscript):
        value = ast.BinOp(write.target, write.op, write.value)
        return _use(ast.Assign([write.target], value, lineno=0), "compute it out of place")
    if isinstance(write, ast.AugAssign | ast.Assign):
        target = write.target if isinstance(write, ast.AugAssign) else write.targets[0]
        while isinstance(target, ast.Subscript):
            target = target.value
        if isinstance(target, ast.Name | ast.Attribute):
            name = ast.unparse(target)
            return f"write to a copy, as with `{name} = {name}.clone()` first"
    if code == "IPL102":
        return "compute it out of place"
    return "use the out-of-place form and keep its result, or write to a `.clone()`"


def _use(replacement: ast.AST, otherwise: str) -> str:
    """Code that is cut short could not be typed in."""
    is_short = len(ast.unparse(replacement)) <= _LONGEST_QUOTE
    return f"use {quoted(replacement)}" if is_short else otherwise
