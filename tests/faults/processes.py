"""A queue made of real processes: Redis on a unix socket, two projectors, and busy clients."""

import json
import multiprocessing
import random
import signal
import subprocess
import time
from unittest.mock import patch

from dispatcher import Client
from dispatcher.client.transport.wire import Mailbox
from dispatcher.redis import Server, probe
from events.encoding import decode_request
from events.keys import Keys
from tests.faults import workload
from tests.faults.checker import History
from tests.faults.memory import projections_from
from tests.harness import RedisServer, Shell, eventually

QUEUE = "chaos"
KEYS = Keys(QUEUE)

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([__name__])


def live(url, name, journal, life, *arguments):
    """Run one life of the workload with the real client, and keep its journal."""
    seal = Mailbox.seal

    def seal_and_note(mailbox, exchange):
        payload = seal(mailbox, exchange)
        session.sending(decode_request(payload))
        return payload

    def note(line):
        file.write(json.dumps(line).encode() + b"\n")

    with (
        journal.open("wb", buffering=0) as file,
        Client(url, QUEUE) as client,
        patch.object(Mailbox, "seal", seal_and_note),
    ):
        session = workload.Witness(client.session.link, name, note, timeout=30)
        client.run(life(session, *arguments))


class Site:
    """Its clients end by themselves after `seconds`, whatever becomes of this process."""

    def __init__(self, draw, seconds):
        self.server = RedisServer("--appendfsync", "always")
        self.redis = Server(self.server.url).connect()
        self.projectors = []
        self.clients = {}
        self._draw, self._end = draw, time.monotonic() + seconds
        self._journals = []

    def open(self):
        self.projectors = [self.start_projector() for _ in range(2)]
        live(self.server.url, "founder", self._new_journal(), workload.founder, self._draw)
        for name in (*workload.AGENTS, "operator"):
            self.start_client(name)
        eventually(lambda: all(path.exists() for path in self._journals), 60)

    def start_projector(self):
        shell = Shell({"WARP_REDIS_URL": self.server.url, "WARP_QUEUE": QUEUE})
        with (self.server.path / "projectors.log").open("a") as said:
            return shell.start("serve", stdout=subprocess.DEVNULL, stderr=said)

    def start_client(self, name):
        life, pace = (workload.operator, 0.04) if name == "operator" else (workload.agent, 0.1)
        draw = random.Random(self._draw.random())
        arguments = (self._end, self.server.url, name, self._new_journal(), life, draw, pace)
        self.clients[name] = _forks.Process(target=_live_until, args=arguments, daemon=True)
        self.clients[name].start()

    def leader(self):
        """The projector that has the lease, if it is still running."""
        lease = self.redis.get(KEYS.leader)
        pid = lease and json.loads(lease)["pid"]
        return next((each for each in self.projectors if each.pid == pid), None)

    def events(self):
        return self.redis.xlen(KEYS.events)

    def conclude(self):
        """Send the clients home, finish what they left, and collect the history."""
        self._end_clients()
        give_up = time.monotonic() + 60
        while time.monotonic() < give_up:
            live(self.server.url, "sweeper", self._new_journal(), workload.sweeper, 2.5)
            summary = json.loads(self.redis.get(KEYS.summary))
            if not summary["counts"]["claimed"] + summary["counts"]["ready"] and self._is_still():
                break
        self._end_projectors()
        log = [json.loads(fields[b"e"]) for _, fields in self.redis.xrange(KEYS.events)]
        journals = [_lines(path) for path in self._journals if path.exists()]
        return History(log, journals, self._projections())

    def tracebacks(self):
        return (self.server.path / "projectors.log").read_text().split("Traceback")[1:]

    def _is_still(self):
        """Whether the log stands still for longer than any ticket rests."""
        before = self.events()
        time.sleep(1.5)
        return self.events() == before

    def _projections(self):
        redis = self.redis
        names = list(redis.scan_iter(Keys.pattern(KEYS.affinities)))
        affinities = {name.decode(): value for name in names if (value := redis.get(name))}
        tickets, ready = redis.hgetall(KEYS.tickets), redis.zrange(KEYS.ready, 0, -1)
        now = probe(redis, KEYS).now
        return projections_from(KEYS, now, redis.get(KEYS.summary), tickets, ready, affinities)

    def _new_journal(self):
        self._journals.append(self.server.path / f"journal-{len(self._journals)}")
        return self._journals[-1]

    def _end_clients(self):
        for client in self.clients.values():
            client.kill()
            client.join()

    def _end_projectors(self):
        for projector in self.projectors:
            projector.kill()
            projector.wait()

    def __enter__(self):
        self.server.__enter__()
        return self

    def __exit__(self, *_):
        self._end_clients()
        self._end_projectors()
        self.redis.close()
        self.server.__exit__()


def _live_until(end, *arguments):
    signal.alarm(max(1, round(end - time.monotonic())))
    live(*arguments)


def _lines(journal):
    """The last line of a client that was killed may be unfinished."""
    return [json.loads(line) for line in journal.read_bytes().split(b"\n")[:-1]]
