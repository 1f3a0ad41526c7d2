"""The command that shows warp at work, with nothing to set up."""

from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Event

import click

from dispatcher.cli.options import command
from dispatcher.cli.output import answer, say, warn
from dispatcher.cli.simulate import date_order_option
from dispatcher.extras import need_extra
from dispatcher.imports.options import DateOrder

_SAMPLE_AGENTS = 3
_AGENTS = 6


@command("demo", "warp demo\nwarp demo --web\nwarp demo .beads/issues.jsonl")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option(
    "--agents",
    type=click.IntRange(1, 16),
    metavar="N",
    help=f"How many agents. [{_SAMPLE_AGENTS}, or {_AGENTS} with FILE]",
)
@click.option("--web", is_flag=True, help="Play more slowly, and open the dashboard on it.")
@date_order_option
def demo(
    as_json: bool, file: Path | None, agents: int | None, web: bool, date_order: DateOrder | None
) -> None:
    """Watch scripted agents work a backlog, under each policy.

    It runs on a real Redis in a throwaway store, with time sped up, and touches no queue of yours.
    FILE is any backlog that `warp import` reads; its finished tickets are worked again too.
    """
    from dispatcher.demo import narration, script
    from dispatcher.demo.acting import Stage, perform
    from dispatcher.demo.store import throwaway_store
    from dispatcher.simulation.reading import Reader
    from dispatcher.simulation.scoring import POLICIES

    if web:
        need_extra("web", "The dashboard")
    agents = agents or (_AGENTS if file else _SAMPLE_AGENTS)
    whole = script.cast(file or script.SAMPLE, agents, Reader(date_order, warn))
    workload = script.abridged(whole)
    speed = script.speed_for(workload) // (script.SLOWER_TO_WATCH if web else 1)
    if not as_json:
        say(narration.opening(workload, speed, of=len(whole.jobs)))
    following = narration.silently if as_json else narration.bars if file else narration.claims
    with ExitStack() as stack:
        url = stack.enter_context(throwaway_store(POLICIES)).url
        if web:
            from dispatcher.demo.showing import shown

            address = stack.enter_context(shown(url, speed))
            say([f"Dashboard at {address}", ""], err=as_json)
        with following(workload) as watch:
            runs = perform([Stage(url, policy, workload, speed) for policy in POLICIES], watch)
        data = narration.data(workload, speed, runs)
        answer(data, as_json, lambda: narration.closing(workload, runs))
        if web:
            with suppress(KeyboardInterrupt):
                say(["", f"The dashboard stays at {address} until Ctrl-C."], err=as_json)
                Event().wait()
