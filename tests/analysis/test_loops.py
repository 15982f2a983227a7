"""Loops are sampled, which must neither hide carried state nor invent it."""

from tests.analysis.twins import assert_linter_agrees, assert_pytorch_agrees, twins

PRELUDE = """
cell = nn.RNNCell(4, 4)
opt = torch.optim.SGD(cell.parameters(), lr=0.1)
loader = torch.utils.data.DataLoader(torch.randn(24, 4), batch_size=2)
k = int(torch.tensor(3).item())
h = torch.zeros(2, 4)
def update(loss):
    opt.zero_grad()
    loss.backward()
    opt.step()
"""

RESETS = """
=== delete-slice
losses = []
for x in loader:
    losses.append(cell(x).sum())  # blame IPL302
    update(sum(losses))
    del losses[:]  # safe
=== clear-every-k
losses = []
for i, x in enumerate(loader):
    losses.append(cell(x).sum())  # blame IPL302
    if (i + 1) % k == 0:
        update(torch.stack(losses).sum())
        losses.clear()  # safe
=== clear-when-full
losses = []
for x in loader:
    losses.append(cell(x).sum())  # blame IPL302
    if len(losses) >= k:
        update(torch.stack(losses).sum())
        losses = []  # safe
=== retained-state-whose-first-graph-saves-no-weight
for x in loader:
    h = cell(x, h)  # blame IPL301
    h.sum().backward(retain_graph=True)
    opt.step()
    h = h.detach()  # safe
=== generator-expression-runs-between-steps
losses = [cell(x, cell(x)).sum() for x in loader]  # bug
losses = (cell(x, cell(x)).sum() for x in loader)  # safe
def step():
    opt.step()  # blame IPL201
for loss in losses:
    loss.backward()
    step()
=== drain-by-pop
losses = []
for episode in range(5):
    for x in loader:
        losses.append(cell(x).sum())
    total = 0
    while losses:
        total = total + losses.pop()
    update(total)
=== drain-by-count
losses = []
for episode in range(5):
    for x in loader:
        losses.append(cell(x).sum())
    update(sum(losses.pop() for _ in range(len(losses))))
=== delete-prefix
losses = []
for x in loader:
    losses.append(cell(x).sum())
    update(sum(losses))
    del losses[: len(losses)]
=== remove-item
losses = []
for x in loader:
    loss = cell(x).sum()
    losses.append(loss)  # blame IPL302
    update(sum(losses))
    losses.remove(loss)  # safe
=== popitem
losses = {}
for i, x in enumerate(loader):
    losses[i] = cell(x).sum()
    update(sum(losses.values()))
    losses.popitem()
=== clear-each-attribute
class Memory:
    def __init__(self):
        self.values, self.rewards = [], []
    def forget(self):
        for kept in vars(self).values():
            kept.clear()
memory = Memory()
for x in loader:
    memory.values.append(cell(x).sum())  # blame IPL302
    update(sum(memory.values))
    memory.forget()  # safe
=== reset-by-init
class Memory:
    def __init__(self):
        self.values = []
memory = Memory()
for x in loader:
    memory.values.append(cell(x).sum())  # blame IPL302
    update(sum(memory.values))
    memory.__init__()  # safe
=== global-reset
def forget():
    global losses
    losses = []
forget()
for x in loader:
    losses.append(cell(x).sum())  # blame IPL302
    update(sum(losses))
    forget()  # safe
=== recent-slice
losses = []
for epoch in range(5):
    start = len(losses)
    for x in loader:
        losses.append(cell(x).sum())
    update(sum(losses[start:]))
=== latest-of-history
losses = []
for i, x in enumerate(loader):
    losses.append(cell(x).sum())
    update(losses[i] + losses[-1])
=== history-keyed-by-step
losses = {}
for i, x in enumerate(loader):
    losses[f"step{i}"] = cell(x).sum()
    update(losses[f"step{i}"])
=== refill-slots
losses = [None] * 12
for epoch in range(5):
    for i, x in enumerate(loader):
        losses[i] = cell(x).sum()
    update(sum(losses))
=== refill-slots-by-range
losses = [0] * 6
for x in loader:
    for i in range(6):
        losses[i] = cell(x).sum()
    update(sum(losses))
=== refill-keys
losses = {}
for epoch in range(5):
    for i, x in enumerate(loader):
        losses[i] = cell(x).sum()
    update(sum(losses.values()))
=== refill-unknown-keys
import os
names, losses = os.path.split("a/b"), {}
for x in loader:
    for name in names:
        losses[name] = cell(x).sum()
    update(sum(losses.values()))
=== detach-slots
states = [torch.zeros(2, 4) for _ in range(k)]
for x in loader:
    for i in range(k):
        x = states[i] = cell(x, states[i])  # blame IPL301
    update(x.sum())
    for i in range(len(states)):  # safe
        states[i] = states[i].detach()  # safe
=== detach-many-slots
states = [h, h, h, h, h, h]
for x in loader:
    for i, state in enumerate(states):
        x = states[i] = cell(x, state)  # blame IPL301
    update(x.sum())
    for i in range(6):  # safe
        states[i] = states[i].detach()  # safe
=== detach-slots-in-while
states = [h, h, h, h, h]
for x in loader:
    for i, state in enumerate(states):
        x = states[i] = cell(x, state)
    update(x.sum())
    i = 0
    while i < len(states):
        states[i] = states[i].detach()
        i += 1
=== bounded-deque
from collections import deque
losses = deque(maxlen=1)  # safe
losses = deque()  # bug
for x in loader:
    losses.append(cell(x).sum())  # blame IPL302
    update(sum(losses))
"""

