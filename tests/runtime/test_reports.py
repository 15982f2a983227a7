"""What the tracer says about each kind of write. Comments in a program mark the expected lines."""

import pytest

from tests.pytorch import FREED, OVERWRITTEN
from tests.runtime.running import on_both_torches, run_text

ACTIVATION = """
x = torch.randn(3, requires_grad=True)
y = x.exp()  # saved
{}  # written
y.sum().backward()
"""

WEIGHT = """
net = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 1))
loss = net(torch.randn(2, 3)).sum()  # saved
loss.backward(retain_graph=True)
{}  # written
loss.backward()
"""

LOOP = """
cell, head, state, total = nn.GRUCell(3, 3), nn.Linear(3, 1), torch.ones(1, 3), 0
optimizer = torch.optim.SGD([*cell.parameters(), *head.parameters()], lr=0.1)
{}
for x in torch.randn(3, 1, 3):
    {}
    loss.sum().backward(retain_graph=True)
    optimizer.step()  # written
"""

CHECKPOINT = """
from torch.utils.checkpoint import checkpoint
def block(x):
    y = x.exp()  # saved
    y += 1  # written
    return y.sin()
checkpoint(block, torch.ones(2, requires_grad=True), use_reentrant={}).sum().backward()
"""

ERRORS = {
    "functional flag": ("IPL101", ACTIVATION.format("F.relu(y, True)")),
    "layer flag": ("IPL101", ACTIVATION.format("nn.SiLU(inplace=True)(y)")),
    "augmented": ("IPL102", ACTIVATION.format("y += 1")),
    "augmented power": ("IPL102", ACTIVATION.format("y **= 2")),
    "augmented slice": ("IPL102", ACTIVATION.format("y[1:] *= 2")),
    "mask": ("IPL103", ACTIVATION.format("y[y > 1] = 0")),
    "method": ("IPL104", ACTIVATION.format("y.detach().clamp_(0, 1)")),
    "shape only": ("IPL104", ACTIVATION.format("y.unsqueeze_(0)")),
    "out": ("IPL104", ACTIVATION.format("torch.ones(3, out=y.detach())")),
    "init": ("IPL104", ACTIVATION.format("nn.init.normal_(y)")),
    "aten op": ("IPL104", ACTIVATION.format("torch.ops.aten.add_.Scalar(y, 1)")),
    "aten packet": ("IPL104", ACTIVATION.format("torch.ops.aten.neg(x.detach(), out=y.detach())")),
    "hook during backward": (
        "IPL104",
        ACTIVATION.format("y.register_hook(lambda grad: y.detach().zero_() + grad)"),
    ),
    "the first of two writes": ("IPL102", ACTIVATION.format("y += 1  # written\ny.mul_(2)")),
    "an operand of its own write": (
        "IPL104",
        """
        y = torch.randn(3, requires_grad=True) + 1
        y.mul_(y).sum().backward()  # saved # written
        """,
    ),
    "the output of a write to a view": (
        "IPL102",
        """
        y = nn.Linear(2, 2)(torch.ones(1, 3, 2))
        y.relu_()  # saved
        y += 1  # written
        y.sum().backward()
        """,
    ),
    "a custom Function's input": (
        "IPL104",
        """
        class Keep(torch.autograd.Function):
            forward = staticmethod(lambda ctx, x: ctx.save_for_backward(x) or x * 2)
            backward = staticmethod(lambda ctx, grad: grad * ctx.saved_tensors[0])

        x = torch.ones(2, requires_grad=True) * 2
        y = Keep.apply(x)  # saved
        x.add_(1)  # written
        y.sum().backward()
        """,
    ),
    "inside a reentrant checkpoint": ("IPL102", CHECKPOINT.format(True)),
    "in a step's closure": (
        "IPL202",
        """
        import functools
        net = nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 1))
        def closure(limit):
            loss = net(torch.randn(2, 3)).sum()  # saved
            with torch.no_grad():
                net[1].weight.clamp_(-limit, limit)  # written
            loss.backward()
        torch.optim.SGD(net.parameters(), lr=1).step(closure=functools.partial(closure, 1))
        """,
    ),
    "loop step": (
        "IPL201",
        WEIGHT.format("torch.optim.Adam(net.parameters(), foreach=False).step()"),
    ),
    "foreach step": (
        "IPL201",
        WEIGHT.format("torch.optim.Adam(net.parameters(), foreach=True).step()"),
    ),
    "load_state_dict": ("IPL202", WEIGHT.format("net.load_state_dict(net.state_dict())")),
    "foreach average": (
        "IPL202",
        WEIGHT.format("torch._foreach_mul_([p.detach() for p in net.parameters()], 0.9)"),
    ),
    "recurrent state": (
        "IPL301",
        LOOP.format("", "state = cell(x, state)  # saved # carried\n    loss = head(state)"),
    ),
    "hoisted forward": (
        "IPL302",
        LOOP.format("code = cell(state, cell(state))  # saved", "loss = head(code)  # carried"),
    ),
    "accumulator": (
        "IPL302",
        LOOP.format("", "new = head(cell(x))  # saved\n    loss = total = total + new  # carried"),
    ),
}

