"""Collects the samples, measures them and gives the text of each data file."""

import warnings
from pathlib import Path

import torch

from inplace_lint.models.torch.op_table import LAYERS_FILE, OPERATIONS_FILE
from tools.op_table.condense import measure_overloads
from tools.op_table.encode import encode_layers, encode_operations
from tools.op_table.function_samples import function_samples
from tools.op_table.layer_samples import layer_samples
from tools.op_table.layers import describe, with_each_state
from tools.op_table.sample import Sample
from tools.op_table.torch_samples import torch_samples


def collect_samples() -> dict[str, list[Sample]]:
    torch.manual_seed(0)
    written = list(function_samples())
    layers = [each for sample in layer_samples() for each in with_each_state(sample)]
    by_name: dict[str, list[Sample]] = {}
    for sample in (*written, *layers, *torch_samples({sample.name for sample in written})):
        by_name.setdefault(sample.name, []).append(sample)
    return by_name


def generate() -> dict[Path, str]:
    torch.set_num_threads(1)
    operations = {}
    layers = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # deprecated forms are probed on purpose
        for name, samples in collect_samples().items():
            torch.manual_seed(0)
            if overloads := measure_overloads(samples):
                operations[name] = overloads
            if samples[0].constructor is not None:
                options = {option for each in overloads.values() for option in each.defaults}
                layers.append(describe(samples[0], options))
    return {OPERATIONS_FILE: encode_operations(operations), LAYERS_FILE: encode_layers(layers)}
