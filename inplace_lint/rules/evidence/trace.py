"""Looks up what happened at a line, or to a tensor, in the runs of a bug and of its callers."""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain

from ...autograd.tensors import Node, Save, Storage, Tensor, Write
from ...evidence import Calls
from ...interpreter.values import Choice, Items, Value
from ...models.torch import op_table
from ...models.torch.context import Application, Torch, tensor_in
from ...models.torch.op_table.behaviour import Argument, Behaviour, Given
from ...moments import Moment
from ...places import Place
from ...syntax import nodes


def span(node: nodes.Node) -> Place:
    return node.at.unit.place(node.at)


def calls_of(moment: Moment) -> Calls:
    return tuple(map(span, moment.nodes()))


def tensors_in(value: Value, depth: int = 3) -> list[Tensor]:
    """Those that an op's argument may be or list."""
    if isinstance(value, Choice | Items) and depth:
        parts = value.items if isinstance(value, Items) else [each for _, each in value.options]
        return [tensor for part in parts for tensor in tensors_in(part, depth - 1)]
    tensor = tensor_in(value)
    return [tensor] if tensor else []


def behaviour_of(application: Application) -> Behaviour | None:
    def described(value: Value) -> Given:
        return value if isinstance(value, int | float | str | None) else Argument.TENSOR

    given = application.given
    keywords = tuple((name, described(value)) for name, value in given.keywords.items())
    return op_table.behaviour(application.name, tuple(map(described, given.positional)), keywords)


class _Index:
    """Of one run. Its findings share it, so that their cost adds up and does not multiply."""

    def __init__(self, torch: Torch) -> None:
        self.applications: dict[nodes.Site | Storage, list[Application]] = defaultdict(list)
        for each in torch.applications:
            tensors = chain(each.results, *map(tensors_in, each.given.values()))
            self.applications[each.moment.node.at].append(each)
            for storage in {tensor.storage for tensor in tensors}:
                self.applications[storage].append(each)
        self.writes: dict[nodes.Site, list[Write]] = defaultdict(list)
        for write in torch.graph.writes:
            places = [*write.moment.nodes(), *(write.chosen_at.nodes() if write.chosen_at else ())]
            for site in {node.at for node in places}:
                self.writes[site].append(write)
        self.saves: dict[Storage, list[tuple[Node, Save]]] = defaultdict(list)
        self.first_spoilt: dict[Write, list[tuple[Node, Save]]] = defaultdict(list)
        self.saving_sites: dict[Storage, set[nodes.Site]] = defaultdict(set)
        for node in dict.fromkeys(chain(*(each.nodes for each in torch.graph.backwards))):
            for save in node.saves:
                self.saves[save.storage].append((node, save))
                self.saving_sites[save.storage].add(node.moment.node.at)
                for write in save.storage.writes[save.version : save.version + 1]:
                    self.first_spoilt[write].append((node, save))


_index_of = lru_cache(maxsize=8)(_Index)


class Trace:
    def __init__(self, runs: Iterable[Torch]) -> None:
        self.runs = list(dict.fromkeys(runs))
        self._indexes = list(map(_index_of, self.runs))

    def applications(self, key: nodes.Site | Storage) -> list[Application]:
        """The ops that ran at a site, or that took or made a storage."""
        found = [index.applications[key] for index in self._indexes if key in index.applications]
        return found[0] if len(found) == 1 else list(chain(*found))

    def writes_through(self, site: nodes.Site) -> list[Write]:
        """Those at a site, in calls from there, or by a layer that was made there."""
        return [each for index in self._indexes for each in index.writes.get(site, ())]

    def is_overruled_guess(self, write: Write) -> bool:
        """Whether code that ran alone wrote a stand-in, where a script shows the real tensor."""
        site, pairs = write.moment.node.at, zip(self.runs, self._indexes, strict=True)
        real = [
            each
            for run, index in pairs
            if run.is_whole_program
            for each in index.writes.get(site, ())
        ]
        return write.storage.is_foreign and bool(real) and write not in real

    def saves(self, storage: Storage) -> list[tuple[Node, Save]]:
        """Those that a backward comes to."""
        return [each for index in self._indexes for each in index.saves.get(storage, ())]

    def first_spoilt_by(self, write: Write) -> list[tuple[Node, Save]]:
        return [each for index in self._indexes for each in index.first_spoilt.get(write, ())]

    def saving_sites(self, storage: Storage) -> int:
        return sum(len(index.saving_sites.get(storage, ())) for index in self._indexes)

    def maker(self, storage: Storage) -> Application | None:
        first = self.applications(storage)[:1]
        is_made = first and any(each.storage is storage for each in first[0].results)
        return first[0] if is_made else None
