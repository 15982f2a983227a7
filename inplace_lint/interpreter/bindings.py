"""A log of assignments and later reads, to tell which line carried a value between iterations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..moments import Iteration, Moment
from ..syntax.nodes import Node
from .values import Choice, Items, Table, Value


@dataclass(slots=True, eq=False)
class Binding:
    moment: Moment
    target: Node | None  # None where a call such as `append` stored the value
    value: Value
    holder: object  # kept alive, since the log is keyed by its id
    previous: "Binding | None" = None
    is_repeated: bool = False  # the same statement later bound the same name again
    is_item: bool = False


class Bindings:
    def __init__(self) -> None:
        self._latest: dict[tuple[int, str], Binding] = {}
        self._by_target: dict[tuple[int, str, int], Binding] = {}  # of names bound more than once
        self._reads: list[tuple[int, Binding]] = []
        self._in_containers: list[Binding] = []

    def bind(self, holder: object, name: str, moment: Moment, target: Node, value: Value) -> None:
        key = id(holder), name
        binding = self._latest[key] = Binding(moment, target, value, holder, self._latest.get(key))
        if binding.previous:
            self._by_target.setdefault((*key, id(binding.previous.target)), binding.previous)
            if earlier := self._by_target.get(own := (*key, id(target))):
                earlier.is_repeated = binding.is_repeated = True
            self._by_target[own] = binding

    def put(self, container: Value, moment: Moment, target: Node | None, value: Value) -> None:
        self._in_containers.append(Binding(moment, target, value, container, is_item=True))

    def read(self, holder: object, name: str, time: int, iteration: Iteration) -> None:
        binding = self._latest.get((id(holder), name))
        if binding and binding.moment.time < iteration.started:
            self._reads.append((time, binding))

    def carriers(
        self, is_wanted: Callable[[Value], bool], made_at: int, started: int, until: int
    ) -> Iterator[Binding]:
        """The bindings from before `started` through which a value was read by `until`."""
        for time, latest in self._reads:
            binding = latest if started <= time <= until else None
            while binding and not (
                binding.moment.time < started and _holds(binding.value, is_wanted)
            ):
                binding = binding.previous
            if binding and binding.moment.time > made_at:
                yield binding
        for binding in reversed(self._in_containers):
            if made_at < binding.moment.time < started and _holds(binding.value, is_wanted):
                yield binding


def _holds(value: Value, is_wanted: Callable[[Value], bool], depth: int = 5) -> bool:
    if isinstance(value, Choice):
        inner = [option for _, option in value.options]
    elif isinstance(value, Items):
        inner = value.items
    elif isinstance(value, Table):
        inner = list(value.entries.values())
    elif is_wanted(value):
        return True
    else:
        # A record made along with the value carries it; a long-lived object is read by attribute.
        inner = list(getattr(value, "derived", {}).values())
        for slots in ("attributes", "internals") if depth > 3 else ():
            inner += (getattr(value, slots, None) or {}).values()
    return depth > 0 and any(_holds(each, is_wanted, depth - 1) for each in inner)
