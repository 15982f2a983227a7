"""Finding the environment, saying what is missing from it, and noticing that it has changed."""

import json
import sys

import pytest

from inplace_lint.engine import Engine
from tests.frontends.editor import editing
from tests.packages.environments import BUG, FOUND, install_zoo, make_environment, upgrade_zoo

NOTE = "`zoo` is not in the environment"
WRITE_IN_PACKAGE = """\
import torch
from zoo import ConvBlock

block = ConvBlock()
x = block.conv(torch.randn(2, 4, 3))
loss = x.square().sum()
out = block.relu(x)
(loss + out.sum()).backward()
"""


@pytest.fixture
def site(project):
    """The packages of the project's `.venv`."""
    project.write("main.py", BUG)
    folder = make_environment(project.root / ".venv")
    install_zoo(folder)
    return folder


@pytest.mark.parametrize("layout", ["lib/python3.11/site-packages", "Lib/site-packages"])
@pytest.mark.parametrize("way", ["folder", "interpreter", "setting", "VIRTUAL_ENV", "CONDA_PREFIX"])
def test_each_way_to_name_it(project, tmp_path_factory, monkeypatch, way, layout):
    project.write("main.py", BUG)
    prefix = tmp_path_factory.mktemp("environment")
    install_zoo(make_environment(prefix, layout))
    (prefix / "bin").mkdir()
    (prefix / "bin" / "python").touch()
    options = {
        "folder": ["--python", str(prefix)],
        "interpreter": [f"--python={prefix}/bin/python"],
    }
    if way == "setting":
        project.configure(f"python = {json.dumps(str(prefix))}")
    elif way.isupper():
        monkeypatch.setenv(way, str(prefix))
    assert project.check(*options.get(way, [])).found == FOUND


def test_flake8_takes_it_too(project, site):
    (project.root / ".venv").rename(project.root / ".other")
    assert project.flake8("--select=IPL", "--ipl-python=.other", "main.py").found == FOUND


@pytest.mark.parametrize(
    ("variables", "name", "found"),
    [
        ({"VIRTUAL_ENV": ""}, "other", []),
        ({"CONDA_PREFIX": ""}, "other", []),
        ({"CONDA_PREFIX": "", "CONDA_DEFAULT_ENV": "base"}, "other", FOUND),
        ({"VIRTUAL_ENV": "", "PRE_COMMIT": "1"}, "py_env-python3", FOUND),
    ],
)
def test_an_active_one_wins_unless_it_is_by_accident(
    project, site, tmp_path_factory, monkeypatch, variables, name, found
):
    empty = tmp_path_factory.mktemp("environment") / name
    make_environment(empty)
    for variable, value in variables.items():
        monkeypatch.setenv(variable, value or str(empty))
    assert project.check().found == found


@pytest.mark.parametrize("has_finder", [False, True])
def test_editable_install(project, tmp_path_factory, has_finder):
    project.write("main.py", BUG)
    site, checkout = make_environment(project.root / ".venv"), tmp_path_factory.mktemp("checkout")
    install_zoo(checkout)
    finder = "__editable___zoo_1_0_finder"
    (site / f"{finder}.py").write_text(f"MAPPING: dict = {{'zoo': {str(checkout / 'zoo')!r}}}")
    line = f"import {finder}; {finder}.install()" if has_finder else str(checkout)
    (site / "__editable__.zoo-1.0.pth").write_text(f"{line}\n")
    assert project.check().found == FOUND


def test_a_write_in_a_package_stands_on_the_programs_line_and_is_not_fixed_there(project, site):
    source = site / "zoo/models/convolutional.py"
    before = source.read_text()
    line = next(n for n, text in enumerate(before.splitlines(), 1) if "activation(inplace" in text)
    project.write("main.py", WRITE_IN_PACKAGE)
    run = project.check()
    assert run.found == ["main.py:7:7 IPL101"]
    assert f"zoo/models/convolutional.py:{line}" in run.out
    assert project.check("--fix", "--unsafe-fixes").found == []
    assert source.read_text() == before


def test_package_code_is_never_run(project, site):
    trap = f"open({str(project.root / 'ran')!r}, 'w')\n"
    for path in [site / "zoo/__init__.py", site / "zoo/models/convolutional.py"]:
        path.write_text(path.read_text() + trap)
    (site / "trap.pth").write_text(f"import os; {trap}")
    assert project.check().found == FOUND
    assert not (project.root / "ran").exists()


def test_a_file_with_no_write_reads_no_package(project, site):
    report = Engine().check(project.write("main.py", BUG.replace("out += 1\n", "")))
    assert not [path for path in report.dependencies if site in path.parents]


def test_a_missing_package_is_named_once(project):
    make_environment(project.root / ".venv")
    project.write("main.py", BUG)
    project.write("other.py", BUG)
    project.write("harmless.py", BUG.replace("zoo", "unused").replace("out += 1\n", ""))
    run = project.check()
    assert run.status == 0
    assert run.err.count(NOTE) == 1
    assert "--python" in run.err
    assert "unused" not in run.err


def test_no_site_packages_reads_none_and_misses_none(project, site):
    run = project.check("--no-site-packages")
    assert run.found == []
    assert NOTE not in run.err


@pytest.mark.parametrize(
    ("path", "cause"),
    [("absent", "does not exist"), ("main.py", "neither a folder nor"), (".", "no site-packages")],
)
def test_a_path_that_is_no_environment(project, path, cause):
    project.write("main.py", BUG)
    run = project.check("--python", path)
    assert run.status == 2
    assert cause in run.err


@pytest.mark.parametrize(
    "content",
    [b"def (", b"\xff\xfe\x00", b"x = " + b"(" * 5000, b"#" * 6_000_000],
    ids=["syntax", "encoding", "deep", "huge"],
)
def test_a_package_that_does_not_parse_is_a_counted_give_up(project, site, content):
    (site / "zoo/models/convolutional.py").write_bytes(content)
    run = project.check("--statistics")
    assert run.status == 0
    assert "gave up because a package's source does not parse" in run.err


@pytest.mark.parametrize(
    "content",
    [
        "from zoo import ConvBlock",
        "def ConvBlock():\n    return ConvBlock()",
        "def ConvBlock():\n    while True:\n        pass",
        "def ConvBlock():\n    raise ImportError",
    ],
)
def test_a_package_that_goes_nowhere_is_no_crash(project, site, content):
    (site / "zoo/models/convolutional.py").write_text(content)
    assert project.check().status == 0


def test_the_cache_notices_an_install_and_an_upgrade(project):
    project.write("main.py", BUG)
    site = make_environment(project.root / ".venv")
    assert project.check().found == []
    install_zoo(site)
    assert project.check().found == FOUND
    upgrade_zoo(site)
    assert project.check().found == []


async def test_the_server_notices_an_upgrade(project, site):
    async with editing(project, (sys.executable, "-m", "inplace_lint", "server")) as editor:
        assert [each.code for each in await editor.open("main.py", BUG)] == ["IPL102"]
        upgrade_zoo(site)
        assert await editor.save("main.py") == []
