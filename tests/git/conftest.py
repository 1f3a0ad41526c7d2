import pytest

from tests.git.project import Project
from tests.landing.checkout import ISOLATED


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name, value in (ISOLATED | {"XDG_STATE_HOME": str(tmp_path / "state")}).items():
        monkeypatch.setenv(name, value)
    made = Project(tmp_path / "repo")
    yield made
    made.kill()
