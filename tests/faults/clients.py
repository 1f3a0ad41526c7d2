"""The real client logic, run over a network that loses, delays and repeats."""

import itertools
from types import SimpleNamespace

import msgspec
from redis.exceptions import ConnectionError, RedisError

from dispatcher.client.transport.link import Link
from dispatcher.client.transport.steps import SILENCE, Exchange, Work
from dispatcher.redis import Leader, Probe, Server
from events.encoding import decode_replies, encode
from events.requests import Request
from tests.faults.workload import Witness


class _Nowhere(Server):
    def connect(self, node=None):
        return SimpleNamespace(connection_pool=SimpleNamespace(disconnect=lambda **_: None))


def probe(server, weather):
    """Stands in for the client's look at the server."""
    weather.need_server()
    progress, lease = server.get(server.keys.progress, {}), server.get(server.keys.leader)
    now = max(server.time() + int(progress.get(b"offset", 0)), int(progress.get(b"clock", 0)))
    if lease is None or lease != progress.get(b"leader"):
        return Probe(now, None)
    leader = msgspec.json.decode(lease, type=Leader)
    return Probe(now, msgspec.structs.replace(leader, term=progress[b"term"].decode()))


class SimulatedClient:
    def __init__(self, server, weather, name, inbox):
        self._server, self._weather, self._inbox = server, weather, inbox
        self.journal = []
        link = Link(_Nowhere("unix:///simulated"), server.keys)
        self.session = Witness(link, name, self.journal.append, weather.draw.choice([3, 10, 30]))
        self.session.request_numbers = itertools.count(1)  # so that a seed repeats exactly
        self.finished = False

    def process(self, life):
        """Carries out the steps of a call, as `Client.run` does."""
        try:
            step = next(life)
            while True:
                try:
                    result = yield from self._carry_out(step)
                except RedisError as error:
                    step = life.throw(error)
                else:
                    step = life.send(result)
        except StopIteration:
            self.finished = True

    def _carry_out(self, step):
        if isinstance(step, Exchange):
            if step.send:
                self._send(Request(step.id, self._inbox, step.ask, step.deadline, step.by))
            return (yield from self._collect(step.id))
        if isinstance(step, Work):
            return step.run()
        yield round(step.seconds * 1000)
        return None

    def _send(self, request):
        server, weather, payload = self._server, self._weather, encode(request)
        self.session.sending(request)
        weather.need_server()
        if weather.strikes("request lost"):
            raise ConnectionError("the request never arrived")
        if weather.strikes("request delayed"):
            server.timeline.later(weather.delay(), server.append, payload)
            raise ConnectionError("the request is still on its way")
        server.append(payload)
        if weather.strikes("request repeated"):
            server.timeline.later(weather.delay(), server.append, payload)

    def _collect(self, request_id):
        server, weather = self._server, self._weather
        inbox = server.keys.inbox(self._inbox)
        silent_at = server.timeline.now + int(SILENCE * 1000)
        while True:
            weather.need_server()
            if (replies := server.pop(inbox)) is None:
                if server.timeline.now >= silent_at:
                    return None
                yield silent_at - server.timeline.now, inbox
                continue
            if weather.strikes("reply lost"):
                raise ConnectionError("the reply never arrived")
            if weather.strikes("reply delayed"):
                yield weather.delay()
            for reply in decode_replies(replies):
                if reply.id == request_id:
                    return reply.answer
