"""Commit messages, and the trailers by which a ticket's commit is found again.

`Warp-Ticket` is for people. `Warp-Key` tells the ticket from one of the same id in another queue,
and from itself before it was reopened. `Warp-Reverts` has the key of the work that a commit undoes.
`Warp-Restart` marks the merge that starts a remote branch again from its source.
"""

import re

from dispatcher.git.program import Git

TICKET, KEY, UNFINISHED = "Warp-Ticket", "Warp-Key", "Warp-Unfinished"
REVERTS, RESTART = "Warp-Reverts", "Warp-Restart"

_LONGEST_SUBJECT = 200
_LOG = ("log", "--no-show-signature", "--no-notes", "--no-color")
# A line of three dashes ends the message for some of git's tools.
_MISLEADING = re.compile(
    r"^(?=[ \t*]*warp-(ticket|key|unfinished|reverts|restart)\s*:|---)",
    re.IGNORECASE | re.MULTILINE,
)


def subject_for(title: str) -> str:
    return " ".join(title.split())[:_LONGEST_SUBJECT]


def message(subject: str, body: str, trailers: dict[str, str]) -> str:
    """Nothing in the subject or the body can pass for one of warp's trailers."""
    text = f"{subject_for(subject)}\n\n{body.strip()}".strip()
    lines = "".join(f"{name}: {value}\n" for name, value in trailers.items())
    return _MISLEADING.sub("> ", text.replace("\0", "")) + f"\n\n{lines}"


def revert_message(title: str, note: str, commit: str, key: str) -> str:
    """`commit` is the ticket's own. A squash that holds it would name the other tickets too."""
    quoted = "\n".join(f"> {line}" for line in note.splitlines())  # so that it names no commit
    body = f"This reverts commit {commit}.\n\n{quoted}"
    return message(f'Revert "{title}"', body, {REVERTS: key})


def values(message: str, name: str) -> list[str]:
    """A trailer's values, also where a squash has indented them, which git itself passes over."""
    if name not in message:
        return []
    return re.findall(rf"^[ \t*]*{name}: *(\S.*?)[ \t\r]*$", message, re.MULTILINE)


def without_ours(message: str) -> str:
    return re.sub(f"^({TICKET}|{KEY}): .*\n?", "", message, flags=re.MULTILINE)


def log(git: Git, format: str, *words: str) -> list[str]:
    """One entry for each commit, whatever the user's settings add to a log."""
    return git.fields(*_LOG, "-z", f"--format={format}", *words, "--")


def find_keys(git: Git, *revisions: str, key: str = "[0-9a-f]+") -> dict[str, str]:
    """The commit of each key in a range of history."""
    pattern = f"^{KEY}: ({key})$"
    entries = log(git, "%H%n%B", "--extended-regexp", f"--grep={pattern}", *revisions)
    return {
        found: entry.partition("\n")[0]
        for entry in entries
        for found in re.findall(pattern, entry, re.MULTILINE)
    }
