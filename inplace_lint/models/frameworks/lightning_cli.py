"""`LightningCLI`, which builds a module and its trainer from a config's `class_path` entries."""

from functools import partial

from ...interpreter import calls
from ...interpreter.machine import Machine
from ...interpreter.values import Arguments, Class, Items, Table, Unknown, Value
from ...project.config_files import YAML
from ..python import config_loaders
from ..torch import modules
from ..torch.context import Torch
from ..torch.registry import class_model
from . import training
from .interface import Framework

FRAMEWORK = Framework(starts=("LightningCLI",), builders=("LightningCLI",))

_CLI = class_model(
    "lightning.pytorch.cli.LightningCLI", "pytorch_lightning.cli.LightningCLI", is_open=True
)
_SECTIONS = "seed_everything trainer model data optimizer lr_scheduler ckpt_path".split()


@_CLI.method("__init__")
def _run(torch: Torch, given: Arguments) -> None:
    vm, cli = torch.vm, modules.receiver(given)
    vm.configs.keys.update(_SECTIONS)
    config = config_loaders.load(vm, Unknown("config"), YAML)
    if not isinstance(config, Table):
        return
    trainer_class = given.get(None, "trainer_class", torch.modelled("lightning.Trainer"))
    model = _built(vm, given.get(1, "model_class"), config.entries.get("model"))
    trainer = _built(vm, trainer_class, config.entries.get("trainer"))
    cli.attributes.update(model=model, trainer=trainer)
    if given.get(None, "run") is not False:
        training.send(torch, trainer, "fit", model, datamodule=Unknown("datamodule"))


def _built(vm: Machine, cls: Value, section: Value) -> Value:
    """A section holds the arguments of a class that the program gives, unless it names one."""
    if isinstance(section, Table) and "class_path" in section.entries:
        return _parsed(vm, section)
    if not isinstance(cls, Class):
        return Unknown()
    entries = section.entries if isinstance(section, Table) else {}
    keywords = {str(key): _parsed(vm, value) for key, value in entries.items()}
    return calls.call(vm, cls, Arguments([], keywords))


def _parsed(vm: Machine, value: Value) -> Value:
    vm.spend()
    if isinstance(value, Items):
        return vm.new_list(list(map(partial(_parsed, vm), value.items)), like=value)
    if isinstance(value, Table) and (name := value.entries.get("class_path")):
        return _built(vm, config_loaders.object_named(vm, name), value.entries.get("init_args"))
    # It leaves interpolation to OmegaConf, and only on request.
    return Unknown() if isinstance(value, str) and "${" in value else value
