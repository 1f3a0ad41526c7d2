"""A repository in which a test plays both the runner and the agent."""

import itertools
import subprocess

from dispatcher.git import kept
from dispatcher.git.pool import Occupant, Pool
from dispatcher.git.repository import Repository
from dispatcher.git.work import Work
from events.values import Caller
from tests.landing.checkout import Checkout


def change(folder, files):
    """A shell command, or the bytes of each file, with None for one to delete."""
    if isinstance(files, str):
        subprocess.run(["sh", "-ec", files], cwd=folder, check=True)
        return
    for name, data in files.items():
        if data is None:
            (folder / name).unlink()
        else:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)


def edit(work, files):
    change(work.worktree.folder, files)


def finish(work):
    staged = work.stage(take_aside=True)
    assert (staged.conflicts, staged.is_empty) == ([], False)
    work.commit_without_hooks(work.message("The ticket", "# Its note"))


def commit_with_hooks(work):
    message = work.message("The ticket", "").encode()
    return subprocess.run(work.commit_command(), cwd=work.worktree.folder, input=message).returncode


class Project(Checkout):
    def __init__(self, folder):
        super().__init__(Checkout.create(folder, {"plan.md": "- [ ] One\n"}).folder)
        self._slots, self._claims = [], itertools.count()

    def advance(self, files):
        """Commit on the branch, and return its tip."""
        change(self.folder, files)
        self.git("add", "--all")
        self.git("commit", "--no-verify", "--no-gpg-sign", "--message=By a person")
        return self.git("rev-parse", "HEAD")

    def start(self):
        """An attempt, on the tip."""
        repository = Repository(self.folder)
        self._slots.append(slot := Pool(repository).take())
        slot.worktree.reset(repository.head(), repository.refs())
        claim = str(next(self._claims))
        occupant = Occupant(
            workspace="",
            caller=Caller("agent"),
            ticket="1",
            claim=claim,
            key="0123456789abcdef",
            ref=kept.stem_for("1", "0123456789abcdef") + claim,
            backlog=["plan.md", "tasks"],
        )
        work = Work(slot, occupant)
        work.begin(repository.head())
        return work

    def race(self, base, theirs, ours):
        """Finished work, and a tip that was made from the same commit."""
        self.advance(base)
        work = self.start()
        edit(work, theirs)
        finish(work)
        return work, self.advance(ours)

    def kill(self):
        while self._slots:
            self._slots.pop().close()

    def rescue(self):
        abandoned = Pool(Repository(self.folder)).abandoned()
        return [Work(slot, occupant).rescue() for slot, occupant in abandoned]

    def kept_work(self):
        return kept.list_kept(Repository(self.folder).git)

    def blob(self, commit, name):
        return Repository(self.folder).git.blob(f"{commit}:{name}")
