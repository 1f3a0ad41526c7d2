"""What a run does for `--notify` and `--on-done`: what to tell, and running the user's command."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from msgspec.structs import replace

from dispatcher.cancelling import unless
from dispatcher.client.async_client import AsyncClient
from dispatcher.client.transport.link import locate, queue_keys
from dispatcher.clock import Clock
from dispatcher.explain.needs import Need, needs_you
from dispatcher.notify.notices import Event, Notices
from dispatcher.notify.on_done import OnDone
from dispatcher.presenting import clock as time_of_day
from dispatcher.run.checks import Checks
from dispatcher.run.config import Config
from dispatcher.run.control import SHUTDOWN_TIMEOUT, Control
from dispatcher.run.health import Wait
from dispatcher.run.process.failing_line import failure_reason
from dispatcher.run.process.launcher import Launcher
from dispatcher.run.results import Summary, summary_lines
from dispatcher.run.verdict import Passed
from dispatcher.run.workspace import Workspace
from dispatcher.secrets import masked
from events.errors import Unreachable, WarpError
from events.values import Millis
from projections.queries.source import Source

_LIMIT = 60.0


class Notifier:
    def __init__(
        self, script: str, run: str, launcher: Launcher, workspace: Workspace, control: Control
    ) -> None:
        self._script, self._launcher = script, launcher
        self._workspace, self._control = workspace, control
        folder = workspace.root / "notices"
        self._notices = Notices(folder, run, self._execute, control.note, control.clock)
        self._events_seen = -1

    @contextlib.asynccontextmanager
    async def delivering(self, now: Millis) -> AsyncIterator[None]:
        """If the block fails, that is how the run has ended."""
        self._notices.begin(now)
        async with self._notices.delivering():
            try:
                yield
            except BaseException as error:
                cause = error.message if isinstance(error, WarpError) else repr(error)
                cause = masked(cause, self._control.secrets)
                self._notices.end("The run has ended early.", cause, has_told_all=False)
                raise

    async def could_not_start(self, error: WarpError) -> None:
        async with self._notices.delivering():
            self._notices.could_not_start(masked(error.message, self._control.secrets))

    async def look_for_needs(self, client: AsyncClient) -> None:
        def look(source: Source, now: Millis) -> tuple[int, list[Need]]:
            events = source.summary.seq
            return events, [] if events == self._events_seen else needs_you(source, now)[0]

        self._events_seen, needs = await client.read(lambda source, seen: look(source, seen.now))
        self._notices.note_needs(needs)

    def note_wait(self, wait: Wait | None, why_idle: str) -> None:
        until = f", until {time_of_day(round(1000 * wait.until))}" if wait and wait.until else ""
        self._notices.note_wait(f"Waiting: {wait.reason}{until}" if wait else why_idle)

    async def end(self, summary: Summary, client: AsyncClient) -> None:
        has_looked = False
        with contextlib.suppress(TimeoutError, Unreachable):
            await asyncio.wait_for(self.look_for_needs(client), SHUTDOWN_TIMEOUT)
            has_looked = True
        left = [f"{each.count} {each.reason}" for each in summary.left]
        rest = " ".join(summary.problems) or (f"Left: {'; '.join(left)}." if left else "")
        first = f"The run has ended. {next(summary_lines(summary))}"
        self._notices.end(first, rest, has_told_all=has_looked)

    async def _execute(self, event: Event, text: bytes) -> str | None:
        command = replace(self._workspace.command(Path.cwd(), "notify"), stdin=text, role="user")
        running = self._launcher.execute(command.in_shell(self._script, WARP_EVENT=event))
        try:
            ended = await unless(self._control.clock.sleep(_LIMIT), running)
        except OSError as error:
            return f"--notify cannot start: {error}"
        if ended is None:
            return f"--notify did not end within {_LIMIT:.0f} s (see {command.log.path})"
        failure = failure_reason(f"--notify {ended.describe()}", ended.output)
        return f"{failure} (see {command.log.path})" if ended.status else None


@contextlib.contextmanager
def notifying_if_it_fails(config: Config, control: Control | None = None) -> Iterator[None]:
    """For the steps before a run. If a timer starts it, nobody reads why it could not start."""
    try:
        yield
    except WarpError as error:
        control = control or Control(lambda _: None, Clock())
        if config.notify:
            with contextlib.suppress(WarpError, OSError):  # as when there is no store
                queue = queue_keys(config.queue).queue
                workspace = Workspace(locate(config.url), queue, control.secrets)
                workspace.create()
                with contextlib.closing(Launcher(None)) as launcher:
                    notifier = Notifier(config.notify, "", launcher, workspace, control)
                    asyncio.run(notifier.could_not_start(error))
        raise


def on_done_for(
    config: Config, checks: Checks, workspace: Workspace, client: AsyncClient, control: Control
) -> OnDone | None:
    if not (script := config.on_done):
        return None

    async def execute(variables: dict[str, str], stdin: bytes, log: str) -> str | None:
        command = replace(workspace.command(Path.cwd(), log), stdin=stdin, role="user")
        verdict = await checks.chore("--on-done", command.in_shell(script, **variables))
        return None if isinstance(verdict, Passed) else f"{verdict.reason} (see {command.log.path})"

    return OnDone(workspace.root / "on-done", client, execute, control.notice, control.clock)
