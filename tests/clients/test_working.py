import asyncio
import contextlib
import sys

import pytest

from dispatcher import AsyncClient, BadInput, Claim, Refused
from events import facts
from tests.clients.leases import lease_left, outlive_a_lease
from tests.harness import eventually


@pytest.fixture(params=["blocking", "awaiting"])
def work(request, real_queue):
    """Runs a body under ada's `working()`, on each client."""

    def blocking(body, **options):
        with real_queue.client("ada").working(**options) as claim:
            return body(claim)

    async def awaiting(body, **options):
        ada = AsyncClient(real_queue.url, real_queue.name, "ada")
        async with ada, ada.working(**options) as claim:
            return await asyncio.to_thread(body, claim)

    if request.param == "blocking":
        return blocking
    return lambda body, **options: asyncio.run(awaiting(body, **options))


def events_of(queue, kind):
    return [record.event for record in queue.records() if isinstance(record.event, kind)]


def test_an_empty_queue_gives_the_block_none(work):
    assert work(lambda claim: claim) is None


def test_the_end_of_the_block_completes_the_ticket_with_what_was_reported(real_queue, work):
    real_queue.epic("e", children=["r0", "r1"])

    def body(claim):
        assert isinstance(claim, Claim)
        claim.report(note="see lex.py", tokens_used=1200)
        claim.report(ref="warp/r0")

    work(body)
    [done] = events_of(real_queue, facts.Completed)
    assert (done.note, done.ref, done.tokens_used) == ("see lex.py", "warp/r0", 1200)
    assert work(lambda claim: (claim.id, claim.previous.note)) == ("r1", "see lex.py")


def test_an_exception_is_a_failed_attempt_and_passes_through(real_queue, work):
    real_queue.add("t")

    def body(claim):
        raise ValueError("no parser \udcff" + "x" * 100_000)

    with pytest.raises(ValueError, match="no parser"):
        work(body)
    [attempt] = real_queue.show("t").attempts
    assert attempt.reason.startswith("ValueError: no parser")


@pytest.mark.parametrize(
    ("stop", "outcome"),
    [(KeyboardInterrupt(), "released"), (SystemExit(0), "released"), (SystemExit(1), "failed")],
)
def test_an_interruption_is_no_failure(real_queue, stop, outcome):
    real_queue.add("t")
    with pytest.raises(type(stop)), real_queue.client("ada").working():
        raise stop
    assert (real_queue.show("t").status, real_queue.outcomes("t")) == ("open", [outcome])


def test_a_cancelled_block_is_no_failure(real_queue):
    real_queue.add("t")

    async def agent():
        async with AsyncClient(real_queue.url, real_queue.name, "ada") as ada, ada.working():
            asyncio.current_task().cancel()
            await asyncio.Event().wait()

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(agent())
    ticket = real_queue.show("t")
    assert (ticket.ready, real_queue.outcomes("t")) == (True, ["released"])


@pytest.mark.parametrize(("ending", "status"), [("complete", "done"), ("release", "open")])
@pytest.mark.parametrize("lost_before", [False, True])
def test_a_block_may_end_its_own_claim(real_queue, work, ending, status, lost_before):
    real_queue.add("t")
    if lost_before:
        real_queue.claim("t", by="ada")
        real_queue.operator.release("t", force=True)
    work(getattr(real_queue.client("ada"), ending))
    assert real_queue.show("t").status == status


def test_a_split_ticket_comes_back_after_its_subtasks(real_queue, work):
    real_queue.add("t")
    work(lambda claim: real_queue.add("part", parent=claim.id))
    assert [work(lambda claim: claim.id) for _ in range(2)] == ["part", "t"]
    assert real_queue.outcomes("t") == ["split", "done"]


def test_a_block_learns_that_its_claim_was_taken_away(real_queue, work):
    real_queue.add("t")

    def body(claim):
        assert not claim.lost
        real_queue.operator.release("t", force=True)
        real_queue.ship("t", by="bob")
        eventually(lambda: claim.lost)

    with pytest.raises(Refused) as refused:
        work(body, lease=1)
    assert refused.value.code == "claim_lost"


