"""An attempt's log, for the page."""

import re
from pathlib import Path

from msgspec import Struct

from dispatcher.presenting import inline
from dispatcher.run.process.log import read_log
from dispatcher.web.query import Query
from dispatcher.web.snapshot import Snapshot
from events.errors import Refused
from projections.queries.tickets import known_ticket
from projections.queries.work import work_on

_END_BYTES = 64 * 1024
# A terminal's own orders: colours and cursor moves, titles and links, and the short ones.
_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])")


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
    text = readable(read_log(path, start)[0].decode(errors="replace"))
    whole_lines = text.partition("\n")[2]
    return LogText(work.claim, whole_lines if start and whole_lines.strip() else text, start)


def readable(output: str) -> str:
    """A program's output without its control codes. A line that was written over is a new line."""
    lines = re.split("\r*\n|\r", _ESCAPES.sub("", output))
    return "\n".join("\t".join(map(inline, line.split("\t"))) for line in lines)
