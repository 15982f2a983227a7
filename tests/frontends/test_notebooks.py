"""Notebooks are one program, in cell order."""

import ast
import json
import random

import pytest
from IPython.core.inputtransformer2 import TransformerManager

from inplace_lint.project.notebooks import Notebook
from tests.frontends.programs import CELLS, IMPORTER, SAVING_LAYER, notebook, notebook_of

MARKDOWN = {"cell_type": "markdown", "metadata": {}, "source": ["# It's a title (\n"]}
IMPORTS, FORWARD, WRITE = CELLS


def test_places_are_cells_and_lines(project):
    project.write("main.ipynb", notebook(MARKDOWN, IMPORTS, "", FORWARD, WRITE))
    run = project.check()
    assert run.found == ["main.ipynb:cell 5:1:1 IPL102"]
    assert "(cell 4, line 3)" in run.out
    page = project.command("check").out
    assert "main.ipynb:cell 4:3:7" in page
    assert "3 | out = torch.relu(layer(x))" in page


@pytest.mark.parametrize(
    "cell",
    [
        "%matplotlib inline\n!echo it's (open\nprint(1)",
        "!pip install \\\n  one two",
        "for name in 'ab':\n    !rm {name}\nelse:\n    %cd ..",
        "files = !ls\nhere = %pwd",
        "torch.relu?\n??torch.relu",
        "pip install torch==2.5",
        "%%bash\nout=1\nif [ -f x ]; then ls; fi",
        "\n%%writefile other.py\nout = None",
        "%time for _ in range(3): pass",
        "value = (7\n  % 2\n  != 0)\ntext = '''\n%not a magic'''",
        "    indented = 1\n    as_a_whole = 2",
        "await something()",
        "# only a comment?",
        "d = {}\nd['a'] = !ls\nd[f(a=1),\n  2] = %pwd",
        "obj[0]?\n%%time?\nnn.*Norm*?",
        ">>> for a in 'ab':\n...     !echo {a}\n...\n>>> b = 1",
        "In [9]: def f():\n   ...:     pass\nIn [10]: f()",
        "def f():\n    '''\n    >>> f(\n    '''\n    ...",
        "/print 1\n,print a b\n;print it's",
        "#@title Set-up\n%%capture\n%%bash\nif [ -f x ]; then ls; fi",
        "%time !ls\n%time files = !ls\n%time # nothing",
    ],
)
def test_ipython_syntax_is_tolerated(project, cell):
    project.write("main.ipynb", notebook(IMPORTS, FORWARD, cell, WRITE))
    assert project.check().found == ["main.ipynb:cell 4:1:1 IPL102"]


@pytest.mark.parametrize(
    ("cell", "place"),
    [
        (f"%%time\n{WRITE}", "2:1"),
        (f"%time {WRITE}", "1:7"),
        (">>> out += x\n>>> out.sum().backward()", "1:5"),
        ("In [9]: out += x\nIn [10]: out.sum().backward()", "1:9"),
        ("%%time\n  out += x\n  out.sum().backward()", "2:3"),
    ],
)
def test_timed_and_pasted_code_is_checked_and_fixed(project, cell, place):
    project.write("main.ipynb", notebook(IMPORTS, FORWARD, cell))
    assert project.check().found == [f"main.ipynb:cell 3:{place} IPL102"]
    assert project.check("--fix").status == 0
    fixed = cell.replace("out += x", "out = out + x")
    assert project.read("main.ipynb") == notebook(IMPORTS, FORWARD, fixed)


STATEMENTS = [
    "a = 1",
    "run -= a % 2",
    "env = (a\n    % 2\n    != 0)",
    "text = '''\n!not = %magic?\n'''",
    "f(a, b=1)  # why?",
    "if a:\n    !echo it's\nelse:\n    b = 2",
    "!pip install \\\n    torch",
    "%env A=1",
    "a.b['='], c = !ls -l",
    "a[0] = %sx ls",
    "a[0].b??",
    "?a",
    "",
]


def python_in(program):
    """The statements that hold nothing of IPython's."""
    dumped = map(ast.unparse, ast.parse(program).body)
    return [each for each in dumped if "get_ipython" not in each and "pass" not in each]


