"""A ticket's work, for its panel: where it stands, and its diff."""

from pathlib import Path

from msgspec import Struct

from dispatcher.client.sync_client import Client
from dispatcher.explain.landed import evidence_of, where_it_is
from dispatcher.git.repository import Repository
from dispatcher.presenting import command_line, jsonable
from dispatcher.run.landing.ticket_work import ticket_diff, work_of
from dispatcher.web.query import Query
from dispatcher.web.snapshot import Snapshot
from events.attempts import Outcome
from events.limits import check_name
from projections.model import NOT_THERE
from projections.queries.tickets import TicketView

_DIFF_BYTES = 256 * 1024


class WorkShown(Struct, frozen=True, kw_only=True):
    """`who_reverts` says what follows a rejection."""

    lines: list[str]
    can_reject: bool = False
    is_being_undone: bool = False
    who_reverts: str = ""


def work_shown(snapshot: Snapshot, ticket: TicketView) -> WorkShown | None:
    """None if the ticket has neither landed nor kept any."""
    judged = [each for each in ticket.attempts if each.kept or each.outcome is Outcome.DONE]
    evidence = evidence_of(judged[-1]) if judged else []
    if (work := ticket.landed) is None:
        return WorkShown(lines=evidence) if any(each.kept for each in ticket.attempts) else None
    runs = snapshot.source.summary.runs_at(snapshot.now)
    who = f"The run that is going will revert it on {work.branch}."
    if not any(run.branch == work.branch and run.ended_at is None for run in runs):
        who = (
            f"A run does the revert, and none is going on {work.branch}. Start one, or revert it "
            f"now by typing this in your checkout: {command_line('reject', ticket.id)}"
        )
    is_pending = work.stage == "pending"
    return WorkShown(
        lines=[*where_it_is(work), *[who] * is_pending, *evidence],
        can_reject=work.state not in NOT_THERE and not work.is_to_undo,
        is_being_undone=is_pending,
        who_reverts=who,
    )


def diff_shown(client: Client, queue: str, query: Query) -> dict[str, object]:
    """From the repository in which the dashboard was started. `seen` is only handed back."""
    id = query.get("ticket", "")
    check_name("ticket id", id)
    work = client.read(lambda source, _: work_of(source, queue, id))
    found = ticket_diff(Repository(Path.cwd()).git, work, _DIFF_BYTES)
    return {**jsonable(found), "seen": query.get("seen"), "command": command_line("diff", id)}
