"""Gathers the suspects for one error, has the likeliest analysed, and words the best."""

import ast
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .. import budgets
from ..findings import Finding, JudgedWrite, Report, Step
from ..places import Place
from ..project.modules import SourceModule
from ..rules.accounts import Account, Label, operation_name, quoted
from ..rules.errors import Error
from ..syntax import limits
from . import cuts, updates
from .broadcasts import broadcasts
from .code import Code, Node, Scope, keyword
from .frames import Finder, inside_package
from .log import Failure
from .old_graphs import OldGraphs
from .origins import Kind, Origin
from .ranking import FINDING, Ranker
from .suspects import Clue, Standing, Suspect
from .training import Training
from .writes import unseen_layers, write_suspects

_UNFORESEEN = 4  # the weight of one that the text does not show
_NEIGHBOUR = 0.6
_RULED_OUT = -2.5  # any clue that contradicts a suspect weighs less


@dataclass(frozen=True)
class Answer:
    finding: Finding
    clues: tuple[str, ...]  # why it fits the error
    checked: Path | None  # the file whose analysis found it, if one did


class Inquiry:
    def __init__(
        self, failure: Failure, modules: Iterable[SourceModule], where: Callable[[Place], str]
    ) -> None:
        self.unreadable: dict[Path, str] = {}
        self._failure = failure
        self._code = Code(where)
        for module in modules:
            self._read(module)
        finder = Finder(self._code)
        self.stops = finder.stops(failure.frames)
        forward_stops = finder.stops(failure.forward_frames)
        self._ranker = Ranker(self._code, failure, self.stops, forward_stops)
        self._training = Training(self._code)
        self._clues: dict[Suspect, list[Clue]] = {}
        self._reports: dict[Path, Report] = {}
        self._by_line: dict[tuple[Path, int], list[Suspect]] = {}
        for suspect in self._by_syntax():
            self._weigh(suspect)

    def _read(self, module: SourceModule) -> None:
        try:
            limits.check_size(module.text)
            tree = limits.host_tree(module.text)
            module.split(tree)
        except (limits.UnreadableError, SyntaxError, ValueError) as error:
            self.unreadable[module.path] = str(error)
        else:
            self._code.add(module, tree)

    def _by_syntax(self) -> Iterator[Suspect]:
        error, code, training = self._failure.error, self._code, self._training
        if error is Error.NO_GRAPH:
            for scope, backwards in training.backwards.items():
                for backward in backwards:
                    yield from cuts.cuts_before(training, scope, backward)
            yield from cuts.switches(code)
        elif error is Error.CONSTANT_INPUT:
            yield from cuts.requests_for_gradients(code)
        elif error is Error.NOT_A_LEAF:
            yield from cuts.computed_from_leaves(code)
        elif error is Error.FREED:
            yield from updates.second_backwards(training)
            yield from OldGraphs(training, error_is_overwrite=False).suspects()
        elif error is Error.OVERWRITTEN:
            yield from (writes := self._writes())
            yield from (each for file in code.files.values() for each in unseen_layers(code, file))
            yield from updates.early_steps(training)
            on_state = [(each.scope, each.node) for each in writes if each.code == "IPL202"]
            yield from updates.early_writes(training, on_state)
            yield from OldGraphs(training, error_is_overwrite=True).suspects()
            yield from broadcasts(training)
        else:
            yield from self._writes()
            yield from self._last_call() if error.stops_at_the_write else ()

    def _writes(self) -> list[Suspect]:
        files = self._code.files.values()
        found = (each for file in files for each in write_suspects(self._code, file))
        return list(filter(None, map(self._for_error, found)))

    def _for_error(self, write: Suspect) -> Suspect | None:
        error, node = self._failure.error, write.node
        if error is Error.OUT_ARGUMENT:
            write.account = replace(write.account, special_case="out=")
            return write if isinstance(node, ast.Call) and keyword(node, "out") else None
        if error is not Error.OVERWRITTEN:
            write.account = replace(write.account, code=error.codes[0])
        elif write.is_on_state:
            write.account = replace(write.account, code="IPL202", is_state=True)
        return write

    def _last_call(self) -> Iterator[Suspect]:
        """The traceback leaves the project before it reaches the write."""
        failure = self._failure
        if not self.stops or Finder(self._code).stop(last := failure.frames[-1]):
            return
        stop = self.stops[-1]
        for node in stop.scope.by_line.get(stop.line, ())[:1]:
            special_case = "out=" if failure.error is Error.OUT_ARGUMENT else ""
            suspect = Suspect.at(stop.scope, node, Account(failure.error.codes[0], special_case))
            place = f"{inside_package(last) or last.path}:{last.line}"
            suspect.hints = [Clue(-2), Clue(0.5, f"it leads to the write, at {place}")]
            yield suspect

    def _weigh(self, suspect: Suspect) -> None:
        if suspect not in self._clues:
            self._by_line.setdefault((suspect.place.path, suspect.place.line), []).append(suspect)
        self._clues[suspect] = self._ranker.clues(suspect)

    def _score(self, suspect: Suspect) -> float:
        return sum(each.weight for each in self._clues[suspect])

    def _ranked(self) -> list[Suspect]:
        return sorted(self._clues, key=lambda each: (-self._score(each), each.place))

    def analyse(self, check: Callable[[Path], Report | None]) -> None:
        """Run it on the files that matter most, until `check` gives None or the answer is clear."""
        likely = [each.place.path for each in self._ranked()]
        failing = [each.scope.file.path for each in reversed(self.stops)]
        training = [each.file.path for each in self._training.backwards]
        order = [*likely[:1], *failing[:1], *likely[:10], *failing, *training, *likely]
        for path in list(dict.fromkeys([*order, *self._code.files]))[: budgets.FILES_EXPLAINED]:
            if self._is_settled() or (report := check(path)) is None:
                return
            self._reports[path] = report
            self._add_report(report)

    def _is_settled(self) -> bool:
        """Whether the best suspect has been analysed, and no finding could overtake it."""
        ranked = self._ranked()
        if not ranked or ranked[0].place.path not in self._reports:
            return False
        rivals = [self._score(e) for e in ranked if e.place.path not in self._reports]
        return self._score(ranked[0]) > max([*rivals, _UNFORESEEN]) + FINDING

    @property
    def script(self) -> Path | None:
        """Where the traceback starts."""
        starts = (each.scope for each in self.stops if each.scope.outer is None)
        return next((each.file.path for each in starts), None)

    def unseen(self) -> Iterator[str]:
        failure = self._failure
        if failure.frames and not self.stops:
            yield "no frame of the traceback is in these files; is this the code that ran?"
        if packages := {inside_package(each).partition("/")[0] for each in failure.forward_frames}:
            packages -= {"", "torch"}
            yield from (f"the forward traceback passes through {each}" for each in sorted(packages))
        give_ups = (each for report in self._reports.values() for each in report.give_ups)
        for each in list({(e.reason, e.detail): e for e in give_ups}.values())[: budgets.SUSPECTS]:
            detail = f": {each.detail}" if each.detail else ""
            yield f"{self._code.where(each.place)}: {each.reason.value}{detail}"
        if len(self._reports) < len(self._code.files):
            yield "files were judged by their text alone, except for the likeliest few"
        yield "writes inside installed packages, C++ or TorchScript"

    def _add_report(self, report: Report) -> None:
        writes = {each.place: each for each in report.writes}
        for write in writes.values():
            for suspect in self._by_line.get((write.place.path, write.place.line), ()):
                if suspect.origins and not suspect.finding and write.kind:
                    is_safe = write.verdict == "safe"
                    suspect.standing = Standing.SAFE if is_safe else Standing.UNDECIDED
                    suspect.reason = write.reason
                    _add_uses(suspect, write)
                    self._weigh(suspect)
        for finding in report.findings:
            if finding.evidence and finding.code in self._failure.error.codes:
                self._add_finding(finding, writes.get(finding.place))

    def _add_finding(self, finding: Finding, write: JudgedWrite | None) -> None:
        assert finding.evidence is not None
        evidence = finding.evidence
        is_editable = evidence.culprit.path in self._code.files
        is_elsewhere = is_editable and evidence.culprit.path != finding.place.path
        place = evidence.culprit if is_elsewhere else finding.place
        scope = self._code.files[place.path].scope_at(place.line)
        twins = [each for each in self._by_line.get((place.path, place.line), ()) if each.origins]
        node = twins[0].node if twins else _statement_at(scope, place.line)
        account = replace(
            twins[0].account if twins else Account(""),
            code=finding.code,
            is_state=finding.code == "IPL202",
        )
        suspect = Suspect(account, scope, node, place, finding=finding)
        suspect.standing = Standing.CONDITIONAL if finding.condition else Standing.CERTAIN
        suspect.fails_at = list(evidence.backward_calls)
        suspect.called_at = list(evidence.culprit_calls[:1])
        for twin in twins[:1]:
            suspect.operation, suspect.dimensions = twin.operation, twin.dimensions
            suspect.tensor, suspect.origins = twin.tensor, list(twin.origins)
            suspect.savers = [] if write and write.saved_by else list(twin.savers)
        if write:
            _add_uses(suspect, write)
        self._weigh(suspect)

    def answers(self) -> list[Answer]:
        """Best first, and one for a line."""
        ranked = self._ranked()
        floor = max(self._score(ranked[0]) - budgets.SUSPECT_MARGIN, _RULED_OUT) if ranked else 0
        best: dict[tuple[Path, int], Suspect] = {}
        for suspect in ranked:
            if self._score(suspect) >= floor:
                best.setdefault((suspect.place.path, suspect.place.line), suspect)
        # Whoever reads one line of a function sees its neighbours, so those give way to others.
        neighbours: Counter[Scope] = Counter()
        scores = {}
        for suspect in best.values():
            scores[suspect] = self._score(suspect) - neighbours[suspect.scope] * _NEIGHBOUR
            neighbours[suspect.scope] += 1
        shown = sorted(scores, key=lambda each: -scores[each])[: budgets.SUSPECTS]
        return [_answer(each, self._clues[each], self._code) for each in shown]


