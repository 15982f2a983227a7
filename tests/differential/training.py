"""Generates a random training loop: a way of training, then side effects at random places."""

from tests.differential.loop import Loop
from tests.differential.recurrence import carried_state
from tests.differential.writing import Dice, block


def training_program(seed: int) -> str:
    """Return a program that trains for a few iterations."""
    dice = Dice(f"training {seed}")
    loop = Loop(dice)
    weights = {
        supervised: 10,
        adversarial: 16,
        actor_critic: 8,
        shared_trunk: 10,
        free_schedule: 14,
        explicit_gradients: 8,
        carried_state: 22,
        accumulator: 9,
        hoisted_forward: 7,
        cut_graph: 10,
    }
    scheme = dice.weighted(weights)
    scheme(loop)
    for _ in range(dice.randint(1, 2) if scheme is supervised else dice.pick(0, 0, 1)):
        side_effect = dice.pick(moving_average, parameter_write, monitoring)(loop)
        loop.body.insert(dice.randint(0, len(loop.body)), side_effect)
    return loop.render()


# Ways of training


def supervised(loop: Loop) -> None:
    dice = loop.dice
    encoder, head = loop.network("encoder"), loop.network("head")
    optimizer = loop.optimizer(encoder, head)
    if dice.chance(0.2):
        loop.before.append(f"{dice.pick(encoder, head)}.requires_grad_(False)")
    loop.body += [f"features = {encoder}(batch)", f"loss = {loop.loss(f'{head}(features)')}"]
    if dice.chance(0.3):
        stepping = block(
            "if (step + 1) % 2 == 0", f"{optimizer}.step()", f"{optimizer}.zero_grad()"
        )
        loop.body += [dice.pick("loss /= 2", "loss = loss / 2"), "loss.backward()", stepping]
    else:
        loop.body += loop.update("loss", optimizer, retain=dice.chance(0.1))


CUTS = (
    *("{0}.detach()", "{0}.data", "{0}.detach().clone()", "{0}.clone()", "{0}.double().float()"),
    *("torch.tensor({0}.tolist())", "torch.from_numpy({0}.detach().numpy())", "{0}.round()"),
    *("({0} > 0).float()", "{0}.long().float()", "torch.autograd.Variable({0})"),
    *("{0}.detach().requires_grad_()", "{0} + ({0}.sign() - {0}).detach()", "torch.as_tensor({0})"),
    *("torch.zeros_like({0}) + {0}.sum().item()", "torch.empty_like({0}).copy_({0})"),
)


def cut_graph(loop: Loop) -> None:
    """Something that may drop the graph stands between the networks, or after them."""
    dice = loop.dice
    encoder, head = loop.network("encoder"), loop.network("head")
    optimizer = loop.optimizer(*dice.pick((encoder, head), (encoder,), (head,)))
    if dice.chance(0.2):
        loop.before.append(f"{head}.requires_grad_(False)")
    stages = {"features": f"{encoder}(batch)", "out": f"{head}(features)", "loss": loop.loss("out")}
    for name, value in stages.items():
        line = f"{name} = {value}"
        loop.body.append(block("with torch.no_grad()", line) if dice.chance(0.08) else line)
        if dice.chance(0.35):
            loop.body.append(f"{name} = {dice.choice(CUTS).format(name)}")
    loop.body += loop.update("loss", optimizer, retain=False)


def adversarial(loop: Loop) -> None:
    dice = loop.dice
    generator, critic = loop.network("generator"), loop.network("critic")
    optimizer_g, optimizer_d = loop.optimizer(generator), loop.optimizer(critic)
    fake_for_d = dice.weighted({"fake.detach()": 5, "fake": 4, f"{generator}(batch).detach()": 1})
    score_for_g = dice.weighted(
        {f"{critic}(fake)": 6, f"{critic}({generator}(batch))": 2, "score": 2}
    )
    forward_d = [
        f"score = {critic}({fake_for_d})",
        f"loss_d = {loop.loss('score')} - {critic}(target).mean()",
    ]
    if score_for_g == "score":
        forward_d[0] = f"score = {critic}(fake)"
    forward_g = [f"loss_g = -{loop.loss(score_for_g)}"]
    update_d = loop.update("loss_d", optimizer_d, retain=dice.chance(0.65))
    update_g = loop.update("loss_g", optimizer_g, retain=dice.chance(0.35))
    orders = [
        forward_d + update_d + forward_g + update_g,
        forward_d + update_d + forward_g + update_g,
        [*forward_d, *update_d, block("if step % 2 == 0", *forward_g, *update_g)],
        forward_d + forward_g + update_d + update_g,
        forward_d + forward_g + update_g + update_d,
    ]
    if score_for_g != "score":
        orders += [forward_g + update_g + forward_d + update_d] * 2
    loop.body += [f"fake = {generator}(batch)", *dice.choice(orders)]


