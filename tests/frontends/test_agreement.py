"""The command prints what flake8 prints, line for line."""

import shutil
from pathlib import Path

from tests.frontends.programs import BUG, CONDITIONAL_BUG, SAVED_FORMS

EXAMPLES = Path(__file__).parents[2] / "examples"

# What replaces `out += x`, and whether the finding is then hidden.
COMMENTS = {
    "out += x  # noqa": True,
    "out += x  # NOQA:IPL102": True,
    "out += x  # noqa: E501, IPL102": True,
    "out += x  # noqa: E501 IPL1 because": True,
    "out += x  # noqa: IPL": True,
    "out += x  # type: ignore # noqa: IPL102": True,
    "out += \\\n    x  # noqa: IPL102": True,
    'out += len("""\n""")  # noqa: IPL102': True,
    "out += x\n# flake8: noqa": True,
    "out += x  # noqa: IPL103": False,
    "out += x  # noqa: ipl102": False,
    "out += x  #noqa": False,
    "out += x  # noqa: E501 # noqa: IPL102": False,
    "out += (\n    x\n)  # noqa: IPL102": False,
    "# noqa: IPL102\nout += x": False,
}


def both(project, *arguments):
    ours, theirs = project.check(*arguments), project.flake8(*arguments)
    assert ours.out.splitlines() == [line.removeprefix("./") for line in theirs.out.splitlines()]
    assert ours.status == theirs.status
    return ours


def test_examples_with_the_audit_rules(project):
    shutil.copytree(EXAMPLES, project.root / "examples")
    assert {"IPL102", "IPL301", "IPL901"} <= set(both(project, "--select=IPL,IPL9").codes)


def test_noqa(project):
    for number, statement in enumerate(COMMENTS):
        project.write(f"case_{number:02}.py", BUG.replace("out += x", statement))
    shown = [f"case_{n:02}.py" for n, is_hidden in enumerate(COMMENTS.values()) if not is_hidden]
    assert both(project, "--select=IPL").files == shown


def test_files_as_people_save_them(project):
    for name, content in SAVED_FORMS.items():
        project.write(f"{name}.py", content)
    expected = [f"{name}.py:7:1 IPL102" for name in sorted(SAVED_FORMS)]
    assert both(project, "--select=IPL").found == expected


def test_columns_count_code_points(project):
    project.write("main.py", BUG.replace("out += x", "s = 'é😀'; out += x"))
    assert both(project, "--select=IPL").found == ["main.py:7:11 IPL102"]


def test_longer_prefix_wins(project):
    project.write("main.py", BUG)
    assert both(project, "--select=IPL102", "--ignore=IPL1").codes == ["IPL102"]
    assert both(project, "--select=IPL1", "--ignore=IPL1").codes == []


def test_conditional_findings_can_be_left_out(project):
    project.write("a.py", BUG)
    project.write("b.py", CONDITIONAL_BUG)
    assert both(project, "--select=IPL").files == ["a.py", "b.py"]
    assert project.check("--no-conditional").files == ["a.py"]
    assert project.flake8("--select=IPL", "--ipl-no-conditional").files == ["a.py"]
    project.configure("conditional = false")
    assert both(project, "--select=IPL").files == ["a.py"]
    assert project.check("--conditional").files == ["a.py", "b.py"]
    assert project.check("--fix", "--unsafe-fixes").status == 0
    assert project.read("b.py") == CONDITIONAL_BUG
