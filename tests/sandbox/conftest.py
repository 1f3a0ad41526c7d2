import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from dispatcher.client.sync_client import Client
from dispatcher.embedded.folder import Folder
from dispatcher.presenting import jsonable
from dispatcher.run.sandbox.bubblewrap import working_bubblewrap
from events.errors import BadInput
from events.requests import Configure
from tests.landing.checkout import Checkout


class Machine:
    """A home folder with a checkout in it, which has a private store and the ticket `a`."""

    def __init__(self, folder):
        self.folder, self.home, self.user = folder, folder / "home", []
        files = {"README.md": "A project.\n", ".gitignore": ".env*\n"}
        self.repo = Checkout.create(self.home / "project", files)
        (self.home / ".gitconfig").write_text("[alias]\nst = status\n")
        programs = [sys.executable, *filter(None, map(shutil.which, ("git", "redis-server")))]
        path = [*(os.path.dirname(each) for each in programs), "/usr/bin", "/bin"]
        self.environment = {"HOME": str(self.home), "PATH": ":".join(path), "LANG": "C.UTF-8"}
        self._started = []
        with contextlib.chdir(self.repo.folder):
            Folder.for_init().create()
            self.client = Client()
        self.client.send(Configure("max_attempts", 1))
        self.client.add("Epic", id="e", epic=True)
        self.client.add("Do a", id="a", parent="e")

    def start(self, *words):
        self._started.append(
            subprocess.Popen(
                [*self.user, "warp", *map(str, words)],
                cwd=self.repo.folder,
                env=self.environment,
                text=True,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        )
        return self._started[-1]

    def warp(self, *words, expect=0):
        said = (process := self.start(*words)).communicate(timeout=120)[0]
        assert "Traceback" not in said, said
        assert expect in (None, process.returncode), said + self.logs()
        return said

    def words(self, agent, *options, verify="true", sandbox="on", land=True):
        usual = ["--until-empty", "--sandbox", sandbox, "--verify", verify, "--repairs", "0"]
        return ["run", *usual, *["--land", "night"] * land, *options, "--", "sh", "-ec", agent]

    def run(self, *words, expect=0, **options):
        return self.warp(*self.words(*words, **options), expect=expect)

    def show(self, ticket="a"):
        return jsonable(self.client.show(ticket))

    def logs(self):
        return "".join(it.read_text() for it in self.repo.folder.glob(".git/warp/runs/*/logs/*"))

    def program(self, path, body):
        """An executable script at this path of the home folder."""
        (file := self.home / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"#!/bin/sh\n{body}\n")
        file.chmod(0o755)
        return file

    def put_on_path(self, folder):
        self.environment["PATH"] = f"{folder}:{self.environment['PATH']}"

    def close(self):
        for process in self._started:
            if process.returncode is None:
                process.kill()
                process.communicate()
        self.client.close()
        self.warp("stop", expect=None)


@pytest.fixture
def machine():
    try:
        working_bubblewrap()
    except BadInput as error:
        pytest.skip(error.message)
    # A socket's path has to be short.
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Machine(Path(folder))) as made:
        yield made
