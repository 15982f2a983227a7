"""OmegaConf: its nodes, merging and interpolation.

Interpolations are worked out whenever a config changes, and each node keeps their text for that.
"""

from ... import budgets
from ...give_ups import Reason
from ...interpreter import calls, containers, numbers
from ...interpreter.machine import Machine
from ...interpreter.values import (
    Arguments,
    Class,
    Instance,
    Items,
    Table,
    Unknown,
    Value,
    contents_of,
)
from ...project.config_files import YAML
from ..python import attribute_dicts, config_loaders, paths
from ..python.attribute_dicts import table_of
from ..torch.context import Torch
from ..torch.registry import class_model, function, nothing
from .interface import Framework

NODE = class_model(
    "omegaconf.DictConfig", "omegaconf.dictconfig.DictConfig", base=attribute_dicts.BASE
)
FRAMEWORK = Framework(
    packages=("omegaconf",),
    objects={
        "omegaconf.ListConfig": lambda torch: torch.vm.library.builtin("list"),
        "omegaconf.listconfig.ListConfig": lambda torch: torch.vm.library.builtin("list"),
        "omegaconf.MISSING": lambda torch: _UNSET,
    },
)

_UNSET = "???"
_TEMPLATES = "templates"


def _helpers(*names: str) -> list[str]:
    return [f"omegaconf.{each}OmegaConf.{name}" for name in names for each in ("", "omegaconf.")]


function(*_helpers("resolve", "set_struct", "set_readonly", "register_new_resolver", "save"))(
    nothing
)


@function(*_helpers("load"))
def _load(torch: Torch, given: Arguments) -> Value:
    source = given.get(0, "file_")
    return _config(torch, config_loaders.load(torch.vm, paths.file_behind(source) or source, YAML))


@function(*_helpers("create", "structured"))
def _create(torch: Torch, given: Arguments) -> Value:
    source = given.get(0, "obj", torch.vm.new_table({}))
    return Unknown() if isinstance(source, str) else _config(torch, _raw(torch.vm, source))


@function(*_helpers("from_cli", "from_dotlist"))
def _from_command_line(torch: Torch, given: Arguments) -> Value:
    """What the user would type is taken to be nothing."""
    vm, listed, raw = torch.vm, given.get(0), torch.vm.new_table({})
    for item in listed.items if isinstance(listed, Items) else ():
        if isinstance(item, str):
            key, _, text = item.partition("=")
            attribute_dicts.merge(
                vm, raw, config_loaders.nested(vm, key, config_loaders.scalar(text))
            )
    return _config(torch, raw)


@function(*_helpers("merge", "unsafe_merge"))
def _merge(torch: Torch, given: Arguments) -> Value:
    vm, merged = torch.vm, torch.vm.new_table({})
    for each in given.positional:
        attribute_dicts.merge(vm, merged, _without_unset(_raw(vm, each)))
    return _config(torch, merged)


def _without_unset(raw: Value) -> Value:
    if isinstance(raw, Table):
        raw.entries = {k: _without_unset(v) for k, v in raw.entries.items() if v != _UNSET}
    return raw


@function(*_helpers("to_container", "to_object"))
def _to_container(torch: Torch, given: Arguments) -> Value:
    config = given.get(0, "cfg")
    return attribute_dicts.copied(torch.vm, config)


@function(*_helpers("select"))
def _select(torch: Torch, given: Arguments) -> Value:
    key = given.get(1, "key")
    if not isinstance(key, str):
        return Unknown()
    found = given.get(0, "cfg")
    for part in key.split("."):
        if (table := table_of(found)) is None or (table.is_open and part not in table.entries):
            return Unknown(part)
        if (found := table.entries.get(part)) is None:
            return given.get(None, "default")
    return found


@function(*_helpers("update"))
def _update(torch: Torch, given: Arguments) -> None:
    vm, key = torch.vm, given.get(1, "key")
    change = config_loaders.nested(vm, key, given.get(2, "value")) if isinstance(key, str) else key
    attribute_dicts.merge(vm, given.get(0, "cfg"), change)


@NODE.method("merge_with")
def _merge_with(torch: Torch, given: Arguments) -> None:
    for each in given.positional[1:]:
        attribute_dicts.merge(torch.vm, given.get(0), each)


@NODE.method("__setattr__", "__setitem__")
def _set(torch: Torch, given: Arguments) -> None:
    vm, node, key = torch.vm, given.get(0), given.get(1)
    if isinstance(node, Instance):
        value = attribute_dicts.converted(vm, node.cls, given.get(2))
        containers.set_item(vm, node.contents, key, value)
        if isinstance(templates := node.internals.get(_TEMPLATES), Table):
            templates.entries.pop(key, None)
        if node.model:  # the root of a config that has interpolations
            _Resolver(vm, node.model).resolve()


