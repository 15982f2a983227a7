"""The op table: its reader, and its agreement with the installed torch."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.nn import functional

from inplace_lint.models.torch.op_table.behaviour import (
    Alias,
    Argument,
    Certainty,
    Dtype,
    LayerState,
    Layout,
    Returns,
)
from inplace_lint.models.torch.op_table.reading import (
    LAYERS_FILE,
    OPERATIONS_FILE,
    behaviour,
    has_operation,
    layer,
)

ROOT = Path(__file__).parent.parent
T, UNKNOWN = Argument.TENSOR, Argument.UNKNOWN
F = "torch.nn.functional."
ALWAYS, CONTIGUOUS, MAYBE = Certainty.ALWAYS, Certainty.CONTIGUOUS, Certainty.MAYBE


def call(name, *positional, **keywords):
    return behaviour(name, positional, tuple(keywords.items()))


def saved(facts, when=0):
    """What is saved for the gradient of one slot; an output is written "out0"."""
    return {
        f"out{each.index}" if each.is_output else each.index: each.certainty
        for each in facts.saves
        if when in each.needs_grad
    }


def names_in(path):
    return [json.loads(line)["name"] for line in path.read_text().splitlines()]


def run_python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)


def test_table_agrees_with_the_installed_torch():
    # In its own process, because importing torch's test database changes global flags.
    result = run_python("-m", "tools.op_table", "--check")
    assert result.returncode == 0, result.stdout + result.stderr


def test_reader_does_not_import_torch():
    result = run_python(
        "-c",
        "import sys; from inplace_lint.models.torch.op_table.reading import behaviour, layer;"
        "behaviour('torch.add', (1, 2), ()); layer('torch.nn.ReLU'); print('torch' in sys.modules)",
    )
    assert result.stdout.strip() == "False", result.stderr


@pytest.mark.parametrize(
    ("name", "positional", "function"),
    [
        ("Tensor.__add__", (T, T), lambda x, y: x + y),
        ("Tensor.__mul__", (T, T), lambda x, y: x * y),
        ("Tensor.__mul__", (T, 2), lambda x, y: x * y),
        ("Tensor.__truediv__", (T, T), lambda x, y: x / y),
        ("Tensor.__rtruediv__", (T, 2), lambda x, y: y / x),
        ("Tensor.__pow__", (T, 2), lambda x, y: x**y),
        ("Tensor.__rpow__", (T, 2), lambda x, y: y**x),
        ("Tensor.__matmul__", (T, T), lambda x, y: x @ y),
        ("Tensor.norm", (T,), torch.Tensor.norm),
        ("Tensor.softmax", (T, -1), torch.Tensor.softmax),
        ("torch.max", (T,), torch.max),
        ("torch.max", (T, T), torch.max),
        ("torch.clamp", (T, 0, 1), torch.clamp),
        (F + "gelu", (T,), functional.gelu),
        (F + "linear", (T, T), functional.linear),
        (F + "mse_loss", (T, T), functional.mse_loss),
        (F + "relu", (T,), functional.relu),
        ("torch.nn.Sigmoid", (T,), nn.Sigmoid()),
    ],
)
def test_a_real_write_fails_exactly_where_the_table_says(name, positional, function):
    facts = call(name, *positional)

    def fails(when, written):
        arguments = [torch.rand(3, 3) + 1 if each is T else each for each in positional]
        arguments[when] = arguments[when].requires_grad_().clone()
        result = function(*arguments)
        loss = result.sum()
        (result if written == "out0" else arguments[written]).add_(1)
        try:
            loss.backward()
        except RuntimeError as error:
            return "modified by an inplace operation" in str(error)
        return False

    assert facts.gradients_to
    for when in facts.gradients_to:
        failing = {each for each in (*facts.tensors, "out0") if fails(when, each)}
        assert failing == set(saved(facts, when))


def test_an_operation_that_is_not_in_the_table():
    assert not has_operation("torch.nonsense")
    assert call("torch.nonsense", T) is None
    assert layer("torch.add") is None


def test_every_operation_answers_any_call_in_that_calls_own_slots():
    for name in names_in(OPERATIONS_FILE):
        for positional in ((), (T,), (T, 2), (None, "x"), (UNKNOWN,) * 3, (T,) * 9):
            facts = behaviour(name, positional, (("surplus", 1),))
            given = {slot for slot, each in enumerate(positional) if isinstance(each, Argument)}
            assert {*facts.tensor_only, *facts.gradients_to, *facts.writes} <= set(facts.tensors)
            assert set(facts.tensors) <= given, name
            for each in facts.saves:
                assert each.index in (range(len(facts.outputs)) if each.is_output else given), name


def test_every_trailing_underscore_method_writes_and_returns_self():
    names = [name for name in names_in(OPERATIONS_FILE) if name[-1] == "_" and name[-2] != "_"]
    assert len(names) > 200
    for name in names:
        facts = call(name, T, UNKNOWN)
        if "dropout" not in name:  # whether these write depends on their options
            assert (facts.writes, facts.outputs[0].alias) == ((0,), Alias.SAME), name


def test_the_arguments_choose_the_overload():
    assert saved(call("torch.max", T)) == {0: ALWAYS, "out0": ALWAYS}
    assert saved(call("torch.max", T, T)) == {0: ALWAYS, 1: ALWAYS}
    for along in (call("torch.max", T, 1), call("Tensor.max", T, axis=UNKNOWN)):
        assert [output.field for output in along.outputs] == ["values", "indices"]
        assert saved(along) == {"out1": ALWAYS}
    assert call("torch.max", T, UNKNOWN).returns is Returns.OTHER


def test_an_unknown_operand_may_be_a_number():
    product = call("Tensor.__mul__", T, UNKNOWN)
    assert (product.tensors, product.tensor_only) == ((0, 1), (0,))
    assert saved(product, when=0) == {1: ALWAYS}
    assert saved(product, when=1) == {0: ALWAYS}
    assert saved(call("Tensor.__pow__", T, UNKNOWN)) == {0: ALWAYS, 1: ALWAYS, "out0": MAYBE}
    assert call("Tensor.__matmul__", UNKNOWN, UNKNOWN).tensor_only == (0, 1)


def test_keywords_take_the_slots_in_which_they_are_given():
    facts = call(F + "linear", bias=None, weight=T, input=T)
    assert facts.tensors == (1, 2)
    assert saved(facts, when=1) == {2: CONTIGUOUS}


@pytest.mark.parametrize(
    ("facts", "writes", "alias"),
    [
        (call(F + "relu", T), (), Alias.NONE),
        (call(F + "relu", T, True), (0,), Alias.SAME),
        (call(F + "relu", T, inplace=UNKNOWN), (), Alias.NONE),
        (call("torch.nn.ReLU", T, inplace=True), (0,), Alias.SAME),
        (call(F + "dropout", T, 0.0, inplace=True), (), Alias.SAME),
        (call(F + "dropout", T, training=False), (), Alias.SAME),
        (call(F + "dropout", T, UNKNOWN, UNKNOWN), (), Alias.NONE),
        (call("torch.nn.Dropout", T, p=UNKNOWN, inplace=True), (0,), Alias.SAME),
        (call("torch.nn.Embedding", T, max_norm=1.0, weight=T), (2,), Alias.NONE),
        (call("torch.nn.Embedding", T, max_norm=UNKNOWN, weight=T), (), Alias.NONE),
        (call("torch.nn.Identity", T), (), Alias.SAME),
        (call("Tensor.add_", T, -0.1, T), (0,), Alias.SAME),
        (call("Tensor.view", T, 2, UNKNOWN, -1, 3, 4), (), Alias.VIEW),
        (call("Tensor.reshape", T, UNKNOWN), (), Alias.VIEW_IF_CONTIGUOUS),
        (call("Tensor.contiguous", T), (), Alias.VIEW_IF_CONTIGUOUS),
        (call("Tensor.chunk", T, 2, dim=1), (), Alias.SIBLING_VIEW),
        (call("torch.concat", T, 1), (), Alias.NONE),
    ],
)
def test_writes_and_aliases(facts, writes, alias):
    assert (facts.writes, facts.outputs[0].alias) == (writes, alias)


def test_an_option_changes_what_is_saved():
    assert saved(call(F + "pad", T, UNKNOWN)) == {}
    assert saved(call(F + "pad", T, UNKNOWN, "reflect")) == {0: ALWAYS}
    assert saved(call(F + "pad", T, UNKNOWN, mode=UNKNOWN)) == {0: MAYBE}
    assert saved(call("torch.nn.AdaptiveAvgPool2d", T, output_size=1)) == {}
    assert saved(call("torch.nn.AdaptiveAvgPool2d", T, output_size=7)) == {0: ALWAYS}


def test_an_option_changes_the_results():
    assert call("torch.unique", T).returns is Returns.TENSOR
    assert len(call("torch.unique", T, return_inverse=True, return_counts=True).outputs) == 3
    assert call("Tensor.nonzero", T, as_tuple=True).returns is Returns.SEQUENCE


def test_einsum_takes_any_number_of_operands():
    assert saved(call("torch.einsum", "ij,jk", T, T), when=1) == {2: CONTIGUOUS}
    many = call("torch.einsum", UNKNOWN, T, T, T, T, T)
    assert many.gradients_to == (1, 2, 3, 4, 5)
    assert {each.certainty for each in many.saves} == {MAYBE}


def test_layouts_and_dtypes():
    assert call("Tensor.permute", T, 0, 2, 1).outputs[0].layout is Layout.PERMUTED
    assert call("torch.relu", T).outputs[0].layout is Layout.LIKE_INPUT
    assert call("Tensor.contiguous", T).outputs[0].layout is Layout.CONTIGUOUS
    for facts, dtype in (
        (call("Tensor.__eq__", T, 0), Dtype.BOOL),
        (call("Tensor.argmax", T, 1), Dtype.INTEGER),
        (call("Tensor.__invert__", T), Dtype.LIKE_INPUT),
    ):
        assert (facts.outputs[0].dtype, facts.outputs[0].differentiable) == (dtype, False)


def test_second_backward_and_autocast():
    assert call("Tensor.__add__", T, T).holds_tensors == ()
    assert call(F + "dropout", T).holds_tensors == (0,)
    assert call("torch.nn.Linear", T, weight=T).autocasts
    assert not call("torch.nn.LayerNorm", T, weight=T).autocasts


def test_batch_norm_saves_its_statistics_without_bumping_them():
    for training in (True, False):
        facts = call("torch.nn.BatchNorm2d", T, weight=T, running_var=T, training=training)
        assert (saved(facts), facts.writes) == ({0: ALWAYS, 1: ALWAYS, 2: ALWAYS}, ())


def test_recurrent_layers():
    lstm = call("torch.nn.LSTM", T, T, weight_hh_l0=T)
    assert len(lstm.outputs) == 3
    assert saved(lstm, when=2)["out0"] is ALWAYS
    gru = call("torch.nn.GRU", T, weight_hh_l0=T)
    assert saved(gru, when=1) == {1: ALWAYS}
    assert {(each.index, each.is_output) for each in gru.gpu_saves} == {
        (0, False),
        (1, False),
        (0, True),
    }


def test_layer_descriptions():
    norm = layer("torch.nn.BatchNorm2d")
    assert norm.parameters[:2] == ("num_features", "eps")
    assert LayerState("running_mean", False, "track_running_stats") in norm.state
    assert "_BatchNorm" in norm.bases
    assert layer("torch.nn.Dropout").options == ("p", "inplace", "training")
    assert layer("torch.nn.RNN").parameters[2:5] == ("num_layers", "nonlinearity", "bias")
    assert all(map(has_operation, names_in(LAYERS_FILE)))
