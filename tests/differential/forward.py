"""Generates a model with a random forward pass, and one call of it that is backpropagated."""

from dataclasses import dataclass, field

from tests.differential import vocabulary as words
from tests.differential.writing import IMPORTS, Dice, block, module_class, source_file

MAX_NESTING = 2
CHECKPOINT = "torch.utils.checkpoint.checkpoint"


def forward_program(seed: int) -> str:
    """Return a program that binds `model`, `x`, `output` and `loss`, and ends `loss.backward()`."""
    dice = Dice(f"forward {seed}")
    file = File(dice, dice.choice(words.LAYOUTS), shows_input=True)
    construction = define_module(file, "Net", depth=0)
    needs_grad = ", requires_grad=True" if dice.chance(0.15) else ""
    script = [
        f"model = {construction}",
        f"x = torch.randn({file.layout.shape}{needs_grad})",
        "output = model(x)",
        f"loss = {dice.choice(words.LOSSES).format(a='output')}",
        "loss.backward()",
    ]
    return source_file(IMPORTS, *file.definitions, "\n".join(script))


@dataclass
class File:
    dice: Dice
    layout: words.Layout
    definitions: list[str] = field(default_factory=list)
    shows_input: bool = False  # without its shape, nothing tells whether a reshape copies


@dataclass
class Constructor:
    """The `__init__` of the module being written, and the arguments of its one call."""

    dice: Dice
    parameters: list[str] = field(default_factory=list)
    arguments: list[str] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    layers: list[str] = field(default_factory=list)
    flags: list[str] = field(default_factory=list)

    def attribute(self, stem: str, value: str) -> str:
        name = f"self.{self.dice.name(stem)}"
        self.lines.append(f"{name} = {value}")
        return name

    def boolean_parameter(self, stem: str) -> str:
        name = self.dice.name(stem)
        self.parameters.append(f"{name}={self.dice.chance(0.5)}")
        if self.dice.chance(0.8):
            self.arguments.append(f"{name}={self.dice.chance(0.5)}")
        return name

    def flag(self) -> str:
        """Return a flag attribute; often an old one, so that branches are correlated."""
        if not self.flags or self.dice.chance(0.4):
            self.flags.append(self.attribute("flag", self.boolean_parameter("option")))
        return self.dice.choice(self.flags)


def define_module(file: File, name: str, depth: int) -> str:
    """Add a module class to the file, and return the call that constructs it."""
    dice = file.dice
    constructor = Constructor(dice)
    body = Body(file, constructor, ["x"], depth)
    if depth == 0 or dice.chance(0.6):
        body.apply_layer(dice.choice(file.layout.trainable))
    body.add_statements(dice.randint(3, 8) if depth == 0 else dice.randint(1, 3))
    if depth == 0 and dice.chance(0.4):
        body.apply_layer(dice.choice(file.layout.trainable))
    forward = block("def forward(self, x)", *body.lines, f"return {body.result()}")
    parameters = ", ".join(constructor.parameters)
    file.definitions.append(module_class(name, parameters, constructor.lines, forward))
    return f"{name}({', '.join(constructor.arguments)})"


