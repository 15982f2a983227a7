"""Gives each write of a run its verdict. It is safe only if every use of its tensor was seen."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from ..autograd.tensors import Node, Save, Storage, Write
from ..give_ups import CUT_SHORT
from ..guards import FALSE
from ..interpreter.references import parts_of
from ..interpreter.values import Value
from ..models.torch.context import Torch, tensor_in
from ..syntax import nodes
from .judging import Suspicion


class Verdict(IntEnum):
    """The worst that any entry point found is the one that counts."""

    SAFE = 0
    UNDECIDED = 1
    HAZARD = 2


class Use(NamedTuple):
    operation: str
    node: nodes.Node
    part: str = ""  # what the tensor is to an op that saves it


@dataclass(frozen=True, slots=True)
class Ruling:
    verdict: Verdict
    reason: str  # in which "{}" stands for the cause and its place
    cause: Use | None = None
    bug: object = None  # the key of a hazard's diagnosis


Saves = list[tuple[Node, Save]]
_SAVES_NAMED = 4
_SIMPLE = nodes.Assign | nodes.AugmentedAssign | nodes.Evaluate | nodes.Return


def rulings(
    torch: Torch, suspicions: dict[Write, Suspicion]
) -> Iterator[tuple[Write, Ruling, Saves]]:
    """Each with the saves that are still waiting for a backward when it writes."""
    writes = dict.fromkeys([*torch.graph.writes, *suspicions])
    state = _storages_in(torch.receiver if any(each.storage.saves for each in writes) else None)
    cut_short = next((each for each, *_ in torch.vm.effort.give_ups if each in CUT_SHORT), None)
    for storage in dict.fromkeys(each.storage for each in writes):
        # The next call would write what this one has saved.
        carried = [each for each in storage.saves if storage in state and not _is_freed(each[0])]
        for write, waiting in _with_waiting_saves(torch, storage):
            if write in writes:
                ruling = _ruling(write, suspicions.get(write), waiting, carried)
                if cut_short and ruling.verdict is Verdict.SAFE:
                    ruling = Ruling(Verdict.UNDECIDED, cut_short.value)
                yield write, ruling, waiting


def _ruling(write: Write, suspicion: Suspicion | None, waiting: Saves, carried: Saves) -> Ruling:
    storage, maker = write.storage, use_of(write.made_by)
    if suspicion:
        saver = use_of(suspicion.hazard.node)
        if suspicion.bug:
            reason = "it overwrites what {} saved" if saver else suspicion.hazard.kind.value
            return Ruling(Verdict.HAZARD, reason, saver, suspicion.bug)
        risk = "{} may have saved it" if saver else f"it may be that {suspicion.hazard.kind.value}"
        return Ruling(Verdict.UNDECIDED, f"{risk}; that depends on {suspicion.unseen}", saver)
    if read := next((name for call, name in write.held_by if _is_read_again(call, name)), None):
        reason = f"`{read}` is its input and is read again, so that code sees the new values"
        return Ruling(Verdict.UNDECIDED, reason)
    if waiting:
        reason = "{} saved it, though no backward that needs it was seen"
        return Ruling(Verdict.UNDECIDED, reason, use_of(waiting[0][0]))
    if storage.is_foreign and maker and maker.operation == "the caller":
        return Ruling(Verdict.UNDECIDED, "it comes from the caller, who may have saved it")
    if storage.is_foreign:
        source = "{}" if maker else "code that was not followed"
        return Ruling(Verdict.UNDECIDED, f"it comes from {source}, and may have been saved", maker)
    if (unseen := storage.unseen_use) and unseen.moment.time <= write.moment.time:
        return Ruling(Verdict.UNDECIDED, unseen.risk, Use(unseen.operation, unseen.moment.node))
    if carried:
        reason = "it outlives the call, so the next one overwrites what {} saves in this one"
        return Ruling(Verdict.UNDECIDED, reason, use_of(carried[0][0]))
    if storage.saves and storage.saves[0][0].moment.time < write.moment.time:
        return Ruling(Verdict.SAFE, "no saved copy of it is waiting for a backward")
    return Ruling(Verdict.SAFE, "nothing has saved it")


def use_of(node: Node | None, part: str = "") -> Use | None:
    return Use(node.operation, node.moment.node, part) if node and node.operation else None


def _with_waiting_saves(torch: Torch, storage: Storage) -> Iterator[tuple[Write, Saves]]:
    later = storage.saves[::-1]
    waiting: deque[tuple[Node, Save]] = deque()
    for version, write in enumerate(storage.writes):
        while later and later[-1][1].version <= version:
            waiting.append(later.pop())
        while waiting and _is_freed(waiting[0][0], write.moment.time):
            waiting.popleft()
        found = (
            (node, save)
            for node, save in waiting
            if not _is_freed(node, write.moment.time)
            and torch.guards.are_compatible(save.guard, write.guard)
        )
        yield write, list(islice(found, _SAVES_NAMED))


@lru_cache(maxsize=256)
def _is_read_again(call: nodes.Node, name: str) -> bool:
    """Whether a variable is used beside or after a call that it may be passed to."""
    simple = [each for each in nodes.walk(call.at.unit.statements) if isinstance(each, _SIMPLE)]
    own = next((each for each in simple if any(part is call for part in nodes.walk(each))), None)
    if own is None:
        return False

    def mentions(root: tuple[object, ...]) -> int:
        return sum(type(each) is nodes.Name and each.name == name for each in nodes.walk(root))

    rebinds = mentions(own.targets) if isinstance(own, nodes.Assign) else 0
    if mentions(own) > mentions(call) + rebinds:
        return True
    later = [each for each in simple if each.at.number > own.at.number and mentions(each)]
    if rebinds or isinstance(own, nodes.Return) or not later:
        return False
    first = min(later, key=lambda each: each.at.number)
    return not isinstance(first, nodes.Assign) or mentions(first) > mentions(first.targets)


def _is_freed(node: Node, before: float = float("inf")) -> bool:
    return any(
        each.moment.time < before and each.retains == FALSE and not each.is_assumed
        for each in node.freed_by
    )


def _storages_in(owner: Value) -> set[Storage]:
    found, seen, pending = set(), {id(owner)}, [owner]
    for value in pending:
        if tensor := tensor_in(value):
            found.add(tensor.storage)
        fresh = [each for each in parts_of(value) if id(each) not in seen]
        seen.update(map(id, fresh))
        pending += fresh
    return found
