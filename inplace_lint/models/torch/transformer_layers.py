"""`nn.Transformer` and its parts, which are plain compositions of other layers."""

from collections.abc import Callable
from functools import partial

from ... import budgets
from ...interpreter import attributes, calls, conditions, containers, lookups
from ...interpreter.values import MISSING, Arguments, Instance, Unknown, Value
from . import modules, operations
from .context import Torch
from .registry import ClassModel, class_model

_ENCODER_LAYER, _DECODER_LAYER, _ENCODER, _DECODER, _TRANSFORMER = (
    class_model(f"torch.nn.Transformer{part}", base="torch.nn.Module")
    for part in ("EncoderLayer", "DecoderLayer", "Encoder", "Decoder", "")
)
# The constructors' parameters in order, with their defaults.
_SIZES: dict[str, Value] = {"d_model": 512, "nhead": 8}
_BLOCK: dict[str, Value] = {"dim_feedforward": 2048, "dropout": 0.1, "activation": "relu"}
_OPTIONS: dict[str, Value] = {
    "layer_norm_eps": 1e-5, "batch_first": False, "norm_first": False, "bias": True,
    "device": None, "dtype": None,
}  # fmt: skip
_OF_LAYER = _SIZES | _BLOCK | _OPTIONS
_OF_TRANSFORMER = {
    **_SIZES, "num_encoder_layers": 6, "num_decoder_layers": 6, **_BLOCK,
    "custom_encoder": None, "custom_decoder": None, **_OPTIONS,
}  # fmt: skip


def _bound(parameters: dict[str, Value], given: Arguments) -> dict[str, Value]:
    return {
        name: given.get(place, name, Unknown(name) if given.is_open else default)
        for place, (name, default) in enumerate(parameters.items(), 1)
    }


def _new(torch: Torch, name: str, *positional: Value, **keywords: Value) -> Value:
    return calls.call(
        torch.vm, torch.modelled(f"torch.nn.{name}"), Arguments([*positional], keywords)
    )


def _run(torch: Torch, owner: Value, name: str, *positional: Value, **keywords: Value) -> Value:
    part = attributes.get(torch.vm, owner, name)
    return calls.call(torch.vm, part, Arguments([*positional], keywords))


def _make_layer(attentions: tuple[str, ...], torch: Torch, given: Arguments) -> None:
    vm, parts, options = torch.vm, modules.receiver(given).attributes, _bound(_OF_LAYER, given)
    width, heads, inner, rate = map(options.get, ("d_model", "nhead", "dim_feedforward", "dropout"))
    shared = {name: options[name] for name in ("bias", "device", "dtype")}
    for name in attentions:
        parts[name] = _new(
            torch,
            "MultiheadAttention",
            width,
            heads,
            rate,
            batch_first=options["batch_first"],
            **shared,
        )
    parts["linear1"] = _new(torch, "Linear", width, inner, **shared)
    parts["dropout"] = _new(torch, "Dropout", rate)
    parts["linear2"] = _new(torch, "Linear", inner, width, **shared)
    blocks = range(1, len(attentions) + 2)
    parts.update({f"norm{i}": _new(torch, "LayerNorm", width, **shared) for i in blocks})
    parts.update({f"dropout{i}": _new(torch, "Dropout", rate) for i in blocks})
    parts["norm_first"] = options["norm_first"]
    parts["activation"] = vm.each(
        options["activation"],
        lambda each: (
            lookups.external(vm, f"torch.nn.functional.{each}") if type(each) is str else each
        ),
    )


def _attend(number: int, torch: Torch, given: Arguments) -> Value:
    """The first block attends to its own input, and the second to the encoder's result."""
    layer, query, memory = given.get(0), given.get(1, "x"), given.get(number, "x")
    attention = "self_attn" if number == 1 else "multihead_attn"
    results = _run(torch, layer, attention, query, memory, memory, need_weights=False)
    return _run(torch, layer, f"dropout{number}", containers.get_item(torch.vm, results, 0))


def _feed_forward(number: int, torch: Torch, given: Arguments) -> Value:
    value = given.get(1, "x")
    for name in ("linear1", "activation", "dropout", "linear2", f"dropout{number}"):
        value = _run(torch, given.get(0), name, value)
    return value


