"""The tensors that live graphs have saved, and the write that spoiled each."""

from collections.abc import Iterable
from dataclasses import dataclass

from torch import Tensor

from inplace_lint.runtime import memory
from inplace_lint.runtime.sites import Site
from inplace_lint.runtime.writes import Manner, Write


@dataclass(eq=False, slots=True)
class Saved:
    tensor: Tensor
    version: int
    storage: int
    op: str
    site: Site | None
    part: str
    """What the tensor is to the op: "output", or the name of an argument."""
    layout: memory.Layout | None = None
    """Set if the graph may not hold the memory. Then neither does `tensor`, which only counts."""
    is_hooked: bool = False
    """Saved through the program's hooks, so PyTorch will not check it."""
    write: Write | None = None
    """The first write that raised the version."""
    hidden_write: Write | None = None
    """The write that changed the values and left the version alone."""
    fingerprint: memory.Fingerprint | None = None
    """Of the values as saved. Taken only once a write may pass unchecked."""
    was_freed: bool = False
    """Sharded training frees and refills a storage, so its values cannot be compared."""

    @staticmethod
    def of(tensor: Tensor, op: str, site: Site | None, part: str) -> "Saved":
        saved = Saved(tensor, tensor._version, memory.storage_key(tensor), op, site, part)
        if memory.is_borrowed(tensor) and not memory.is_weight(tensor):
            saved.fingerprint = memory.fingerprint(tensor)
        return saved

    @staticmethod
    def of_counter(tensor: Tensor, op: str, site: Site | None, part: str) -> "Saved":
        counter, storage = memory.version_counter(tensor), memory.storage_key(tensor)
        return Saved(counter, tensor._version, storage, op, site, part, memory.layout_of(tensor))

    def has_new_version(self) -> bool:
        return bool(self.tensor._version != self.version)

    def has_new_values(self) -> bool:
        if self.fingerprint is None:
            return False
        return memory.fingerprint(self.tensor) not in (None, self.fingerprint)


class Receipt:
    """Held by the graph for as long as it holds the tensor. The entry ends with it."""

    __slots__ = ("_ledger", "saved")

    def __init__(self, ledger: "Ledger", saved: Saved) -> None:
        self._ledger = ledger
        self.saved = saved

    def __del__(self) -> None:
        self._ledger.forget(self.saved)


class Ledger:
    """Receipts die at any moment and on any thread, so every loop here runs over a copy."""

    def __init__(self) -> None:
        self.intact: dict[int, set[Saved]] = {}
        """By storage."""
        self.spoiled: set[Saved] = set()

    def enter(self, saved: Saved) -> Receipt:
        self._watch(saved)
        return Receipt(self, saved)

    def forget(self, saved: Saved) -> None:
        self._unwatch(saved)
        self.spoiled.discard(saved)

    def note_freed(self, storage: int) -> None:
        for saved in list(self.intact.get(storage, ())):
            saved.was_freed = True

    def before_write(self, manner: Manner, targets: Iterable[Tensor]) -> list[Saved]:
        """Return the entries that the write may change without autograd's noticing."""
        exposed = []
        checksums = _Checksums()
        for target in targets:
            for saved in self._aliases_of(target):
                if saved.has_new_version():
                    self._unwatch(saved)  # An unseen write came first; this one is not to blame.
                elif saved.layout:
                    if saved.is_hooked and memory.share_version(target, saved.tensor):
                        saved.fingerprint = memory.fingerprint(memory.view(target, saved.layout))
                elif _is_exposed(saved, manner, target):
                    saved.fingerprint = saved.fingerprint or checksums.of(saved)
                    exposed.append(saved)
        return exposed

    def after_write(
        self, op: str, manner: Manner, targets: Iterable[Tensor], exposed: list[Saved]
    ) -> None:
        if manner is Manner.DATA_ASSIGNMENT:
            for saved in exposed:
                self._unwatch(saved)
                saved.storage = memory.storage_key(saved.tensor)
                self._watch(saved)
        # Looked up afresh, since `x.mul_(x)` saves the very tensor that it overwrites.
        bumped = [s for target in targets for s in self._aliases_of(target) if s.has_new_version()]
        if not bumped and not exposed:
            return
        write = Write.now(op, manner)
        for saved in bumped:
            saved.write = write
            self._unwatch(saved)
            self.spoiled.add(saved)
        checksums = _Checksums()
        for saved in exposed:
            if saved.write is not None:
                continue
            if manner is Manner.NUMPY:  # The array can be written at any later time.
                saved.hidden_write = saved.hidden_write or write
            elif checksums.of(saved) == saved.fingerprint:
                if saved in self.spoiled:  # The values are back as they were saved.
                    saved.hidden_write = None
                    self.spoiled.discard(saved)
            elif saved not in self.spoiled:
                saved.hidden_write = write
                self.spoiled.add(saved)

    def _aliases_of(self, tensor: Tensor) -> list[Saved]:
        return list(self.intact.get(memory.storage_key(tensor), ()))

    def _watch(self, saved: Saved) -> None:
        self.intact.setdefault(saved.storage, set()).add(saved)

    def _unwatch(self, saved: Saved) -> None:
        entries = self.intact.get(saved.storage)
        if entries is not None:
            entries.discard(saved)
            if not entries:
                self.intact.pop(saved.storage, None)


def _is_exposed(saved: Saved, manner: Manner, target: Tensor) -> bool:
    if saved.was_freed:
        return False
    if manner is Manner.DATA_ASSIGNMENT:
        return saved.tensor is target  # Its aliases keep the old memory.
    if not manner.may_skip_version and memory.share_version(target, saved.tensor):
        return False
    return memory.may_overlap(target, saved.tensor)


class _Checksums:
    """A recurrent layer saves one weight at every time step; this reads it once."""

    def __init__(self) -> None:
        self._by_view: dict[object, memory.Fingerprint | None] = {}

    def of(self, saved: Saved) -> memory.Fingerprint | None:
        tensor = saved.tensor
        if not memory.has_plain_memory(tensor):
            return None
        view = (saved.storage, memory.layout_of(tensor))
        if view not in self._by_view:
            self._by_view[view] = memory.fingerprint(tensor)
        return self._by_view[view]
