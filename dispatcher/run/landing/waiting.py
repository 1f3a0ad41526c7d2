"""Waiting for a person to clear the way, at nobody's cost."""

import contextlib

from dispatcher.run.run import Run
from dispatcher.run.stage import EndAttempt
from events.attempts import Outcome

_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 10.0
_LAST_CHANCE = 3.0  # for a run that is ending: a lock that git holds is soon let go
_NO_TIME_TO_WAIT = ("stopped", "time", "gave_up")


class Wait:
    """One attempt's wait. Nothing is claimed from its first pause until it is closed."""

    def __init__(self, run: Run, awaited: str, patience: float) -> None:
        self._run, self._awaited, self._patience = run, awaited, patience
        self._began: float | None = None
        self._reason = ""
        self._paused = contextlib.ExitStack()

    async def pause(self, reason: str) -> None:
        """Sleep a little, or give up the run and hand the ticket back."""
        run, now = self._run, self._run.clock.now()
        if self._began is None:
            self._began = now
            self._paused.enter_context(run.paused(self._awaited))
        waited = now - self._began
        if waited >= (_LAST_CHANCE if run.ending in _NO_TIME_TO_WAIT else self._patience):
            run.give_up(f"{reason.rstrip('.')}. The work is kept, and the next run lands it.")
            raise EndAttempt(Outcome.RETURNED, reason)
        if reason != self._reason:
            self._reason = reason
            run.notice(f"Landing waits: {reason}", "landing")
        await run.clock.sleep(min(_FIRST_PAUSE + waited / 10, _LONGEST_PAUSE))

    def close(self) -> None:
        self._paused.close()
