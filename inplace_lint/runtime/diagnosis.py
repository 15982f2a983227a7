"""Puts what the tracer saw under a rule, and words it as `check` would."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from inplace_lint.excerpts import Excerpt
from inplace_lint.rules.accounts import Account, Label, operation_name, out_of_place, quoted
from inplace_lint.rules.catalogue import RULES
from inplace_lint.rules.errors import Error
from inplace_lint.runtime import blind_spots, memory, source
from inplace_lint.runtime.descriptions import call_stack, inside, state_name
from inplace_lint.runtime.iterations import Leftover
from inplace_lint.runtime.ledger import Saved
from inplace_lint.runtime.reports import Place, Report
from inplace_lint.runtime.sites import Call, Site
from inplace_lint.runtime.writes import Manner, Write

_MOST_SAVES_LISTED = 6
_BY_MANNER = {Manner.INPLACE_FLAG: "IPL101", Manner.INDEX_ASSIGNMENT: "IPL103"}


@dataclass(frozen=True)
class Diagnosis:
    error: Error | None
    """None if PyTorch raises nothing."""
    write: Write | None
    saved: Saved | None = None
    saver: str = ""
    """The op that saved the tensor, or made the view."""
    saved_at: Site | None = None
    also_saved_at: Sequence[Site] = ()
    node_name: str = ""
    needed_at: Site | None = None
    freed_at: Site | None = None
    spans_a_step: bool = False
    leftover: Leftover | None = None
    made_at: Site | None = None
    """Of the leaf, the view or the hook."""
    is_hook: bool = False
    layer_built: Place | None = None
    layer_added_at: Site | None = None

    def report(self) -> Report:
        code, account = self._code, self._account
        problem = account.problem
        advice = self._advice_outside_package() or self._advice()
        return Report(
            code=code,
            headline=f"{self._subject()} {problem}",
            saved=_place(self.saved_at),
            written=_place(self._written_at),
            carried=self._carried,
            excerpts=tuple(self._excerpts()),
            notes=tuple(self._notes()),
            advice=f"{advice}\nsee `inplace-lint rule {code}` ({RULES[code].name})",
            origin=self._origin,
            place=self._lead,
        )

    # The rule

    @cached_property
    def _code(self) -> str:
        return "IPL501" if self.error is None else self._cause

    @cached_property
    def _cause(self) -> str:
        """The rule whose advice applies, even if PyTorch lets the write through."""
        write = self.write
        if self.error is Error.LEAF:
            return "IPL105"
        if self.error in (Error.VIEW, Error.STALE_VIEW):
            return "IPL106"
        if write and write.manner is Manner.BROADCAST:
            return "IPL401"
        if self.leftover:
            return "IPL301" if self.leftover.is_recurrent_state else "IPL302"
        if self.error is Error.FREED:
            return "IPL203"
        if self.error is None and not (self.saved and self.saved.is_hooked):
            return "IPL501"
        if write and write.step:
            return "IPL201"
        return "IPL202" if self._state_name else self._form

    @cached_property
    def _form(self) -> str:
        """The rule for the way in which the write is spelled."""
        if self.write is None:
            return "IPL104"
        # PyTorch presents `a += b` as `a.add_(b)`; only the bytecode tells them apart.
        is_operator = any(map(Call.is_operator, self.write.site.calls()[:1]))
        return _BY_MANNER.get(self.write.manner, "IPL102" if is_operator else "IPL104")

    def _special_case(self, code: str) -> str:
        if code == "IPL302" and self.leftover and self.leftover.is_hoisted:
            return "hoisted"
        return "stepped" if code == "IPL203" and self.spans_a_step else ""

    @cached_property
    def _state_name(self) -> str | None:
        return state_name(self.saved) if self.saved else None

    # The places

    @cached_property
    def _written_at(self) -> Site | None:
        return (self.write.step or self.write.site) if self.write else None

    @cached_property
    def _carried(self) -> Place | None:
        """The line of the loop that hands the old graph on, which is where to detach."""
        reused_at = self.leftover and self.leftover.reused_at
        return reused_at.parting_from(self.needed_at) if reused_at and self.needed_at else None

    @cached_property
    def _origin(self) -> Place | None:
        if self.leftover:
            return self._kept_at(self.leftover.made_at)
        return _own(self.made_at) or self.layer_built

    def _kept_at(self, made_at: Site | None) -> Place | None:
        """A result outlives its call in an object, or else in a variable of the loop."""
        if made_at is None or self.needed_at is None:
            return _own(made_at)
        in_loop = made_at.parting_from(self.needed_at)
        for place in map(Call.place, made_at.calls()):
            if place == in_loop or (not place.package and source.stores_in_object(place)):
                return place
        return in_loop

    @cached_property
    def _lead(self) -> Place | None:
        if self.leftover and self.error:
            return self._origin or self._carried or _own(self.needed_at)
        if self.error is Error.FREED:
            return _own(self.needed_at)
        written, saved = _own(self._written_at), _own(self.saved_at)
        if self._package and self.is_hook and self._origin:
            return self._origin
        if self._package and self.saved_at and written and saved:
            # The call that leads to the write may be no nearer to it than `trainer.train()`.
            return saved if (written.path, written.line) in self.saved_at.lines() else written
        return written or saved

    @cached_property
    def _package(self) -> str | None:
        """The installed package whose code makes, or asks for, a write in the forward pass."""
        if self._cause not in ("IPL101", "IPL102", "IPL103", "IPL104", "IPL106"):
            return None
        place = self.layer_built or _place(self._written_at)
        is_own_reachable = (own := _own(self._written_at)) and not own.package
        return place.package if place and is_own_reachable else None

    # The words

    @cached_property
    def _written(self) -> ast.AST | None:
        place = _place(self._written_at)
        is_statement = self._form in ("IPL102", "IPL103")
        return (source.statement_at if is_statement else source.call_at)(place) if place else None

    @cached_property
    def _carrier(self) -> ast.AST | None:
        return source.carrier_at(self._origin, self._carried) if self._origin else None

    def _subject(self) -> str:
        write = self.write
        if self.leftover and self.error:
            return f"{_quoted(self._carrier, 'the tensor made')}{_at(self._origin)}"
        if self.error is Error.FREED:
            return f"the backward{_at(self._lead)}"
        if write is None:
            return "an unseen write" if self.error else "a write to memory shared with NumPy"
        where = _where(self._written_at)
        if write.manner is Manner.BROADCAST:
            return f"DistributedDataParallel{where}"
        if write.manner is Manner.NUMPY:
            return f"a write to the NumPy array made{where}"
        if write.manner is Manner.INPLACE_FLAG:
            return f"`{write.op}` with `inplace=True`{where}"
        return _quoted(self._written, "the step" if write.step else f"`{write.op}`") + where

    @cached_property
    def _account(self) -> Account:
        saved, write = self.saved, self.write
        part = {"output": "output", "": "tensor"}.get(saved.part, "input") if saved else "tensors"
        saver = operation_name(self.saver) if self.saver else ""
        return Account(
            self._code,
            self._special_case(self._code),
            part=self._state_name or part,
            saver=saver,
            saved_at=_text(_own(self.saved_at)),
            view="a full backward hook" if self.is_hook else saver,
            view_at=_text(self._origin),
            write=_quoted(self._written, "a write") if write else "",
            written_at=_text(_own(self._written_at)),
            carrier=_quoted(self._carrier, ""),
            freed_at=_text(_own(self.freed_at)),
            needed_at=_text(_own(self.needed_at)),
            is_option=self._form == "IPL101",
            is_partial=self._form == "IPL103",
            is_state=self._state_name is not None,
            is_layers_own=saved is not None and memory.is_weight(saved.tensor),
            rewrite=out_of_place(self._written),
        )

    def _advice(self) -> str:
        cause = self._cause
        advice = replace(self._account, code=cause, special_case=self._special_case(cause)).advice
        if self.layer_built and cause == "IPL101":
            return f"where the layer is built, at {self.layer_built}, {advice}"
        return advice

    def _advice_outside_package(self) -> str | None:
        """An installed package is not the user's to edit."""
        if not (self._package and self.write):
            return None
        site, saved = self.write.site, _own(self.saved_at)
        if getattr(site.module(), "inplace", False) is True:
            root, name = type(site.root_module()).__name__, site.module_name()
            cure = f"set `inplace = False` on that {site.module_class} once the model is built"
            if name:
                cure += f': `model.get_submodule("{name}").inplace = False` for your {root}'
        elif self.is_hook:
            cure = "hook the tensor instead: call `output.register_hook(...)` in a forward hook"
        elif self.saved and self.saved.part != "output" and saved == _place(self.saved_at):
            cure = f"give `{self.saver}` at {saved} a `.clone()` of the tensor"
        elif self.saved and saved == _own(site):
            cure = (
                "run the forward and the backward inside one "
                "`torch.autograd.graph.allow_mutation_on_saved_tensors()` block"
            )
        else:
            cure = f"pass it a `.clone()` of the tensor, from {self._lead}"
        return f"the write belongs to {self._package}, so {cure}"

    def _excerpts(self) -> list[Excerpt]:
        shown = list(self._labelled_places())
        shown.sort(key=lambda pair: pair[0] != self._lead)
        return [place.excerpt(label) for place, label in shown]

    def _labelled_places(self) -> Iterator[tuple[Place, str]]:
        if self.leftover and self._origin:
            yield self._origin, Label.KEPT
        if self._carried:
            yield self._carried, "the old graph comes in here, with no `detach`"
        if self.write:
            label = "shared with NumPy here" if self.write.manner is Manner.NUMPY else Label.WRITE
            yield from _labelled(self._written_at, label + inside(self.write.site))
        if self.freed_at:
            yield from _labelled(self.needed_at, Label.NEEDED)
            yield from _labelled(self.freed_at, Label.FREED)
        if self.saved_at:
            yield from _labelled(self.saved_at, self._account.save_label + inside(self.saved_at))
        made = Label.LEAF if self.error is Error.LEAF else Label.VIEW
        yield from _labelled(self.made_at, Label.HOOK if self.is_hook else made)
        if self.layer_built:
            yield self.layer_built, Label.SET_UP
            if self.layer_built.package and (own := _own(self.layer_added_at)) and not own.package:
                yield own, f"this call leads to {self.layer_built}"

    def _notes(self) -> Iterator[str]:
        if self.saved:
            tensor, layout = self.saved.tensor, self.saved.layout
            size = "a nested shape" if tensor.is_nested else f"shape {[*(layout or tensor).shape]}"
            needed_by = f"{self.node_name} needs it in the backward{_at(_own(self.needed_at))}"
            yield f"the tensor has {size}, {tensor.dtype}, on {tensor.device}; {needed_by}"
            if self.saved.is_hooked:
                yield "PyTorch does not check what is saved under checkpointing or other hooks"
            if self.write is None and self.error:
                yield blind_spots.UNSEEN_WRITE
        if self.also_saved_at:
            places = list(dict.fromkeys(str(site.own_place()) for site in self.also_saved_at))
            listed = ", ".join(places[:_MOST_SAVES_LISTED])
            more = " and elsewhere" if places[_MOST_SAVES_LISTED:] else ""
            yield f"it spoils {len(self.also_saved_at)} more saves, at {listed}{more}"
        if self._origin and self.error is Error.LEAF:
            yield f"the leaf was made at {self._origin}"
        reused_at = self.leftover and self.leftover.reused_at
        if reused_at and len(reused_at.calls()) > 1:
            yield call_stack("the old graph's use", reused_at)
        if self.write:
            yield call_stack("the write", self.write.site)


def _place(site: Site | None) -> Place | None:
    return site.place() if site else None


def _own(site: Site | None) -> Place | None:
    return site.own_place() if site else None


def _text(place: Place | None) -> str:
    return str(place) if place else ""


def _at(place: Place | None) -> str:
    return f" at {place}" if place else ""


def _where(site: Site | None) -> str:
    """The user's line, and then the package's."""
    own, place = _own(site), _place(site)
    return _at(own) if own == place else f" under {own} (in {place})"


def _quoted(node: ast.AST | None, otherwise: str) -> str:
    return quoted(node) if node else otherwise


def _labelled(site: Site | None, label: str) -> Iterator[tuple[Place, str]]:
    own, place = _own(site), _place(site)
    if own and own != place:
        yield own, f"this call leads to {place}"
    if place:
        yield place, label
