"""What can be asked of a projector."""

from msgspec import UNSET, UnsetType

from events.attempts import NewTicket, Outcome, Report
from events.facts import snake_case
from events.values import (
    NO_FILTERS,
    Caller,
    Filters,
    GivenStatus,
    Holder,
    Millis,
    Remark,
    RunStatus,
    Sighting,
    SourceTicket,
    TicketId,
    Value,
)


class Operation(Value, frozen=True, tag_field="op", tag=snake_case):
    """Something that a client wants done."""


class Next(Operation, frozen=True):
    """Claim the best ticket. With `wait`, an empty answer is kept back until it is worth
    asking again, so no ticket is ever handed to a waiter that may have died.

    Only `Settle` ends a `supervised` claim. Its agent's other ways of ending it are just noted.
    """

    caller: Caller
    filters: Filters = NO_FILTERS
    lease: Millis | None = None
    wait: Millis = 0
    supervised: bool = False


class Take(Operation, frozen=True, tag="claim"):
    """Claim one ticket by its id. With `despite_rest`, it is taken even while it rests."""

    caller: Caller
    ticket: TicketId
    lease: Millis | None = None
    supervised: bool = False
    despite_rest: bool = False


class Offer(Operation, frozen=True):
    """`ready` is showing the caller a warm ticket on top: hold it, once per completion."""

    caller: Caller
    filters: Filters = NO_FILTERS


class Heartbeat(Operation, frozen=True):
    """Renew a claim for its own lease, or for `lease`."""

    caller: Caller
    ticket: TicketId
    token: str | None = None
    lease: Millis | None = None


class Complete(Operation, Report, frozen=True):
    """Finish a claimed ticket and, with `next`, claim another on the same terms."""

    caller: Caller
    ticket: TicketId
    token: str | None = None
    next: bool = False


class Release(Operation, Report, frozen=True):
    """Give up a claim, end someone else's with `force`, or cancel an unclaimed parent.

    With `retry_at`, and not `failed`, the attempt is deferred until then.
    """

    caller: Caller | None
    ticket: TicketId
    token: str | None = None
    failed: bool = False
    force: bool = False


class Return(Operation, Report, frozen=True):
    """Hand back a claim on which no work began."""

    caller: Caller
    ticket: TicketId
    token: str


class Question(Operation, Report, frozen=True, tag="ask"):
    """End a claim with a `question`, which blocks the ticket until a person answers."""

    caller: Caller
    ticket: TicketId
    token: str | None = None


class Settle(Operation, Report, frozen=True):
    """End a claim with any outcome. If it has ended already, only add this report to it.

    Work that is `done` but has `subtasks`, or has gained children, is `split`.
    """

    caller: Caller
    ticket: TicketId
    token: str
    outcome: Outcome
    subtasks: tuple[NewTicket, ...] = ()
    follow_ups: tuple[NewTicket, ...] = ()
    next: bool = False


class AddToReport(Operation, Report, frozen=True, tag="report"):
    """Add to the report of an attempt, live or ended. What is left out stays as it was."""

    caller: Caller
    ticket: TicketId
    token: str


class Add(Operation, frozen=True):
    """Add a ticket. Without an id it gets the next free `warp-N`.

    Under a claimed parent, it takes that one's priority and labels unless it has its own.
    """

    title: str
    id: TicketId | None = None
    body: str = ""
    parent: TicketId | None = None
    priority: int | None = None
    labels: tuple[str, ...] = ()
    epic: bool = False
    after: tuple[TicketId, ...] = ()
    caller: Caller | None = None
    check: str = ""


class Edit(Operation, frozen=True):
    """Change the fields that are set. A `note` is for the next attempt."""

    ticket: TicketId
    title: str | UnsetType = UNSET
    body: str | UnsetType = UNSET
    parent: TicketId | UnsetType | None = UNSET
    priority: int | UnsetType = UNSET
    labels: tuple[str, ...] | UnsetType = UNSET
    status: GivenStatus | UnsetType = UNSET
    reason: str = ""
    after: tuple[TicketId, ...] | UnsetType = UNSET
    note: str = ""
    caller: Caller | None = None
    check: str | UnsetType = UNSET