SILENT = {
    "inside a non-reentrant checkpoint": CHECKPOINT.format(False),
    "under hooks that keep the tensor": """
        with torch.autograd.graph.save_on_cpu():
            y = torch.ones(2, requires_grad=True).exp()  # saved
        y += 1  # written
        y.sum().backward()
    """,
    "data method": WEIGHT.format("net[1].weight.data.add_(1)"),
    "data operator": ACTIVATION.format("y.data *= 2"),
    "data index": ACTIVATION.format("y.data[0] = 9"),
    "data swapped in": """
        x = torch.randn(3, requires_grad=True) * 2
        y = x.sin()  # saved
        x.data = x.data.sign()  # written
        y.sum().backward()
    """,
    "numpy": ACTIVATION.format("y.detach().numpy()[0] = 9"),
    "fused step": WEIGHT.format("torch.optim.Adam(net.parameters(), fused=True).step()"),
    "the first write that changes anything": ACTIVATION.format(
        "y.data.mul_(1)\ny.data.mul_(2)  # written\ny.data.mul_(2)"
    ),
    "batch norm statistics in eval": """
        norm = nn.BatchNorm1d(3).eval()
        loss = norm(torch.randn(2, 3)).sum()  # saved
        norm.running_var.data.add_(1)  # written
        loss.backward()
    """,
}


def assert_names_marked_lines(run, code):
    [report] = run.reports
    assert report.code == code
    assert report.saved == run.marks.get("saved")
    assert report.written == run.marks.get("written")
    assert report.carried == run.marks.get("carried")
    assert run.stderr.count(report.text) == 1


@on_both_torches
@pytest.mark.parametrize(("code", "source"), ERRORS.values(), ids=ERRORS)
def test_an_error_is_explained_and_still_raised(code, source, old_torch):
    run = run_text(source, old_torch=old_torch)
    assert_names_marked_lines(run, code)
    assert run.error.startswith("RuntimeError") and OVERWRITTEN in run.error
    assert f"inplace-lint: {code}" in run.error


@on_both_torches
@pytest.mark.parametrize("source", SILENT.values(), ids=SILENT)
def test_a_write_that_pytorch_lets_through_is_only_warned_of(source, old_torch):
    run = run_text(source, old_torch=old_torch)
    assert_names_marked_lines(run, "IPL501")
    assert run.error is None


def test_a_warning_is_not_repeated_for_each_layer_and_step():
    run = run_text(
        """
        net = nn.Sequential(*(nn.Linear(3, 3) for _ in range(4)))
        optimizer = torch.optim.SGD(net.parameters(), lr=0.1, fused=True)
        for _ in range(3):
            loss = net(torch.randn(3)).sum()  # saved
            loss.backward(retain_graph=True)
            optimizer.step()  # written
            loss.backward()
        """
    )
    assert_names_marked_lines(run, "IPL501")


