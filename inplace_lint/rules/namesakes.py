"""Asks a project's source about a method that was taken for a network because of its name."""

import builtins
import sys

from ..entries.traits import BUILTIN_METHODS
from ..index.definitions import Definition, Definitions
from ..index.reading import facts
from ..index.users import definers_of
from ..models.torch import tensors
from ..models.unseen import opaque_modules
from ..syntax.units import Kind
from .diagnosis import Diagnosis

_PLAIN_METHODS = BUILTIN_METHODS | {"astype"}


def rests_on_wrong_guess(diagnosis: Diagnosis) -> bool:
    """Whether the project has methods of that name, and none of them can run a network."""
    torch, node = diagnosis.runs[0], diagnosis.hazard.node
    callee = opaque_modules.guessed_network(torch, node) if node else None
    if callee is None or not callee.is_attribute:
        return False
    found = definers_of(torch.vm.project, torch.vm.script, callee.name)
    return bool(found) and all(
        callee.name in each.unit.names
        and set(each.top.bases) <= {"object"}
        and _is_plain(Definitions(torch.vm.project, each.module), each, [])
        for each in found
    )


def _is_plain(definitions: Definitions, part: Definition, seen: list[Definition]) -> bool:
    """Whether it calls only Python, NumPy and tensor operations, on nothing that may be weights."""
    found = facts(part.unit)
    if part.unit.kind is not Kind.FUNCTION or not {"weight", "bias"}.isdisjoint(found.attributes):
        return False
    seen.append(part)
    for callee in found.calls:
        owner, dot, name = callee.rpartition(".")
        helpers = definitions.seen_from(part, callee)
        if owner == "self":
            members = (each for each in part.top.members or () if name in each.names)
            helpers = [part._replace(unit=each) for each in members]
        if helpers:
            if not all(each in seen or _is_plain(definitions, each, seen) for each in helpers):
                return False
        elif owner == "self" or not _is_plain_call(owner if dot else None, name):
            return False
    return True


def _is_plain_call(owner: str | None, name: str) -> bool:
    if owner is None:
        return hasattr(builtins, name)
    package = owner.partition(".")[0]
    if package in ("torch", "numpy") or package in sys.stdlib_module_names:
        return not owner.startswith("torch.nn")
    return name in _PLAIN_METHODS or tensors.is_method(name)
