"""`warp mcp`."""

from typing import Any

from dispatcher.cli.options import command, identity_options, queue_options
from dispatcher.extras import need_extra


@command("mcp", "claude mcp add warp -- warp mcp --agent claude-1")
@identity_options
@queue_options
def mcp(as_json: bool, **connection: Any) -> None:
    """Serve the agent commands as MCP tools, on stdin and stdout.

    It sends the heartbeats for its claims, and releases them when its client closes.
    """
    need_extra("mcp", "`warp mcp`")
    import asyncio

    from dispatcher.client.async_client import AsyncClient
    from dispatcher.mcp.desk import Desk
    from dispatcher.mcp.sandbox_desk import SandboxDesk
    from dispatcher.mcp.server import serve
    from dispatcher.run.sandbox.inside import ResultClient

    if confined := ResultClient.by_signs():
        asyncio.run(serve(SandboxDesk(confined)))
    else:
        asyncio.run(serve(Desk(lambda: AsyncClient(**connection))))
