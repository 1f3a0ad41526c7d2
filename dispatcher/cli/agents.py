"""The commands by which an agent finds, takes and finishes work."""

from collections.abc import Iterator
from typing import Any

import click

from dispatcher.cli.options import (
    SECONDS,
    claim_at_hand,
    command,
    filter_options,
    options,
    with_claim,
    with_client,
)
from dispatcher.cli.output import Styled, answer, styled, warn
from dispatcher.cli.tickets import attempt_lines, awaits_checks
from dispatcher.client.sync_client import Client
from dispatcher.presenting import clock, command_line, counted, quoted
from events.errors import BadInput
from events.replies import Claim, Completion, Pending, Standing
from projections.queries.blockers import unfinished_under
from projections.queries.ready import ReadyTicket

NOTHING_TO_TAKE = 3
_PENDING = "Noted. Exit now: the run that started you does the rest."

_lease = click.option("--lease", type=SECONDS, help="How long it lasts without a heartbeat. [60m]")
_spending = options(
    click.option("--tokens-used", type=click.IntRange(0), metavar="N", help="What it took."),
    click.option("--cost-usd", type=click.FloatRange(0), metavar="USD", help="What it cost."),
)


@command("ready", "warp ready --agent sub-1 --loop night --label backend")
@click.option("--limit", type=click.IntRange(0), default=10, show_default=True, metavar="N")
@click.option("--peek", is_flag=True, help="Only read: hold nothing.")
@filter_options
@with_client
def ready(client: Client, as_json: bool, limit: int, **others: Any) -> None:
    """List the ready tickets, your best first."""
    tickets = client.ready(limit, **others)
    if tickets.unserved:
        warn("No projector answers, so this list may be out of date and nothing was held.")
    if tickets.paused:
        warn("The queue is paused.")
    if not (tickets or as_json):
        warn("Nothing is ready.")
    answer(tickets, as_json, lambda: ready_lines(tickets))


@command("next", "warp next --agent sub-1 --loop night --wait 5m")
@click.option("--wait", type=SECONDS, default=0, help="Wait this long for a ticket.")
@_lease
@filter_options
@with_client
def next_(client: Client, as_json: bool, **others: Any) -> int:
    """Claim your best ticket. Exits 3 if there is none."""
    taken = client.next(**others)
    if taken is None and not as_json:
        warn("Nothing to take. Wait for a ticket with `warp next --wait 10m`.")
    answer(taken, as_json, lambda: claim_lines(taken) if taken else ())
    return 0 if taken else NOTHING_TO_TAKE


@command("claim", "warp claim warp-12 --agent sub-1")
@click.argument("ticket", metavar="ID", envvar="WARP_TICKET")
@_lease
@with_client
def claim(client: Client, as_json: bool, ticket: str, lease: float | None) -> None:
    """Claim one ticket by its id."""
    taken = client.claim(ticket, lease=lease)
    answer(taken, as_json, lambda: claim_lines(taken))


@command("complete", 'warp complete warp-12 --agent sub-1 --note "Parser is in lex.py" --next')
@with_claim
@click.option("--next", is_flag=True, help="Claim your next ticket in the same step.")
@click.option("--note", default="", help="What the next agent in this epic should know.")
@click.option("--ref", default="", metavar="BRANCH_OR_URL", help="Where the work is.")
@click.option("--no-change", default="", metavar="WHY", help="Why nothing had to change.")
@_spending
@with_client
def complete(client: Client, as_json: bool, ticket: str, token: str | None, **others: Any) -> None:
    """Finish a ticket, and become warm in its parent."""
    done = client.complete(ticket, claim=token, **others)
    answer(done, as_json, lambda: _completion_lines(done, others["next"]))


