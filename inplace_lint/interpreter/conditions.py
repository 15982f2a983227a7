"""Turns tests into guards. The same question about the same value gets the same answer."""

import operator

from .. import budgets
from ..guards import FALSE, TRUE, Guard
from . import numbers
from .machine import Machine
from .values import (
    MISSING,
    Choice,
    Class,
    Counter,
    Function,
    Instance,
    Items,
    Module,
    Native,
    Partial,
    Remainder,
    Sort,
    Table,
    Unknown,
    Value,
    contents_of,
    is_constant,
    key_of,
)

_ORDER = {
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
    "eq": operator.eq,
}
_OBJECTS = (Class, Function, Module, Native, Partial, Instance)


def known(answer: object) -> Guard:
    return TRUE if answer else FALSE


def question(
    vm: Machine, about: Value, key: object, if_true: str = "", if_false: str = ""
) -> Guard:
    """A condition on an unknown value that can go either way."""
    if not isinstance(about, Unknown):
        return new_atom(vm, about)
    if key not in about.derived:
        about.derived[key] = new_atom(vm, about, if_true, if_false)
    answer: Guard = about.derived[key]
    return answer


def new_atom(vm: Machine, about: Value, if_true: str = "", if_false: str = "") -> Guard:
    vm.answers.asked += 1
    if not isinstance(about, Unknown):
        return vm.either_way()
    if is_lost(about):
        return vm.guards.doubtful("a value that was not followed")
    if isinstance(numbers.split(about)[0], Counter | Remainder):
        return _in_time(vm)
    return vm.either_way(*((if_true, if_false) if about.name else ()))


def _in_time(vm: Machine) -> Guard:
    """A test of a loop's count."""
    vm.answers.asked += 1
    return vm.either_way() if vm.package else vm.guards.in_time()


def is_lost(value: Value) -> bool:
    """Whether the program determines it, in a way that we have not followed."""
    base = numbers.split(value)[0]
    if isinstance(base, Counter) and not base.is_untracked:
        return base.count.is_over or (base.is_last and is_lost(base.count.stop))
    return isinstance(base, Unknown) and base.is_untracked


def is_dropout_off(name: str, default: Value) -> bool:
    return default == 0 and "drop" in name


def dropout_rate(vm: Machine, name: str) -> Choice:
    """An option that is tried at 0, where dropout returns its input, and above."""
    positive = Unknown(name, Sort.NUMBER)
    positive.derived["truth"] = TRUE
    return vm.flag(name, 0.0, positive)


def truth(vm: Machine, value: Value) -> Guard:
    if is_constant(value):
        return known(value)
    if isinstance(value, Choice):
        return vm.any_option(value, lambda option: truth(vm, option))
    if isinstance(value, Unknown):
        return _unknown_truth(vm, value)
    if isinstance(value, Items | Table):
        is_filled = FALSE
        for item in value.items if isinstance(value, Items) else value.entries.values():
            is_filled = vm.guards.either(is_filled, vm.presence(item)[0])
        return is_filled or (vm.either_way() if getattr(value, "is_open", False) else FALSE)
    for method in ("__bool__", "__len__") if isinstance(value, Instance) else ():
        if (answer := vm.evaluator.call_method(value, method)) is not MISSING:
            return truth(vm, answer)
    if isinstance(value, _OBJECTS):
        return TRUE
    return question(vm, vm.answers.stand_ins.setdefault(value, Unknown()), "true")


def _unknown_truth(
    vm: Machine, value: Unknown, words: tuple[str, str] = ("`{}` is true", "`{}` is false")
) -> Guard:
    order = numbers.order(value, 0)
    if order is not None:
        return known(order)
    if "truth" not in value.derived:
        name = value.name
        if "inplace" in name.replace("_", ""):  # only a caller that we can see turns this on
            value.derived["truth"] = vm.guards.doubtful()
        else:
            is_true = question(vm, value, "true", *(each.format(name) for each in words))
            is_true = vm.guards.unless(is_true, _equals_constant(vm, value, None))
            value.derived["truth"] = _in_line_with_others(vm, value, "gt", 0, is_true)
    answer: Guard = value.derived["truth"]
    return answer


