"""Judges by text whether code can reach a write, so that most of a library is never parsed."""

import re
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from ..project.definitions import Definition, Definitions
from ..project.modules import SourceModule
from ..syntax.units import Kind, Unit

_COMMENTS = re.compile(r'"""[\s\S]*?"""|#.*')
_IN_PLACE_OPTION = re.compile(
    r"inplace(?!\s*(?::\s*bool\s*)?=\s*False)|max_norm|\bout=|(?:LU|lu|[dD]rop|Hard|ish).*\bTrue\)"
)
_WRITE = re.compile(
    r"""(?x)
    ^[ \t]* (\w+) [^=\n]*? (?: [-+*/&|]=(?![ \t]*(?:1$|\[|f?["']|len\(|\(.*,)) | (?<!["'])\][ \t]*=(?!=) )
    | (?: \b(\w+) | [)\]] ) (?:\.\w+)* (?<!init)(?<!\.data) \.(?!requires_grad_|_)\w+_\(
    | \.data\.(?:mul|div|add|sub|copy|lerp|clamp)_\(
    """,
    re.M,
)
_SIGNATURE = re.compile(r"def \w+\(([^)]*)")
_NAME = re.compile(r"(?<![\w.'\"])(?!self\b)([A-Za-z_]\w*(?:\.\w+)*)(?=[(,)\[}\n])")
_INNER_IMPORT = re.compile(r"^[ \t]+(?:from (\.*)([\w.]*) import|import ([\w.]+))", re.M)
TRAINS = re.compile(
    r"(?<!def )(?:\b|manual_)backward\(|\bgrad\(|def training_step|DDP\(|DistributedDataParallel\("
)
_MAX_DEFINITIONS = 500


class _Summary:
    def __init__(self, unit: Unit) -> None:
        code = _COMMENTS.sub("", unit.text)
        roots = {first or second for first, second in _WRITE.findall(code)}
        has_option = bool(_IN_PLACE_OPTION.search(code))
        parameters = set(re.findall(r"\w+", " ".join(_SIGNATURE.findall(code))))
        self.writes = has_option or bool(roots)
        self.writes_arguments = has_option or not roots.isdisjoint(parameters - {"self"})
        self.names = list(dict.fromkeys(_NAME.findall(code + "\n")))
        self.trains = bool(TRAINS.search(code))
        found = _INNER_IMPORT.findall(code) if "import " in code else []
        self.inner_imports = [(name or plain, len(dots)) for dots, name, plain in found]


_SUMMARIES: WeakKeyDictionary[Unit, _Summary] = WeakKeyDictionary()


def _summary(unit: Unit) -> _Summary:
    if unit not in _SUMMARIES:
        _SUMMARIES[unit] = _Summary(unit)
    return _SUMMARIES[unit]


def writes(unit: Unit) -> bool:
    return _summary(unit).writes


def _closure(
    definitions: Definitions, start: list[Definition], crosses_files: bool
) -> Iterator[tuple[SourceModule, _Summary]]:
    """Some definitions, and all that they use."""
    pending, seen = list(start), {unit for _, unit in start}
    for module, unit in pending:
        summary = _summary(unit)
        yield module, summary
        for name in summary.names:
            if crosses_files:
                used = definitions.of(module, name)
            else:
                used = [(module, each) for each in module.binders.get(name.partition(".")[0], ())]
            for each in used:
                if each[1] not in seen and each[1].kind not in (Kind.IMPORT, Kind.SCRIPT):
                    seen.add(each[1])
                    pending.append(each)


def may_reach_write(definitions: Definitions, module: SourceModule, unit: Unit) -> bool:
    """Whether a definition writes, or hands tensors to imported code that writes its arguments."""
    names: dict[str, None] = {}
    for _, summary in _closure(definitions, [(module, unit)], crosses_files=False):
        if summary.writes:
            return True
        names.update(dict.fromkeys(summary.names))
    imported = [each for name in names for each in definitions.of(module, name)]
    used = _closure(definitions, imported, crosses_files=False)
    return any(summary.writes_arguments for _, summary in used)


def may_train(definitions: Definitions, module: SourceModule, units: list[Unit]) -> bool:
    start = [(module, unit) for unit in units]
    for count, (source, summary) in enumerate(_closure(definitions, start, crosses_files=True)):
        if summary.trains or count > _MAX_DEFINITIONS:
            return True
        if any(
            TRAINS.search(each.text)
            for each in definitions.imported_in(source, summary.inner_imports)
        ):
            return True
    return False
