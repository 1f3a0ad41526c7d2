import asyncio

from redis.asyncio.connection import AbstractConnection

from dispatcher import Runtime
from dispatcher.client.session import Session
from dispatcher.client.transport.steps import Sleep
from events.requests import Next


def test_a_run_does_not_call_the_queue_empty_while_its_own_claim_is_on_the_way(
    project, monkeypatch
):
    ask, read_response = Session.send, AbstractConnection.read_response

    def overtaken_by_its_ping(session, request, *rest, **options):
        if isinstance(request, Next):
            yield Sleep(0.1)
        return (yield from ask(session, request, *rest, **options))

    async def slow_with_a_claim(connection, *rest, **options):
        reply = await read_response(connection, *rest, **options)
        if '"type":"claim"' in str(reply):
            await asyncio.sleep(1)
        return reply

    monkeypatch.setattr(Session, "send", overtaken_by_its_ping)
    monkeypatch.setattr(AbstractConnection, "read_response", slow_with_a_claim)
    monkeypatch.setenv("XDG_STATE_HOME", str(project.folder / "state"))
    monkeypatch.chdir(project.folder)
    project.queue.add("only")
    runtime = Runtime(project.queue.url, project.queue.name, until_empty=True)
    runtime.spawn("ada", ["true"])
    assert runtime.run().counts["done"] == 1
