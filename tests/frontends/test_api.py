"""The names in `inplace_lint.__all__`."""

import pytest

import inplace_lint
from tests.frontends.programs import BUG, DDP_BUG, IMPORTER, SAFE_WRITE, SAVING_LAYER


def test_check(project):
    path = project.write("src/main.py", BUG)
    (found,) = inplace_lint.check("src")
    assert isinstance(found, inplace_lint.Diagnostic)
    assert (found.code, found.location.path, found.location.line) == ("IPL102", path, 7)
    assert f"{found.location}: {found.code} {found.message}\n" == project.check("--no-cache").out
    assert inplace_lint.check(ignore=["IPL1"]) == []
    assert {each.name for each in project.root.iterdir()} == {".git", "src"}


def test_check_source(project):
    project.write("src/layers.py", SAVING_LAYER)
    (found,) = inplace_lint.check_source(IMPORTER, "src/unsaved.py")
    assert [step.location.path.name for step in found.steps][:2] == ["layers.py", "unsaved.py"]
    assert inplace_lint.check_source(SAFE_WRITE, select="IPL,IPL9")[0].code == "IPL902"
    assert inplace_lint.check_source(DDP_BUG, torch_version="2.12") == []


def test_wrong_use(project):
    with pytest.raises(inplace_lint.UsageError, match="no such file"):
        inplace_lint.check("missing.py")
    with pytest.raises(inplace_lint.UsageError, match="IPL777"):
        inplace_lint.check_source(BUG, select=["IPL777"])


def test_every_name_loads_without_torch(project):
    program = (
        "import sys; from inplace_lint import *; print(trace.__name__, 'torch' in sys.modules)"
    )
    assert project.python("-c", program).out == "trace False\n"