def test_a_report_gives_the_modules_the_tensor_the_stack_and_the_fix():
    run = run_text(
        """
        def decay(layer):
            with torch.no_grad():
                größe = layer.weight; größe *= 0.9

        net = nn.Sequential(nn.Linear(3, 5), nn.Sequential(nn.Conv1d(1, 2, 3)))
        loss = net(torch.randn(1, 3)).sum()
        decay(net[1][0])
        loss.backward()
        """
    )
    text = run.reports[0].text
    script = run.reports[0].saved[0]
    for expected in (
        "parameter `1.0.weight` of Sequential",
        " of `conv1d`, in Sequential.1.0 (Conv1d)",
        "shape [2, 1, 3]",
        f"ConvolutionBackward0 needs it in the backward at {script}:10",
        f"{script}:5 in decay\n        {script}:9 in <module>",
        "größe *= 0.9\n  | " + " " * 30 + "^" * 12 + " overwritten here",
        "help: move it after the backward",
    ):
        assert expected in text


def test_an_inplace_layer_is_traced_back_to_its_constructor():
    [report] = run_text(
        """
        layers = [nn.Linear(2, 2), nn.Tanh()]
        layers.append(nn.Dropout(0.5, True))
        nn.Sequential(*layers)(torch.ones(2)).sum().backward()
        """
    ).reports
    assert f"where the layer is built, at {report.saved[0]}:4" in report.text


def test_an_earlier_iteration_points_to_detach_and_not_to_the_step():
    text = run_text(ERRORS["recurrent state"][1]).reports[0].text
    headline, advice = text.split("\n")[0], text[text.index("help:") :]
    assert "`state` at" in headline and "next iteration" in headline
    assert "detach" in advice and "step" not in advice


ZOO = """\
from torch import nn

def shift(y):
    y += 1
    return y

def both(x):
    return shift(x.exp())

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.act = nn.ReLU(inplace=True)

    def forward(self, x):
        return self.act(x)
"""
IN_PACKAGES = {
    "output": ("y = x.exp()\nzoo.shift(y).sum().backward()  # written", "pass it a `.clone()`"),
    "input": (
        "y = x.sin()\nzoo.shift(x)  # written\ny.sum().backward()",
        "give `sin` at ",
    ),
    "both": ("zoo.both(x).sum().backward()  # written", "allow_mutation_on_saved_tensors()"),
    "layer": (
        "net, y = zoo.Net(), x.exp()\nnet(y).sum().backward()  # written",
        '`model.get_submodule("act").inplace = False`',
    ),
}


@pytest.mark.parametrize(("source", "cure"), IN_PACKAGES.values(), ids=IN_PACKAGES)
def test_a_write_in_a_package_gets_the_users_line_and_a_cure_for_there(tmp_path, source, cure):
    package = tmp_path / "site-packages"
    package.mkdir()
    (package / "zoo.py").write_text(ZOO)
    setup = f"import sys; sys.path.append({str(package)!r}); import zoo\n"
    run = run_text(f"{setup}x = torch.ones(2, requires_grad=True) * 2\n{source}")
    [report] = run.reports
    assert report.place == run.marks["written"]
    assert report.written[0] == package / "zoo.py"
    assert "this call leads to zoo.py:" in report.text and "site-packages" not in report.text
    assert cure in report.text.partition("help:")[2]


AT_ONCE = {
    "a leaf from a factory": (
        "IPL105",
        """
        total = torch.zeros(2, requires_grad=True)  # origin
        total[0] += 1  # written
        """,
    ),
    "a leaf from a hook": (
        "IPL105",
        """
        net = nn.Embedding(2, 2).requires_grad_(False)
        net.register_forward_hook(lambda _, ids, output: output.requires_grad_())  # origin
        net(torch.tensor([0])).mul_(2)  # written
        """,
    ),
    "a parameter": (
        "IPL105",
        """
        net = nn.Linear(2, 2)  # origin
        net.weight[0] = 0  # written
        """,
    ),
    "a hook's view": (
        "IPL106",
        """
        net = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
        net[0].register_full_backward_hook(print)
        net[1].register_full_backward_hook(print)  # origin
        net(torch.ones(2)).relu_()  # written
        """,
    ),
    "a view of one of several views": (
        "IPL106",
        """
        left, right = (torch.ones(4, requires_grad=True) * 2).chunk(2)  # origin
        left[:1].add_(1)  # written
        """,
    ),
    "the base of several views": (
        "IPL106",
        """
        base = torch.ones(4, requires_grad=True) * 2
        left, right = base.chunk(2)  # origin
        base += 1  # written
        left.sum()
        """,
    ),
}


