"""Seeing a rejection or an approval through when no run is going: a run that starts no agent.

Each function leaves the request to a run that is going on the branch, returns what stood in the
way, and changes the current directory while it works.
"""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dispatcher.client.transport.link import locate, queue_keys
from dispatcher.git.repository import Repository
from dispatcher.run.agent import Agent
from dispatcher.run.last_run import last_run
from dispatcher.run.profiles import Profile
from dispatcher.run.results import Listener
from dispatcher.run.runner import Runner
from dispatcher.run.workspace import Workspace
from events.attempts import Attempt
from events.errors import WarpError
from events.values import Caller


def revert_rejected(url: str | None, queue: str | None, branch: str, tell: Listener) -> list[str]:
    return _carry_out(url, queue, branch, tell, [], Runner.only_revert)


def land_approved(url: str | None, queue: str | None, asked: Attempt, tell: Listener) -> list[str]:
    """`asked` is the attempt that made the work, whose agent is to have the credit."""
    profile = Profile(name=asked.profile, command=("false",))
    holder = Agent(caller=Caller("approve"), profiles=[profile], worker=0)
    return _carry_out(
        url, queue, asked.branch, tell, [holder], lambda it: it.only_land(asked.ticket)
    )


def _carry_out(
    url: str | None,
    queue: str | None,
    branch: str,
    tell: Listener,
    holders: Sequence[Agent],
    job: Callable[[Runner], Coroutine[Any, Any, list[str]]],
) -> list[str]:
    name = queue_keys(queue).queue
    if Workspace(locate(url), name).is_anyone_landing_on(branch):
        return []
    later = f"The request is recorded, and the next run with --land {branch} carries it out."
    try:
        repository = Repository(Path.cwd())
        if (last := last_run(repository, name, branch)) is None:
            return [
                f"This checkout has no earlier run's settings to check the commit with. {later}"
            ]
        config = replace(last.config, url=url, queue=queue, backlog=None, prompt=None, notify=None)
        config = replace(config, context="auto", on_done=config.on_done if holders else None)
        with contextlib.chdir(repository.top / last.folder):
            runner = Runner(holders, config, tell)
            runner.prepare()
            return asyncio.run(job(runner))
    except (WarpError, OSError) as error:
        return [f"{error} {later}"]
