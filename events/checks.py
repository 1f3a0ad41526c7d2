"""Whether an ask makes sense, whatever the queue holds."""

from functools import lru_cache
from typing import get_args

from msgspec import UNSET, structs

from events import limits, requests
from events.attempts import NewTicket, Outcome, Report, reported
from events.errors import BadInput
from events.facts import FORMAT
from events.limits import NOTE_BYTES, check_duration, check_name, check_text
from events.requests import Ask
from events.values import DEFAULT_PRIORITY, Caller, Filters, Policy, Settings, SourceTicket, Value

SHORTEST_LEASE = 100
MOST_TOKENS = 10**12
MOST_COST = 10**9
MOST_KEYS = 1000
MOST_STAGES = 1000


def check(ask: Ask) -> None:
    """Raise BadInput, naming the cause, for an ask that is malformed or past a limit."""
    match ask:
        case requests.Next():
            check_caller(ask.caller)
            check_filters(ask.filters)
            _check_lease(ask.lease)
            if ask.wait:
                check_duration("wait", ask.wait)
        case requests.Complete() | requests.Release() | requests.Return() | requests.AddToReport():
            _check_claim(ask.caller, ask.ticket, ask.token)
            check_report(ask)
        case requests.Take() | requests.Heartbeat():
            _check_claim(ask.caller, ask.ticket, getattr(ask, "token", None))
            _check_lease(ask.lease)
        case requests.Question():
            _check_claim(ask.caller, ask.ticket, ask.token)
            check_report(ask)
            _check_question(ask)
        case requests.Settle():
            _check_claim(ask.caller, ask.ticket, ask.token)
            check_report(ask)
            check_new_tickets("subtasks", ask.subtasks)
            check_new_tickets("follow-ups", ask.follow_ups)
            if ask.outcome is Outcome.ASKED:
                _check_question(ask)
            if ask.outcome is Outcome.LOST:
                raise BadInput("bad_input", "Only a lapsed lease ends an attempt as lost.")
        case requests.Offer():
            check_caller(ask.caller)
            check_filters(ask.filters)
        case requests.Add():
            name = "new" if ask.id is None else ask.id
            priority = DEFAULT_PRIORITY if ask.priority is None else ask.priority
            fields = (ask.title, ask.body, ask.parent, priority, ask.labels)
            limits.check_ticket(SourceTicket(name, *fields, after=ask.after, check=ask.check))
            _check_claim(ask.caller, name, None)
        case requests.Edit():
            _check_edit(ask)
        case requests.Import():
            for ticket in ask.tickets:
                limits.check_ticket(ticket)
            if ask.caller is not None:
                check_caller(ask.caller)
        case requests.ClearAffinity() | requests.ExpireAffinity():
            check_name("holder", ask.holder)
            check_name("parent id", ask.parent)
            check_duration("time left", getattr(ask, "after", 0))
        case requests.Configure():
            _check_setting(ask.key, ask.value)
        case requests.Announce():
            check_name("run name", ask.run.name)
            _check_figures(structs.asdict(ask.run))
        case requests.RemarkOnPlan():
            _check_remarks(ask)
        case requests.Dismiss():
            check_text("name", ask.name, NOTE_BYTES)
            if ask.caller is not None:
                check_caller(ask.caller)
        case requests.ReportSightings():
            _check_batch("sightings", ask.sightings)
            for sighting in ask.sightings:
                check_name("ticket id", sighting.ticket)
                _check_figures(structs.asdict(sighting))
        case requests.Reject():
            _check_reject(ask)
        case requests.SettleRejection():
            check_name("ticket id", ask.ticket)
            _check_figures(structs.asdict(ask))
            if not (ask.reverted or ask.reason.strip()):
                raise BadInput("bad_input", "Work that was not reverted needs a reason.")
        case requests.Approve():
            _check_claim(ask.caller, ask.ticket, None)
            if ask.digest is not None:
                check_name("digest", ask.digest)
        case requests.Rebuild():
            check_name("job", ask.job)
            if ask.format < FORMAT:  # an older warp takes today's projections for damaged ones
                message = f"The queue has format {FORMAT}; this warp reads format {ask.format}."
                raise BadInput("newer_format", message, "Upgrade warp.")
        case requests.RewriteAffinities() if len(ask.names) > MOST_KEYS:
            raise BadInput("too_large", f"The request passes the limit of {MOST_KEYS} keys.")
        case requests.Repair():
            check_text("list of findings", str(ask.found), NOTE_BYTES)


def check_report(report: Report) -> None:
    if fields := reported(report):
        _check_figures(fields)
        if report.retry_at is not None and report.retry_at in limits.LIKE_SECONDS:
            message = "`retry_at` is in seconds, and must be in milliseconds since 1970."
            raise BadInput("bad_input", message, "Multiply it by 1000.")


def check_new_tickets(what: str, tickets: tuple[NewTicket, ...]) -> None:
    if len(tickets) > limits.SUBTASKS:
        message = f"There are {len(tickets)} {what}; the limit is {limits.SUBTASKS}."
        raise BadInput("too_large", message)
    for ticket in tickets:
        limits.check_title(ticket.title)
        check_text("body", ticket.body, limits.BODY_BYTES)
        if len(ticket.after) > limits.SUBTASKS:
            raise BadInput("too_large", f"One of the {what} has over {limits.SUBTASKS} blockers.")


