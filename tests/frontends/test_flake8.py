"""The plugin under real flake8."""

import pytest
from flake8.api import legacy

from inplace_lint.engine import Engine
from inplace_lint.frontends.one_line import one_line
from inplace_lint.version import VERSION
from tests.frontends.programs import (
    BUG,
    DDP_BUG,
    HARMLESS_LAYER,
    IMPORTER,
    REPAIRED,
    SAFE_WRITE,
    SAVING_LAYER,
)
from tests.frontends.workspace import START_METHODS

FLAKE8 = "flake8.main.cli"


def test_is_on_by_default_and_can_be_required(project):
    project.write("main.py", BUG)
    run = project.flake8("--require-plugins=inplace-lint")
    assert (run.status, run.found) == (1, ["main.py:7:1 IPL102"])
    assert f"inplace-lint: {VERSION}" in project.flake8("--version").out


@pytest.mark.parametrize(
    ("arguments", "codes"),
    [
        (["--select=IPL"], []),
        (["--extend-select=IPL"], []),
        (["--ignore=E501"], []),
        (["--select=IPL,IPL9"], ["IPL902"]),
        (["--extend-select=IPL902"], ["IPL902"]),
        (["--select=IPL,IPL901"], []),
    ],
)
def test_audit_rules_need_their_own_selector(project, arguments, codes):
    project.write("main.py", SAFE_WRITE)
    assert project.flake8(*arguments).codes == codes


@pytest.mark.parametrize("selection", ["--select=E,F", "--extend-ignore=IPL"])
def test_analysis_is_not_loaded_unless_selected(project, selection):
    project.write("main.py", BUG)
    loaded = project.modules_loaded_by(FLAKE8, "-j1", selection)
    assert "inplace_lint.frontends.flake8_plugin" in loaded
    assert not loaded & {"libcst", "inplace_lint.engine"}


def test_libcst_is_not_loaded_for_code_without_pytorch(project):
    project.write("main.py", "total = 0\ntotal += 1\n")
    loaded = project.modules_loaded_by(FLAKE8, "-j1", "--select=IPL")
    assert "inplace_lint.engine" in loaded
    assert "libcst" not in loaded


def test_torch_version_comes_from_the_option_the_config_or_pyproject(project):
    project.write("main.py", DDP_BUG)
    assert project.flake8().codes == ["IPL401"]
    project.configure('torch-version = "2.12"')
    assert project.flake8().codes == []
    project.write("setup.cfg", "[flake8]\nipl-torch-version = 2.5\n")
    assert project.flake8().codes == ["IPL401"]
    assert project.flake8("--ipl-torch-version=2.13.0").codes == []


def test_wrong_torch_version_is_refused(project):
    project.write("setup.cfg", "[flake8]\nipl-torch-version = newest\n")
    run = project.flake8()
    assert run.status == 2
    assert "'newest' is not a torch version" in run.err


def test_wrong_environment_is_refused(project):
    run = project.flake8("--ipl-python=missing")
    assert run.status == 2
    assert f"{project.root / 'missing'} is not a Python environment" in run.err


def test_wrong_setting_is_reported_and_not_a_crash(project):
    project.write("main.py", BUG)
    project.configure('torch_version = "2.12"')
    run = project.flake8()
    assert run.codes == ["IPL001"]
    assert "unknown setting 'torch_version'" in run.out


def test_stdin_overrides_the_file_and_resolves_its_imports(project):
    project.write("pkg/main.py", REPAIRED)
    project.write("pkg/layers.py", SAVING_LAYER)
    run = project.flake8("--stdin-display-name=pkg/main.py", "-", stdin=IMPORTER)
    assert run.found == ["pkg/main.py:6:1 IPL102"]


@pytest.mark.parametrize("name", ["stdin", "joined-cells.ipynb"])
def test_stdin_needs_no_file(project, name):
    run = project.flake8("--select=IPL", f"--stdin-display-name={name}", "-", stdin=BUG)
    assert run.found == [f"{name}:7:1 IPL102"]


@pytest.mark.parametrize("method", START_METHODS)
def test_workers_get_the_options(project, method):
    project.write("a.py", DDP_BUG)
    project.write("b.py", SAFE_WRITE)
    project.write("setup.cfg", "[flake8]\nper-file-ignores = a.py:IPL9\n")
    options = ["-j2", "--select=IPL,IPL9", "--ipl-torch-version=2.12"]
    assert project.with_start_method(method, FLAKE8, *options).found == ["b.py:7:1 IPL902"]


def test_file_that_libcst_refuses_costs_no_other_its_findings(project):
    project.write("a.py", "import torch\n(x): int = torch.ones(1)\nx.backward()\n")
    project.write("b.py", BUG)
    run = project.flake8("-j2", "--select=IPL,E9")
    assert run.err == ""
    assert run.codes == ["IPL001", "IPL102"]


def test_exception_becomes_a_finding(project, monkeypatch, capfd):
    def fail(*arguments, **options):
        raise SyntaxError("leaked")

    monkeypatch.setattr(Engine, "check", fail)
    project.write("main.py", BUG)
    legacy.get_style_guide(select=["IPL", "E9"]).check_files(["main.py"])
    assert capfd.readouterr().out == "main.py:1:1: IPL001 this file could not be analysed: leaked\n"


def test_second_run_is_answered_by_the_cache(project):
    project.write("main.py", IMPORTER)
    project.write("layers.py", SAVING_LAYER)
    first = project.flake8("-j2")
    assert first.found == ["main.py:6:1 IPL102"]
    assert not project.modules_loaded_by(FLAKE8, "-j1") & {"libcst", "inplace_lint.engine"}
    assert project.flake8("-j2") == first


def codes_in_this_process(**options):
    report = legacy.get_style_guide(select=["IPL"], **options).check_files(["main.py"])
    return [line.split()[1] for line in report.get_statistics("IPL")]


def test_cache_follows_the_file_its_imports_and_the_settings(project):
    project.write("main.py", IMPORTER)
    for layer, codes in [(SAVING_LAYER, ["IPL102"]), (HARMLESS_LAYER, [])] * 2:
        project.write("layers.py", layer)
        assert codes_in_this_process() == codes
    project.write("main.py", DDP_BUG)
    assert codes_in_this_process() == ["IPL401"]
    project.configure('torch-version = "2.12"')
    assert codes_in_this_process() == []


def test_cache_leaves_noqa_to_flake8(project):
    project.write("main.py", BUG.replace("+= x", "+= x  # noqa: IPL102"))
    assert project.check().codes == codes_in_this_process() == []
    assert codes_in_this_process(disable_noqa=True) == ["IPL102"]


def test_where_the_cache_lives(project):
    project.write("main.py", BUG)
    project.write("setup.cfg", "[flake8]\nipl-no-cache = true\n")
    assert codes_in_this_process() == ["IPL102"]
    project.write("setup.cfg", "")
    assert project.flake8("-", stdin=BUG).codes == ["IPL102"]
    project.write("setup.cfg", "[flake8]\nipl-cache-dir = build/cache\n")
    assert codes_in_this_process() == ["IPL102"]
    assert {each.name for each in project.root.iterdir()} == {
        ".git",
        "build",
        "main.py",
        "setup.cfg",
    }
    project.write("setup.cfg", "[flake8]\nipl-cache-dir = main.py/cannot-be-made\n")
    assert codes_in_this_process() == ["IPL102"]


def test_message_cannot_be_taken_for_a_location():
    assert one_line("`x['net.py:12:9: a']\n    += 1`\x1b") == "`x['net.py:12:9:a'] += 1`\ufffd"
