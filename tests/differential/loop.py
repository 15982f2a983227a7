"""A training loop under construction, and the ways of laying one out as a program.

`$name` marks what outlives an iteration. It becomes a variable, or an attribute of a trainer.
Every batch and every network's output has shape (4, 4).
"""

from tests.differential.writing import IMPORTS, Dice, block, module_class, source_file

NETWORKS = (
    "nn.Linear(4, 4)",
    "nn.Sequential(nn.Linear(4, 4), nn.Tanh())",
    "nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 4))",
    "nn.Sequential(nn.Linear(4, 8), nn.LeakyReLU(0.2, True), nn.Linear(8, 4), nn.Sigmoid())",
    "nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.ReLU(inplace=True), nn.Linear(8, 4))",
    "nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4), nn.Dropout(0.1))",
)
NETWORK_FORWARDS = (
    "return self.second(F.relu(self.first(x)))",
    "return x + self.second(F.gelu(self.first(x)))",
    "out = self.first(x)\nout += x\nreturn self.second(out.tanh())",
    "return self.first(x) + self.second(x)",
)
OPTIMIZERS = (
    "torch.optim.SGD({}, lr=0.01)",
    "torch.optim.SGD({}, lr=0.01, momentum=0.9)",
    "torch.optim.Adam({})",
    "torch.optim.AdamW({}, lr=1e-3)",
    "torch.optim.RMSprop({}, lr=1e-3)",
)
LOSSES = (
    "{}.mean()",
    "{}.pow(2).mean()",
    "F.mse_loss({}, target)",
    "F.smooth_l1_loss({}, target)",
    "F.softplus({}).mean()",
    "F.cross_entropy({}, target.argmax(1))",
)
# Enough for whatever happens every second iteration to happen again.
BATCHES = "batches = [(torch.randn(4, 4), torch.randn(4, 4)) for _ in range(6)]"


class Loop:
    def __init__(self, dice: Dice):
        self.dice = dice
        self.imports = [IMPORTS]
        self.definitions: list[str] = []
        self.objects: dict[str, str] = {}
        """Networks and optimizers: `$name` to the expression that builds it."""
        self.networks: list[str] = []
        self.before: list[str] = []
        self.body: list[str] = []
        """Statements of one iteration, which can read `step`, `batch` and `target`."""

    def define(self, definition: str) -> None:
        if definition not in self.definitions:
            self.definitions.append(definition)

    def add_object(self, name: str, source: str) -> str:
        self.objects[f"${name}"] = source
        return f"${name}"

    def network(self, name: str, source: str | None = None) -> str:
        if source is None and self.dice.chance(0.35):
            kind = self.dice.name("Net")
            layers = ["self.first = nn.Linear(4, 4)", "self.second = nn.Linear(4, 4)"]
            forward = block("def forward(self, x)", self.dice.choice(NETWORK_FORWARDS))
            self.define(module_class(kind, "", layers, forward))
            source = f"{kind}()"
        self.networks.append(self.add_object(name, source or self.dice.choice(NETWORKS)))
        return self.networks[-1]

    def copy_of(self, network: str) -> str:
        if self.imports == [IMPORTS]:
            self.imports.insert(0, "import copy\n")
        return self.add_object(self.dice.name("shadow"), f"copy.deepcopy({network})")

    def optimizer(self, *networks: str) -> str:
        each = [f"{network}.parameters()" for network in networks]
        together = self.dice.pick(
            " + ".join(f"list({parameters})" for parameters in each),
            "[" + ", ".join(f"*{parameters}" for parameters in each) + "]",
            "[" + ", ".join(f"{{'params': {parameters}}}" for parameters in each) + "]",
        )
        source = self.dice.choice(OPTIMIZERS).format(each[0] if len(each) == 1 else together)
        return self.add_object(self.dice.name(self.dice.pick("optimizer", "opt")), source)

    def loss(self, output: str) -> str:
        return self.dice.choice(LOSSES).format(output)

    def backward(self, loss: str, retain: bool) -> str:
        flag = "retain_graph=True" if retain else ""
        if self.dice.chance(0.1):
            return f"torch.autograd.backward({', '.join(filter(None, [loss, flag]))})"
        return f"{loss}.backward({flag})"

    def update(self, loss: str, optimizer: str, retain: bool) -> list[str]:
        """Return statements that backpropagate a loss and step, in one of the usual styles."""
        if self.dice.chance(0.2):
            steps = (
                "optimizer.zero_grad()",
                "loss.backward(retain_graph=keep)",
                "optimizer.step()",
            )
            self.define(block("def descend(loss, optimizer, keep=False)", *steps))
            return [f"descend({loss}, {optimizer}{', keep=True' if retain else ''})"]
        statements = [self.backward(loss, retain), f"{optimizer}.step()"]
        statements.insert(self.dice.pick(0, 0, 2), f"{optimizer}.zero_grad()")
        return statements

    def render(self) -> str:
        lay_out = self.dice.pick(
            self._as_script, self._as_main, self._as_function, self._as_trainer
        )
        main = lay_out()
        return source_file("\n".join(self.imports), *self.definitions, *main)

    def _construction(self) -> list[str]:
        return [f"{name} = {source}" for name, source in self.objects.items()]

    def _iteration(self, *body: str) -> str:
        return self.dice.pick(
            block("for step, (batch, target) in enumerate(batches)", *body),
            block("for step in range(len(batches))", "batch, target = batches[step]", *body),
            block(
                "for epoch in range(2)",
                block("for step, (batch, target) in enumerate(batches)", *body),
            ),
            "step = 0\n"
            + block("while step < 6", "batch, target = batches[step]", *body, "step += 1"),
        )

    def _everything(self) -> list[str]:
        statements = [BATCHES, *self._construction(), *self.before, self._iteration(*self.body)]
        return [statement.replace("$", "") for statement in statements]

    def _as_script(self) -> list[str]:
        return ["\n".join(self._everything())]

    def _as_main(self) -> list[str]:
        return [
            block("def main()", *self._everything()),
            block("if __name__ == '__main__'", "main()"),
        ]

    def _as_function(self) -> list[str]:
        call = f"train({', '.join(self.objects)}, batches)"
        sections = [
            block(f"def {call}", *self.before, self._iteration(*self.body)),
            "\n".join([BATCHES, *self._construction(), call]),
        ]
        return [section.replace("$", "") for section in sections]

    def _as_trainer(self) -> list[str]:
        trainer = block(
            "class Trainer",
            block("def __init__(self)", *self._construction(), *self.before),
            "",
            block("def train_step(self, step, batch, target)", *self.body),
            "",
            block(
                "def fit(self, batches)", self._iteration("self.train_step(step, batch, target)")
            ),
        )
        return [trainer.replace("$", "self."), f"{BATCHES}\nTrainer().fit(batches)"]
