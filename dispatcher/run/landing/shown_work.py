"""Whether the work that a person approves is the work that they were shown."""

from pathlib import Path

from dispatcher.files import JsonFile, file_name
from dispatcher.git.kept import list_kept
from dispatcher.git.repository import Repository
from dispatcher.git.trees import digest_of
from dispatcher.presenting import command_line
from dispatcher.run.landing.ticket_work import TicketWork
from events.errors import Refused


def note_shown(repository: Repository, work: TicketWork, commit: str) -> None:
    if work.held_back:
        _note(repository, work).write(digest_of(repository.git, commit))


def check_unchanged(repository: Repository, work: TicketWork, digest: str) -> None:
    """`digest` is that of the diff which the guard stopped."""
    again = (
        f"Nothing was approved. `{command_line('reopen', work.id)}` has it judged or done again."
    )
    kept = [each for each in list_kept(repository.git, work.stem) if each.ref == work.held_back]
    if not kept:
        raise Refused("no_work", f"The work of {work.id} is not kept in this repository.", again)
    if not kept[0].finished or digest_of(repository.git, kept[0].commit) != digest:
        message = f"The work at {work.held_back} has changed since the guard stopped it."
        raise Refused("changed", message, again)
    if _note(repository, work).read() not in (None, digest):
        message = f"The work of {work.id} has changed since you read it."
        hint = f"Nothing was approved. Read it again with `{command_line('diff', work.id)}`."
        raise Refused("changed", message, hint)


def _note(repository: Repository, work: TicketWork) -> JsonFile[str]:
    name = f"warp-shown/{file_name(Path(work.stem).name)}.json"
    return JsonFile(repository.top / repository.git("rev-parse", "--git-path", name), str)
