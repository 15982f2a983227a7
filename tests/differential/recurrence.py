"""Training loops that carry a recurrent state from one batch to the next."""

from tests.differential.loop import Loop
from tests.differential.writing import block, module_class

REPACKAGE = block(
    "def repackage(state)",
    block("if isinstance(state, torch.Tensor)", "return state.detach()"),
    "return tuple(repackage(part) for part in state)",
)
ZEROS = "torch.zeros(4, 4)"
LAYER_ZEROS = "torch.zeros(1, 4, 4)"

# The layer, its first state, and statements that turn `{state}` and `batch` into `out`.
_CELL_STEP = "{state} = {cell}(batch, {state})\nout = {state}"
_LAYER_STEP = "out, {state} = {cell}(batch.unsqueeze(0), {state})\nout = out[0]"
SINGLE_STATE_CELLS = (
    ("nn.RNNCell(4, 4)", ZEROS, _CELL_STEP),
    ("nn.GRUCell(4, 4)", ZEROS, _CELL_STEP),
    ("nn.GRU(4, 4)", LAYER_ZEROS, _LAYER_STEP),
    ("nn.RNN(4, 4)", LAYER_ZEROS, _LAYER_STEP),
    (
        "nn.Linear(8, 4)",
        ZEROS,
        "{state} = torch.tanh({cell}(torch.cat([batch, {state}], 1)))\nout = {state}",
    ),
    ("nn.Linear(4, 4)", ZEROS, "{state} = 0.9 * {state} + {cell}(batch)\nout = {state}.tanh()"),
)
PAIR_STATE_CELLS = (
    ("nn.LSTMCell(4, 4)", f"({ZEROS}, {ZEROS})", _CELL_STEP + "[0]"),
    ("nn.LSTM(4, 4)", f"({LAYER_ZEROS}, {LAYER_ZEROS})", _LAYER_STEP),
)

# Attempts at cutting the graph. Some work, and some only look as if they did.
SINGLE_CUTS = (
    *["{state} = {state}.detach()"] * 3,
    "{state} = {state}.detach().clone()",
    "{state} = {state}.data",
    "{state} = repackage({state})",
    "{state} = torch.zeros_like({state})",
    "{state} = {state}.clone()",
    "{state}.detach()",
)
PAIR_CUTS = (
    "{state} = ({state}[0].detach(), {state}[1].detach())",
    "{state} = tuple(part.detach() for part in {state})",
    "{state} = [part.detach() for part in {state}]",
    "h, c = {state}\n{state} = (h.detach(), c.detach())",
    "{state} = repackage({state})",
    "{state} = ({state}[0].detach(), {state}[1])",
    "repackage({state})",
)


def carried_state(loop: Loop) -> None:
    dice = loop.dice
    is_pair = dice.chance(0.35)
    layer, first_state, advance = dice.choice(PAIR_STATE_CELLS if is_pair else SINGLE_STATE_CELLS)
    cut = dice.choice(PAIR_CUTS if is_pair else SINGLE_CUTS) if dice.chance(0.7) else ""
    if "repackage" in cut:
        loop.define(REPACKAGE)
    holder = dice.pick(_state_in_trainer, _state_in_trainer, _state_on_model, _state_through_model)
    model, state, forward = holder(loop, layer, first_state, advance)
    cut_lines = [cut.format(state=state)] if cut else []

    head = loop.network("head")
    optimizer = loop.optimizer(*dice.weighted({(model, head): 8, (model,): 1, (head,): 1}))
    retain = dice.chance(0.35)
    loss = loop.loss(f"{head}(out)")
    if dice.chance(0.25):
        loop.before.append("$window = 0")
        truncation = [*loop.update("$window", optimizer, retain), "$window = 0", *cut_lines]
        loop.body += [forward, f"$window = $window + {loss}"]
        loop.body.append(block("if (step + 1) % 2 == 0", *truncation))
        return
    if dice.chance(0.25):
        forward = block("for _ in range(3)", forward)
    loop.body += [forward, f"loss = {loss}", *loop.update("loss", optimizer, retain)]
    place = dice.pick(0, 2, len(loop.body))
    loop.body[place:place] = cut_lines


def _state_in_trainer(loop: Loop, layer: str, first_state: str, advance: str):
    cell = loop.network("cell", layer)
    creation, state = loop.dice.pick(
        ("$hidden = {}", "$hidden"),
        ("$hidden = {}", "$hidden"),
        ("$memory = {{'hidden': {}}}", "$memory['hidden']"),
        ("$states = [{}]", "$states[0]"),
    )
    loop.before.append(creation.format(first_state))
    return cell, state, advance.format(cell=cell, state=state)


def _state_on_model(loop: Loop, layer: str, first_state: str, advance: str):
    steps = advance.format(cell="self.cell", state="self.hidden")
    setup = [f"self.cell = {layer}", f"self.hidden = {first_state}"]
    forward = block("def forward(self, batch)", steps, "return out")
    loop.define(module_class("Recurrent", "", setup, forward))
    model = loop.network("model", "Recurrent()")
    return model, f"{model}.hidden", f"out = {model}(batch)"


def _state_through_model(loop: Loop, layer: str, first_state: str, advance: str):
    steps = advance.format(cell="self.cell", state="state")
    start = block("if state is None", f"state = {first_state}")
    forward = block("def forward(self, batch, state=None)", start, steps, "return out, state")
    loop.define(module_class("Recurrent", "", [f"self.cell = {layer}"], forward))
    model = loop.network("model", "Recurrent()")
    loop.before.append(f"$hidden = {first_state}")
    return model, "$hidden", f"out, $hidden = {model}(batch, $hidden)"
