"""What `warp demo FILE` prints."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from msgspec.structs import asdict
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from dispatcher.demo.policies.agents import Watch, agent_name
from dispatcher.presenting import counted, money
from dispatcher.simulation.model import Workload
from dispatcher.simulation.scoring import POLICIES, Runs, Stint, bill, score
from events.values import Settings

Line = list[str | tuple[str, str]]  # plain parts, and (text, colour) parts

_SHOWN = Settings().policy
_BAR = 24
_CLAIMS_SHOWN = 24
_MEANINGS = {
    "cold": "by priority alone",
    "affinity": "warm epics first",
    "spread": "and agents kept apart (the default)",
}


def opening(workload: Workload, speed: int, of: int) -> list[str]:
    count = len(workload.jobs)
    tickets = f"{count} of {of} tickets" if count < of else counted(count, "ticket")
    return [
        f"{counted(workload.agents, 'scripted agent')}, {tickets},"
        f" {counted(len(workload.epics), 'epic')}; a throwaway Redis; time sped up {speed} times.",
        "An agent that has just finished a ticket is warm in its epic, and skips the reading.",
        "",
    ]


def first_claims(workload: Workload, runs: Runs) -> list[Line]:
    in_epics = [stint for stint in runs[_SHOWN] if stint.parent is not None]
    if not in_epics:
        return []
    first = sorted(in_epics, key=lambda stint: stint.start)[:_CLAIMS_SHOWN]
    heading = f"The first claims in epics under {_SHOWN} (--json gives every claim):"
    return [[], [heading], *(_claim_line(workload, stint) for stint in first)]


def _claim_line(workload: Workload, stint: Stint) -> Line:
    hours, minutes = divmod(stint.start // 60_000, 60)
    width = min(24, max(map(len, workload.jobs)))
    title = workload.jobs[stint.ticket].ticket.title
    return [
        f"  {hours}:{minutes:02}  {agent_name(stint.agent)}  ",
        ("warm", "yellow") if stint.warm else ("cold", "blue"),
        f"  {stint.ticket:<{width}}  {title if len(title) <= 48 else title[:47] + '…'}",
    ]


def closing(workload: Workload, runs: Runs) -> list[str]:
    if not workload.epics:
        return ["", "No ticket has a parent, so there are no cold starts under any policy."]
    counts = {policy: sum(stint.cold_start for stint in runs[policy]) for policy in runs}
    most = max(counts.values())
    floor = len(workload.epics)
    return [
        "",
        f"Cold starts under each policy (the fewest possible is {floor}), and the modelled cost:",
        *(
            f"  {policy:<9}{count:>4}  {'#' * round(_BAR * count / most):<{_BAR}}"
            f"  {money(bill(runs[policy]).cost_usd):>8}  {_MEANINGS[policy]}"
            for policy, count in counts.items()
        ),
    ]


def data(workload: Workload, speed: int, runs: Runs) -> dict[str, Any]:
    policies = {
        policy: asdict(score(workload, stints))
        | {"cost_usd": round(bill(stints).cost_usd, 4), "claims": list(map(_claim_data, stints))}
        for policy, stints in runs.items()
    }
    counts = {"agents": workload.agents, "tickets": len(workload.jobs)}
    return {**counts, "speed": speed, "costs": "modelled", "policies": policies}


def _claim_data(stint: Stint) -> dict[str, Any]:
    return {
        "agent": agent_name(stint.agent),
        "id": stint.ticket,
        "parent_id": stint.parent,
        "warm": stint.warm,
        "start": stint.start / 1000,
    }


@contextmanager
def progress_bars(workload: Workload, hidden: bool) -> Iterator[Watch]:
    """A bar for each policy, on stderr."""
    columns = ("  {task.description}", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    console = Console(stderr=True, quiet=hidden)
    with Progress(*columns, console=console, refresh_per_second=4) as progress:
        tasks = {policy: progress.add_task(policy, total=len(workload.jobs)) for policy in POLICIES}
        yield lambda policy, stint: progress.advance(tasks[policy])
