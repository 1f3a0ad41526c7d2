import contextlib

import pytest

from tests.landing.checkout import ISOLATED, Checkout
from tests.landing.night import Night


@pytest.fixture
def repo(tmp_path):
    files = {"shared.txt": "first\n", "plan.md": "# Plan\n", ".gitignore": "cache/\n.env\n"}
    return Checkout.create(tmp_path / "repo", files)


@pytest.fixture
def night(real_queue, repo, tmp_path, monkeypatch):
    places = {"XDG_STATE_HOME": tmp_path / "state", "HERE": tmp_path, "REPO": repo.folder}
    ceiling = {"GIT_CEILING_DIRECTORIES": tmp_path.parent}
    for name, value in (real_queue.shell.env | ISOLATED | places | ceiling).items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.chdir(repo.folder)
    real_queue.set(max_attempts=1)
    with contextlib.closing(Night(real_queue, tmp_path)) as made:
        yield made
