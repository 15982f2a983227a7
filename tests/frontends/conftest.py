import pytest

from tests.frontends.workspace import Workspace


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty repository as the working directory."""
    root = tmp_path.resolve() / "project"
    (root / ".git").mkdir(parents=True)
    monkeypatch.chdir(root)
    for name in ("NO_COLOR", "FORCE_COLOR"):
        monkeypatch.delenv(name, raising=False)
    return Workspace(root)
