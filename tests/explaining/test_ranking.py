"""Each clue decides between two lines that the analysis cannot tell apart."""

import textwrap

import pytest

import inplace_lint
from inplace_lint.explaining.inquiry import Inquiry
from tests.pytorch import run_source

PRELUDE = "import torch; from torch import nn; from torch.nn import functional as F\n"
OVERWRITTEN = "RuntimeError: ... has been modified by an inplace operation: "

BLOCKS = """
class Gate(nn.Module):
    def forward(self, x):
        y = torch.sigmoid(x)
        y *= 2  # Sigmoid
        return y

class Attend(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Sequential(nn.Linear(4, 4), nn.Softmax(-1))

    def forward(self, x, labels):
        p = self.head(x).view(-1, 4)
        p[:, 0] = 0  # Softmax
        z = x + 1
        z /= z.norm()  # Div
        loss = F.cross_entropy(z, labels)
        labels[labels > 1] = 0  # Long
        return loss + p.sum()

class Twice(nn.Module):
    def __init__(self):
        super().__init__()
        self.plain, self.eager = nn.ReLU(), nn.ReLU(inplace=True)

    def forward(self, x):
        a, b = self.plain(x + 1), self.eager(x + 1)
        a += 1  # version 0
        b += 1  # version 1
        return a + b

def train(model, critic, x, optimizer):
    loss = critic(model(x))
    loss.backward(retain_graph=True)
    optimizer.step()  # step
    loss.backward()
"""


def message(shape, node="", versions=(1, 0), kind="Float"):
    maker = f", which is output 0 of {node}," if node else ""
    tail = "is at version {}; expected version {} instead.".format(*versions)
    return f"{OVERWRITTEN}[torch.cuda.{kind}Tensor {shape}]{maker} {tail}"


@pytest.fixture(params=["analysed", "by the text alone"])
def first_suspect(request, tmp_path, monkeypatch):
    if request.param != "analysed":
        monkeypatch.setattr(Inquiry, "analyse", lambda self, check: None)

    def first(source, log):
        (tmp_path / "main.py").write_text(source)
        return inplace_lint.explain(log, tmp_path)[0]

    return first


@pytest.mark.parametrize(
    ("mark", "log"),
    [
        ("Sigmoid", message([8, 4], "SigmoidBackward")),
        ("Softmax", message([8, 4], "SoftmaxBackward0")),
        ("Softmax", message([8, 4], "Softmax")),
        ("Div", message([8, 4], "DivBackward0")),
        ("Long", message([8], kind="Long")),
        ("version 0", message([8, 4], "ReluBackward0")),
        ("version 1", message([8, 4], "ReluBackward1", (2, 1))),
        ("step", message([64, 1], "AsStridedBackward0", (902, 901))),
        ("step", message([64, 3, 3, 3], versions=(902, 901))),
    ],
)
def test_the_message_alone_picks_among_many(first_suspect, mark, log):
    suspect = first_suspect(PRELUDE + BLOCKS, log)
    assert suspect.location.source.endswith(f"# {mark}")
    assert suspect.clues and suspect.advice


def test_a_vector_of_channels_points_to_ddp(first_suspect):
    siamese = """
def train(model, x):
    model = nn.parallel.DistributedDataParallel(model)
    (model(x) - model(-x)).sum().backward()
"""
    source = PRELUDE + BLOCKS.partition("def train")[0] + siamese
    assert first_suspect(source, message([64], versions=(4, 3))).code == "IPL401"


REAL = {
    "anomaly mode picks one of two alike": """
        import warnings
        def left(x):
            y = x.exp()
            y += 1
            return y.detach()
        def right(x):
            y = x.exp()
            y += 1  # blame
            return y
        warnings.showwarning = lambda text, *rest: print(text)
        with torch.autograd.detect_anomaly():
            x = torch.ones(2, requires_grad=True)
            (left(x) + right(x)).sum().backward()
    """,
    "a view of a leaf": """
        net = nn.Linear(2, 2)
        net.weight.data[0] = 0
        net.bias[0] += 1  # blame
    """,
    "an in-place layer on a leaf": """
        act = nn.ReLU(inplace=True)  # blame
        act(torch.ones(2, requires_grad=True))
    """,
    "one of several views": """
        left, right = nn.Linear(2, 4)(torch.ones(2)).chunk(2)
        left += 1  # blame
    """,
    "the base of several views": """
        base = nn.Linear(2, 4)(torch.ones(2))
        left, right = base.chunk(2)
        base += 1  # blame
        left.sum()
    """,
    "a view made without gradients": """
        base = nn.Linear(2, 4)(torch.ones(2))
        with torch.no_grad():
            part = base[:2]
        part += base[2:]  # blame
    """,
    "out=": """
        torch.add(nn.Linear(2, 2).bias, 1, out=torch.ones(2))  # blame
    """,
    "a second backward": """
        net = nn.Linear(2, 2)
        y = net(torch.ones(2))
        y.sum().backward()
        y.mean().backward()  # blame
    """,
    "carried state": """
        cell, h = nn.GRUCell(2, 2), torch.ones(1, 2)
        for x in torch.ones(2, 1, 2):
            h = cell(x, h)  # blame
            h.sum().backward()
    """,
    "no graph": """
        net = nn.Linear(2, 2)
        def criterion(scores):
            return torch.tensor([scores.sum(), scores.mean()]).sum()  # blame
        loss = criterion(net(torch.ones(2)))
        print(loss.item())
        loss.backward()
    """,
    "frozen weights": """
        net = nn.Linear(2, 2)
        for weight in net.parameters():
            weight.requires_grad = False  # blame
        target = torch.ones(2)
        F.mse_loss(net(torch.ones(2)), target.detach()).backward()
    """,
    "an input that needs no grad": """
        x = torch.ones(2)
        y = nn.Linear(2, 1)(x)
        torch.autograd.grad(y, x)  # blame
    """,
    "a weight that is no leaf": """
        weight = torch.ones(2, requires_grad=True) * 2  # blame
        torch.optim.SGD([weight], lr=1)
    """,
}


@pytest.mark.parametrize("source", REAL.values(), ids=REAL)
def test_pytorchs_own_log_leads_to_the_line_though_the_file_has_changed(first_suspect, source):
    source = PRELUDE + textwrap.dedent(source)
    outcome = run_source(source.replace("  # blame", ""))
    suspect = first_suspect("\n\n\n" + source, outcome.stdout + outcome.traceback)
    assert suspect.location.source.endswith("# blame")


def test_a_line_that_the_error_rules_out_is_no_suspect(tmp_path):
    (tmp_path / "main.py").write_text(PRELUDE + BLOCKS.partition("class Attend")[0])
    assert inplace_lint.explain(message([8, 4], "SigmoidBackward0"), tmp_path)
    assert not inplace_lint.explain(message([8, 4], "TanhBackward0"), tmp_path)
