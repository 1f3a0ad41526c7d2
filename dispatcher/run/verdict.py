"""What a step of an attempt comes to, whether it is an agent's turn, a hook or a check."""

from enum import Enum, auto
from typing import Literal

from msgspec import Struct

from events.attempts import NO_REPORT, NewTicket, Outcome, RepairCause, Report


class Passed(Struct, frozen=True):
    """`report` is what the step has to put on record, such as the commit that landed."""

    report: Report = NO_REPORT


class Rejected(Struct, frozen=True):
    """The work is to blame. With no `cause` the agent itself failed, which no repair mends.

    `status` is that of a check which ran to its end. `otherwise` is how the attempt ends, in place
    of failing, if one repair does not settle it.
    """

    reason: str
    output: str = ""
    cause: RepairCause | None = None
    status: int | None = None
    is_own_check: bool = False  # the ticket's, which the tip need not pass
    otherwise: "Stopped | None" = None


class Away(Enum):
    """What is unavailable."""

    PROVIDER = auto()  # of the agent's model
    SERVICE = auto()  # whatever a check or a commit needs, such as a signing key
    BRANCH = auto()  # it cannot be read or moved
    PASSING_TIP = auto()


class Unavailable(Struct, frozen=True):
    """Nobody is to blame, and time may mend it. `retry_at` is in seconds since the epoch."""

    away: Away
    reason: str
    output: str = ""
    retry_at: float | None = None


class Broken(Struct, frozen=True):
    """Nobody is to blame, and only a person can mend it."""

    part: Literal["agent", "worker", "run"]
    reason: str


class Stopped(Struct, frozen=True):
    """There is nothing to judge: the agent, or the run, has said how the attempt ends."""

    outcome: Outcome
    report: Report = NO_REPORT
    subtasks: tuple[NewTicket, ...] = ()


Verdict = Passed | Rejected | Unavailable | Broken | Stopped

CLAIM_ENDED = Stopped(Outcome.RELEASED)
NEEDS_AN_AGENT = Stopped(Outcome.RETURNED, Report(reason="it needs an agent, and so a run"))
INTERRUPTED = Stopped(Outcome.RELEASED, Report(reason="the run was interrupted"))
