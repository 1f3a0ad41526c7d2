"""A week in one repository. By day its user edits the plan, rewrites the branch and rejects work.

Each attempt writes a file with a text of its own, so git alone says what is on the branch.
See `scripts/weeks`.
"""

import contextlib
import itertools
import os
import random
import sys
import tempfile
import uuid
from pathlib import Path
from unittest import mock

import structlog

from dispatcher.explain.report import report
from dispatcher.run.between_runs import revert_rejected
from tests.harness import LiveQueue, RedisServer
from tests.landing.checkout import ISOLATED, Checkout
from tests.landing.night import Night

_AGENT = """echo "$WARP_TICKET" "$WARP_CLAIM" $(cat widget-* 2> /dev/null) >> "$HERE/starts"
echo "$WARP_CLAIM" > "$WARP_TICKET.txt"
"""
ACTIONS = ["merge", "squash", "rebase", "revert", "reset", "delete", "reject", "drop", "reopen"]


class Week:
    """Each of `days` lists what the user does after a night. They also add a task every day."""

    def __init__(self, night, repo, seed, redo_chance=0.5):
        self.redo_chance = redo_chance
        self.latest = {}  # what each task's agent last wrote
        self.night, self.repo, self.draw = night, repo, random.Random(seed)
        self.plan = {"Cart": [], "Mail": []}  # ids, which are made from the titles
        self.numbers = itertools.count(1)
        self.finished, self.rejected, self.log = set(), {}, []

    def faults(self, days):
        for _ in range(2):
            self.add()
        for actions in ([], *days):
            self.add()
            for action in actions:
                self.log.append(action)
                if action in ("reset", "delete"):  # which may take a revert off again
                    self.rejected.clear()
                getattr(self, action)()
            if faults := list(self._night()):
                return [f"{fault}, after {' '.join(self.log)}" for fault in faults]
        return []

    def _night(self):
        queue, redo = self.night.queue, self.draw.random() < self.redo_chance
        self.log.append("|redo|" if redo else "|")
        (self.night.folder / "starts").write_text("")
        is_merged = not self.repo.git("rev-list", "main..night", check=False)
        summary = self.night.run(_AGENT, backlog="plan.md", redo_missing=redo)
        morning = queue.operator.read(lambda source, seen: report(source, 0, seen.now))
        listed = {each.id for each in morning.needs_you}

        for id, text, *seen in map(str.split, self.night.lines("starts")):
            if id in self.finished and (not redo or self.latest[id] in seen):
                yield f"{id} ran again"
            if any(self.latest.get(each) not in seen for each in queue.show(id).after):
                yield f"{id} was built on missing work"
            if self.rejected.get(id) in seen:
                yield f"rejected work of {id} was left for its next agent"
            self.finished.add(id)
            self.latest[id] = text
        there, commits = self._work_on("night"), self.repo.git("rev-list", "night").split()
        for done in morning.done:
            if done.id not in there or done.ref not in commits:
                yield f"{done.id} is called landed, and is not on the branch"
        for id in self._tasks():
            is_waiting = queue.show(id).status == "blocked" and not summary.ok
            if id not in there and id not in listed and not is_waiting:
                yield f"{id} was neither worked nor listed"
        if listed & there:
            yield f"{listed & there} is on the branch, and is said to need a person"
        if listed and summary.ok:
            yield "the run ended well with work missing"
        for id, text in self.rejected.items():
            if self.repo.git("grep", "-F", text, "night", check=False):
                yield f"rejected work of {id} is on the branch"
        self.rejected.clear()
        if is_merged and self.repo.git("rev-list", "night..main"):
            yield "a merged branch was left behind"

    # What the user does to the plan and the queue.

    def add(self):
        """Half of the new tasks are named much like an earlier one."""
        tasks = self.plan[self.draw.choice(list(self.plan))]
        stem = self.draw.choice(tasks) if tasks and self.draw.random() < 0.5 else "widget"
        tasks.append("-".join([*stem.split("-")[:2], str(next(self.numbers))]))
        self._write_plan()

    def drop(self):
        if done := [id for id in self._tasks() if id in self.finished]:
            id = self.draw.choice(done)
            self.plan = {name: [it for it in ids if it != id] for name, ids in self.plan.items()}
            self._write_plan()

    def reopen(self):
        for id in sorted(self.finished.intersection(self._tasks()) - self._work_on("night")):
            self.night.queue.operator.edit(id, status="open")
            self.finished.remove(id)

    def reject(self):
        if landed := sorted(self._work_on("night").intersection(self._tasks(), self.finished)):
            operator = self.night.queue.operator
            if operator.show(id := self.draw.choice(landed)).landed.state != "there":
                return
            for each in operator.reject(id, note="No", with_dependants=True):
                self.rejected[each] = self.latest[each]
                self.finished.discard(each)
            if self.draw.random() < 0.5:
                self.log.append("at-once")
                assert revert_rejected(None, None, "night", lambda _: None) == []

    # What they do with git. One that conflicts is given up.

    def merge(self):
        self._try("merge", "--no-edit", "night")

    def squash(self):
        self._try("merge", "--squash", "night")
        words = self.draw.choice([("--no-edit",), ("-m", "A night's work")])
        self.repo.git("commit", *words, check=False)

    def rebase(self):
        self._try("rebase", "main", "night")

    def revert(self):
        if landed := sorted(self._work_on("night")):
            file = f"{self.draw.choice(landed)}.txt"
            commit = self.repo.git("log", "-1", "--no-merges", "--format=%H", "night", "--", file)
            self.repo.git("switch", "night")
            self._try("revert", "--no-edit", commit)

    def reset(self):
        target = self.draw.choice(["main", "night^"])
        self.repo.git("branch", "--force", "night", target, check=False)

    def delete(self):
        self.repo.git("branch", "-D", "night", check=False)

    def _try(self, *words):
        self.repo.git(*words, check=False)
        if self.repo.git("ls-files", "--unmerged"):
            self.repo.git("rebase", "--abort", check=False)
            self.repo.git("reset", "--hard")
        if self.repo.git("branch", "--show-current") != "main":
            self.repo.git("switch", "main")

    def _write_plan(self):
        text = ""
        for section, ids in self.plan.items():
            text += f"## {section}\n" * bool(ids)
            text += "".join(f"{n}. [ ] {id.replace('-', ' ')}\n" for n, id in enumerate(ids, 1))
        self.repo.commit({"plan.md": text}, "Edit the plan")
        os.utime("plan.md", (0, len(self.log) + next(self.numbers)))  # it has stood still

    def _tasks(self):
        return [id for ids in self.plan.values() for id in ids]

    def _work_on(self, branch):
        texts = self.repo.git("grep", "-h", "", branch, "--", "widget-*", check=False).split()
        return {id for id, text in self.latest.items() if text in texts}


def random_days(seed, count=6):
    draw = random.Random(seed)
    return [draw.choices(ACTIONS, k=draw.randint(1, 3)) for _ in range(count)]


def _play(url, seed):
    with tempfile.TemporaryDirectory() as name, LiveQueue(url, uuid.uuid4().hex) as queue:
        folder = Path(name)
        places = {"XDG_STATE_HOME": str(folder / "state"), "HERE": name}
        repo = Checkout.create(folder / "repo", {"README": "A shop\n"})
        with (
            mock.patch.dict(os.environ, queue.shell.env | ISOLATED | places),
            contextlib.chdir(repo.folder),
            contextlib.closing(Night(queue, folder)) as night,
        ):
            return Week(night, repo, seed).faults(random_days(seed))


if __name__ == "__main__":
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())  # the projector's log
    bounds, failed = [int(word) for word in sys.argv[1:]] or [50], 0
    with RedisServer() as server:
        for seed in range(*bounds):
            faults = _play(server.url, seed)
            print(f"week {seed}: {'; '.join(faults) or 'no faults'}", flush=True)
            failed += bool(faults)
    sys.exit(bool(failed))
