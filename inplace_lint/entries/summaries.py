"""What a definition's text suggests, found without parsing it. Each answer errs towards yes."""

import re
from functools import cached_property
from weakref import WeakKeyDictionary

from ..syntax.units import Unit
from .written_names import written_names

TRAINS = re.compile(
    r"backward\((?<!def backward\()|grad\((?<!\wgrad\()|def training_step|DDP\(|"
    r"DistributedDataParallel\("
)
_OPTIMIZES = re.compile(
    r"\.step\((?<!scheduler\.step\()(?<!env\.step\()|\.fit\(|optim(?:i[sz]er\w*|\.\w+|_\w+|)[(,)]"
)
_COMMENTS = re.compile(r'""".*?"""|#[^\n]*', re.S)
_STRINGS = re.compile(r"""(["']).*?\1""")
_MAKES_LEAF = re.compile(r"requires_grad|Parameter\(|\.(?:weight|bias)\b.*=|\.parameters\(")
_OPTION = re.compile(
    r"inplace(?!\s*(?::\s*bool\s*)?=\s*(?:False|None)\b)|max_norm=|\(.*, out=|"
    r"(?:LU|lu|rop|Hard|ish).*[(,] *True\)"
)
_RISKY_OPTION = re.compile(r"rop.*(?:inplace|[(,] *True\))|max_norm=|, out=")
_LEADING_OPTION = re.compile(r"(?:Sequential\(|\[)\s*[\w.]+\([^()]*(?:inplace|True\))")
_ACTIVATION = r"(?i)(?:elu|act|drop|swish|silu|mish|nonlin)\w*\({}[,)]"
_SIGNATURE = re.compile(r"def (\w+)\(([^)]*)")
_NAME = re.compile(r"""(?<![\w.'"])(?!self\b)([A-Za-z_][\w.]*)(?=[(,)\[}\n])""")
_ATTRIBUTE = re.compile(r"""[."'](\w+)""")
_COMPUTED_ATTRIBUTE = re.compile(r"""getattr\((?!\s*[\w.]+,\s*["']\w+["'][,)])\s*self,""")
_INNER_IMPORT = re.compile(r"^[ \t]+(?:from (\.*)([\w.]*) import|import ([\w.]+))", re.M)


class Summary:
    def __init__(self, text: str, members: "list[Summary] | None" = None) -> None:
        self._text = text
        self._members = members

    @cached_property
    def _code(self) -> str:
        return _COMMENTS.sub("", self._text) + "\n"

    @cached_property
    def _written(self) -> set[str]:
        if self._members is None:
            return written_names(self._code)
        return {name for member in self._members for name in member._written}

    @cached_property
    def _has_option(self) -> bool:
        code = self._code
        is_possible = "inplace" in code or "True)" in code or "max_norm" in code or "out=" in code
        return is_possible and bool(_OPTION.search(code))

    @property
    def writes(self) -> bool:
        return self._has_option or bool(self._written)

    @property
    def depends_on_callers(self) -> bool:
        """An in-place activation in the middle of a block is safe or not whoever calls it."""
        is_risky = self._has_option and _RISKY_OPTION.search(self._code)
        return bool(self._written or is_risky) or self.starts_in_place

    @cached_property
    def writes_arguments(self) -> bool:
        return self.starts_in_place or bool(
            self._written and any(not self._written.isdisjoint(n) for n, _ in self._signatures)
        )

    @cached_property
    def starts_in_place(self) -> bool:
        """Whether its input may go straight into an in-place activation."""
        if not self._has_option:
            return False
        for names, end in self._signatures:
            first_use = re.search(rf".*\b{names[0]}\b.*", self._code[end:])
            if first_use and re.search(_ACTIVATION.format(names[0]), first_use[0]):
                return True
        return bool(_LEADING_OPTION.search(self._code))

    @cached_property
    def _signatures(self) -> list[tuple[list[str], int]]:
        """The parameters of what a call of it runs, and where they end."""
        found = []
        for signature in _SIGNATURE.finditer(self._code):
            names = re.findall(r"(?:^|,)\s*(?!self\b)(\w+)", signature[2])
            is_method = self._members or signature[2].lstrip().startswith(("self", "cls"))
            if names and (not is_method or signature[1] in ("forward", "__call__")):
                found.append((names, signature.end()))
        return found

    @cached_property
    def makes_leaf(self) -> bool:
        """Strings are left out, since the keys of a state dict look like parameters."""
        return bool(_MAKES_LEAF.search(_STRINGS.sub("", self._code)))

    @cached_property
    def trains(self) -> bool:
        return bool(TRAINS.search(self._code))

    @cached_property
    def mentions_training(self) -> bool:
        """It may leave the backward to a helper or a framework."""
        return self.trains or bool(_OPTIMIZES.search(self._code))

    @cached_property
    def names(self) -> list[str]:
        """The dotted names that it calls or passes on."""
        return list(dict.fromkeys(_NAME.findall(self._code)))

    @cached_property
    def attributes(self) -> frozenset[str]:
        """The methods that it may use, also by `getattr` or as in `forward = _run`."""
        return frozenset([*_ATTRIBUTE.findall(self._code), *self.names])

    @cached_property
    def computes_attributes(self) -> bool:
        return bool(_COMPUTED_ATTRIBUTE.search(self._code))

    @cached_property
    def inner_imports(self) -> list[tuple[str, int]]:
        found = _INNER_IMPORT.findall(self._code) if "import " in self._code else []
        return [(name or plain, len(dots)) for dots, name, plain in found]


_SUMMARIES: WeakKeyDictionary[Unit, Summary] = WeakKeyDictionary()


def summary(unit: Unit) -> Summary:
    found = _SUMMARIES.get(unit)
    if found is None:
        members = None if unit.members is None else [summary(each) for each in unit.members]
        found = _SUMMARIES[unit] = Summary(unit.text, members)
    return found
