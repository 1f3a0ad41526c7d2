"""The tools on the SDK's server, over stdin and stdout."""

import asyncio
import os
import signal
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from dispatcher.mcp.desk import Desk
from dispatcher.mcp.results import error_text, result_text
from dispatcher.mcp.sandbox_desk import SandboxDesk
from dispatcher.mcp.tools import input_schema, read_call
from dispatcher.stdin import MessageLines
from dispatcher.version import __version__
from events.errors import WarpError


def build(desk: Desk | SandboxDesk) -> Server[Any]:
    async def list_tools(*_: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[
                types.Tool(name=name, description=tool.__doc__, input_schema=input_schema(tool))
                for name, tool in desk.offered.items()
            ]
        )

    async def call_tool(_: object, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name not in desk.offered:
            message = f"There is no tool {params.name}. Use {', '.join(desk.offered)}."
            raise MCPError(types.INVALID_PARAMS, message)
        try:
            call = read_call(params.name, params.arguments or {})
            texts, failed = [result_text(await desk.serve(call)), *desk.reminders(call)], False
        except WarpError as error:
            texts, failed = [error_text(error)], True
        return types.CallToolResult(
            content=[types.TextContent(text=text) for text in texts], is_error=failed
        )

    return Server(
        "warp",
        version=__version__,
        instructions=desk.instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def serve(desk: Desk | SandboxDesk) -> None:
    """Serve until the client closes stdin or sends a signal."""
    leaving: list[asyncio.Task[None]] = []

    async def leave(number: int) -> None:
        await desk.close()
        os._exit(128 + number)  # the thread that reads stdin cannot be interrupted

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(
            number, lambda received: leaving.append(asyncio.create_task(leave(received))), number
        )
    server = build(desk)
    requests: Any = MessageLines()
    try:
        async with stdio_server(anyio.wrap_file(requests)) as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())
    except* WarpError as errors:
        raise errors.exceptions[0] from None
    finally:
        await desk.close()
