"""`warp replay`."""

import gc
import time
from collections.abc import Iterator
from typing import IO, Any, get_args

import click

from dispatcher.cli.agents import ready_lines
from dispatcher.cli.options import command, loop_options, open_client, queue_options
from dispatcher.cli.output import answer
from dispatcher.cli.progress import ProgressBar
from dispatcher.explain.moments import PRESENT, Moment, parse_moment
from dispatcher.explain.recheck import Recheck
from dispatcher.explain.replay import Snapshot, replay_export, replay_queue
from dispatcher.presenting import clock, counted, jsonable
from events.errors import BadInput
from events.limits import check_name
from events.values import Millis, Policy
from projections.fold import fold

FINDINGS = 1
_PLAIN_LIMIT = 10

_EXAMPLE = """\
warp replay --at 21:14 --agent night
warp export > night.jsonl && warp replay night.jsonl --check"""


@command("replay", _EXAMPLE)
@click.argument("file", type=click.File("rb"), required=False)
@click.option("--at", metavar="EVENT|TIME", help="An event's number, 21:14, 8h or a date. [now]")
@click.option("--agent", metavar="ID", help="Show the ready list of this agent or loop.")
@click.option("--limit", type=click.IntRange(0, 2**62), metavar="N", help="[10; with --json, all]")
@click.option("--check", is_flag=True, help="Rank each `next` again. Exits 1 if any would differ.")
@click.option("--policy", type=click.Choice(get_args(Policy)), help="Check under this policy.")
@loop_options
@queue_options
def replay(
    as_json: bool,
    file: IO[bytes] | None,
    at: str | None,
    agent: str | None,
    limit: int | None,
    check: bool,
    policy: Policy | None,
    **where: Any,
) -> int:
    """Show the queue as it stood at any moment.

    FILE is a log from `warp export`, or - for standard input; it needs no server.
    """
    if policy and not check:
        raise BadInput("bad_usage", "--policy goes with --check.")
    if where["loop"] is not None and (agent is None or where["affinity_scope"] != "agent"):
        agent = where["loop"]
    if agent is not None:
        check_name("agent id", agent)
    if limit is None and not as_json:
        limit = _PLAIN_LIMIT
    recheck = Recheck(policy) if check else None
    gc.disable()  # the state only grows, and the process ends with it
    with ProgressBar() as bar:
        if file is None:
            with open_client(where["url"], where["queue"]) as client:
                then = client.read(
                    lambda stored, seen: replay_queue(
                        stored, seen.now, _moment(at, seen.now), agent, limit, recheck or fold, bar
                    )
                )
        else:
            moment = _moment(at, time.time_ns() // 1_000_000)
            then = replay_export(file, moment, agent, limit, recheck or fold, bar)
    if recheck is None:
        answer(then, as_json, lambda: _standing(then))
        return 0
    value = {**jsonable(then), "checked": recheck.checked, "findings": recheck.findings}
    answer(value, as_json, lambda: _findings(recheck, then.events))
    return FINDINGS if recheck.findings else 0


def _moment(at: str | None, now: Millis) -> Moment:
    return PRESENT if at is None else parse_moment(at, now)


def _standing(then: Snapshot) -> Iterator[str]:
    when = f", at {clock(then.at)}" if then.at else ""
    paused = ", paused" if then.paused else ""
    yield f"After {counted(then.events, 'event')}{when}: policy {then.policy}{paused}."
    counts = [f"{count:,} {name}" for name, count in then.counts.items() if count]
    yield f"Tickets: {', '.join(counts) or 'none'}."
    for warmth in then.affinities:
        yield f"  {warmth.agent_id} is warm in {warmth.parent_id} until {clock(warmth.expires_at)}"
    for hold in then.holds:
        yield f"  {hold.id} is held for {hold.held_by} until {clock(hold.until)}"
    for claim in then.claims:
        who = claim.agent if claim.agent == claim.holder else f"{claim.holder}/{claim.agent}"
        yield f"  {claim.id} is with {who} since {clock(claim.claimed_at)}"
    if then.ready:
        yield f"Ready for {then.holder or 'a cold agent'}:"
        yield from ready_lines(then.ready)


def _findings(recheck: Recheck, events: int) -> Iterator[str]:
    for each in recheck.findings:
        instead = f"{each.would_get} ({each.new_reason})" if each.would_get else "nothing"
        yield (
            f"{each.event:>5}  {clock(each.at)}  {each.agent} got {each.got} ({each.reason}), "
            f"and would now get {instead}"
        )
    verdict = f"{len(recheck.findings):,}" if recheck.findings else "none"
    yield (
        f"Ranked {counted(recheck.checked, 'claim')} again, in {counted(events, 'event')}: "
        f"{verdict} would go differently."
    )
