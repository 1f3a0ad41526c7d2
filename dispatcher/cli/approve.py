"""`warp approve`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dispatcher.cli.options import command, identity_options, open_client, queue_options
from dispatcher.cli.output import answer, say, warn
from dispatcher.presenting import quoted

if TYPE_CHECKING:
    from projections.queries.tickets import TicketView


@command("approve", "warp diff parser.2\nwarp approve parser.2")
@click.argument("ticket", metavar="ID")
@identity_options
@queue_options
def approve(ticket: str, url: str | None, queue: str | None, as_json: bool, **given: Any) -> int:
    """Land work that the guard stopped, once it has passed the usual check.

    A run that is going lands it. If none is, this command does, with the settings of the last
    run, and starts no agent. It exits 1 if it could not land the work.
    """
    from dispatcher.client.transport.link import queue_keys
    from dispatcher.git.repository import Repository
    from dispatcher.rules.approval import digest_to_approve
    from dispatcher.run.between_runs import land_approved
    from dispatcher.run.landing.shown_work import check_unchanged
    from dispatcher.run.landing.ticket_work import work_of
    from projections.queries.tickets import known_ticket

    with open_client(url, queue, given["agent"], given["loop"], given["affinity_scope"]) as client:
        work, digest = client.read(
            lambda source, _: (
                work_of(source, queue_keys(queue).queue, ticket),
                digest_to_approve(known_ticket(source.tickets, ticket)),
            )
        )
        check_unchanged(Repository(Path.cwd()), work, digest)
        before = client.show(ticket).attempts
        client.approve(ticket, digest=digest)
        asked = next(each for each in reversed(before) if each.approval == digest)
        problems = land_approved(url, queue, asked, lambda progress: say(progress.text, err=True))
        view = client.show(ticket)
    is_landed, is_waiting = view.status == "done", bool(view.approved)
    result = {"id": ticket, "status": view.status, "branch": asked.branch, "landed": is_landed}
    result |= {"ref": view.ref if is_landed else "", "problems": problems}
    is_tried = len(view.attempts) > len(before)
    answer(result, as_json, lambda: _lines(view, asked.branch, is_tried or bool(problems)))
    for problem in problems:
        warn(problem)
    return int(not is_landed and (is_tried or bool(problems) or not is_waiting))


def _lines(view: "TicketView", branch: str, is_tried: bool) -> Iterator[str]:
    last = view.attempts[-1]
    if view.status == "done":
        yield f"{view.id} is approved, and has landed on {branch} as {view.ref[:8]}."
    elif view.approved:
        who = "The next run" if is_tried else "The run that is going"
        yield f"{view.id} is approved. {who} lands it on {branch}."
    elif last.repair:
        yield f"{view.id} has not landed. The next run has an agent repair it:"
        yield from quoted(last.repair.output)[-10:]
    else:
        yield f"{view.id} has not landed, and is {view.status}: {last.reason or last.question}"