@pytest.mark.parametrize(
    ("configured", "given", "lease"),
    [(3_600_000, None, 60_000), (5000, None, 5000), (3_600_000, 7, 7000)],
)
def test_the_lease_is_a_minute_unless_a_shorter_one_is_set(real_queue, configured, given, lease):
    real_queue.set(lease=configured)
    real_queue.add("t")
    with real_queue.client("ada").working(lease=given):
        assert real_queue.state.claims["t"].lease == lease


def test_heartbeats_carry_a_claim_past_its_lease_and_through_an_outage(real_queue, work):
    real_queue.add("t")

    def body(claim):
        real_queue.stop_projector()
        real_queue.start_projector()
        outlive_a_lease(real_queue, claim.id)

    work(body)
    ticket = real_queue.show("t")
    assert (ticket.status, real_queue.outcomes("t")) == ("done", ["done"])


@pytest.fixture
def kept(real_queue):
    """A claim, a process, and `warp heartbeat --while-pid` once it has taken the claim over."""
    real_queue.add("t")
    real_queue.claim("t", by="ada")
    shell = real_queue.shell
    with contextlib.ExitStack() as stack:
        agent = stack.enter_context(shell.start("-c", "input()", program=sys.executable, stdin=-1))
        words = ("heartbeat", "t", "--agent", "ada", "--while-pid", agent.pid)
        keeper = stack.enter_context(shell.start(*words))
        stack.callback(keeper.kill)
        stack.callback(agent.kill)
        eventually(lambda: lease_left(real_queue, "t") <= 60)
        yield agent, keeper


def test_while_pid_stops_with_the_process_and_the_lease_then_lapses(real_queue, kept):
    agent, keeper = kept
    outlive_a_lease(real_queue, "t")
    agent.kill()  # and nobody collects it
    assert keeper.wait() == 0
    assert real_queue.show("t").status == "claimed"
    real_queue.advance(seconds=61)
    assert real_queue.show("t").ready


def test_while_pid_stops_with_the_claim_and_never_keeps_a_later_one(real_queue, kept):
    real_queue.client("ada").release("t")
    real_queue.claim("t", by="ada")
    assert kept[1].wait() == 0


def test_while_pid_reports_a_lost_claim(real_queue, kept):
    real_queue.operator.release("t", force=True)
    assert kept[1].wait() == 4


def test_while_pid_needs_a_process(real_queue):
    words = ("heartbeat", "t", "--agent", "ada", "--while-pid", 2**31 - 1)
    assert "no process" in real_queue.shell.run(*words, expect=2).stderr


def test_a_report_past_a_limit_is_refused_where_it_is_made(real_queue):
    real_queue.add("t")
    with real_queue.client("ada").working() as claim, pytest.raises(BadInput, match="note"):
        claim.report(note="x" * 20_000)
    assert real_queue.show("t").status == "done"


def test_a_block_that_fails_or_loses_its_claim_keeps_its_cost(real_queue):
    real_queue.set(retry_after=0)
    real_queue.add("t")
    ada = real_queue.client("ada")

    def work(cost, trouble):
        with ada.working() as claim:
            claim.report(cost_usd=cost, usage={"input": 7})
            trouble()

    with pytest.raises(ZeroDivisionError):
        work(1.5, lambda: 1 / 0)
    with pytest.raises(Refused, match="was lost"):
        work(0.25, lambda: real_queue.operator.release("t", force=True))
    attempts = real_queue.show("t").attempts
    assert [(each.outcome, each.cost_usd, each.tokens) for each in attempts] == [
        ("failed", 1.5, 7),
        ("released", 0.25, 7),
    ]


def test_a_block_can_ask_or_defer(real_queue, work):
    real_queue.add("asks")
    real_queue.add("defers")
    work(lambda claim: claim.report(question="Which port?"))
    work(lambda claim: claim.report(retry_at=claim.lease_expires_at))
    assert real_queue.show("asks").reason == "asks is blocked (Which port?)"
    assert (real_queue.outcomes("defers"), real_queue.ready()) == (["deferred"], [])