CONDITIONS = """
=== detach-at-window-start
loss = 0
for i, x in enumerate(loader):
    if i % k == 0:
        h = h.detach()  # safe
        loss = 0
    h = cell(x, h)  # blame IPL301
    loss = loss + h.sum()
    if i % k == k - 1:
        update(loss)
=== last-pass-leaves-before-the-gradient-is-taken
class Miner(nn.Module):
    def __init__(self, steps, mines=True):
        super().__init__()
        self.steps, self.mines, self.fc = steps, mines, nn.Linear(4, 4)
    def forward(self, x):
        x = x.detach().requires_grad_()
        for step in range(self.steps + 1):
            loss = self.fc(x).tanh().sum()
            if step == self.steps:  # safe
                break  # safe
            if not self.mines:
                break
            if self.training:
                x = (x + torch.autograd.grad(loss, [x])[0]).detach().requires_grad_()
        return loss
Miner(k, mines=k > 2)(h).backward()  # blame IPL203
=== script-that-learns-after-a-warm-up
steps = 0
for epoch in range(100):
    for x in loader:
        steps += 1
        if steps < 200:
            continue
        out = cell(x, h)
        out += 1  # bug blame IPL102
        update(out.sum())
=== script-that-learns-after-a-short-warm-up
steps = 0
for x in loader:
    steps += 1
    if steps > 5:
        out = cell(x, h)
        out += 1  # bug blame IPL102
        update(out.sum())
=== state-that-is-carried-only-in-later-epochs
for epoch in range(10):
    for x in loader:
        if epoch < 5:
            update(cell(x).sum())
        else:
            h = cell(x, h)  # blame IPL301
            update(h.sum())
            h = h.detach()  # safe
=== inference-loop-that-spoils-a-waiting-graph-in-its-last-pass
out = cell(h, h)
with torch.no_grad():
    for i in range(10):
        if i == 9:
            out.mul_(2)  # bug blame IPL104
            print(out * 2)  # safe
update(out.sum())
=== script-that-learns-from-a-full-buffer
memory = []
for x in loader:
    memory.append(x)
    if len(memory) > 5:
        out = cell(x, h)
        out += 1  # bug blame IPL102
        update(out.sum())
=== script-that-learns-every-few-steps
steps = 0
for x in loader:
    steps += 1
    if steps == 5:
        steps = 0
        out = cell(x, h)
        out += 1  # bug blame IPL102
        update(out.sum())
=== script-that-learns-in-the-middle-epochs
for epoch in range(10):
    if 3 <= epoch < 6:
        out = cell(h, h)
        out += 1  # bug blame IPL102
        update(out.sum())
=== graph-is-freed-at-the-last-count
loss, done = cell(h, h).sum(), 0
for x in loader:
    done += 1
    loss.backward(retain_graph=done < 12)
=== graph-is-freed-at-the-last-count-of-all-epochs
loss, done = cell(h, h).sum(), 0
for epoch in range(2):
    for x in loader:
        done += 1
        loss.backward(retain_graph=done < 24)
=== window-that-restarts-its-count
steps = 0
for x in loader:
    h = cell(x, h)
    steps += 1
    if steps >= 6:
        update(h.sum())
    if steps == 6:
        h, steps = h.detach(), 0
=== layers-counted-by-hand-in-each-pass
layers = [nn.Linear(4, 4) for _ in range(3)]
for x in loader:
    done = 0
    for layer in layers:
        x = layer(x)
        done += 1
        x = x.relu() if done < 3 else x  # safe
        x = x.relu() if done < 4 else x  # bug
    x += 1  # blame IPL102
    x.sum().backward()
=== warm-up-in-a-counted-while
steps = 0
while steps < 12:
    steps += 1
    if steps > 6:
        out = cell(h, h)
        out += 1  # bug blame IPL102
        update(out.sum())
=== many-slots-detached-in-a-while
states = [h] * 8
for x in loader:
    states = [cell(x, each) for each in states]
    update(sum(states).sum())
    i = 0
    while i < 8:
        states[i] = states[i].detach()
        i += 1
=== window-counted-from-zero-each-time
steps = 0
for x in loader:
    h = cell(x, h)  # blame IPL301
    steps += 1
    if steps == 6:
        update(h.sum())
        steps = 0
        h = h.detach()  # safe
=== window-detached-when-its-count-is-zero
steps = 0
for x in loader:
    if steps == 0:
        h = h.detach()  # safe
        print("new window")
    h = cell(x, h)  # blame IPL301
    steps += 1
    if steps >= 6:
        update(h.sum())
        steps = 0
=== window-detached-when-its-count-is-one
steps = 0
for x in loader:
    steps += 1
    if steps == 1:
        h = h.detach()
    h = cell(x, h)
    if steps == 6:
        update(h.sum())
        steps = 0
=== window-ended-by-one-count-and-detached-by-another
steps = 0
for i, x in enumerate(loader):
    if i % 6 == 0:
        h = h.detach()
    h = cell(x, h)
    steps += 1
    if steps == 6:
        update(h.sum())
        steps = 0
=== thresholds-with-no-count-between
for step, x in enumerate(loader):
    out = cell(x, h)
    out.mean().backward(retain_graph=step >= 7)
    if step > 6:
        out.sum().backward()
=== threshold-before-and-after-counting
step = 0
for x in loader:
    out = cell(x, h)
    out.mean().backward(retain_graph=step >= 6)
    step += 1
    if step > 6:
        out.sum().backward()
=== count-equals-a-number-once-in-all-epochs
step, penalty = 0, cell(h, h).sum()
for epoch in range(3):
    for x in loader:
        step += 1
        if step == 10:
            penalty.backward()
=== last-of-many-pairs-frees-the-graph
import itertools
out = cell(h, h)
pairs = list(itertools.product(range(6), range(6)))
for position, (i, j) in enumerate(pairs):
    (out * i * j).sum().backward(retain_graph=position < len(pairs) - 1)
=== only-the-first-batch
import itertools
out = cell(h, h)
for x in itertools.islice(loader, 1):
    update((out * x).sum())
=== one-sampled-head
import random
heads = [nn.Linear(4, 1) for _ in range(3)]
for x in loader:
    out = cell(x, h)
    for head in random.sample(heads, k=1):
        head(out).sum().backward()
    out = cell(x, h)
    for head in random.choices(heads, [1, 2, 3]):
        head(out).sum().backward()
=== activation-drawn-by-keyword
import random
acts = [torch.tanh, torch.sigmoid]
out = random.choice(seq=acts)(cell(h, h) * 2)
for act in random.choices(population=acts):
    out = act(out)
out = out.clone()  # safe
out += 1  # blame IPL102
out.sum().backward()
=== replayed-outputs
import random
memory = []
for x in loader:
    out = cell(x, h)
    loss = out.sum()
    if memory:
        loss = loss + torch.stack(random.sample(memory, 1)).sum()
    update(loss)
    memory.append(out)  # bug blame IPL302
    memory.append(out.detach())  # safe
=== constant-window
for i, x in enumerate(loader):
    if i % 4 == 0:
        h = h.detach()  # safe
        print(i)
    h = cell(x, h)  # blame IPL301
    if i % 4 == 3:
        update(h.sum())
=== window-from-one
for i, x in enumerate(loader, 1):
    if i % 4 == 1:
        h = h.detach()
    h = cell(x, h)
    if i % 4 == 0:
        update(h.sum())
=== window-by-hand
step = 0
for x in loader:
    if step % k == 0:
        h = h.detach()
    h = cell(x, h)
    step += 1
    if step % k == 0:
        update(h.sum())
=== window-by-hand-across-epochs
step = 0
for epoch in range(10):
    for x in loader:
        if step % 3 == 0:
            h = h.detach()
        h = cell(x, h)
        step = step + 1
        if step % 3 == 0:
            update(h.sum())
=== countdown
left = k
for x in loader:
    if left == 0:
        h, left = h.detach(), k
    h = cell(x, h)
    left -= 1
    if left == 0:
        update(h.sum())
=== multiple-of-window
for i, x in enumerate(loader):
    h = cell(x, h)
    if i % 4 == 0:
        update(h.sum())
    if i % 2 == 0:
        h = h.detach()
=== alternate-parity
for i, x in enumerate(loader):
    loss = cell(x).sum()
    if i % 2 == 0:
        update(loss)
    if i % 2 == 1:
        update(-loss)
=== phases
for epoch in range(k * 3):
    loss = cell(h).sum()
    if epoch < k:
        update(loss)
    if epoch >= k:
        update(-loss)
=== thresholds
import random
for x in loader:
    loss, draw = cell(x).sum(), random.random()
    if draw < 0.9:
        loss.backward()
    if draw > 0.95:  # safe
    if draw > 0.1:  # bug
        loss.backward()  # blame IPL203
=== equal-or-above
for x in loader:
    loss = cell(x).sum()
    if k == 1:
        update(loss)
    if k > 1:
        update(loss / k)
=== repeated-question
import os
for x in loader:
    h = cell(x, h)
    if os.path.exists("."):
        update(h.sum())
    if os.path.exists("."):
        h = h.detach()
=== repeated-item
for x in loader:
    h = cell(x, h)
    if x.sum().item() > 0:
        update(h.sum())
    if x.sum().item() > 0:
        h = h.detach()
=== repeated-tensor-test
for x in loader:
    h = cell(x, h)
    done = x.sum() > 0
    if done:
        update(h.sum())
    if done:
        h = h.detach()
=== repeated-any
for x in loader:
    h = cell(x, h)
    done = x > 2
    if done.any():
        update(h.sum())
    if done.any():
        h = h.detach()
=== after-the-first
for i, x in enumerate(loader):
    if i > 0:  # safe
        h = h.detach()  # safe
    h = cell(x, h)  # blame IPL301
    update(h.sum())
=== first-flag
first = True
for x in loader:
    if not first:
        h = h.detach()
    first = False
    h = cell(x, h)
    update(h.sum())
=== only-the-last
for i, x in enumerate(loader):
    h = cell(x, h)
    if i == len(loader) - 1:
        update(h.sum())
=== only-at-one-step
for i, x in enumerate(loader):
    h = cell(x, h)
    if i == k:
        update(h.sum())
=== only-at-a-constant-step
for i in range(k * 3):
    h = cell(h, h)
    if i == 5:
        update(h.sum())
=== retain-until-the-last
for x in loader:
    out = cell(x)
    for j in range(k):
        out[:, j].sum().backward(retain_graph=j < k - 1)  # safe
        out[:, j].sum().backward()  # bug blame IPL203
=== retain-until-the-last-by-hand
for x in loader:
    out, j = cell(x), 0
    while j < k:
        j += 1
        out.sum().backward(retain_graph=j < k)
=== retain-counting-down
for x in loader:
    out = cell(x)
    for j in reversed(range(k)):
        out.sum().backward(retain_graph=j > 0)
=== retain-by-item
for x in loader:
    out = cell(x)
    columns = list(range(k))
    for j in columns:
        out[:, j].sum().backward(retain_graph=j != columns[-1])
=== last-window-by-stride
for t in range(0, 12, k):
    h = cell(h, h)
    if t + k >= 12:
        update(h.sum())
=== count-after-loop
count = 0
for x in loader:
    count = count + 1
y = cell(h)
if count == 2:
    y += 1
y.sum().backward()
=== detach-when-count-is-reached
seen = 0
for x in loader:
    h = cell(x, h)
    seen += 2
    if seen > 20:
        h = h.detach() + cell(x)
    if seen > 22:
        update(h.sum())
=== break-after-one
for x in loader:
    h = cell(x, h)  # blame IPL301
    update(h.sum())
    break  # safe
=== continue-skips-detach
for x in loader:
    h = cell(x, h)  # blame IPL301
    update(h.sum())
    if x.sum() < 100:  # bug
        continue  # bug
    h = h.detach()
=== detach-in-handler
state = (h,)
for x in loader:
    state = (cell(x, state[0]),)  # blame IPL301
    update(state[0].sum())
    try:
        state = state.detach()
    except AttributeError:
        state = tuple(each.detach() for each in state)  # safe
        print()
=== loop-else
for epoch in range(5):
    for x in loader:
        h = cell(x, h)
        if x.sum() > 100:
            update(h.sum())
            h = h.detach()
            break
    else:
        update(h.sum())
        h = h.detach()
=== single-pass-while
done = False
while not done:
    h = cell(h, h)
    update(h.sum())
    done = True
=== reset-on-exhaustion
batches = iter(loader)
for step in range(30):
    try:
        x = next(batches)
    except StopIteration:
        batches = iter(loader)
        x = next(batches)
    h = cell(x, h)  # blame IPL301
    update(h.sum())
    h = h.detach()  # safe
=== detach-in-finally
for x in loader:
    try:
        h = cell(x, h)  # blame IPL301
        update(h.sum())
        continue
    finally:
        h = h.detach()  # safe
        print()
=== recursive-helper
def repackage(state):
    if isinstance(state, torch.Tensor):
        return state.detach()  # safe
        return state  # bug
    if isinstance(state, dict):
        return {key: repackage(value) for key, value in state.items()}
    return type(state)(repackage(each) for each in state)
state = {"layers": [(h, h)]}
for x in loader:
    state = repackage(state)  # blame IPL301
    out = cell(x, state["layers"][0][0])
    state = {"layers": [(out, out)]}  # blame IPL301
    update(out.sum())
=== lazy-generator-expression
for loss in (cell(x).sum() for x in loader):
    update(loss)
=== lazy-map
for out in map(cell, [h, h, h]):
    update(out.sum())
=== lazy-enumerate-zip
outputs = (cell(x) for x in loader)
for i, (out, x) in enumerate(zip(outputs, loader)):
    update((out - x).sum())
=== generator-by-next
def outputs():
    while True:
        yield cell(cell(h))
stream = outputs()
for step in range(10):
    update(next(stream).sum())
=== generator-in-zip
def outputs():
    for x in loader:
        yield cell(cell(x))
for step, out in zip(range(10), outputs()):
    update(out.sum())
=== break-out-of-generator
def outputs():
    yield cell(h)
    yield cell(h)
first = cell(h).sum()
for out in outputs():
    update(first)
    break
=== iterator-is-consumed
losses = iter([cell(h).sum(), cell(h).sum()])
next(losses).backward()
for loss in losses:
    loss.backward()
"""


