"""Small programs with known findings, and a notebook builder."""

import json

# IPL102 at 7:1; saved at line 6, needed at line 8.
BUG = """\
import torch
from torch import nn

layer = nn.Linear(4, 4)
x = torch.randn(2, 4)
out = torch.relu(layer(x))
out += x
out.sum().backward()
"""
REPAIRED = BUG.replace("out += x", "out = out + x")
SAFE_WRITE = BUG.replace("torch.relu(layer(x))", "layer(x)")

# IPL102 at 8:5, if the script is given an argument.
CONDITIONAL_BUG = BUG.replace("\n\n", "\nimport sys\n").replace(
    "out += x", "if len(sys.argv) > 1:\n    out += x"
)

AUDIT_ONLY_C = 'extend-select = ["IPL9"]\nper-file-ignores = { "[ab].py" = ["IPL9"] }'

SAVED_FORMS = {
    "crlf": BUG.replace("\n", "\r\n").encode(),
    "cr": BUG.replace("\n", "\r").encode(),
    "bom": BUG.encode("utf-8-sig"),
    "latin": ("# coding: latin-1\n" + BUG.replace("\n\n", "  # é\n")).encode("latin-1"),
    "form_feed": BUG.replace("\n\n", "\n\f\n").encode(),
    "no_newline": BUG.rstrip().encode(),
    "modèle réseau": BUG.replace("out", "résultat").encode(),
}

# IPL401 at 6:9 before torch 2.12.
DDP_BUG = """\
import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

net = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4))
model = DistributedDataParallel(net)
x = torch.randn(8, 4)
loss = model(x).sum() + model(x + 1).sum()
loss.backward()
"""

# IPL102 at 6:1 when `layers.activate` is SAVING_LAYER's, and nothing with HARMLESS_LAYER's.
IMPORTER = """\
import torch
from layers import activate

x = torch.randn(2, 4, requires_grad=True)
out = activate(x)
out += x
out.sum().backward()
"""
SAVING_LAYER = "import torch\n\n\ndef activate(x):\n    return torch.relu(x)\n"
HARMLESS_LAYER = SAVING_LAYER.replace("torch.relu(x)", "x * 2")

CELLS = (
    "import torch\nfrom torch import nn",
    "layer = nn.Linear(4, 4)\nx = torch.randn(2, 4)\nout = torch.relu(layer(x))",
    "out += x\nout.sum().backward()",
)


def notebook_of(*cells, language="python"):
    """A cell is its code, or a dictionary to be kept as it is."""
    return {
        "cells": [code_cell(cell) if isinstance(cell, str) else cell for cell in cells],
        "metadata": {"kernelspec": {"language": language, "name": language}},
        "nbformat": 4,
        "nbformat_minor": 4,
    }


def code_cell(source):
    return {
        "cell_type": "code",
        "execution_count": 1,
        "metadata": {"tags": ["keep"]},
        "outputs": [{"name": "stdout", "output_type": "stream", "text": ["out += x é\n"]}],
        "source": source.splitlines(keepends=True),
    }


def notebook(*cells, language="python"):
    """As Jupyter saves it."""
    return json.dumps(notebook_of(*cells, language=language), indent=1, ensure_ascii=False) + "\n"


CONFIGURED = """\
import sys

import torch
import yaml

config = yaml.safe_load(open("config.yaml"))
out = getattr(torch.nn, config["act"])()(torch.nn.Linear(2, 2)(torch.ones(2)))
out += 1
out.sum().backward()
"""
