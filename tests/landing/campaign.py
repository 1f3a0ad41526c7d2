"""Nights in which the run and Redis are killed: python -m tests.landing.campaign [SEEDS]

Each command of a run, and a `git` that stands before the real one, passes a named point. A round
adds two tickets, starts a run and sets a trap: at the nth point with a certain name, the process
stops until the run or Redis has had its kill -9. Meanwhile a person commits just before the branch
moves, and the two tickets of a round pass alone and fail together. In two rounds of three, the
check also fails for good work: once, or until it has failed on the tip too.
"""

import contextlib
import itertools
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import structlog

from tests.harness import ROOT, LiveQueue, RedisServer, Shell, eventually
from tests.landing.checkout import ISOLATED, Checkout

STAGES = {
    "worktree": "before git *read-tree --reset*by a ticket",
    "command": "command",
    "staging": "after git *add --all*",
    "hook": "hook",
    "keeping": "before git *update-ref refs/warp*",
    "review": "review",
    "stacking": "after git *cherry-pick --keep*",
    "verify": "verify",
    "repair": "after git *cherry-pick --no-commit*",
    "moving": "before git *warp: land*by a ticket",
    "moved": "after git *warp: land*by a ticket",
    "cleared": "after git *update-ref --stdin*",
    "on-done": "on-done",
}

_POINT = """
[ -e "$ROUND/checked" ] && name="$1 by a ticket" || name=$1
case $name in $TRAP | $TRAP" by a ticket") ;; *) exit 0 ;; esac
echo >> "$ROUND/passed"
[ "$(wc -l < "$ROUND/passed")" -ge "$NTH" ] && mkdir "$ROUND/sprung" 2> /dev/null || exit 0
until [ -e "$ROUND/killed" ]; do sleep 0.02; done
"""
_GIT = """
[ "$1" != -C ] || cd "$2"
point "before git $*"
case $* in *"warp: land"*)
  if tip=$($GIT rev-parse -q --verify night) && mkdir "$ROUND/person" 2> /dev/null; then
    $GIT update-ref refs/heads/night $($GIT commit-tree -m Hers -p $tip $tip^{tree}) $tip
  fi
esac
$GIT "$@"; status=$?
point "after git $*"
exit $status
"""
# What it was started for. A claim also lists the flakes of earlier attempts, which started nothing.
_AGENT = """
cause=$(jq '.repair // (.attempts[-1] | del(.flakes))')
trouble=$(echo "$cause" | grep -o 'FAILED: an* [a-z]*' | sed -n '1s/FAILED: //p')
[ -z "$trouble" ] || { echo "$WARP_TICKET started for $trouble" >> "$HERE/blamed"; :>"$ROUND/up"; }
echo "$WARP_CLAIM.$$" >> "$WARP_TICKET.txt"; echo "$WARP_CLAIM.$$" >> "$HERE/written"
port=${WARP_TICKET%-*}.port
ls $port.* > /dev/null 2>&1 && rm -f $port.$WARP_TICKET || touch $port.$WARP_TICKET
point command
touch "$ROUND/began-$WARP_TICKET"
[ "${WARP_TICKET%-*}" = "${ROUND##*/}" ] || exit 0
until [ $(ls "$ROUND" | grep -c "began-${ROUND##*/}-") = 2 ]; do sleep 0.02; done
"""
_CHECK = '[ -z "$(ls | grep port | cut -d. -f1 | uniq -d)" ]'
_VERIFY = f"""
if [ -n "$WARP_TICKET" ]; then point verify; else touch "$ROUND/checked"; fi
{_CHECK} || exit 1
if [ -n "$WARP_TICKET" ] && mkdir "$ROUND/$WEATHER" 2> /dev/null && [ $WEATHER = flake ]; then
  echo "FAILED: a flake"; exit 1
fi
if [ -e "$ROUND/outage" ] && [ ! -e "$ROUND/up" ]; then
  [ -n "$WARP_TICKET" ] || mkdir "$ROUND/tip-failed" 2> /dev/null || : > "$ROUND/up"
  echo "FAILED: an outage"; exit 1
fi
"""
_ON_DONE = 'point on-done; echo "$WARP_TICKET" >> "$HERE/closed"'


class Kill(NamedTuple):
    victim: str  # the run, Redis or both
    point: str
    nth: int = 1


def at_every_stage(seed):
    draw = random.Random(seed)
    kills = [Kill("run", point) for point in STAGES.values()]
    kills += [Kill(victim, draw.choice([*STAGES.values()])) for victim in ("redis", "both")]
    return draw.sample(kills, len(kills))


def anywhere(seed):
    draw = random.Random(seed)
    victims = draw.choices(["run", "redis", "both"], [4, 1, 1], k=8)
    return [Kill(victim, "*by a ticket", draw.randint(1, 120)) for victim in victims]


