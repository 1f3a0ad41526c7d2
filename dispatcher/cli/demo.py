"""The command that shows warp at work, with nothing to set up."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import click

from dispatcher.cli.importing import reading_options
from dispatcher.cli.options import command
from dispatcher.cli.output import answer, say, styled
from dispatcher.cli.simulate import tickets_in
from dispatcher.extras import need_extra
from dispatcher.interrupts import then_wait_for_signal

_SAMPLE_AGENTS = 3
_AGENTS = 6
_SLOWER_TO_WATCH = 10  # on the dashboard, an affinity should be seen counting down


@command("demo", "warp demo\nwarp demo --web\nwarp demo .beads/issues.jsonl")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option(
    "--agents",
    type=click.IntRange(1, 16),
    metavar="N",
    help=f"How many agents. [{_SAMPLE_AGENTS}, or {_AGENTS} with FILE]",
)
@click.option("--web", is_flag=True, help="Play more slowly, and open the dashboard on it.")
@reading_options
def demo(as_json: bool, file: Path | None, agents: int | None, web: bool, **reading: Any) -> None:
    """Watch a small plan land on a branch, with no key or agent program.

    Scripted agents work in a throwaway repository and store, with time sped up and modelled costs.
    Nothing of yours is touched.

    With FILE, any backlog that `warp import` reads, they claim its tickets under each routing
    policy instead, and edit nothing. Its finished tickets are worked again too.
    """
    if web:
        need_extra("web", "The dashboard")
    if file is None:
        _land_a_plan(agents or _SAMPLE_AGENTS, web, as_json)
    else:
        _compare_policies(file, reading, agents or _AGENTS, web, as_json)


def _land_a_plan(jobs: int, web: bool, as_json: bool) -> None:
    from dispatcher.cli.run_output import ProgressPrinter
    from dispatcher.client.sync_client import Client
    from dispatcher.demo.night import narration, running
    from dispatcher.demo.throwaway import throwaway_store
    from dispatcher.explain.report import report

    speed = running.SPEED // (_SLOWER_TO_WATCH if web else 1)
    with (
        throwaway_store(["default"]) as scratch,
        _watched(["default"] if web else [], speed, as_json),
        running.in_a_new_repository(scratch),
    ):
        if not as_json:
            say(narration.opening(jobs, speed))
        with ProgressPrinter() as printer:
            runner = printer.follow(running.scripted_runner(jobs, speed, printer.tell))
            summary = running.run_to_the_end(runner)
        if not summary.ok:
            raise running.failure(summary)
        with Client() as client:
            found = client.read(lambda source, seen: report(source, None, seen.now))
        data = {"agents": jobs, "speed": speed, "costs": "modelled", "report": found}
        answer(data, as_json, lambda: narration.closing(found, jobs))


def _compare_policies(
    file: Path, reading: dict[str, Any], agents: int, web: bool, as_json: bool
) -> None:
    from dispatcher.demo.policies import narration
    from dispatcher.demo.policies.agents import PolicyQueue, work_all
    from dispatcher.demo.policies.workload import abridged, from_tickets, speed_for
    from dispatcher.demo.throwaway import throwaway_store
    from dispatcher.simulation.scoring import POLICIES

    whole = from_tickets(file.name, tickets_in(file, reading), agents)
    workload = abridged(whole)
    speed = speed_for(workload) // (_SLOWER_TO_WATCH if web else 1)
    if not as_json:
        say(narration.opening(workload, speed, of=len(whole.jobs)))
    default_first = POLICIES[::-1]
    with throwaway_store(POLICIES), _watched(default_first if web else [], speed, as_json):
        with narration.progress_bars(workload, hidden=as_json) as watch:
            runs = work_all([PolicyQueue(policy, workload, speed) for policy in POLICIES], watch)
        if not as_json:
            say(styled(*line) for line in narration.first_claims(workload, runs))
        data = narration.data(workload, speed, runs)
        answer(data, as_json, lambda: narration.closing(workload, runs))


@contextmanager
def _watched(queues: Sequence[str], speed: int, as_json: bool) -> Iterator[None]:
    """Shows these queues, if any, on the dashboard, which stays after the block until Ctrl-C."""
    if not queues:
        yield
        return
    from dispatcher.demo.dashboard import dashboard

    with dashboard(queues, speed) as address:
        say([f"Dashboard at {address}", ""], err=as_json)
        yield
        with suppress(KeyboardInterrupt), then_wait_for_signal():
            say(["", f"The dashboard stays at {address} until Ctrl-C."], err=as_json)