def _equals_constant(vm: Machine, value: Unknown, constant: Value) -> Guard:
    if constant is None and value.is_given:
        return FALSE
    if value.equalities is None:
        value.equalities = {}
    answers = value.equalities
    if constant not in answers:
        answer = new_atom(vm, value, *_equality_words(value.name, constant))
        if constant is not None and len(answers) < budgets.EQUALITIES:
            others = value.derived.get("equal to any", FALSE)
            is_none = _equals_constant(vm, value, None)
            answer = vm.guards.unless(answer, vm.guards.either(is_none, others))
            answer = _in_line_with_others(vm, value, "eq", constant, answer)
            value.derived["equal to any"] = vm.guards.either(others, answer)
        answers[constant] = answer
    return answers[constant]


def _equality_words(name: str, other: Value) -> list[str]:
    if other is None:
        return [f"`{name} is None`", f"`{name}` is given"]
    return [f"`{name} {each} {other!r}`" for each in ("==", "!=") if is_constant(other)]


def _in_line_with_others(
    vm: Machine, value: Unknown, relation: str, bound: Value, answer: Guard
) -> Guard:
    """Makes a comparison agree with the earlier ones of that value, or of it plus a number."""
    guards, (base, offset) = vm.guards, numbers.split(value)
    if isinstance(bound, int | float) and bound >= 0 and isinstance(base, Unknown):
        earlier, own = base.derived.setdefault("compared", []), bound - offset
        for other, other_bound, other_offset, holds in earlier[: budgets.RELATED_COMPARISONS]:
            if relation == other == "eq" and offset == other_offset:
                continue  # `_equals_constant` keeps those apart
            low, high = sorted((own, other_bound))
            middle = (low + high) // 2 if type(base) is Counter else (low + high) / 2
            points = (low - 1, low, middle, high, high + 1)
            ways = {(_ORDER[other](x, other_bound), _ORDER[relation](x, own)) for x in points}
            for was, when in ((True, holds), (False, guards.negate(holds))):
                if (was, True) not in ways:
                    answer = guards.without(answer, when)
                elif (was, False) not in ways:
                    answer = guards.either(answer, when)
        earlier.append((relation, own, offset, answer))
    if isinstance(base, Counter) and numbers.may_reach(value, bound):
        reached = guards.negate(answer) if relation == "lt" else answer
        vm.loops.thresholds_reached.append((base.count.begun_at, guards.both(vm.guard, reached)))
    return answer


def _in_one_pass(vm: Machine, value: Unknown, bound: Value, answer: Guard) -> Guard:
    """A counter equals a given number only once."""
    counter = numbers.split(value)[0]
    if not isinstance(counter, Counter):
        return answer
    answers = counter.count.answers
    if (bound, value) not in answers:
        before = answers.get(bound, FALSE)
        answers[bound, value] = vm.guards.without(answer, before)
        answers[bound] = vm.guards.either(before, answer)
    return answers[bound, value]


def _has_remainder(vm: Machine, value: Remainder, wanted: Value) -> Guard | None:
    """`i % n == r` is `(i - r) % n == 0`."""
    (base, offset), modulus = numbers.split(wanted), value.modulus
    if type(wanted) is int and wanted > 0:
        is_last = isinstance(modulus, int) and wanted == modulus - 1 > 1
        shift = 1 if is_last else -wanted
    elif base is modulus and offset == -1:
        is_last, shift = True, 1
    else:
        return None
    if modulus == 2:
        return truth(vm, value) if wanted == 1 else FALSE
    shifted = numbers.combine("mod", numbers.combine("add", value.dividend, shift), modulus)
    holds = vm.guards.negate(truth(vm, shifted))
    # One sampled pass stands for a whole window, so it may be both its first step and its last.
    counter = numbers.split(value.dividend)[0]
    is_first = isinstance(counter, Counter) and counter.count.start == wanted
    return holds if is_first or is_last else vm.guards.both(holds, truth(vm, value))


def identical(vm: Machine, left: Value, right: Value) -> Guard:
    if isinstance(left, Choice):
        return vm.any_option(left, lambda option: identical(vm, option, right))
    if isinstance(right, Choice):
        return identical(vm, right, left)
    is_visible = not isinstance(left, Unknown) and not isinstance(right, Unknown)
    if is_visible and not (is_constant(left) and is_constant(right)):
        return known(left is right)
    return equal(vm, left, right)