class Import(Operation, frozen=True):
    """One atomic slice of a backlog, parents first.

    `awaiting` names parents whose children follow in later slices, and `arrived` those whose
    children are all in once this slice is. A blocker need not be in the queue, and the importer
    looks for cycles itself. A slice that is sent before the last was answered `follows` a ticket
    which that one adds, and is refused if it comes first.

    No ticket's check changes if the `caller` is a run's command, or if `agents_can_edit` the
    backlog and a run has one at work.
    """

    tickets: tuple[SourceTicket, ...]
    awaiting: tuple[TicketId, ...] = ()
    arrived: tuple[TicketId, ...] = ()
    follows: TicketId | None = None
    caller: Caller | None = None
    agents_can_edit: bool = False


class ClearAffinity(Operation, frozen=True):
    """Remove an affinity."""

    holder: Holder
    parent: TicketId


class ExpireAffinity(Operation, frozen=True):
    """Make an affinity end within `after`."""

    holder: Holder
    parent: TicketId
    after: Millis = 0


class Configure(Operation, frozen=True):
    """Change one field of the settings."""

    key: str
    value: int | str


class Pause(Operation, frozen=True):
    """Stop giving claims."""


class Resume(Operation, frozen=True):
    """Give claims again."""


class Announce(Operation, frozen=True):
    """Record how a run stands."""

    run: RunStatus


class RemarkOnPlan(Operation, frozen=True):
    """Record what an import noticed. `clear_refused` says that the plan was read cleanly.

    A remark that needs a person, and is on record already, is not recorded again.
    """

    plan: str
    remarks: tuple[Remark, ...] = ()
    clear_refused: bool = False


class Dismiss(Operation, frozen=True):
    """Take the remark on the ticket of this id, or the plan at this path, off what needs you."""

    name: str
    caller: Caller | None = None


class ReportSightings(Operation, frozen=True):
    """Record where landed work is. What is no news, or is out of date, is passed over."""

    sightings: tuple[Sighting, ...]


class Reject(Operation, frozen=True):
    """Ask for these tickets' commits to be reverted, and the tickets reopened or closed.

    `with_dependants` also reverts and reopens the landed tickets that wait for them.
    """

    tickets: tuple[TicketId, ...]
    note: str = ""
    close: bool = False
    with_dependants: bool = False
    caller: Caller | None = None


class SettleRejection(Operation, frozen=True):
    """Say how reverting the work of the attempt numbered `attempt` went. A repeat does nothing.

    `commit` is the revert's, and `reason` says why there is none.
    """

    ticket: TicketId
    attempt: int
    reverted: bool
    commit: str = ""
    reason: str = ""


class Approve(Operation, frozen=True):
    """Let the work land that this ticket awaits approval for. `digest` names the diff that was
    shown, and any other is then refused."""

    ticket: TicketId
    digest: str | None = None
    caller: Caller | None = None


class Ping(Operation, frozen=True):
    """Answer once everything asked earlier has been served."""


class Rebuild(Operation, frozen=True):
    """Rebuild the projections. Ask again under the same `job` until the answer is `done`.

    `format` is the one that the asker reads. The first release did not say.
    """

    job: str
    format: int = 1


class RewriteAffinities(Operation, frozen=True):
    """Make these affinity keys, named by what follows `affinity:`, agree with the log."""

    names: tuple[bytes, ...]


class Repair(Operation, frozen=True):
    """Run any cascade that the log missed, and record what drift had found by event `through`."""

    through: int
    found: dict[str, int]


Ask = (
    Next
    | Take
    | Offer
    | Heartbeat
    | Complete
    | Release
    | Return
    | Question
    | Settle
    | AddToReport
    | Add
    | Edit
    | Import
    | ClearAffinity
    | ExpireAffinity
    | Configure
    | Pause
    | Resume
    | Announce
    | RemarkOnPlan
    | Dismiss
    | ReportSightings
    | Reject
    | SettleRejection
    | Approve
    | Ping
    | Rebuild
    | RewriteAffinities
    | Repair
)


class Request(Value, frozen=True):
    """An ask on its way. The reply goes to `inbox`; the same id there gets the same answer.

    `deadline` is on the queue's clock. `by` names an operator; an agent is named by its ask.
    """

    id: str
    inbox: str
    ask: Ask
    deadline: Millis | None = None
    by: str = ""
