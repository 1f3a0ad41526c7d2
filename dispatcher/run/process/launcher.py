"""Running a command under the `guard`, with its output going to a log."""

import asyncio
import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path
from typing import IO, Any, Protocol

from dispatcher.run.process import guard
from dispatcher.run.process.command import Command, Exit
from dispatcher.run.process.log import OUTPUT_BYTES, Log
from dispatcher.secrets import MaskedStream

_LONGEST_LINE = 32 * 1024 * 1024
_CHUNK = 256 * 1024
_LAST_OUTPUT = 1.0  # the seconds to wait on a pipe that a process out of reach holds open
_NOT_STARTED = re.compile(r"bwrap: (?:execvp (.*): )?(.*)\n")


class Confinement(Protocol):
    """A run's sandbox."""

    withheld: str
    """What it keeps from commands, and how to let that through, for a person."""
    conversations: Path

    def holds(self, command: Command) -> bool: ...

    def confining(self, command: Command) -> contextlib.AbstractAsyncContextManager[Command]: ...


class Process:
    """A running command. One that was given no file as its input has `stdin` and `stdout`."""

    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader

    def __init__(self, log: Log) -> None:
        self.log = log
        self.exited: asyncio.Future[int]
        self.group: int | None = None
        self._end_of_output = b""

    @property
    def output(self) -> str:
        """The end of what it has written to the log."""
        return self._end_of_output.decode(errors="replace")

    def signal(self, number: int) -> None:
        if self.group is not None:
            guard.signal_group(self.group, number)

    async def wait(self) -> int:
        return await asyncio.shield(self.exited)

    async def copy_to_log(self, stream: asyncio.StreamReader) -> None:
        masking = MaskedStream(self.log.secrets)
        try:
            while chunk := await stream.read(_CHUNK):
                self._keep(masking.take(chunk))
        finally:
            self._keep(masking.end())

    def _keep(self, data: bytes) -> None:
        if data:
            self.log.write_masked(data)
            self._end_of_output = (self._end_of_output + data)[-OUTPUT_BYTES:]


class Launcher:
    """Starts every command of one run."""

    def __init__(self, sandbox: Confinement | None = None) -> None:
        self.sandbox = sandbox
        self._groups: set[int] = set()
        self._start_guard()

    async def execute(self, command: Command) -> Exit:
        """Run it to its end. Raises OSError if it cannot start."""
        # A file, not a pipe: a command need not read it, however long the ticket is.
        with tempfile.TemporaryFile() as given:
            given.write(command.stdin)
            given.seek(0)
            async with self.spawn(command, given) as process:
                status = await process.wait()
        if status == 1 and self.sandbox and (said := _NOT_STARTED.fullmatch(process.output)):
            raise OSError(0, said[2], said[1])
        if status and not process.output:
            command.log.write(b"")  # a message is about to name it
        return Exit(status, process.output)

    @contextlib.asynccontextmanager
    async def spawn(
        self, command: Command, stdin: IO[bytes] | None = None
    ) -> AsyncIterator[Process]:
        """Leaving the block ends it and all that it started. Raises OSError if it cannot start."""
        process = Process(command.log)
        async with contextlib.AsyncExitStack() as ours:
            if self.sandbox is not None and self.sandbox.holds(command):
                command = await ours.enter_async_context(self.sandbox.confining(command))
            with contextlib.ExitStack() as theirs:
                output, err = await _pipe_from(ours, theirs)
                out = err
                if stdin is None:
                    process.stdout, out = await _pipe_from(ours, theirs)
                    _, process.stdin, given = await _socket_to(ours, theirs)
                replies, requests, control = await _socket_to(ours, theirs)
                self._hand_over([control, given if stdin is None else stdin.fileno(), out, err])
            ours.push_async_callback(_finish, asyncio.create_task(process.copy_to_log(output)))

            directory = str(command.directory)
            variables = {**command.environment, "PWD": directory}
            request = {"args": list(command.words), "cwd": directory, "env": variables}
            requests.write(json.dumps(request).encode() + b"\n")
            started = asyncio.get_running_loop().create_future()
            process.exited = asyncio.create_task(self._follow(process, replies, started))
            try:
                if (error := await asyncio.shield(started)) is not None:
                    raise error
                yield process
            finally:
                if not process.exited.done():
                    requests.write_eof()
                    await process.wait()

    def signal(self, number: int) -> None:
        """Signal every running command's group."""
        for group in self._groups:
            guard.signal_group(group, number)

    def close(self) -> None:
        with self._requests, contextlib.suppress(OSError):
            self._requests.shutdown(socket.SHUT_WR)  # a fork of the host may hold it open too
        self._guard.wait()

    async def _follow(
        self,
        process: Process,
        replies: asyncio.StreamReader,
        started: "asyncio.Future[OSError | None]",
    ) -> int:
        """The command's exit status, which comes once all of its processes have ended."""
        reply = await _reply(replies)
        if "pid" not in reply:
            started.set_result(OSError(*reply.get("error", [0, "warp's guard process failed"])))
            return 1
        started.set_result(None)
        self._groups.add(group := reply["pid"])
        process.group = group
        status: int | None = (await _reply(replies)).get("status")
        self._groups.remove(group)
        process.group = None
        if status is None:  # the guard itself was killed
            guard.signal_group(group, signal.SIGKILL)
            return -signal.SIGKILL
        return status

    def _hand_over(self, descriptors: list[int]) -> None:
        if self._guard.poll() is not None:
            self.close()
            self._start_guard()
        socket.send_fds(self._requests, [b"."], descriptors)

    def _start_guard(self) -> None:
        self._requests, theirs = socket.socketpair()
        with theirs:
            self._guard = subprocess.Popen(
                [sys.executable, "-P", guard.__file__],
                cwd="/",
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )


async def _pipe_from(
    ours: contextlib.AsyncExitStack, theirs: contextlib.ExitStack
) -> tuple[asyncio.StreamReader, int]:
    reading, writing = os.pipe()
    theirs.callback(os.close, writing)
    reader = asyncio.StreamReader(limit=_LONGEST_LINE)
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(reading, "rb", buffering=0)
    )
    ours.callback(transport.close)
    return reader, writing


async def _socket_to(
    ours: contextlib.AsyncExitStack, theirs: contextlib.ExitStack
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter, int]:
    near, far = socket.socketpair()
    theirs.enter_context(far)
    reader, writer = await asyncio.open_connection(sock=near)
    ours.callback(writer.close)
    return reader, writer, far.fileno()


async def _reply(replies: asyncio.StreamReader) -> dict[str, Any]:
    with contextlib.suppress(ConnectionError):
        return dict(json.loads(await replies.readline() or "{}"))
    return {}


async def _finish(reading: "asyncio.Task[None]") -> None:
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(reading, _LAST_OUTPUT)
