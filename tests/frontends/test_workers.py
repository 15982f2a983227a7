"""Several processes, and runs that are cut short."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from inplace_lint.frontends.batch import _by_folder
from inplace_lint.options import Options
from inplace_lint.project.settings import Job
from tests.frontends.programs import BUG, CELLS, DDP_BUG, IMPORTER, SAVING_LAYER, notebook
from tests.frontends.workspace import START_METHODS

# The command, with an engine that does something else on reaching `trouble.py`.
TROUBLED = """\
import os, signal, sys, time
from inplace_lint.engine import Engine
from inplace_lint.frontends.command import main

check = Engine.check

def troubled(engine, path, *arguments, **options):
    if path.name == "trouble.py":
        {}
    return check(engine, path, *arguments, **options)

Engine.check = troubled
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits SIG_IGN
if __name__ == "__main__":
    sys.exit(main())
"""
# In short sleeps: `signal.pause()` would miss a signal that came just before it.
WAIT = "print('waiting', flush=True); [time.sleep(0.05) for _ in iter(int, 1)]"


def troubled_command(project, action, jobs):
    for name in ("a.py", "trouble.py", "v.py", "w.py", "x.py", "y.py", "z.py", "more/b.py"):
        project.write(f"src/{name}", BUG)
    driver = project.write("driver.py", TROUBLED.format(action))
    return [sys.executable, driver, "check", "src", f"--jobs={jobs}", "--output-format=concise"]


def start(command):
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, start_new_session=True)


@pytest.mark.parametrize("method", START_METHODS)
def test_output_is_the_same_however_it_is_run(project, method):
    files = {
        "a/main.py": IMPORTER,
        "a/layers.py": SAVING_LAYER,
        "b/ddp.py": DDP_BUG,
        "b/cells.ipynb": notebook(*CELLS),
        "broken.py": "def f(:\n",
    }
    for name, text in files.items():
        project.write(name, text)
    alone = project.command("check", "--jobs=1", "--no-cache")
    arguments = ["check", "--jobs=2", *reversed(files)]
    assert "4 findings in 5 files" in alone.out
    assert project.with_start_method(method, "inplace_lint.frontends.command", *arguments) == alone
    assert project.command(*arguments) == alone


def test_folders_stay_together_unless_large():
    names = ["a/1.py", "b/1.py", "a/2.py", "b/2.py", "b/3.py", "b/4.py"]
    sizes = {Job(Path(name), frozenset(), Options()): 10 for name in names}
    batches = [[job.path.as_posix() for job in batch] for batch in _by_folder(sizes, largest=30)]
    assert batches == [["a/1.py", "a/2.py"], ["b/1.py", "b/2.py", "b/3.py"], ["b/4.py"]]


def test_dead_worker_loses_one_file(project):
    run = project.execute(*troubled_command(project, "os.kill(os.getpid(), signal.SIGKILL)", 2))
    assert run.codes.count("IPL102") == 7
    assert "trouble.py:1:1: IPL001 this file could not be analysed: the process" in run.out
    assert project.check("src").codes == ["IPL102"] * 8


@pytest.mark.parametrize("jobs", [1, 2])
def test_ctrl_c(project, jobs):
    process = start(troubled_command(project, WAIT, jobs))
    assert process.stdout.readline() == "waiting\n"
    os.killpg(process.pid, signal.SIGINT)
    # The pipes close only when every worker has gone too.
    assert process.communicate(timeout=60) == ("", "inplace-lint: interrupted\n")
    assert process.returncode == 130


def test_ctrl_c_while_a_worker_starts(project):
    command = troubled_command(project, "pass", 2)
    hook = "os.register_at_fork(after_in_parent=lambda: os.kill(os.getpid(), signal.SIGINT))"
    fork = "import multiprocessing; multiprocessing.set_start_method('fork')"
    driver = project.read("driver.py").replace("if __name__", f"{fork}\n{hook}\nif __name__")
    project.write("driver.py", driver)
    run = project.execute(*command)
    assert (run.status, run.err) == (130, "inplace-lint: interrupted\n")


def test_workers_end_when_the_command_is_killed(project):
    process = start(troubled_command(project, WAIT, 2))
    assert process.stdout.readline() == "waiting\n"
    process.kill()
    assert process.communicate(timeout=60) == ("", "")


def test_closed_pipe(project):
    project.write("main.py", BUG)
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "inplace_lint", "check"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (done.returncode, done.stderr) == (141, b"")