def test_cells_are_read_as_ipython_reads_them():
    chance = random.Random(0)
    for _ in range(200):
        cell = "\n".join(["start = 0", *chance.choices(STATEMENTS, k=4)])
        if "'''" not in cell:
            margin = chance.choice(["", "  ", ">>> ", "In [1]: "])
            cell = "\n".join(margin + line for line in cell.split("\n"))
        book = Notebook(notebook(cell))
        assert book.cells[0].error is None, cell
        assert python_in(book.program) == python_in(TransformerManager().transform_cell(cell)), cell


def test_imports_and_noqa(project):
    project.write("layers.py", SAVING_LAYER)
    project.write("a.IPYNB", notebook(IMPORTER))
    project.write("b.ipynb", notebook(IMPORTER.replace("+= x", "+= x  # noqa: IPL102")))
    assert project.check().found == ["a.IPYNB:cell 1:6:1 IPL102"]


@pytest.mark.parametrize(
    "broken", ["y = = 2", "y = (", "y = '''", "y = \\", "if y:", "  y = 2", "y = \0", "y = \ud800"]
)
def test_cell_that_does_not_parse_costs_nothing_else(project, broken):
    def saved(write):
        return json.dumps(notebook_of(IMPORTS, FORWARD, f"out = None\n{broken}", write))

    project.write("main.ipynb", saved(WRITE))
    refused, found = project.check().found
    assert refused in ("main.ipynb:cell 3:1:1 IPL001", "main.ipynb:cell 3:2:1 IPL001")
    assert found == "main.ipynb:cell 4:1:1 IPL102"
    assert project.check("--fix").found == [refused]
    assert project.read("main.ipynb") == saved(WRITE.replace("out += x", "out = out + x"))


def test_each_broken_cell_is_named_unless_hidden(project):
    cells = (IMPORTS, "x = 1\ny = = 2", "Some prose.", "More prose.  # noqa: IPL001")
    project.write("main.ipynb", notebook(*cells))
    run = project.check()
    assert run.found == ["main.ipynb:cell 2:2:1 IPL001", "main.ipynb:cell 3:1:1 IPL001"]
    assert "this cell could not be analysed: syntax error" in run.out


@pytest.mark.parametrize(
    "text", ["", notebook(), notebook(MARKDOWN), notebook("x <- c(1, 2) %*% y", language="R")]
)
def test_nothing_to_analyse(project, text):
    project.write("main.ipynb", text)
    assert project.check().status == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{\n "cells": [\n<<<<<<< HEAD', "3:1: IPL001 this file could not be analysed: it is not"),
        ("[1]", "not a Jupyter notebook"),
        ("{}", "no 'cells' field"),
        ('{"worksheets": []}', "older than 4"),
        (notebook(*CELLS).encode("utf-16"), "not UTF-8"),
    ],
    ids=["conflict", "list", "object", "version 3", "utf-16"],
)
def test_broken_notebook_is_named(project, content, cause):
    project.write("main.ipynb", content)
    run = project.check()
    assert run.codes == ["IPL001"]
    assert cause in run.out


def as_one_string(document):
    for cell in document["cells"]:
        cell["source"] = "".join(cell["source"])
    return json.dumps(document)


@pytest.mark.parametrize(
    "save",
    [
        lambda document: json.dumps(document, indent=1, ensure_ascii=False),
        lambda document: json.dumps(document, indent="\t").replace("\n", "\r\n"),
        lambda document: json.dumps(document, separators=(",", ":")),
        as_one_string,
    ],
    ids=["jupyter", "windows", "minified", "one string"],
)
@pytest.mark.parametrize(
    ("cell", "edited"),
    [
        ("!ls \\\n  é\na += 'é'\n", "!ls \\\n  é\nb = 1\na = 'é'\n"),
        (">>> !ls\n>>> a += 1", ">>> !ls\n>>> b = 1\n>>> a = 1"),
        ("  d = 1\n  a += 1", "  d = 1\n  b = 1\n  a = 1"),
        ("a += 1", "b = 1\na = 1"),
        ("%%time\r\na += 1\r\n", "%%time\r\nb = 1\r\na = 1\r\n"),
        ("%time c += 1  # why\nc", "%time c = 1  # why\nc"),
    ],
)
def test_edit_changes_only_the_cells_source(save, cell, edited):
    book = Notebook(save(notebook_of(MARKDOWN, cell, "%%bash\na += 1")))
    program = book.program.replace("a +=", "b = 1\na =").replace("c +=", "c =")
    assert book.with_program(program) == save(notebook_of(MARKDOWN, edited, "%%bash\na += 1"))
