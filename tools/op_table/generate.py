"""Collects the samples, measures them and gives the text of each data file."""

import warnings
from pathlib import Path

import torch

from inplace_lint.models.torch.op_table.reading import LAYERS_FILE, NODES_FILE, OPERATIONS_FILE
from tools.op_table.condense import measure_overloads
from tools.op_table.distribution_samples import distribution_samples
from tools.op_table.encode import encode_layers, encode_nodes, encode_operations
from tools.op_table.function_samples import function_samples
from tools.op_table.layer_samples import layer_samples
from tools.op_table.layers import describe, with_each_state
from tools.op_table.nodes import nodes_of, nodes_of_code_models
from tools.op_table.sample import Sample
from tools.op_table.torch_samples import torch_samples
from tools.op_table.variants import sort_into_variants


def collect_samples() -> dict[str, list[Sample]]:
    torch.manual_seed(0)
    written = [*function_samples(), *distribution_samples()]
    layers = [each for sample in layer_samples() for each in with_each_state(sample)]
    by_name: dict[str, list[Sample]] = {}
    for sample in (*written, *layers, *torch_samples({sample.name for sample in written})):
        by_name.setdefault(sample.name, []).append(sample)
    return by_name


def generate() -> dict[Path, str]:
    torch.set_num_threads(1)
    operations = {}
    layers = []
    nodes = nodes_of_code_models()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # deprecated forms are probed on purpose
        for name, samples in collect_samples().items():
            torch.manual_seed(0)
            variants = sort_into_variants(samples)
            nodes[name] = nodes_of(
                name, [each for group in variants.values() for each in group[:3]]
            )
            if overloads := measure_overloads(variants):
                operations[name] = overloads
            if samples[0].constructor is not None:
                options = {option for each in overloads.values() for option in each.defaults}
                layers.append(describe(samples[0], options))
    return {
        OPERATIONS_FILE: encode_operations(operations),
        LAYERS_FILE: encode_layers(layers),
        NODES_FILE: encode_nodes(nodes),
    }