@command("release", 'warp release warp-12 --agent sub-1 --failed --reason "tests hang"')
@with_claim
@click.option("--failed", is_flag=True, help="Count an attempt, and rest the ticket.")
@click.option("--reason", default="", help="Why, for the log and the report.")
@click.option("--force", is_flag=True, help="End someone else's claim.")
@_spending
@with_client
def release(client: Client, as_json: bool, ticket: str, token: str | None, **others: Any) -> None:
    """Give a ticket back, and go cold.

    On an unclaimed parent that you never claimed, this cancels it.
    """
    standing = client.release(ticket, claim=token, **others)
    answer(standing, as_json, lambda: _released(client, standing))


@command("ask", 'warp ask warp-12 "Which database should this use?" --agent sub-1')
@click.argument("words", metavar="[ID] TEXT", nargs=-1, required=True)
@click.option("--claim", "token", metavar="TOKEN", help="The claim's token. [WARP_CLAIM]")
@_spending
@with_client
def ask(
    client: Client, as_json: bool, words: tuple[str, ...], token: str | None, **others: Any
) -> None:
    """Stop work on your ticket with a question for a person.

    The ticket is blocked until `warp reopen ID --note ANSWER`.
    """
    if len(words) > 2:
        raise BadInput("bad_usage", "The question must be one argument.", "Put it in quotes.")
    ticket, token = claim_at_hand(words[0] if len(words) == 2 else None, token)
    standing = client.ask(ticket, words[-1], claim=token, **others)
    blocked = f"{ticket} is blocked until a person answers."
    answer(standing, as_json, lambda: _PENDING if standing.status == "claimed" else blocked)


def _released(client: Client, standing: Standing) -> str:
    if standing.status == "claimed":
        return _PENDING
    if standing.status != "cancelled":
        return f"{standing.id} is {standing.status}."
    count = client.read(lambda source, _: sum(1 for _ in unfinished_under(source, standing.id)))
    undo = command_line("reopen", standing.id)
    return (
        f"{standing.id} had no claim, so it is cancelled, which withholds "
        f"{counted(count, 'ticket')} under it. Undo that with `{undo}`."
    )


def ready_lines(tickets: list[ReadyTicket]) -> Iterator[Styled]:
    width = max((len(ticket.id) for ticket in tickets), default=0)
    for ticket in tickets:
        marks = [("  urgent", "red")] * ticket.urgent + [("  warm", "yellow")] * ticket.warm
        if ticket.held_by and ticket.held_until:
            marks.append((f"  held for {ticket.held_by} until {clock(ticket.held_until)}", "cyan"))
        parent = f"  (in {ticket.parent_id})" if ticket.parent_id else ""
        yield styled(f"{ticket.id:<{width}}  P{ticket.priority}  {ticket.title}{parent}", *marks)


def claim_lines(taken: Claim) -> Iterator[str]:
    where = (
        f"  ({'warm' if taken.warm else 'cold'} in {taken.parent_id})" if taken.parent_id else ""
    )
    yield f"{taken.id}  P{taken.priority}  {taken.title}{where}"
    yield from quoted(taken.body)
    if previous := taken.previous:
        yield f"Follows {previous.id}: {previous.title}"
        yield from quoted(previous.note)
    for what, finished in (("After", taken.blockers), ("Its subtask", taken.children)):
        for each in finished:
            if each != taken.previous:
                yield f"{what} {each.id}{f' ({each.ref})' * bool(each.ref)}: {each.title}"
                yield from quoted(each.note)
    yield from attempt_lines(taken.attempts, taken.notes)
    renew = command_line("heartbeat", taken.id, "--claim", taken.claim)
    yield f"The lease ends at {clock(taken.lease_expires_at)}. Renew it with `{renew}`."


def _completion_lines(done: Completion, asked_for_next: bool) -> Iterator[str]:
    if isinstance(done, Pending):
        yield awaits_checks(done.id)
        return
    line = f"{done.id} is done."
    if warmth := done.affinity:
        line += (
            f" {warmth.agent_id} is warm in {warmth.parent_id} until {clock(warmth.expires_at)}."
        )
    if done.up_next and not done.next:
        line += f" Up next: {done.up_next}."
    yield line
    if done.next:
        yield from claim_lines(done.next)
    elif asked_for_next:
        yield "Nothing more to take."
