"""Counts that a program keeps by hand, in loops that are only sampled.

In a later pass such a count may leap to a threshold that it is compared with, so that what waits
for a warm-up is run. `conditions` notes each leap, and `loops` runs no pass after one.
"""

from ..syntax import nodes
from . import expressions, numbers
from .machine import Machine
from .values import Count, Counter, Value, options_of


def counted(vm: Machine, total: int, step: Value) -> Value:
    """A number that is raised in a sampled loop goes on rising in the passes that are not run."""
    return _new_count(vm, total) if vm.sampling_since >= 0 and step == 1 else total


def restarted(vm: Machine, target: nodes.Node, start: int) -> Value:
    """A count that is reset on reaching its threshold ends a window, and another follows."""
    if not (isinstance(target, nodes.Name | nodes.Attribute) and vm.iteration):
        return start
    olds = [numbers.split(each)[0] for _, each in options_of(expressions.evaluate(vm, target))]
    times = {each.count.begun_at for each in olds if isinstance(each, Counter)}
    ends_a_window = False
    for index, (time, reached) in enumerate(vm.leaps):
        if time in times and not vm.guards.without(vm.guard, reached):
            vm.leaps[index], ends_a_window = (time, vm.guards.without(reached, vm.guard)), True
    if not ends_a_window:
        return start
    vm.loops_carrying.add(vm.iteration.loop_started)
    return _new_count(vm, start, is_restarted=True)


def _new_count(vm: Machine, start: int, is_restarted: bool = False) -> Counter:
    vm.counts_by_hand.append(Count(start, None, begun_at=vm.now().time, is_restarted=is_restarted))
    return Counter(vm.counts_by_hand[-1], is_last=False)
