"""Makes a new object stand for one that has been in use, as an agent whose buffer has filled."""

from ..index.reading import facts
from ..interpreter.values import Class, Instance, Items, Unknown, Value, number


def age(instance: Instance) -> None:
    """Move on the counts, switches and empty lists that its methods change, and its parts' too."""
    pending = [instance]
    for owner in pending:
        for name in _changed_attributes(owner.cls).intersection(owner.attributes):
            value = owner.attributes[name]
            if type(value) is int:
                owner.attributes[name] = number(name)
            elif type(value) is bool:  # not unknown, since several may always change together
                owner.attributes[name] = not value
            elif _is_empty_list(value):
                owner.attributes[name] = Unknown(name)
        parts = [each for each in owner.attributes.values() if type(each) is Instance]
        pending += dict.fromkeys(each for each in parts if each.cls.at and each not in pending)


def _is_empty_list(value: Value) -> bool:
    return type(value) is Items and not value.items


def _changed_attributes(cls: Class) -> set[str]:
    written = [(each.name, facts(each.at.unit)) for each in (cls, *cls.ancestors) if each.at]
    classes = [each for name, top in written for each in (top, *top.nested()) if each.name == name]
    methods = [each for found in classes for each in found.inner if each.name != "__init__"]
    return {name for each in methods for name in each.changed}
