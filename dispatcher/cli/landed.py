"""`warp diff` and `warp reject`: reading what a ticket landed, and sending it back."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dispatcher.cli.options import command, identity_options, open_client, queue_options
from dispatcher.cli.output import answer, say, warn
from dispatcher.presenting import counted

if TYPE_CHECKING:
    from projections.model import Ticket


@command("diff", "warp diff parser.2")
@click.argument("ticket", metavar="ID")
@queue_options
def diff(ticket: str, url: str | None, queue: str | None, as_json: bool) -> None:
    """Show what a ticket landed, or the work that it has kept."""
    from dispatcher.client.transport.link import queue_keys
    from dispatcher.git.repository import Repository
    from dispatcher.run.landing.shown_work import note_shown
    from dispatcher.run.landing.ticket_work import ticket_diff, work_of

    with open_client(url, queue) as client:
        work = client.read(lambda source, _: work_of(source, queue_keys(queue).queue, ticket))
    repository = Repository(Path.cwd())
    found = ticket_diff(repository.git, work)
    note_shown(repository, work, found.commit)
    if as_json:
        return answer(found, as_json, list)
    size = f"{counted(found.size.files, 'file')}, +{found.size.added} -{found.size.removed}"
    say(f"{ticket} {found.kind} {found.commit[:8]}: {size}")
    return click.echo(found.diff, nl=False)  # `say` would spell out its tabs


@command(
    "reject",
    'warp reject parser.2 --note "Use the lexer that we have"\nwarp reject parser.2 --close',
)
@click.argument("tickets", metavar="ID...", nargs=-1, required=True)
@click.option("--note", default="", metavar="TEXT", help="What was wrong, for the next agent.")
@click.option("--close", is_flag=True, help="Close the ticket, so that it is not done again.")
@click.option("--with-dependants", is_flag=True, help="Also the landed tickets that wait for it.")
@identity_options
@queue_options
def reject(
    tickets: tuple[str, ...], url: str | None, queue: str | None, as_json: bool, **given: Any
) -> int:
    """Revert a ticket's commit with a new one, and reopen the ticket.

    A run that is going does the revert. If none is, this command does, with the settings of the
    last run, and starts no agent. It exits 1 if it could not land the revert.
    """
    from dispatcher.run.between_runs import revert_rejected
    from dispatcher.run.results import Progress

    def tell(progress: Progress) -> None:
        say(progress.text, err=True)

    identity = [given.pop(name) for name in ("agent", "loop", "affinity_scope")]
    with open_client(url, queue, *identity) as client:
        ids = client.reject(tickets, **given)

        def standing() -> "list[Ticket]":
            found = client.read(lambda source, _: source.fetch_tickets(ids))
            return [found[id] for id in ids]

        problems = []
        for branch in dict.fromkeys(each.landings[-1].branch for each in standing()):
            problems += revert_rejected(url, queue, branch, tell)
        rejected = [_described(each) for each in standing()]
    answer({"tickets": rejected, "problems": problems}, as_json, lambda: _lines(rejected, problems))
    for problem in problems:
        warn(problem)
    return int(bool(problems) or any(each["stage"] == "left_to_agent" for each in rejected))


def _described(ticket: "Ticket") -> dict[str, str]:
    work = next(each for each in reversed(ticket.landings) if each.rejection)
    assert work.rejection is not None
    return {
        "id": ticket.id,
        "status": ticket.status,
        "branch": work.branch,
        "stage": work.rejection.stage,
        "revert": work.rejection.revert,
        "reason": work.rejection.reason,
    }


def _lines(rejected: list[dict[str, str]], problems: list[str]) -> Iterator[str]:
    for each in rejected:
        id, branch = each["id"], each["branch"]
        if each["stage"] == "pending":
            who = "The next run" if problems else "The run that is going"
            yield f"{id} is rejected. {who} reverts it on {branch}."
        elif each["stage"] == "left_to_agent":
            yield f"{id} is {each['status']}. Its next agent must first undo its work on {branch}."
        else:
            yield f"{id} is {each['status']}, and its work is off {branch}."
