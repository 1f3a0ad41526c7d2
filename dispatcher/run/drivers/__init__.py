"""Drivers: each starts one kind of agent program, and turns what it says into an outcome."""

from dispatcher.run.drivers.base import Driver
from dispatcher.run.drivers.command import CommandDriver
from dispatcher.run.run import Run
from events.errors import BadInput


def driver_for(run: Run, name: str | None, words: tuple[str, ...]) -> Driver:
    if name is not None:
        raise BadInput("bad_usage", f"There is no driver {name!r}.")
    return CommandDriver(run, words)
