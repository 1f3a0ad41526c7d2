"""A ticket's work, for its panel: where it stands, and its diff."""

from pathlib import Path

from msgspec import Struct

from dispatcher.client.sync_client import Client
from dispatcher.explain.landed import evidence_of, where_it_is
from dispatcher.git.repository import Repository
from dispatcher.git.trees import digest_of
from dispatcher.presenting import command_line, jsonable
from dispatcher.run.landing.shown_work import note_shown
from dispatcher.run.landing.ticket_work import ticket_diff, work_of
from dispatcher.web.query import Query
from dispatcher.web.snapshot import Snapshot
from events.attempts import Outcome
from events.limits import check_name
from projections.model import NOT_THERE
from projections.queries.tickets import TicketView

_DIFF_BYTES = 256 * 1024


class WorkShown(Struct, frozen=True, kw_only=True):
    """`what_follows` a rejection or an approval is a sentence. A request `is_pending` until a run
    has carried it out."""

    lines: list[str]
    can_reject: bool = False
    can_approve: bool = False
    is_pending: bool = False
    what_follows: str = ""


def work_shown(snapshot: Snapshot, ticket: TicketView) -> WorkShown | None:
    """None if the ticket has neither landed nor kept any."""
    if digest := ticket.approval or ticket.approved:
        held = next(each for each in reversed(ticket.attempts) if each.approval == digest)
        then = _who_acts(snapshot, "land", held.branch, command_line("approve", ticket.id))
        return WorkShown(
            lines=[*evidence_of(held), *[f"It is approved. {then}"] * bool(ticket.approved)],
            can_approve=not ticket.approved,
            is_pending=bool(ticket.approved),
            what_follows=then,
        )
    judged = [each for each in ticket.attempts if each.kept or each.outcome is Outcome.DONE]
    evidence = evidence_of(judged[-1]) if judged else []
    if (work := ticket.landed) is None:
        return WorkShown(lines=evidence) if any(each.kept for each in judged) else None
    then = _who_acts(snapshot, "revert", work.branch, command_line("reject", ticket.id))
    is_pending = work.stage == "pending"
    return WorkShown(
        lines=[*where_it_is(work), *[then] * is_pending, *evidence],
        can_reject=work.state not in NOT_THERE and not work.is_to_undo,
        is_pending=is_pending,
        what_follows=then,
    )


def _who_acts(snapshot: Snapshot, verb: str, branch: str, command: str) -> str:
    runs = snapshot.source.summary.runs_at(snapshot.now)
    if any(run.branch == branch and run.ended_at is None for run in runs):
        return f"The run that is going will {verb} it on {branch}."
    return (
        f"Only a run can {verb} it, and none is going on {branch}. "
        f"Start one, or type this in your checkout: {command}"
    )


def diff_shown(client: Client, queue: str, query: Query) -> dict[str, object]:
    """From the repository in which the dashboard was started. `seen` is only handed back."""
    id = query.get("ticket", "")
    check_name("ticket id", id)
    work, repository = client.read(lambda at, _: work_of(at, queue, id)), Repository(Path.cwd())
    found = ticket_diff(repository.git, work, _DIFF_BYTES)
    note_shown(repository, work, found.commit)
    return {
        **jsonable(found),
        "digest": digest_of(repository.git, found.commit) if work.held_back else "",
        "seen": query.get("seen"),
        "command": command_line("diff", id),
    }
