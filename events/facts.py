"""The events of the log: facts in the past tense, each wrapped in a numbered record."""

import re
from typing import Literal

from msgspec import UNSET, UnsetType

from events.attempts import Outcome, Report
from events.values import (
    DEFAULT_PRIORITY,
    NO_FILTERS,
    Caller,
    Filters,
    GivenStatus,
    Holder,
    Millis,
    Origin,
    RemarkKind,
    RunStatus,
    Status,
    Term,
    TicketId,
    Value,
    WorkState,
)

FORMAT = 3

Cause = Literal["released", "heartbeat_lost", "parent_closed", "operator"]


def snake_case(name: str) -> str:
    return re.sub("(?<=.)([A-Z])", r"_\1", name).lower()


class Fact(Value, frozen=True, tag=snake_case):
    """Something that happened to a queue."""


class Added(Fact, frozen=True):
    """A ticket entered the queue. One that is `awaiting` has children still on their way.

    An agent filed it while working on `filed_from`, and `depth` counts such generations.
    """

    ticket: TicketId
    title: str
    body: str = ""
    parent: TicketId | None = None
    priority: int = DEFAULT_PRIORITY
    labels: tuple[str, ...] = ()
    epic: bool = False
    status: GivenStatus = "open"
    reason: str = ""
    created_at: Millis | None = None
    imported: bool = False
    awaiting: bool = False
    after: tuple[TicketId, ...] = ()
    filed_from: TicketId | None = None
    depth: int = 0
    origin: Origin | None = None
    check: str = ""


class Edited(Fact, frozen=True):
    """The fields that are set changed, at the source if `imported`, else by an operator."""

    ticket: TicketId
    title: str | UnsetType = UNSET
    body: str | UnsetType = UNSET
    parent: TicketId | UnsetType | None = UNSET
    priority: int | UnsetType = UNSET
    labels: tuple[str, ...] | UnsetType = UNSET
    epic: bool | UnsetType = UNSET
    after: tuple[TicketId, ...] | UnsetType = UNSET
    imported: bool = False
    origin: Origin | UnsetType | None = UNSET
    check: str | UnsetType = UNSET


class StatusChanged(Fact, frozen=True):
    """A ticket was closed, blocked, parked or reopened, which ends the claim of `ousted`.

    `source_status` is set when the news came from the ticket's tracker, and `after` when its
    blockers changed too.
    """

    ticket: TicketId
    status: Status
    reason: str = ""
    source_status: GivenStatus | None = None
    ousted: Caller | None = None
    after: tuple[TicketId, ...] | UnsetType = UNSET


class Ticked(Fact, frozen=True):
    """The source calls a ticket finished, but its work is yet to be checked, or done again."""

    ticket: TicketId
    source_status: GivenStatus


class Noted(Fact, frozen=True):
    """A person, or an import, left a note for the next attempt."""

    ticket: TicketId
    text: str
    imported: bool = False


class ChildrenAwaited(Fact, frozen=True):
    """An import will bring this ticket more children: until then it is not ready."""

    ticket: TicketId


class ChildrenArrived(Fact, frozen=True):
    """The import has brought all of this ticket's children."""

    ticket: TicketId


class Claimed(Fact, frozen=True):
    """A caller took a ticket, for the reason in `term`.

    `grant` is the number of the event that made it warm, and is unset on a cold claim.
    `others` counts the claims that its holder had besides. `held` means that it took up a hold.
    A `supervised` claim is a run's: its command can say how the work went, but cannot end it.
    """

    ticket: TicketId
    caller: Caller
    token: str
    lease: Millis
    term: Term
    parent: TicketId | None = None
    grant: int | None = None
    runner_up: TicketId | None = None
    filters: Filters = NO_FILTERS
    by_id: bool = False
    others: int = 0
    held: bool = False
    supervised: bool = False

    @property
    def warm(self) -> bool:
        return self.grant is not None


class Reported(Fact, Report, frozen=True):
    """More was reported of the live claim or, if set, of the ended attempt numbered `attempt`.

    `said` is the outcome that a supervised claim's command asked for.
    """

    ticket: TicketId
    attempt: int | None = None
    said: Outcome | None = None


class Ending(Fact, Report, frozen=True):
    """An attempt ended, with this report."""

    ticket: TicketId
    holder: Holder


class Completed(Ending, frozen=True):
    """The claimant finished its ticket."""


class Released(Ending, frozen=True):
    """A claim was given up, or ended by an operator if `forced`."""

    failed: bool = False
    forced: bool = False


class Returned(Ending, frozen=True):
    """A claim came back before any work began."""


class HeartbeatLost(Ending, frozen=True):
    """No heartbeat came within the lease."""


class Split(Ending, frozen=True):
    """The ticket became the parent of other work, and is offered again after that."""


class Deferred(Ending, frozen=True):
    """The agent met a usage limit or an outage."""


class Asked(Ending, frozen=True):
    """The agent has a question for a person."""


