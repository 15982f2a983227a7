"""Tracing and exporting, which run a model once and never run its backward."""

from ...interpreter import calls
from ...interpreter.values import Arguments, Items, Unknown, Value
from .context import Torch
from .registry import function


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


@function("torch.onnx.export", "torch.export.export")
def _export(torch: Torch, given: Arguments) -> Value:
    model = given.get(0, "model", given.get(None, "mod", Unknown()))
    _try_out(torch, model, given.get(1, "args", Unknown()))
    return Unknown()
