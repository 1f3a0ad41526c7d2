"""`warp run --land`, from start to exit, with real git and scripted agents.

plan         18 dependent tickets, 4 jobs, 3 s of work and a 2 s suite (tests/landing/plan.py)
independent  48 tickets, 8 jobs, 4 s of work and 2 s of --verify, both asleep
own-time     a further ticket in a repository of 10,000 files, against the bare git commands
confined     the same, with the agent and the check in the sandbox
"""

import argparse
import contextlib
import json
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from rig import (
    BIN,
    HERE,
    backlog,
    durable_redis,
    environment,
    fill,
    heading,
    projector,
    ratios,
    row,
    seconds,
    spread,
)

sys.path.insert(0, str(HERE.parent.parent))
from tests.landing import plan
from tests.landing.checkout import ISOLATED, Checkout

WRITE = 'echo "$WARP_TICKET" > "$WARP_CLAIM.txt"'
# What a script must do for each ticket, with no kept work, conflicts or other jobs to think of.
BARE = f"""
for WARP_TICKET in $(seq "$1"); do
  export WARP_TICKET WARP_CLAIM=$$-$WARP_TICKET
  tip=$(git rev-parse bare)
  git reset -q --hard "$tip"
  git clean -ffdq
  sh -c '{WRITE}'
  git add -A
  git commit -qm "Ticket $WARP_TICKET"
  sh -c true
  git update-ref refs/heads/bare HEAD "$tip"
done
"""


class Night:
    """A new repository and queue."""

    def __init__(self, url: str, folder: Path, files: dict[str, str]) -> None:
        self.url, self.queue, self.folder = url, uuid.uuid4().hex, folder
        self.repo = Checkout.create(folder / "repo", files)
        places = {"HERE": str(folder), "XDG_STATE_HOME": str(folder / "state")}
        self.variables = environment(url, self.queue) | ISOLATED | places

    def run(self, agent: str, verify: str, *options: object, **variables: str) -> float:
        command = [BIN / "warp", "run", "--json", "--land", "night", "--verify", verify]
        command += [*map(str, options), "--", "sh", "-c", agent]
        return seconds(lambda: self.call(command, self.repo.folder, variables))

    def call(self, command: list, folder: Path, variables: dict[str, str]) -> None:
        env = self.variables | variables
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
        self.said = done.stdout


@contextlib.contextmanager
def night(url: str, files: dict[str, str]) -> Iterator[Night]:
    with tempfile.TemporaryDirectory() as folder:
        made = Night(url, Path(folder), files)
        with projector(url, made.queue):
            yield made


def the_plan(url: str, rounds: int) -> None:
    heading("on the branch", "said to be done", "failing commits", "repairs", "seconds", "bound")
    for _ in range(rounds):
        with night(url, plan.FILES | {"plan.jsonl": plan.backlog()}) as each:
            options = ("--backlog", "plan.jsonl", "--jobs", 4, "--until-empty")
            wall = each.run(plan.AGENT, "sh check", *options, WORK="3", SUITE="2")
            failing = f"{len(each.repo.failing_tips('sh check'))} of {len(each.repo.tips())}"
            tries = len((each.folder / "tries").read_text().splitlines())
            done = json.loads(each.said)["counts"]["done"]
            # The tip's check, and then every try and a check for each ticket, spread over 4 jobs.
            bound = 2 + (3 * tries + 2 * len(plan.TICKETS)) / 4
            row(len(each.repo.landed()), done, failing, tries - 18, f"{wall:.1f}", f"{bound:.1f}")


def independent(url: str, rounds: int) -> None:
    walls = []
    for _ in range(rounds):
        with night(url, {"README": ""}) as each:
            fill(url, each.queue, backlog("flat", 48))
            walls.append(each.run(f"sleep 4; {WRITE}", "sleep 2", "--jobs", 8, "--until-empty"))
            assert len(each.repo.landed()) == 48
    heading("independent tickets", "seconds", "bound")
    row(48, spread(walls, 1), 2 + 48 / 8 * (4 + 2))


def own_time(url: str, rounds: int, tickets: int = 20, sandbox: str = "off") -> None:
    files = {f"d{number % 200}/f{number}.txt": f"{number}\n" * 50 for number in range(10_000)}
    with night(url, files) as each:
        bare_folder = each.folder / "bare"
        each.repo.git("gc")
        each.repo.git("branch", "bare")
        each.repo.git("worktree", "add", "--detach", bare_folder)
        fill(url, each.queue, backlog("flat", (rounds + 1) * (tickets + 2)))

        def ours(count: int) -> float:
            return each.run(WRITE, "true", "--max-tickets", count, "--sandbox", sandbox)

        def bare(count: int) -> float:
            return seconds(lambda: each.call(["sh", "-ec", BARE, "-", str(count)], bare_folder, {}))

        # Both pay more at first, while git cannot yet trust the times of new files.
        ours(tickets), bare(tickets)
        warp, git = [], []
        for _ in range(rounds):
            warp.append(1000 * (ours(tickets + 1) - ours(1)) / tickets)
            git.append(1000 * bare(tickets) / tickets)
    heading("files", "sandbox", "ms a ticket", "ms for bare git", "ratio")
    row("10,000", sandbox, spread(warp, 0), spread(git, 0), ratios(warp, git))


def main() -> None:
    parts = {"plan": (the_plan, 1), "independent": (independent, 1), "own-time": (own_time, 5)}
    parts["confined"] = (partial(own_time, sandbox="on"), 5)
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--rounds", type=int, help="[1, and 5 for own-time and confined]")
    options = parser.parse_args()
    with durable_redis() as url:
        for name, (measure, rounds) in parts.items():
            if options.only in (None, name):
                measure(url, options.rounds or rounds)


if __name__ == "__main__":
    main()