def faults_after(kills, bug=None, weather=("flake", "outage", "calm")):
    """What is wrong once a last run has ended in peace."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="warp-")))
        server = stack.enter_context(RedisServer("--appendfsync", "always"))
        campaign = Campaign(folder, server, stack.enter_context(LiveQueue(server.url, "q")), bug)
        for kill, trouble in zip((*kills, None), itertools.cycle(weather)):
            campaign.play_round(kill, trouble)
        return campaign.faults()


class Campaign:
    def __init__(self, folder, server, queue, bug):
        self.folder, self.server, self.queue, self.tickets = folder, server, queue, []
        self.repo = Checkout.create(folder / "repo", {"README": ""})
        (folder / "blamed").touch()
        self.repo.hook("pre-commit", "point hook")
        (folder / "bin").mkdir()
        for name, body in {"point": _POINT, "git": _GIT}.items():
            (folder / "bin" / name).write_text(f"#!/bin/sh\n{body}")
            (folder / "bin" / name).chmod(0o755)
        places = {"HERE": folder, "XDG_STATE_HOME": folder / "state", "PYTHONPATH": ROOT}
        variables = queue.shell.env | ISOLATED | places | {"GIT": shutil.which("git")}
        variables["PATH"] = f"{folder / 'bin'}:{variables['PATH']}"
        self.shell = Shell(variables, self.repo.folder)
        self.warp = ("-m", "tests.landing.planted", bug) if bug else (self.shell.programs / "warp",)
        queue.set(max_attempts=100)

    def play_round(self, kill, weather):
        round = self.folder / f"r{len(self.tickets) // 2:02}"
        round.mkdir()
        # Every other run starts while the killed one's claims are still live.
        if len(self.tickets) % 4 or kill is None:
            self.queue.advance(seconds=5)
        for ticket in (f"{round.name}-a", f"{round.name}-b"):
            self.queue.add(ticket)
            self.tickets.append(ticket)
        words = ["run", "--until-empty", "--jobs", 2, "--land", "night", "--verify", _VERIFY]
        words += ["--lease", "4s"]
        words += ["--review", "point review", "--on-done", _ON_DONE, "--", "sh", "-c", _AGENT]
        trap = {"ROUND": round, "TRAP": kill.point if kill else "-", "NTH": str(kill and kill.nth)}
        trap["WEATHER"] = weather
        with (round / "told").open("w") as told:
            streams = {"stdout": told, "stderr": subprocess.STDOUT}
            run = self.shell.start(*self.warp, *words, program=sys.executable, env=trap, **streams)
        try:
            eventually(lambda: (round / "sprung").exists() or run.poll() is not None, 120)
            if kill and run.poll() is None:
                self._kill(kill.victim, run)
            (round / "killed").touch()
            assert run.wait(120) in (0, -9), (round / "told").read_text()
            is_at_a_stage = kill and kill.point in STAGES.values()
            assert not is_at_a_stage or (round / "sprung").exists(), f"never reached: {kill}"
            assert run.returncode or (round / weather).exists(), f"there was no {weather}"
        finally:
            (round / "killed").touch()
            run.kill()
            run.wait()

    def faults(self):
        repo, faults = self.repo, (self.folder / "blamed").read_text().splitlines()
        landed, closed = repo.landed(), (self.folder / "closed").read_text().split()
        for id in self.tickets:
            ticket = self.queue.show(id)
            if landed.count(id) != 1:
                faults.append(f"{id} landed {landed.count(id)} times")
            if ticket.status != "done" or repo.landed(f"{ticket.ref}^!") != [id]:
                faults.append(f"{id} is not done with its commit as its ref")
            if any(each.outcome == "failed" for each in ticket.attempts):
                faults.append(f"{id} has a failed attempt")
            if id not in closed:
                faults.append(f"--on-done never ran for {id}")
        faults += [f"{commit} fails" for commit in repo.failing_tips(_CHECK)]
        faults += [f"{commit} was overwritten" for commit in repo.overwritten()]
        named = {each.kept for id in self.tickets for each in self.queue.show(id).attempts}
        faults += [f"no attempt names {ref}" for ref in repo.kept() if ref not in named]
        found = repo.git("grep", "-h", "", "night", *repo.kept()).split()
        written = (self.folder / "written").read_text().split()
        return faults + [f"{line} was lost" for line in written if line not in found]

    def _kill(self, victim, run):
        if victim != "redis":
            run.kill()
            run.wait()
        if victim != "run":
            self.server.kill()
            self.server.start()


if __name__ == "__main__":
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())  # the projector's log
    for seed in range(int(sys.argv[1]) if sys.argv[1:] else 10):
        for schedule in (at_every_stage, anywhere):
            faults = faults_after(schedule(seed))
            print(f"{schedule.__name__}({seed}): {'; '.join(faults) or 'no faults'}", flush=True)
            if faults:
                sys.exit(1)