class Body:
    """A run of statements. Every name in `tensors` holds a tensor of the layout's shape."""

    def __init__(self, file: File, constructor: Constructor | None, tensors: list[str], depth: int):
        self.file = file
        self.dice = file.dice
        self.constructor = constructor
        self.tensors = list(tensors)
        self.depth = depth
        self.lines: list[str] = []

    @property
    def latest(self) -> str:
        return self.tensors[-1]

    def add_statements(self, count: int) -> None:
        weights = {
            self.unary: 16,
            self.binary: 8,
            self.write: 22,
            self.alias: 5,
            self.copy: 4,
            self.detach: 1.5,
            self.write_piece: 4,
            self.write_in_container: 3,
            self.split_and_join: 1.5,
            self.fill_buffer: 1.5,
            self.without_grad: 2,
            self.side_result: 2,
            self.out_argument: 0.4,
            self.cast: 4,
            self.in_another_dtype: 1.5,
            self.write_reshaped_transpose: 3 * self.file.shows_input,
            self.distribution: 3,
        }
        if self.constructor:
            weights |= {
                self.layer: 20,
                self.inplace_layer: 7,
                self.sequential: 6,
                self.reused_layer: 2,
                self.layer_list: 2,
                self.parameter_or_buffer: 3,
                self.composite_layer: 5,
                self.checkpointed_layers: 3,
            }
        if self.depth < MAX_NESTING:
            weights |= {self.helper: 5, self.closure: 1, self.loop: 2}
            if self.constructor:
                weights |= {self.branch: 6, self.submodule: 4}
        for _ in range(count):
            self.dice.weighted(weights)()

    def result(self) -> str:
        if len(self.tensors) > 1 and self.dice.chance(0.25):
            return f"{self.latest} + {self.earlier()}"
        return self.latest

    # Choosing and binding tensors

    def earlier(self) -> str:
        return self.dice.choice(self.tensors[:-1] or self.tensors)

    def target(self) -> str:
        return self.latest if self.dice.chance(0.8) else self.earlier()

    def fill(self, templates: tuple[str, ...], a: str | None = None) -> str:
        a = a or self.latest
        others = [name for name in self.tensors if name != a]
        b = self.dice.choice(others) if others else f"torch.randn({self.file.layout.shape})"
        return self.dice.choice(templates).format(a=a, b=b)

    def bind(self, expression: str, fresh: bool = False) -> None:
        if fresh or self.dice.chance(0.55):
            self.tensors.append(self.dice.name("h"))
        self.lines.append(f"{self.latest} = {expression}")

    def any_write(self, a: str, b: str) -> str:
        templates = self.dice.weighted(
            {
                words.AUGMENTED_ASSIGNMENTS: 9,
                words.INDEX_WRITES: 4,
                words.WRITING_METHODS: 5,
                words.INPLACE_FUNCTIONS: 3,
            }
        )
        statement = self.dice.choice(templates).format(a=a, b=b)
        is_call = templates in (words.WRITING_METHODS, words.INPLACE_FUNCTIONS)
        return f"{a} = {statement}" if is_call and self.dice.chance(0.5) else statement

    def inner_statements(self, count: int) -> list[str]:
        """Return statements for a block, which leave their result in the latest name."""
        inner = Body(self.file, self.constructor, self.tensors, self.depth + 1)
        inner.add_statements(count)
        if inner.latest != self.latest:
            inner.lines.append(f"{self.latest} = {inner.latest}")
        return inner.lines

    # Statements on tensors

    def unary(self) -> None:
        self.bind(self.fill(words.UNARY))

    def binary(self) -> None:
        self.bind(self.fill(words.BINARY + words.BINARY_ON_WHOLE))

    def alias(self) -> None:
        self.bind(self.fill(words.ALIASES, self.target()), fresh=True)

    def copy(self) -> None:
        self.bind(self.fill(words.COPIES))

    def detach(self) -> None:
        source = self.latest
        self.bind(self.fill(("{a}.detach()", "{a}.detach().clone()")), fresh=True)
        self.write()
        self.bind(f"{source} {self.dice.pick('+', '*')} {self.latest}", fresh=True)

    def write(self) -> None:
        target = self.target()
        self.lines.append(self.any_write(target, self.fill(("{b}",), target)))

    def cast(self) -> None:
        self.bind(self.fill(words.CASTS, self.target()), fresh=True)
        if self.dice.chance(0.5):
            self.write()

    def in_another_dtype(self) -> None:
        other = self.dice.name("converted")
        self.lines.append(f"{other} = {self.fill(words.OTHER_DTYPES)}")
        self.lines.append(f"{other} = {self.fill(words.UNARY, other)}")
        if self.dice.chance(0.4):
            self.lines.append(self.any_write(other, f"torch.rand_like({other})"))
        self.bind(self.dice.pick(f"{other}.float()", f"{other}.to({self.latest}.dtype)"))

    def distribution(self) -> None:
        name, (made, members) = self.dice.name("policy"), self.dice.choice(words.DISTRIBUTIONS)
        self.lines.append(f"{name} = torch.distributions.{self.fill((made,))}")
        use = f"{name}.{self.dice.choice([*members, f'log_prob({name}.sample())'])}"
        drops_an_axis = made.startswith("Categorical") and use.endswith(")")
        self.bind(f"{self.latest} * {use}.unsqueeze(-1)" if drops_an_axis else use, fresh=True)

    def write_reshaped_transpose(self) -> None:
        self.write_piece(words.RESHAPED_TRANSPOSES)

    def write_piece(self, pieces: tuple[str, ...] = words.PIECES) -> None:
        piece = self.dice.name("piece")
        self.lines.append(f"{piece} = {self.fill(pieces, self.target())}")
        self.lines.append(self.any_write(piece, f"torch.rand_like({piece})"))
        if self.dice.chance(0.5):
            self.bind(f"{self.latest} + {piece}.mean()")

    def write_in_container(self) -> None:
        box, first, second = self.dice.name("box"), self.earlier(), self.latest
        if self.dice.chance(0.3):
            second = self.fill(words.UNARY + words.COPIES)
        creation, keys, members = self.dice.pick(
            (f"{box} = [{first}, {second}]", ("0", "1", "-1"), box),
            (f"{box} = [{first}]\n{box}.append({second})", ("0", "-1", "-1"), box),
            (f"{box} = {{'skip': {first}, 'top': {second}}}", ("'skip'", "'top'"), None),
            (f"{box} = {{}}\n{box}['top'] = {second}", ("'top'",), None),
        )
        members = members or f"{box}.values()"
        operand = self.fill(("{b}",))
        if self.dice.chance(0.25):
            write = block(f"for member in {members}", self.any_write("member", operand))
        else:
            write = self.any_write(f"{box}[{self.dice.choice(keys)}]", operand)
        self.lines += [creation, write]
        self.bind(self.dice.pick(f"{box}[{keys[-1]}]", f"sum({members})"), fresh=True)

    def split_and_join(self) -> None:
        left, right = self.dice.name("left"), self.dice.name("right")
        halves = ("{a}.chunk(2, 1)", "torch.split({a}, 2, dim=1)", *["{a}[:, :2], {a}[:, 2:]"] * 2)
        self.lines.append(f"{left}, {right} = {self.fill(halves)}")
        if self.dice.chance(0.6):
            self.lines.append(f"{left} = {self.fill(words.UNARY, left)}")
        self.lines.append(self.any_write(*self.dice.sample([left, right], 2)))
        self.bind(f"torch.cat([{left}, {right}], dim=1)")

    def fill_buffer(self) -> None:
        source = self.latest
        empty = ("torch.zeros_like({a})", "{a}.new_zeros({a}.shape)", "torch.zeros({a}.size())")
        self.bind(self.fill(empty), fresh=True)
        buffer, previous = self.latest, f"{self.latest}[:, i - 1]"
        read = self.dice.pick(previous, f"{previous}.clone()", f"{source}[:, i]")
        value = self.dice.choice(words.BINARY).format(a=read, b=f"{source}[:, i]")
        self.lines.append(block("for i in range(1, 4)", f"{buffer}[:, i] = {value}"))

    def without_grad(self) -> None:
        scratch = self.dice.name("scratch")
        lines = [f"{scratch} = {self.fill(words.UNARY)}"]
        lines.append(self.any_write(self.dice.pick(scratch, self.target()), f"({scratch} + 1)"))
        self.lines.append(block("with torch.no_grad()", *lines))
        self.bind(f"{self.latest} {self.dice.pick('+', '*')} {scratch}")

    def side_result(self) -> None:
        """Compute a value that may never reach the loss, so that what it saved may not matter."""
        side = self.dice.name("side")
        self.lines.append(f"{side} = {self.fill(words.UNARY)}")
        self.write()
        if self.dice.chance(0.5):
            self.bind(f"{self.latest} + {self.dice.pick(side, f'{side}.detach()')}")

    def out_argument(self) -> None:
        operand = self.fill(("{a}", "{a}.detach()"))
        result = self.dice.name("result")
        self.lines.append(f"{result} = torch.empty({self.file.layout.shape})")
        self.lines.append(f"torch.mul({operand}, 2, out={result})")
        self.bind(f"{self.latest} * {result}")

    # Statements on layers

    def plain_layer_source(self) -> str:
        layout = self.file.layout
        return self.dice.choice(
            self.dice.weighted({layout.trainable: 4, layout.other: 3, words.ACTIVATION_LAYERS: 4})
        )

    def inplace_layer_source(self) -> str:
        flag = self.constructor.boolean_parameter("inplace") if self.dice.chance(0.2) else True
        return self.dice.choice(words.INPLACE_LAYERS).format(flag=flag)

    def layer_sources(self) -> str:
        return ", ".join(
            self.inplace_layer_source() if self.dice.chance(0.3) else self.plain_layer_source()
            for _ in range(self.dice.randint(2, 4))
        )

    def apply_layer(self, source: str) -> None:
        layer = self.constructor.attribute("layer", source)
        self.constructor.layers.append(layer)
        self.bind(f"{layer}({self.latest})")

    def layer(self) -> None:
        self.apply_layer(self.plain_layer_source())

    def inplace_layer(self) -> None:
        self.apply_layer(self.inplace_layer_source())

    def sequential(self) -> None:
        form = self.dice.pick("nn.Sequential({})", "nn.Sequential({})", "nn.Sequential(*[{}])")
        self.apply_layer(form.format(self.layer_sources()))

    def composite_layer(self) -> None:
        layout = self.file.layout
        if layout.shape.count(",") > 2 or self.dice.chance(0.4):
            wrapper = self.dice.choice(words.COMPUTED_WEIGHTS)
            self.apply_layer(wrapper.format(layer=self.dice.choice(layout.trainable)))
        else:
            source, call = self.dice.choice(words.SEQUENCE_LAYERS)
            layer = self.constructor.attribute("layer", source)
            self.bind(self.fill((call.replace("{layer}", layer),)))

    def checkpointed_layers(self) -> None:
        layers = self.constructor.attribute("block", f"nn.Sequential({self.layer_sources()})")
        mode = f"use_reentrant={self.dice.chance(0.5)}"
        self.bind(f"{CHECKPOINT}({layers}, {self.latest}, {mode})")

    def reused_layer(self) -> None:
        if not self.constructor.layers:
            self.layer()
        self.bind(f"{self.dice.choice(self.constructor.layers)}({self.target()})")

    def layer_list(self) -> None:
        listed = f"[{self.layer_sources()}]"
        repeated = f"[{self.plain_layer_source()} for _ in range(3)]"
        layers = self.constructor.attribute(
            "stack", f"nn.ModuleList({self.dice.pick(listed, repeated)})"
        )
        step = self.fill(
            ("{a} = layer({a})",) * 3 + ("{a} = {a} + layer({a})", "{a} += layer({a})")
        )
        self.lines.append(block(f"for layer in {layers}", step))

    def parameter_or_buffer(self) -> None:
        if self.dice.chance(0.5):
            state = self.constructor.attribute("scale", "nn.Parameter(torch.rand(4))")
        else:
            name = self.dice.name("running")
            self.constructor.lines.append(f"self.register_buffer('{name}', torch.ones(4))")
            state = f"self.{name}"
        update = self.dice.pick("{}.mul_(0.9)", "{}.clamp_(min=0.1)", "{}[0] = 1.0").format(state)
        if self.dice.chance(0.7):
            update = block("with torch.no_grad()", update)
        when = self.dice.pick("before", "after", "never")
        if when == "before":
            self.lines.append(update)
        operand = self.dice.pick(state, state, f"{state}.clone()")
        self.bind(f"{self.latest} {self.dice.pick('+', '*', '/')} {operand}")
        if when == "after":
            self.lines.append(update)

    def submodule(self) -> None:
        self.apply_layer(define_module(self.file, self.dice.name("Block"), self.depth + 1))

    # Control flow

    def helper(self) -> None:
        name = self.dice.name("helper")
        body = Body(self.file, None, ["other", "value"], self.depth + 1)
        body.add_statements(self.dice.randint(1, 3))
        call = self.fill((f"{name}({{a}}, {{b}})", f"{name}(other={{b}}, value={{a}})"))
        returns = self.dice.weighted({"tensor": 6, "pair": 2, "nothing": 1})
        if returns == "tensor":
            body.lines.append(f"return {body.result()}")
            self.bind(call)
        elif returns == "pair":
            body.lines.append(f"return {body.earlier()}, {body.latest}")
            self.tensors += [self.dice.name("h"), self.dice.name("h")]
            self.lines.append(f"{self.tensors[-2]}, {self.latest} = {call}")
        else:
            self.lines.append(call)
        self.file.definitions.append(block(f"def {name}(value, other)", *body.lines))

    def closure(self) -> None:
        name = self.dice.name("inner")
        body = Body(self.file, self.constructor, ["value"], self.depth + 1)
        body.add_statements(self.dice.randint(1, 2))
        ending = f"return {body.latest} + {self.earlier()}"
        self.lines.append(block(f"def {name}(value)", *body.lines, ending))
        self.bind(f"{name}({self.latest})")

    def loop(self) -> None:
        header = f"for _ in range({self.dice.randint(2, 3)})"
        self.lines.append(block(header, *self.inner_statements(self.dice.randint(1, 2))))

    def branch(self) -> None:
        condition = "self.training" if self.dice.chance(0.15) else self.constructor.flag()
        condition = self.dice.pick(condition, condition, f"not {condition}")
        if self.dice.chance(0.2):
            chosen, other = self.fill(words.UNARY), self.fill(words.UNARY + words.ALIASES)
            self.bind(f"{chosen} if {condition} else {other}")
            return
        self.lines.append(block(f"if {condition}", *self.inner_statements(self.dice.randint(1, 2))))
        if self.dice.chance(0.5):
            self.lines.append(block("else", *self.inner_statements(self.dice.randint(1, 2))))
