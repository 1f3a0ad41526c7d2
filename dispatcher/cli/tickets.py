"""The commands that add, change and show tickets."""

import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any, get_args

import click

from dispatcher.cli.kept import where_kept
from dispatcher.cli.options import command, with_client
from dispatcher.cli.output import answer
from dispatcher.client.sync_client import Client
from dispatcher.explain import landed
from dispatcher.explain.describing import spending
from dispatcher.presenting import clock, command_line, quoted
from events.attempts import Attempt, Outcome
from events.errors import BadInput
from events.limits import BODY_BYTES
from events.requests import Dismiss
from events.values import GivenStatus, Note, Status
from projections.queries.tickets import TicketView
from projections.readiness import work_trouble

_id = click.argument("ticket", metavar="ID", envvar="WARP_TICKET")


class _Priority(click.IntRange):
    """It is shown as P1, so it may be typed so."""

    name = "priority"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        shown = re.fullmatch("[Pp]([0-9])", str(value))
        return super().convert(int(shown[1]) if shown else value, param, ctx)


class _Text(click.ParamType):  # type: ignore[type-arg]
    """Text, or `-` for what standard input holds."""

    name = "text"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value != "-":
            return value
        data = sys.stdin.buffer.read(BODY_BYTES + 1)
        if len(data) > BODY_BYTES:
            raise BadInput("too_large", f"Standard input passes the limit of {BODY_BYTES} bytes.")
        return data.decode("utf-8-sig", errors="surrogateescape").rstrip("\r\n")


_PRIORITY, _TEXT = _Priority(0, 4), _Text()
_OUTPUT_LINES = 10


@command("add", 'warp add "Write the parser" --parent warp-1 --priority 1 --label backend')
@click.argument("title")
@click.option("--id", metavar="ID", help="[the next free warp-N]")
@click.option("--parent", metavar="ID", help="The epic or ticket that it belongs to.")
@click.option("--priority", type=_PRIORITY, help="0 is most urgent. [2]")
@click.option("--label", "labels", metavar="L", multiple=True, help="May be repeated.")
@click.option("--epic", is_flag=True, help="Hand out only its children.")
@click.option("--body", type=_TEXT, default="", help="What the agent should do; - for stdin.")
@click.option("--after", metavar="ID", multiple=True, help="Wait until this one is finished.")
@click.option("--check", default="", metavar="CMD", help="A shell command that its work must pass.")
@with_client
def add(client: Client, as_json: bool, **fields: Any) -> None:
    """Add a ticket, and print its id."""
    ticket = client.add(**fields)
    answer({"id": ticket}, as_json, lambda: ticket)


@command("edit", 'warp edit warp-12 --status blocked --reason "needs an API key"')
@_id
@click.option("--title")
@click.option("--body", type=_TEXT, help="- for stdin.")
@click.option("--after", metavar="ID", multiple=True, help="Replaces all blockers; '' for none.")
@click.option("--parent", metavar="ID", help="Move it; '' for no parent.")
@click.option("--priority", type=_PRIORITY)
@click.option("--label", "labels", metavar="L", multiple=True, help="Replaces all; '' for none.")
@click.option(
    "--check", metavar="CMD", help="A shell command that its work must pass; '' for none."
)
@click.option("--status", type=click.Choice(["open", "blocked"], case_sensitive=False))
@click.option("--reason", default="", help="Why it is blocked.")
@with_client
def edit(client: Client, as_json: bool, ticket: str, reason: str, **fields: Any) -> None:
    """Change a ticket."""
    changes = {name: value for name, value in fields.items() if value not in (None, ())}
    if not (changes or reason):
        raise BadInput("bad_usage", "Nothing to change was given.", "See `warp edit --help`.")
    if changes.get("parent") == "":
        changes["parent"] = None
    changes |= {name: () for name in ("labels", "after") if changes.get(name) == ("",)}
    edited = client.edit(ticket, reason=reason, **changes)
    if changes.get("status") == "blocked" and edited.status == "claimed":  # by a run's command
        answer(edited, as_json, lambda: [f"{ticket} will be blocked once you exit."])
    else:
        _show(edited, as_json)


@command("close", "warp close warp-1 --as archived")
@_id
@click.option(
    "--as",
    "status",
    type=click.Choice(["closed", "done", "archived"], case_sensitive=False),
    default="closed",
    show_default=True,
)
@click.option("--reason", default="", help="Why, for the log.")
@with_client
def close(client: Client, as_json: bool, ticket: str, status: GivenStatus, reason: str) -> None:
    """Close a ticket, and withhold everything under it."""
    closed = client.edit(ticket, status=status, reason=reason)
    if closed.status == "claimed":  # by a run, whose command this is
        answer(closed, as_json, lambda: [awaits_checks(ticket)])
    else:
        _show(closed, as_json)


def awaits_checks(ticket: str) -> str:
    return f"{ticket} is ready for its checks. Exit now: the run completes it if they pass."


@command("reopen", 'warp reopen warp-12 --note "Use Postgres"')
@_id
@click.option("--note", type=_TEXT, default="", help="An answer or hint for the next attempt.")
@with_client
def reopen(client: Client, as_json: bool, ticket: str, note: str) -> None:
    """Open a closed, blocked or parked ticket again."""
    _show(client.edit(ticket, status="open", note=note), as_json)


