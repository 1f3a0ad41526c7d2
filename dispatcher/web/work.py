"""A ticket's work, for its panel: where it stands, and its diff."""

from msgspec import Struct

from dispatcher.explain.landed import where_it_is
from dispatcher.presenting import command_line
from dispatcher.web.snapshot import Snapshot
from projections.model import NOT_THERE
from projections.queries.tickets import TicketView


class WorkShown(Struct, frozen=True, kw_only=True):
    """`who_reverts` says what follows a rejection."""

    lines: list[str]
    can_reject: bool = False
    is_being_undone: bool = False
    who_reverts: str = ""


def work_shown(snapshot: Snapshot, ticket: TicketView) -> WorkShown | None:
    """None if the ticket has neither landed nor kept any."""
    if (work := ticket.landed) is None:
        return WorkShown(lines=[]) if any(each.kept for each in ticket.attempts) else None
    runs = snapshot.source.summary.runs_at(snapshot.now)
    who = f"The run that is going will revert it on {work.branch}."
    if not any(run.branch == work.branch and run.ended_at is None for run in runs):
        who = (
            f"A run does the revert, and none is going on {work.branch}. Start one, or revert it "
            f"now by typing this in your checkout: {command_line('reject', ticket.id)}"
        )
    is_pending = work.stage == "pending"
    return WorkShown(
        lines=[*where_it_is(work), *[who] * is_pending],
        can_reject=work.state not in NOT_THERE and not work.is_to_undo,
        is_being_undone=is_pending,
        who_reverts=who,
    )
