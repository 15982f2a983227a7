"""Plants writes and hooks in one package's models, and runs each program under PyTorch.

This runs in the environment that has the packages. It prints one JSON object for each program.
"""

import json
import os
import random
import sys
import types

import torch
from models import MODELS, Model

LAYERS_PER_PLANT = 2
IN_PLACE_ERRORS = ("inplace operation", "in-place operation", "modified inplace")

RUN = "out = {output}\nout.sum().backward()"
PLANTS = {
    "none": RUN,
    "output": "out = {output}\nout *= 2\nout.sum().backward()",
    "input": "out = {output}\nx[0] = 1\nout.sum().backward()",
    "frozen": "model.requires_grad_(False)\nout = {output}\n"
    "out += torch.ones(1, requires_grad=True)\nout.sum().backward()",
}
HOOKS = {
    "hook writes output": "def scale(module, inputs, output):\n    output.mul_(2)\n\n"
    "{layer}.register_forward_hook(scale)\n" + RUN,
    "hook writes input": "def scale(module, inputs):\n    inputs[0].mul_(2)\n\n"
    "{layer}.register_forward_pre_hook(scale)\n" + RUN,
    "hook saves output": "terms = []\n"
    "{layer}.register_forward_hook(lambda m, i, o: terms.append(o.pow(2).mean()))\n"
    "out = {output}\n(out.sum() + sum(terms)).backward()",
    "backward hook": "{layer}.register_full_backward_hook(lambda m, i, o: None)\n" + RUN,
}


def layers_of(model: Model, variables: dict) -> list[str]:
    """An expression for each layer that takes and gives a float tensor."""
    root, called = variables["model"], set()

    def note(module, inputs, output):
        if all(torch.is_tensor(t) and t.is_floating_point() for t in (*inputs[:1], output)):
            called.update([module] if inputs else [])

    handles = [each.register_forward_hook(note) for each in root.modules()]
    eval(model.output, variables)
    for handle in handles:
        handle.remove()
    return [
        expression_for(root, path)
        for path, layer in root.named_modules()
        if path and layer in called and "lora" not in path and "base_layer" not in path
    ]


def expression_for(root: torch.nn.Module, path: str) -> str:
    text, owner = "model", root
    for name in path.split("."):
        if isinstance(owner, torch.nn.Sequential | torch.nn.ModuleList) and name.isdigit():
            text += f"[{list(owner._modules).index(name)}]"
        elif name.isidentifier():
            text += f".{name}"
        else:
            return f"model.get_submodule({path!r})"
        owner = owner._modules[name]
    return text


def report(model: Model, setup: str, plant: str, code: str, variables: dict) -> None:
    """In a fork, so that the model is built once and no hook outlives its program."""
    if child := os.fork():
        os.waitpid(child, 0)
        return
    error = ""
    try:
        exec(code, variables)
    except RuntimeError as raised:
        error = str(raised)
    fails = any(each in error for each in IN_PLACE_ERRORS)
    if fails or not error:
        row = {"package": model.package, "model": model.name, "plant": plant, "fails": fails}
        print(json.dumps({**row, "source": f"{setup}{code}\n"}), flush=True)
    os._exit(0)


def main(seed: str, *packages: str) -> None:
    # PyPI's torchvision is built for CUDA, and its C++ ops cannot load beside a CPU torch.
    sys.modules["torchvision._meta_registrations"] = types.ModuleType("_meta_registrations")
    torch.set_num_threads(1)
    for model in (each for each in MODELS if each.package in packages):
        setup, variables = f"import torch\n{model.setup}\n", {}
        exec(setup, variables)
        layers, picker = layers_of(model, variables), random.Random(f"{seed}{model.name}")
        for plant, code in PLANTS.items():
            report(model, setup, plant, code.format(output=model.output), variables)
        for plant, code in HOOKS.items():
            for layer in picker.sample(layers, min(LAYERS_PER_PLANT, len(layers))):
                report(
                    model, setup, plant, code.format(output=model.output, layer=layer), variables
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
