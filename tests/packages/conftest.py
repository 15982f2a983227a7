import pytest

from tests.frontends.conftest import project  # noqa: F401
from tests.packages.environments import VARIABLES


@pytest.fixture(autouse=True)
def no_active_environment(monkeypatch):
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
