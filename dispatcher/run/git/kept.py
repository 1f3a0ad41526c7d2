"""The refs that keep work which has not landed. Each names one commit on top of its base."""

import re
from collections.abc import Iterable

from msgspec import Struct

from dispatcher.run.git.program import Git
from dispatcher.run.git.trailers import TICKET, UNFINISHED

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
    trailers = (f"%(trailers:key={name},valueonly,separator=%x20)" for name in (TICKET, UNFINISHED))
    # `log` reads the trailers, since for-each-ref before git 2.31 cannot pick one out.
    listed = git("for-each-ref", "--format=%(objectname) %(refname)", f"{stem}*").splitlines()
    if not listed:
        return []
    refs = [line.split(" ") for line in listed]
    fields = "%x00".join(("%H", "%ct", *trailers))
    words = ("rev-list", "--no-walk", "--stdin", f"--format={fields}")
    lines = git(*words, stdin="".join(f"{commit}\n" for commit, _ in refs)).split("\n")
    about = {commit: rest for commit, *rest in (line.split("\0") for line in lines)}
    found = [
        Kept(
            ticket=about[commit][1] or about[commit][2],
            ref=ref,
            commit=commit,
            kept_at=int(about[commit][0]) * 1000,
            finished=bool(about[commit][1]),
        )
        for commit, ref in refs
    ]
    return sorted(found, key=lambda kept: kept.kept_at)


def keep(git: Git, ref: str, commit: str) -> None:
    git("update-ref", ref, commit)


def discard(git: Git, refs: Iterable[str]) -> None:
    if orders := "".join(f"delete {ref}\n" for ref in refs):
        git("update-ref", "--stdin", stdin=orders)
