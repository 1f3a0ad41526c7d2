"""The records that the fold keeps: tickets, their claims and holds, families and holders."""

from enum import IntEnum
from typing import Any, Literal, get_args

from msgspec import Struct, field
from msgspec.structs import replace

from events.attempts import NO_REPORT, SPENDING, Outcome, Report, Spent, Usage, reported
from events.values import (
    DEFAULT_PRIORITY,
    NO_FILTERS,
    RUN_REPEATS,
    TERMINAL,
    Caller,
    Filters,
    GivenStatus,
    Holder,
    Millis,
    Note,
    Origin,
    RemarkKind,
    RunStatus,
    Settings,
    Status,
    Term,
    TicketId,
    Value,
    WorkState,
)


class LiveClaim(Struct, omit_defaults=True, gc=False):
    """A claim under way. `seq` is the number of the event that made it."""

    caller: Caller
    token: str
    lease: Millis
    seq: int
    at: Millis
    parent: TicketId | None = None
    warm: bool = False
    filters: Filters = NO_FILTERS
    supervised: bool = False
    term: Term = "age"
    said: Outcome | None = None  # what a supervised claim's command asked for
    told: Report = NO_REPORT  # what that command reported with it, since the last repair began
    report: Report = NO_REPORT  # what the claimant itself has reported
    before_repair: Report = NO_REPORT  # the `SPENDING` of `report` when the last repair began
    delegated: bool = False  # another agent has claimed a subtask that was filed under it

    @property
    def so_far(self) -> Report:
        """Both reports as one. The run may or may not have counted yet what its command spent."""
        if self.said is None:
            return self.report
        fields = reported(self.report, self.told)
        for name in SPENDING:
            told, before, counted = (
                getattr(each, name) for each in (self.told, self.before_repair, self.report)
            )
            if told is not None:
                total = told if before is None else before + told
                fields[name] = max(total, counted or total, key=_amount)
        return Report(**fields)


def _amount(spent: float | Usage) -> float:
    return spent.total if isinstance(spent, Usage) else spent


class Hold(Value, frozen=True):
    """A ticket kept for a holder. It stays on record, with no force, once `until` has passed."""

    holder: Holder
    earned_by: str
    until: Millis


class HoldEnd(IntEnum):
    TAKEN = 0
    LAPSED = 1
    PASSED_OVER = 2  # its holder took or earned another
    DROPPED = 3  # with its affinity or its ticket


class HoldMark(Value, frozen=True, array_like=True):
    """How many holds had ended before the time `at`, by `HoldEnd`."""

    at: Millis
    counts: tuple[int, ...]


class Affinity(Value, frozen=True):
    """Warmth in one parent, from completing `ticket` in event `seq`."""

    expires_at: Millis
    ticket: TicketId
    seq: int


class PlanRemark(Value, frozen=True, omit_defaults=False):
    """What an import noticed. A queue numbers these from 1."""

    at: Millis
    plan: str
    kind: RemarkKind
    id: TicketId | None
    text: str


Undoing = Literal["pending", "reverted", "left_to_agent", "dropped"]
"""How far a rejection has come. It is `dropped` if a person closed the ticket instead."""


class Rejection(Value, frozen=True, omit_defaults=False):
    """A person's request to undo landed work. `at` is when its `stage` last changed.

    `revert` is the commit that undid the work, and `reason` says why a run could not.
    """

    at: Millis
    note: str
    close: bool
    stage: Undoing = "pending"
    revert: str = ""
    reason: str = ""


NOT_THERE: frozenset[WorkState] = frozenset({"missing", "unsure", "reverted"})


class LandedWork(Value, frozen=True, omit_defaults=False):
    """The commit that one attempt landed, as a run last found it. `at` is when that was news.

    It is `watched` while the ticket stands on it: until the ticket is reopened, or is closed by a
    person who knows that the work is not there.
    """

    attempt: int
    at: Millis
    commit: str
    branch: str
    state: WorkState = "there"
    watched: bool = True
    rejection: Rejection | None = None

    @property
    def stage(self) -> Undoing | None:
        return self.rejection.stage if self.rejection else None

    @property
    def is_missed(self) -> bool:
        return self.watched and self.state in NOT_THERE

    @property
    def is_sought(self) -> bool:
        """Whether runs look for it: the ticket stands on it, or the report says it is there."""
        return self.state != "accepted" and (self.watched or self.state not in NOT_THERE)

    @property
    def is_to_undo(self) -> bool:
        return self.stage in ("pending", "left_to_agent")


