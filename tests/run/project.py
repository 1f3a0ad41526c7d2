"""A project folder with a queue, in which tests write commands and start runs."""

import json
import os
import subprocess

from events import facts
from tests.harness import Shell, eventually


class Project:
    def __init__(self, queue, folder):
        self.queue, self.folder = queue, folder
        variables = {"WARP_REDIS_URL": queue.url, "WARP_QUEUE": queue.name}
        places = {"XDG_STATE_HOME": str(folder / "state"), "HERE": str(folder)}
        self.shell = Shell(variables | places, folder)
        self._started = []

    def script(self, body, name="agent"):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return f"./{name}"

    def drain(self, body, *options, expect=0):
        """Run a script until the queue is empty, and return the summary."""
        words = ("run", "--json", "--until-empty", *options, "--", self.script(body))
        return json.loads(self.shell.run(*words, expect=expect).stdout)

    def start(self, *words, **options):
        with (self.folder / "told").open("w") as told:
            self._started.append(self.shell.start(*words, stderr=told, **options))
        return self._started[-1]

    def begin(self, body, *options):
        return self.start("run", "--json", *options, "--", self.script(body))

    def finish(self, process, expect=0):
        out, _ = process.communicate(timeout=60)
        assert "Traceback" not in self.told
        assert process.returncode == expect, (out, self.told)
        return json.loads(out)

    @property
    def told(self):
        return (self.folder / "told").read_text()

    def lines(self, name="seen"):
        path = self.folder / name
        return path.read_text().splitlines() if path.exists() else []

    def touch(self, name):
        (self.folder / name).touch()

    def events(self, kind=facts.Completed):
        return [record.event for record in self.queue.records() if isinstance(record.event, kind)]

    def contexts(self):
        return list(self.folder.glob("state/warp/runs/*/contexts/*"))

    def pids(self):
        """The processes of a command that runs `LINGER`, once it has started."""
        return [int(pid) for pid in eventually(lambda: self.lines("pids"))[0].split()]

    def close(self):
        for process in self._started:
            process.kill()
            process.communicate()


LINGER = 'sleep 600 & echo $$ $! > "$HERE/pids"; wait'
UNTIL_GO = 'echo $$ > "$HERE/pids"; until [ -e "$HERE/go" ]; do sleep 0.02; done'


def state_of(pid):
    listed = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return listed.stdout.strip()[:1]


def are_gone(pids):
    return all(state_of(pid) in ("", "Z") for pid in pids)


def outcomes(summary):
    return [(result["id"], result["outcome"]) for result in summary["results"]]


def read_log(result):
    assert os.path.isabs(result["log_file"])
    with open(result["log_file"]) as log:
        return log.read()
