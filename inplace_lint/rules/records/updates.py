"""IPL2xx: the order of updates and backward passes within an iteration."""

from inplace_lint.rules.records.rule import Rule

STEP_BEFORE_BACKWARD = Rule(
    code="IPL201",
    name="step-before-backward",
    summary="`optimizer.step()` runs between a forward and a backward that needs those weights.",
    explanation="""\
A layer saves its weight to compute the gradient of its input, and `step()` overwrites that
weight. A later `backward` or `autograd.grad` through the earlier forward then fails.
`retain_graph=True` does not help: it keeps the graph, not the old weights. GANs, actor-critic
methods and multi-task training meet this when two losses share one forward.
""",
    fix="""\
Run the forward again after the step, as below. Or take all gradients before any step, with
`backward(inputs=...)` so that one loss does not leak into the other network's gradients. Both
are **unsafe**: they decide which weights each loss sees.

Do not detach the generator's output in its own loss, which stops it learning, and do not update
through `.data`, which makes the gradient silently wrong.
""",
    bad="""\
import torch
from torch import nn

generator, critic = nn.Linear(4, 4), nn.Linear(4, 1)
generator_optimizer = torch.optim.SGD(generator.parameters(), lr=0.1)
critic_optimizer = torch.optim.SGD(critic.parameters(), lr=0.1)

fake = generator(torch.randn(8, 4))
score = critic(fake).mean()
critic_optimizer.zero_grad()
score.backward(retain_graph=True)
critic_optimizer.step()

generator_optimizer.zero_grad()
(-score).backward()
generator_optimizer.step()
""",
    good="""\
import torch
from torch import nn

generator, critic = nn.Linear(4, 4), nn.Linear(4, 1)
generator_optimizer = torch.optim.SGD(generator.parameters(), lr=0.1)
critic_optimizer = torch.optim.SGD(critic.parameters(), lr=0.1)

fake = generator(torch.randn(8, 4))
score = critic(fake.detach()).mean()
critic_optimizer.zero_grad()
score.backward()
critic_optimizer.step()

generator_optimizer.zero_grad()
(-critic(fake).mean()).backward()
generator_optimizer.step()
""",
)

STATE_WRITTEN_BEFORE_BACKWARD = Rule(
    code="IPL202",
    name="state-written-before-backward",
    summary="A parameter or buffer is overwritten between a forward and its backward.",
    explanation="""\
Weight clipping, a moving average, `load_state_dict` and a manual update overwrite parameters or
buffers just as an optimizer does. `torch.no_grad()` allows the write but does not hide it: a
backward that needs the old values fails.
""",
    fix="""\
Move the write after the backward, or before the forward. That is **unsafe**, as it may change
which values the next op reads. For a buffer, using a `.clone()` of it in the forward is
**safe**. Do not write through `.data`: the error goes, and the gradient is wrong.
""",
    bad="""\
import torch
from torch import nn

encoder, critic = nn.Linear(4, 4), nn.Linear(4, 1)
loss = critic(encoder(torch.randn(8, 4))).mean()
with torch.no_grad():
    critic.weight.clamp_(-0.01, 0.01)
loss.backward()
""",
    good="""\
import torch
from torch import nn

encoder, critic = nn.Linear(4, 4), nn.Linear(4, 1)
loss = critic(encoder(torch.randn(8, 4))).mean()
loss.backward()
with torch.no_grad():
    critic.weight.clamp_(-0.01, 0.01)
""",
)

BACKWARD_THROUGH_FREED_GRAPH = Rule(
    code="IPL203",
    name="backward-through-freed-graph",
    summary="A second backward goes through a freed graph.",
    explanation="""\
`backward` and `autograd.grad` free the saved tensors of each op that they pass. A second pass
through any of those ops, as when two losses share a trunk, raises "Trying to backward through
the graph a second time".
""",
    fix="""\
Add the losses and call `backward` once, or pass `retain_graph=True` to the *first* call. Where
no step runs between the two, either gives the sum of both gradients. If the second loss should
not train the shared part, detach its input. All are **unsafe**: they decide which parameters
get gradients.
""",
    bad="""\
import torch
from torch import nn

trunk, classifier, regressor = nn.Linear(4, 4), nn.Linear(4, 1), nn.Linear(4, 1)
features = torch.relu(trunk(torch.randn(8, 4)))
classifier(features).mean().backward()
regressor(features).mean().backward()
""",
    good="""\
import torch
from torch import nn

trunk, classifier, regressor = nn.Linear(4, 4), nn.Linear(4, 1), nn.Linear(4, 1)
features = torch.relu(trunk(torch.randn(8, 4)))
(classifier(features).mean() + regressor(features).mean()).backward()
""",
)

RECORDS = (STEP_BEFORE_BACKWARD, STATE_WRITTEN_BEFORE_BACKWARD, BACKWARD_THROUGH_FREED_GRAPH)
