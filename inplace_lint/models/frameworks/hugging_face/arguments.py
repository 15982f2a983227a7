"""transformers' `HfArgumentParser`, which fills dataclasses from the command line."""

from ....interpreter import attributes, calls, classes, containers, lookups
from ....interpreter.values import Arguments, Class, Instance, Unknown, Value, is_constant
from ...torch import modules
from ...torch.context import Torch
from ...torch.registry import class_model
from .. import training

_PARSER = class_model(
    "transformers.HfArgumentParser",
    "transformers.hf_argparser.HfArgumentParser",
    "trl.TrlParser",
    is_open=True,
)


@_PARSER.method("__init__")
def _fill_dataclasses(torch: Torch, given: Arguments) -> None:
    vm, kinds = torch.vm, given.get(1, "dataclass_types")
    listed = [kinds] if isinstance(kinds, Class) else containers.members(vm, kinds).items
    filled = [_filled(torch, each) if isinstance(each, Class) else Unknown() for each in listed]
    modules.receiver(given).internals["filled"] = vm.new_tuple(*filled)


def _filled(torch: Torch, cls: Class) -> Value:
    vm = torch.vm
    # A modelled base, such as `TrainingArguments`, lists its switches as constants.
    modelled = (each.namespace for each in (cls, *cls.ancestors) if each.scope is None)
    switches = {name: v for each in modelled for name, v in each.items() if isinstance(v, bool)}
    values = {**switches, **classes.field_values(vm, cls, Arguments([]))}
    parser = calls.call_with(vm, lookups.external(vm, "argparse.ArgumentParser"))
    for name, default in values.items():
        if is_constant(default):
            training.send(torch, parser, "add_argument", f"--{name}", default=default)
            values[name] = attributes.get(vm, parser, name)
    instance = Instance(cls, vm.guard, values)
    classes.call_method(vm, instance, "__post_init__")
    return instance


@_PARSER.method(
    "parse_args_into_dataclasses", "parse_args_and_config", "parse_json_file", "parse_yaml_file"
)
def _parse(torch: Torch, given: Arguments) -> Value:
    filled = modules.receiver(given).internals.get("filled", Unknown())
    if not given.get(None, "return_remaining_strings"):
        return filled
    return torch.vm.new_tuple(*containers.members(torch.vm, filled).items, Unknown())