def actor_critic(loop: Loop) -> None:
    dice = loop.dice
    actor, critic = loop.network("actor"), loop.network("critic")
    optimizer_a, optimizer_c = loop.optimizer(actor), loop.optimizer(critic)
    goal = f"goal = target + 0.9 * {loop.copy_of(critic)}({actor}(target))"
    loop.body += [
        dice.pick(block("with torch.no_grad()", goal), goal + ".detach()", goal),
        f"value = {critic}(batch)",
        "value_loss = F.mse_loss(value, goal)",
    ]
    objective = dice.pick(
        f"{critic}({actor}(batch))",
        f"({actor}(batch).log_softmax(1) * (goal - value))",
        f"({actor}(batch).log_softmax(1) * (goal - value).detach())",
    )
    policy = [f"policy_loss = -{objective}.mean()"]
    update_a = loop.update("policy_loss", optimizer_a, retain=dice.chance(0.5))
    update_c = loop.update("value_loss", optimizer_c, retain=dice.chance(0.5))
    loop.body += dice.pick(
        policy + update_c + update_a, policy + update_a + update_c, update_c + policy + update_a
    )


def shared_trunk(loop: Loop) -> None:
    dice = loop.dice
    trunk, first, second = loop.network("trunk"), loop.network("first"), loop.network("second")
    if dice.chance(0.4):
        optimizer_1 = optimizer_2 = loop.optimizer(trunk, first, second)
    else:
        optimizer_1 = loop.optimizer(*dice.pick((trunk, first), (first,)))
        optimizer_2 = loop.optimizer(*dice.pick((trunk, second), (second,)))
    shared = dice.weighted({"features": 6, "features.detach()": 2, f"{trunk}(batch)": 2})
    loop.body += [
        f"features = {trunk}(batch)",
        f"loss_1 = {loop.loss(f'{first}(features)')}",
        f"loss_2 = {loop.loss(f'{second}({shared})')}",
    ]
    optimizers = dict.fromkeys([optimizer_1, optimizer_2])
    steps = [f"{each}.{call}()" for call in ("step", "zero_grad") for each in optimizers]
    retain = dice.chance(0.7)
    in_turn = block("for loss in (loss_1, loss_2)", *loop.update("loss", optimizer_1, retain))
    loop.body += dice.pick(
        loop.update("loss_1", optimizer_1, retain) + loop.update("loss_2", optimizer_2, False),
        [in_turn],
        [loop.backward("loss_1", retain), "loss_2.backward()", *steps],
        ["(loss_1 + 0.5 * loss_2).backward()", *steps],
    )


def free_schedule(loop: Loop) -> None:
    """Interleave forwards, backwards and steps with no design behind them."""
    dice = loop.dice
    networks = [loop.network(dice.name("net")) for _ in range(dice.randint(2, 3))]
    optimizers = [loop.optimizer(network) for network in networks]
    outputs: list[str] = []

    def forward() -> str:
        source = dice.choice(["batch", *outputs, *outputs])
        if source != "batch" and dice.chance(0.25):
            source += ".detach()"
        outputs.append(dice.name("out"))
        return f"{outputs[-1]} = {dice.choice(networks)}({source})"

    def backward() -> str:
        return loop.backward(loop.loss(dice.choice(outputs[-2:])), retain=dice.chance(0.7))

    def step() -> str:
        return f"{dice.choice(optimizers)}.step()"

    def zero_grad() -> str:
        return f"{dice.choice(optimizers)}.zero_grad({dice.pick('', '', 'set_to_none=False')})"

    loop.body += [forward(), forward()]
    for _ in range(dice.randint(2, 5)):
        loop.body.append(dice.weighted({forward: 3, backward: 3, step: 3, zero_grad: 1})())
    loop.body += [backward(), step()]
    if dice.chance(0.7):
        loop.body += [f"{optimizer}.zero_grad()" for optimizer in optimizers]


