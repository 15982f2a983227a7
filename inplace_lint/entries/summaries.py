"""What a definition's text suggests, found without parsing it. Each answer errs towards yes."""

import re
from functools import cached_property
from weakref import WeakKeyDictionary

from ..syntax.units import Unit

TRAINS = re.compile(
    r"backward\((?<!def backward\()|grad\((?<!\wgrad\()|def training_step|DDP\(|"
    r"DistributedDataParallel\("
)
_OPTIMIZES = re.compile(r"\.step\(|\.fit\(|optim(?:i[sz]er\w*|\.\w+|_\w+|)[(,)]")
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
_MAY_WRITE = re.compile(r"[-+*/&|]=|\][ \t]*=[^=]|[a-z]_\(")
_ASSIGNMENT = re.compile(
    r"""[ \t]*(\w+)[^=]*?(?:[-+*/&|]=(?![ \t]*(?:\[|f?["']|len\(|\(.*,))|"""
    r"""(?<!["'])\][ \t]*=(?!=| *(?:nn\.[A-Z]|dict\(|\[\]|\{)))"""
)
# `size: Optional[int] = None` looks like an index assignment.
_ANNOTATION = re.compile(
    r"[ \t]*(?:def \w+\()?(?:[*\w]+(?:=[^,]*)?, *)*(?!else|try|finally|except)[\w.]+ *:(?!.*\):.*=)"
)
_CONSTRUCTOR = re.compile(r"^([ \t]+)def __init__\(.*(?:\n(?:\1[ \t)].*|[ \t]*$))*", re.M)
_ARITHMETIC = re.compile(r"^[ \t]+(\w+) *(?:[-+*/]|//)=.*", re.M)
_HOLDS_LEAF = r"\b{}\b.*(?:Parameter|requires_grad|\.weight|\.bias|parameters\(|(?:= |in )self\.)"
_COUNTING = re.compile(
    r"(?:\b[ijkn]|idx|index|count|cnt|num|step|iter|layer|id|depth|epoch|pos|level|block|stage)"
    r"\w*\]? *[-+]= *1$|^[ \t]*\w*(?:stride|dilation|fan_in|fan_out|_idx) *[-+*/]+="
)
_WRITING_CALL = re.compile(
    r"(?:\b(\w+)|[)\]])(?:\.\w+)*(?<!init)(?<!\.data)\.(?!requires_grad_|_)\w+_\(|"
    r"\.data\.(?:mul|div|add|sub|copy|lerp|clamp)_\("
)
_SIGNATURE = re.compile(r"def (\w+)\(([^)]*)")
_NAME = re.compile(r"""(?<![\w.'"])(?!self\b)([A-Za-z_][\w.]*+)(?=[(,)\[}\n])""")
_INNER_IMPORT = re.compile(r"^[ \t]+(?:from (\.*)([\w.]*) import|import ([\w.]+))", re.M)


class Summary:
    def __init__(self, text: str) -> None:
        self._code = _COMMENTS.sub("", text) + "\n"

    @cached_property
    def _written(self) -> set[str]:
        """The names at the root of what it writes by operator, index or method."""
        code, roots = _CONSTRUCTOR.sub(_without_arithmetic, self._code), set()
        for start in {
            code.rfind("\n", 0, found.start()) + 1 for found in _MAY_WRITE.finditer(code)
        }:
            line = code[start : code.find("\n", start)][:300]
            found = None if _ANNOTATION.match(line) else _ASSIGNMENT.match(line)
            found = found or _WRITING_CALL.search(line)
            if found and not _COUNTING.search(line):
                roots.add(found[1] or "")
        return roots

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
        return bool(self._written or is_risky) or self.writes_arguments

    @cached_property
    def writes_arguments(self) -> bool:
        if not self.writes:
            return False
        if self._has_option and _LEADING_OPTION.search(self._code):
            return True
        for signature in _SIGNATURE.finditer(self._code):
            names = re.findall(r"(?:^|,)\s*(?!self\b)(\w+)", signature[2])
            is_method = signature[2].lstrip().startswith(("self", "cls"))
            if names and (not is_method or signature[1] in ("forward", "__call__")):
                if not self._written.isdisjoint(names):
                    return True
                first_use = re.search(rf".*\b{names[0]}\b.*", self._code[signature.end() :])
                pattern = _ACTIVATION.format(names[0])
                if self._has_option and first_use and re.search(pattern, first_use[0]):
                    return True
        return False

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
    def inner_imports(self) -> list[tuple[str, int]]:
        found = _INNER_IMPORT.findall(self._code) if "import " in self._code else []
        return [(name or plain, len(dots)) for dots, name, plain in found]


def _without_arithmetic(constructor: re.Match[str]) -> str:
    """Nothing is saved yet in `__init__`, so `stride *= 2` matters only if that may be a leaf."""
    code = constructor[0]
    return _ARITHMETIC.sub(
        lambda line: line[0] if re.search(_HOLDS_LEAF.format(line[1]), code) else "", code
    )


_SUMMARIES: WeakKeyDictionary[Unit, Summary] = WeakKeyDictionary()


def summary(unit: Unit) -> Summary:
    if unit not in _SUMMARIES:
        _SUMMARIES[unit] = Summary(unit.text)
    return _SUMMARIES[unit]
