"""`--fix`, `--unsafe-fixes` and `--diff`. The edits themselves are tested in `tests/fixes`."""

import json
import sys

import pytest

from inplace_lint.frontends.fixing import Repair
from inplace_lint.project.notebooks import Notebook
from tests.frontends.programs import BUG, CELLS, DDP_BUG, REPAIRED, SAVED_FORMS, notebook

IMPORTS, FORWARD, WRITE = CELLS


def repaired(content):
    name = "résultat".encode() if "résultat".encode() in content else b"out"
    return content.replace(name + b" += x", b"%s = %s + x" % (name, name))


def test_unsafe_fixes_wait_to_be_asked_for(project):
    project.write("a.py", BUG)
    project.write("b.py", DDP_BUG)
    assert "1 fixable with `--fix`, 1 more with `--fix --unsafe-fixes`." in project.check().err
    run = project.check("--fix")
    assert (run.status, run.codes) == (1, ["IPL401"])
    assert "Applied 1 fix to 1 file." in run.err
    assert (project.read("a.py"), project.read("b.py")) == (REPAIRED, DDP_BUG)
    assert project.check("--fix", "--unsafe-fixes").status == 0
    assert "broadcast_buffers=False" in project.read("b.py")
    assert "Applied" not in project.check("--fix", "--unsafe-fixes").err


def test_only_reported_findings_are_fixed(project):
    second = "y = torch.relu(layer(x))\ny += x{}\ny.sum().backward()\n"
    project.write("a.py", BUG + second.format("  # noqa: IPL102"))
    project.write("b.py", BUG)
    project.configure('per-file-ignores = { "b.py" = ["IPL102"] }')
    assert project.check("--fix").status == 0
    assert project.read("a.py") == REPAIRED + second.format("  # noqa: IPL102")
    assert project.read("b.py") == BUG


def test_only_checked_files_are_edited(project):
    helper = "def add(total, x):\n    total += x\n    return total\n"
    project.write("helper.py", helper)
    caller = BUG.replace("out += x", "out = add(out, x)").replace("torch.relu", "torch.relu_")
    main = f"from helper import add\n{caller}"
    project.write("main.py", main)
    project.check("--fix", "--unsafe-fixes", "main.py")
    assert project.read("helper.py") == helper
    project.write("main.py", main)
    assert project.check("--fix", "--unsafe-fixes").status == 0
    assert "total = total + x" in project.read("helper.py")


def test_installed_package_is_never_edited(project):
    name = "env/lib/site-packages/models.py"
    project.write(name, BUG)
    (project.root / "link.py").symlink_to(name)
    for given in (name, "link.py"):
        run = project.check("--fix", given)
        assert f"{given} was not fixed: it belongs to an installed package" in run.err
        assert (run.codes, project.read(name)) == (["IPL102"], BUG)


def test_diff_writes_nothing_and_applies_as_the_fix_would(project):
    forms = {f"{name}.py": content for name, content in SAVED_FORMS.items()}
    for name, content in forms.items():
        project.write(name, content)

    def contents():
        return [(project.root / name).read_bytes() for name in forms]

    shell = '"$0" -m inplace_lint check --diff > fixes.patch'
    run = project.execute("sh", "-c", shell, sys.executable)
    assert (run.status, run.err) == (1, f"Would apply {len(forms)} fixes to {len(forms)} files.\n")
    assert contents() == list(forms.values())
    assert project.execute("git", "apply", "--whitespace=nowarn", "fixes.patch").err == ""
    assert contents() == list(map(repaired, forms.values()))
    for name, content in forms.items():
        project.write(name, content)
    assert project.check("--fix").status == 0
    assert contents() == list(map(repaired, forms.values()))


def test_file_edited_meanwhile_is_left_alone(project, monkeypatch):
    project.write("a.py", BUG)
    project.write("b.py", BUG)
    write = Repair.write

    def edit_then_write(repair):
        project.write("a.py", f"{BUG}# new work\n")
        return write(repair)

    monkeypatch.setattr(Repair, "write", edit_then_write)
    run = project.check("--fix")
    assert run.files == ["a.py"]
    assert "a.py was not fixed: it has changed since it was read" in run.err
    assert (project.read("a.py"), project.read("b.py")) == (f"{BUG}# new work\n", REPAIRED)


@pytest.mark.parametrize("prefix", ["", "!ls é\n", "%%time\n", "%time "])
def test_notebook_keeps_everything_but_the_edit(project, prefix):
    def saved(write):
        return "\ufeff" + notebook(IMPORTS, FORWARD, prefix + write).replace("\n", "\r\n")

    project.write("main.ipynb", saved(WRITE))
    assert project.check("--fix").status == 0
    assert project.read("main.ipynb") == saved(WRITE.replace("out += x", "out = out + x"))


def test_notebook_refuses_an_edit_that_it_cannot_store():
    book = Notebook(notebook("if ready:\n    !ls", "x = 1"))
    assert book.can_hold(book.program.replace("if ready:", "y = 2\nif ready:"))
    assert not book.can_hold(book.program.replace("    pass", "    with guard:\n        pass"))
    assert not book.can_hold("x = 1\n")


def test_failure_while_fixing_keeps_the_finding(project, monkeypatch):
    def fail(*arguments):
        raise KeyError("lost")

    monkeypatch.setattr("inplace_lint.fixes.advice.plans_for", fail)
    monkeypatch.setattr("inplace_lint.frontends.fixing.fix_sources", fail)
    project.write("main.py", BUG)
    run = project.check("--fix")
    assert (run.status, run.codes, project.read("main.py")) == (1, ["IPL102"], BUG)
    assert "an internal error stopped the fixes: KeyError('lost')" in run.err


def test_fix_in_json(project):
    project.write("main.py", BUG)
    fix = json.loads(project.command("check", "--output-format=json").out)[0]["fix"]
    line = "out += x"
    for edit in reversed(fix["edits"]):
        assert edit["line"] == edit["end_line"] == 7
        line = line[: edit["column"] - 1] + edit["replacement"] + line[edit["end_column"] - 1 :]
    assert (fix["safe"], line) == (True, "out = out + x")
