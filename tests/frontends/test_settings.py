"""`[tool.inplace-lint]`, and which files a run finds."""

import os
import sys
from pathlib import Path

import pytest

from inplace_lint.project.settings import Configuration, Overrides
from inplace_lint.rules.catalogue import RULES
from tests.frontends.programs import BUG, DDP_BUG, SAFE_WRITE
from tests.frontends.workspace import git


def test_selection(project):
    project.write("a.py", DDP_BUG)
    project.write("b.py", SAFE_WRITE)
    project.configure('extend-select = ["IPL902"]\nignore = ["IPL401"]')
    assert project.check().codes == ["IPL902"]
    assert project.check("--select=IPL").codes == []
    assert project.check("--select=IPL401").codes == ["IPL401"]
    assert project.check("--ignore=IPL902").codes == []
    assert project.check("--extend-select=IPL904").codes == ["IPL904", "IPL902"]


def test_nearest_table_applies_to_each_file(project):
    for folder in ("new", "old", "new/plain"):
        project.write(f"{folder}/main.py", DDP_BUG)
    project.configure('torch-version = "2.12"')
    project.configure('torch-version = "2.5"', folder="old")
    project.write("new/plain/pyproject.toml", "{{ a template }}")
    assert project.check().files == ["old/main.py"]
    assert project.check("--torch-version=2.13").files == []


def test_per_file_ignores(project):
    project.write("main.py", BUG)
    project.write("tests/deep/test_main.py", BUG)
    project.configure('per-file-ignores = { "tests/" = ["IPL1"] }')
    assert project.check().files == ["main.py"]


def test_settings_saved_on_windows(project):
    project.write("main.py", BUG)
    project.write("pyproject.toml", '\ufeff[tool.inplace-lint]\r\nignore = ["IPL102"]\r\n')
    assert project.check().status == 0


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[tool.inplace-lint]\nselct = ["IPL"]', "unknown setting 'selct'"),
        ('[tool.inplace-lint]\nselect = "IPL"', "select: expected a list"),
        ('[tool.inplace-lint]\nignore = ["IPL777"]', "unknown rule code 'IPL777'"),
        ("[tool.inplace-lint]\ntorch-version = 2.10", "in quotes"),
        ('[tool.inplace-lint]\nexclude = ["!"]', "not a valid pattern"),
        ("[tool.inplace-lint]\nper-file-ignores = []", "expected a table"),
        ("[tool.inplace-lint]\nselect = IPL", "line 2"),
        ('[tool.inplace-lint]\nconditional = "no"', "expected true or false"),
        ("[tool.inplace-lint]\npython = 3.11", "python: expected text in quotes"),
        ("[tool.inplace_lint]", "write [tool.inplace-lint]"),
    ],
)
def test_wrong_settings(project, text, complaint):
    project.write("main.py", BUG)
    project.write("pyproject.toml", text)
    run = project.check()
    assert run.status == 2
    assert "pyproject.toml" in run.err
    assert complaint in run.err


def test_exclude_yields_to_a_named_path_unless_forced(project):
    project.write("main.py", BUG)
    project.write("vendor/lib/net.py", BUG)
    project.configure('exclude = ["./vendor"]')
    assert project.check().files == ["main.py"]
    for named in ("vendor", "vendor/lib", "vendor/lib/net.py"):
        assert project.check(named).files == ["vendor/lib/net.py"]
        assert project.check(named, "--force-exclude").files == []


def test_exclude_option_adds_to_the_setting(project, monkeypatch):
    for name in ("a.py", "old/b.py", "src/old/c.py", "src/d_pb2.py", "vendor/e.py"):
        project.write(name, "def f(:")
    project.configure('exclude = ["vendor"]')
    assert project.check("--exclude=old,*_pb2.py").files == ["a.py"]
    assert project.check("--exclude", "./old", "--exclude", "src/*.py").files == [
        "a.py",
        "src/old/c.py",
    ]
    assert project.check(f"--exclude={project.root}/src/").files == ["a.py", "old/b.py"]
    assert project.check("--exclude=a.py", "a.py").files == ["a.py"]
    assert project.check("--exclude=a.py", "a.py", "--force-exclude").files == []
    assert "--exclude: '!' is not a valid pattern" in project.check("--exclude=!").err
    monkeypatch.chdir("vendor")
    assert project.check("../src", "--exclude=old,../src/d_pb2.py").files == []


