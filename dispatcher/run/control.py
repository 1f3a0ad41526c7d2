"""Whether a run goes on, pauses or stops, and how it tells its user."""

import asyncio
import contextlib
from collections.abc import Coroutine, Iterator
from typing import Any

from msgspec.structs import replace

from dispatcher.clock import Clock
from dispatcher.run.results import Listener, Progress
from dispatcher.secrets import Secrets, masked

SHUTDOWN_TIMEOUT = 3.0
"""The seconds that a run which is ending waits for an absent queue."""


class Control:
    def __init__(self, tell: Listener, clock: Clock) -> None:
        self._tell, self.clock = tell, clock
        self.secrets = Secrets()
        self.pauses: list[str] = []  # what it is waiting for
        self.at_once: int | None = None  # the most attempts under way, if fewer than the workers
        self.starts_agents = True
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.branch_failure = ""  # how the tip fails its check, while it does
        self.ending: str | None = None
        self.error: BaseException | None = None
        self.changed = asyncio.Event()  # the run is stopping, or an agent may now be let claim
        self.stopping = asyncio.Event()
        self.interrupted = asyncio.Event()
        self._background: set[asyncio.Task[None]] = set()
        self._last_notices: dict[str, str] = {}

    def tell(self, progress: Progress) -> None:
        self._tell(replace(progress, text=masked(progress.text, self.secrets)))

    def notice(self, text: str, topic: str | None = None) -> None:
        """Tell the user. On a `topic`, the same is not said twice running."""
        if topic is None or text != self._last_notices.get(topic):
            self.tell(Progress("notice", text))
        if topic is not None:
            self._last_notices[topic] = text

    def note(self, text: str, is_news: bool = True) -> None:
        """Tell the user in the report, and now if it `is_news`. It needs nobody."""
        self.notes.append(text)
        if is_news:
            self.notice(text)

    def stop(self, ending: str = "stopped") -> None:
        """Claim nothing more, and let the tickets under way finish."""
        self.ending = self.ending or ending
        self.stopping.set()
        self.changed.set()

    def start_no_agent(self) -> None:
        """For a command that a person is waiting on, so no outage is waited out either."""
        self.starts_agents = False
        self.stop()

    def interrupt(self) -> None:
        """End the commands now, and release their tickets."""
        self.ending = "interrupted"
        self.interrupted.set()
        self.stop()

    def complain(self, problem: str) -> None:
        """The run will exit 1, and say this."""
        if (problem := masked(problem, self.secrets)) not in self.problems:
            self.problems.append(problem)

    def give_up(self, problem: str) -> None:
        self.complain(problem)
        self.stop("gave_up")

    def work_singly(self, singly: bool) -> None:
        self.at_once = 1 if singly else None
        self.changed.set()

    @contextlib.contextmanager
    def paused(self, reason: str) -> Iterator[None]:
        """Claim nothing during the block. `reason` is what the run is waiting for."""
        self.pauses.append(reason)
        self.changed.set()
        try:
            yield
        finally:
            self.pauses.remove(reason)
            self.changed.set()

    def background(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        """Run it until the run's end. If it raises, the run stops and raises the same."""
        task = asyncio.create_task(work)
        task.add_done_callback(self._note_end)
        self._background.add(task)
        return task

    async def cancel_background(self) -> None:
        for task in self._background:
            task.cancel()
        await asyncio.gather(*self._background, return_exceptions=True)

    def _note_end(self, task: "asyncio.Task[None]") -> None:
        self._background.discard(task)
        if not task.cancelled() and (error := task.exception()) is not None:
            self.error = self.error or error
            self.stop()
