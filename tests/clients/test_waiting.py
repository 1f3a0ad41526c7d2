import asyncio
import contextlib
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dispatcher import AsyncClient, Client, WarpError
from events import facts, requests
from events.values import SourceTicket
from tests.harness import LiveQueue, RedisServer, eventually


def until_waiting(queue, count):
    """Move the clock past their short first waits, so that only a wake-up makes them ask again."""

    def waits():
        engine = queue.service.projector.engine
        return (
            [waiter.ask.wait for waiter in list(engine.waiters.waiting.values())] if engine else []
        )

    eventually(lambda: len(waits()) == count)
    queue.advance(seconds=1)
    eventually(lambda: sum(wait > 1000 for wait in waits()) == count)


def in_thread(action):
    pool = ThreadPoolExecutor(1)
    future = pool.submit(action)
    pool.shutdown(wait=False)
    return lambda: future.result(timeout=10)


def wait_blocking(queue, agent, **options):
    with Client(queue.url, queue.name, agent) as client:
        return client.next(60, **options)


def wait_awaiting(queue, agent, **options):
    async def wait():
        async with AsyncClient(queue.url, queue.name, agent) as client:
            return await client.next(60, **options)

    return asyncio.run(wait())


@pytest.fixture(params=[wait_blocking, wait_awaiting])
def waiter(request):
    def start(queue, agent, place=1, **options):
        result = in_thread(lambda: request.param(queue, agent, **options))
        until_waiting(queue, place)
        return result

    return start


def test_a_waiter_sends_nothing_while_it_waits(real_queue, waiter):
    taken = waiter(real_queue, "ada")
    engine = real_queue.service.projector.engine
    cursor, began = engine.cursor, engine.clock.now
    eventually(lambda: engine.clock.now > began + 1300)  # past a silence
    assert engine.cursor == cursor
    real_queue.add("t")
    assert taken().id == "t"


def test_a_new_ticket_goes_to_a_warm_waiter_before_a_cold_one(real_queue, waiter):
    real_queue.epic("e", children=["r0"])
    real_queue.ship("r0", by="ada")
    cold, warm = waiter(real_queue, "bob"), waiter(real_queue, "ada", place=2)
    # The sibling is the best ticket for both, and both have a ticket to be woken for.
    arrivals = (SourceTicket("r1", "R", parent="e", priority=1), SourceTicket("other", "O"))
    real_queue.operator.send(requests.Import(arrivals))
    assert (warm().id, cold().id) == ("r1", "other")


def test_a_lapsed_hold_wakes_a_waiter(real_queue, waiter):
    real_queue.set(hold=8000)
    real_queue.epic("e", children=["r0", "r1"])
    real_queue.ship("r0", by="ada")
    taken = waiter(real_queue, "bob")
    real_queue.advance(seconds=8)
    assert taken().id == "r1"


def test_the_end_of_a_rest_wakes_a_waiter(real_queue, waiter):
    real_queue.set(retry_after=8000)
    real_queue.add("t")
    real_queue.client("ada").release(real_queue.claim("t", by="ada"), failed=True)
    taken = waiter(real_queue, "bob")
    real_queue.advance(seconds=8)
    assert taken().id == "t"


def test_resume_wakes_a_waiter(real_queue, waiter):
    real_queue.operator.send(requests.Pause())
    real_queue.add("t")
    taken = waiter(real_queue, "ada")
    real_queue.operator.send(requests.Resume())
    assert taken().id == "t"


def test_a_waiter_is_woken_only_for_what_its_filters_admit(real_queue, waiter):
    picky, easy = waiter(real_queue, "ada", labels="ui"), waiter(real_queue, "bob", place=2)
    real_queue.add("db")
    assert easy().id == "db"
    real_queue.add("button", labels="ui")
    assert picky().id == "button"


def test_a_waiter_outlasts_a_new_projector(real_queue, waiter):
    taken = waiter(real_queue, "ada")
    real_queue.stop_projector()
    real_queue.start_projector()
    real_queue.add("t")
    assert taken().id == "t"


def test_a_waiter_outlasts_a_projector_that_loses_its_lease_and_wins_it_back(real_queue, waiter):
    taken = waiter(real_queue, "ada")
    real_queue.redis.delete(real_queue.keys.leader)  # as after a laptop's sleep
    real_queue.add("t")
    assert taken().id == "t"


