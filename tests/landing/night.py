"""Runs with --land inside the test's process, whose agents are shell scripts.

Scripts have the test's folder in $HERE and the user's checkout in $REPO.
"""

import asyncio
import itertools
import time
from concurrent.futures import ThreadPoolExecutor

from dispatcher.clock import Clock
from dispatcher.run.agent import Agent
from dispatcher.run.config import Config
from dispatcher.run.profiles import Profile
from dispatcher.run.runner import Runner
from events.values import Caller
from tests.harness import Shell, eventually

WRITE = 'echo "$WARP_TICKET" >> "$WARP_TICKET.txt"'
LOG = 'echo "$WARP_TICKET $WARP_REPAIR" >> "$HERE/seen"'


def until(condition):
    return f"until {condition}; do sleep 0.02; done"


def once(name):
    """A condition that holds the first time that it is asked."""
    return f'mkdir "$HERE/once-{name}" 2> /dev/null'


def together(count):
    """Wait until this many tickets have begun, so that all begin from one commit."""
    return 'touch "$HERE/began-$WARP_TICKET"\n' + until(
        f'[ "$(ls "$HERE" | grep -c began-)" -ge {count} ]'
    )


def result(json):
    return f"echo '{json}' > \"$WARP_RESULT\""


class MovableClock(Clock):
    def __init__(self):
        self.ahead = 0

    def now(self):
        return time.time() + self.ahead

    async def sleep(self, seconds):
        end = self.now() + seconds
        while (left := end - self.now()) > 0:
            await asyncio.sleep(min(left, 0.05))


class Night:
    def __init__(self, queue, folder):
        self.queue, self.folder = queue, folder
        self.clock, self.told, self.runners = MovableClock(), [], []
        self._threads, self._numbers = ThreadPoolExecutor(2), itertools.count()

    @property
    def shell(self):
        return Shell({})

    def add(self, *tickets):
        for ticket in tickets:
            self.queue.add(ticket)

    def begin(self, agent=WRITE, jobs=1, **options):
        """The future summary of a run, which ends when the queue is empty."""
        run = next(self._numbers)
        usual = {"land": "night", "verify": "true", "until_empty": True, "workers": jobs}
        profiles = options.get("agents") or [Profile(name="sh", command=("sh", "-c", agent))]
        agents = [
            Agent(caller=Caller(f"run{run}-{job}"), profiles=profiles, pin=job)
            for job in range(jobs)
        ]
        runner = Runner(agents, Config(**usual | options), self._hear, clock=self.clock)
        self.runners.append(runner)
        runner.prepare()
        return self._threads.submit(lambda: asyncio.run(runner.work()))

    def run(self, *words, **options):
        return self.begin(*words, **options).result(120)

    def hurry(self, run):
        """A run's summary, with the clock moved past its short waits."""

        def has_ended():
            self.clock.ahead += 0.2
            return run.done()

        eventually(has_ended, 60)
        return run.result()

    def interrupt(self):
        for runner in self.runners:
            runner.from_any_thread(runner.control.interrupt)

    def warp(self, *words, **options):
        return self.shell.run(*words, **options).stdout

    def hears(self, words):
        return eventually(lambda: next((line for line in self.told if words in line), None), 60)

    def lines(self, name="seen"):
        path = self.folder / name
        return [line.strip() for line in path.read_text().splitlines()] if path.exists() else []

    def touch(self, name):
        (self.folder / name).touch()

    def attempts(self, ticket):
        return self.queue.show(ticket).attempts

    def outcomes(self, ticket):
        return [each.outcome for each in self.attempts(ticket)]

    def worktrees(self):
        return sorted(self.folder.glob("state/warp/worktrees/*/[0-9]"))

    def close(self):
        self.interrupt()
        self._threads.shutdown()

    def _hear(self, progress):
        self.told.append(progress.text)
