"""Running in the foreground, where a terminal and a service manager can reach it."""

import asyncio
import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator

from dispatcher.run.results import Summary
from dispatcher.run.runner import Runner


def run_in_foreground(runner: Runner) -> Summary:
    async def run() -> Summary:
        with _handling(_handlers(runner)):
            return await runner.work()

    runner.prepare()
    return asyncio.run(run())


def _handlers(runner: Runner) -> dict[int, Callable[[], None]]:
    asked_before = False

    def finish_or_interrupt() -> None:
        nonlocal asked_before
        if asked_before:
            runner.control.interrupt()
            return
        asked_before = True
        runner.control.stop()
        if runner.attempts:
            tickets = ", ".join(attempt.claim.id for attempt in runner.attempts.values())
            advice = "Press Ctrl-C again to stop now and release."
            runner.control.notice(f"Finishing {tickets}. {advice}")

    def suspend() -> None:
        """A suspended run sends no heartbeats, so its commands must not go on either."""
        runner.launcher.signal(signal.SIGSTOP)
        os.kill(os.getpid(), signal.SIGSTOP)
        runner.launcher.signal(signal.SIGCONT)

    handlers: dict[int, Callable[[], None]] = {
        signal.SIGINT: finish_or_interrupt,
        signal.SIGTERM: runner.control.interrupt,
        signal.SIGTSTP: suspend,
    }
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as under nohup
        handlers[signal.SIGHUP] = runner.control.interrupt
    return handlers


@contextlib.contextmanager
def _handling(handlers: dict[int, Callable[[], None]]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        handlers = {}
    loop = asyncio.get_running_loop()
    before = {number: signal.getsignal(number) for number in handlers}
    for number, handler in handlers.items():
        loop.add_signal_handler(number, handler)
    try:
        yield
    finally:
        for number, previous in before.items():
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL if previous is None else previous)
