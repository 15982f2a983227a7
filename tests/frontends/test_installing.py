"""The package as users get it, away from this checkout and without torch. These need an index."""

import os
import shutil
import sys
import venv
from pathlib import Path

import pytest

from tests.frontends.programs import BUG, CELLS, REPAIRED, notebook
from tests.frontends.workspace import git, succeed

CHECKOUT = Path(__file__).parents[2]
OUTSIDE = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def commit_all(folder):
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    git("init", cwd=folder)
    git("add", ".", cwd=folder)
    git(*identity, "-c", "commit.gpgsign=false", "commit", "-m", "Start", cwd=folder)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree's package, committed."""
    folder = tmp_path_factory.mktemp("repository")
    compiled = shutil.ignore_patterns("__pycache__")
    shutil.copytree(CHECKOUT / "inplace_lint", folder / "inplace_lint", ignore=compiled)
    for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(CHECKOUT / name, folder)
    commit_all(folder)
    return folder


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_without_torch(project, repository, tmp_path, origin):
    requirement = f"git+{repository.as_uri()}"
    if origin == "wheel":
        succeed(sys.executable, "-m", "build", "--outdir", tmp_path / "dist", repository)
        (requirement,) = (tmp_path / "dist").glob("*.whl")
    venv.create(tmp_path / "venv", symlinks=True)
    scripts = tmp_path / "venv" / "bin"
    pip = (sys.executable, "-m", "pip", "--python", scripts / "python")
    succeed(*pip, "install", "--no-compile", requirement)
    project.write("main.py", BUG)

    assert (
        "No module named 'torch'" in project.execute(scripts / "python", "-c", "import torch").err
    )

    def command(*arguments, **options):
        return project.execute(scripts / "inplace-lint", *arguments, env=OUTSIDE, **options)

    ours = command("check", "--output-format=concise")
    theirs = project.execute(scripts / "flake8", "--select=IPL", env=OUTSIDE)
    assert ours.found == theirs.found == ["main.py:7:1 IPL102"]
    assert command("rule", "IPL102").out.startswith("## IPL102")
    assert "torch" in command("run", "main.py").err
    assert command("check", "--fix").status == 0
    assert project.read("main.py") == REPAIRED
    server = command("server")
    assert server.status == 2
    assert "`lsp` extra" in server.err


def test_pre_commit_hooks(project, repository, tmp_path):
    revision = git("rev-parse", "HEAD", cwd=repository)
    hooks = "[{id: inplace-lint}, {id: inplace-lint-fix}]"
    project.write(
        ".pre-commit-config.yaml",
        f"repos: [{{repo: '{repository.as_uri()}', rev: '{revision}', hooks: {hooks}}}]",
    )
    project.configure('exclude = ["vendor/"]')
    project.write("main.py", BUG)
    project.write("vendor/net.py", BUG)
    project.write("cells.ipynb", notebook(*CELLS))
    commit_all(project.root)

    def hook(name):
        env = {**OUTSIDE, "PRE_COMMIT_HOME": str(tmp_path / "pre-commit")}
        return project.python("-m", "pre_commit", "run", name, "--all-files", env=env)

    checked = hook("inplace-lint")
    assert checked.status == 1
    assert "2 findings in 2 files" in checked.out
    assert "files were modified by this hook" not in checked.out
    assert "files were modified by this hook" in hook("inplace-lint-fix").out
    assert (project.read("main.py"), project.read("vendor/net.py")) == (REPAIRED, BUG)
    assert hook("inplace-lint").status == 0