AGENT = """\
class Agent:
    def __init__(self, warm_up=5):
        self.steps, self.warm_up = 0, warm_up
    def learn(self, x):
        out = cell(x, cell(x, h))
        out.sum().backward(retain_graph=True)
        out.mean().backward()  # safe
        opt.step()  # blame IPL201
        out.mean().backward()  # bug"""
AGENTS = f"""\
=== learning-after-a-warm-up
{AGENT}
    def run(self):
        for x in loader:
            self.steps += 1
            if self.steps >= self.warm_up:
                self.learn(x)
Agent().run()
=== learning-after-a-warm-up-in-episodes
{AGENT}
    def episode(self):
        done = False
        while not done:
            x = torch.randn(2, 4)
            done = x.sum().item() > 0
            self.steps += 1
            if self.steps >= self.warm_up:
                self.learn(x)
    def run(self):
        while True:
            self.episode()
            if self.steps > 20:
                break
Agent().run()
=== learning-after-some-episodes
{AGENT}
    def run(self):
        for episode in range(10):
            for x in loader:
                self.steps += 1
            if self.steps > self.warm_up:
                self.learn(x)
Agent().run()
"""

ROLLOUT = """\
values, rewards = [], []
for t, x in enumerate(loader):
    h = cell(x, h)  # blame IPL301
    values.append(h.sum())
    rewards.append(1.0)
    if t % 4 == 3:
        loss = 0.0
        for value, reward in {rows}:
            loss += value * reward
        update(loss)
        {reset}
        h = h.detach()  # safe"""
NEW_LISTS = "values, rewards = [], []"
ROLLOUTS = f"""\
=== rollout-in-new-lists
{ROLLOUT.format(rows="zip(values, rewards)", reset=NEW_LISTS)}
=== rollout-walked-backwards
{ROLLOUT.format(rows="zip(reversed(values), reversed(rewards))", reset=NEW_LISTS)}
=== rollout-emptied-in-two-ways
{ROLLOUT.format(rows="zip(values, rewards)", reset="del values[:]; rewards = []")}
"""

MISSES = {
    "script-that-learns-in-the-middle-epochs": "only the first and last passes are run",
    "window-counted-from-zero-each-time": "no pass follows the one that reaches a threshold",
    "window-detached-when-its-count-is-zero": "no pass follows the one that reaches a threshold",
}


@twins(RESETS + CONDITIONS + AGENTS + ROLLOUTS, PRELUDE, MISSES)
def test_linter_agrees_with_pytorch(program):
    assert_pytorch_agrees(program)
    assert_linter_agrees(program)
