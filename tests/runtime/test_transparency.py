"""A traced program does what it does untraced. Each program prints whatever could differ."""

import pytest

from inplace_lint.runtime import blind_spots
from tests.runtime.running import on_both_torches, run_text

FULLY_TRACED = {
    "data assigned to a saved activation": """
        x = torch.randn(4, requires_grad=True)
        h = x * 2
        y = h.sin()
        h.data = h.data.clone()
        h.data, other = h.data.clone(), h.data
        other.zero_()
        y.sum().backward()
        print(x.grad.tolist())
    """,
    "versions after each kind of step": """
        for options in ({}, {"foreach": True}, {"fused": True}):
            net = nn.Linear(3, 3)
            net(torch.randn(2, 3)).sum().backward(retain_graph=True)
            torch.optim.Adam(net.parameters(), **options).step()
            print(net.weight._version, net.weight.tolist())
    """,
    "recurrent layers": """
        x = torch.randn(5, 2, 3)
        for kind in (nn.RNN, nn.GRU, nn.LSTM):
            net = kind(3, 4, num_layers=2, bidirectional=True)
            net(x)[0].sum().backward()
            print(net.weight_hh_l0.grad.tolist())
        for kind in (nn.RNNCell, nn.GRUCell, nn.LSTMCell):
            net, state = kind(3, 4), None
            for step in x:
                state = net(step, state)
            state[0].sum().backward()
            print(net.weight_hh.grad.tolist())
    """,
    "batch norm twice, and its statistics averaged through data": """
        net = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3))
        loss = net(torch.randn(4, 3)).exp().sum() + net(torch.randn(4, 3)).exp().sum()
        net[1].running_mean.data.add_(1)
        loss.backward()
        print(net[0].weight.grad.tolist())
    """,
    "hidden writes that change nothing that backward reads": """
        net, x = nn.Conv1d(1, 1, 2), torch.randn(1, 1, 4, requires_grad=True)
        loss = net(x).sum()
        net.weight.data.clamp_(-9, 9)
        old = net.weight.data.clone()
        net.weight.data.add_(1)
        net.weight.data.copy_(old)
        loss.backward()

        loss = net(x.detach()).sum()
        net.weight.data.add_(1)
        loss.backward()

        table = torch.randn(4, 4)
        loss = (x * table[:, 0]).sum()
        table.data[:, 1] = 7
        loss.backward()
        print(x.grad.tolist(), net.weight.grad.tolist())
    """,
    "numpy arrays that are only read": """
        import numpy
        x = torch.randn(3, requires_grad=True)
        y = (x * torch.from_numpy(numpy.ones(3, "float32"))).exp()
        print(y.detach().numpy())
        y.sum().backward()
        print(x.grad.tolist())
    """,
    "a storage freed and refilled before backward": """
        weight, x = torch.randn(3), torch.randn(3, requires_grad=True)
        values, loss = weight.clone(), (x * weight).sum()
        weight.untyped_storage().resize_(0)
        weight.data = weight.data
        weight.untyped_storage().resize_(12)
        weight.data.copy_(values)
        loss.backward()
        print(x.grad.tolist())
    """,
    "a custom Function gets back what it saved": """
        class Scale(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x, weight):
                y = x * weight
                ctx.save_for_backward(x, None, weight, y)
                return y

            @staticmethod
            def backward(ctx, grad):
                x, nothing, weight, y = ctx.saved_tensors
                print(x.tag, nothing, weight is w, type(weight), y.grad_fn.name())
                return grad * weight, grad * x

        w = nn.Parameter(torch.randn(2))
        h = w.sin()
        h.tag = "mine"
        (grad,) = torch.autograd.grad(Scale.apply(h, w).sum(), w, create_graph=True)
        print(torch.autograd.grad(grad.sum(), w)[0].tolist())
    """,
    "the transformer's inference path": """
        layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        net = nn.TransformerEncoder(layer, 2).eval()
        padding = torch.tensor([[False, False, True], [False, True, True]])
        x = torch.randn(2, 3, 8)
        with torch.no_grad():
            print(net(x, src_key_padding_mask=padding).tolist())
        net(x).square().sum().backward()
        print(net.layers[0].linear1.weight.grad.tolist())
    """,
    "unusual tensors": """
        class Tagged(torch.Tensor):
            pass

        w = torch.randn(3, 3, requires_grad=True)
        sparse, tagged = torch.eye(3).to_sparse(), torch.randn(3).as_subclass(Tagged)
        nested = torch.nested.as_nested_tensor([w[:1], w[1:]])
        loss = torch.sparse.mm(sparse, w).sum() + nested.relu().to_padded_tensor(0).sum()
        loss = loss + (w * tagged).sum() + (w * (1 + 2j)).conj().square().abs().sum()
        sparse.clone().mul_(2)
        tagged.data.mul_(1)
        with torch.inference_mode():
            torch.ones(2).add_(1)
            w.data.mul_(1)
        loss.backward()
        with torch.device("meta"):
            nn.Linear(2, 2)(torch.ones(2)).relu_().sum().backward()
        print(type(loss).__name__, w.grad.tolist())
    """,
    "operators that defer to the other operand": """
        class Other:
            __radd__ = __rpow__ = __rfloordiv__ = lambda self, tensor: "deferred"

        x = torch.ones(2)
        print(x + Other(), x ** Other(), x // Other(), x == None)
        x += Other()
        print(x)
    """,
    "autocast, forward mode and higher derivatives": """
        from torch.autograd import forward_ad
        net, x = nn.Linear(3, 3), torch.randn(2, 3)
        with torch.autocast("cpu"):
            net(x).tanh().sum().backward()
        with forward_ad.dual_level():
            print(forward_ad.unpack_dual(net(forward_ad.make_dual(x, x)).exp()).tangent.tolist())
        print(torch.autograd.functional.hessian(lambda x: net(x).exp().sum(), x).tolist())
        print(net.weight.grad.tolist())
    """,
    "copying, pickling and scripting a model": """
        import copy, pickle
        net = nn.TransformerEncoderLayer(4, 2, 4, dropout=0.0)
        net = torch.jit.script(pickle.loads(pickle.dumps(copy.deepcopy(net))))
        net(torch.randn(2, 1, 4)).exp().sum().backward()
        print(net.linear1.weight.grad.tolist())
    """,
    "tensors die when they would": """
        import gc, weakref
        gc.disable()

        class Square(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x):
                ctx.save_for_backward(x.square_())
                ctx.mark_dirty(x)
                return x

        def forward(net):
            a = net(torch.randn(2, 3))
            b = a.exp()
            c = (b * a).relu_()
            d = Square.apply(c.clone())
            c.detach().add_(1)
            return [a, b, c, d, net.weight]

        net = nn.Linear(3, 3)
        tensors = forward(net)
        references = [weakref.ref(t.untyped_storage()) for t in tensors] + [weakref.ref(net)]
        del net
        while tensors:
            tensors.pop()
            print([reference() is None for reference in references])
    """,
}

