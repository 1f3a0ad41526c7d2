"""The tools inside the sandbox, where an agent speaks only for the ticket that it was given."""

from typing import Any

from msgspec.structs import asdict

from dispatcher.mcp import tools
from dispatcher.run.sandbox.inside import COMMANDS, ResultClient, out_of_reach

_NOTED = "Noted. Stop now: the run that started you does the rest."


class SandboxDesk:
    def __init__(self, client: ResultClient) -> None:
        self._client = client
        self.offered = {name: tools.TOOLS[name] for name in COMMANDS}
        self.instructions = "These tools speak only for the ticket that you were given."

    async def serve(self, call: tools.Tool) -> Any:
        client, given = self._client, asdict(call)
        match call:
            case tools.Add():
                return {"id": client.add(**given)}
            case tools.Complete():
                client.complete(given.pop("id"), **given)
            case tools.Release():
                client.release(given.pop("id"), **given)
            case tools.Ask():
                client.ask(call.id, call.question)
            case _:
                raise out_of_reach()
        return {"id": client.ticket, "message": _NOTED}

    def reminders(self, call: tools.Tool) -> list[str]:
        return []

    async def close(self) -> None:
        """It holds no claim."""
