"""Turns the test of an `if` or a `while` into a guard."""

from ..guards import TRUE, Guard
from ..syntax import nodes as n
from . import conditions, expressions
from .machine import Machine
from .values import Value


def holds(vm: Machine, test: n.Expression) -> Guard:
    if type(test) is n.Unary and test.operator == "not":
        return vm.guards.negate(holds(vm, test.operand))
    if type(test) is n.Boolean:
        return _joined(vm, test)
    asked = vm.answers.asked
    answer = conditions.truth(vm, expressions.evaluate(vm, test))
    if answer <= TRUE or asked == vm.answers.asked:
        return answer
    if not vm.loops.is_testing:
        vm.guards.note_test(answer, test)
    return _as_before(vm, test, answer)


def _joined(vm: Machine, test: n.Boolean) -> Guard:
    guards, outer = vm.guards, vm.guard
    first = guards.simple(guards.within(holds(vm, test.left), outer))
    vm.guard = guards.both(outer, first) if test.is_and else guards.without(outer, first)
    second = holds(vm, test.right) if vm.guard else first
    vm.guard = outer
    return guards.both(first, second) if test.is_and else guards.either(first, second)


def _as_before(vm: Machine, test: n.Expression, answer: Guard) -> Guard:
    """A call such as `done.any()` makes a new value each time, but two tests of it agree."""
    parts = n.walk(test)
    if not any(type(each) is n.Call for each in parts):
        return answer
    variables = vm.frame.scope.variables
    wording = [leaf for each in parts for leaf in each if not isinstance(leaf, tuple | n.Site)]
    values: list[Value] = [variables.get(each.name) for each in parts if type(each) is n.Name]
    key = (*wording, *values)
    if (
        key not in vm.answers.by_test or test.at in vm.answers.by_test[key][1]
    ):  # the latter is a later pass
        vm.answers.by_test[key] = answer, set()
    answer, places = vm.answers.by_test[key]
    places.add(test.at)
    return answer
