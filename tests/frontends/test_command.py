"""`inplace-lint` itself: its subcommands, its wrong uses and its closing lines."""

import fcntl
import os
import pty
import select
import struct
import subprocess
import sys
import termios

import pytest

from inplace_lint.frontends import batch
from inplace_lint.rules.catalogue import RULES
from inplace_lint.version import VERSION
from tests.frontends.programs import BUG, CELLS, REPAIRED, SAFE_WRITE, notebook


def test_version_through_python_m(project):
    assert project.python("-m", "inplace_lint", "--version").out == f"inplace-lint {VERSION}\n"


def test_default_output_marks_the_three_places(project):
    project.write("main.py", BUG)
    run = project.command("check")
    lines = run.out.splitlines()
    assert run.status == 1
    assert lines[0].startswith("IPL102 `out += x` overwrites")
    assert lines[1] == " --> main.py:7:1"
    assert "saved here" in lines[lines.index("6 | out = torch.relu(layer(x))") + 1]
    assert lines[lines.index("7 | out += x") + 1] == "  | ^^^^^^^^ overwritten here"
    assert "backward" in lines[lines.index("8 | out.sum().backward()") + 1]
    assert "help: use `out = out + x`" in lines
    assert "1 finding in 1 file." in lines


def test_clean_run_counts_the_writes(project):
    project.write("main.py", SAFE_WRITE)
    run = project.command("check")
    assert run.status == 0
    assert run.out.startswith("No findings in 1 file.\n1 in-place write found safe, 0 undecided")


def test_exit_zero_spares_findings_but_not_wrong_use(project):
    project.write("main.py", BUG)
    run = project.check("--exit-zero")
    assert (run.status, run.codes) == (0, ["IPL102"])
    assert project.check("--exit-zero", "missing.py").status == 2


def test_nothing_to_check_is_not_an_error(project):
    run = project.command("check")
    assert (run.status, run.out) == (0, "No Python files or notebooks to check.\n")


def test_statistics_stay_out_of_machine_output(project):
    project.write("a.py", BUG)
    project.write("b.py", BUG)
    run = project.check("--statistics")
    assert len(run.out.splitlines()) == 2
    assert f"2  IPL102 {RULES['IPL102'].name}\n" in run.err


def test_paths_may_stand_around_options_and_repeat(project):
    project.write("a.py", BUG)
    project.write("b.py", BUG)
    assert project.check("b.py", "--no-cache", "a.py", ".").files == ["a.py", "b.py"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "required: COMMAND"),
        (["check", "missing.py"], "missing.py: no such file"),
        (["check", "--select=IPL777"], "unknown rule code 'IPL777'"),
        (["check", "--ignore=E501"], "unknown rule code 'E501'"),
        (["check", "--select="], "expected codes"),
        (["check", "--torch-version=new"], "not a torch version"),
        (["check", "--jobs=0"], "from 1 up"),
        (["check", "--unsafe-fixes"], "needs --fix or --diff"),
        (["check", "--fix", "-"], "standard input"),
        (["check", "--diff", "--output-format=json"], "cannot be combined"),
        (["check", "--add-noqa", "--fix"], "cannot be combined"),
        (["check", "--add-noqa", "-"], "standard input"),
        (["check", "--python="], "expected the path of an environment"),
        (["check", "--python=missing"], "missing is not a Python environment: it does not exist"),
        (["rule", "IPL777"], "unknown rule 'IPL777'"),
    ],
)
def test_wrong_use(project, arguments, complaint):
    run = project.command(*arguments)
    assert (run.status, run.out) == (2, "")
    assert complaint in run.err


def test_broken_files_are_named_and_the_rest_checked(project):
    project.write("a.py", "import torch\n\ndef f(:\n")
    project.write("b.py", b"import torch\n\n\nname = '\xe9'\n")
    project.write("c.py", BUG)
    run = project.check("--select=IPL102")
    assert run.found == ["a.py:3:1 IPL001", "b.py:1:1 IPL001", "c.py:7:1 IPL102"]
    assert "syntax error" in run.out
    assert "cannot be decoded" in run.out
    assert project.check("--ignore=IPL001").files == ["c.py"]


@pytest.mark.parametrize(
    ("name", "text", "place"),
    [("main.py", BUG, "7:1"), ("main.ipynb", notebook(*CELLS), "cell 3:1:1")],
    ids=["python", "notebook"],
)
def test_stdin(project, name, text, place):
    project.write(name, REPAIRED)
    arguments = ["check", "--output-format=concise", "--stdin-filename", name, "-"]
    run = project.python("-m", "inplace_lint", *arguments, stdin=text)
    assert run.found == [f"{name}:{place} IPL102"]


def test_rule_by_code_or_name(project):
    page = project.command("rule", "IPL102").out
    assert RULES["IPL102"].bad in page
    assert project.command("rule", RULES["IPL102"].name).out == page
    assert [line.split()[0] for line in project.command("rule").out.splitlines()] == list(RULES)


def test_run_passes_on_every_argument(project):
    project.write("script.py", "import sys\nprint(sys.argv[1:])\nsys.exit(7)\n")
    run = project.python("-m", "inplace_lint", "run", "script.py", "--version", "-h")
    assert (run.status, run.out) == (7, "['--version', '-h']\n")


def test_checking_runs_nothing(project):
    project.write("main.py", f"open('ran', 'w')\n{BUG}")
    loaded = project.modules_loaded_by("inplace_lint.frontends.command", "check")
    assert "libcst" in loaded
    assert "torch" not in loaded
    assert not (project.root / "ran").exists()


def test_output_survives_an_ascii_terminal(project):
    project.write("é.py", BUG)
    env = {**os.environ, "PYTHONIOENCODING": "ascii"}
    assert "\\xe9.py:7:1" in project.python("-m", "inplace_lint", "check", env=env).out


def on_terminal(**environment):
    """What a run prints to a terminal, with the progress bar due at once."""
    program = (
        f"import {batch.__name__} as batch; batch._SECONDS_BEFORE_PROGRESS = 0;"
        "from inplace_lint.frontends.command import main; main(['check', '--no-cache'])"
    )
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
    env = {**os.environ, "TERM": "xterm", **environment}
    subprocess.run([sys.executable, "-c", program], stdout=theirs, stderr=theirs, env=env)
    shown = b""
    while b"undecided" not in shown and select.select([ours], [], [], 60)[0]:
        shown += os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    return shown.decode()


def test_colour_and_progress_only_on_a_terminal(project, monkeypatch):
    project.write("main.py", BUG)
    shown = on_terminal()
    assert "\x1b[1;31mIPL102" in shown
    assert "0/1" in shown
    assert "\x1b[" not in on_terminal(NO_COLOR="1")
    monkeypatch.setattr(batch, "_SECONDS_BEFORE_PROGRESS", 0)
    piped = project.command("check")
    assert "\x1b[" not in piped.out
    assert piped.err == ""
