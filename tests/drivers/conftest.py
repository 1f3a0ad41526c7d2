import pytest

from dispatcher.run.agents.transcript import Transcript
from dispatcher.secrets import Secrets

NOW = 1_000


@pytest.fixture
def log():
    return []


@pytest.fixture
def transcript(log):
    return Transcript(log.append, lambda: NOW, Secrets(["dummy-0123456789"]))


@pytest.fixture
def fake(tmp_path, monkeypatch):
    """PATH holds only the programs that this makes, so no real one is ever started."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    monkeypatch.delenv("CODEX_API_KEY", raising=False)

    def make(name, body):
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)

    return make
