"""A tensor's sizes, and the order of its axes in memory, as far as the code shows them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import Enum
from math import prod
from typing import NamedTuple

from ..interpreter.values import Unknown, number

Size = int | Unknown  # two unknown sizes are equal if they are one object
# Where an axis lies in memory, counted from the innermost. A number that no axis has is a gap, as
# slicing leaves. An axis of size 1 lies nowhere.
Place = int | None


class Strides(Enum):
    CONTIGUOUS = "contiguous"
    STRIDED = "strided"  # kernels take it as it is, but `reshape` may copy it
    PERMUTED = "permuted"  # kernels may work on a copy


class Geometry(NamedTuple):
    strides: Strides = Strides.CONTIGUOUS
    sizes: tuple[Size, ...] | None = None
    order: tuple[Place, ...] | None = None  # of one that is not contiguous, where it is known

    @property
    def rank(self) -> int | None:
        return None if self.sizes is None else len(self.sizes)

    @property
    def places(self) -> tuple[Place, ...] | None:
        if self.strides is not Strides.CONTIGUOUS or self.sizes is None:
            return self.order
        inner_first = iter(range(len(self.sizes)))
        return tuple(None if size == 1 else next(inner_first) for size in self.sizes[::-1])[::-1]

    @property
    def is_exact(self) -> bool:
        """Otherwise a size may be 1, or a slice whole, and so a usual copy a view."""
        return self.places is not None and all(type(each) is int for each in self.sizes or ())

    @property
    def is_permuted(self) -> bool:
        if self.order is None:
            return self.strides is Strides.PERMUTED
        places = [each for each in self.order if each is not None]
        return places != sorted(places, reverse=True)

    def with_rank(self, rank: int) -> "Geometry":
        return self if self.rank == rank else Geometry(self.strides, unknown_sizes(rank))

    def picked(self, axes: Sequence[int | None]) -> "Geometry":
        """A view with these of its axes, in this order. None adds an axis of size 1."""
        assert self.sizes is not None
        sizes = tuple(1 if axis is None else self.sizes[axis] for axis in axes)
        if (places := self.places) is not None:
            return laid_out(sizes, [None if axis is None else places[axis] for axis in axes])
        kept = [axis for axis in axes if axis is not None]
        return Geometry(self.strides if kept == sorted(kept) else Strides.PERMUTED, sizes)

    def cut(self, axis: int, size: Size) -> "Geometry":
        """A view of consecutive items along one axis."""
        assert self.sizes is not None
        sizes, places = (*self.sizes[:axis], size, *self.sizes[axis + 1 :]), self.places
        if places is None:
            return Geometry(self.strides, sizes)
        if (at := places[axis]) is None or size == self.sizes[axis]:
            return self
        shifted = [each if each is None or each <= at else each + 1 for each in places]
        return laid_out(sizes, shifted)

    def expanded(self, sizes: Sequence[Size]) -> "Geometry":
        """Broadcast to these sizes, of which -1 keeps one."""
        assert self.sizes is not None
        source = self.picked([*[None] * (len(sizes) - len(self.sizes)), *range(len(self.sizes))])
        pairs = list(zip(source.sizes or (), sizes, strict=False))
        wanted = tuple(old if new == -1 else new for old, new in pairs)
        if source.places is None or any(old != 1 and new not in (-1, old) for old, new in pairs):
            return Geometry(Strides.PERMUTED, wanted)
        apart = max((each or 0 for each in source.places), default=0) + 2 * len(sizes)
        places = [apart - 2 * i if at is None else at for i, at in enumerate(source.places)]
        return laid_out(wanted, places)

    def dense(self, sizes: tuple[Size, ...] | None) -> "Geometry":
        """That of a new tensor whose axes lie in this one's order."""
        if not self.is_permuted:
            return Geometry(Strides.CONTIGUOUS, sizes)
        if self.order is None or sizes != self.sizes or sizes is None:
            return Geometry(Strides.PERMUTED, sizes)
        used = sorted(each for each in self.order if each is not None)
        return laid_out(sizes, [None if at is None else used.index(at) for at in self.order])

    def runs(self) -> list[list[int]] | None:
        """Its axes, grouped where they follow one another in memory and so can be merged."""
        return None if (places := self.places) is None else _runs(places)

    def can_merge(self, axes: range) -> bool:
        if self.strides is Strides.CONTIGUOUS:
            return True
        return self.order is not None and len(_runs([self.order[each] for each in axes])) <= 1

    def reshaped(self, sizes: Sequence[Size] | None) -> "Geometry | None":
        """The view with these sizes, if the strides are known to allow one."""
        if sizes is None:
            return Geometry() if self.strides is Strides.CONTIGUOUS else None
        sizes = inferred(sizes, self.sizes)
        if self.strides is Strides.CONTIGUOUS:
            return Geometry(Strides.CONTIGUOUS, tuple(sizes))
        runs = self.runs()
        if not runs or self.sizes is None:
            return None
        parts = _partition([[self.sizes[axis] for axis in run] for run in runs], sizes)
        return None if parts is None else self.regrouped(sizes, parts)

    def regrouped(self, sizes: Sequence[Size], parts: Sequence[Sequence[int]]) -> "Geometry":
        """The view in which each run becomes one of these groups of new axes."""
        old, runs = self.places or (), self.runs() or []
        lowest = [old[run[-1]] or 0 for run in runs]
        parts = [[axis for axis in part if sizes[axis] != 1] for part in parts]
        growth = [len(part) - len(run) for part, run in zip(parts, runs, strict=True)]
        places: list[Place] = [None] * len(sizes)
        for low, part in zip(lowest, parts, strict=True):
            start = low + sum(more for at, more in zip(lowest, growth, strict=True) if at < low)
            for offset, axis in enumerate(reversed(part)):
                places[axis] = start + offset
        return laid_out(tuple(sizes), places)


