"""The words that events, requests and replies share."""

from typing import Literal

from msgspec import Struct

Millis = int
"""A duration, or a time on the queue's clock counted from 1970."""

TicketId = str
Holder = str
"""Who owns an affinity: a loop, or an agent that stands alone."""

Status = Literal["open", "claimed", "blocked", "parked", "done", "closed", "archived", "cancelled"]
GivenStatus = Literal["open", "blocked", "done", "closed", "archived", "cancelled"]
"""The statuses that an operator or a tracker can give; only the rules claim and park."""
TERMINAL = frozenset({"done", "closed", "archived", "cancelled"})

Policy = Literal["cold", "affinity", "spread"]
Scope = Literal["loop", "agent"]
Term = Literal["urgent", "warm", "priority", "spread", "awaited", "age", "direct"]
"""What decided a claim."""

WorkState = Literal["there", "missing", "unsure", "reverted", "accepted"]
"""What a run found of a ticket's commit on its branch. `accepted` work is taken to be there."""

RemarkKind = Literal[
    "moved", "renamed", "cancelled", "body_changed", "edited_while_claimed", "refused"
]
"""What an import noticed about a plan. The last three need a person."""

DEFAULT_PRIORITY = 2


class Value(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    """An immutable record whose defaults are left out when it is stored."""


class Caller(Value, frozen=True):
    """An agent, and the loop that it works for."""

    agent: str
    loop: str | None = None
    scope: Scope | None = None

    @property
    def holds_as_loop(self) -> bool:
        return self.loop is not None and self.scope != "agent"

    @property
    def holder(self) -> Holder:
        return self.agent if self.loop is None or self.scope == "agent" else self.loop

    def __str__(self) -> str:
        return self.agent if self.loop is None else f"{self.loop}/{self.agent}"


class Filters(Value, frozen=True):
    """Which tickets a caller will take. `plans` shuts out the tickets of every other plan."""

    labels: tuple[str, ...] = ()
    without_labels: tuple[str, ...] = ()
    parent: TicketId | None = None
    plans: tuple[str, ...] = ()

    def admit_plan(self, plan: str) -> bool:
        return not (plan and self.plans) or plan in self.plans

    def admit_kind(self, labels: tuple[str, ...], plan: str) -> bool:
        if self.plans and not self.admit_plan(plan):
            return False
        if not (self.labels or self.without_labels):
            return True
        return all(label in labels for label in self.labels) and not any(
            label in labels for label in self.without_labels
        )

    def admit(self, labels: tuple[str, ...], parent: TicketId | None, plan: str) -> bool:
        return self.parent in (None, parent) and self.admit_kind(labels, plan)


NO_FILTERS = Filters()


class Settings(Value, frozen=True):
    """What an operator can tune, with `warp config set`."""

    policy: Policy = "spread"
    ttl: Millis = 600_000
    hold: Millis = 30_000
    lease: Millis = 3_600_000
    urgent_after: Millis = 120_000
    retry_after: Millis = 60_000
    max_attempts: int = 3


class Origin(Value, frozen=True):
    """Where in a plan a ticket came from, by which its task is found again after an edit.

    `key` is the id that the plan wrote, and `follows` a digest of the title above it. `missed` is
    1 once the task has left the plan, and 2 once a run has started without it. `worktree` is the
    git worktree that holds the plan. `exported` marks a tracker's row, which is found by its id.
    `reading` numbers the rules by which the plan was read.
    """

    plan: str
    key: str = ""
    follows: str = ""
    missed: int = 0
    worktree: str = ""
    ticked: bool = False
    exported: bool = False
    reading: int = 0


def path_of(plan: str) -> str:
    """A plan's name is its path, with more lines if the file holds several plans."""
    return plan.partition("\n")[0]


class SourceTicket(Value, frozen=True):
    """A ticket as its tracker describes it.

    `reason` says why it is blocked. `note` is left for its agent, if the ticket is new.
    """

    id: TicketId
    title: str
    body: str = ""
    parent: TicketId | None = None
    priority: int = DEFAULT_PRIORITY
    labels: tuple[str, ...] = ()
    epic: bool = False
    status: GivenStatus = "open"
    reason: str = ""
    created_at: Millis | None = None
    after: tuple[TicketId, ...] = ()
    origin: Origin | None = None
    check: str = ""
    note: str = ""


class Remark(Value, frozen=True):
    """One thing that an import noticed about a plan, in a sentence for its user."""

    kind: RemarkKind
    text: str
    ticket: TicketId | None = None


class Sighting(Value, frozen=True):
    """What a run found of the work that a ticket landed in the attempt numbered `attempt`.

    `commit` and `branch` are where it is now. Left empty, they stay as they were.
    """

    ticket: TicketId
    attempt: int
    state: WorkState
    commit: str = ""
    branch: str = ""


class Note(Value, frozen=True):
    """A person's hint or answer, for whoever attempts a ticket next. One that is `imported` is
    warp's own, about how it read a plan."""

    at: Millis
    text: str
    imported: bool = False


RUN_REPEATS: Millis = 120_000


class RunStatus(Value, frozen=True):
    """What a `warp run` last announced: its budget, its spending, and anything it waits for.

    The queue sets `heard_at`. A run repeats itself every `RUN_REPEATS`, to show that it is alive.
    `ended` names why it ended. Its `problems` need a person, and its `notes` do not.
    """

    name: str
    started_at: Millis
    ended_at: Millis | None = None
    branch: str = ""
    max_cost: float | None = None
    max_tokens: int | None = None
    cost_usd: float = 0.0
    tokens_used: int = 0
    waiting_for: str = ""
    waiting_until: Millis | None = None
    heard_at: Millis | None = None
    ended: str = ""
    problems: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    unpriced_tokens: int = 0  # those of `tokens_used` that `cost_usd` leaves out
    branch_failure: str = ""  # how the branch's tip fails its check, while it does
