"""Notebooks are one program, in cell order."""

import json

import pytest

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
    ],
)
def test_ipython_syntax_is_tolerated(project, cell):
    project.write("main.ipynb", notebook(IMPORTS, FORWARD, cell, WRITE))
    assert project.check().found == ["main.ipynb:cell 4:1:1 IPL102"]


@pytest.mark.parametrize(
    ("cell", "place"), [(f"%%time\n{WRITE}", "2:1"), (f"%time {WRITE}", "1:7")]
)
def test_timed_code_is_checked(project, cell, place):
    project.write("main.ipynb", notebook(IMPORTS, FORWARD, cell))
    assert project.check().found == [f"main.ipynb:cell 3:{place} IPL102"]


def test_imports_and_noqa(project):
    project.write("layers.py", SAVING_LAYER)
    project.write("a.IPYNB", notebook(IMPORTER))
    project.write("b.ipynb", notebook(IMPORTER.replace("+= x", "+= x  # noqa: IPL102")))
    assert project.check().found == ["a.IPYNB:cell 1:6:1 IPL102"]


def test_syntax_error_names_its_cell(project):
    project.write("main.ipynb", notebook(IMPORTS, "x = 1\ny = = 2", WRITE))
    assert project.check().found == ["main.ipynb:cell 2:2:1 IPL001"]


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
        ("a += 1", "b = 1\na = 1"),
        ("%%time\r\na += 1\r\n", "%%time\r\nb = 1\r\na = 1\r\n"),
        ("%time c += 1  # why\nc", "%time c = 1  # why\nc"),
    ],
)
def test_edit_changes_only_the_cells_source(save, cell, edited):
    book = Notebook(save(notebook_of(MARKDOWN, cell, "%%bash\na += 1")))
    program = book.program.replace("a +=", "b = 1\na =").replace("c +=", "c =")
    assert book.with_program(program) == save(notebook_of(MARKDOWN, edited, "%%bash\na += 1"))
