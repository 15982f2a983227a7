"""The command, in real processes, held against `python` itself."""

import json
import os
import socket
import subprocess
import sys
import textwrap

import pytest

from inplace_lint.runtime.blind_spots import NO_BACKWARD
from tests.pytorch import OVERWRITTEN
from tests.runtime.running import PROJECT

TRACER = ["-m", "inplace_lint.runtime"]

INTROSPECTION = """
import atexit, pickle, sys

class Model:
    pass

print(__name__, __file__, __package__, __spec__ and __spec__.name, sorted(globals()))
print(sys.argv, sys.path[0], input(), "torch" in sys.modules)
atexit.register(lambda: print(len(pickle.dumps(Model()))))
"""


@pytest.fixture
def python(tmp_path):
    def start(*arguments, files=None):
        """Standard error comes without the note that no backward was seen, which is kept aside."""
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text))
        environment = {
            **os.environ,
            "PYTHONPATH": os.pathsep.join([str(PROJECT), str(tmp_path / "extra")]),
            "NO_COLOR": "1",
            "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
        }
        done = subprocess.run(
            [sys.executable, *arguments],
            input="typed\n",
            capture_output=True,
            text=True,
            cwd=tmp_path,
            env=environment,
            timeout=300,
        )
        note = f"inplace-lint: note: {NO_BACKWARD}\n"
        start.saw_no_backward = note in done.stderr
        return done.returncode, done.stdout, done.stderr.replace(note, "")

    return start


@pytest.mark.parametrize("target", [["app/train.py"], ["-m", "app.train"], ["-m", "app"]])
def test_a_program_sees_what_python_would_show_it(python, target):
    files = {"app/__init__.py": "", "app/train.py": INTROSPECTION, "app/__main__.py": INTROSPECTION}
    arguments = [*target, "--help", "-m", "two words"]
    expected = python(*arguments, files=files)
    assert expected[0] == 0
    assert python(*TRACER, *arguments) == expected


def test_a_folder_runs_its_main(python):
    expected = python("app", "x", files={"app/__main__.py": INTROSPECTION})
    assert expected[0] == 0
    assert python(*TRACER, "app", "x") == expected


@pytest.mark.parametrize(
    "source",
    [
        "raise SystemExit(3)",
        "raise SystemExit",
        "raise SystemExit('gave up')",
        "def f():\n    1 / 0\nf()",
        "def broken(:",
        "import sys; sys.excepthook = lambda *error: print('mine'); 1 / 0",
    ],
)
def test_a_program_ends_as_it_would(python, source):
    assert python("train.py", files={"train.py": source}) == python(*TRACER, "train.py")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "usage: inplace-lint run"),
        (["-m"], 2, "usage: inplace-lint run"),
        (["--fix", "train.py"], 2, "usage: inplace-lint run"),
        (["--report", "no/such/folder.json", __file__], 2, "cannot write the report"),
        (["missing.py"], 2, "cannot open 'missing.py'"),
        (["-m", "missing"], 1, "No module named missing"),
    ],
)
def test_wrong_use_is_explained(python, arguments, status, message):
    found_status, _, stderr = python(*TRACER, *arguments)
    assert found_status == status
    assert message in stderr and "Traceback" not in stderr


def test_without_torch_it_says_so_and_runs_nothing(python):
    # -S leaves out every installed package, so this also shows that the tracer needs none.
    status, stdout, stderr = python("-S", *TRACER, "train.py", files={"train.py": "print('ran')"})
    assert (status, stdout) == (2, "")
    assert "needs PyTorch" in stderr and "Traceback" not in stderr


def test_the_script_configures_torch_first_and_spawned_workers_are_traced(python):
    source = """\
        import os
        os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"
        import torch.multiprocessing

        def work(rank):
            y = torch.ones(2, requires_grad=True).exp()
            y += 1
            y.sum().backward()

        if __name__ == "__main__":
            print(torch.get_num_threads())
            torch.multiprocessing.spawn(work)
    """
    status, stdout, stderr = python(*TRACER, "train.py", files={"train.py": source})
    assert (status, stdout) == (1, "1\n")
    headline = "at train.py:7 overwrites the output that `exp` saved for backward (train.py:6)"
    assert stderr.count(f"IPL102 `y += 1` {headline}\n -->") == 1
    assert OVERWRITTEN in stderr


