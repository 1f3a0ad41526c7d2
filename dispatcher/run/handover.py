"""What passes between warp and a command: the ticket one way, its report the other."""

import os
from pathlib import Path

import msgspec

from dispatcher.client.session import Session
from dispatcher.embedded.server import EmbeddedServer
from events.checks import MOST_TOKENS
from events.limits import NOTE_BYTES
from events.replies import Claim

_LARGEST_REPORT = 1024 * 1024


class Report(msgspec.Struct, frozen=True):
    """What a command may write, as JSON, to the file in WARP_RESULT."""

    note: str = ""
    ref: str = ""
    tokens_used: int | None = None


def agent_environment(session: Session) -> dict[str, str]:
    """Ours, set so that `warp` in any directory reaches this queue as this agent."""
    server, caller = session.link.server, session.identity.caller
    embedded = isinstance(server, EmbeddedServer)
    variables = os.environ | {
        "WARP_QUEUE": session.link.keys.queue,
        "WARP_AGENT": caller.agent,
        "WARP_LOOP": caller.loop or "",
        "WARP_AFFINITY_SCOPE": caller.scope or "",
        "WARP_DIR" if embedded else "WARP_REDIS_URL": str(server) if embedded else server.url,
    }
    return {name: text for name, text in variables.items() if text or not name.startswith("WARP_")}


def ticket_variables(claim: Claim, worker: int, context: Path, result: Path) -> dict[str, str]:
    return {
        "WARP_TICKET": claim.id,
        "WARP_CLAIM": claim.claim,
        "WARP_PARENT": claim.parent_id or "",
        "WARP_WARM": "1" if claim.warm else "0",
        "WARP_PREVIOUS_TICKET": claim.previous.id if claim.previous else "",
        "WARP_CONTEXT_DIR": str(context),
        "WARP_WORKER": str(worker),
        "WARP_RESULT": str(result),
    }


def read_report(path: Path) -> tuple[Report, list[str]]:
    """What can be used of a report, and its faults. Finished work never fails over one."""
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_REPORT + 1)
        if len(data) > _LARGEST_REPORT:
            return Report(), [f"it passes the limit of {_LARGEST_REPORT} bytes"]
        text = data.decode("utf-8-sig", errors="replace")
        fields = msgspec.json.decode(text.strip() or "{}", type=dict[str, object])
    except FileNotFoundError:
        return Report(), []
    except (OSError, RecursionError, msgspec.DecodeError) as error:
        return Report(), [str(error)]
    report, faults = Report(), []
    for name, value in fields.items():
        try:
            if value is not None:
                report = msgspec.structs.replace(report, **{name: _checked(name, value)})
        except ValueError as error:
            faults.append(f"{name}: {error}")
    return report, faults


def _checked(name: str, value: object) -> str | int:
    if name in ("note", "ref"):
        return clipped(msgspec.convert(value, str))
    if name != "tokens_used":
        raise ValueError("the fields are note, ref and tokens_used")
    count = msgspec.convert(value, int, strict=False)
    if not 0 <= count <= MOST_TOKENS:
        raise ValueError(f"it must be from 0 to {MOST_TOKENS}")
    return count


def clipped(text: str) -> str:
    """As much of it as a note or a reason can hold."""
    return text.encode(errors="replace")[:NOTE_BYTES].decode(errors="ignore")
