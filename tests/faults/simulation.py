"""One seeded history: real projectors, rules and clients, in virtual time and foul weather."""

import contextlib
import random
from unittest.mock import patch

import structlog

from events.keys import Keys
from projections.fold.tree import CASCADE_SLICE
from tests.faults import workload
from tests.faults.checker import History
from tests.faults.clients import SimulatedClient, probe
from tests.faults.memory import MemoryServer
from tests.faults.projectors import projector_process
from tests.faults.timeline import Timeline
from tests.faults.weather import LONGEST_DELAY, Weather

STORM = 25_000


class Simulation:
    def __init__(self, seed, keys=None):
        self.draw = random.Random(seed)
        self.timeline = Timeline()
        self.weather = Weather(self.draw, self.timeline)
        self.server = MemoryServer(self.timeline, keys or Keys("simulated"))
        # So small a tree meets a cascade in slices only if the slices are tiny.
        self._slice = self.draw.choice([1, 2, CASCADE_SLICE, CASCADE_SLICE])
        self._clients = []
        self._workers = {}

    def run(self):
        """Set the queue up, let the storm pass, and finish what is left. Returns the history."""
        with self.in_charge():
            for name in ("first", "second")[: self.draw.choice([1, 2, 2, 2])]:
                self.start_projector(name)
            self.see_through("founder", workload.founder, self.draw)
            self._storm()
            self.timeline.run(LONGEST_DELAY + 5000)
            self.see_through("sweeper", workload.sweeper, workload.LONGEST_LEASE + 4)
        server, journals = self.server, [client.journal for client in self._clients]
        return History(server.plain_log(), journals, server.plain_projections(), server.beats)

    @contextlib.contextmanager
    def in_charge(self):
        """Put the clients on the virtual clock and network, and silence the projectors."""
        stand_ins = {
            "session.monotonic": self.timeline.monotonic,
            "calls.monotonic": self.timeline.monotonic,
            "transport.link.diagnose": lambda *_: None,
            "transport.link.read_info": lambda _: {"redis_version": "7.0.0"},
            "transport.link.time": self.timeline,
            "transport.link.probe": lambda *_: probe(self.server, self.weather),
        }
        with contextlib.ExitStack() as stack:
            for name, stand_in in stand_ins.items():
                stack.enter_context(patch(f"dispatcher.client.{name}", stand_in))
            stack.enter_context(patch("projections.fold.tree.CASCADE_SLICE", self._slice))
            stack.enter_context(patch("projections.fold.blockers.RECHECK_SLICE", self._slice))
            stack.enter_context(
                patch("projections.state.State.too_many_detours", lambda _, n: n > 1)
            )
            self.said = stack.enter_context(structlog.testing.capture_logs())
            yield self

    def start_projector(self, name):
        return self.timeline.start(projector_process(self.server, self.weather, name))

    def start(self, name, life, *arguments):
        client = SimulatedClient(self.server, self.weather, name, f"inbox-{len(self._clients)}")
        self._clients.append(client)
        return client, self.timeline.start(client.process(life(client.session, *arguments)))

    def see_through(self, name, life, *arguments):
        client, _ = self.start(name, life, *arguments)
        self.timeline.run(300_000, until=lambda: client.finished)

    def _storm(self):
        self.weather.worsen()
        for name in workload.AGENTS:
            self._employ(name)
        _, self._workers["operator"] = self.start("operator", workload.operator, self.draw, 1.0)
        self.timeline.start(self._mischief())
        self.timeline.later(STORM, self._calm)
        self.timeline.run(STORM)

    def _employ(self, name):
        _, self._workers[name] = self.start(name, workload.agent, self.draw, 1.0)

    def _calm(self):
        self.weather.clear()
        for process in self._workers.values():
            self.timeline.kill(process)

    def _mischief(self):
        weather, draw = self.weather, self.draw
        for _ in range(STORM // 1000 - 1):
            yield 1000
            if weather.strikes("agent killed"):
                name = draw.choice(workload.AGENTS)
                self.timeline.kill(self._workers[name])
                self._employ(name)
            if weather.strikes("clock set forward"):
                self.server.set_clock(draw.choice([weather.delay(), 3_600_000]))
            if weather.strikes("clock set back"):
                self.server.set_clock(-draw.choice([weather.delay(), 3_600_000]))
            if weather.strikes("server away"):
                weather.take_server_away(weather.delay())
