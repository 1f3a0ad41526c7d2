"""What a run does for `--notify`: watching for what to tell, and running the user's command."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path

from msgspec.structs import replace

from dispatcher.cancelling import unless
from dispatcher.client.async_client import AsyncClient
from dispatcher.explain.needs import Need, needs_you
from dispatcher.notify.notices import Event, Notices
from dispatcher.run.control import Control
from dispatcher.run.health import Wait
from dispatcher.run.process.failing_line import failure_reason
from dispatcher.run.process.launcher import Launcher
from dispatcher.run.results import Summary, summary_lines
from dispatcher.run.workspace import Workspace
from dispatcher.secrets import masked
from events.errors import WarpError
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
                self._notices.end("The run has ended early.", masked(cause, self._control.secrets))
                raise

    async def look_for_needs(self, client: AsyncClient) -> None:
        def look(source: Source, now: Millis) -> tuple[int, list[Need]]:
            events = source.summary.seq
            return events, [] if events == self._events_seen else needs_you(source, now)[0]

        self._events_seen, needs = await client.read(lambda source, seen: look(source, seen.now))
        self._notices.note_needs(needs)

    def note_wait(self, wait: Wait | None) -> None:
        self._notices.note_wait(wait.reason if wait else None, wait.until if wait else None)

    def end(self, summary: Summary) -> None:
        left = [f"{each.count} {each.reason}" for each in summary.left]
        rest = " ".join(summary.problems) or (f"Left: {'; '.join(left)}." if left else "")
        self._notices.end(f"The run has ended. {next(summary_lines(summary))}", rest)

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
