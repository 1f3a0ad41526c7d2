"""The program that starts a run's commands, and sees that no process outlives its command.

A run starts it once. It forks for each command, and that fork adopts whatever the command
orphans, so even a daemon stays within reach. The fork talks to warp over a socket, in lines of
JSON. When warp closes the socket, or dies, it ends the command. It imports nothing of warp's.
"""

import contextlib
import ctypes
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time

GRACE = 3.0
"""The seconds between asking a process to end and killing it."""
_POLL = 0.02
_PR_SET_CHILD_SUBREAPER = 36


def main() -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # the kernel collects the forks
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else lambda *_: 0
    with socket.socket(fileno=sys.stdin.fileno()) as requests:
        while descriptors := socket.recv_fds(requests, 1, 4)[1]:
            if os.fork() == 0:
                try:
                    os.close(requests.detach())
                    prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
                    _guard(socket.socket(fileno=descriptors[0]), *descriptors[1:])
                finally:
                    os._exit(0)
            for descriptor in descriptors:
                os.close(descriptor)


def _guard(warp: socket.socket, stdin: int, stdout: int, stderr: int) -> None:
    def tell(**message: object) -> None:
        with contextlib.suppress(OSError):
            warp.sendall(json.dumps(message).encode() + b"\n")

    child_ended, wake = socket.socketpair()
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    request = json.loads(warp.makefile("rb").readline())
    try:
        # With no terminal, it gets no Ctrl-C and cannot hang on a password prompt.
        command = subprocess.Popen(
            **request, stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True
        )
    except OSError as error:
        tell(error=[error.errno, error.strerror, error.filename])
        return
    for descriptor in (stdin, stdout, stderr):
        os.close(descriptor)
    tell(pid=command.pid)
    while command.returncode is None and warp not in select.select([warp, child_ended], [], [])[0]:
        child_ended.recv(4096)
        _collect(command)
    # The first process of a sandbox ends just after its command, and is not worth a search.
    if command.returncode is not None and _collect(command):
        select.select([child_ended], [], [], _POLL)
    _end(command)
    tell(status=command.returncode)


def _collect(command: subprocess.Popen[bytes]) -> bool:
    """Collect the dead. Returns whether any process of the command's is left."""
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == command.pid:
                command.returncode = os.waitstatus_to_exitcode(ended[1])
        return True
    return signal_group(command.pid, 0)  # only Linux lets a process adopt orphans


def _end(command: subprocess.Popen[bytes]) -> None:
    """Also after a clean exit: what a command left running has no claim to work under."""
    if not _collect(command):
        return
    _signal_all(command.pid, signal.SIGTERM, signal.SIGCONT)
    began = time.monotonic()
    while _collect(command) and (waited := time.monotonic() - began) < 2 * GRACE:
        if waited >= GRACE:
            _signal_all(command.pid, signal.SIGKILL)
        time.sleep(_POLL)


def _signal_all(group: int, *numbers: int) -> None:
    signal_group(group, signal.SIGSTOP)  # or an agent could spend more while psutil loads
    import psutil  # slow to load, and most commands leave nothing behind

    descendants = psutil.Process().children(recursive=True)
    for number in numbers:
        signal_group(group, number)
        for process in descendants:
            with contextlib.suppress(OSError, psutil.Error):
                if os.getpgid(process.pid) != group:
                    process.send_signal(number)


def signal_group(group: int, number: int) -> bool:
    """Returns whether any of it is left."""
    try:
        os.killpg(group, number)
    except (ProcessLookupError, PermissionError):
        return False
    return True


if __name__ == "__main__":
    main()
