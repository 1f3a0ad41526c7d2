"""What a tool answers: the command line's JSON, less whatever tells a model nothing."""

from typing import Any

from dispatcher.presenting import inline, jsonable, to_json
from events.errors import WarpError

# The server keeps the token and the lease, and a model has no clock to compare a time with.
_UNSAID = {"claim", "lease_expires_at", "expires_at", "held_until", "created_at", "at"}
_UNSAID.add("spent")  # only a run acts on it
_OF_AN_ATTEMPT = ("outcome", "agent", "note", "reason", "output", "question", "kept")

_TAKE_ANOTHER = "Call next for another ticket."
_HINTS = {
    "already_claimed": _TAKE_ANOTHER,
    "held": _TAKE_ANOTHER,
    "not_ready": _TAKE_ANOTHER,
    "parent_closed": _TAKE_ANOTHER,
    "not_claimant": "Call next to take a ticket.",
    "claim_lost": f"Stop working on it. {_TAKE_ANOTHER}",
    "unknown_ticket": "Call ready to see the tickets.",
    "unfinished_children": "Call release: it is offered again once they are finished.",
    "paused": "Call next again later.",
    "no_agent": "Ask the user to add --agent NAME to `warp mcp` in this client's configuration.",
}


def result_text(value: Any) -> str:
    return to_json(_compact(jsonable(value)))


def error_text(error: WarpError) -> str:
    return inline(f"{error.code}: {error.message} {_HINTS.get(error.code, error.hint)}".strip())


def _compact(value: Any) -> Any:
    if isinstance(value, list):
        return [_compact(item) for item in value]
    if isinstance(value, dict):
        return {name: _part(name, item) for name, item in value.items() if _tells(name, item)}
    return value


def _part(name: str, item: Any) -> Any:
    if name == "attempts":
        item = [{field: attempt[field] for field in _OF_AN_ATTEMPT} for attempt in item]
    return _compact(item)


def _tells(name: str, item: Any) -> bool:
    if item is False:
        return name == "warm"
    return name not in _UNSAID and item not in (None, "", [])
