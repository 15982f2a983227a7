"""Dicts, whose keys may be unknown and whose entries may be present only under some guard."""

from functools import reduce

from .. import budgets
from ..give_ups import Reason
from ..guards import Guard
from . import calls, conditions
from .machine import Machine
from .values import MISSING, Arguments, Choice, Table, Unknown, Value, is_constant, key_of


def entry(vm: Machine, table: Table, key: Value) -> Value:
    """What a dict holds for a key, which may be `MISSING`."""
    if isinstance(key, Choice):
        return vm.each(key, lambda option: entry(vm, table, option))
    if table.load and isinstance(key, str) and key not in table.entries:
        table.load(key)
    found = table.entries.get(key_of(key), MISSING)
    if found is MISSING and isinstance(key, Unknown):
        found = _sought_entry(vm, table)
    if found is not MISSING or not isinstance(key, Unknown) or table.is_open:
        return vm.narrow(found)
    if table.load:  # its entries are only those that have been asked for
        return guess(table, key)
    if not table.entries:
        return MISSING
    if len(table.entries) > budgets.OPTIONS:
        vm.give_up(Reason.OPTIONS)
        return guess(table, key)
    options = [(conditions.equal(vm, key, table.key_for(k)), v) for k, v in table.entries.items()]
    is_found = reduce(vm.guards.either, [guard for guard, _ in options])
    return vm.merge([*options, (vm.guards.negate(is_found), MISSING)])


def _sought_entry(vm: Machine, table: Table) -> Value:
    if vm.sought is None:
        return MISSING
    if table.load:
        for name in vm.sought.all_names:
            table.load(name)
    entries = [vm.presence(each)[1] for each in table.entries.values()]
    return vm.any_of([each for each in entries if vm.sought.is_in(each)])


def guess(table: Table, key: Value) -> Unknown:
    """An entry that we have not seen stored. The same key gives the same one."""
    return table.guessed.setdefault(key_of(key), Unknown(key if isinstance(key, str) else ""))


def get_item(vm: Machine, table: Table, key: Value) -> Value:
    def absent() -> Value:
        if table.factory is None:
            if not table.is_open:
                vm.fail_lookup()
            return guess(table, key)
        value = calls.call(vm, table.factory, Arguments([]))
        store(vm, table, key, value)
        return value

    return vm.otherwise(entry(vm, table, key), absent)


def store(vm: Machine, table: Table, key: Value, value: Value) -> None:
    hashable = key_of(key)
    if not is_constant(key):
        if isinstance(key, Unknown) and hashable not in table.entries:
            table.is_open = True
            _forget_earlier_round(vm, table)
        table.keys[hashable] = key
    table.entries[hashable] = vm.updated(
        table.entries.get(hashable, MISSING), value, table.exists_when
    )
    if table.mirror and isinstance(key, str):
        vm.evaluator.set_attribute(table.mirror, key, value)


def _forget_earlier_round(vm: Machine, table: Table) -> None:
    """A loop that stores under unknown keys may replace what an earlier loop stored so."""
    if vm.iteration and vm.iteration.loop_started > table.filled_at:
        table.filled_at = vm.iteration.loop_started
        for key, old in table.entries.items():
            if isinstance(key, Unknown):
                table.entries[key] = vm.updated(old, MISSING, table.exists_when)


def pairs(vm: Machine, table: Table) -> list[tuple[Guard, Value, Value]]:
    found = [(*vm.presence(value), table.key_for(key)) for key, value in table.entries.items()]
    return [(present, key, value) for present, value, key in found if present]


def copy(vm: Machine, table: Table) -> Table:
    entries, keys, guessed = dict(table.entries), dict(table.keys), dict(table.guessed)
    return Table(entries, vm.guard, table.is_open, table.factory, keys, guessed)
