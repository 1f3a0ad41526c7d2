"""A git repository with a private store, whose agents know only the stand-in."""

import json
import subprocess
from datetime import datetime

import pytest

from tests.standin.home import make_home

PROGRAMS = {
    "claude": ["--with", "claude", "--"],
    "codex": ["--with", "codex", "--"],
    "claude-acp": ["--with", "acp", "--", "claude-agent-acp"],
    # The adapter holds an older Codex, which does not know the newer models.
    "codex-acp": ["--with", "acp", "--", "codex-acp", "-c", "model=gpt-5.5"],
}
ACP_AGENTS = {
    "opencode": ["--with", "acp", "--", "opencode", "acp"],
    "gemini": ["--with", "acp", "--", "gemini", "--acp"],
    "copilot": ["--with", "acp", "--", "copilot", "--acp"],
    "pi": ["--with", "acp", "--", "pi-acp"],
}


class Project:
    """A context manager, which stops the store."""

    def __init__(self, folder, provider, **models):
        self.provider, self.folder = provider, folder / "project"
        self.home = folder / "home"
        self.environment = make_home(self.home, provider, **models)
        self._user = []  # the words that run a command as another user
        self.warp_command, self._started = ["warp"], []
        self.folder.mkdir()
        self.git("init", "--quiet", "--initial-branch", "main")
        self.commit({"README.md": "A project.\n"})
        self.warp("init")
        self.warp("config", "set", "max-attempts", "1")  # so that no run waits for a retry

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.communicate()
        self.warp("stop", expect=None)

    def become(self, user):
        self.warp("stop")  # each user has a folder of their own for a store's socket
        self._user = user

    def git(self, *words):
        return self._output("git", *words).strip()

    def warp(self, *words, expect=0):
        return self._output("warp", *words, expect=expect)

    def commit(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", "Add files")

    def epic(self, epic, scripts, priming=()):
        """Tickets by id, each with the lines of its body. `priming` has those of the epic's."""
        rows = [{"id": epic, "title": f"Epic {epic}", "type": "epic", "body": "\n".join(priming)}]
        for ticket, lines in scripts.items():
            body = "\n".join(lines)
            rows.append({"id": ticket, "title": f"Do {ticket}", "body": body, "parent": epic})
        backlog = self.folder.with_name("backlog.jsonl")
        backlog.write_text("".join(json.dumps(row) + "\n" for row in rows))
        self.warp("import", backlog)

    def run(self, program, *options, words=(), verify="true", expect=0):
        """Land every ticket on the branch `night`. Returns what the run printed."""
        return self._output(*self._run(program, options, words, verify), expect=expect, both=True)

    def start(self, program, *options, verify="true"):
        self._started.append(self._open(self._run(program, options, (), verify)))
        return self._started[-1]

    def start_saved(self):
        """With the settings of warp.toml."""
        self._started.append(self._open(["warp", "run"]))

    def show(self, ticket):
        return json.loads(self.warp("show", ticket, "--json"))

    def attempts(self, ticket):
        return self.show(ticket)["attempts"]

    def spent(self):
        return json.loads(self.warp("report", "--json"))["spent"]

    def _run(self, program, options, words, verify):
        landing = ("--until-empty", "--land", "night", "--verify", verify)
        return [
            *self.warp_command,
            "run",
            *landing,
            *options,
            *(PROGRAMS | ACP_AGENTS)[program],
            *words,
        ]

    def _open(self, command):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [*self._user, *command], cwd=self.folder, env=self.environment, text=True, **pipes
        )

    def _output(self, *command, expect=0, both=False):
        self._started.append(process := self._open(command))
        out, err = process.communicate()
        self._started.pop()
        assert "Traceback" not in err, err
        assert expect in (None, process.returncode), out + err
        return out + err if both else out


def asked_for(request):
    return [block.text for block in request.blocks if block.kind == "prompt"]


def assert_spending_agrees(project, program):
    meter, spent = project.provider.meter, project.spent()
    if program == "codex-acp":  # it gives only the size of its context, which has no price
        tokens = sum(sum(vars(entry.bill).values()) for entry in meter)
        assert spent["tokens_used"] == pytest.approx(tokens, rel=0.02)
    else:
        assert spent["cost_usd"] == pytest.approx(project.provider.dollars, rel=0.02)


def millis(time):
    return round(datetime.fromisoformat(time).timestamp() * 1000)
