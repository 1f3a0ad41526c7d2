"""An attempt's log, for the page."""

from pathlib import Path

from click import unstyle
from msgspec import Struct

from dispatcher.run.process.log import read_log
from dispatcher.web.query import Query
from dispatcher.web.snapshot import Snapshot
from events.errors import Refused
from projections.queries.tickets import known_ticket
from projections.queries.work import work_on

_END_BYTES = 64 * 1024


class LogText(Struct, frozen=True):
    """`left_out` counts the bytes before `text`."""

    claim: int
    text: str
    left_out: int


def log_text(snapshot: Snapshot, query: Query, folder: Path, whole: bool = False) -> LogText:
    """The end is read afresh each time: a log at its cap is rewritten in place."""
    ticket = known_ticket(snapshot.source.tickets, query.get("ticket", ""))
    claim = query.number("claim")
    work = next((each for each in work_on(snapshot.source, ticket) if each.claim == claim), None)
    if work is None or not work.report.log_file:
        raise Refused("no_log", f"That attempt on {ticket.id} recorded no log.")
    try:
        # The path is an agent's word, so only its last part counts, and no link is followed.
        path = folder / Path(work.report.log_file).name
        if path.is_symlink() or not path.is_file():
            raise FileNotFoundError
        start = 0 if whole else max(0, path.stat().st_size - _END_BYTES)
    except (OSError, ValueError):
        message = "Its log is not among this queue's logs on this machine."
        raise Refused("no_log", message, f"It was recorded as {work.report.log_file}.") from None
    text = unstyle(read_log(path, start)[0].decode(errors="replace"))
    return LogText(work.claim, text.split("\n", 1)[-1] if start else text, start)
