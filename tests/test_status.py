from msgspec.structs import replace

from dispatcher.client.status import queue_status
from dispatcher.explain.report import report
from events.requests import Announce
from events.values import RunStatus

MIDNIGHT = 4_102_444_800_000


def test_status_shows_a_runs_budget_and_wait_until_it_ends(real_queue):
    run = RunStatus(
        name="night",
        started_at=1,
        max_cost=40.0,
        cost_usd=12.5,
        waiting_for="a usage limit",
        waiting_until=MIDNIGHT,
    )
    real_queue.operator.send(Announce(run))
    shown = real_queue.shell.run("status", env={"TZ": "UTC"}).stdout
    assert "$12.50 of its $40.00" in shown
    assert "until 2100-01-01 00:00:00: a usage limit" in shown
    [listed] = real_queue.shell.json("status")["runs"]
    assert (listed["waiting_until"], listed["max_cost"]) == ("2100-01-01T00:00:00.000Z", 40)

    real_queue.operator.send(Announce(replace(run, ended_at=2)))
    assert real_queue.shell.json("status")["runs"] == []


def test_a_run_that_falls_silent_is_over_until_it_is_heard_again(real_queue):
    def runs():
        status = real_queue.operator.read(queue_status)
        night = real_queue.operator.read(lambda source, seen: report(source, None, seen.now))
        return [run.name for run in status.runs], [run.waiting_for for run in night.runs]

    announce = Announce(RunStatus("night", 1, waiting_for="a usage limit"))
    real_queue.operator.send(announce)
    real_queue.advance(minutes=2)
    assert runs() == (["night"], ["a usage limit"])
    real_queue.advance(minutes=2)
    assert runs() == ([], [""])
    real_queue.operator.send(announce)
    assert runs() == (["night"], ["a usage limit"])
