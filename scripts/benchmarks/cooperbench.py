"""How many of CooperBench's pairs of features for click land with no repair.

Each pair is a night with two jobs. Both agents start from the task's commit, and apply their
feature's published patches, for the code and for the tests. The check runs the test files that
have changed. What lands is cloned, and must pass each feature's tests as they were published.
CooperBench (MIT) and click (BSD-3-Clause) are cloned, unless a copy is named.
"""

import argparse
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import uuid
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import structlog
from rig import HERE, durable_redis, heading, row

sys.path.insert(0, str(HERE.parent.parent))
from tests.harness import LiveQueue
from tests.landing.checkout import ISOLATED, Checkout
from tests.landing.night import Night

COMMIT = "44b4a7a7"
FEATURES = "dataset/pallets_click_task"
# The second waits for the first, so that the order is always the pair's own.
AGENT = """
case $WARP_TICKET in t-0) feature=$FIRST ;; *) feature=$SECOND ;; esac
for patch in feature tests; do
  git apply --ignore-whitespace "$TASK/feature$feature/$patch.patch" || exit 1
done
touch "$HERE/began-$WARP_TICKET"
until [ -e "$HERE/began-t-1" ]; do sleep 0.2; done
[ $WARP_TICKET = t-0 ] || until [ -e "$HERE/checking-t-0" ]; do sleep 0.2; done
"""
PYTEST = (
    'PYTHONPATH=src PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 "$PYTHON" -m pytest -qx --tb=no --assert=plain'
    " -p no:cacheprovider -c /dev/null --rootdir ."
)
# A tree that has passed is not tested again: a feature is the first of many pairs.
CHECK = f"""
touch "$HERE/checking-$WARP_TICKET"
passed="$TASK/passed-$(git rev-parse HEAD:)"
changed=$(git diff --name-only "$(git rev-list --max-parents=0 HEAD)" HEAD -- tests)
[ -z "$changed" ] || [ -e "$passed" ] || {{ {PYTEST} $changed && touch "$passed"; }}
"""
AS_PUBLISHED = f"""
for feature in $FIRST $SECOND; do {PYTEST} $(cat "$TASK/feature$feature/files") || exit 1; done
"""


def git(folder: Path, *words: object) -> str:
    command = ["git", "-C", str(folder), *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def extract(repository: Path, tree: str, folder: Path) -> None:
    folder.mkdir(parents=True)
    script = 'git -C "$0" archive "$1" | tar x'
    subprocess.run(["sh", "-c", script, repository, tree], cwd=folder, check=True)


def lay_out(data: Path, click: Path, number: int, task: Path) -> None:
    """The task's features, each with its tests, and click as it then was."""
    extract(data, f"{COMMIT}:{FEATURES}/task{number}", task)
    [base] = re.findall(r'BASE_COMMIT="(\w+)"', (task / "setup.sh").read_text())
    extract(click, base, task / "click")
    for feature in task.glob("feature*"):
        extract(click, f"{base}:tests", feature / "tests")
        git(feature, "apply", "--ignore-whitespace", "tests.patch")
        names = re.findall(r"^\+\+\+ b/(\S+)", (feature / "tests.patch").read_text(), re.MULTILINE)
        (feature / "files").write_text(" ".join(str(feature / name) for name in names))


def land(url: str, task: Path, first: int, second: int) -> str:
    source = task / "click"
    paths = [*source.glob("src/**/*.py"), *source.glob("tests/*.py"), source / ".gitignore"]
    files = {str(path.relative_to(source)): path.read_text() for path in paths}
    variables = {"TASK": task, "FIRST": first, "SECOND": second, "PYTHON": sys.executable}
    with (
        tempfile.TemporaryDirectory() as name,
        LiveQueue(url, uuid.uuid4().hex) as queue,
        contextlib.closing(Night(queue, folder := Path(name))) as night,
    ):
        repo = Checkout.create(folder / "repo", files)
        places = {"HERE": folder, "XDG_STATE_HOME": folder}
        variables = queue.shell.env | ISOLATED | places | variables
        os.environ.update({name: str(value) for name, value in variables.items()})
        night.add("t-0", "t-1")
        with contextlib.chdir(repo.folder):
            night.begin(AGENT, jobs=2, verify=CHECK, max_tickets=2, repairs=0).result()
        [one], [other] = map(night.attempts, ("t-0", "t-1"))
        if one.outcome != "done":
            return f"the first fails alone: {one.reason}"
        if other.outcome != "done":
            if "Keeping both sides" in other.output:
                return "sent back: both sides were kept, and a test failed"
            return "sent back: a conflict" if "a conflict" in other.reason else other.reason
        clone = repo.clone(folder / "clone", "--branch", "night").folder
        again = subprocess.run(["sh", "-c", AS_PUBLISHED], cwd=clone, capture_output=True)
        return "landed, and fails in a fresh clone" if again.returncode else "landed, and passes"


def measure(url: str, folder: Path, pair: dict) -> tuple[str, bool]:
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())  # the projector's log
    ending = land(url, folder / str(pair["task_id"]), pair["f1"], pair["f2"])
    print(pair["task_id"], pair["f1"], pair["f2"], ending, file=sys.stderr, flush=True)
    return ending, pair["has_conflict"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, help="a clone of cooperbench/CooperBench")
    parser.add_argument("--click", type=Path, help="a clone of pallets/click")
    parser.add_argument("--every", type=int, default=1, help="take only every nth pair")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name, durable_redis() as url:
        folder = Path(name)

        def cloned(repository: str) -> Path:
            git(folder, "clone", "--bare", f"https://github.com/{repository}", repository)
            return folder / repository

        data = (options.data or cloned("cooperbench/CooperBench")).resolve()
        click = (options.click or cloned("pallets/click")).resolve()
        report = json.loads(git(data, "show", f"{COMMIT}:dataset/gold_conflict_report.json"))
        pairs = [it for it in report["all_results"] if it["repo"] == "pallets_click_task"]
        pairs = pairs[:: options.every]
        for number in {pair["task_id"] for pair in pairs}:
            lay_out(data, click, number, folder / str(number))

        with ProcessPoolExecutor(3) as processes:
            endings = Counter(processes.map(partial(measure, url, folder), pairs))

    heading(f"of {endings.total()} pairs", "listed as conflicting", "listed as clean")
    for ending in sorted({ending for ending, _ in endings}):
        row(ending, endings[ending, True], endings[ending, False])


if __name__ == "__main__":
    main()