def _statement_at(scope: Scope, line: int) -> Node:
    return next(iter(scope.by_line.get(line, ())), ast.Pass(lineno=line, col_offset=0))


def _add_uses(suspect: Suspect, write: JudgedWrite) -> None:
    """What the analysis saw comes before what the text suggests."""
    made = [Origin(Kind.RESULT, each.operation, each.place) for each in write.made_by]
    known = {each.place for each in suspect.origins}
    suspect.origins += [e for e in made if e.name.isidentifier() and e.place not in known]
    suspect.savers[:0] = write.saved_by
    suspect.operation = suspect.operation or write.operation


def _answer(suspect: Suspect, clues: Sequence[Clue], code: Code) -> Answer:
    in_favour = sorted((e for e in clues if e.text and e.weight >= 0), key=lambda e: -e.weight)
    texts = [each.text for each in in_favour]
    if finding := suspect.finding:
        moved = replace(finding, place=suspect.place)
        return Answer(moved, tuple(texts), finding.place.path)
    if suspect.standing is Standing.UNDECIDED:
        texts.append(f"`check` could not decide it: {suspect.reason}")
    account, steps = suspect.account, list(suspect.steps)
    if save := next((each.save for each in in_favour if each.save), None):
        saver, at = operation_name(save.operation), code.where(save.place)
        if account.code == "IPL106":
            account = replace(account, view=saver, view_at=at)
            steps.insert(0, Step(Label.VIEW, save.place))
        else:
            account = replace(account, part=save.part, saver=saver, saved_at=at)
            steps.insert(0, Step(account.save_label, save.place))
    problem = f"{quoted(suspect.node)} {account.problem}, if it is the cause"
    finding = Finding(
        account.code, problem, account.advice, suspect.place, tuple(steps), verdict="undecided"
    )
    return Answer(finding, tuple(texts), None)
