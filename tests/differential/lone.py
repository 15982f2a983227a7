"""Generates a model file with no trainer, and a harness with which PyTorch judges it.

Half have a whole random network. The others have one write, so that nothing else in the file
can draw the linter's attention to it.
"""

import textwrap

from tests.differential import vocabulary as words
from tests.differential.forward import File, define_module
from tests.differential.writing import IMPORTS, Dice, block, module_class, source_file

ONLY_A_PART_FAILS = "only a part fails, by itself"

# As the linter takes such a file: inputs are activations, and flags go both ways, but an
# `inplace` option is the caller's to switch on.
_HARNESS = """
import inspect, itertools

def errors_of(definition):
    parameters = inspect.signature(definition).parameters.values()
    flags = [p.name for p in parameters if type(p.default) is bool and "inplace" not in p.name]
    for values in itertools.product((False, True), repeat=len(flags)):
        options = dict(zip(flags, values))
        run = definition(**options) if inspect.isclass(definition) else definition
        count = len(inspect.signature(getattr(run, "forward", run)).parameters)
        try:
            results = run(*[torch.randn({shape}, requires_grad=True) * 1 for _ in range(count)])
            results = results if isinstance(results, tuple) else [results]
            losses = [each.sum() for each in results if each is not None and each.requires_grad]
            if losses:
                sum(losses).backward()
        except RuntimeError as error:
            yield error

for error in errors_of({subject}):
    raise error
for name, part in list(globals().items()):
    if name.startswith(("Block", "helper")) and any(errors_of(part)):
        raise ValueError({only_a_part!r})
"""

SPELLINGS = (
    *("{a}[{a} == 0] = 0", "{a}[{a} != {a}] = 0", "{a}[{a} >= 1] = 1", "{a}[{b} <= 0] += 1"),
    *(
        "{a}[\n    {a} < 0\n] = 0",
        "{a} [0]=0",
        "{a}[:] = {a} * 2",
        "{a}[...] = {b}",
        "{a}[0][0] = 1",
    ),
    *("{a}[torch.isnan({a})] = 0", "{a}[{a}.abs() > 2] = 0", "{a}[(0, 1), (1, 0)] = 0"),
    *(
        "{a}[0], {a}[1] = 0, 1",
        "{a}[0] = {a}[1] = 0",
        "{a}[0]: float = 0.0",
        "{a}[slice(0, 1)] = 0",
    ),
    *("{a}[torch.arange(2), torch.arange(2)] = 0", "for i in range(2): {a}[i] = i"),
    *("mask = {a} > 0\n{a}[mask] = 0", "mask = {a} > 0\n{a}[~mask] *= 0.1", "{a}.mT[0] = 0"),
    *("{a}+=1", "{a} \\\n    += {b}", "pass; {a} *= 2", "if {a}.dim() > 1: {a} -= {b}", "{a} %= 3"),
    *("{a} += len({b})", "{a} *= float({b}.size(1))", "{a} /= {b}.shape[-1] ** 0.5"),
    *("alias = {a}\nalias += 1", "(alias := {a}).mul_(2)", "alias, _ = {a}, 0\nalias *= 2"),
    *("box = [{a}]\nbox[0] += 1", "box = dict(top={a})\nbox['top'] *= 2"),
    *("for each in ({a}, {b}): each += 1", "[each.mul_(2) for each in [{a}]]"),
    *("{a}.add_ (1)", "{a} . mul_(2)", "({a}\n    .clamp_(0, 1))", "torch.Tensor.mul_({a}, 2)"),
    *("{a}.__iadd__(1)", "{a}.__setitem__(0, 0)", "getattr({a}, 'mul_')(2)", "{a}.zero_()"),
    *("scale = {a}.mul_\nscale(2)", "{a}.fill_(1)", "{a}.nan_to_num_()", "{a}[0].zero_()"),
    *("{a}.view(-1)[0] = 0", "{a}.detach().mul_(2)", "{a}.detach()[0] = 0"),
    *("{a}.index_fill_(1, torch.tensor([0]), 0)", "{a}.narrow(1, 0, 2).fill_(0)", "{a}.tril_()"),
    *("{a}.scatter_(1, {b}.argmax(1, True), 0.0)", "{a}.index_put_(({a} > 0,), torch.ones(()))"),
    *("torch.clamp_({a}, 0)", "F.relu_({a})", "F.leaky_relu_({a})", "F.threshold_({a}, 0, 0)"),
    *("F.relu(input={a}, inplace=True)", "F.relu({a}, inplace = 1)", "F.elu({a}, 1.0, True)"),
    *("F.dropout({a}, 0.1, True, True)", "torch.nn.functional.relu({a}, True)"),
    *("F.relu({a}, **dict(inplace=True))", "F.relu({a}, **{{'inplace': True}})"),
    *("fast = True\nF.relu({a}, fast)", "F.relu({a}, not False)", "act = F.relu_\nact({a})"),
    *("nn.ReLU(True)({a})", "nn.Dropout(0.1, inplace=True)({a})", "nn.init.zeros_({a})"),
    *("act = nn.ReLU()\nact.inplace = True\nact({a})", "(lambda t: t.mul_(2))({a})"),
    *("torch._foreach_mul_([{a}], 2)", "torch.mul({b}.detach(), 2, out={a}.detach())"),
    *("import operator\noperator.iadd({a}, 1)", "from operator import setitem\nsetitem({a}, 0, 0)"),
    *("from torch import relu_ as rectify\nrectify({a})", "list(map(torch.relu_, [{a}]))"),
    "from functools import partial\npartial(F.relu, inplace=True)({a})",
    "from torch.nn.functional import relu as rectify\nrectify({a}, True)",
    "with torch.no_grad():\n    {a}.clamp_(0, 1)",
    "try:\n    {a}[0] = 0\nexcept IndexError:\n    pass",
    "def shift(t):\n    t += 1\nshift({a})",
)
_SAVES_ITS_OUTPUT = ("{a}.relu()", "torch.sigmoid({a})", "F.softmax({a}, -1)", "{a}.exp()")
_BLOCKS = (
    "if hasattr(torch, 'compile'):\n{}",
    "try:\n{}\nexcept ImportError:\n    Net = None",
    "with torch.random.fork_rng():\n{}",
)