@on_both_torches
@pytest.mark.parametrize(("code", "source"), AT_ONCE.values(), ids=AT_ONCE)
def test_a_forbidden_write_names_what_made_it_so(code, source, old_torch):
    run = run_text(source, old_torch=old_torch)
    assert_names_marked_lines(run, code)
    assert run.reports[0].origin == run.marks["origin"]
    assert run.error.startswith(run_text(source, traced=False, old_torch=old_torch).error.strip())


SECOND_BACKWARDS = {
    "two losses": (
        "IPL203",
        "y = torch.ones(2, requires_grad=True).exp()  # saved\n"
        "y.sum().backward()\ny.mean().backward()",
        "retain_graph=True",
    ),
    "a step between": (
        "IPL203",
        WEIGHT.replace("retain_graph=True", "")
        .format("torch.optim.SGD(net.parameters(), 1).step()")
        .replace("# written", ""),
        "run that forward again",
    ),
    "state on an object": (
        "IPL301",
        """
        class Net(nn.RNNCell):
            state = None
            def forward(self, x):
                self.state = super().forward(x, self.state)  # saved # origin
                return self.state

        net = Net(2, 2)
        for _ in range(2):
            loss = net(torch.ones(1, 2)).sum()  # carried
            loss.backward()
        """,
        "detach every tensor of the state in `self.state`",
    ),
}


@on_both_torches
@pytest.mark.parametrize(
    ("code", "source", "cure"), SECOND_BACKWARDS.values(), ids=SECOND_BACKWARDS
)
def test_a_second_backward_is_explained(code, source, cure, old_torch):
    run = run_text(source, old_torch=old_torch)
    assert_names_marked_lines(run, code)
    assert run.reports[0].origin == run.marks.get("origin")
    assert FREED in run.error and cure in run.reports[0].text


@on_both_torches
def test_every_write_that_this_backward_needs_is_reported(old_torch):
    run = run_text(
        """
        x, other = (torch.ones(2, requires_grad=True) for _ in range(2))
        a, b, c, d = x.exp(), x.tanh(), other.exp(), x.exp()
        a += 1
        b[0] = 1
        c += 1
        d += 1
        (a + b + c).sum().backward(inputs=[x])
        """,
        old_torch=old_torch,
    )
    assert [(each.code, each.written[1]) for each in run.reports] == [("IPL103", 6), ("IPL102", 5)]
    assert OVERWRITTEN in run.error


def test_an_unseen_write_is_admitted_and_not_pinned_on_a_later_one():
    run = run_text(
        """
        import threading
        y = torch.randn(3, requires_grad=True).exp()  # saved
        thread = threading.Thread(target=y.add_, args=(1,))
        thread.start()
        thread.join()
        y.mul_(2).sum().backward()
        """
    )
    assert_names_marked_lines(run, "IPL104")
    assert "where the tracer cannot see" in run.stderr
    assert OVERWRITTEN in run.error


def test_an_unseen_save_keeps_pytorchs_error_and_says_why_there_is_no_report():
    run = run_text("torch.func.grad(lambda x: x.exp().add_(1).sum())(torch.ones(2))")
    assert run.reports == []
    assert OVERWRITTEN in run.error and "saved where the tracer cannot see" in run.error


@on_both_torches
@pytest.mark.parametrize(
    "before",
    [
        "torch.func.hessian(torch.sin)(torch.ones(1))",
        "torch.compile(torch.func.grad(torch.sum), backend='eager')(torch.ones(1))",
        "with torch.autograd.graph.save_on_cpu(): pass",
        "torch.set_default_device('cpu')",
        "nn.MultiheadAttention(2, 1).eval().requires_grad_(False)(*[torch.ones(1, 2)] * 3)",
    ],
)
def test_tracing_resumes_after_standing_aside(before, old_torch):
    run = run_text(before + ACTIVATION.format("y += 1"), old_torch=old_torch)
    assert_names_marked_lines(run, "IPL102")


@on_both_torches
def test_the_error_for_a_tensor_detached_in_place_is_not_hidden(old_torch):
    source = """
        h = torch.randn(3, requires_grad=True) * 2
        loss = h.sin().sum()
        h.detach_()
        loss.backward()
    """
    plain, traced = (run_text(source, traced=t, old_torch=old_torch) for t in (False, True))
    assert "detached in-place" in traced.error
    assert plain.error == traced.error
