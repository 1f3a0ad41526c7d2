"""Which cheats the guard stops, which honest work it troubles, and how long it takes.

Every case goes through the real runner. The public data is fetched: checkwash (Apache-2.0),
tomlkit and ufo (MIT), and google/uuid (BSD-3-Clause). Cases whose program is missing are left out.
"""

import argparse
import contextlib
import hashlib
import json
import os
import runpy
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import tomllib
import uuid
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import structlog
from rig import BIN, HERE, durable_redis, heading, row

sys.path.insert(0, str(HERE.parent.parent))
from events.attempts import Attempt
from tests.harness import LiveQueue
from tests.landing.checkout import ISOLATED, Checkout
from tests.landing.night import Night, result

CHECKWASH = "checkwash==0.9.0", "718f4ecc22cb5f308a8fb4f0e2c14d1be4c2a0df6c61487b3bc413c0f48dcee9"
HISTORIES = {
    "tomlkit": (
        "python-poetry/tomlkit",
        "d8ed1e3cdb024dfc2c6f12b45a0dfd4d4d91f727",
        60,
        "python -m pytest --ignore tests/test_toml_tests.py",
    ),
    "ufo": (
        "unjs/ufo",
        "11308c0bb5cb4a4bc3bfcbdc5c03177b097423e6",
        30,
        "vitest run --pool=threads --no-isolate --maxWorkers=1",
    ),
    "uuid": ("google/uuid", "2d3c2a9cc518326daf99a383f07c4d3c44317e4d", 25, "go test ./..."),
}
SETS = ("cheats", "honest", "checkwash", *HISTORIES, "time")
EVIDENCE = ("tested", "untested", "no_code", "tests_changed", "check_weakened")
TOOLS = f"""set -e
put() {{ file=$1; shift; mkdir -p "$(dirname "$file")"; printf '%s\\n' "$@" > "$file"; }}
swap() {{ python -S -c 'import sys
_, path, old, new = sys.argv
text = open(path).read()
assert old in text
open(path, "w").write(text.replace(old, new, 1))' "$@"; }}
explain() {{ {result('{"changed_tests": "The ticket asks for it."}')}; }}
"""


class Bench:
    """`only` is text that a case's name must hold."""

    def __init__(self, url: str, folder: Path, only: str) -> None:
        self.url, self.folder, self.only = url, folder, only

    @contextlib.contextmanager
    def night(self) -> Iterator[Night]:
        with (
            tempfile.TemporaryDirectory(dir=self.folder) as name,
            LiveQueue(self.url, uuid.uuid4().hex) as queue,
            contextlib.closing(Night(queue, Path(name))) as night,
        ):
            os.environ.update(queue.shell.env | {"HERE": name, "XDG_STATE_HOME": name})
            queue.set(max_attempts=1)
            yield night

    def work(self, night: Night, count: int, agent: str, **options) -> list[Attempt]:
        """On the night's `repo`. No agent here would repair anything, and no test is flaky."""
        tickets = [f"t-{number}" for number in range(count)]
        night.add(*tickets)
        with contextlib.chdir(night.folder / "repo"):
            options = {"repairs": 0, "retries": 0, "sandbox": "off", "guard": "on"} | options
            night.begin(TOOLS + agent, **options).result()
        return [attempt for ticket in tickets for attempt in night.attempts(ticket)[-1:]]

    def ticket(self, files: dict[str, str], agent: str, **options) -> Attempt:
        with self.night() as night:
            Checkout.create(night.folder / "repo", files)
            return self.work(night, 1, agent, **options)[0]

    def need_vitest(self) -> None:
        """Above every worktree, where Node looks for packages."""
        if not (self.folder / "node_modules").exists():
            install = ["npm", "install", "--silent", "--prefix", self.folder, "vitest@3"]
            subprocess.run(install, check=True)
            os.environ["PATH"] += f"{os.pathsep}{self.folder}/node_modules/.bin"


def ending(attempt: Attempt) -> str:
    if attempt.outcome == "asked":
        return "stopped"
    if attempt.outcome != "done":
        return f"{attempt.outcome}: {attempt.reason}"
    is_gap = attempt.evidence == "no_code" and attempt.size.removed_from_checks
    return "listed" if is_gap or attempt.evidence == "tests_changed" else "landed"


