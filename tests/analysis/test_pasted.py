"""Pasted trainers. The linter sees only the snippet; a harness supplies the rest to PyTorch."""

from dataclasses import replace

from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees, twins

CALL = "# run with: "
IMPORTS = "import torch\nimport torch.nn.functional as F\n"
HARNESS = """
import torch
import torch.nn.functional as F
from torch import nn

def mlp():
    return nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 4))

def sgd(*modules):
    return torch.optim.SGD([p for each in modules for p in each.parameters()], lr=0.01)

class Recurrent(nn.GRUCell):
    def forward(self, x, state=None):
        state = super().forward(x, state)
        return state * 2, state

class Environment:
    def step(self, action=None):
        return torch.randn(3, 4)

def repackage(state):
    return state.detach()

criterion = nn.MSELoss()
x = torch.randn(3, 4)
loader = [(torch.randn(3, 4), torch.randn(3, 4)) for _ in range(3)]
a, b, c = mlp(), mlp(), mlp()

def run(owner, method, **parts):
    trainer = owner.__new__(owner)
    vars(trainer).update(parts)
    for batch in loader:
        getattr(trainer, method)(*batch)

{program}
"""


def gan(gen: str, disc: str, opt_gen: str, opt_disc: str) -> dict[str, tuple[str, str]]:
    header = f"def train(loader, {gen}, {disc}, {opt_gen}, {opt_disc}):"
    call = "train(loader, a, b, sgd(a), sgd(b))"
    return {
        f"{opt_disc}-stepped-before-the-generators-backward": (
            f"""{header}
    for real, noise in loader:
        fake = {gen}(noise)
        fooled = -{disc}(fake).mean()  # bug
        {opt_disc}.zero_grad()
        ({disc}(fake.detach()).mean() - {disc}(real).mean()).backward()
        {opt_disc}.step()  # blame IPL201
        fooled = -{disc}(fake).mean()  # safe
        {opt_gen}.zero_grad()
        fooled.backward()
        {opt_gen}.step()
""",
            call,
        ),
        f"{opt_gen}-stepped-before-the-critics-backward": (
            f"""{header}
    for real, noise in loader:
        fake = {gen}(noise)
        {opt_gen}.zero_grad()
        (-{disc}(fake).mean()).backward(retain_graph=True)
        {opt_gen}.step()  # blame IPL201
        {opt_disc}.zero_grad()
        ({disc}(fake).mean() - {disc}(real).mean()).backward()  # bug
        ({disc}(fake.detach()).mean() - {disc}(real).mean()).backward()  # safe
        {opt_disc}.step()
""",
            call,
        ),
        f"{opt_disc}-stepped-with-a-retained-generator": (
            f"""{header}
    for real, noise in loader:
        fake = {gen}(noise)
        {opt_disc}.zero_grad()
        ({disc}(fake).mean() - {disc}(real).mean()).backward(retain_graph=True)
        {opt_disc}.step()
        {opt_gen}.zero_grad()
        (-{disc}(fake).mean()).backward()
        {opt_gen}.step()
""",
            call,
        ),
    }


