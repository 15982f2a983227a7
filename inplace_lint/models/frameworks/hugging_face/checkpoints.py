"""What the models of transformers and diffusers share: above all, the folder of a checkpoint."""

from functools import partial

from ....autograd.tensors import Role
from ....interpreter import attributes, classes
from ....interpreter.values import (
    Arguments,
    Instance,
    Sort,
    Table,
    Unknown,
    Value,
    contents_of,
    is_constant,
)
from ....project.config_files import JSON
from ...python import config_loaders, paths
from ...torch import modules
from ...torch.context import Torch
from ...torch.registry import function
from .. import training

Options = dict[str, Value]


def save(torch: Torch, given: Arguments) -> None:
    """The method of a model or of a config."""
    vm, config = torch.vm, given.get(0)
    if torch.is_module(config):
        config = attributes.get(vm, config, "config")
    if not isinstance(config, Instance):
        return
    if isinstance(table := contents_of(config), Table):
        options = _public(table)
    else:
        model_type = classes.find(vm, config.cls, "model_type")
        options = _public(Table({"model_type": model_type, **config.attributes}))  # type: ignore[dict-item]
    vm.packages.saved[paths.name_of(given.get(1, "save_directory"))] = options


def config_of(torch: Torch, given: Arguments) -> Options | None:
    """For a call of `from_pretrained`, if the program has saved it or the project holds it."""
    vm, folder = torch.vm, paths.name_of(given.get(1, "pretrained_model_name_or_path"))
    part = given.get(None, "subfolder") or ""
    if folder in vm.packages.saved and not part:
        return vm.packages.saved[folder]
    if not (isinstance(folder, str) and isinstance(part, str) and folder):
        return None
    table = config_loaders.load(vm, f"{folder}/{part}/config.json", JSON)
    return _public(table) if isinstance(table, Table) else None


def _public(table: Table) -> Options:
    return {k: v for k, v in table.entries.items() if isinstance(k, str) and k[:1] != "_"}


def _of_first_parameter(name: str, torch: Torch, given: Arguments) -> Value:
    found = modules.state(torch, given.get(0), Role.PARAMETER)
    return attributes.get(torch.vm, found[0][2], name) if found else Unknown(name, Sort.PLAIN)


# Each of these walks every layer, which costs as much as a forward pass.
for _name in ("dtype", "device"):
    function(
        f"transformers.modeling_utils.ModuleUtilsMixin.{_name}",
        f"diffusers.models.modeling_utils.ModelMixin.{_name}",
    )(partial(_of_first_parameter, _name))


def loaded(torch: Torch, model: Value, given: Arguments) -> Value:
    """A new model, as `from_pretrained` leaves it."""
    dtype = given.get(None, "dtype", given.get(None, "torch_dtype"))
    if not is_constant(dtype):
        training.send(torch, model, "to", dtype=dtype)
    training.send(torch, model, "eval")
    return model
