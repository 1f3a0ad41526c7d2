"""An attempt is one claim, from its start to its end: its outcome, its report, and what follows."""

from enum import Enum, StrEnum, auto
from operator import add, attrgetter
from typing import Any, Literal

from msgspec.structs import astuple

from events.measures import Context, Measures
from events.values import Holder, Millis, Status, Term, TicketId, Value


class Outcome(StrEnum):
    DONE = auto()
    FAILED = auto()
    LOST = auto()  # the lease lapsed
    RELEASED = auto()
    RETURNED = auto()  # never begun, or ended by a close or a block
    SPLIT = auto()
    DEFERRED = auto()  # a usage limit or an outage
    ASKED = auto()  # a question for a person


class Affinities(Enum):
    GRANT = auto()
    CLEAR = auto()
    KEEP = auto()


class Consequence(Value, frozen=True):
    """What becomes of the ticket and of its holder's affinities. `counts` is toward parking."""

    status: Status
    affinity: Affinities
    counts: bool = False
    rests: bool = False


# After the last three the agent is well, so it stays warm.
CONSEQUENCES = {
    Outcome.DONE: Consequence("done", Affinities.GRANT),
    Outcome.FAILED: Consequence("open", Affinities.CLEAR, counts=True, rests=True),
    Outcome.LOST: Consequence("open", Affinities.CLEAR, counts=True),
    Outcome.RELEASED: Consequence("open", Affinities.CLEAR),
    Outcome.RETURNED: Consequence("open", Affinities.KEEP),
    Outcome.SPLIT: Consequence("open", Affinities.KEEP),
    Outcome.DEFERRED: Consequence("open", Affinities.KEEP, rests=True),
    Outcome.ASKED: Consequence("blocked", Affinities.KEEP),
}

RepairCause = Literal["conflict", "hook", "review", "verify", "unchanged", "setup", "guard"]
Evidence = Literal["check_weakened", "tests_changed", "no_code", "tested", "untested"]
"""What running the old and the new tests showed of a change."""
BudgetLimit = Literal["max_cost", "max_tokens", "max_ticket_cost"]


# What tokens usually cost, with one of input as 1.
CACHE_READ, CACHE_WRITE, OUTPUT = 0.1, 1.25, 5.0


class Usage(Value, frozen=True, omit_defaults=False):
    """Tokens, by how they are priced."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def total(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*map(add, astuple(self), astuple(other)))

    @property
    def weighted(self) -> float:
        """What it costs at the usual prices, in tokens of input."""
        cache = CACHE_READ * self.cache_read + CACHE_WRITE * self.cache_write
        return self.input + cache + OUTPUT * self.output


class Repair(Value, frozen=True):
    """Why work goes back to its agent."""

    cause: RepairCause
    output: str


class StageTime(Value, frozen=True):
    """When one stage of an attempt ran. One that is under way has no end."""

    name: str
    started_at: Millis
    ended_at: Millis | None = None


class Size(Value, frozen=True, omit_defaults=False):
    """How many files a change touched, and how many lines it added and removed."""

    files: int = 0
    added: int = 0
    removed: int = 0
    removed_from_checks: int = 0  # those of `removed` that were in tests or check files


MADE_GOOD = "succeeded"  # a report can be added to, but nothing can be taken out of it


class Report(Value, frozen=True, kw_only=True):
    """What an attempt says of itself. Requests, events and `Attempt` inherit these fields."""

    note: str = ""
    ref: str = ""
    reason: str = ""
    log_file: str = ""
    tokens_used: int | None = None
    cost_usd: float | None = None
    usage: Usage | None = None
    output: str = ""  # the end of a failure's output
    question: str = ""
    no_change: str = ""  # why nothing had to change
    retry_at: Millis | None = None
    branch: str = ""  # where it landed, or awaits approval to land
    kept: str = ""  # the git ref of work that did not land
    repair: Repair | None = None  # the repair that it was in the middle of
    repairs: tuple[RepairCause, ...] = ()
    stages: tuple[StageTime, ...] = ()
    context: Context | None = None
    context_reason: str = ""
    measures: Measures | None = None
    on_done: str = ""  # why --on-done last failed, or MADE_GOOD if it has succeeded since
    flakes: tuple[str, ...] = ()  # the failing line of each check that passed when run again
    kept_both: tuple[str, ...] = ()  # the files where a conflict was settled by keeping both sides
    kept_both_in_code: bool = False  # one of those is code, a test or a check file
    denied: tuple[str, ...] = ()  # the tool calls that its agent was refused
    profile: str = ""  # the name of its agent in the run's list
    profile_reason: str = ""  # why the ticket went to that one
    model: str = ""
    evidence: Evidence | None = None
    evidence_line: str = ""  # the failing line behind `evidence`
    changed_tests: str = ""  # why its agent changed tests that were there
    approval: str = ""  # the digest of the diff that awaits a person's approval
    others_to_try: bool = False  # it failed, and another agent has yet to try the ticket
    size: Size | None = None
    stopped_by: BudgetLimit | None = None

    @property
    def on_done_failure(self) -> str:
        return "" if self.on_done == MADE_GOOD else self.on_done

    @property
    def tokens(self) -> int | None:
        """`tokens_used`, or else the sum of `usage`."""
        return self.usage.total if self.tokens_used is None and self.usage else self.tokens_used


NO_REPORT = Report()
SPENDING = ("tokens_used", "cost_usd", "usage")
"""The fields of a report that add up over the steps of an attempt."""
_values = attrgetter(*Report.__struct_fields__)
_UNREPORTED = _values(NO_REPORT)


def reported(*reports: Report) -> dict[str, Any]:
    """The fields that these reports set, a later one overruling an earlier."""
    fields = {}
    for report in reports:
        if report is not NO_REPORT and (values := _values(report)) != _UNREPORTED:
            each = zip(Report.__struct_fields__, values, _UNREPORTED, strict=True)
            fields.update({name: value for name, value, unset in each if value != unset})
    return fields


class Attempt(Report, frozen=True):
    """An attempt that has ended. A queue numbers them from 1, in the order of their ends."""

    number: int
    ticket: TicketId
    outcome: Outcome
    agent: str
    loop: str | None
    holder: Holder
    started_at: Millis
    ended_at: Millis
    token: str
    first_event: int
    last_event: int
    term: Term = "age"  # why its agent got the ticket
    parent_id: TicketId | None = None
    warm: bool = False
    forced: bool = False  # ended against the agent's will
    previous: int = 0  # the number of its ticket's attempt before

    @property
    def who(self) -> str:
        return self.agent if self.loop is None else f"{self.loop}/{self.agent}"


class Spent(Value, frozen=True, omit_defaults=False):
    """What attempts have cost, whatever their outcomes."""

    tokens_used: int = 0
    cost_usd: float = 0.0

    def plus(self, report: Report, times: int = 1) -> "Spent":
        tokens, cost = report.tokens or 0, report.cost_usd or 0
        return Spent(self.tokens_used + times * tokens, round(self.cost_usd + times * cost, 9))


NOTHING_SPENT = Spent()


class NewTicket(Value, frozen=True):
    """A subtask or follow-up. `after` names others of its list by title, or tickets by id."""

    title: str
    body: str = ""
    after: tuple[str, ...] = ()
