import pytest

from tests.git.branch.nights import Nights, text
from tests.landing.checkout import ISOLATED


@pytest.fixture
def nights(tmp_path, monkeypatch):
    for name, value in (ISOLATED | {"GIT_EDITOR": "true"}).items():
        monkeypatch.setenv(name, value)
    return Nights.create(tmp_path / "repo", {"base": text("base", 20)}, "--template=").begin()
