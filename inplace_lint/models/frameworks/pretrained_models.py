"""Subclasses of transformers' `PreTrainedModel`."""

from ...interpreter import calls, classes
from ...interpreter.values import Arguments, Unknown, Value
from ..torch import modules
from ..torch.context import Torch
from ..torch.registry import class_model, nothing

_PRETRAINED = class_model(
    "transformers.PreTrainedModel",
    "transformers.modeling_utils.PreTrainedModel",
    base="torch.nn.Module",
    is_open=True,
)
_PRETRAINED.method("post_init", "init_weights", "tie_weights")(nothing)


@_PRETRAINED.method("__init__")
def _keep_config(torch: Torch, given: Arguments) -> None:
    modules.receiver(given).attributes["config"] = given.get(1, "config", Unknown("config"))


@_PRETRAINED.class_method("from_pretrained")
def _from_pretrained(torch: Torch, given: Arguments) -> Value:
    config = given.get(None, "config", Unknown("config"))
    model = calls.call(torch.vm, given.get(0), Arguments([config], is_open=True))
    classes.call_method(torch.vm, model, "eval")
    return model