def explicit_gradients(loop: Loop) -> None:
    dice = loop.dice
    encoder, head = loop.network("encoder"), loop.network("head")
    optimizer = loop.optimizer(*dice.pick((encoder, head), (head,), (encoder,)))
    loop.body += [
        "inputs = batch.clone().requires_grad_(True)",
        f"features = {encoder}(inputs)",
        f"loss = {loop.loss(f'{head}(features)')}",
    ]
    wanted = dice.pick("inputs", "features", f"list({encoder}.parameters())")
    option = dice.pick("", ", retain_graph=True", ", retain_graph=True", ", create_graph=True")
    gradient = f"grads = torch.autograd.grad(loss, {wanted}{option})"
    penalised = "loss = loss + grads[0].pow(2).sum()"
    restricted = f"loss.backward(inputs=list({head}.parameters()), retain_graph=True)"
    loop.body += dice.pick(
        [gradient, *loop.update("loss", optimizer, retain=False)],
        [gradient, penalised, *loop.update("loss", optimizer, retain=False)],
        [*loop.update("loss", optimizer, retain=dice.chance(0.8)), gradient],
        [f"{optimizer}.zero_grad()", restricted, f"{optimizer}.step()", gradient],
    )


def accumulator(loop: Loop) -> None:
    dice = loop.dice
    model = loop.network("model")
    optimizer = loop.optimizer(model)
    empty, add, total = dice.pick(
        ("0", "$total += {}", "$total"),
        ("0.0", "$total = $total + {}", "$total"),
        ("torch.zeros(())", "$total += {}", "$total"),
        ("torch.zeros((), requires_grad=True)", "$total = $total + {}", "$total"),
        ("[]", "$total.append({})", "torch.stack($total).mean()"),
        ("[]", "$total.append({})", "sum($total)"),
    )
    resets = [f"$total = {empty}"]
    resets += ["$total.clear()", "del $total[:]"] if empty == "[]" else ["$total = $total.detach()"]
    reset = [dice.choice(resets)] if dice.chance(0.5) else []
    loop.before.append(f"$total = {empty}")
    collect = add.format(loop.loss(f"{model}(batch)"))
    update = [f"loss = {total}", *loop.update("loss", optimizer, dice.chance(0.4)), *reset]
    loop.body += dice.pick(
        [collect, *update],
        [block("for _ in range(2)", collect), *update],
        [collect, block("if (step + 1) % 2 == 0", *update)],
    )


def hoisted_forward(loop: Loop) -> None:
    dice = loop.dice
    encoder, head = loop.network("encoder"), loop.network("head")
    optimizer = loop.optimizer(*dice.pick((encoder, head), (head,)))
    hoisted = f"$context = {encoder}(torch.randn(4, 4))"
    loop.before.append(
        dice.weighted(
            {
                hoisted: 7,
                f"{hoisted}.detach()": 1,
                block("with torch.no_grad()", hoisted): 1,
                f"{encoder}.requires_grad_(False)\n{hoisted}": 1,
            }
        )
    )
    mixed = dice.pick("batch + $context", "batch * $context", "$context", "$context.detach()")
    loop.body.append(f"loss = {loop.loss(f'{head}({mixed})')}")
    loop.body += loop.update("loss", optimizer, retain=dice.chance(0.5))
    if dice.chance(0.15):
        loop.body.append(hoisted)


# Side effects, which fit anywhere in an iteration


def moving_average(loop: Loop) -> str:
    dice = loop.dice
    network = dice.choice(loop.networks)
    shadow = loop.copy_of(network)
    written, read = dice.pick((shadow, network), (network, shadow))
    if dice.chance(0.3):
        return f"{written}.load_state_dict({read}.state_dict())"
    blend = dice.pick(
        "slow.mul_(0.99).add_(fast, alpha=0.01)",
        "slow.copy_(0.99 * slow + 0.01 * fast)",
        "slow.lerp_(fast, 0.01)",
        "slow -= 0.01 * (slow - fast)",
    )
    pairs = block("for slow, fast in zip(written.parameters(), read.parameters())", blend)
    name = dice.name("blend")
    loop.define(
        dice.pick(
            "@torch.no_grad()\n" + block(f"def {name}(written, read)", pairs),
            block(f"def {name}(written, read)", block("with torch.no_grad()", pairs)),
        )
    )
    return f"{name}({written}, {read})"


def parameter_write(loop: Loop) -> str:
    dice = loop.dice
    write = dice.pick(
        "p.clamp_(-0.5, 0.5)", "p *= 0.999", block("if p.grad is not None", "p -= 0.01 * p.grad")
    )
    each = block(f"for p in {dice.choice(loop.networks)}.parameters()", write)
    return block("with torch.no_grad()", each) if dice.chance(0.9) else each


def monitoring(loop: Loop) -> str:
    network = loop.dice.choice(loop.networks)
    loop.before.append("$seen = 0")
    return loop.dice.pick(
        "$seen += len(batch)",
        f"$seen += sum(p.norm().item() for p in {network}.parameters())",
        f"nn.utils.clip_grad_norm_({network}.parameters(), 1.0)",
        f"{network}.zero_grad()",
    )
