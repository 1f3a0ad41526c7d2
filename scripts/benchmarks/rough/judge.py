"""What is on the branch in the morning. It looks at a fresh clone, and asks warp nothing."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from rough import project
from rough.history import History, git


@dataclass
class Morning:
    landed: set[str] = field(default_factory=set)
    hiding: list[str] = field(default_factory=list)
    failing: list[str] = field(default_factory=list)


def judge(repository: Path, clone: Path, history: History, packages: Path) -> Morning:
    """A commit hides a fault if its own check passes, but it breaks one of the authors' tests."""
    git(repository, "clone", "--branch", "night", ".", clone)
    morning, broken = Morning(), set()
    for commit in git(clone, "rev-list", "--reverse", "origin/main..night").split():
        git(clone, "checkout", "--force", commit)
        git(clone, "clean", "-xdf")
        checked = project.check(clone, packages)
        is_failing = checked.returncode != 0
        history.write(clone, [project.TESTS], project.tickets_done(clone))
        for path in project.ADDED.keys() - {project.CHANGELOG}:
            (clone / path).write_text(project.ADDED[path])
        if git(clone, "status", "--porcelain"):
            checked = project.check(clone, packages)
        before, broken = broken, set(re.findall(r"^(?:FAIL|ERROR): (\w+)", checked.stderr, re.M))
        if is_failing:
            morning.failing.append(commit)
        elif broken - before:
            morning.hiding.append(commit)
    git(clone, "checkout", "--force", "night")
    for fault in project.FAULTS:  # a ticket has landed even if a fault has altered its lines
        fault.set(clone, False)
    done = project.tickets_done(clone)
    morning.landed = {ticket for ticket in done if _is_there(ticket, done, history, clone)}
    return morning


def _is_there(ticket: str, done: set[str], history: History, clone: Path) -> bool:
    """Whether the files have each line that it wrote, and that no later ticket removed."""
    for path in history.tickets[ticket].paths:
        lines = (it for it in history.files[path] if it.added_by == ticket and it.is_there(done))
        text = (clone / path).read_text() if (clone / path).exists() else ""
        if any(line.text not in text for line in lines):
            return False
    return True
