"""Seeing a rejection through when no run is going: a run with no agents, which only reverts."""

import asyncio
import contextlib
from pathlib import Path

from msgspec.structs import replace

from dispatcher.client.transport.link import locate, queue_keys
from dispatcher.git.repository import Repository
from dispatcher.run.landing.last_run import last_run
from dispatcher.run.results import Listener
from dispatcher.run.runner import Runner
from dispatcher.run.workspace import Workspace
from events.errors import WarpError


def revert_rejected(url: str | None, queue: str | None, branch: str, tell: Listener) -> list[str]:
    """Revert what is rejected on this branch, unless a run is going there and so will.

    Returns what stood in the way. It changes the current directory while it works.
    """
    name = queue_keys(queue).queue
    if Workspace(locate(url), name).is_anyone_landing_on(branch):
        return []
    later = f"The request is recorded, and the next run with --land {branch} carries it out."
    try:
        repository = Repository(Path.cwd())
        if (last := last_run(repository, name, branch)) is None:
            return [f"This checkout has no earlier run's settings to check a revert with. {later}"]
        config = replace(last.config, url=url, queue=queue, backlog=None, on_done=None)
        with contextlib.chdir(repository.top / last.folder):
            runner = Runner([], replace(config, prompt=None, context="auto"), tell)
            runner.prepare()
            return asyncio.run(runner.only_revert())
    except (WarpError, OSError) as error:
        return [f"{error} {later}"]