class Ticket(Struct, omit_defaults=True, gc=False):
    """A ticket without its body. `seq` is the number of the event that added it."""

    id: TicketId
    title: str
    seq: int
    created_at: Millis
    parent: TicketId | None = None
    priority: int = DEFAULT_PRIORITY
    labels: tuple[str, ...] = ()
    epic: bool = False
    status: Status = "open"
    reason: str = ""
    # What its tracker last said. Unset for a ticket that was added or finished in warp.
    source_status: GivenStatus | None = None
    awaiting: bool = False
    # Set while nothing but a terminal ancestor could keep it from being ready.
    ready_since: Millis | None = None
    claim: LiveClaim | None = None
    hold: Hold | None = None
    rest_until: Millis | None = None
    last_attempt: int = 0  # its number
    # The attempts that count toward parking, since it was last reopened.
    failures: int = 0
    lapses: int = 0
    stopped_at: Millis = 0  # when it was last parked, or blocked other than by its blockers
    notes: tuple[Note, ...] = ()
    claimants: tuple[str, ...] = ()
    lost_by: tuple[str, ...] = ()
    note: str = ""
    ref: str = ""
    # The imported value of each field that an operator has since changed; a body's digest.
    source_fields: dict[str, Any] | None = None
    origin: Origin | None = None
    filed_from: TicketId | None = None
    depth: int = 0
    # A run has work on it to check, or had when the run died, so its source cannot finish it.
    unchecked: bool = False
    check: str = ""  # a command of its own that its work must pass
    approval: str = ""  # the digest of the diff that awaits a person's approval
    approved: str = ""  # the same, once that is given
    plan: str = ""  # that of its origin, or else of its parent, or else of `filed_from`
    remark: int = 0  # the number of a remark on it that needs a person
    reopened_after: int = 0  # the number of its last attempt before it was last reopened
    landings: tuple[LandedWork, ...] = ()  # the latest last
    doubts: int = 0  # how many tickets are `in_doubt`, of itself and all those under it

    after: tuple[TicketId, ...] = ()
    waits: bool = False  # it or an ancestor has an unfinished blocker
    by_blockers: bool = False  # its status is blocked for that reason alone
    awaited: bool = False  # it is another's blocker
    needed: bool = False  # it or an ancestor is awaited
    settled_below: bool = False  # an epic with children, none of which has work left
    shipped_below: bool = False  # warp finished a ticket under it

    @property
    def given_status(self) -> Status:
        """Its status, blockers aside."""
        return "open" if self.by_blockers else self.status

    @property
    def finished_in_warp(self) -> bool:
        return self.status in TERMINAL and self.source_status is None

    @property
    def blocked_at_source(self) -> bool:
        """Whether it is blocked on its tracker's word alone."""
        overwritten = self.source_fields is not None and "reason" in self.source_fields
        return self.given_status == self.source_status == "blocked" and not overwritten

    @property
    def needs_closing(self) -> bool:
        """An epic that others wait for, and whose tickets were all finished outside warp."""
        return self.awaited and self.settled_below and not self.finished

    @property
    def finished(self) -> bool:
        """Whether no work is left to do on it."""
        return self.status in TERMINAL or (self.settled_below and self.shipped_below)

    @property
    def unblocks(self) -> bool:
        """Whether those that wait for it may go ahead."""
        return not self.doubts and self.finished

    @property
    def landed(self) -> LandedWork | None:
        return self.landings[-1] if self.landings else None

    @property
    def in_doubt(self) -> bool:
        """Whether its work is not on the branch and should be, or is there and should not be."""
        if (work := self.landed) is None:
            return False
        still_to_undo = work.stage == "left_to_agent" and self.status in TERMINAL
        return work.is_missed or work.stage == "pending" or still_to_undo

    def held_by(self, now: Millis, settings: Settings) -> Holder | None:
        hold = self.hold
        if hold is None or hold.until <= now or settings.policy == "cold":
            return None
        return hold.holder


class Family(Struct, omit_defaults=True, gc=False):
    """The direct children of one parent, and who is at work among them."""

    children: int = 0
    unfinished: int = 0
    unsettled: int = 0  # children with work left: unfinished, less the epics that are settled
    shipped: int = 0  # children that warp finished, or finished something under
    offered: int = 0  # children that have a `ready_since`
    withheld: bool = False
    reopened_at: Millis = 0
    claimants: dict[Holder, int] = {}
    warm_until: dict[Holder, Millis] = {}

    def others(self, holder: Holder | None, now: Millis) -> int:
        """How many other holders have a claim or an affinity here."""
        claimants = self.claimants
        count = len(claimants) - (holder in claimants)
        for other, until in self.warm_until.items():
            if until > now and other not in claimants and other != holder:
                count += 1
        return count


class HolderState(Struct, gc=False):
    """A holder that has a claim, an affinity or a hold."""

    is_loop: bool
    claims: int = 0
    affinities: dict[TicketId, Affinity] = {}
    held: TicketId | None = None
    last_held: TicketId | None = None  # outlasts the hold, which spares a write at each claim
    # The agent whose completion entitles the next `ready` to a hold.
    hold_earned_by: str | None = None


LOOSE_CROWD = 3
"""This many other holders at work on loose tickets, those with no parent, make a crowd."""


def no_counts() -> dict[str, int]:
    return dict.fromkeys((*get_args(Status), "ready", "withheld"), 0)


class Summary(Value, frozen=True):
    """The queue as a whole, as of event `seq`.

    `loose_claimants` names only as many as it takes to tell a crowd.
    """

    seq: int = 0
    at: Millis = 0
    settings: Settings = Settings()
    paused: bool = False
    cascading: bool = False
    counts: dict[str, int] = field(default_factory=no_counts)
    loose_claimants: tuple[Holder, ...] = ()
    format: int = 0  # of the warp that laid the projections out
    attempts: int = 0
    spent: Spent = Spent()
    holds: tuple[int, ...] = (0, 0, 0, 0)  # how many have ended, by `HoldEnd`
    hold_marks: int = 0
    runs: tuple[RunStatus, ...] = ()  # the last few to announce themselves, the latest last
    remarks: int = 0
    refusals: tuple[int, ...] = ()  # the numbers of the remarks on plans that stand refused

    def runs_at(self, now: Millis) -> list[RunStatus]:
        """A run that has fallen silent was killed, so it ended when it was last heard."""
        return [
            replace(run, ended_at=run.heard_at, waiting_for="", waiting_until=None)
            if run.ended_at is None and now - (run.heard_at or now) > 1.5 * RUN_REPEATS
            else run
            for run in self.runs
        ]