def _run_layer(attends_to_memory: bool, torch: Torch, given: Arguments) -> Value:
    vm, layer = torch.vm, given.get(0)
    blocks: list[Callable[[Value], Value]] = [
        lambda x: _run(torch, layer, "_sa_block", x, None, None),
        lambda x: _run(torch, layer, "_mha_block", x, given.get(2, "memory"), None, None),
        lambda x: _run(torch, layer, "_ff_block", x),
    ]

    def add(*operands: Value) -> Value:
        return operations.run(torch, operations.Call("torch.add", "+"), Arguments([*operands]))

    def run(is_norm_first: Value) -> Value:
        value = _first_input(given)
        for number, block in enumerate(blocks if attends_to_memory else blocks[::2], 1):
            norm = partial(_run, torch, layer, f"norm{number}")
            if is_norm_first:
                value = add(value, block(norm(value)))
            else:
                value = norm(add(value, block(value)))
        return value

    return vm.each(vm.boolean(conditions.truth(vm, attributes.get(vm, layer, "norm_first"))), run)


def _first_input(given: Arguments) -> Value:
    return given.get(1, "src", given.get(None, "tgt"))


def _define_layer(model: ClassModel, attentions: tuple[str, ...]) -> None:
    model.method("__init__")(partial(_make_layer, attentions))
    model.method("forward")(partial(_run_layer, len(attentions) == 2))
    model.method("_ff_block")(partial(_feed_forward, len(attentions) + 1))
    for number, name in enumerate(("_sa_block", "_mha_block")[: len(attentions)], 1):
        model.method(name)(partial(_attend, number))


_define_layer(_ENCODER_LAYER, ("self_attn",))
_define_layer(_DECODER_LAYER, ("self_attn", "multihead_attn"))


@_ENCODER.method("__init__")
@_DECODER.method("__init__")
def _make_stack(torch: Torch, given: Arguments) -> None:
    vm, count = torch.vm, given.get(2, "num_layers")
    layer = given.get(1, "encoder_layer", given.get(None, "decoder_layer"))
    is_short = type(count) is int and count <= budgets.SHORT_RANGE
    copy = partial(calls.call_with, vm, lookups.external(vm, "copy.deepcopy"), layer)
    layers = vm.new_list([copy() for _ in range(count if is_short and type(count) is int else 2)])
    if not is_short:
        layers.mark_sampled()
    modules.receiver(given).attributes.update(
        layers=_new(torch, "ModuleList", layers), num_layers=count, norm=given.get(3, "norm")
    )


def _run_stack(attends_to_memory: bool, torch: Torch, given: Arguments) -> Value:
    vm, stack, value = torch.vm, given.get(0), _first_input(given)
    memory = [given.get(2, "memory")] if attends_to_memory else []
    for item in containers.members(vm, attributes.get(vm, stack, "layers")).items:
        present, layer = vm.presence(item)
        run = partial(calls.call_with, vm, layer, value, *memory)
        value = vm.select(present, vm.under(present, run), value)
    norm = attributes.get(vm, stack, "norm")
    return vm.each(norm, lambda each: value if each is None else calls.call_with(vm, each, value))


_ENCODER.method("forward")(partial(_run_stack, False))
_DECODER.method("forward")(partial(_run_stack, True))


@_TRANSFORMER.method("__init__")
def _make_transformer(torch: Torch, given: Arguments) -> None:
    module: Instance = modules.receiver(given)
    options = _bound(_OF_TRANSFORMER, given)

    def stack(part: str, custom: Value) -> Value:
        if custom is not None and custom is not MISSING:
            return custom
        name = f"Transformer{part.title()}"
        layer = _new(torch, f"{name}Layer", **{each: options[each] for each in _OF_LAYER})
        norm = _new(torch, "LayerNorm", options["d_model"], bias=options["bias"])
        return _new(torch, name, layer, options[f"num_{part}_layers"], norm)

    for part in ("encoder", "decoder"):
        module.attributes[part] = torch.vm.each(options[f"custom_{part}"], partial(stack, part))
    module.attributes.update({name: options[name] for name in (*_SIZES, "batch_first")})


@_TRANSFORMER.method("forward")
def _run_transformer(torch: Torch, given: Arguments) -> Value:
    memory = _run(torch, given.get(0), "encoder", given.get(1, "src"))
    return _run(torch, given.get(0), "decoder", given.get(2, "tgt"), memory)


@_TRANSFORMER.class_method("generate_square_subsequent_mask")
def _causal_mask(torch: Torch, given: Arguments) -> Value:
    size = given.get(1, "sz")
    return calls.call_with(torch.vm, lookups.external(torch.vm, "torch.zeros"), size, size)
