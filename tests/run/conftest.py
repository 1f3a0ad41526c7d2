import contextlib

import pytest

from tests.run.night import Night
from tests.run.project import Project


@pytest.fixture
def project(real_queue, tmp_path):
    with contextlib.closing(Project(real_queue, tmp_path)) as made:
        yield made


@pytest.fixture
def night(project, monkeypatch):
    """Starts a `Night` in the project."""
    monkeypatch.chdir(project.folder)
    for name in ("XDG_STATE_HOME", "PATH"):
        monkeypatch.setenv(name, project.shell.env[name])
    with contextlib.ExitStack() as nights:
        yield lambda body, **options: nights.enter_context(
            contextlib.closing(Night(project, body, **options))
        )
