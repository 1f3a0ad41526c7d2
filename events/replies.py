"""What a projector answers. Field names are those of the command line's JSON."""

from typing import Literal

from events.attempts import NOTHING_SPENT, Attempt, Spent
from events.errors import BadInput, Refused, Unreachable, WarpError
from events.facts import snake_case
from events.values import Holder, Millis, Note, Status, TicketId, Value


class Response(
    Value, frozen=True, tag=snake_case, omit_defaults=False, forbid_unknown_fields=False
):
    """How a request ended."""


class Finished(Value, frozen=True):
    """A finished ticket that a claim builds on: a sibling, a child or a blocker."""

    id: TicketId
    title: str
    note: str
    ref: str


class Parent(Value, frozen=True):
    id: TicketId
    title: str
    body: str


class RejectedWork(Value, frozen=True):
    """A commit that a person rejected. Unless it is `undone`, undoing it is the first job, and
    with `close` the only one."""

    note: str
    commit: str
    undone: bool
    close: bool


class Claim(Response, frozen=True):
    """A ticket to work on. `claim` is the token that proves it yours.

    `previous` is the sibling that made it warm. `ancestors` are the nearest few above `parent`,
    outermost first: a plan's own prose is there. The other lists hold their latest entries.
    `spent` is what the ticket's attempts have cost since it was last reopened. `check` is a
    command that its work must pass, and `approved` the digest of a diff that a person has let land.
    """

    id: TicketId
    title: str
    body: str
    parent_id: TicketId | None
    priority: int
    labels: tuple[str, ...]
    warm: bool
    previous: Finished | None
    claim: str
    lease_expires_at: Millis
    parent: Parent | None = None
    attempts: tuple[Attempt, ...] = ()
    notes: tuple[Note, ...] = ()
    children: tuple[Finished, ...] = ()
    blockers: tuple[Finished, ...] = ()
    ancestors: tuple[Parent, ...] = ()
    spent: Spent = NOTHING_SPENT
    rejected: RejectedWork | None = None
    check: str = ""
    approved: str = ""


class Nothing(Response, frozen=True):
    """There was no ticket to take."""


class Renewal(Response, frozen=True):
    """A heartbeat was counted."""

    id: TicketId
    lease_expires_at: Millis


class Warmth(Value, frozen=True):
    """A live affinity. `agent_id` is its holder."""

    agent_id: Holder
    parent_id: TicketId
    expires_at: Millis


class Completion(Response, frozen=True):
    """A ticket is done. `up_next` is the one now held for its holder."""

    id: TicketId
    affinity: Warmth | None
    up_next: TicketId | None
    next: Claim | None


class Pending(Completion, frozen=True):
    """The work was noted as ready. The run that has the claim completes it after its checks."""


class Settled(Completion, frozen=True):
    """How an attempt ended, which may not be as was asked, and its ticket's status now."""

    status: Status
    attempt: Attempt


class Standing(Response, frozen=True):
    """Where a ticket stands after a change."""

    id: TicketId
    status: Status


class Imported(Response, frozen=True):
    """What a slice of a backlog changed. `faults` explains each row that could not be taken."""

    added: int
    updated: int
    unchanged: int
    faults: tuple[str, ...]


class Rejecting(Response, frozen=True):
    """The tickets whose work is to be reverted, dependants included, the latest landed first."""

    tickets: tuple[TicketId, ...]


class Rebuilding(Response, frozen=True):
    """A rebuild is under way, and has committed this many slices."""

    slices: int


class Done(Response, frozen=True):
    """The request was carried out, and there is no more to say."""


FailureKind = Literal["bad_input", "refused", "unreachable"]
_ERRORS: dict[FailureKind, type[WarpError]] = {
    "bad_input": BadInput,
    "refused": Refused,
    "unreachable": Unreachable,
}


class Failure(Response, frozen=True):
    """A `WarpError` in transit."""

    kind: FailureKind
    error: str
    message: str
    hint: str

    @staticmethod
    def of(error: WarpError) -> "Failure":
        kind = next(kind for kind, family in _ERRORS.items() if isinstance(error, family))
        return Failure(kind, error.code, error.message, error.hint)

    def as_error(self) -> WarpError:
        return _ERRORS[self.kind](self.error, self.message, self.hint)


Answer = (
    Claim
    | Nothing
    | Renewal
    | Completion
    | Pending
    | Settled
    | Standing
    | Imported
    | Rejecting
    | Rebuilding
    | Done
    | Failure
)


def claim_in(answer: Answer) -> Claim | None:
    claim = answer.next if isinstance(answer, Completion) else answer
    return claim if type(claim) is Claim else None


class Reply(Value, frozen=True):
    """The answer to the request with this id."""

    id: str
    answer: Answer