def test_a_waiter_outlasts_a_restart_of_redis(waiter):
    with RedisServer("--appendfsync", "always") as server, LiveQueue(server.url, "q") as queue:
        taken = waiter(queue, "ada")
        server.kill()
        server.start()
        queue.add("t")
        assert taken().id == "t"


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_waiter_costs_no_attempt_and_nobodys_affinity(real_queue, fate):
    real_queue.epic("e", children=["r0"])
    real_queue.ship("r0", by="ada")
    with real_queue.shell.start("next", "--agent", "ada", "--wait", "5m") as process:
        try:
            until_waiting(real_queue, 1)
            process.send_signal(fate)
            taken = in_thread(lambda: wait_blocking(real_queue, "bob"))
            until_waiting(real_queue, 2)
            real_queue.add("r1", parent="e")
            assert taken().id == "r1"
        finally:
            process.kill()
    added, claimed = real_queue.records()[-2:]
    assert claimed.at - added.at <= 5000
    assert (real_queue.show("r1").attempts, real_queue.warm()) == ((), {("ada", "e")})


@contextlib.asynccontextmanager
async def agents(queue, count):
    async with contextlib.AsyncExitStack() as stack:
        clients = [AsyncClient(queue.url, queue.name, f"a{n}") for n in range(count)]
        yield [await stack.enter_async_context(client) for client in clients]


def test_hundreds_of_waiters_each_get_their_own_ticket_though_others_are_cancelled(real_queue):
    async def night():
        async with agents(real_queue, 1200) as fleet:
            waits = [asyncio.create_task(client.next(60)) for client in fleet]
            await asyncio.to_thread(until_waiting, real_queue, 1200)
            for cancelled in waits[::2]:
                cancelled.cancel()
            rows = tuple(SourceTicket(f"t{n}", "T") for n in range(600))
            await fleet[0].send(requests.Import(rows))
            return await asyncio.wait_for(asyncio.gather(*waits[1::2]), 15)

    assert len({claim.id for claim in asyncio.run(night())}) == 600


def test_a_call_cancelled_at_any_moment_leaves_no_claim_behind(real_queue):
    real_queue.epic("e", children=[f"r{n}" for n in range(41)])
    real_queue.ship("r0", by="a0")

    async def night():
        async with agents(real_queue, 1) as [client]:
            await client.send(requests.Ping())
            for turns in range(40):
                call = asyncio.create_task(client.next())
                for _ in range(turns):
                    await asyncio.sleep(0)
                call.cancel()
                with contextlib.suppress(asyncio.CancelledError):
                    await client.hand_back(await call)

    asyncio.run(night())
    assert any(isinstance(record.event, facts.Returned) for record in real_queue.records())
    assert (real_queue.state.claims, real_queue.warm()) == ({}, {("a0", "e")})


def test_agents_drain_a_queue_once_across_restarts_of_redis_and_the_projector():
    async def agent(client, done):
        while claim := await client.next():
            done.append((await client.complete(claim)).id)

    def blocking_agent(client, done):
        while claim := client.next():
            done.append(client.complete(claim).id)

    def upheaval(done):
        eventually(lambda: len(done) > 100)
        server.kill()
        server.start()
        eventually(lambda: len(done) > 500)
        queue.stop_projector()
        queue.start_projector()

    async def night(done):
        async with agents(queue, 16) as fleet:
            await asyncio.gather(
                asyncio.to_thread(upheaval, done),
                asyncio.to_thread(blocking_agent, queue.client("bob"), done),
                *(agent(client, done) for client in fleet),
            )
        return done

    with RedisServer("--appendfsync", "always") as server, LiveQueue(server.url, "q") as queue:
        ids = [f"t{n}" for n in range(2000)]
        queue.operator.send(requests.Import(tuple(SourceTicket(id, "T") for id in ids)))
        assert sorted(asyncio.run(night([]))) == sorted(ids)


def test_calls_go_on_while_agents_fill_the_loops_own_threads(real_queue):
    real_queue.add("t")
    finished = threading.Event()

    async def night():
        loop = asyncio.get_running_loop()
        loop.set_default_executor(ThreadPoolExecutor(1))
        loop.run_in_executor(None, finished.wait)
        try:
            async with agents(real_queue, 1) as [client]:
                return await asyncio.wait_for(client.ready(), 10)
        finally:
            finished.set()

    assert [line.id for line in asyncio.run(night())] == ["t"]


def test_a_client_serves_one_event_loop_after_another(real_queue):
    client = AsyncClient(real_queue.url, real_queue.name, "ada")
    asyncio.run(client.add("T", id="t"))

    async def later():
        async with client:
            return await client.next()

    assert asyncio.run(later()).id == "t"


def test_closing_a_client_ends_the_calls_that_still_wait(real_queue):
    async def night():
        async with agents(real_queue, 1) as [client]:
            wait = asyncio.create_task(client.next(60))
            await asyncio.to_thread(until_waiting, real_queue, 1)
        await asyncio.wait_for(wait, 10)

    with pytest.raises(WarpError, match="closed"):
        asyncio.run(night())