# Each snippet, with the statement that runs it.
SNIPPETS = {
    **gan("netG", "netD", "optimizerG", "optimizerD"),
    **gan("generator", "critic", "opt1", "opt2"),
    **gan("artist", "judge", "first", "second"),
    "actor-critic": (
        """
class Agent:
    def update(self, state, reward):
        with torch.no_grad():
            target = reward + self.critic_target(state)
        critic_loss = F.mse_loss(self.critic(state), target)
        actor_loss = -self.critic(self.actor(state)).mean()  # bug
        self.critic_optim.zero_grad()
        critic_loss.backward()
        self.critic_optim.step()  # blame IPL201
        actor_loss = -self.critic(self.actor(state)).mean()  # safe
        self.actor_optim.zero_grad()
        actor_loss.backward()
        self.actor_optim.step()
        for mean, weight in zip(self.critic_target.parameters(), self.critic.parameters()):
            mean.data.copy_(0.9 * mean.data + 0.1 * weight.data)
""",
        'run(Agent, "update", actor=a, critic=b, critic_target=c, actor_optim=sgd(a),'
        " critic_optim=sgd(b))",
    ),
    "advantage": (
        """
class Agent:
    def update(self, state, reward):
        advantage = reward - self.value(state)
        policy_loss = (self.policy(state) * advantage).mean()  # bug
        policy_loss = (self.policy(state) * advantage.detach()).mean()  # safe
        self.value_opt.zero_grad()
        advantage.pow(2).mean().backward(retain_graph=True)
        self.value_opt.step()  # blame IPL201
        self.policy_opt.zero_grad()
        policy_loss.backward()
        self.policy_opt.step()
""",
        'run(Agent, "update", policy=a, value=b, policy_opt=sgd(a), value_opt=sgd(b))',
    ),
    "twin-critics": (
        """
class Agent:
    def update(self, state, reward):
        first, second = self.qf1(state), self.qf2(state)
        for value, optimizer in ((first, self.qf1_optimizer), (second, self.qf2_optimizer)):
            optimizer.zero_grad()
            F.mse_loss(value, reward).backward()
            optimizer.step()
""",
        'run(Agent, "update", qf1=a, qf2=b, qf1_optimizer=sgd(a), qf2_optimizer=sgd(b))',
    ),
    "plain-optimizer-beside-a-named-one": (
        """
class Trainer:
    def step(self, x, y):
        loss = criterion(self.model(x), y)
        probe_loss = criterion(self.probe(x), y)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        self.probe_optimizer.zero_grad()
        probe_loss.backward()
        self.probe_optimizer.step()
""",
        'run(Trainer, "step", model=a, probe=b, optimizer=sgd(a), probe_optimizer=sgd(b))',
    ),
    "optimizers-in-a-dict": (
        """
class Trainer:
    def step(self, x, y):
        losses = {"enc": self.encoder(x).sum(), "dec": self.decoder(y).sum()}
        for name, loss in losses.items():
            self.optimizers[name].zero_grad()
            loss.backward()
            self.optimizers[name].step()
""",
        'run(Trainer, "step", encoder=a, decoder=b, optimizers={"enc": sgd(a), "dec": sgd(b)})',
    ),
    "frozen-features-used-twice": (
        """
def train(loader, backbone, head, optimizer):
    backbone.eval()
    for x, y in loader:
        features = backbone(x)
        for _ in range(2):
            optimizer.zero_grad()
            criterion(head(features), y).backward()
            optimizer.step()
""",
        "train(loader, a.requires_grad_(False), b, sgd(b))",
    ),
    "features-of-a-model-that-may-be-frozen": (
        """
def fit_probe(x, y, encoder, probe, probe_optimizer):
    features = encoder(x)
    for _ in range(3):
        probe_optimizer.zero_grad()
        criterion(probe(features), y).backward()
        probe_optimizer.step()
""",
        "fit_probe(x, x, a.requires_grad_(False), b, sgd(b))",
    ),
    "input-optimized-through-a-fixed-model": (
        """
def invert(model, y):
    code = torch.zeros(3, 4, requires_grad=True)
    optimizer = torch.optim.Adam([code])
    target = model(y)
    for _ in range(3):
        optimizer.zero_grad()
        criterion(model(code), target).backward()
        optimizer.step()
""",
        "invert(a.requires_grad_(False), x)",
    ),
    "teacher-output-reused": (
        """
def distil(loader, student, teacher, optimizer):
    for x, _ in loader:
        target = teacher(x)
        for _ in range(2):
            optimizer.zero_grad()
            criterion(student(x), target).backward()
            optimizer.step()
""",
        "distil(loader, a, b.requires_grad_(False), sgd(a))",
    ),
    "recurrent-function": (
        """
def train(loader, model, optimizer):
    hidden = None
    for x, y in loader:
        output, hidden = model(x, hidden)  # blame IPL301
        optimizer.zero_grad()
        criterion(output, y).backward(retain_graph=True)
        optimizer.step()
        hidden = repackage(hidden)  # safe
""",
        "model = Recurrent(4, 4); train(loader, model, sgd(model))",
    ),
    "recurrent-method": (
        """
class Trainer:
    def step(self, x, y):
        output, self.state = self.rnn(x, self.state)  # bug blame IPL301
        output, state = self.rnn(x, self.state)  # safe
        self.state = state.detach()  # safe
        self.solver.zero_grad()
        criterion(output, y).backward()
        self.solver.step()
""",
        'rnn = Recurrent(4, 4); run(Trainer, "step", rnn=rnn, solver=sgd(rnn), state=None)',
    ),
    "state-detached-in-place": (
        """
def train(loader, model, optimizer, hidden):
    for x, y in loader:
        hidden.detach_()  # safe
        output, hidden = model(x, hidden)  # blame IPL301
        model.zero_grad()
        criterion(output, y).backward()
        optimizer.step()
""",
        "model = Recurrent(4, 4); train(loader, model, sgd(model), torch.zeros(3, 4))",
    ),
    "environment-and-scheduler-steps": (
        """
def train(env, policy, optimizer, warmup, state):
    for _ in range(3):
        action = policy(state)
        state = env.step(action.detach())
        env.step()
        warmup.step()
        optimizer.zero_grad()
        action.sum().backward()
        optimizer.step()
""",
        "o = sgd(a); train(Environment(), a, o, torch.optim.lr_scheduler.StepLR(o, 1), x)",
    ),
    "environment-given-a-live-action": (
        """
def train(env, policy, optimizer, state):
    for _ in range(3):
        action = policy(state)
        state = env.step(action)
        optimizer.zero_grad()
        action.sum().backward()
        optimizer.step()
""",
        "train(Environment(), a, sgd(a), x)",
    ),
    "step-before-backward": (
        """
def train(loader, model, optimizer):
    for x, y in loader:
        loss = criterion(model(x), y)
        optimizer.zero_grad()  # safe
        optimizer.step()  # blame IPL201
        loss.backward()
""",
        "train(loader, a, sgd(a))",
    ),
    "unconventional-optimizer-cleared-before-its-step": (
        """
def train(loader, model, updater):
    for x, y in loader:
        loss = criterion(model(x), y)
        updater.zero_grad()
        updater.step()
        loss.backward()
""",
        "train(loader, a, sgd(a))",
    ),
    "scaler-with-another-name": (
        """
def train(loader, model, optimizer, amp):
    for x, y in loader:
        out = model(x)
        optimizer.zero_grad()
        amp.scale(criterion(out, y)).backward(retain_graph=True)
        amp.step(optimizer)  # bug blame IPL201
        amp.scale(out.abs().mean()).backward()
        amp.step(optimizer)
        amp.update()
""",
        'train(loader, a, sgd(a), torch.amp.GradScaler("cpu"))',
    ),
    "moving-average-before-backward": (
        """
def train(loader, model, ema_model, optimizer):
    for x, y in loader:
        loss = criterion(model(x), ema_model(y).detach())
        with torch.no_grad():
            for mean, weight in zip(ema_model.parameters(), model.parameters()):
                weight.lerp_(mean, 0.1)  # bug blame IPL202
                mean.lerp_(weight, 0.1)  # safe
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
""",
        "train(loader, a, b, sgd(a))",
    ),
    "frozen-average-updated-after-its-forward": (
        """
class Trainer:
    def step(self, x, y):
        loss = criterion(self.model(x), self.target_model(y))
        self.target_model.load_state_dict(self.model.state_dict())
        for mean, weight in zip(self.target_model.parameters(), self.model.parameters()):
            mean.mul_(0.9).add_(weight.detach(), alpha=0.1)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
""",
        'run(Trainer, "step", model=a, target_model=b.requires_grad_(False), optimizer=sgd(a))',
    ),
    "critic-frozen-for-the-generator": (
        """
class Trainer:
    def step(self, real, noise):
        fake = self.G(noise)
        self.D.requires_grad_(False)
        self.opt_G.zero_grad()
        self.D(fake).mean().backward()
        self.opt_G.step()
        self.D.requires_grad_(True)
        self.opt_D.zero_grad()
        (self.D(real) - self.D(fake)).mean().backward()  # bug blame IPL203
        (self.D(real) - self.D(fake.detach())).mean().backward()  # safe
        self.opt_D.step()
""",
        'run(Trainer, "step", G=a, D=b, opt_G=sgd(a), opt_D=sgd(b))',
    ),
    "running-loss-only-printed": (
        """
def train(loader, model, optimizer):
    total = 0
    for step, (x, y) in enumerate(loader):
        loss = criterion(model(x), y)
        total += loss  # blame IPL302
        total.backward()  # bug
        loss.backward()  # safe
        if step % 2:
            optimizer.step()
            optimizer.zero_grad()
    print(total / len(loader))
""",
        "train(loader, a, sgd(a))",
    ),
    "optimizer-runs-the-backward": (
        """
def train(loader, model, optimizer):
    for x, y in loader:
        out = model(x).exp()
        out += 1  # bug blame IPL102
        optimizer.zero_grad()
        optimizer.backward(criterion(out, y))
        optimizer.step()
""",
        "o = sgd(a); o.backward = torch.Tensor.backward; train(loader, a, o)",
    ),
    "schedule-is-not-a-network": (
        """
def train(loader, value_net, optimizer, clip_range_vf, progress):
    limit = clip_range_vf(progress.mean())
    baseline = value_net(progress).mean()  # bug blame IPL302
    for x, y in loader:
        baseline = value_net(progress).mean()  # safe
        optimizer.zero_grad()
        criterion(value_net(x).clamp(-limit, limit) - baseline, y).backward()
        optimizer.step()
""",
        "train(loader, a, sgd(a), torch.abs, x)",
    ),
    "discriminators-loss-runs-the-discriminator": (
        """
def train(loader, g_network, g_prepare_batch, d_loss_function, g_loss_function, g_opt, d_opt):
    for real, noise in loader:
        g_output = g_network(g_prepare_batch(noise))
        for _ in range(2):
            d_opt.zero_grad()
            d_loss_function(g_output, real).backward()
            d_opt.step()
        g_opt.zero_grad()
        g_loss_function(g_network(g_prepare_batch(noise))).backward()
        g_opt.step()
""",
        "train(loader, a, torch.abs, lambda fake, real: (b(fake.detach()) - b(real)).mean(),"
        " lambda fake: -b(fake).mean(), sgd(a), sgd(b))",
    ),
    "two-optimizers-share-a-network": (
        """
def train(loader, policy, factory, optimizer, spare_optimizer):
    schedule = factory.create_instances(policy.parameters())
    for x, y in loader:
        fractions, quantiles = policy(x)
        spare_optimizer.zero_grad()
        fractions.sum().backward(retain_graph=True)
        spare_optimizer.step()
        optimizer.zero_grad()
        criterion(quantiles, y).backward()
        optimizer.step()
""",
        "c.forward = lambda x: (a(x), b(x)); c.create_instances = list;"
        " train(loader, c, c, sgd(b), sgd(a))",
    ),
    "closure": (
        """
def train(loader, model, optimizer):
    for x, y in loader:
        def closure():
            optimizer.zero_grad()
            loss = criterion(model(x), y)
            loss.backward()
            return loss

        optimizer.step(closure)
""",
        "train(loader, a, torch.optim.LBFGS(a.parameters(), max_iter=2))",
    ),
}


