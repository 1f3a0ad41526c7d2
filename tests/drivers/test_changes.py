import asyncio
import contextlib
import os
import subprocess

import pytest

from dispatcher.run.agents.changes import View, changed_since, files_among, view_of
from dispatcher.run.process.command import Command
from dispatcher.run.process.launcher import Launcher
from dispatcher.run.process.log import Log
from dispatcher.secrets import Secrets


@pytest.fixture
def place(tmp_path):
    log = Log(tmp_path / "log", Secrets())
    with contextlib.closing(Launcher()) as launcher:
        yield lambda folder: (launcher, Command(directory=folder, environment=os.environ, log=log))


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)


def test_another_checkout_is_told_what_has_landed_since(tmp_path, place):
    first, second = tmp_path / "first", tmp_path / "second"
    git(tmp_path, "init", "first")
    for name in ("kept", "edited", "removed"):
        (first / name).write_text(name)
    git(first, "add", ".")
    git(first, "commit", "-m", "Begin")
    view = asyncio.run(view_of(*place(first), 0))
    git(tmp_path, "clone", "first", "second")
    (second / "edited").write_text("new")
    (second / "removed").unlink()
    git(second, "commit", "-am", "Change")
    (second / "néw file").touch()

    assert asyncio.run(changed_since(view, *place(second), ["kept"])) == [
        "edited",
        "néw file",
        "removed",
    ]


def test_outside_git_the_files_that_were_read_are_checked_by_time(tmp_path, place):
    (tmp_path / "read").touch()
    written = (tmp_path / "read").stat().st_ctime

    def changed(at):
        return asyncio.run(
            changed_since(View(str(tmp_path), "", at), *place(tmp_path), ["read", "gone"])
        )

    assert changed(written + 1) == ["gone"]
    assert changed(written - 1) == ["gone", "read"]


def test_only_words_that_name_a_file_of_the_project_count_as_read(tmp_path):
    (tmp_path / "a").write_text("123")
    words = ["cat", "./a", str(tmp_path / "a"), __file__, ".", "x" * 5000, "\0"]

    assert files_among(words, tmp_path) == {"a"}
