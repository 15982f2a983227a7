"""What is known of one failure, and its words. `check`, `explain` and `run` each fill one in."""

import ast
from dataclasses import dataclass

from .wordings import CUTS, word

_LONGEST_QUOTE = 70
_CLONE = "clone the tensor where it is saved"


class Label:
    """Of the places that together make a failure."""

    SET_UP = "set up here"
    LEAF = "the leaf is made here"
    VIEW = "the view is made here"
    HOOK = "the hook is set here"
    WRITE = "overwritten here"
    CUT = "the graph is cut here"
    MADE = "made here"
    OPTIMIZER = "the optimizer"
    KEPT = "kept for a later iteration here"
    FREED = "freed by this backward"
    NEEDED = "needed by this backward"


@dataclass(frozen=True)
class Account:
    """Code is quoted and places are in words, such as "line 3". What is not known is empty."""

    code: str
    special_case: str = ""  # a key of the wordings that stands in for the code
    part: str = "tensors"  # what the tensor is to the op that saved it
    saver: str = ""
    saved_at: str = ""
    view: str = ""  # what made a view that may not be written
    view_at: str = ""
    write: str = ""
    written_at: str = ""
    carrier: str = ""
    cut: str = ""  # how the graph is lost: a key of `CUTS`
    optimizer_at: str = ""
    freed_at: str = ""
    needed_at: str = ""
    is_option: bool = False  # `inplace=True` asks for the write
    is_installed: bool = False  # the write is in a package, which its user cannot edit
    is_partial: bool = False  # it writes some items, or a view
    is_state: bool = False  # the tensor is a parameter or a buffer
    is_layers_own: bool = False  # a layer reads it from itself, and so takes no copy
    rewrite: str = ""  # from `out_of_place`

    @property
    def problem(self) -> str:
        """It follows the quoted culprit."""
        return self._worded()[0]

    @property
    def advice(self) -> str:
        return self._worded()[1]

    @property
    def save_label(self) -> str:
        return f"saved here: the {self.part} of {self.saver}"

    def _worded(self) -> tuple[str, str]:
        backward = f"the backward at {self.needed_at}" if self.needed_at else "backward"
        freer = f"the backward at {self.freed_at}" if self.freed_at else "an earlier backward"
        saved = f"the {self.part} that {self.saver or 'an op'} saved for backward"
        spoilt = f"{_placed(self.write, self.written_at)} has overwritten"
        phrases = {
            "backward": backward,
            "freer": freer,
            "saved": _placed(saved, self.saved_at),
            "view": _placed(self.view or "an op", self.view_at),
            "written_at": self.written_at,
            "spoilt": spoilt if self.write else "an earlier backward has freed",
            "cuts": CUTS[self.cut][0] if self.cut else "",
            "optimizer": "the optimizer" + (self.optimizer_at and f" at {self.optimizer_at}"),
            "cure": CUTS[self.cut][1] if self.cut else self._cure(),
            "other_cure": "before that forward" if self.is_layers_own else "give that op a clone",
            "silent_cure": f"move it after {backward}" if self.is_state else "write to a copy",
            "detach": f"detach every tensor of the state in {self.carrier or 'it'}",
        }
        return word(self.special_case or self.code, phrases)

    def _cure(self) -> str:
        """For a finding that gets no planned edit. Code that is not planned may well fail."""
        if self.code == "IPL106" and "backward hook" in self.view:
            return "hook the tensor instead, by calling `register_hook` on it in a forward hook"
        if self.is_installed and not self.is_option:
            return f"the write is the package's own, so {_CLONE}"
        if self.code == "IPL106":
            return "index the base instead if the write must reach it, or else work on a clone"
        if self.is_option:
            return "switch its in-place option off, and use its result"
        if self.is_partial:
            return f"{_CLONE}, or collect the parts and join them afterwards"
        if self.rewrite:
            return f"use {self.rewrite} if nothing else should see the write, or else {_CLONE}"
        return f"work out of place and use the result, or {_CLONE}"


def _placed(text: str, place: str) -> str:
    return f"{text} ({place})" if place else text


def as_code(text: str) -> str:
    return f"`{text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + '...'}`"


def operation_name(label: str) -> str:
    is_prose = label[:1].isupper() or label.startswith("`") or " " in label or label == "indexing"
    return label if is_prose else f"`{label}`"


def quoted(node: ast.AST) -> str:
    try:
        return as_code(" ".join(ast.unparse(node).split()))
    except RecursionError:
        return "this code"


def out_of_place(write: ast.AST | None) -> str:
    """`x = x + y` for `x += y`, unless it is too long to quote whole."""
    if not (isinstance(write, ast.AugAssign) and isinstance(write.target, ast.Name)):
        return ""
    value = ast.BinOp(write.target, write.op, write.value)
    text = quoted(ast.Assign([write.target], value, lineno=0))
    return text if text.endswith("`") and not text.endswith("...`") else ""