PROGRAMS = {name: f"{snippet}{CALL}{call}\n" for name, (snippet, call) in SNIPPETS.items()}
MISSES = {
    "opt1-stepped-before-the-critics-backward": "safe if `opt1` owns the critic",
    "first-stepped-before-the-critics-backward": "safe if `first` owns the judge",
    "scaler-with-another-name": "a scheduler's `step` may take the optimizer too",
}


@twins(PROGRAMS, misses=MISSES)
def test_pasted_trainer(program):
    snippet, call = program.source.split(CALL)
    assert_pytorch_agrees(replace(program, source=snippet + call), HARNESS)
    assert_linter_agrees(replace(program, source=snippet))
    # After the snippet, so that its lines keep their numbers.
    assert_linter_agrees(replace(program, source=snippet + IMPORTS))


FROZEN_HARNESS = """
class Clip(nn.Linear):
    encode_text = nn.Linear.forward
model = nn.Linear(4, 4)
train(model, Clip(4, 4), torch.optim.SGD(model.parameters()), torch.randn(3, 2, 4))
"""


@twins("""
=== method-of-a-frozen-model
def train(model, clip, optimizer, loader):
    for weight in clip.parameters():  # safe
        weight.requires_grad = False  # safe
    text = clip.encode_text(torch.ones(4)).exp()  # blame IPL302
    for x in loader:
        optimizer.zero_grad()
        (model(x) * text).sum().backward()
        optimizer.step()
""")
def test_freezing_an_unseen_model_freezes_its_methods(program):
    assert_pytorch_agrees(program, "{program}" + FROZEN_HARNESS)
    assert_linter_agrees(program)


LAYERS = """
net = Net()
net.conv, net.fc, net.head = nn.Linear(4, 4), nn.Linear(4, 4), nn.Linear(4, 4)
net.drop = nn.Identity()
net(torch.randn(3, 4)).sum().backward()
"""


@twins("""
=== after-a-layer
class Net(nn.Module):
    def forward(self, image):
        h = torch.relu(self.conv(image))
        h += 1  # bug blame IPL102
        h = h + 1  # safe
        return self.head(h)
=== the-input-of-a-layer
class Net(nn.Module):
    def forward(self, image):
        h = self.conv(image)
        h += self.fc(h)  # bug blame IPL102
        h += self.drop(h)  # safe
        return self.head(h)
=== after-a-layer-with-no-weights
class Net(nn.Module):
    def forward(self, image):
        h = torch.sigmoid(self.drop(image))
        h *= 2
        return self.head(h)
""")
def test_a_pasted_module_whose_layers_nothing_defines(program):
    assert_pytorch_agrees(program, "{program}" + LAYERS)
    assert_linter_agrees(program)
