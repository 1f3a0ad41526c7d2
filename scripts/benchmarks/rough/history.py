"""A project's commits as tickets that can be done in more than one order.

Every line that a file ever had is kept, with the tickets that added and removed it. That gives the
file as its authors wrote it for any set of finished tickets.
"""

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

BASE = "base"
_HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


def git(folder: Path, *words: object) -> str:
    command = ["git", "-C", str(folder), *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@dataclass
class Line:
    text: str
    added_by: str
    removed_by: str | None = None

    def is_there(self, done: set[str]) -> bool:
        return self.added_by in {BASE, *done} and self.removed_by not in done


@dataclass
class Ticket:
    """`after` has the tickets whose lines it changes, or writes between."""

    id: str
    title: str
    paths: list[str]
    after: set[str] = field(default_factory=set)
    changed_tests: str = ""


@dataclass
class History:
    tickets: dict[str, Ticket] = field(default_factory=dict)
    files: dict[str, list[Line]] = field(default_factory=dict)

    def text(self, path: str, done: set[str]) -> str | None:
        """None if there is no such file."""
        lines = [line.text for line in self.files[path] if line.is_there(done)]
        return "".join(lines) if lines else None

    def write(self, folder: Path, paths: list[str], done: set[str]) -> None:
        for path in paths:
            if (text := self.text(path, done)) is None:
                (folder / path).unlink(missing_ok=True)
            else:
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_text(text)

    def needs(self, ticket: str) -> set[str]:
        """All that it waits for, directly or not."""
        after = self.tickets[ticket].after
        return after.union(*map(self.needs, after))


def read(clone: Path, first: str, last: str) -> History:
    """The commits of the main line that come after `first`."""
    history = History()

    def lines(commit: str, path: str, by: str) -> list[Line]:
        """An empty line comes first, and stands for the file itself."""
        if not git(clone, "ls-tree", commit, path):
            return []
        text = git(clone, "show", f"{commit}:{path}")
        return [Line(each, by) for each in ["", *text.splitlines(keepends=True)]]

    log = git(clone, "log", "--first-parent", "--reverse", "--format=%H %s", f"{first}..{last}")
    for commit, subject in (entry.split(" ", 1) for entry in log.splitlines()):
        diff = ("diff", "--no-renames", f"{commit}^", commit)
        paths = git(clone, *diff, "--name-only").splitlines()
        ticket = history.tickets[commit[:7]] = Ticket(commit[:7], subject, paths)
        for path in paths:
            if path not in history.files:
                history.files[path] = lines(first, path, BASE)
            hunks = _HUNK.findall(git(clone, *diff, "--unified=0", "--", path))
            _weave(history.files[path], hunks, lines(commit, path, ticket.id), ticket)
        ticket.after -= {BASE, ticket.id}
    return history


def _weave(file: list[Line], hunks: list[tuple[str, ...]], new: list[Line], ticket: Ticket) -> None:
    old = [line for line in file if line.removed_by is None]
    if not old or not new:
        _remove(old, ticket)
        file += new
        return
    ticket.after.add(old[0].added_by)
    for hunk in hunks:
        start, removed, new_start, added = (int(each or 1) for each in hunk)
        _remove(old[start : start + removed], ticket)
        end = start + max(removed, 1)
        if end < len(old) and old[end - 1].added_by == old[end].added_by:
            ticket.after.add(old[end].added_by)
        place = 1 + next(n for n, line in enumerate(file) if line is old[end - 1])
        file[place:place] = new[new_start : new_start + added]


def _remove(lines: list[Line], ticket: Ticket) -> None:
    for line in lines:
        line.removed_by = ticket.id
        ticket.after.add(line.added_by)
