"""The refs that keep work which has not landed. Each names one commit on top of its base."""

import re
from collections.abc import Iterable

from msgspec import Struct

from dispatcher.git.program import Git
from dispatcher.git.trailers import TICKET, UNFINISHED

PREFIX = "refs/warp/kept/"


class Kept(Struct, frozen=True, kw_only=True):
    """`finished` work was committed, and was waiting for its checks or for the branch."""

    ticket: str
    ref: str
    commit: str
    kept_at: int
    finished: bool


def stem_for(ticket: str, key: str) -> str:
    """How the refs of one ticket begin. Any id makes a valid name, and the key keeps it apart."""
    readable = re.sub(r"[^A-Za-z0-9_]+", "-", ticket).strip("-")[:40] or "ticket"
    return f"{PREFIX}{readable}.{key[:8]}."


def list_kept(git: Git, stem: str = PREFIX) -> list[Kept]:
    """Oldest first."""
    wanted = "--format=%(refname) %(objectname) %(committerdate:unix)%0a%(contents)%00"
    entries = git("for-each-ref", "--sort=committerdate", wanted, f"{stem}*").split("\0")[:-1]
    return [_read(entry) for entry in entries]


def _read(entry: str) -> Kept:
    ref, commit, seconds = entry.split(maxsplit=3)[:3]
    trailer = re.search(f"^({TICKET}|{UNFINISHED}): (.*)$", entry, re.MULTILINE)
    name, ticket = trailer.groups() if trailer else ("", "")
    return Kept(
        ticket=ticket, ref=ref, commit=commit, kept_at=int(seconds) * 1000, finished=name == TICKET
    )


def stacked_ref(ref: str) -> str:
    """The ref that holds the same work on top of others', for as long as it is being checked."""
    return ref.replace(PREFIX, "refs/warp/stacked/")


def discard(git: Git, refs: Iterable[str]) -> None:
    if orders := "".join(f"delete {ref}\n" for ref in refs):
        git("update-ref", "--stdin", stdin=orders)
