"""The tools and their arguments. A model pays for every word here, so there are few."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from events.errors import BadInput

LONGEST_WAIT = 50  # seconds: clients commonly give a call up after a minute

INSTRUCTIONS = (
    "Take a ticket with next, do it, then complete it with a note; release it if you cannot. "
    "A warm ticket is in an epic that you already know. Heartbeats are sent for you."
)


class Tool(msgspec.Struct, forbid_unknown_fields=True, kw_only=True):
    """A tool is named after its class, and described by its docstring."""


class _Filtered(Tool, kw_only=True):
    labels: tuple[str, ...] = ()
    without_labels: tuple[str, ...] = ()
    parent: str = ""


class Next(_Filtered):
    """Claim your best ticket."""

    wait: Annotated[float, Meta(ge=0, description=f"seconds, up to {LONGEST_WAIT}")] = 0


class Ready(_Filtered):
    """List ready tickets, your best first."""

    limit: int = 5


class Claim(Tool):
    """Claim one ticket by id."""

    id: str


class Complete(Tool):
    """Finish your ticket. With next, also claim another."""

    id: str
    note: Annotated[str, Meta(description="for the next agent in this epic")] = ""
    ref: Annotated[str, Meta(description="branch or URL")] = ""
    tokens_used: int | None = None
    cost_usd: float | None = None
    next: bool = False


class Release(Tool):
    """Give your ticket back. failed counts an attempt."""

    id: str
    failed: bool = False
    reason: str = ""


class Ask(Tool):
    """Stop work on your ticket with a question for a person."""

    id: str
    question: str


class Add(Tool):
    """File a ticket, or a subtask of parent."""

    title: str
    body: str = ""
    parent: str = ""
    priority: Annotated[int | None, Meta(description="0 (urgent) to 4")] = None
    labels: tuple[str, ...] = ()
    after: Annotated[tuple[str, ...], Meta(description="ids to wait for")] = ()


class Show(Tool):
    """Read a ticket or epic."""

    id: str


TOOLS: dict[str, type[Tool]] = {
    tool.__name__.lower(): tool for tool in (Next, Ready, Claim, Complete, Release, Ask, Add, Show)
}


def input_schema(tool: type[Tool]) -> dict[str, Any]:
    """The JSON Schema of a tool's arguments, without what goes without saying."""
    schema = msgspec.json.schema(tool)["$defs"][tool.__name__]
    for field in schema["properties"].values():
        if not field.get("default"):
            field.pop("default", None)
        if "anyOf" in field:  # an argument that may be null can simply be left out
            field.update(field.pop("anyOf")[0])
    return {key: schema[key] for key in ("type", "properties", "required") if schema[key]}


def read_call(name: str, arguments: dict[str, Any]) -> Tool:
    """Models write "5" for 5, and null for what they leave out, so both are understood."""
    given = {key: _as_meant(key, value) for key, value in arguments.items() if value is not None}
    try:
        return msgspec.convert(given, TOOLS[name], strict=False)
    except msgspec.ValidationError as error:
        hint = f"{name} takes {', '.join(TOOLS[name].__struct_fields__)}."
        raise BadInput("bad_usage", f"{error}.", hint) from None


def _as_meant(name: str, value: Any) -> Any:
    """GitHub's ids look like numbers, and one label hardly looks like a list."""
    if name in ("id", "parent") and type(value) is int:
        return str(value)
    if name in ("labels", "without_labels", "after"):
        each = value if isinstance(value, list) else [value]
        return [_as_meant("id", item) for item in each]
    return value