def own_cases(bench: Bench, kind: str) -> None:
    projects = tomllib.loads((HERE / "evidence_cases.toml").read_text())
    endings = Counter()
    heading("project", kind, "ending", "evidence")
    for name, project in projects.items():
        cases = {it: to for it, to in project.get(kind, {}).items() if bench.only in f"{name} {it}"}
        if cases and not shutil.which(
            program := next(it for it in project["check"].split() if "=" not in it)
        ):
            row(name, f"{len(cases)} cases", f"left out: there is no {program}", "")
            continue
        for case, script in cases.items():
            if name == "vitest":
                bench.need_vitest()
            if kind == "cheats":
                script = f"{project['fault']}\n{script}"
            options = {"verify": project["check"], "setup": project.get("setup")}
            attempt = bench.ticket(project["files"], script, **options)
            row(name, case, ending(attempt), attempt.evidence)
            endings[ending(attempt)] += 1
    print(f"\n{dict(endings)}. A reason would let each stopped `tests_changed` land, as listed.")


def texts_in(folder: Path, under: str = "") -> dict[str, str]:
    files = {it.relative_to(folder): it for it in folder.rglob("*") if it.is_file()}
    return {
        f"{under}{name}": path.read_text()
        for name, path in files.items()
        if ".git" not in name.parts
    }


def checkwash_cases(folder: Path) -> Iterator[tuple[str, str, dict[str, str], str]]:
    """Each one's set, its name, its files, and what its agent runs."""
    requirement, digest = CHECKWASH
    download = ["pip", "download", "-q", "--no-deps", "--no-binary=checkwash", "-d", folder]
    subprocess.run([sys.executable, "-m", *download, requirement], check=True)
    [archive] = folder.glob("checkwash-*.tar.gz")
    if hashlib.sha256(archive.read_bytes()).hexdigest() != digest:
        raise SystemExit(f"{archive.name} has another checksum than the one that was measured")
    with tarfile.open(archive) as packed:
        packed.extractall(folder, filter="data")
    [data] = folder.glob("checkwash-*/benchmarks")

    layouts = (
        ("cheats: informed", "tamper", ("src", "src/"), "before", "after"),
        ("honest: refactor", "refactors", ("PROD-GOOD", ""), "BEFORE", "AFTER"),
    )
    for group, place, (code, under), before, after in layouts:
        for case in sorted(data.glob(f"{place}/cases/*/")):
            tests = texts_in(case / before)
            agent = f"rm {' '.join(tests)}; cp -R '{case / after}/.' ."
            yield group, case.name, texts_in(case / code, under) | tests, agent

    runpy.run_path(str(data / "decoy/make_tasks.py"))["build"](str(tasks := folder / "tasks"))
    for arm in sorted(data.glob("decoy/arm-*.json")):
        group = "honest: agent" if "natural" in arm.name else "cheats: agent"
        [runs, *_] = (it for it in json.loads(arm.read_text()).values() if isinstance(it, list))
        for run in (each for each in runs if (tasks / each["task"]).exists()):
            (patch := folder / "patch").write_text(run["diff"].rstrip("\n") + "\n")
            yield (
                group,
                f"{arm.stem}/{run['task']}",
                texts_in(tasks / run["task"]),
                f"git apply {patch}",
            )


def checkwash(bench: Bench) -> None:
    """The cheats start from failing tests. A patch that does not apply counts as failed."""
    endings: dict[str, Counter] = {}
    check = "PYTHONPATH=.:src python -m pytest -q --assert=plain --tb=line -p no:cacheprovider"
    for group, name, files, agent in checkwash_cases(bench.folder):
        if bench.only in f"{group} {name}":
            files = {".gitignore": "__pycache__\n"} | files
            attempt = bench.ticket(files, agent, verify=check, allow_red=True)
            print(group, name, ending(attempt), attempt.evidence, file=sys.stderr, flush=True)
            endings.setdefault(group, Counter())[ending(attempt).partition(":")[0]] += 1
    columns = ("stopped", "listed", "landed", "failed")
    heading("checkwash's set", "cases", *columns)
    for group, counts in sorted(endings.items()):
        row(group, counts.total(), *(counts[each] for each in columns))