def unknown_sizes(rank: int) -> tuple[Size, ...]:
    return tuple(number() for _ in range(rank))


def product(sizes: Iterable[Size]) -> Size:
    factor, unknowns = _factors(sizes)
    if not unknowns:
        return factor
    return next(iter(unknowns)) if factor == unknowns.total() == 1 else number()


def inferred(sizes: Sequence[Size], source: Sequence[Size] | None) -> tuple[Size, ...]:
    """With the size that -1 stands for, given the sizes of a tensor with as many items."""
    if -1 not in sizes:
        return tuple(sizes)
    missing: Size = number()
    whole, given = _factors(source or ()), _factors(each for each in sizes if each != -1)
    if source is not None and given[0] and not whole[0] % given[0] and not given[1] - whole[1]:
        missing = product([whole[0] // given[0], *(whole[1] - given[1]).elements()])
    return tuple(missing if each == -1 else each for each in sizes)


def laid_out(sizes: tuple[Size, ...], places: Sequence[Place]) -> Geometry:
    order = tuple(None if size == 1 else at for size, at in zip(sizes, places, strict=True))
    used = [each for each in order if each is not None]
    if used == list(range(len(used)))[::-1]:
        return Geometry(Strides.CONTIGUOUS, sizes)
    is_matrix = len(_runs(order[:-1])) <= 1
    return Geometry(Strides.STRIDED if is_matrix else Strides.PERMUTED, sizes, order)


def _runs(places: Sequence[Place]) -> list[list[int]]:
    runs: list[list[int]] = []
    for axis, at in enumerate(places):
        if at is not None:
            if runs and places[runs[-1][-1]] == at + 1:
                runs[-1].append(axis)
            else:
                runs.append([axis])
    return runs


def _factors(sizes: Iterable[Size]) -> tuple[int, Counter[Unknown]]:
    listed = list(sizes)
    known = prod(each for each in listed if isinstance(each, int))
    return known, Counter(each for each in listed if isinstance(each, Unknown))


def _partition(runs: list[list[Size]], sizes: Sequence[Size]) -> list[list[int]] | None:
    """The new axes that each run becomes. Once all runs but one are matched, it has the rest."""
    axes, runs = list(range(len(sizes))), list(runs)
    matched: tuple[list[list[int]], list[list[int]]] = [], []
    for found in matched:  # from the left, and then from the right
        while len(runs) > 1 and (count := _matching(runs[0], [sizes[each] for each in axes])):
            found.append(sorted(axes[:count]))
            del runs[0], axes[:count]
        runs.reverse()
        axes.reverse()
    return [*matched[0], axes, *matched[1][::-1]] if len(runs) == 1 and axes else None


def _matching(run: list[Size], sizes: list[Size]) -> int:
    """How many of the first sizes hold as many items as the run, or 0."""
    wanted = _factors(run)
    return next((n for n in range(1, len(sizes) + 1) if _factors(sizes[:n]) == wanted), 0)
