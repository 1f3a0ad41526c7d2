"""What the conversation driver needs of an agent program."""

import asyncio
import contextlib
import json
import math
import shutil
import signal
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from msgspec import Struct

from dispatcher.run.agents.local_settings import LocalSettings
from dispatcher.run.agents.transcript import Transcript
from dispatcher.run.agents.trouble import Cause, Trouble, cause_of
from dispatcher.run.process.command import Command, Exit
from dispatcher.run.process.failing_line import failing_line
from dispatcher.run.process.launcher import Launcher, Process
from events.errors import BadInput

_POLL = 0.02  # a quick tool leaves little time in which to stop its agent
_LAST_LINES = 0.05
_KILLED = 128  # a shell adds the signal's number to this
_CHECK_SECONDS = 30


class Start(Struct, frozen=True):
    """An earlier conversation from whose end to go on."""

    session: str
    shared: bool = True
    """Other tickets may start there too, so it is forked and not added to."""
    cost: float = 0.0
    """The `session_cost` at that end."""


class Call(Struct, frozen=True):
    """One prompt. `command` has the surroundings in which the program is to start."""

    command: Command
    prompt: str
    start: Start | None = None
    is_for_forks: bool = False
    """A program that finds that it cannot fork says so in the transcript, and asks nothing."""


class Program(ABC):
    name: str
    title: str
    """Its name in a sentence."""
    how_to_allow = "Allow it in the agent's own settings."
    can_move = True
    """Whether a conversation can go on in another directory than the one where it began."""

    def __init__(
        self, words: Sequence[str] = (), verify: str | None = None, own_sandbox: bool = False
    ) -> None:
        """With `own_sandbox` it is to switch on a sandbox of its own, since warp has none."""
        self.words, self.verify = tuple(words), verify
        self.own_sandbox = own_sandbox
        self.local_settings = LocalSettings(Path.cwd())

    @abstractmethod
    def check(self) -> str:
        """Says where it is installed. Raises BadInput if it is missing or not logged in."""

    @abstractmethod
    async def ask(self, launcher: Launcher, call: Call, transcript: Transcript) -> None:
        """Have it answer one prompt. Raises OSError if it cannot start."""

    def given(self, *flags: str) -> bool:
        """Whether the user's words hold one of these flags."""
        return any(word.partition("=")[0] in flags for word in self.words)


class Events(Protocol):
    """Reads a program's JSON lines into a transcript."""

    finished: bool
    """Whether the program has said that its answer is complete."""

    @property
    def is_between_turns(self) -> bool:
        """Whether its latest turn is counted, and only a kill can keep it from taking another."""

    def begin(self, prompt: str, stdin: asyncio.StreamWriter) -> None:
        """Give the program its prompt."""

    def take(self, event: dict[str, Any]) -> None: ...

    def poll(self, stderr: str) -> bool:
        """Called after each line, and in a silence. Returns whether to stop the program."""


async def converse(
    launcher: Launcher, command: Command, prompt: str, events: Events, transcript: Transcript
) -> None:
    """Run a program that takes its prompt on stdin and prints JSON lines."""
    async with launcher.spawn(command) as process:
        events.begin(prompt.encode(errors="replace").decode(), process.stdin)
        most_turns = math.inf
        while not process.stdout.at_eof():
            await _read_line(process, events, transcript, _POLL)
            if events.poll(process.output):
                return
            if transcript.must_stop():
                most_turns = min(most_turns, len(transcript.turns) + 1)
                if events.is_between_turns or len(transcript.turns) > most_turns:
                    await _kill(process, events, transcript)
                    return
        status = await process.wait()
    if transcript.trouble is None and (status or not events.finished):
        transcript.trouble = trouble_of_exit(Exit(status, process.output), transcript)


async def _kill(process: Process, events: Events, transcript: Transcript) -> None:
    """Given time to end by itself, it might begin another turn."""
    process.signal(signal.SIGKILL)
    while await _read_line(process, events, transcript, _LAST_LINES):
        pass
    events.poll(process.output)
    transcript.was_stopped |= not events.finished


async def _read_line(
    process: Process, events: Events, transcript: Transcript, seconds: float
) -> bool:
    with contextlib.suppress(TimeoutError, ValueError):  # a silence, or an endless line
        async with asyncio.timeout(seconds):
            line = await process.stdout.readline()
        take_line(line, events, transcript)
        return bool(line)
    return False


def take_line(line: bytes, events: Events, transcript: Transcript) -> None:
    """A line of a form that we do not know, from another version, goes to the log as it is."""
    if line.strip():
        try:
            events.take(json.loads(line))
        except (ValueError, LookupError, TypeError, AttributeError):
            transcript.log(line.decode(errors="replace"))


def trouble_of_exit(ended: Exit, transcript: Transcript) -> Trouble:
    """Its stderr is shared with MCP servers, so it names the cause only of a refusal to start."""
    if not 0 <= ended.status <= _KILLED:
        return Trouble(Cause.KILLED, f"it {ended.describe()}")
    line = failing_line(ended.output)
    cause = Cause.OTHER if transcript.turns else cause_of(line)
    return Trouble(cause, f"it {ended.describe()}: {line or 'it gave no answer'}")


def locate(program: str, hint: str) -> str:
    if (path := shutil.which(program)) is None:
        raise BadInput("no_program", f"There is no program {program} on PATH.", hint)
    return path


def output_of(*command: str) -> subprocess.CompletedProcess[str]:
    """For a quick question to a program that `locate` has found."""
    try:
        return subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_CHECK_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        message = f"{command[0]} does not run: {error}."
        raise BadInput("broken_program", message, "Install it again.") from None
