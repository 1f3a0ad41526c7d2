"""The commands that make, serve and stop a store."""

import os

from dispatcher.cli.options import command, queue_options
from dispatcher.cli.output import answer
from dispatcher.client.transport.link import locate, queue_keys
from dispatcher.embedded.folder import Folder
from dispatcher.embedded.program import redis_program
from dispatcher.embedded.server import EmbeddedServer
from events.errors import BadInput


@command("init", "warp init")
@queue_options
def init(as_json: bool, url: str | None, queue: str | None) -> None:
    """Make a private store for this project.

    It lies in the git directory, so that every worktree shares it; outside git, in .warp.
    WARP_DIR names another place.
    """
    if url or os.environ.get("WARP_REDIS_URL"):
        message = "A shared server needs no store. Run `warp serve` beside it."
        answer({"dir": None, "created": False}, as_json, lambda: message)
        return
    redis_program()
    folder = Folder.for_init()
    created = folder.create()
    made = "Made a store in" if created else "There is already a store in"
    message = f"{made} {folder.path}. Fill it with `warp import FILE` or `warp add TITLE`."
    answer({"dir": str(folder.path), "created": created}, as_json, lambda: message)


@command("stop", "warp stop")
@queue_options
def stop(as_json: bool, url: str | None, queue: str | None) -> None:
    """Stop the private store's processes. The next command starts them again."""
    server = locate(url)
    if not isinstance(server, EmbeddedServer):
        raise BadInput("bad_usage", f"warp did not start {server}, so it does not stop it.")
    stopped = server.stop()
    answer({"stopped": stopped}, as_json, lambda: "Stopped." if stopped else "Nothing was running.")


@command("serve", "warp serve --redis-url redis://localhost:6379")
@queue_options
def serve(as_json: bool, url: str | None, queue: str | None) -> None:
    """Run a queue's projector. Any more that you run are standbys."""
    from dispatcher.embedded.daemon import Daemon
    from dispatcher.projector.service import Service, configure_logging

    configure_logging(as_json)
    server, keys = locate(url), queue_keys(queue)
    if isinstance(server, EmbeddedServer):
        server.revive(keys)
        Daemon(server.folder, keys.queue, embedded=False).run()
    else:
        service = Service(server, keys)
        service.own_the_process()
        service.run()
