"""What a ticket's source last said, kept so that an import can tell what the source changed."""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any

from projections.model import Ticket
from projections.state import State

EDITABLE = ("title", "body", "parent", "priority", "labels", "epic", "after", "origin", "check")


def field_of(state: State, ticket: Ticket, name: str) -> Any:
    """The value of one of the `EDITABLE` fields."""
    return state.bodies.get(ticket.id, "") if name == "body" else getattr(ticket, name)


def digest(body: str) -> str:
    """Stands for an overwritten body, which is too large to keep in its ticket's record."""
    return "sha256:" + sha256(body.encode()).hexdigest()


def remember_source(state: State, ticket: Ticket, names: Iterable[str], imported: bool) -> None:
    """Call it before these fields change: what warp overwrites is kept."""
    known = ticket.source_fields or {}
    for name in names:
        if imported:
            known.pop(name, None)
        else:
            value = field_of(state, ticket, name)
            known.setdefault(name, digest(value) if name == "body" else value)
    ticket.source_fields = known or None