def test_tracked_file_is_checked_though_ignored(project):
    tracked = ["data/deep/é b.py", "data/kept.py", "gen_a.py"]
    for name in (*tracked, "data/deep/loose.py", "data/wanted.py", "gen_b.py"):
        project.write(name, "def f(:")
    project.write(".gitignore", "data/\ngen_*.py\n!wanted.py\n")
    git("init", cwd=project.root)
    git("add", "--force", *tracked, cwd=project.root)
    git("config", "core.fsmonitor", "touch ran", cwd=project.root)
    assert project.check().files == tracked
    assert not (project.root / "ran").exists()
    assert project.check("--exclude=data").files == ["gen_a.py"]


def test_environment_comes_from_the_option_or_the_setting(project):
    def options_for(**overrides):
        configuration = Configuration(RULES, Overrides(**overrides))
        options = configuration.job_for(project.root / "app/src/main.py").options
        return options.python, options.site_packages

    environment = project.write("app/env/pyvenv.cfg", "").parent
    (environment / "lib/python3.11/site-packages").mkdir(parents=True)
    assert options_for() == (None, True)
    project.configure('python = "env"\nsite-packages = false', folder="app")
    assert options_for() == (environment, False)
    assert options_for(python=Path(sys.prefix), site_packages=True) == (Path(sys.prefix), True)


def test_missing_environment_matters_only_where_it_would_be_read(project):
    project.write("main.py", BUG)
    project.configure('python = ".venv"')
    assert ".venv is not a Python environment" in project.check().err
    assert project.check("--no-site-packages").codes == ["IPL102"]
    assert project.check("--python", sys.executable).codes == ["IPL102"]


def test_gitignore(project):
    for name in ("a.py", "out/b.py", "src/gen_c.py", "src/gen_kept.py", "src/local.py", "src/d.py"):
        project.write(name, BUG)
    project.write(".gitignore", "\ufeffout/\r\n!\r\n[z-a]\r\ngen_*.py\r\n")
    project.write("src/.gitignore", "!gen_kept.py\n")
    project.write(".git/info/exclude", "local.py\n")
    assert project.check().files == ["a.py", "src/d.py", "src/gen_kept.py"]
    assert project.check("src").files == ["src/d.py", "src/gen_kept.py"]
    assert project.check("out", "src/gen_c.py").files == ["out/b.py", "src/gen_c.py"]


def test_environments_are_skipped_whatever_their_name(project):
    for name in ("a/lib/x.py", "b/lib/x.py", ".ipynb_checkpoints/x.py", "._x.py", "env/x.py"):
        project.write(name, BUG)
    project.write("a/pyvenv.cfg", "")
    project.write("b/conda-meta/history", "")
    assert project.check().files == ["env/x.py"]
    assert project.check("a/lib").files == ["a/lib/x.py"]


def test_link_loops_and_pipes_do_not_hang(project):
    project.write("src/main.py", BUG)
    (project.root / "src/again").symlink_to(project.root)
    (project.root / "loop.py").symlink_to("loop.py")
    os.mkfifo(project.root / "pipe.py")
    run = project.check()
    assert run.found == ["loop.py:1:1 IPL001", "src/main.py:7:1 IPL102"]
    assert "symbolic links" in run.out


@pytest.mark.skipif(os.geteuid() == 0, reason="root can read anything")
def test_unreadable_file_and_folder(project):
    project.write("a.py", BUG).chmod(0)
    project.write("b.py", BUG)
    folder = project.write("closed/c.py", BUG).parent
    folder.chmod(0)
    run = project.check()
    folder.chmod(0o700)
    assert run.found == ["a.py:1:1 IPL001", "b.py:7:1 IPL102", "closed:1:1 IPL001"]
    assert run.out.count("Permission denied") == 2