def equal(vm: Machine, left: Value, right: Value) -> Guard:
    if isinstance(left, Choice):
        return vm.any_option(left, lambda option: equal(vm, option, right))
    if isinstance(right, Choice):
        return equal(vm, right, left)
    if left is right:
        return TRUE
    if not isinstance(left, Unknown):
        if isinstance(right, Unknown):
            return equal(vm, right, left)
        return _equal_objects(vm, left, right)
    if isinstance(left, Remainder) and (holds := _has_remainder(vm, left, right)) is not None:
        return holds
    if not numbers.may_equal(left, right):
        return FALSE
    order = numbers.order(left, right)
    if order is not None:
        return known(order == 0)
    if isinstance(right, bool) or (right == 0 and is_constant(right)):
        is_true = truth(vm, left)
        return is_true if right else vm.guards.negate(is_true)
    if isinstance(right, _OBJECTS) and (left.path or left.sort is not Sort.ANY):
        return FALSE
    if is_constant(right) or isinstance(right, _OBJECTS):
        return _in_one_pass(vm, left, right, _equals_constant(vm, left, right))
    if isinstance(right, Unknown):
        return _equal_unknowns(vm, left, right)
    return question(vm, left, ("eq", key_of(right)))


def _equal_unknowns(vm: Machine, left: Unknown, right: Unknown) -> Guard:
    if left.path or right.path:  # an imported constant, such as a dtype or an enum's member
        named, other = (left, right) if left.path else (right, left)
        return FALSE if other.path else _equals_constant(vm, other, named)
    if ("eq", left) in right.derived or right.is_untracked or isinstance(right, Counter):
        left, right = right, left
    are_items = not (left.is_attribute or left.is_keyed) and left.sort is Sort.ANY
    if are_items and left.parent is right.parent is not None and ("eq", right) not in left.derived:
        left.derived["eq", right] = vm.guards.doubtful()  # as in `item != items[-1]`
    return _in_one_pass(vm, left, right, question(vm, left, ("eq", right)))


def _equal_objects(vm: Machine, left: Value, right: Value) -> Guard:
    for first, second in ((left, right), (right, left)):
        if (answer := vm.evaluator.call_method(first, "__eq__", second)) is not MISSING:
            return truth(vm, answer)
    left, right = contents_of(left), contents_of(right)
    if isinstance(left, Items | Table) and type(left) is type(right):
        filled, other_filled = truth(vm, left), truth(vm, right)
        if not (filled and other_filled):
            return vm.guards.negate(filled or other_filled)
        if isinstance(left, Items) and isinstance(right, Items):
            return _equal_items(vm, left, right)
        return vm.guards.doubtful()
    return known(is_constant(left) and left == right)


def _equal_items(vm: Machine, left: Items, right: Items) -> Guard:
    if len(left.items) != len(right.items):
        return FALSE
    same = TRUE
    for first, second in zip(left.items, right.items, strict=True):
        same = vm.guards.both(same, equal(vm, first, second))
    return same


def ordered(vm: Machine, relation: str, left: Value, right: Value) -> Guard:
    if isinstance(left, Choice):
        return vm.any_option(left, lambda option: ordered(vm, relation, option, right))
    if isinstance(right, Choice):
        return vm.any_option(right, lambda option: ordered(vm, relation, left, option))
    order = numbers.order(left, right)
    if order is not None:
        return known(_ORDER[relation](order, 0))
    if relation in ("le", "ge"):
        return vm.guards.negate(ordered(vm, "gt" if relation == "le" else "lt", left, right))
    if relation == "lt":
        left, right = right, left
    if isinstance(left, Unknown):
        if is_constant(right) and right == 0:
            return _unknown_truth(vm, left, ("`{} > 0`", "`{} <= 0`"))
        if not (isinstance(right, Unknown) and right.is_untracked):
            words = [f"`{left.name} {each} {right!r}`" for each in (">", "<=")]
            return _bounded(vm, left, "gt", right, *(words if is_constant(right) else ()))
    return _bounded(vm, right, "lt", left) if isinstance(right, Unknown) else new_atom(vm, right)


def _bounded(vm: Machine, value: Unknown, relation: str, bound: Value, *words: str) -> Guard:
    key = (relation, key_of(bound))
    if key not in value.derived:
        answer = _in_time(vm) if numbers.may_reach(value, bound) else new_atom(vm, value, *words)
        value.derived[key] = _in_line_with_others(vm, value, relation, bound, answer)
    return question(vm, value, key)