CHECKPOINTED = """
    from torch.utils.checkpoint import checkpoint
    net, x = nn.Sequential(nn.Linear(3, 3), nn.Tanh()), torch.randn(3, requires_grad=True)
    checkpoint(net, x, use_reentrant={}).sum().backward()
    print(x.grad.tolist())
"""

FULLY_TRACED |= {
    "checkpoint": CHECKPOINTED.format(False),
    "reentrant checkpoint": CHECKPOINTED.format(True),
    "a checkpoint that stops recomputing before a write": """
        from torch.utils.checkpoint import checkpoint
        calls, x = [], torch.randn(3, requires_grad=True)
        def block(x):
            calls.append(1)
            return x.exp().add_(1)
        checkpoint(block, x, use_reentrant=False).sum().backward()
        print(len(calls), torch.equal(x.grad, x.exp()))
    """,
    "hooks that keep a copy": """
        x = torch.randn(3, requires_grad=True)
        with torch.autograd.graph.saved_tensors_hooks(lambda t: t.half(), lambda t: t.float()):
            y = x.exp()
        y.add_(1).sum().backward()
        print(x.grad.tolist())
    """,
    "mutation allowed": """
        x = torch.randn(3, requires_grad=True)
        with torch.autograd.graph.allow_mutation_on_saved_tensors():
            x.exp().add_(1).sum().backward()
        print(x.grad.tolist())
    """,
    "a node gives back the very tensor that it saved, and takes hooks for it": """
        w = torch.randn(3, requires_grad=True)
        y = w.pow(2)
        print(y.grad_fn._saved_self is w)
        y.grad_fn._raw_saved_self.register_hooks(lambda t: t.detach().clone(), lambda t: t)
        with torch.no_grad():
            w.add_(1)
        y.sum().backward()
        print(w.grad.tolist())
    """,
    "requires_grad switched off before a higher derivative": """
        w, x = (torch.randn(2, requires_grad=True) for _ in range(2))
        y = (w * x).sum()
        w.requires_grad_(False)
        print(torch.autograd.grad(y, x, create_graph=True)[0].requires_grad)
    """,
    "the inference path of a forward that is called directly": """
        net = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 2).eval()
        padding = torch.tensor([[False, False, True]] * 2)
        with torch.no_grad():
            print(net.forward(torch.randn(2, 3, 4), src_key_padding_mask=padding).tolist())
    """,
    "TorchScript's tracer": """
        net = nn.Sequential(nn.Linear(3, 3), nn.ReLU(inplace=True), nn.Linear(3, 1))
        def function(value):
            doubled = value * 2
            return doubled.exp() + doubled
        for traced in (torch.jit.trace(each, torch.ones(2, 3)) for each in (net, function)):
            traced(torch.ones(2, 3, requires_grad=True)).sum().backward()
            print(traced.code, "tracer" in str(traced.inlined_graph))
    """,
    "unhashable layers, and their signatures": """
        import inspect
        class Clip(nn.ReLU):
            def __eq__(self, other):
                return isinstance(other, Clip)

        net = nn.Module()
        net.clip = Clip(inplace=True)
        print(net.clip(torch.ones(2)), inspect.signature(nn.ReLU.__init__).parameters.keys())
    """,
    "a layer built inside one compiled graph": """
        @torch.compile(backend="eager", fullgraph=True)
        def f(x):
            return nn.ReLU(inplace=True)(x * 2).sum()

        w = torch.randn(3, requires_grad=True)
        f(w).backward()
        print(w.grad.tolist())
    """,
    "a compiled transformer": """
        net = nn.TransformerEncoderLayer(4, 2, 4, dropout=0.0, batch_first=True).eval()
        with torch.no_grad():
            print(torch.compile(net, backend="eager", fullgraph=True)(torch.ones(1, 2, 4)).tolist())
    """,
    "export, fx and a dispatch mode see the same ops": """
        from torch.fx.experimental.proxy_tensor import make_fx
        from torch.utils._python_dispatch import TorchDispatchMode

        class Printing(TorchDispatchMode):
            def __torch_dispatch__(self, func, types, args=(), kwargs=None):
                print(func)
                return func(*args, **kwargs or {})

        net, x = nn.Sequential(nn.Linear(3, 3), nn.ReLU(True)), torch.ones(2, 3)
        exported = torch.export.export(net, (x,), strict=False)
        for module in (exported.graph_module, make_fx(net)(x), torch.fx.symbolic_trace(net)):
            print([str(node.target) for node in module.graph.nodes])
        with Printing():
            net(x).sum().backward()
    """,
    "swapping parameters": """
        one, other = nn.Linear(2, 2), nn.Linear(2, 2)
        torch.utils.swap_tensors(one.weight, other.weight)
        print(one.weight.tolist())
    """,
}

