"""`warp simulate`."""

import math
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click
from msgspec.structs import asdict, replace

from dispatcher.cli.importing import reading_options
from dispatcher.cli.options import SECONDS, Decorator, command, open_client, options, queue_options
from dispatcher.cli.output import answer, warn
from dispatcher.cli.progress import ProgressBar
from dispatcher.extras import need_extra
from dispatcher.imports import Options, read_tickets
from dispatcher.simulation.conversations import STRATEGIES, Cache, Prices, World
from dispatcher.simulation.model import Assumptions
from dispatcher.simulation.shapes import read_shapes
from events.errors import BadInput
from events.times import spell_duration
from events.values import Policy, Settings, SourceTicket

if TYPE_CHECKING:
    from dispatcher.simulation.study import Subject

_PICTURES = (".png", ".svg", ".pdf")
_PLOTTED_FILES = 6
_SETTINGS = ("ttl", "hold", "urgent_after")
_TOLD_BY_THE_LOG = ("work", "sigma", "arrive_every", "unfinished", "ignore_blockers")
_OF_THE_WORLD = ("input_price", "cache", "cache_ttl", "base_tokens", "reread")
_GIVE_TIMES = ("work", "sigma", "priming", "from_log")
_DEAREST = 10_000


class _Number(click.FloatRange):
    """`FloatRange` lets nan through."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if math.isnan(number):
            self.fail("nan is not a number.", param, ctx)
        return number


def _duration(flag: str, help: str) -> Decorator:
    """Passed in milliseconds, or as None if it is not given."""
    name = flag.replace("-", "_")
    if name == "cache_ttl":
        default = spell_duration(World().cache_ttl)
    elif name in _SETTINGS:
        default = f"the queue's, else {spell_duration(getattr(Settings(), name))}"
    else:
        default = spell_duration(getattr(Assumptions(), name))
    return click.option(
        f"--{flag}",
        type=SECONDS,
        metavar="D",
        callback=lambda _, __, seconds: None if seconds is None else round(seconds * 1000),
        help=f"{help} [{default}]",
    )


_model_options = options(
    click.option(
        "--agents",
        type=click.IntRange(1, 1000),
        metavar="N",
        help=f"How many agents. [{Assumptions().agents}, or as in the log]",
    ),
    _duration("ttl", "How long an affinity lasts."),
    _duration("hold", "How long a sibling is held."),
    _duration("urgent-after", "When a P0 beats warmth."),
    _duration("work", "The median time of a ticket, without its reading."),
    click.option(
        "--sigma",
        type=_Number(0, 3),
        metavar="X",
        help=f"The lognormal spread of that time. [{Assumptions().sigma}]",
    ),
    _duration("priming", "The reading that a warm agent is spared."),
    _duration("gap-min", "The least time before an agent asks again."),
    _duration("gap-max", "The longest such time."),
    _duration("arrive-every", "Open the tickets one by one, oldest first."),
    click.option(
        "--seed", type=int, metavar="N", help=f"The first random seed. [{Assumptions().seed}]"
    ),
    click.option("--ignore-blockers", is_flag=True, help="Let no ticket wait for another."),
)
_world_options = options(
    click.option(
        "--input-price",
        type=_Number(0.001, _DEAREST),
        metavar="USD",
        help=f"For a million input tokens. [{World().input_price:g}]",
    ),
    *(
        click.option(
            f"--{name.replace('_', '-')}-price",
            type=_Number(0, _DEAREST),
            metavar="USD",
            help=f"For a million such tokens. [{multiple:g} times the input price]",
        )
        for name, multiple in asdict(Prices()).items()
    ),
    click.option(
        "--cache",
        type=click.Choice(get_args(Cache), case_sensitive=False),
        help="What stays cached between tickets: any prefix of a conversation, only its end, or"
        f" nothing. [{World().cache}]",
    ),
    _duration("cache-ttl", "How long it stays cached."),
    click.option(
        "--base-tokens",
        type=click.IntRange(0, 100_000),
        metavar="N",
        help=f"What the agent program sends before the prompt. [{World().base_tokens}]",
    ),
    click.option(
        "--reread",
        type=_Number(0, 1),
        metavar="X",
        help=f"The share of an epic's reading that a warm start repeats. [{World().reread}]",
    ),
    click.option("--no-fork", is_flag=True, help="The program cannot fork a conversation."),
    click.option(
        "--shapes",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="A CSV of measured tasks to draw from, with the columns prime_turns, prime_tokens,"
        " prime_output and prime_seconds, and the same for work.",
    ),
)


@command(
    "simulate",
    "warp simulate plan.md --agents 4 --input-price 5\n"
    "warp simulate .beads/issues.jsonl --agents 8 --plot night.png\n"
    "warp simulate --from-log --since 12h --ttl 20m",
)
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--policy",
    "policies",
    type=click.Choice(get_args(Policy), case_sensitive=False),
    multiple=True,
    help="Only this policy. Repeatable.",
)
@click.option("--unfinished", is_flag=True, help="Leave out tickets that are finished already.")
@click.option("--from-log", is_flag=True, help="Take arrivals and durations from the queue's log.")
@click.option("--since", metavar="TIME", help="With --from-log: only claims from then on.")
@click.option("--plot", type=click.Path(path_type=Path), help="Draw timelines: PNG, SVG or PDF.")
@_model_options
@_world_options
@click.option(
    "--runs",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Average N seeds. [1, and more for the cost of a small plan]",
)
@reading_options
@queue_options
def simulate(
    as_json: bool, policies: tuple[Policy, ...], plot: Path | None, runs: int | None, **given: Any
) -> None:
    """Estimate what a plan will cost, and compare the policies.

    Modelled agents work through each FILE, or else the current queue's tickets, routed by warp's
    own rules; --from-log takes last night's work instead. The estimate is for the unfinished
    tickets; in the tables every ticket counts as open. Nothing is changed, and files need no Redis.
    """
    from dispatcher.simulation import costs, study, table

    given = {name: value for name, value in given.items() if value is not None}
    _check_combination(given)
    if plot is not None:
        _check_plot(plot, len(given["files"]))
    subject = _subject(given)
    assumed = _assumptions(subject.agents, given)
    settings = replace(subject.settings, **{key: given[key] for key in _SETTINGS if key in given})
    chosen = [policy for policy in get_args(Policy) if policy in policies or not policies]
    if settings.policy not in chosen:
        settings = replace(settings, policy=chosen[-1])
    subject = replace(subject, settings=settings, world=_world(subject, given))
    with ProgressBar(long=True) as bar:

        def progress(label: str, each_run: int, runs: int) -> Callable[[], object]:
            done = count(1)
            return lambda: bar(label, next(done), len(subject.sources) * each_run * runs)

        routing = progress("Routing", len(chosen), runs or 1)
        found = study.study(subject, assumed, chosen, runs or 1, routing)
        nights = runs or costs.enough_runs(found.tickets)
        costing = progress("Costing", len(STRATEGIES), nights)
        bills = costs.bills(subject, assumed, nights, advance=costing)
        estimate = costs.estimate(subject, assumed, bills, found.tickets, runs)
    if plot is not None:
        from dispatcher.simulation.plot import draw

        draw(found.first, plot)
    results = table.Results(
        found=found,
        bills=bills,
        estimate=estimate,
        assumed=assumed,
        world=subject.world,
        settings=settings,
        runs=runs or 1,
    )
    answer(table.data(results), as_json, lambda: table.lines(results))


def tickets_in(path: Path, given: dict[str, Any]) -> list[SourceTicket]:
    """Read with those of the `given` options that say how."""
    reading = {name: given[name] for name in Options.__struct_fields__ if name in given}
    return read_tickets(path, Options(**reading), warn=warn)


def _subject(given: dict[str, Any]) -> "Subject":
    from dispatcher.simulation import study

    if given["files"]:
        return study.of_files(given["files"], lambda path: tickets_in(path, given))

    from dispatcher.explain.moments import parse_time

    with open_client(given.get("url"), given.get("queue")) as client:
        if not given["from_log"]:
            return client.read(lambda stored, _: study.of_queue(stored))
        since = given.get("since")
        return client.read(
            lambda stored, seen: study.of_log(stored, parse_time(since, seen.now) if since else 0)
        )


def _assumptions(agents: int, given: dict[str, Any]) -> Assumptions:
    named = {name: given[name] for name in Assumptions.__struct_fields__ if name in given}
    assumed = replace(Assumptions(agents), **named)
    if assumed.gap_min > assumed.gap_max:
        least, most = spell_duration(assumed.gap_min), spell_duration(assumed.gap_max)
        raise BadInput("bad_usage", f"--gap-min ({least}) is more than --gap-max ({most}).")
    return assumed


def _world(subject: "Subject", given: dict[str, Any]) -> World:
    input_price = given.get("input_price", World().input_price)
    multiples = {
        name: given[f"{name}_price"] / input_price
        for name in Prices.__struct_fields__
        if f"{name}_price" in given
    }
    return replace(
        subject.world,
        **{name: given[name] for name in _OF_THE_WORLD if name in given},
        prices=Prices(**multiples),
        forks=not given["no_fork"],
        shapes=read_shapes(given["shapes"]) if "shapes" in given else subject.world.shapes,
        shapes_give_times=not any(_is_set(given, name) for name in _GIVE_TIMES),
    )


def _is_set(given: dict[str, Any], name: str) -> bool:
    return given.get(name, False) is not False


def _check_combination(given: dict[str, Any]) -> None:
    if not given["from_log"]:
        if "since" in given:
            raise BadInput("bad_usage", "--since goes with --from-log.")
    elif given["files"]:
        raise BadInput("bad_usage", "--from-log reads the current queue, so it takes no FILE.")
    elif clash := next((name for name in _TOLD_BY_THE_LOG if _is_set(given, name)), None):
        flag = "--" + clash.replace("_", "-")
        raise BadInput("bad_usage", f"{flag} does not go with --from-log: the log decides that.")


def _check_plot(path: Path, files: int) -> None:
    if path.suffix.lower() not in _PICTURES:
        raise BadInput("bad_usage", f"The plot's name, {path}, must end in .png, .svg or .pdf.")
    if files > _PLOTTED_FILES:
        raise BadInput("too_large", f"There are {files} files; a plot takes {_PLOTTED_FILES}.")
    need_extra("plot", "--plot")
