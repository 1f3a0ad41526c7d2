"""Every way of stopping a command works through the sandbox."""

import asyncio
import signal
import uuid

import psutil
import pytest

from dispatcher.run.config import Config
from dispatcher.run.process.command import Command
from dispatcher.run.process.launcher import Launcher
from dispatcher.run.process.log import Log
from dispatcher.run.sandbox.bubblewrap import working_bubblewrap
from dispatcher.run.sandbox.sandbox import Sandbox
from dispatcher.secrets import Secrets
from tests.harness import eventually


@pytest.fixture
def sleep():
    """A command that no other process has."""
    return f"sleep 600.{uuid.uuid4().int % 10**9}"


def states(sleep):
    found = psutil.process_iter(["cmdline", "status"])
    return [each.info["status"] for each in found if each.info["cmdline"] == sleep.split()]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_command_has_time_to_clean_up_and_its_daemon_ends_too(machine, sleep, number):
    agent = f"trap 'sleep 0.1; touch cleaned; exit' TERM; setsid {sleep} & {sleep} & wait"
    run = machine.start(*machine.words(agent, land=False))
    eventually(lambda: len(states(sleep)) == 2, 60)

    run.send_signal(number)

    eventually(lambda: (machine.repo.folder / "cleaned").exists() and not states(sleep), 60)


def test_what_a_command_leaves_behind_is_killed_even_if_it_ignores_sigterm(machine, sleep):
    machine.run(f"trap '' TERM; setsid {sleep} &", land=False)

    assert machine.show()["status"] == "done"
    assert not states(sleep)


def test_ctrl_z_stops_a_command_until_the_run_goes_on(machine, sleep):
    run = machine.start(*machine.words(sleep, land=False))
    eventually(lambda: states(sleep), 60)

    run.send_signal(signal.SIGTSTP)
    eventually(lambda: states(sleep) == ["stopped"] == [psutil.Process(run.pid).status()])
    run.send_signal(signal.SIGCONT)

    eventually(lambda: states(sleep) == ["sleeping"])


def test_the_budgets_signals_reach_the_agent(machine, sleep, monkeypatch):
    monkeypatch.chdir(machine.repo.folder)
    monkeypatch.setenv("HOME", str(machine.home))
    sandbox = Sandbox(working_bubblewrap(), Config(), [], machine.folder / "sandbox", [])
    launcher, log = Launcher(sandbox), Log(machine.folder / "log", Secrets())
    command = Command(directory=machine.repo.folder, environment=machine.environment, log=log)

    async def stop_and_kill():
        async with launcher.spawn(command.in_shell(sleep)) as process:
            await asyncio.to_thread(eventually, lambda: states(sleep), 60)
            process.signal(signal.SIGSTOP)
            eventually(lambda: states(sleep) == ["stopped"])
            process.signal(signal.SIGKILL)
            return await process.wait()

    try:
        assert asyncio.run(stop_and_kill()) == -signal.SIGKILL
    finally:
        launcher.close()
        sandbox.close()
    assert not states(sleep)