def _check_figures(fields: dict[str, object]) -> None:
    """Bound every text, number and list of a report, by its type, so a new field needs no check."""
    for name, value in fields.items():
        what = name.replace("_", " ")
        if isinstance(value, str):
            check_text(what, value, NOTE_BYTES)
        elif isinstance(value, int | float):
            most = limits.LAST_TIME if name.endswith(("_at", "_until")) else MOST_TOKENS
            most = MOST_COST if "cost" in name else most
            if not 0 <= value <= most:
                raise BadInput("bad_input", f"The {what} must be from 0 to {most}.")
        elif isinstance(value, Value):
            _check_figures(structs.asdict(value))
        elif isinstance(value, tuple):
            if len(value) > MOST_STAGES:
                raise BadInput("too_large", f"The {what} pass the limit of {MOST_STAGES}.")
            for item in value:
                _check_figures({name: item})


@lru_cache(maxsize=4096)
def check_caller(caller: Caller) -> None:
    check_name("agent id", caller.agent)
    if caller.loop is not None:
        check_name("loop id", caller.loop)
    if caller.scope not in (None, "loop", "agent"):
        raise BadInput("bad_input", f"The affinity scope is loop or agent, not {caller.scope!r}.")


@lru_cache(maxsize=1024)
def check_filters(filters: Filters) -> None:
    limits.check_labels(filters.labels)
    limits.check_labels(filters.without_labels)
    if filters.parent is not None:
        check_name("parent id", filters.parent)
    if len(filters.plans) > limits.PLANS:
        message = f"There are {len(filters.plans)} plans; the limit is {limits.PLANS}."
        raise BadInput("too_large", message)
    for plan in filters.plans:
        check_text("plan's path", plan, NOTE_BYTES)


def _check_batch(what: str, batch: tuple[object, ...]) -> None:
    if len(batch) > limits.BATCH:
        message = f"There are {len(batch)} {what}; the limit is {limits.BATCH} in one request."
        raise BadInput("too_large", message)


def _check_remarks(ask: requests.RemarkOnPlan) -> None:
    check_text("plan's path", ask.plan, NOTE_BYTES)
    _check_batch("remarks", ask.remarks)
    for remark in ask.remarks:
        check_text("remark", remark.text, NOTE_BYTES)
        if remark.ticket is not None:
            check_name("ticket id", remark.ticket)
        elif remark.kind in ("body_changed", "edited_while_claimed"):
            raise BadInput("bad_input", f"A remark of the kind {remark.kind} needs a ticket.")


def _check_reject(ask: requests.Reject) -> None:
    if not ask.tickets:
        raise BadInput("bad_input", "No ticket is named.")
    _check_batch("tickets", ask.tickets)
    check_text("note", ask.note, NOTE_BYTES)
    for ticket in ask.tickets:
        _check_claim(ask.caller, ticket, None)


def _check_claim(caller: Caller | None, ticket: str, token: str | None) -> None:
    if caller is not None:
        check_caller(caller)
    check_name("ticket id", ticket)
    if token is not None:
        check_name("claim token", token)


def _check_question(report: Report) -> None:
    if not report.question.strip():
        raise BadInput("bad_input", "The question is empty.")


def _check_lease(lease: int | None) -> None:
    if lease is not None:
        check_duration("lease", lease, SHORTEST_LEASE)


def _check_edit(edit: requests.Edit) -> None:
    _check_claim(edit.caller, edit.ticket, None)
    check_text("reason", edit.reason, NOTE_BYTES)
    check_text("note", edit.note, NOTE_BYTES)
    if edit.check is not UNSET:
        limits.check_command(edit.check)
    if edit.after is not UNSET:
        limits.check_blockers(edit.after)
    if edit.title is not UNSET:
        limits.check_title(edit.title)
    if edit.body is not UNSET:
        check_text("body", edit.body, limits.BODY_BYTES)
    if edit.parent is not UNSET and edit.parent is not None:
        check_name("parent id", edit.parent)
    if edit.priority is not UNSET:
        limits.check_priority(edit.priority)
    if edit.labels is not UNSET:
        limits.check_labels(edit.labels)


def _check_setting(key: str, value: int | str) -> None:
    shown = key.replace("_", "-")
    if key not in Settings.__struct_fields__:
        known = ", ".join(Settings.__struct_fields__).replace("_", "-")
        raise BadInput("bad_input", f"There is no setting {shown!r}.", f"Choose from {known}.")
    if key == "policy":
        if value not in get_args(Policy):
            known = ", ".join(get_args(Policy))
            raise BadInput("bad_input", f"There is no policy {value!r}.", f"Choose from {known}.")
    elif not isinstance(value, int):
        raise BadInput("bad_input", f"{shown} must be a whole number, not {value!r}.")
    elif key == "max_attempts":
        if not 1 <= value <= 1000:
            raise BadInput("bad_input", "max-attempts must be from 1 to 1000.")
    else:
        check_duration(shown, value, {"lease": SHORTEST_LEASE, "ttl": 1}.get(key, 0))
