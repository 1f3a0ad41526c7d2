import contextlib
import shutil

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


@pytest.fixture
def after_fast_forward(night, tmp_path_factory, monkeypatch):
    """Have a script run as soon as a checked-out branch has moved, when git runs no hook."""

    def arrange(script):
        git, real = tmp_path_factory.mktemp("programs") / "git", shutil.which("git")
        merging = f'{real} "$@" && {{ {script}; }}'
        others = f'exec {real} "$@"'
        git.write_text(f'#!/bin/sh\ncase "$*" in *--ff-only*) {merging};; *) {others};; esac\n')
        git.chmod(0o755)
        monkeypatch.setenv("PATH", str(git.parent), prepend=":")
        night.shell.env["PATH"] = f"{git.parent}:{night.shell.env['PATH']}"

    return arrange
