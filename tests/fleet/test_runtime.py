"""Fleets at work, with real commands on a real queue."""

import asyncio
import contextlib
import json
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from msgspec.structs import replace
from rich.console import Console

from dispatcher import BadInput, Placement, Runtime, Supervisor
from dispatcher.cli.run_table import RunTable
from dispatcher.fleet.declared import spawn_declared
from dispatcher.fleet.language.checker import check
from dispatcher.run.agent import Agent
from dispatcher.run.agents.command import CommandDriver
from dispatcher.run.agents.driver import Reply
from dispatcher.run.config import Config
from dispatcher.run.profiles import Profile
from dispatcher.run.runner import Runner
from dispatcher.run.signals import run_in_foreground
from dispatcher.run.verdict import Broken, Passed
from events import facts
from events.values import Caller
from tests.harness import ROOT, eventually
from tests.run.night import MovingClock
from tests.run.project import LINGER, Project, are_gone, outcomes

WHERE = 'echo "$WARP_AGENT $WARP_WORKER ${PWD##*/} $WARP_TICKET" >> "$HERE/seen"'
CRASHING = f"{WHERE}; case $WARP_TICKET in *crash*) kill -9 $$;; esac"


@pytest.fixture
def project(real_queue, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("HERE", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    real_queue.set(max_attempts=1)
    with contextlib.closing(Project(real_queue, tmp_path)) as made:
        yield made


def start(project, text, body, *options):
    project.script(body, "agents/Coder")
    (project.folder / "fleet.mty").write_text(text)
    words = ("fleet", "run", "fleet.mty", "--json", "--worker-dir", "wt/{worker}")
    return project.start(*words, *options)


def drain(project, text, body, *options, expect=0):
    return project.finish(start(project, text, body, "--until-empty", *options), expect)


def add(project, *tickets):
    """Each is labelled with its first letter."""
    for ticket in tickets:
        project.queue.add(ticket, labels=ticket[0])


def places(project, agent):
    return [tuple(line.split()[1:3]) for line in project.lines() if line.startswith(f"{agent} ")]


def test_a_sticky_agent_runs_only_on_its_worker_also_after_a_crash(project):
    add(project, "d1", "d2-crash", "d3", "d4", *(f"x{n}" for n in range(8)))
    text = """supervisor Night {
        agent docs(): Coder with affinity = sticky, worker = 2 { label = "d" }
        agent one(): Coder { label = "x" }
        agent two(): Coder { label = "x" }
        agent three(): Coder { label = "x" }
    }"""
    summary = drain(project, text, CRASHING, "--workers", 3, expect=1)
    assert places(project, "docs") == [("2", "2")] * 4
    assert summary["counts"] == {"done": 11, "failed": 1}
    assert "docs is restarted: sticky, worker 2" in project.told


def test_elastic_agents_spread_over_idle_workers(project):
    add(project, "t1", "t2", "t3")
    meet = f'{WHERE}; until [ "$(wc -l < "$HERE/seen")" -eq 3 ]; do sleep 0.02; done'
    drain(project, "agent a(): Coder  agent b(): Coder  agent c(): Coder", meet, "--workers", 3)
    assert sorted(line.split()[1] for line in project.lines()) == ["0", "1", "2"]


def test_count_makes_several_agents_and_gives_each_a_worker(project):
    add(project, "t1", "t2", "t3")
    meet = f'{WHERE}; until [ "$(wc -l < "$HERE/seen")" -eq 3 ]; do sleep 0.02; done'
    drain(project, "agent a(): Coder { count = 3 }", meet)
    assert sorted(line.split()[0] for line in project.lines()) == ["a-0", "a-1", "a-2"]


def test_a_broken_worker_costs_a_fleet_none_of_its_elastic_agents(project):
    add(project, "a1", "a2", "b1", "b2", "c1", "c2")
    (project.folder / "wt").mkdir()
    project.touch("wt/0")
    text = "".join(f'agent {name}(): Coder {{ label = "{name}" }}\n' for name in "abc")
    summary = drain(project, text, WHERE, "--workers", 2, expect=1)
    assert summary["counts"] == {"done": 6, "failed": 0, "unstarted": 1}
    assert summary["message"].startswith("Worker 0 is out of use")


def test_a_worker_on_which_every_command_fails_puts_no_elastic_agent_down(project):
    project.queue.set(max_attempts=3, retry_after=1)
    add(project, *(f"{name}{number}" for name in "abc" for number in range(5)))
    text = "".join(f'agent {name}(): Coder {{ label = "{name}" }}\n' for name in "abc")
    summary = drain(project, text, '[ "$WARP_WORKER" = 1 ]', "--workers", 2)
    assert summary["counts"]["done"] == 15


@pytest.mark.parametrize(("broken", "done"), [({0}, 4), ({0, 1}, 0)])
def test_an_elastic_agent_stays_down_only_if_it_can_start_on_no_worker(project, broken, done):
    class Choosy(CommandDriver):
        def conversation(self, journal):
            return contextlib.nullcontext(self)

        async def reply(self, request):
            worker = int(request.command.environment["WARP_WORKER"])
            return Reply(Broken("agent", "no") if worker in broken else Passed())

    add(project, "t1", "t2", "t3", "t4")
    queue = project.queue
    options = Config(url=queue.url, queue=queue.name, workers=2, worker_dir=".")
    agent = Agent(caller=Caller("a"), profiles=[Profile(name="a")])
    runner = Runner(
        [agent],
        replace(options, until_empty=True),
        lambda _: None,
        driver_for=lambda setting, _, words: Choosy(setting.launcher, words),
    )
    summary = run_in_foreground(runner)
    assert (summary.counts["done"], summary.counts["unstarted"]) == (done, len(broken))
    assert summary.ok == bool(done)


def test_a_driver_takes_the_arguments_as_words_for_its_program(project):
    runtime = Runtime(project.queue.url, project.queue.name)
    fleet = check('agent a("--model", "a/b", ...) { driver = claude, count = 2 }')
    spawn_declared(runtime, fleet, project.folder, ["--x"])
    program = ("claude", ("--model", "a/b", "--x"))
    agents = runtime.runner.agents
    assert [(it.name, it.profile.program) for it in agents] == [("a-0", program), ("a-1", program)]


def test_an_idle_worker_steals_an_elastic_agent_whose_worker_is_taken(project):
    text = """agent roamer(): Coder { label = "r" }
        agent zero(): Coder with worker = 0 { label = "z" }
        agent one(): Coder with worker = 1 { label = "o" }"""
    body = f'{WHERE}; [ $WARP_AGENT = roamer ] || until [ -e "$HERE/go" ]; do sleep 0.02; done'
    add(project, "r1")
    run = start(project, text, body, "--workers", 2, "--max-tickets", 3)
    eventually(project.events)
    home = int(places(project, "roamer")[0][0])
    add(project, ["z1", "o1"][home])
    eventually(lambda: len(project.lines()) == 2)
    add(project, "r2")
    eventually(lambda: len(project.events()) == 2)
    project.touch("go")
    project.finish(run)
    assert f"roamer is stolen from worker {home} by worker {1 - home}" in project.told


@pytest.mark.parametrize(
    ("override", "worker"), [("worker = 1", "1"), ("affinity = sticky", "0"), ("restart = 9", "2")]
)
def test_an_override_takes_effect_on_restart(project, override, worker):
    add(project, "t1", "t2-crash", "t3")
    text = f"supervisor S with {override} {{ agent a(): Coder with worker = 2 }}"
    drain(project, text, CRASHING, "--workers", 3, expect=1)
    assert [place for place, _ in places(project, "a")] == ["2", "2", worker]


@pytest.mark.parametrize(
    ("text", "options", "code"),
    [
        ("agent b(): Coder with worker = 2", ("--workers", 2), "MT5021"),
        ("supervisor S with worker = 2 { agent b(): Coder }", ("--workers", 2), "MT5021"),
        ("agent b(): Coder with worker = 1", ("--deterministic",), "MT2036"),
    ],
)
def test_a_bad_pin_stops_the_run_before_anything_is_claimed(project, text, options, code):
    add(project, "t1")
    report = drain(project, f"agent a(): Coder\n{text}", WHERE, *options, expect=2)
    assert [(each["code"], each["line"]) for each in report["diagnostics"]] == [(code, 2)]
    assert project.events(facts.Claimed) == []


def test_a_missing_executable_stops_the_run_before_anything_is_claimed(project):
    add(project, "t1")
    failure = drain(project, "agent a(): Coder  agent b(): Writer", WHERE, expect=1)
    assert "agents/Writer cannot start" in failure["message"]
    assert project.events(facts.Claimed) == []


def test_an_agent_that_keeps_failing_stays_down_and_the_others_go_on(project):
    add(project, "b1-crash", "b2-crash", "b3", "g1", "g2", "g3")
    text = """supervisor S with restart = 1 { agent bad(): Coder { label = "b" } }
        agent good(): Coder { label = "g" }"""
    summary = drain(project, text, CRASHING, expect=1)
    assert summary["counts"] == {"done": 3, "failed": 2}
    assert "bad stays down" in summary["message"]
    assert project.queue.ready() == ["b3"]


def test_an_agent_that_never_works_is_no_outage_for_others_with_its_command(project):
    add(project, "g1", *(f"b{number}" for number in range(6)))
    text = 'agent good(): Coder { label = "g" }\nagent bad(): Coder { label = "b" }'
    summary = drain(project, text, '[ "$WARP_AGENT" = good ]', "--deterministic", expect=1)
    assert summary["counts"] == {"done": 1, "failed": 4}
    assert "bad stays down" in summary["message"]


def test_an_agent_that_fails_more_slowly_than_its_window_does_not_park_the_backlog(project):
    add(project, *(f"t{number}" for number in range(9)))
    text = "supervisor S with within = 1ms { agent a(): Coder }"
    summary = drain(project, text, "false", expect=1)
    assert "a stays down: 4 different tickets failed with no success between" in summary["message"]
    assert project.queue.ready() == [f"t{number}" for number in range(4, 9)]


def test_an_agent_that_has_worked_rides_out_an_outage_and_is_not_put_down(project):
    project.queue.set(max_attempts=3)
    add(project, *(f"t{number}" for number in range(9)))
    clock = MovingClock()
    runtime = Runtime(project.queue.url, project.queue.name, until_empty=True, clock=clock)
    runtime.spawn(
        "a",
        [project.script("echo >> seen; case $(($(wc -l < seen))) in [24-8]) exit 1; esac")],
        supervisor=Supervisor(within=86_400),
    )

    def is_over():
        if not runtime.runner.attempts:
            clock.ahead += 60
            project.queue.advance(seconds=5)
        return running.done()

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(runtime.run)
        eventually(is_over)
    assert (running.result().problems, running.result().counts["failed"]) == ([], 6)


def test_an_agent_claims_only_when_a_worker_is_free_and_waits_without_one(project):
    text = 'agent idle(): Coder { label = "i" }  agent busy(): Coder { label = "b" }'
    body = f'{WHERE}; until [ -e "$HERE/go" ]; do sleep 0.02; done'
    add(project, "b1")
    run = start(project, text, body, "--max-tickets", 2)
    eventually(project.lines)
    add(project, "i1")
    eventually(lambda: not project.queue.service.projector.engine.waiters.waiting)
    project.touch("go")
    project.finish(run)
    story = project.events(facts.Claimed | facts.Completed | facts.Returned)
    assert [each.ticket for each in story] == ["b1", "b1", "i1", "i1"]


def test_a_deterministic_run_takes_turns_in_the_order_of_the_file(project):
    add(project, "a1", "a2", "a3", "c1", "c2", "c3")
    text = "".join(f'agent {name}(): Coder {{ label = "{name}" }}\n' for name in "cba")
    body = f"{WHERE}; [ $WARP_TICKET != c2 ] || warp add Late --id b1 --label b"
    summary = drain(project, text, body, "--deterministic")
    assert [ticket for ticket, _ in outcomes(summary)] == ["c1", "a1", "c2", "b1", "a2", "c3", "a3"]


def test_arguments_filters_and_a_timeout_reach_the_agent(project):
    project.queue.add("other", labels="t")
    project.queue.add("t1", labels=["t", "night"])
    text = 'agent a("$x y", ..., obj.affinity): Coder { label = "t", timeout = 500ms }'
    body = 'printf "%s\\n" "$@" > "$HERE/seen"; exec sleep 600'
    summary = drain(project, text, body, "--label", "night", "--", "--model", "small", expect=1)
    assert project.lines() == ["$x y", "--model", "small", "obj.affinity"]
    assert [result["reason"] for result in summary["results"]] == ["timed out after 500ms"]


def test_a_second_ctrl_c_leaves_no_process_behind(project):
    add(project, "t1")
    run = start(project, "agent a(): Coder  agent b(): Coder", LINGER)
    pids = project.pids()
    run.send_signal(signal.SIGINT)
    eventually(lambda: "Ctrl-C again" in project.told)
    run.send_signal(signal.SIGINT)
    assert outcomes(project.finish(run, expect=130)) == [("t1", "interrupted")]
    assert are_gone(pids)
    assert project.queue.ready() == ["t1"]


def test_the_host_api_spawns_an_agent_with_a_placement_and_no_file(project):
    add(project, "t1", "t2-crash", "t3")
    heard = []
    where = (project.queue.url, project.queue.name)
    runtime = Runtime(
        *where, workers=3, worker_dir="wt/{worker}", until_empty=True, on_event=heard.append
    )
    moving = Supervisor(placement=Placement.sticky(1))
    runtime.spawn("a", ["sh", "-c", CRASHING], placement=Placement.sticky(2), supervisor=moving)
    with pytest.raises(BadInput, match="MT5021"):
        runtime.spawn("b", ["true"], placement=Placement.sticky(3))
    with pytest.raises(BadInput, match="already an agent a"):
        runtime.spawn("a", ["true"])

    summary = runtime.run()
    assert summary.problems[0].startswith("Failures left 1 ticket undone: t2-crash.")
    assert places(project, "a") == [("2", "2"), ("2", "2"), ("1", "1")]
    assert [each.kind for each in heard].count("restarted") == 1


def test_a_runtime_takes_the_options_for_reading_a_backlog(project):
    (project.folder / "plan.md").write_text("- [ ] Write it\n")
    runtime = Runtime(project.queue.url, project.queue.name, backlog="plan.md", prefix="p-")
    runtime.spawn("a", ["true"])
    assert [result.id for result in runtime.run().results] == ["p-write-it"]


def test_a_host_stops_a_runtime_from_another_thread(project):
    add(project, "t1")
    runtime = Runtime(project.queue.url, project.queue.name)
    runtime.spawn("a", ["sleep", "600"])
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(runtime.run)
        eventually(lambda: runtime.runner.attempts)
        runtime.stop(now=True)
    assert running.result().counts["interrupted"] == 1
    assert project.queue.ready() == ["t1"]


def test_the_table_shows_each_worker_and_cancelling_releases_its_ticket(project):
    project.queue.add("t1", title="[bold]Plain\x1b[2J text")
    runtime = Runtime(project.queue.url, project.queue.name, workers=2, worker_dir=".")
    runtime.spawn("docs", ["sleep", "600"], placement=Placement.sticky(1))
    runtime.spawn("spare", ["true"], labels="none")
    console = Console(width=100, height=30)

    async def look_then_cancel():
        running = asyncio.create_task(runtime.run_async())
        await asyncio.to_thread(
            eventually, lambda: any(each.stage for each in [*runtime.runner.attempts.values()])
        )
        with console.capture() as shown:
            console.print(RunTable(runtime.runner))
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
        return [line.split() for line in shown.get().splitlines()]

    rows = asyncio.run(look_then_cancel())
    assert ["0", "idle"] in rows
    [row] = (row for row in rows if row[:4] == ["1", "docs", "sticky", "t1"])
    assert "command" in row
    assert row[-2:] == ["[bold]Plain\\x1b[2J", "text"]
    assert project.queue.ready() == ["t1"]


def test_the_example_fleet_runs_as_it_stands(embedded, tmp_path):
    folder = shutil.copytree(ROOT / "examples" / "fleet", tmp_path / "example")
    lines = (folder / "fleet.mty").read_text().splitlines()
    [line] = (line for line in lines if "warp fleet run" in line)
    words = [word.strip("'") for word in line.split()[2:]]
    done = embedded.run(*words, "--json", cwd=folder, env={"EXAMPLE_PAUSE": "0"})
    assert json.loads(done.stdout)["counts"] == {"done": 11, "failed": 0}
    assert [path.parent.name for path in folder.glob("wt/*/site.cache")] == ["1"]
