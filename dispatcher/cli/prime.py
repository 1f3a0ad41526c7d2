"""`warp prime`."""

import os

from dispatcher.cli.options import command, identity_options, queue_options
from dispatcher.cli.output import answer

_ON_ITS_OWN = """\
## Tickets (warp)
Pass `--agent NAME` to each command, unless WARP_AGENT is set.
- `warp next` claims your best ticket. Exit 3: there is none.
- `warp complete ID --note "what the next agent should know" --next` finishes it and claims another.
- `warp release ID --failed --reason "why"` if you cannot finish it.
- `warp ask ID "QUESTION"` if only a person can decide.
- `warp heartbeat ID` before its lease ends, or you lose it.
- Too big? `warp add "TITLE" --parent ID` for each part, then `warp release ID`.
- `warp show ID` reads a ticket or its epic.
A warm ticket is in an epic that you already know: reuse your context.
Exit 4 is a refusal: do what it says. If you lost the claim, stop work on that ticket."""

_UNDER_RUN = """\
## Your ticket (warp)
`warp show` prints your ticket. Do only that one, then exit. Heartbeats are sent for you.
- `warp complete --note "what the next agent should know"` when it is done.
- `warp release --failed --reason "why"` if you cannot finish it.
- `warp ask "QUESTION"` if only a person can decide.
- Too big? `warp add "TITLE" --parent "$WARP_TICKET"` for each part, then exit."""


@command("prime", "warp prime >> AGENTS.md")
@identity_options
@queue_options
def prime(as_json: bool, **_: object) -> None:
    """Print a few lines that teach an agent to use warp.

    They suit an instructions file or a start hook, and need no store. Under `warp run` they speak
    of the one ticket that the agent was given.
    """
    text = _UNDER_RUN if os.environ.get("WARP_CONTEXT_DIR") else _ON_ITS_OWN
    answer({"text": text}, as_json, text.splitlines)
