"""The demo's run: its repository, its options and its agents."""

import asyncio
import contextlib
from collections.abc import Iterator
from pathlib import Path

from dispatcher.demo.night import project
from dispatcher.demo.night.scripted_driver import ScriptedDriver
from dispatcher.demo.throwaway import on_ending, own_settings
from dispatcher.doctor.machine import git_version
from dispatcher.run.agent import Agent
from dispatcher.run.config import Config
from dispatcher.run.profiles import Profile
from dispatcher.run.results import Listener, Progress, Summary
from dispatcher.run.runner import Runner
from events.errors import WarpError
from events.values import Caller

BRANCH = "night"
SPEED = 200


@contextlib.contextmanager
def in_a_new_repository(scratch: Path) -> Iterator[None]:
    """warp's worktrees go in `scratch` too."""
    git_version()
    places = {"XDG_STATE_HOME": str(scratch / "state"), project.FLAKE: str(scratch / "flake")}
    with own_settings("GIT_", project.GIT_SETTINGS | places):
        project.create(scratch / "library")
        with contextlib.chdir(scratch / "library"):
            yield


def scripted_runner(jobs: int, speed: int, tell: Listener) -> Runner:
    options = Config(
        workers=jobs, backlog=project.PLAN, land=BRANCH, verify=project.VERIFY, until_empty=True
    )
    profiles = [Profile(name="scripted")]
    agents = [Agent(caller=Caller(f"agent-{n + 1}"), profiles=profiles, pin=n) for n in range(jobs)]

    def hear(progress: Progress) -> None:
        """No failure is in the script, so the machine is at fault and a retry would not help."""
        if progress.kind == "failed":
            runner.control.stop()
        else:
            tell(progress)

    runner = Runner(agents, options, hear, driver_for=lambda *_: ScriptedDriver(jobs, speed))
    return runner


def run_to_the_end(runner: Runner) -> Summary:
    """Unlike in `warp run`, the first Ctrl-C ends it: there is no work worth finishing."""
    runner.prepare()
    with on_ending(lambda: runner.from_any_thread(runner.control.interrupt)):
        summary = asyncio.run(runner.work())
    if summary.ended == "interrupted":
        raise KeyboardInterrupt
    return summary


def failure(summary: Summary) -> WarpError:
    """The summary's own words point to logs, which go with the scratch folder."""
    failed = (each for each in summary.results if each.outcome in ("failed", "unstarted"))
    cause = next((result.reason for result in failed), summary.problems[0]).rstrip(".")
    hint = "Check the machine with `warp doctor`."
    return WarpError("gave_up", f"The demo's plan did not land: {cause}.", hint)