def _raw(vm: Machine, value: Value, depth: int = budgets.CONFIG_DEPTH) -> Value:
    """As plain dicts, with the interpolations as they were written."""
    vm.spend()
    if isinstance(value, Class) and value.fields:
        value = calls.call_with(vm, value)
    if not isinstance(value, Table | Items | Instance):
        return value
    if not depth:
        return Unknown()
    if isinstance(value, Items):
        return vm.new_list([_raw(vm, each, depth - 1) for each in value.items], "list", value)
    table = table_of(value)
    entries = dict(table.entries) if table else {}
    if isinstance(value, Instance):
        if not (table or value.cls.fields):
            return value
        entries.update({name: value.attributes.get(name) for name in value.cls.fields})
        if isinstance(templates := value.internals.get(_TEMPLATES), Table):
            entries.update(templates.entries)
    raw = vm.new_table({key: _raw(vm, each, depth - 1) for key, each in entries.items()})
    raw.is_open = bool(table and table.is_open)
    return raw


def _config(torch: Torch, raw: Value) -> Value:
    def make(option: Value) -> Value:
        root = attribute_dicts.converted(torch.vm, torch.modelled(NODE.name), option)
        if isinstance(root, Instance):
            _Resolver(torch.vm, root).resolve()
        return root

    return torch.vm.each(raw, make)


def _is_template(value: Value) -> bool:
    if isinstance(value, Items):
        return any(map(_is_template, value.items))
    return isinstance(value, str) and "${" in value


class _Resolver:
    def __init__(self, vm: Machine, root: Instance) -> None:
        self._vm = vm
        self._root = root
        self._depth = 0
        self._above: dict[Instance, Instance] = {}
        self._waiting: dict[tuple[Instance, object], Value] = {}

    def resolve(self) -> None:
        nodes = [self._root]
        for node in nodes:
            table = table_of(node) or Table({})
            templates = node.internals.setdefault(_TEMPLATES, Table({}))
            assert isinstance(templates, Table)
            for key, value in table.entries.items():
                if _is_template(value):
                    templates.entries[key] = value
                elif value == _UNSET:
                    table.entries[key] = Unknown(str(key))
                for inner in value.items if isinstance(value, Items) else [value]:
                    is_own = table_of(inner) and key not in templates.entries
                    if is_own and isinstance(inner, Instance) and inner not in self._above:
                        self._above[inner] = node
                        nodes.append(inner)
            self._waiting.update({(node, key): text for key, text in templates.entries.items()})
        self._vm.spend(len(nodes) + len(self._waiting))
        for node in nodes if self._waiting else ():
            node.model = self._root
        while self._waiting:
            self._entry(*next(iter(self._waiting)))

    def _entry(self, node: Value, key: object) -> Value:
        contents = contents_of(node)
        if isinstance(contents, Items) and str(key).isdecimal():
            return containers.get_item(self._vm, contents, int(str(key)))
        if not isinstance(contents, Table):
            return Unknown(str(key))
        if isinstance(node, Instance) and (node, key) in self._waiting:
            template = self._waiting.pop((node, key))
            contents.entries[key] = Unknown(str(key))  # for one that refers to itself
            self._depth += 1
            if self._depth <= budgets.CONFIG_DEPTH:
                contents.entries[key] = self._filled(node, template)
            else:
                self._vm.give_up(Reason.UNREADABLE_CONFIG, "its interpolations nest too deep")
            self._depth -= 1
        return contents.entries.get(key, Unknown(str(key)))

    def _filled(self, node: Instance, template: Value) -> Value:
        if isinstance(template, Items):
            return self._vm.new_list([self._filled(node, each) for each in template.items])
        if not isinstance(template, str) or "${" not in template:
            return template
        before, _, rest = template.rpartition("${")  # the last is also an innermost one
        reference, _, after = rest.partition("}")
        value = self._referent(node, reference.strip())
        if not before and not after:
            return value
        text = numbers.as_text(value)
        if text is None or "${" in text:
            return Unknown()
        return self._filled(node, numbers.text_of([before, text, after]))

    def _referent(self, node: Instance, reference: str) -> Value:
        if ":" in reference:  # a resolver, which is the program's own code or its environment
            return Unknown()
        path = reference.lstrip(".")
        found: Value = node if path != reference else self._root
        for _ in range(len(reference) - len(path) - 1):
            found = self._above.get(found) if isinstance(found, Instance) else None
        for part in path.replace("[", ".").replace("]", "").split("."):
            found = self._entry(found, part)
        return found
