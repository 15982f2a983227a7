"""Finds by text what a function may write by operator, index or method. It errs towards more."""

import re

_LONGEST_LINE = 300
_MAX_NAMES_TRACED = 50  # each costs a search of the whole function
_MAY_WRITE = re.compile(r"[-+*/&|]=|\][ \t]*=[^=]|[a-z]_\(")
_ASSIGNMENT = re.compile(
    r"""[ \t]*(\w+)[^=]*?(?:[-+*/&|]=(?![ \t]*(?:\[|\{|f?["']|len\(|\(.*,))|"""
    r"""(?<!["'])\][ \t]*=(?!=| *(?:nn\.[A-Z]|dict\(|\[\]|\{)))"""
)
# `size: Optional[int] = None` looks like an index assignment.
_ANNOTATION = re.compile(
    r"[ \t]*(?:def \w+\()?(?:[*\w]+(?:=[^,]*)?, *)*(?!else|try|finally|except)[\w.]+ *:(?!.*\):.*=)"
)
_COUNTING = re.compile(
    r"(?:\b[ijkn]|idx|index|count|cnt|num|step|iter|layer|id|depth|epoch|pos|level|block|stage)"
    r"\w*\]? *[-+]= *1$|^[ \t]*\w*(?:stride|dilation|fan_in|fan_out|_idx) *[-+*/]+="
)
_WRITING_CALL = re.compile(
    r"(?:\b(\w+)|[)\]])(?:\.\w+)*(?<!init)(?<!\.data)\.(?!requires_grad_|_)\w+_\(|"
    r"\.data\.(?:mul|div|add|sub|copy|lerp|clamp)_\("
)
_ARITHMETIC = re.compile(r"[ \t]*\w+ *[-+*/|]+=")
_ITEM_SET = re.compile(r"[ \t]*\w+\[(?:[^][]|\[[^][]*\])*\] *=")
_CONSTRUCTOR = re.compile(r"\s*def __init__\(")
_LEAF = re.compile(r"Parameter|requires_grad|\.weight|\.bias|parameters\(|self\.")
_BINDING = re.compile(
    r"^[ \t]*(?:for (?P<items>[\w, ()]+?) in |"
    r"(?P<names>[\w, ()]+?)(?::[^=\n]*)?=(?!=) *)(?P<value>.*)",
    re.M,
)
_CONTAINER = re.compile(r"\{|\[|\(\)|(?:dict|list|OrderedDict|defaultdict)\(")
_PARAMETERS = re.compile(r"def \w+\(.*?\)\s*(?:->[^:]*)?:", re.S)


def written_names(code: str) -> set[str]:
    """The names at the root of what is written, with "" where that is not a name."""
    roots: set[str] = set()
    traced: dict[str, list[str]] = {}
    for start in {code.rfind("\n", 0, found.start()) + 1 for found in _MAY_WRITE.finditer(code)}:
        line = code[start : code.find("\n", start)][:_LONGEST_LINE]
        assignment = None if _ANNOTATION.match(line) else _ASSIGNMENT.match(line)
        if assignment and not _COUNTING.search(line):
            traced.setdefault(assignment[1], []).append(line)
        if call := _WRITING_CALL.search(line):
            roots.add(call[1] or "")
    if len(traced) > _MAX_NAMES_TRACED:
        return roots | set(traced)
    return roots | {name for name in traced if _may_be_tensor(name, traced[name], code)}


def _may_be_tensor(name: str, lines: list[str], code: str) -> bool:
    word = re.compile(rf"\b{name}\b")
    values = [
        ("each " if found["items"] else "") + found["value"]
        for line in code.split("\n")
        if name in line and (found := _BINDING.match(line[:_LONGEST_LINE]))
        if word.search(found["items"] or found["names"])
    ]
    if _CONSTRUCTOR.match(code) and all(map(_ARITHMETIC.match, lines)):
        # Nothing is saved yet, so only writing a leaf can fail.
        return any(map(_LEAF.search, values))
    if not all(_ARITHMETIC.match(line) or _ITEM_SET.match(line) for line in lines):
        return True
    is_parameter = any(word.search(each) for each in _PARAMETERS.findall(code))
    return is_parameter or not values or not all(map(_CONTAINER.match, values))
