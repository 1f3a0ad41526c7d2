"""What the tests stand on: servers, a queue whose clock they move, and the command line."""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from functools import partial
from pathlib import Path

import pytest
import redis

from dispatcher import Client, WarpError
from dispatcher.embedded.program import redis_environment
from dispatcher.projector.clock import QueueClock
from dispatcher.projector.service import Service
from dispatcher.redis import Server
from events import requests
from events.keys import Keys
from events.log import Log

ROOT = Path(__file__).parent.parent
BIN = Path(sys.executable).parent


def eventually(condition, seconds=20):
    """Wait for another process or thread to get somewhere."""
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.01)
    return result


class RedisServer:
    """A redis-server of the test's own, on a unix socket."""

    def __init__(self, *options):
        self._folder = tempfile.TemporaryDirectory(prefix="warp-")
        self.path = Path(self._folder.name)
        self.url = f"unix://{self.path}/s"
        self.options = options

    def start(self):
        command = ["redis-server", "--port", "0", "--unixsocket", f"{self.path}/s", "--save", ""]
        command += ["--appendonly", "yes", *self.options]
        self.process = subprocess.Popen(
            command, cwd=self.path, env=redis_environment(), stdout=subprocess.DEVNULL
        )
        eventually(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        try:
            with Server(self.url).connect() as client:
                return client.ping()
        except redis.AuthenticationError:
            return True
        except redis.ConnectionError:
            return False

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()


class Shell:
    """Runs the installed executables."""

    def __init__(self, variables, cwd=None, programs=BIN):
        path = f"{programs}{os.pathsep}{os.environ['PATH']}"
        self.env = {**os.environ, "PATH": path, **variables}
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process compiles warp anew
        self.cwd, self.programs = cwd, programs

    def start(self, *words, program="warp", env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "cwd": self.cwd, **options}
        command = [self.programs / program, *map(str, words)]
        return subprocess.Popen(command, env={**self.env, **(env or {})}, text=True, **options)

    def run(self, *words, expect=0, input="", **options):
        with self.start(*words, stdin=subprocess.PIPE, **options) as process:
            try:
                out, err = process.communicate(input, timeout=120)
            finally:
                process.kill()
        assert "Traceback" not in err, err
        assert expect in (None, process.returncode), (process.returncode, out, err)
        return subprocess.CompletedProcess(words, process.returncode, out, err)

    def json(self, *words, **options):
        return json.loads(self.run(*words, "--json", **options).stdout)


class MovableClock(QueueClock):
    """A queue's clock that makes, at its next tick, the moves that a test has asked for."""

    def __init__(self, moves, now, offset):
        super().__init__(now, offset)
        self._moves = moves

    def tick(self, server_time, taking_over=False):
        while self._moves:
            step, absent = self._moves.popleft()
            self.offset += step
            self.now += 0 if absent else step
        return super().tick(server_time, taking_over)


class LiveQueue:
    """A real projector in a thread. `by` is an agent's name, or `loop/agent`."""

    def __init__(self, url, name):
        self.url, self.name, self.keys = url, name, Keys(name)
        self.redis = Server(url).connect()
        self.shell = Shell({"WARP_REDIS_URL": url, "WARP_QUEUE": name})
        self._clients = {}
        self._moves = deque()
        self.operator = self.client()
        self.start_projector()

    def start_projector(self, **options):
        make_clock = partial(MovableClock, self._moves)
        self.service = Service(Server(self.url), self.keys, make_clock=make_clock, **options)
        self._thread = threading.Thread(target=self.service.run, daemon=True)
        self._thread.start()
        eventually(lambda: self.operator.read(lambda _, seen: seen.leader))

    def stop_projector(self):
        self.service.stopping.set()
        self.redis.xadd(
            self.keys.requests, {"request": '{"id":"-","inbox":"-","ask":{"op":"ping"}}'}
        )
        self._thread.join()
        self.service.disconnect()

    def client(self, by=None, scope=None):
        if (by, scope) not in self._clients:
            loop, _, agent = (by or "").rpartition("/")
            self._clients[by, scope] = Client(self.url, self.name, agent, loop, scope)
        return self._clients[by, scope]

    @property
    def state(self):
        return self.service.projector.state

    def advance(self, seconds=0, minutes=0, absent=False):
        """Move the queue's clock. With `absent`, no projector ran meanwhile."""
        eventually(lambda: self.service.projector.engine)
        self._moves.append((round((seconds + 60 * minutes) * 1000), absent))
        while self._moves:
            self.operator.send(requests.Ping())
        self.operator.send(requests.Ping())

    def set(self, **settings):
        for key, value in settings.items():
            self.operator.send(requests.Configure(key, value))

    def add(self, id, **fields):
        return self.operator.add(fields.pop("title", f"Ticket {id}"), id=id, **fields)

    def epic(self, id, children=(), **fields):
        self.add(id, epic=True, parent=fields.pop("parent", None))
        for child in children:
            self.add(child, parent=id, **fields)

    def claim(self, ticket, by, **options):
        return self.client(by).claim(ticket, **options)

    def next(self, by, **options):
        return self.client(by).next(**options)

    def ship(self, ticket, by, **options):
        return self.client(by).complete(self.claim(ticket, by), **options)

    def ready(self, by=None, **options):
        return [
            line.id for line in self.client(by).ready(**{"peek": True, "limit": None, **options})
        ]

    def warm(self):
        return {(each.agent_id, each.parent_id) for each in self.operator.affinities()}

    def show(self, ticket):
        return self.operator.show(ticket)

    def outcomes(self, ticket):
        return [attempt.outcome for attempt in self.show(ticket).attempts]

    def records(self):
        return list(Log(self.redis, self.keys).records())

    def refusal(self, by=None, **call):
        """The code with which `method=ticket` fails, having logged nothing."""
        method, ticket = next(iter(call.items()))
        del call[method]
        before = self.redis.xlen(self.keys.events)
        with pytest.raises(WarpError) as refused:
            getattr(self.client(by), method)(ticket, **call)
        assert self.redis.xlen(self.keys.events) == before
        return refused.value.code

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._thread.is_alive():
            self.stop_projector()
        for client in self._clients.values():
            client.close()
        for key in self.redis.scan_iter(Keys.pattern(self.keys.prefix)):
            self.redis.delete(key)
        self.redis.close()
