"""Works out why PyTorch raised, or why a gradient is wrong, and files a report for each cause."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from torch.autograd.function import BackwardCFunction

from inplace_lint.rules.errors import Error
from inplace_lint.runtime import blind_spots, memory
from inplace_lint.runtime.diagnosis import Diagnosis
from inplace_lint.runtime.graph import VIEW, Node, base_of, record_of
from inplace_lint.runtime.iterations import Backward, History
from inplace_lint.runtime.ledger import Ledger, Saved
from inplace_lint.runtime.notes import add_note
from inplace_lint.runtime.origins import Origins
from inplace_lint.runtime.reports import Report
from inplace_lint.runtime.sites import Site
from inplace_lint.runtime.source import constructor_near
from inplace_lint.runtime.traces import Trace
from inplace_lint.runtime.writes import Manner, Write

_REPORTED = "inplace-lint: "


class Investigator:
    def __init__(self, ledger: Ledger, origins: Origins, history: History) -> None:
        self._history = history
        self._ledger = ledger
        self._origins = origins

    def backward_failed(self, found: Trace, error: RuntimeError, backward: Backward) -> None:
        kind = Error.in_text(str(error))
        if kind not in (Error.OVERWRITTEN, Error.FREED) or _is_noted(error):
            return
        diagnoses = self._freed(backward) if kind is Error.FREED else []
        # What the failed backward has run is freed or sound, so all of these lay ahead of it.
        if not diagnoses:
            diagnoses = self._overwritten(backward, str(error))
        for report in dict.fromkeys(self._file(found, each) for each in diagnoses):
            add_note(error, f"{_REPORTED}{report.code} {report.headline}")
        if not diagnoses and kind is Error.OVERWRITTEN:
            add_note(error, _REPORTED + blind_spots.UNTRACED_SAVE)

    def _overwritten(self, backward: Backward, message: str) -> list[Diagnosis]:
        """One for each line that writes: a step spoils every layer, and one report says it."""
        confirmed = [
            saved
            for saved in backward.suspects
            if f"version {saved.tensor._version}; expected version {saved.version} " in message
        ]
        by_write: dict[object, list[tuple[Node, Saved]]] = {}
        for node, record in backward.records:
            changed = [s for s in record.saves if s.has_new_version() and not s.layout]
            for saved in changed + (confirmed if record is backward.running else []):
                write = saved.write
                key = (write.site.key(), id(write.site.module())) if write else saved.site
                by_write.setdefault(key, []).append((node, saved))
        diagnoses = []
        for (node, saved), *others in by_write.values():
            diagnosis = self._of_save(Error.OVERWRITTEN, saved, saved.write, node, backward)
            also = [other.site for _, other in others if other.site]
            diagnoses.append(replace(diagnosis, also_saved_at=also))
        return diagnoses

    def _of_save(
        self,
        error: Error | None,
        saved: Saved,
        write: Write | None,
        node: Node,
        backward: Backward | None,
    ) -> Diagnosis:
        leftover = None
        if write and backward and saved.site:
            is_step = write.step is not None
            leftover = self._history.leftover(node, saved.site, write.site.time, is_step, backward)
        return Diagnosis(
            error,
            write,
            saved=saved,
            saver=saved.op or (node.name() if node else ""),
            saved_at=saved.site,
            node_name=node.name() if node else "",
            needed_at=backward.site if backward else None,
            leftover=leftover,
        )

    def _freed(self, backward: Backward) -> list[Diagnosis]:
        record = backward.running
        if not (record and record.site and record.freed_by) or record.freed_by is backward.site:
            return []
        node = next(node for node, each in backward.records if each is record)
        freed = record.freed_by
        diagnosis = Diagnosis(
            Error.FREED,
            None,
            saver=record.op,
            saved_at=record.site,
            node_name=node.name(),
            needed_at=backward.site,
            freed_at=freed,
            leftover=self._history.leftover(node, record.site, freed.time, False, backward),
            spans_a_step=self._history.stepped_after(freed),
        )
        return [diagnosis]

    def op_failed(
        self,
        found: Trace,
        error: RuntimeError,
        op: str,
        manner: Manner | None,
        operands: Sequence[Tensor],
    ) -> None:
        """PyTorch stops on the line that writes a leaf or a view, but not on what made it one."""
        kind = Error.in_text(str(error))
        if _is_noted(error) or not operands:
            return
        if kind is Error.STALE_VIEW:
            diagnosis = self._stale_view(operands)
        elif kind is Error.LEAF and manner:
            leaves = [base for base in map(base_of, operands) if base.requires_grad]
            made_at = self._origins.of_leaf(operands[0]) or self._origins.of_leaf(leaves[0])
            diagnosis = Diagnosis(kind, Write.now(op, manner), made_at=made_at)
        elif kind is Error.VIEW and manner:
            diagnosis = self._view(operands[0], Write.now(op, manner))
        else:
            return
        if diagnosis:
            report = self._file(found, diagnosis)
            add_note(error, f"{_REPORTED}{report.code} {report.headline}")

    def _view(self, view: Tensor, write: Write) -> Diagnosis:
        node = view.grad_fn
        # A view of a forbidden view is forbidden too.
        while (record := record_of(node)) and not _forbids_writing(node):
            node = node.next_functions[0][0]  # type: ignore[union-attr]
        if not (record and record.site):
            return Diagnosis(Error.VIEW, write)
        module = record.site.module()
        if record.op == "BackwardHookFunction" and module is not None:
            hooked_at = self._origins.hooks.get(module)  # type: ignore[no-untyped-call]
            return Diagnosis(Error.VIEW, write, made_at=hooked_at, is_hook=True)
        return Diagnosis(Error.VIEW, write, saver=record.op, made_at=record.site)

    def _stale_view(self, operands: Sequence[Tensor]) -> Diagnosis | None:
        storages = set(map(memory.storage_key, operands))
        for saved in list(self._ledger.spoiled):
            if saved.part == VIEW and saved.storage in storages:
                return Diagnosis(Error.STALE_VIEW, saved.write, saver=saved.op, made_at=saved.site)
        return None

    def values_changed(self, found: Trace, saved: Saved, backwards: Sequence[Backward]) -> None:
        """Backward is reading other values than were saved, and PyTorch lets it."""
        node = torch._C._current_autograd_node()
        write = saved.write if saved.is_hooked else saved.hidden_write
        cause = ("silent", _place_of(write.site if write else saved.site))
        if node is not None and not found.has_report(cause) and _is_read(saved, node):
            diagnosis = self._of_save(None, saved, write, node, next(iter(backwards), None))
            found.add_report(cause, self._with_layer(diagnosis).report())

    def _file(self, found: Trace, diagnosis: Diagnosis) -> Report:
        report = self._with_layer(diagnosis).report()
        cause = (report.code, report.place, report.carried or report.written, report.origin)
        return found.add_report(cause, report)

    def _with_layer(self, diagnosis: Diagnosis) -> Diagnosis:
        """The line to change for an in-place layer is the one that builds it."""
        write = diagnosis.write
        layer = write.site.module() if write and write.manner is Manner.INPLACE_FLAG else None
        if layer is None or layer not in self._origins.layers:
            return diagnosis
        site, name = self._origins.layers[layer]
        added = site.place()
        built = added and constructor_near(added, type(layer).__name__, name)
        return replace(diagnosis, layer_built=built, layer_added_at=site)


def _is_noted(error: RuntimeError) -> bool:
    """An error from a nested backward passes through the outer one too."""
    return any(note.startswith(_REPORTED) for note in getattr(error, "__notes__", ()))


def _place_of(site: Site | None) -> object:
    return site and site.place()


def _forbids_writing(node: Node) -> bool:
    """Whether it is a custom Function's node, or one that gave several views."""
    saves = record.saves if (record := record_of(node)) else []
    return isinstance(node, BackwardCFunction) or any(saved.part == VIEW for saved in saves)


def _is_read(saved: Saved, node: Node) -> bool:
    """A few nodes save more than they use."""
    name = node.name()
    if "BatchNorm" in name and saved.part.startswith("running_"):
        return not getattr(node, "_saved_training", False)
    if "Convolution" in name or "NormBackward" in name:
        has_input_gradient = node.next_functions[0][0] is not None  # Only it reads the weight.
        return saved.part != "bias" and (saved.part != "weight" or has_input_gradient)
    return True