@command("dismiss", "warp dismiss warp-12\nwarp dismiss plan.md")
@click.argument("name", metavar="ID|PLAN")
@with_client
def dismiss(client: Client, as_json: bool, name: str) -> None:
    """Take an edit to a plan off what needs you."""
    client.send(Dismiss(name, client.session.identity.optional_caller))
    answer({"dismissed": name}, as_json, lambda: f"The remark on {name} no longer needs you.")


@command("show", "warp show warp-12")
@_id
@with_client
def show(client: Client, as_json: bool, ticket: str) -> None:
    """Show a ticket, and why it is not ready."""
    _show(client.show(ticket), as_json)


@command("list", "warp list --status parked")
@click.option("--status", type=click.Choice(get_args(Status), case_sensitive=False))
@click.option("--parent", metavar="ID", help="Only children of this ticket.")
@click.option("--limit", type=click.IntRange(0), metavar="N", help="[all]")
@with_client
def list_(client: Client, as_json: bool, **selection: Any) -> None:
    """List tickets, in the order they were added."""
    tickets = client.tickets(**selection)
    width = max((len(ticket.id) for ticket in tickets), default=0)
    answer(tickets, as_json, lambda: (_line(ticket, width) for ticket in tickets))


def attempt_lines(attempts: Iterable[Attempt], notes: Iterable[Note]) -> Iterator[str]:
    """Attempts and people's notes, as they came."""
    entries = [(each.ended_at, list(_attempt(each))) for each in attempts]
    entries += ((each.at, [f"Note at {clock(each.at)}:", *quoted(each.text)]) for each in notes)
    for _, lines in sorted(entries, key=lambda entry: entry[0]):
        yield from lines


def _attempt(attempt: Attempt) -> Iterator[str]:
    cost = f" ({spent})" if (spent := spending(attempt)) else ""
    line = f"Attempt by {attempt.agent} at {clock(attempt.ended_at)}: {attempt.outcome}{cost}"
    said = attempt.reason or attempt.no_change
    said = attempt.question if attempt.outcome is Outcome.ASKED else said
    yield from (
        [f"{line}:", *quoted(said)] if "\n" in said else [f"{line}: {said}".removesuffix(": ")]
    )
    yield from quoted(attempt.output)[-_OUTPUT_LINES:]
    if attempt.stopped_by:
        yield f"  Stopped by --{attempt.stopped_by.replace('_', '-')}."
    yield from (f"  {line}" for line in landed.evidence_of(attempt))
    if attempt.size:
        yield f"  It changed {landed.size_in_words(attempt.size)}."
    if attempt.repairs:
        yield f"  It took {landed.repairs_in_words(attempt.repairs)}."
    if attempt.denied:
        yield f"  {landed.denied_sentence(attempt.denied)}"
    yield from (f"  Flaky: {line}" for line in attempt.flakes)
    if attempt.kept_both:
        yield f"  Kept both sides of a conflict in {', '.join(attempt.kept_both)}."
    if attempt.kept:
        yield f"  {where_kept(attempt.kept)}"
    if attempt.on_done_failure:
        yield f"  {attempt.on_done_failure}"


def _show(ticket: TicketView, as_json: bool) -> None:
    answer(ticket, as_json, lambda: _details(ticket))


def _line(ticket: TicketView, width: int = 0) -> str:
    notes = ["epic"] * ticket.epic
    if ticket.parent_id:
        notes.append(f"in {ticket.parent_id}")
    if ticket.claimed_by:
        notes.append(f"with {ticket.claimed_by}")
    if ticket.waits_for and ticket.status == "blocked":
        notes.append(f"waits for {ticket.waits_for[0]}{' and more' * (len(ticket.waits_for) > 1)}")
    if ticket.not_ready == "parent_closed":
        notes.append("withheld: parent_closed")
    if ticket.landed and (ticket.landed.is_missed or ticket.landed.is_to_undo):
        notes.append(f"its work {work_trouble(ticket.landed)}")
    suffix = f"  ({', '.join(notes)})" if notes else ""
    return f"{ticket.id:<{width}}  P{ticket.priority}  {ticket.status:<7}  {ticket.title}{suffix}"


def _details(ticket: TicketView) -> Iterator[str]:
    yield _line(ticket)
    yield from quoted(ticket.body)
    if ticket.check:
        yield f"Check: {ticket.check}"
    if ticket.plan:
        yield f"Plan: {ticket.plan}"
    if ticket.labels:
        yield f"Labels: {', '.join(ticket.labels)}"
    if ticket.after:
        yield f"After: {', '.join(ticket.after)}"
    yield from attempt_lines(ticket.attempts, ticket.notes)
    if ticket.ref:
        yield f"Ref: {ticket.ref}"
    if ticket.landed:
        yield from landed.where_it_is(ticket.landed)
    if ticket.approval:
        diff, approve = (command_line(each, ticket.id) for each in ("diff", "approve"))
        yield f"Read its work with `{diff}`, and let it land with `{approve}`."
    if ticket.approved:
        yield "Its work is approved, and a run will land it."
    if ticket.remark:
        yield ticket.remark
    if ticket.note:
        yield "Note:"
        yield from quoted(ticket.note)
    held = f", and held for {ticket.held_by}" if ticket.held_by else ""
    yield f"{ticket.reason or f'{ticket.id} is ready{held}'}."
