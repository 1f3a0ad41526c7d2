"""Looking for landed work between runs, so that a report does not vouch for what is gone."""

import contextlib
from pathlib import Path

from dispatcher.client.sync_client import Client
from dispatcher.git.branches import LocalBranch, branch_named
from dispatcher.git.finding import Landed, find_work
from dispatcher.git.repository import Repository
from dispatcher.git.seen import Seen
from dispatcher.git.source import start_of
from dispatcher.run.landing.ticket_work import landed_by, sightings
from events.errors import WarpError
from events.limits import BATCH
from events.requests import ReportSightings
from events.values import Millis
from projections.model import Ticket
from projections.queries import landings
from projections.queries.source import Source


def look_again(client: Client, folder: Path, name: str, since: Millis) -> bool:
    """If somebody has moved the branch since a run in this checkout last saw it, tell the queue
    where the work that landed `since` is now. Returns whether there was anything to tell."""
    queue = client.session.link.keys.queue

    def sought(source: Source, _: object) -> tuple[list[Ticket], list[Landed]]:
        missing = (it for it in landings.missing_work(source) if it.landings[-1].branch == name)
        wanted = (*landings.lately_landed(source, name, since), *missing)
        tickets = list({each.id: each for each in wanted}.values())
        return tickets, landed_by(source, queue, tickets)

    with contextlib.suppress(WarpError):  # then the report is as the last run left it
        repository = Repository(folder)
        branch, seen = branch_named(repository, name), Seen(repository, queue, name)
        if not isinstance(branch, LocalBranch) or seen.last() in (None, branch.tip()):
            return False
        tickets, landed = client.read(sought)
        tip = branch.tip() or start_of(repository, branch).commit  # last: a run may be landing
        news = sightings(tickets, find_work(seen, tip, landed), name)
        for at in range(0, len(news), BATCH):
            client.send(ReportSightings(tuple(news[at : at + BATCH])))
        return bool(news)
    return False