PARTLY_TRACED = {
    "torch.func": (
        """
        from torch.func import grad, hessian, vmap
        f = lambda x: x.sin().mul_(2).sum()
        x = torch.randn(2, 3, requires_grad=True)
        vmap(grad(f))(x).exp().sum().backward()
        print(hessian(f)(x[0]).tolist(), x.grad.tolist())
        """,
        blind_spots.TRANSFORM,
    ),
    "torch.compile": (
        """
        def backend(graph, inputs):
            print([node.op for node in graph.graph.nodes])
            return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

        @torch.compile(backend=backend)
        def f(x):
            y = x.sin().mul_(2)
            print("a graph break", y.tolist())
            return y.exp().sum()

        x = torch.randn(3, requires_grad=True)
        f(x).backward()
        f(x).backward()
        print(x.grad.tolist())
        """,
        blind_spots.COMPILED,
    ),
}

PROGRAMS = [
    *(pytest.param(source, [], id=name) for name, source in FULLY_TRACED.items()),
    *(pytest.param(source, [note], id=name) for name, (source, note) in PARTLY_TRACED.items()),
]


@on_both_torches
@pytest.mark.parametrize(("source", "notes"), PROGRAMS)
def test_tracing_changes_nothing_and_admits_what_it_misses(source, notes, old_torch):
    plain = run_text(source, traced=False, old_torch=old_torch)
    traced = run_text(source, old_torch=old_torch)
    assert plain.error is None
    assert plain.stdout
    assert (traced.error, traced.stdout, traced.reports) == (None, plain.stdout, [])
    assert traced.blind_spots == notes
    assert all(traced.stderr.count(note) == 1 for note in notes)
