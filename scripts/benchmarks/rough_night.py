"""A night with all the usual troubles, on a real project's real commits.

docs/rough-night.md has the method. The project, schedule (MIT), is cloned unless a copy is named.
"""

import argparse
import csv
import os
import pickle
import random
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rig import BIN, HERE, heading, row
from rough import agent, project
from rough.history import History, git, read
from rough.judge import judge

JOBS = 4
FLAKES = 0.1
VERIFY = f'printf . >> "$NIGHT/checks"; sh {project.CHECK}'


def lay_out(clone: Path, folder: Path) -> None:
    """The project as it was before the first ticket."""
    folder.mkdir(parents=True)
    script = 'git -C "$0" archive "$1" | tar x'
    subprocess.run(["sh", "-c", script, clone, project.FIRST], cwd=folder, check=True)
    for path, text in project.ADDED.items():
        (folder / path).write_text(text)
    with (folder / ".gitignore").open("a") as ignored:
        ignored.write("\nvendor\n")


def tickets_from(clone: Path, folder: Path, packages: Path) -> History:
    """Also finds the commits that change what an old test expects."""
    history = read(clone, project.FIRST, project.LAST)
    for later, earlier in project.ALSO_AFTER.items():
        history.tickets[later].after.add(earlier)
    lay_out(clone, folder)
    for ticket in history.tickets.values():
        if project.TESTS in ticket.paths:
            before = history.needs(ticket.id)
            history.write(folder, list(history.files), {*before, ticket.id})
            alone = project.check(folder, packages)
            assert alone.returncode == 0, f"{ticket.id} needs more tickets:\n{alone.stderr}"
            history.write(folder, [project.TESTS], before)
            if project.check(folder, packages).returncode:
                ticket.changed_tests = f"The ticket calls for it: {ticket.title}"
    return history


def prepare(night: Path, clone: Path, history: History, seed: int) -> None:
    repository, draw = night / "project", random.Random(seed)
    lay_out(clone, repository)
    with (repository / "plan.csv").open("w") as file:
        rows = [(it.id, it.title, ",".join(sorted(it.after))) for it in history.tickets.values()]
        csv.writer(file).writerows([("id", "title", "blocked_by"), *rows])
    for words in (("init", "-b", "main"), ("add", "."), ("commit", "-m", "Begin")):
        git(repository, *words)
    (hook := repository / ".git/hooks/pre-commit").write_text(project.FORMATTER)
    hook.chmod(0o755)

    in_code = [it for it in history.tickets.values() if project.CODE in it.paths]
    hiders = draw.sample([it.id for it in in_code if not it.changed_tests], len(project.FAULTS))
    faults = dict(zip(hiders, project.FAULTS, strict=True))
    (night / "script").write_bytes(pickle.dumps((history, faults)))
    # The first check passes, or an older warp would not begin.
    dice = ["+", *("-" if draw.random() < FLAKES else "+" for _ in range(10_000))]
    (night / "dice").write_text("".join(dice))
    for name in ("starts", "checks", "outage", "limit"):
        (night / name).touch()


def run(warp: Path, night: Path, limit: int) -> str:
    """How the run ended."""
    places = {"NIGHT": night, "WARP_DIR": night / "store", "XDG_STATE_HOME": night / "state"}
    variables = os.environ | {name: str(path) for name, path in places.items()}
    command = [warp, "run", "--backlog", "plan.csv", "--jobs", str(JOBS), "--land", "night"]
    command += ["--until-empty", "--setup", f"sh {project.SETUP}", "--verify", VERIFY]
    command += ["--", "sh", "-c"]
    command += [f"PYTHONPATH={shlex.quote(str(HERE))} exec $NIGHT_PYTHON -S -m rough.agent"]
    with (night / "run.log").open("w") as log:
        options = {"cwd": night / "project", "env": variables, "stdout": log, "stderr": log}
        try:
            with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as process:
                try:
                    return f"exit {process.wait(limit)}"
                except subprocess.TimeoutExpired:
                    return f"stopped after {limit} s"
                finally:
                    process.terminate()
        finally:
            subprocess.run([warp, "stop"], **options)


def measure(warp: Path, night: Path, history: History, packages: Path, limit: int) -> list[object]:
    began = time.monotonic()
    ending = run(warp, night, limit)
    took = time.monotonic() - began
    if not git(night / "project", "branch", "--list", "night"):
        raise SystemExit(f"{warp} did not begin:\n{(night / 'run.log').read_text()}")
    morning = judge(night / "project", night / "clone", history, packages)
    starts, tickets, faults = agent.starts(night), len(history.tickets), len(project.FAULTS)
    least = tickets + faults + 1  # one start has to meet the usage limit
    least_cost = tickets * agent.WORK_COST + faults * agent.MENDING_COST
    cost = sum(start["cost"] for start in starts)
    return [
        f"{len(morning.landed)} of {tickets}",
        len(morning.hiding),
        len(morning.failing),
        f"{len(starts)} ({len(starts) / least:.2f})",
        ", ".join(f"{n} {why}" for why, n in Counter(it["why"] for it in starts).most_common()),
        f"${cost:.2f} ({cost / least_cost:.2f})",
        len((night / "checks").read_text()),
        round(took),
        ending,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--from", dest="clone", type=Path, metavar="DIR", help="a clone of it")
    parser.add_argument("--warp", type=Path, metavar="PATH", help="another warp, to run beside")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3], metavar="SEED")
    parser.add_argument("--limit", type=int, default=300, help="the seconds that a night may take")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder for the nights")
    options = parser.parse_args()
    versions = {"this": BIN / "warp"} | ({"other": options.warp.absolute()} if options.warp else {})

    with tempfile.TemporaryDirectory() as name:
        folder, packages = Path(name), Path(name, "packages")
        clone = (options.clone or folder / "schedule").resolve()
        if not options.clone:
            git(folder, "clone", "--bare", project.URL, clone)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "--target", packages, *project.PACKAGES], check=True)
        variables = project.variables(packages)
        os.environ.clear()
        os.environ.update(variables)
        history = tickets_from(clone, folder / "trial", packages)

        heading(
            *("seed", "warp", "landed", "commits that hide a fault", "commits that fail"),
            *("starts (against the least)", "what for", "spent (against the least)"),
            *("runs of the suite", "seconds", "ending"),
        )
        for seed in options.seeds:
            with ThreadPoolExecutor() as at_once:  # so that both meet the same load
                nights = {}
                for version, warp in versions.items():
                    night = (options.keep or folder).resolve() / f"{version}-{seed}"
                    prepare(night, clone, history, seed)
                    given = (warp, night, history, packages, options.limit)
                    nights[version] = at_once.submit(measure, *given)
                for version, figures in nights.items():
                    row(seed, version, *figures.result())


if __name__ == "__main__":
    main()
