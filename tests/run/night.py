"""A run inside the test's process, whose clock moves with the queue's."""

import asyncio
import threading
import time

from dispatcher.client.session import Identity
from dispatcher.clock import Clock
from dispatcher.run.config import Config
from dispatcher.run.jobs import jobs
from dispatcher.run.runner import Runner
from events.values import NO_FILTERS
from tests.harness import eventually


class MovingClock(Clock):
    def __init__(self):
        self.ahead = 0

    def now(self):
        return time.time() + self.ahead

    async def sleep(self, seconds):
        end = self.now() + seconds
        while self.now() < end:
            await asyncio.sleep(0.02)


class Night:
    def __init__(self, project, body, **options):
        self.queue, self.clock, self.heard = project.queue, MovingClock(), []
        day = 24 * 3600  # so that no move of the clock lapses a claim or times it out
        usual = {"until_empty": True, "worker_dir": ".", "lease": day, "timeout": day}
        chosen = Config(url=self.queue.url, queue=self.queue.name, **usual | options)
        with jobs([project.script(body)], Identity("run", "", ""), NO_FILTERS, chosen) as agents:
            self.runner = Runner(agents, chosen, self.heard.append, clock=self.clock)
        self.runner.prepare()
        self._thread = threading.Thread(target=self._work)
        self._thread.start()

    def _work(self):
        self.summary = asyncio.run(self.runner.work())

    def advance(self, seconds):
        self.queue.advance(seconds=seconds)
        self.clock.ahead += seconds

    def waiting_for(self, reason):
        """The run's announcement of this wait, once it has made it."""

        def announced():
            runs = self.queue.operator.read(lambda source, _: source.summary.runs)
            return next((run for run in runs if run.waiting_for == reason), None)

        return eventually(announced)

    def end(self, step=0):
        """Its summary. Meanwhile the clock moves on by `step` whenever no attempt is under way."""

        def is_over():
            if step and not self.runner.attempts:
                self.advance(step)
            return not self._thread.is_alive()

        eventually(is_over, seconds=90)
        return self.summary

    def close(self):
        self.runner.from_any_thread(self.runner.control.interrupt)
        self._thread.join()