def lone_model(seed: int) -> tuple[str, str]:
    """Return the file, and what to append to it so that it raises if the model can fail."""
    dice = Dice(f"lone {seed}")
    file = File(dice, dice.choice(words.LAYOUTS))
    if seed % 2:
        define_module(file, "Net", depth=0)
        subject = "Net"
    else:
        subject = _define_with_one_write(file)
    harness = _HARNESS.format(
        shape=file.layout.shape, subject=subject, only_a_part=ONLY_A_PART_FAILS
    )
    return source_file(IMPORTS, *file.definitions), harness


def _define_with_one_write(file: File) -> str:
    """Return an expression for the class or function."""
    dice = file.dice
    usual = (*words.AUGMENTED_ASSIGNMENTS, *words.INDEX_WRITES, *words.WRITING_METHODS)
    write = dice.choice(dice.pick(SPELLINGS, SPELLINGS, usual + words.INPLACE_FUNCTIONS))
    producer = dice.choice(dice.pick(_SAVES_ITS_OUTPUT, words.UNARY))
    body = [f"h = {producer.format(a='x')}", write.format(a="h", b="x"), "return h"]
    home = dice.weighted({"forward": 5, "method": 1, "helper": 1, "function": 2})
    if home == "function":
        name = dice.pick("attend", "_mix", "apply_gate", "f")
        file.definitions.append(block(f"def {name}(x)", "x = torch.cos(x) * 2", *body))
        return name
    methods = [block("def forward(self, x)", "x = self.layer(x)", *body)]
    if home != "forward":
        callee = "self.mix" if home == "method" else "mix"
        methods = [block("def forward(self, x)", f"return {callee}(self.layer(x))")]
        holder = methods if home == "method" else file.definitions
        holder.append(block(f"def mix({'self, ' * (home == 'method')}x)", *body))
    setup = [f"self.layer = {dice.choice(file.layout.trainable)}"]
    definition, subject = module_class("Net", "", setup, "\n\n".join(methods)), "Net"
    place = dice.weighted({"top": 6, "block": 2, "function": 1, "class": 1})
    if place == "block":
        definition = dice.choice(_BLOCKS).format(textwrap.indent(definition, "    "))
    elif place == "function":
        definition, subject = block("def make()", definition, "return Net"), "make()"
    elif place == "class":
        definition, subject = block("class Models", definition), "Models.Net"
    file.definitions.append(definition)
    return subject