class RestBegan(Fact, frozen=True):
    """After a failure or a deferral, the ticket is offered to nobody for a while."""

    ticket: TicketId
    until: Millis


class RestEnded(Fact, frozen=True):
    """The ticket has rested long enough to be tried again."""

    ticket: TicketId


class AffinityGranted(Fact, frozen=True):
    """Completing `ticket` made its holder warm in the parent, or kept it so."""

    holder: Holder
    parent: TicketId
    ticket: TicketId
    expires_at: Millis
    earned_by: str
    is_loop: bool = False


class AffinityCleared(Fact, frozen=True):
    """A holder went cold before its time, because of what happened to `ticket`."""

    holder: Holder
    parent: TicketId
    cause: Cause
    ticket: TicketId | None = None


class AffinityShortened(Fact, frozen=True):
    """An operator brought an affinity's end forward."""

    holder: Holder
    parent: TicketId
    expires_at: Millis


class Held(Fact, frozen=True):
    """A ticket is kept for a holder, in place of any other. `shown` marks a hold by `ready`."""

    ticket: TicketId
    holder: Holder
    earned_by: str
    until: Millis
    shown: bool = False


class HoldDropped(Fact, frozen=True):
    """A hold went with the affinity behind it."""

    ticket: TicketId
    holder: Holder
    cause: Cause


class CascadeContinued(Fact, frozen=True):
    """One more slice of a large subtree caught up with its closed or reopened ancestor."""


class SettingChanged(Fact, frozen=True):
    """An operator changed one field of the settings."""

    key: str
    value: int | str


class Paused(Fact, frozen=True):
    """No claims are given from here on; work under way may finish."""


class Resumed(Fact, frozen=True):
    """Claims are given again."""


class RunAnnounced(Fact, frozen=True):
    """A run said how it stands."""

    run: RunStatus


class PlanRemarked(Fact, frozen=True):
    """An import noticed something about a plan, or about one of its tickets."""

    plan: str
    kind: RemarkKind
    ticket: TicketId | None = None
    text: str = ""


class RemarkCleared(Fact, frozen=True):
    """The remark on `ticket`, or else the refusal of `plan`, no longer needs a person."""

    plan: str = ""
    ticket: TicketId | None = None


class WorkSighted(Fact, frozen=True):
    """A run looked for a ticket's latest landed work, and found it otherwise than before.

    `merged` means that it has also reached the branch from which `branch` was made.
    """

    ticket: TicketId
    state: WorkState
    commit: str
    branch: str
    merged: bool = False


class Rejected(Fact, frozen=True):
    """A person asked for a ticket's latest landed work to be reverted. A run does that."""

    ticket: TicketId
    note: str = ""
    close: bool = False


class RevertEnded(Fact, frozen=True):
    """A run reverted rejected work with `commit`, or could not, for `reason`."""

    ticket: TicketId
    reverted: bool
    commit: str = ""
    reason: str = ""


class Approved(Fact, frozen=True):
    """A person let the kept work whose diff has this digest land. A run lands it."""

    ticket: TicketId
    digest: str


class DriftRepaired(Fact, frozen=True):
    """What `warp drift` had found by event `through`, counted by kind, was put right."""

    through: int
    found: dict[str, int]


Event = (
    Added
    | Edited
    | StatusChanged
    | ChildrenAwaited
    | ChildrenArrived
    | Claimed
    | Completed
    | Released
    | Returned
    | HeartbeatLost
    | Split
    | Deferred
    | Asked
    | Reported
    | Ticked
    | Noted
    | RestBegan
    | RestEnded
    | AffinityGranted
    | AffinityCleared
    | AffinityShortened
    | Held
    | HoldDropped
    | CascadeContinued
    | SettingChanged
    | Paused
    | Resumed
    | RunAnnounced
    | PlanRemarked
    | RemarkCleared
    | WorkSighted
    | Rejected
    | RevertEnded
    | Approved
    | DriftRepaired
)

AnyEnding = Completed | Released | Returned | HeartbeatLost | Split | Deferred | Asked
ENDINGS: dict[Outcome, type[AnyEnding]] = {
    Outcome.DONE: Completed,
    Outcome.FAILED: Released,
    Outcome.LOST: HeartbeatLost,
    Outcome.RELEASED: Released,
    Outcome.RETURNED: Returned,
    Outcome.SPLIT: Split,
    Outcome.DEFERRED: Deferred,
    Outcome.ASKED: Asked,
}
_OUTCOMES: dict[type, Outcome] = {ending: outcome for outcome, ending in ENDINGS.items()}


def outcome_of(event: Ending) -> Outcome:
    return Outcome.FAILED if type(event) is Released and event.failed else _OUTCOMES[type(event)]


class Record(Value, frozen=True):
    """An event in its place: format version, number, time, and the request and who made it."""

    v: int
    seq: int
    at: Millis
    request: str
    by: str
    event: Event
