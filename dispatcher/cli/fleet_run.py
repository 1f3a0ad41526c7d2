"""`warp fleet run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dispatcher.cli.options import command
from dispatcher.cli.output import answer, say
from dispatcher.cli.run import make_store_for, run_options, take_filters
from dispatcher.cli.run_output import ProgressPrinter, print_summary
from dispatcher.fleet.placement import LAST_WORKER
from events.errors import BadInput

if TYPE_CHECKING:
    from dispatcher.fleet.language.form import Fleet


@command(
    "run",
    "warp fleet run fleet.mty --workers 3 --worker-dir 'wt/{worker}' --until-empty\n"
    "warp fleet run fleet.mty --deterministic -- --model small",
)
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--workers",
    type=click.IntRange(1, LAST_WORKER + 1),
    metavar="N",
    help="How many tickets at once. [enough for every pin, and for the largest count]",
)
@click.option("--deterministic", is_flag=True, help="One worker, and turns in the file's order.")
@run_options
@click.option("--agent", "fleet_name", metavar="ID", help="Name the agents ID-NAME.")
@click.option("--loop", metavar="ID", envvar="WARP_LOOP", help="Their loop, for the log.")
@click.option("--affinity-scope", type=click.Choice(["agent"]), hidden=True, expose_value=False)
@click.argument("rest", metavar="[-- WORDS...]", nargs=-1)
def run(
    file: Path,
    rest: tuple[str, ...],
    workers: int | None,
    fleet_name: str | None,
    as_json: bool,
    **given: Any,
) -> int:
    """Work the queue with the agents of a fleet file, each started as by `warp run`.

    WORDS stand in for `...` in the agents' arguments. Exits 1 if an agent stayed down, or
    failures left work undone.
    """
    from dispatcher.fleet.declared import spawn_declared
    from dispatcher.fleet.language import checker, pins
    from dispatcher.fleet.runtime import Runtime
    from dispatcher.run.notifying import notifying_if_it_fails

    fleet = checker.check_file(file, deterministic=given["deterministic"])
    if given["deterministic"]:
        workers = workers or 1
    elif workers is None:
        apart = given["land"] or given["worker_dir"]
        counts = [agent.count for agent in fleet.agents if apart]
        workers = max([pins.workers_needed(fleet), *counts])
    else:
        fleet = pins.with_workers(fleet, workers)
    _report(fleet, file, as_json)
    if not fleet.ok:
        return BadInput.exit_code
    if rest and not any(... in agent.arguments for agent in fleet.agents):
        raise BadInput("bad_usage", f"No agent has `...` among its arguments to take {rest[0]}.")

    filters = take_filters(given)
    prefix = f"{fleet_name}-" if fleet_name else ""
    with ProgressPrinter() as printer:
        runtime = Runtime(workers=workers, on_event=printer.tell, **given)
        with notifying_if_it_fails(runtime.runner.config):
            spawn_declared(runtime, fleet, file.parent, rest, filters, prefix)
        make_store_for(printer.follow(runtime.runner).config)
        summary = runtime.run()
    return print_summary(summary, as_json)


def _report(fleet: "Fleet", file: Path, as_json: bool) -> None:
    from dispatcher.fleet.language import report

    if as_json and not fleet.ok:
        failure = {"error": "bad_fleet", "message": report.summary(fleet, str(file)), "hint": ""}
        answer(failure | report.as_json(fleet), as_json, list)
    elif fleet.diagnostics:
        say(report.as_lines(fleet, str(file)), err=True)
