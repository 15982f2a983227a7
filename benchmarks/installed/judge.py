"""Plants writes and hooks in one package's models, and runs each program under PyTorch.

This runs in the environment that has the packages. It prints one JSON object for each program.
"""

import json
import os
import random
import sys
import tempfile
import types
from pathlib import Path

import torch
from models import CHECKPOINTS, MODELS, USES, Model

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


def report(row: dict, setup: str, code: str, variables: dict) -> None:
    """In a fork, so that the model is built once and no hook outlives its program."""
    if child := os.fork():
        os.waitpid(child, 0)
        return
    error = ""
    try:
        exec(code.replace("# run: ", ""), variables)
    except Exception as raised:
        error = repr(raised)
    fails = any(each in error for each in IN_PLACE_ERRORS)
    if fails or not error:
        print(json.dumps({**row, "fails": fails, "source": f"{setup}{code}\n"}), flush=True)
    else:
        print(f"left out: {row}: {error[:200]}", file=sys.stderr, flush=True)
    os._exit(0)


def plant_in(model: Model, seed: str) -> None:
    setup, variables = f"import torch\n{model.setup}\n", {}
    exec(setup, variables)
    layers, picker = layers_of(model, variables), random.Random(f"{seed}{model.name}")
    plants = [(plant, code, "") for plant, code in PLANTS.items()]
    for plant, code in HOOKS.items():
        picked = picker.sample(layers, min(LAYERS_PER_PLANT, len(layers)))
        plants += [(plant, code, layer) for layer in picked]
    for plant, code, layer in plants:
        row = {"package": model.package, "model": model.name, "plant": plant}
        report(row, setup, code.format(output=model.output, layer=layer), variables)


def run_uses() -> None:
    text = Path(__file__).with_name("uses.txt").read_text(encoding="utf-8")
    exec(CHECKPOINTS, {})  # in the working directory, where the linter will not find them
    for section in text.split("\n=== ")[1:]:
        name, *lines = section.splitlines()
        exec("\n".join(each for each in lines if each.startswith(("import ", "from "))), {})
        for kind, other in (("bug", "safe"), ("safe", "bug")):
            kept = [each.removesuffix(f"  # {kind}") for each in lines if f"# {other}" not in each]
            code = "\n".join(["import torch", "from torch import nn", *kept])
            report(
                {"package": USES, "model": name, "plant": kind}, "", code, {"__name__": "__main__"}
            )


def main(seed: str, *packages: str) -> None:
    # PyPI's torchvision is built for CUDA, and its C++ ops cannot load beside a CPU torch.
    sys.modules["torchvision._meta_registrations"] = types.ModuleType("_meta_registrations")
    os.environ["HF_HUB_OFFLINE"] = "1"
    torch.set_num_threads(1)
    for model in (each for each in MODELS if each.package in packages):
        plant_in(model, seed)
    if USES in packages:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            run_uses()


if __name__ == "__main__":
    main(*sys.argv[1:])
