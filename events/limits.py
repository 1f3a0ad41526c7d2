"""The stated limits on what users send, checked by clients and again by the projector."""

import re
from functools import lru_cache

from events.errors import BadInput
from events.values import Millis, SourceTicket

NAME_BYTES = 256
TITLE_BYTES = 1024
BODY_BYTES = 256 * 1024
NOTE_BYTES = 16 * 1024
REQUEST_BYTES = 8 * 1024 * 1024
REQUESTS_PER_ENTRY = 1000
LABELS = 64
BLOCKERS = 10_000
SUBTASKS = 100
BATCH = 1000  # remarks, sightings or tickets to reject in one request
PLANS = 1000
SPLIT_LEVELS = 2
PARENT_LEVELS = 64
DURATION = 365 * 24 * 3600 * 1000
LAST_TIME = 253_402_300_799_999  # the end of the year 9999
LIKE_SECONDS = range(10**9, 10**10)  # the years 2001 to 2286; as milliseconds, weeks of 1970

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def check_text(what: str, text: str, limit: int) -> None:
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise BadInput("bad_input", f"The {what} is not valid UTF-8.") from None
    if size > limit:
        raise BadInput("too_large", f"The {what} has {size} bytes; the limit is {limit} bytes.")


def check_name(what: str, name: str) -> None:
    """Ids, agent names and labels are one line of text: indexes join them with control codes."""
    if len(name) <= NAME_BYTES // 4 and name.isprintable() and name.strip():
        return
    check_text(what, name, NAME_BYTES)
    if not name.strip():
        raise BadInput("bad_input", f"The {what} is empty.")
    if _CONTROL.search(name):
        raise BadInput("bad_input", f"The {what} {name!r} holds a control character.")


def check_title(title: str) -> None:
    check_text("title", title, TITLE_BYTES)
    if not title.strip():
        raise BadInput("bad_input", "The title is empty.")


def check_command(command: str) -> None:
    check_text("check", command, NOTE_BYTES)
    if "\0" in command or command.isspace():
        raise BadInput("bad_input", "The check is blank, or holds a NUL character.")


def check_labels(labels: tuple[str, ...]) -> None:
    if len(labels) > LABELS:
        raise BadInput("too_large", f"There are {len(labels)} labels; the limit is {LABELS}.")
    for label in labels:
        check_name("label", label)


def check_blockers(after: tuple[str, ...]) -> None:
    if len(after) > BLOCKERS:
        message = f"There are {len(after)} blockers; the limit is {BLOCKERS}."
        raise BadInput("too_large", message, "Put them in an epic, and wait for that.")
    for blocker in after:
        check_name("blocker id", blocker)


def check_priority(priority: int) -> None:
    if not 0 <= priority <= 4:
        raise BadInput("bad_input", f"The priority is {priority}; it must be from 0 to 4.")


def check_duration(what: str, duration: Millis, least: Millis = 0) -> None:
    if not least <= duration <= DURATION:
        raise BadInput("bad_input", f"The {what} must be from {least} ms to 365 days.")


@lru_cache(maxsize=64)
def _check_shared(parent: str | None, labels: tuple[str, ...]) -> None:
    """An import brings siblings in runs, and they mostly share these."""
    check_labels(labels)
    if parent is not None:
        check_name("parent id", parent)


def check_ticket(ticket: SourceTicket) -> None:
    check_name("ticket id", ticket.id)
    check_title(ticket.title)
    check_priority(ticket.priority)
    if ticket.body:
        check_text("body", ticket.body, BODY_BYTES)
    if ticket.labels or ticket.parent is not None:
        _check_shared(ticket.parent, ticket.labels)
    if ticket.after:
        check_blockers(ticket.after)
    if ticket.origin is not None:
        origin = ticket.origin
        check_text("plan's path", origin.plan + origin.key + origin.worktree, NOTE_BYTES)
    if ticket.note:
        check_text("note", ticket.note, NOTE_BYTES)
    if ticket.check:
        check_command(ticket.check)
    if ticket.reason:
        check_text("reason", ticket.reason, NOTE_BYTES)
    if ticket.created_at is not None and not 0 <= ticket.created_at <= LAST_TIME:
        raise BadInput("bad_input", "The creation date must be from 1970 to 9999.")
