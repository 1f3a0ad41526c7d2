"""`warp run`'s crew: one command, a job on each worker, and a stop when nothing succeeds."""

import contextlib
import socket
from collections.abc import Sequence

from dispatcher.client.session import Identity
from dispatcher.client.transport.link import locate, queue_keys
from dispatcher.embedded.server import EmbeddedServer
from dispatcher.run.crew import Crew
from dispatcher.run.member import Member
from dispatcher.run.narration import last_failure, nothing_succeeds
from dispatcher.run.signals import run_in_foreground
from dispatcher.run.terms import FAILURES_IN_A_ROW, Listener, Result, Summary, Terms, startable
from dispatcher.run.workspace import Workspace
from events.checks import check_caller
from events.values import Caller, Filters


def run_jobs(
    command: Sequence[str], identity: Identity, filters: Filters, terms: Terms, tell: Listener
) -> Summary:
    terms.check()
    words = startable(command)
    server = locate(terms.url)
    workspace = Workspace(server, queue_keys(terms.queue).queue)
    stem = "run" if isinstance(server, EmbeddedServer) else f"{socket.gethostname()}-run"
    given = identity.agent or (identity.loop if terms.workers > 1 else None)
    with contextlib.nullcontext(given) if given else workspace.own_name(stem) as name:
        callers = _callers(name, identity, terms.workers)
        members = [Member(caller, words, job, filters) for job, caller in enumerate(callers)]
        return run_in_foreground(Crew(members, terms, Breaker(), tell))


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


class Breaker:
    """Stops a run whose trouble is its own, before that parks the whole backlog."""

    def __init__(self) -> None:
        self._failing: dict[str, None] = {}

    def __call__(self, crew: Crew, member: Member, result: Result) -> None:
        if result.succeeded:
            self._failing.clear()
        elif result.outcome == "unstarted":
            self._trip(crew, f"{result.reason}. {result.id} was handed back untouched.")
        elif result.outcome == "failed":
            self._failing[result.id] = None
            if len(self._failing) >= FAILURES_IN_A_ROW:
                cause = nothing_succeeds(", ".join(self._failing))
                self._trip(crew, f"{cause}. {last_failure(result)}")

    def _trip(self, crew: Crew, problem: str) -> None:
        if not crew.problems:
            crew.problems.append(problem)
        crew.stop("gave_up")
