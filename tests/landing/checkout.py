"""A user's git repository, and an outside judge of what has landed in it."""

import os
import subprocess
import tempfile
from pathlib import Path

ISOLATED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_WORK = ("refs/warp/kept", "refs/warp/stacked")


class Checkout:
    def __init__(self, folder):
        self.folder = Path(folder)

    @classmethod
    def create(cls, folder, files, *options):
        made = cls(folder)
        made.folder.mkdir(parents=True, exist_ok=True)
        made.git("init", "--initial-branch=main", *options)
        made.introduce()
        made.commit(files, "Start")
        return made

    def clone(self, folder, *options):
        self.git("clone", *options, ".", folder)
        made = Checkout(folder)
        made.introduce()
        return made

    def introduce(self):
        self.git("config", "user.name", "test")
        self.git("config", "user.email", "test@example.invalid")
        self.git("config", "core.logAllRefUpdates", "true")
        self.git("config", "gc.auto", "0")  # it would outlive a test

    def git(self, *words, check=True):
        command = ["git", "-C", self.folder, *words]
        done = subprocess.run(command, env=os.environ | ISOLATED, capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stderr
        return done.stdout.strip()

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def commit(self, files, subject="By a person"):
        self.write(files)
        self.git("add", "--", *files)
        self.git("commit", "--no-verify", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def hook(self, name, body):
        path = self.folder / self.git("rev-parse", "--git-path", "hooks") / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)

    def files(self, commit="night"):
        return self.git("ls-tree", "-r", "-z", "--name-only", commit).split("\0")[:-1]

    def read(self, name, commit="night"):
        return self.git("show", f"{commit}:{name}")

    def landed(self, branch="night"):
        """The tickets on it, oldest first, by their trailers."""
        trailers = "--format=%(trailers:key=Warp-Ticket,valueonly)"
        return [line for line in self.git("log", "--reverse", trailers, branch).split("\n") if line]

    def kept(self):
        return self.git("for-each-ref", "--format=%(refname)", *_WORK).split()

    def tips(self, branch="night"):
        """Every commit that the branch has pointed to, oldest first."""
        return self.git("rev-list", "--walk-reflogs", f"refs/heads/{branch}").split()[::-1]

    def failing_tips(self, check, branch="night"):
        """Those on which a shell command fails, each in a folder with nothing else."""
        failing = []
        for commit in self.tips(branch):
            with tempfile.TemporaryDirectory() as folder:
                script = f'git -C "$0" archive {commit} | tar x && {check}'
                command = ["sh", "-c", script, self.folder]
                if subprocess.run(command, cwd=folder, capture_output=True).returncode:
                    failing.append(commit)
        return failing

    def overwritten(self, branch="night"):
        """The commits that the branch has pointed to, and no longer has."""
        history = self.git("rev-list", branch).split()
        return [commit for commit in self.tips(branch) if commit not in history]
