"""`--add-noqa`, and IPL002 for a comment that hides nothing."""

import pytest

from tests.frontends.programs import BUG, CELLS, REPAIRED, SAFE_WRITE, SAVED_FORMS, notebook

IMPORTS, FORWARD, WRITE = CELLS
UNUSED = "--extend-select=IPL002"

ADDED = {
    "out += x": "out += x  # noqa: IPL102",
    "out += x  # é": "out += x  # é  # noqa: IPL102",
    "out += x  # noqa: E501 why": "out += x  # noqa: E501, IPL102 why",
    "out += x  # noqa:E501,": "out += x  # noqa:E501, IPL102,",
    "out += \\\n    x": "out += \\\n    x  # noqa: IPL102",
    "out += (\n    x\n)": "out += (  # noqa: IPL102\n    x\n)",
    'out += len("""\n""")': 'out += len("""\n""")  # noqa: IPL102',
}


def test_added_comments_silence_the_command_and_flake8(project):
    for number, statement in enumerate(ADDED):
        project.write(f"case_{number}.py", BUG.replace("out += x", statement))
    run = project.check("--add-noqa")
    assert (run.status, run.out) == (0, "")
    assert f"{len(ADDED)} `# noqa` comments to {len(ADDED)} files" in run.err
    for number, statement in enumerate(ADDED.values()):
        assert project.read(f"case_{number}.py") == BUG.replace("out += x", statement)
    assert project.flake8("--select=IPL,IPL002").out == ""
    assert "Applied" not in project.check("--add-noqa").err


def test_files_keep_their_bytes_there_and_back(project):
    paths = {project.write(f"{name}.py", content): content for name, content in SAVED_FORMS.items()}
    assert project.check("--add-noqa").status == 0
    for path, content in paths.items():
        assert path.read_bytes() == content.replace(b"+= x", b"+= x  # noqa: IPL102")
        path.write_bytes(path.read_bytes().replace(b"+= x", b"+  x"))
    assert project.check("--fix", UNUSED).status == 0
    for path, content in paths.items():
        assert path.read_bytes() == content.replace(b"+= x", b"+  x")


def test_findings_on_one_line_share_a_comment(project):
    two = "y = torch.relu(layer(x)); y[0] = 0; out += x; y.sum().backward()"
    project.write("main.py", BUG.replace("out += x", two))
    codes = project.check().codes
    assert len(set(codes)) == 2
    project.check("--add-noqa")
    assert f"{two}  # noqa: {', '.join(sorted(codes))}\n" in project.read("main.py")


@pytest.mark.parametrize(
    "text", ["def f(:\n", BUG.replace("out += x", "out += len('# noqa: E501')")]
)
def test_broken_file_and_strings_are_left_alone(project, text):
    project.write("main.py", text)
    assert project.check("--add-noqa").status == 1
    assert project.read("main.py") == text


def test_diff_writes_nothing(project):
    project.write("main.py", BUG)
    assert "\n+out += x  # noqa: IPL102\n" in project.check("--add-noqa", "--diff").out
    assert project.read("main.py") == BUG


@pytest.mark.parametrize("prefix", ["", "%time ", "!ls\n"])
def test_notebook_there_and_back(project, prefix):
    def saved(statement):
        return notebook(IMPORTS, FORWARD, prefix + WRITE.replace("out += x", statement))

    project.write("main.ipynb", saved("out += x"))
    assert project.check("--add-noqa").status == 0
    assert project.read("main.ipynb") == saved("out += x  # noqa: IPL102")
    project.write("main.ipynb", saved("out = out + x  # noqa: IPL102"))
    assert project.check("--fix", UNUSED).status == 0
    assert project.read("main.ipynb") == saved("out = out + x")


@pytest.mark.parametrize(
    ("program", "comment", "cured"),
    [
        (REPAIRED, "  # noqa: IPL102", ""),
        (REPAIRED, "  # NOQA:IPL1,IPL777", ""),
        (REPAIRED, "  # noqa: E501, IPL102 too long", "  # noqa: E501 too long"),
        (REPAIRED, "  # noqa: IPL102 it is small", "  # it is small"),
        (REPAIRED, "  # noqa: IPL102  # type: ignore", "  # type: ignore"),
        (REPAIRED, "  # why  # noqa: IPL102", "  # why"),
        (BUG, "  # noqa: IPL101, IPL102", "  # noqa: IPL102"),
    ],
)
def test_unused_code_is_reported_and_removed(project, program, comment, cured):
    project.write("main.py", program.replace(" x\nout.", f" x{comment}\nout."))
    assert project.check("--select=IPL,IPL9", "--ignore=IPL90").codes == []
    assert project.check(UNUSED).codes == ["IPL002"]
    assert project.check(UNUSED, "--fix").status == 0
    assert project.read("main.py") == program.replace(" x\nout.", f" x{cured}\nout.")


@pytest.mark.parametrize(
    ("program", "comment"),
    [
        (BUG, "# noqa: IPL102"),
        (BUG, "# noqa: IPL1"),
        (BUG, "+ \\\n 1  # noqa: IPL102"),
        (REPAIRED, "# noqa"),
        (REPAIRED, "# noqa: E501, IPLX1"),
        (REPAIRED, "# noqa: IPL102, IPL002"),
        (REPAIRED, "+ len('# noqa: IPL102')"),
        (SAFE_WRITE, "# noqa: IPL902"),
    ],
)
def test_comment_that_may_serve_is_not_reported(project, program, comment):
    project.write("main.py", program.replace(" x\nout.", f" x  {comment}\nout."))
    assert project.check("--select=IPL002").codes == []


def test_audit_codes_are_judged_while_the_audit_is_on(project):
    project.write("a.py", SAFE_WRITE.replace("+= x", "+= x  # noqa: IPL902"))
    project.write("b.py", REPAIRED.replace("+ x", "+ x  # noqa: IPL902"))
    project.write("c.py", "def f(:  # noqa: IPL102\n")
    selection = "--select=IPL002,IPL9"
    assert project.check(selection).found == ["b.py:7:16 IPL002", "c.py:1:1 IPL001"]
    assert project.flake8(selection).found == ["b.py:7:16 IPL002"]
    assert project.flake8("--select=IPL,IPL9").found == []
