"""`trace()` as a notebook or a test uses it."""

import textwrap

from tests.runtime.running import on_both_torches, run_text

PRELUDE = """
import io, sys
from inplace_lint.runtime import trace

def spoiled():
    return torch.randn(2, requires_grad=True).exp().add_(1).sum()

def fails(loss):
    try:
        loss.backward()
    except RuntimeError as error:
        return "inplace operation" in str(error)
    return False
"""


def printed_by(source, **options):
    run = run_text(PRELUDE + textwrap.dedent(source), traced=False, **options)
    assert run.error is None
    return run.stdout.split()


@on_both_torches
def test_pytorch_is_left_as_it_was_found(old_torch):
    source = """
        import importlib
        owners = [
            torch.autograd, torch._C._autograd, torch.autograd.function.BackwardCFunction,
            torch.UntypedStorage, importlib.import_module("torch.multiprocessing.spawn"),
            nn.Module, *nn.Module.__subclasses__(), torch._C.ScriptModule,
        ]
        before = [dict(vars(owner)) for owner in owners]
        try:
            with trace():
                print(before == [dict(vars(owner)) for owner in owners])
                spoiled().backward()
        except RuntimeError:
            print(before == [dict(vars(owner)) for owner in owners])
        print(torch._C._len_torch_function_stack())
        with torch.autograd.graph.disable_saved_tensors_hooks("hooks are still pushed"):
            pass
    """
    assert printed_by(source, old_torch=old_torch) == ["False", "True", "0"]


def test_a_graph_that_outlives_the_block_is_still_checked():
    source = """
        with trace():
            y = torch.randn(2, requires_grad=True).exp()
        print(fails(y.add_(1).sum()))
    """
    assert printed_by(source) == ["True"]


def test_nested_traces_each_get_their_own_reports_and_stream():
    source = """
        stream = io.StringIO()
        with trace() as outer:
            with trace(stream) as inner:
                fails(spoiled())
            print(len(outer.reports), len(inner.reports))
            fails(spoiled())
        print(len(outer.reports), stream.getvalue() == f"{inner.reports[0]}\\n\\n")
    """
    assert printed_by(source) == ["0", "1", "1", "True"]


def test_a_closed_stream_does_not_replace_the_error():
    source = """
        stream = io.StringIO()
        stream.close()
        with trace(stream) as found:
            print(fails(spoiled()), len(found.reports))
    """
    assert printed_by(source) == ["True", "1"]


@on_both_torches
def test_hooks_that_were_there_first_keep_running(old_torch):
    source = """
        with torch.autograd.graph.saved_tensors_hooks(lambda t: print("packed") or t, lambda t: t):
            with trace() as found:
                torch.randn(2, requires_grad=True).sin()
        print(len(found.blind_spots))
    """
    assert printed_by(source, old_torch=old_torch) == ["packed", "1"]


def test_memory_is_flat_over_a_thousand_steps_even_with_retained_graphs():
    source = """
        import gc
        net = nn.Sequential(nn.Linear(2, 2), nn.ReLU(inplace=True), nn.Linear(2, 1))
        optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
        with trace():
            kept_for_ever = net(torch.ones(2))
            for steps in (50, 1000):
                for _ in range(steps):
                    loss = net(torch.ones(2))
                    loss.backward(retain_graph=True)
                    optimizer.step()
                gc.collect()
                print(len(gc.get_objects()))
    """
    before, after = map(int, printed_by(source))
    assert after - before < 20
