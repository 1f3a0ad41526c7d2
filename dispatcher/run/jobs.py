"""The agents of `warp run`: a job on each worker, and the list of what they may run."""

import contextlib
import socket
from collections.abc import Iterator, Sequence

from dispatcher.client.session import Identity
from dispatcher.client.transport.link import locate, queue_keys
from dispatcher.embedded.server import EmbeddedServer
from dispatcher.run.agent import Agent, profile_for, with_programs_found
from dispatcher.run.config import Config
from dispatcher.run.notifying import notifying_if_it_fails
from dispatcher.run.workspace import Workspace
from events.checks import check_caller
from events.values import Caller, Filters


@contextlib.contextmanager
def jobs(
    words: Sequence[str], identity: Identity, filters: Filters, config: Config
) -> Iterator[list[Agent]]:
    """If nobody named them, they have a name that no other run takes during the block."""
    with notifying_if_it_fails(config):
        profiles = with_programs_found(config.agents) or [profile_for(config.driver, words)]
    server = locate(config.url)
    workspace = Workspace(server, queue_keys(config.queue).queue)
    workspace.create()
    stem = "run" if isinstance(server, EmbeddedServer) else f"{socket.gethostname()}-run"
    given = identity.agent or (identity.loop if config.workers > 1 else None)
    with contextlib.nullcontext(given) if given else workspace.own_name(stem) as name:
        yield [
            Agent(caller=caller, profiles=profiles, pin=job, filters=filters)
            for job, caller in enumerate(_callers(name, identity, config.workers))
        ]


def _callers(name: str, identity: Identity, jobs: int) -> list[Caller]:
    """Jobs share no context, so each of several is its own holder, whatever its loop."""
    if jobs == 1:
        callers = [Caller(name, identity.loop, identity.scope)]
    else:
        loop = identity.loop
        callers = [Caller(f"{name}-{job}", loop, "agent" if loop else None) for job in range(jobs)]
    for caller in callers:
        check_caller(caller)
    return callers
