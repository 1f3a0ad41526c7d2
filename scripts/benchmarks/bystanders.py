"""What other agents feel while a queue does a big job."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator

import rig

from dispatcher import Client, WarpError
from events.values import SourceTicket

LEASE = 3.0
WORKERS = 4
SPARE_TICKETS = 20_000
COLUMNS = ("took, s", "answers", "slowest, s", "slowest `ready`, s", "leases lost", "other errors")


class Bystanders:
    """Agents that take, renew and complete tickets, one that keeps a claim, and one that reads."""

    def __init__(self, url: str, queue: str) -> None:
        self.url, self.queue = url, queue
        self.times: list[float] = []
        self.readings: list[float] = []
        self.errors: Counter[str] = Counter()
        self._stop = threading.Event()

    def during(self, action: Callable[[], object]) -> tuple:
        """The cells under `COLUMNS` for this job."""
        roles = [self._keep, self._read, *[self._work] * WORKERS]
        threads = [threading.Thread(target=self._act, args=each) for each in enumerate(roles)]
        for thread in threads:
            thread.start()
        time.sleep(0.5)
        try:
            took = f"{rig.seconds(action):.1f}"
        except WarpError as error:
            took = error.code
        finally:
            self._stop.set()
            for thread in threads:
                thread.join()
        lost = self.errors.pop("claim_lost", 0)
        worst = (f"{max(times, default=math.nan):.2f}" for times in (self.times, self.readings))
        return (took, len(self.times), *worst, lost, dict(self.errors) or 0)

    def _act(self, number: int, role: Callable[[Client], None]) -> None:
        with Client(self.url, self.queue, f"bystander-{number}") as client:
            while not self._stop.is_set():
                try:
                    role(client)
                except WarpError as error:
                    self.errors[error.code] += 1

    def _work(self, client: Client) -> None:
        if claim := self._timed(client.next, lease=LEASE):
            self._timed(client.heartbeat, claim)
            self._timed(client.complete, claim)
        time.sleep(0.1)

    def _keep(self, client: Client) -> None:
        if claim := self._timed(client.next, lease=LEASE):
            while not self._stop.wait(LEASE / 3):
                self._timed(client.heartbeat, claim)
            self._timed(client.complete, claim)

    def _read(self, client: Client) -> None:
        self.readings.append(rig.seconds(lambda: client.ready(peek=True)))
        self._stop.wait(0.5)

    def _timed(self, call: Callable, *arguments: object, **options: object):
        began = time.perf_counter()
        try:
            return call(*arguments, **options)
        finally:
            self.times.append(time.perf_counter() - began)


def spare_tickets() -> Iterator[SourceTicket]:
    return (SourceTicket(f"spare-{n}", f"Spare {n}", priority=3) for n in range(SPARE_TICKETS))
