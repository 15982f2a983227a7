"""Calls libcst's parser, on text that is safe to give it."""

from collections.abc import Mapping
from typing import Any

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from . import limits


def parse(text: str, first_line: int) -> cst.Module:
    limits.check_depth(text, first_line)
    try:
        return cst.parse_module(text + "\n\n")
    except (cst.ParserSyntaxError, cst.CSTValidationError) as error:
        line = first_line - 1 + min(getattr(error, "raw_line", 1), text.count("\n") + 1)
        # It goes on to list every token that it would have accepted.
        reason = str(getattr(error, "message", error)).partition(": expected")[0]
        raise limits.UnreadableError(f"libcst cannot parse it ({reason})", line) from None


class _Wrapper(MetadataWrapper):
    def visit_batched(self, visitors: Any, *rest: Any, **options: Any) -> cst.CSTNode:
        """libcst would walk the whole tree even for no visitor, which doubles the cost."""
        return super().visit_batched(visitors, *rest, **options) if visitors else self.module


def positions(module: cst.Module) -> Mapping[cst.CSTNode, CodeRange]:
    return _Wrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