def test_a_launchers_ranks_are_traced_and_each_has_its_reports(python, tmp_path):
    source = """\
        import contextlib, torch
        import torch.distributed as dist

        class Scale(torch.nn.BatchNorm1d):
            def forward(self, x):
                self.gain = self.gain + dist.get_rank()
                return super().forward(x) * self.gain

        dist.init_process_group("gloo")
        scale = Scale(2)
        scale.register_buffer("gain", torch.ones(2))
        net = torch.nn.parallel.DistributedDataParallel(scale)
        first = net(torch.randn(3, 2) + dist.get_rank())
        second = net(torch.randn(3, 2))
        (first + second).sum().backward()
        with contextlib.suppress(RuntimeError):
            scale.weight.exp().zero_().sum().backward()
        dist.barrier()
        dist.destroy_process_group()
    """
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={port}"]
    options = ["--strict", "--report", "found.json"]
    status, _, stderr = python(*TRACER, *options, *launcher, "train.py", files={"train.py": source})
    assert status == 1 and "Traceback" not in stderr, stderr
    assert {
        path.name: [report["code"] for report in json.loads(path.read_text())]
        for path in tmp_path.glob("*.json")
    } == {"found.rank0.json": ["IPL104"], "found.rank1.json": ["IPL501", "IPL104"]}
    headlines = sorted(line for line in stderr.splitlines() if line[9:].startswith("IPL"))
    # The broadcast changes rank 1's statistics too, but a training BatchNorm does not read them.
    assert [line[:15] for line in headlines] == [
        "[rank 0] IPL104",
        "[rank 1] IPL104",
        "[rank 1] IPL501",
    ]
    assert (
        "at train.py:14 changes the input that `mul` saved for backward (train.py:7)"
        in headlines[2]
    )


def test_without_strict_a_silent_bug_keeps_the_exit_status_and_is_written_down(python, tmp_path):
    source = """\
        import torch
        y = torch.ones(2, requires_grad=True).exp()
        y.data += 1
        y.sum().backward()
    """
    status, _, _ = python(*TRACER, "--report=found.json", "train.py", files={"train.py": source})
    [report] = json.loads((tmp_path / "found.json").read_text())
    assert (status, python.saw_no_backward) == (0, False)
    assert [report[key] for key in ("code", "path", "line")] == ["IPL501", "train.py", 3]
    assert report["saved"]["line"] == 2


def test_a_run_with_no_backward_says_so_and_passes(python, tmp_path):
    options = ["--strict", "--report", "found.json"]
    assert python(*TRACER, *options, "train.py", files={"train.py": ""}) == (0, "", "")
    assert python.saw_no_backward
    assert json.loads((tmp_path / "found.json").read_text()) == []


def test_a_child_keeps_its_import_path_and_its_own_sitecustomize(python):
    files = {
        "extra/sitecustomize.py": "mark = 'mine'",
        "child.py": "import sys, sitecustomize; print(sys.path, sitecustomize.mark)",
        "train.py": "import subprocess, sys; subprocess.run([sys.executable, 'child.py'])",
    }
    expected = python("train.py", files=files)
    assert "mine" in expected[1]
    assert python(*TRACER, "train.py") == expected


def test_a_torch_that_is_too_old_is_refused(python):
    files = {"torch/__init__.py": "__version__ = '2.0.1+cu118'", "train.py": "import torch; 1 / 0"}
    status, _, stderr = python(*TRACER, "train.py", files=files)
    assert status == 2
    assert (
        stderr == "inplace-lint run: tracing needs PyTorch 2.1 or later, and this is 2.0.1+cu118\n"
    )


# On one core, and without the right to interrupt, gloo's threads fall behind the main one.
SLOW_GLOO = """\
import os, pathlib, signal, sys, torch
import torch.distributed as dist

def train():
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
    net = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2))
    for thread in pathlib.Path("/proc/self/task").iterdir():
        if "gloo" in (thread / "comm").read_text():
            os.sched_setscheduler(int(thread.name), os.SCHED_BATCH, os.sched_param(0))
    sys.setswitchinterval(1)
    signal.alarm(60)
    dist.barrier(async_op=True)
    for _ in range(2_000_000):
        pass
    return net

net = train()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's scheduler")
@pytest.mark.parametrize("ending", ["", "dist.destroy_process_group(); del net"])
def test_a_distributed_job_ends_cleanly_while_gloo_still_holds_the_hooks(python, ending):
    status, _, stderr = python(*TRACER, "train.py", files={"train.py": SLOW_GLOO + ending})
    assert status == 0, stderr
