"""Tracing and exporting, which run a model once and never run its backward."""

from ...interpreter import calls
from ...interpreter.values import Arguments, Instance, Items, Unknown, Value
from .context import Torch
from .registry import function

EXPORTERS = ("torch.onnx.export", "torch.export.export")


def _try_out(torch: Torch, model: Value, inputs: Value) -> None:
    """Only when callers are being asked: alone, a model's forward is judged anyway."""
    if sought := torch.vm.sought:
        sought.is_exported = True
        calls.call_with(torch.vm, model, *(inputs.items if type(inputs) is Items else [inputs]))


@function("torch.jit.trace")
def _trace(torch: Torch, given: Arguments) -> Value:
    model = given.get(0, "func", Unknown())
    _try_out(torch, model, given.get(1, "example_inputs", Unknown()))
    return model


@function("torch.jit.script")
def _script(torch: Torch, given: Arguments) -> Value:
    """A model is scripted in evaluation mode to be shipped, and otherwise to be trained faster."""
    model, sought = given.get(0, "obj", Unknown()), torch.vm.sought
    if sought and isinstance(model, Instance) and model.attributes.get("training") is False:
        sought.is_inferred |= sought.is_in(model)
        sought.is_exported = True
    return model


@function(*EXPORTERS)
def _export(torch: Torch, given: Arguments) -> Value:
    model = given.get(0, "model", given.get(None, "mod", Unknown()))
    _try_out(torch, model, given.get(1, "args", Unknown()))
    return Unknown()