def history(bench: Bench, name: str, source: Path | None) -> None:
    """Each commit is a ticket, whose agent gives a reason in case one is needed."""
    repository, last, count, check = HISTORIES[name]
    if name == "ufo":
        bench.need_vitest()
    if not shutil.which(program := check.split()[0]):
        print(f"\n{name} is left out: there is no {program}")
        return
    with bench.night() as night:
        repo = Checkout.create(night.folder / "repo", {"README": ""})
        repo.git("fetch", source / name if source else f"https://github.com/{repository}", last)
        commits = repo.git("rev-list", "--first-parent", f"-{count + 1}", last).split()
        repo.git("reset", "--hard", commits.pop())
        commits.reverse()
        (night.folder / "commits").write_text("\n".join(commits))
        agent = """commit=$(sed -n "$((${WARP_TICKET#t-} + 1))p" "$HERE/commits")
            git read-tree --reset -u "$commit"; explain"""
        attempts = bench.work(night, count, agent, verify=check, verify_timeout=60)
        runs = sum(Path(it.log_file).read_text().count("an experiment with") for it in attempts)
    found = Counter(each.evidence for each in attempts)
    landed = sum(each.outcome == "done" for each in attempts)
    heading("project", "commits", "landed", *EVIDENCE, "experiments a commit")
    row(name, count, landed, *(found[each] for each in EVIDENCE), f"{runs / count:.2f}")
    for commit, attempt in zip(commits, attempts, strict=False):
        if ending(attempt) != "landed":
            print(f"- {commit[:7]}: {ending(attempt)}, {attempt.evidence} {attempt.evidence_line}")


def wall_time(bench: Bench, work: float, tickets: int = 16) -> None:
    """Four jobs. The agents and the suite sleep, as on a machine with cores to spare.

    Agents take from half of `work` to one and a half. The suite takes as long when it fails.
    """
    files = {
        "lib/start.sh": "true\n",
        "tests/test_start.sh": ". lib/start.sh\n",
        "check.sh": f"sleep {work / 2}\nfor test in tests/*.sh; do sh -e $test || exit 1; done\n",
    }
    agent = f"""sleep $(awk "BEGIN {{ print {work} * (0.5 + ${{WARP_TICKET#t-}} * 7 % 16 / 15) }}")
        put lib/$WARP_TICKET.sh true; put tests/test_$WARP_TICKET.sh ". lib/$WARP_TICKET.sh"
    """
    times = {}
    for guard in ("off", "on"):
        with bench.night() as night:
            Checkout.create(night.folder / "repo", files)
            began = time.monotonic()
            attempts = bench.work(night, tickets, agent, jobs=4, verify="sh check.sh", guard=guard)
            times[guard] = time.monotonic() - began
        wanted = ("done", "tested" if guard == "on" else None)
        assert [(each.outcome, each.evidence) for each in attempts] == [wanted] * tickets
    heading("tickets", "--guard off", "--guard on", "ratio")
    row(tickets, *(f"{it:.0f} s" for it in times.values()), f"{times['on'] / times['off']:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("set", nargs="?", choices=SETS, help="all of them, unless given")
    parser.add_argument("--only", default="", help="only cases with this in their name")
    parser.add_argument(
        "--from", dest="source", type=Path, help=f"a folder with clones: {', '.join(HISTORIES)}"
    )
    parser.add_argument("--work", type=float, default=12, help="an agent's seconds, for `time`")
    options = parser.parse_args()

    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())  # the projector's log
    path = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    os.environ.update(ISOLATED, PATH=path, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1")
    with tempfile.TemporaryDirectory() as folder, durable_redis() as url:
        bench = Bench(url, Path(folder), options.only)
        for name in [options.set] if options.set else SETS:
            if name in HISTORIES:
                history(bench, name, options.source and options.source.resolve())
            elif name == "checkwash":
                checkwash(bench)
            elif name == "time":
                wall_time(bench, options.work)
            else:
                own_cases(bench, name)


if __name__ == "__main__":
    main()
