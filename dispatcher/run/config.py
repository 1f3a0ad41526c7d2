"""The settings of `warp run`, `warp fleet run` and `Runtime`."""

import math
import os
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, get_args

from msgspec import Struct

from dispatcher.imports.options import Options
from dispatcher.run.profiles import Profile
from events.checks import SHORTEST_LEASE
from events.errors import BadInput
from events.limits import check_duration, check_name

Strategy = Literal["fresh", "resume", "fork", "auto"]
"""What `--context` takes."""
Sandboxing = Literal["auto", "on", "off"]

GuardMode = Literal["on", "strict", "off"]

GUARDS = get_args(GuardMode)
SANDBOXINGS = get_args(Sandboxing)
DRIVERS = ("claude", "codex", "acp")
CONTEXTS = get_args(Strategy)
SETTINGS_FILE = "warp.toml"
_USUAL_REPAIRS = 2
_FIELD_FOR = {"jobs": "workers", "with": "driver", "for": "duration"}
_NEED_LAND = (
    *("setup", "review", "review_with", "verify_jobs", "retries", "allow_red"),
    *("guard", "tests", "test_files", "check_files", "allow_blind"),
)


class Config(Struct, frozen=True, kw_only=True):
    """Each has the name of its flag, but for those noted. Durations are in seconds."""

    url: str | None = None
    queue: str | None = None
    workers: int = 1  # --jobs, or a fleet's --workers
    worker_dir: str | Path | None = None
    deterministic: bool = False
    backlog: str | Path | Sequence[str | Path] | None = None
    reading: Options | None = None  # how to read the backlog
    lease: float | None = None

    timeout: float = 4 * 3600.0
    verify: str | None = None
    verify_timeout: float | None = None
    repairs: int | None = None
    on_done: str | None = None
    notify: str | None = None
    settings_file: str | None = None  # where they were read from, if from a file

    land: str | None = None
    setup: str | None = None
    setup_inputs: Sequence[str] = ()
    review: str | None = None
    review_with: str | None = None
    verify_jobs: int | None = None
    retries: int | None = None
    allow_red: bool = False
    guard: GuardMode | None = None
    tests: str | None = None
    test_files: Sequence[str] = ()
    check_files: Sequence[str] = ()
    allow_blind: bool = False
    redo_missing: bool = False
    accept_missing: bool = False

    sandbox: Sandboxing = "auto"
    sandbox_read: Sequence[str | Path] = ()
    sandbox_write: Sequence[str | Path] = ()
    sandbox_env: Sequence[str] = ()

    driver: str | None = None  # --with
    agents: Sequence[Profile] = ()  # a list, in place of `driver` or a command
    context: Strategy = "auto"
    prompt: str | Path | None = None

    until_empty: bool = False
    duration: float | None = None  # --for
    max_tickets: int | None = None
    max_cost: float | None = None
    max_tokens: int | None = None
    max_ticket_cost: float | None = None

    def __post_init__(self) -> None:
        self._check_numbers()
        self._check_workers()
        self._check_stages()
        self._check_missing_work()
        self._check_sandbox()
        check_driver(self.driver)
        self._check_agents()
        self._check_reviewer()
        if self.context not in CONTEXTS:
            raise _bad(f"--context is one of {', '.join(CONTEXTS)}, not {self.context!r}.")

    @classmethod
    def from_keywords(cls, **given: Any) -> "Config":
        """The options that say how to read the backlog may stand among the others."""
        reading = {name: given.pop(name) for name in Options.__struct_fields__ if name in given}
        known = (*cls.__struct_fields__, *Options.__struct_fields__)
        for name in given.keys() - known:
            [nearest] = get_close_matches(_FIELD_FOR.get(name, name), known, n=1, cutoff=0)
            raise _bad(f"There is no option {name!r}.", f"The nearest is {nearest}.")
        given.setdefault("reading", Options(**reading))
        return cls(**given)

    @property
    def has_a_budget(self) -> bool:
        return (self.max_cost, self.max_tokens, self.max_ticket_cost) != (None, None, None)

    @property
    def reviewer(self) -> Profile | None:
        """The agent of the list that `--review-with` names, or else the driver."""
        if (name := self.review_with) is None:
            return None
        return next((it for it in self.agents if it.name == name), Profile(name=name, driver=name))

    def repair_limit(self, profile: Profile) -> int:
        """How often one attempt's work may go back to this agent."""
        usual = _USUAL_REPAIRS if self.land or profile.driver else 0
        return next(each for each in (profile.repairs, self.repairs, usual) if each is not None)

    def directory(self, worker: int) -> Path:
        named = os.fspath(self.worker_dir or ".").replace("{worker}", str(worker))
        return Path(os.path.abspath(os.path.expanduser(named)))

    def check_driver_options(self, has_driver: bool) -> None:
        if not has_driver and (self.prompt or self.context != "auto"):
            flag = "--prompt" if self.prompt else "--context"
            raise _bad(f"{flag} means nothing to a plain command.", "Name a driver with --with.")

    def _check_agents(self) -> None:
        if not all(isinstance(each, Profile) for each in self.agents):
            raise _bad("agents is a list of Profile.", 'Write [Profile(name="a", driver="codex")].')
        if self.agents and self.driver:
            raise _bad("driver and agents both say who works.", "Keep one of them.")
        names = [each.name for each in self.agents]
        for each in self.agents:
            check_name("agent's name", each.name)
            check_driver(each.driver)
            if names.count(each.name) > 1:
                raise _bad(f"Two agents of the list are named {each.name}.")
            if bool(each.driver) == bool(each.command) or (each.args and each.command):
                raise _bad(f"The agent {each.name} needs `with` and any `args`, or else `command`.")
            if (each.repairs or 0) < 0:
                raise _bad(f"The repairs of the agent {each.name} must be 0 or more.")
        if self.agents and all(each.only_checked for each in self.agents):
            raise _bad(
                "Every agent of the list is only-checked, so a ticket with no check has none.",
                "Add one that takes any ticket.",
            )

    def _check_reviewer(self) -> None:
        if (reviewer := self.reviewer) is None:
            return
        if reviewer.driver is None:
            message = f"The agent {reviewer.name} is a plain command, and holds no conversation."
            raise _bad(message, "Name a command that reviews with --review CMD.")
        if reviewer.driver not in DRIVERS:
            names = dict.fromkeys((*(it.name for it in self.agents if it.driver), *DRIVERS))
            raise _bad(f"--review-with is one of {', '.join(names)}, not {reviewer.name!r}.")
        if reviewer.driver == "acp" and not reviewer.args:
            hint = "List it with its `args` under [[agents]] in warp.toml, and give its name."
            raise _bad("--review-with acp does not say which program to start.", hint)

    def _check_numbers(self) -> None:
        limits = ("repairs", "retries", "max_tickets", "max_cost", "max_tokens", "max_ticket_cost")
        for name, bound in (dict.fromkeys(limits, 0) | {"verify_jobs": 1}).items():
            if (value := getattr(self, name)) is not None and not bound <= value < math.inf:
                raise _bad(f"{flag(name)} must be {bound} or more.")
        check_seconds("timeout", self.timeout, least=1)
        check_seconds("--verify-timeout", self.verify_timeout, least=1)
        check_seconds("lease", self.lease, least=SHORTEST_LEASE)
        check_seconds("length of the run", self.duration)

    def _check_workers(self) -> None:
        if self.workers < 1:
            raise _bad("A run needs at least one worker.")
        if self.workers > 1 and self.deterministic:
            raise _bad("A deterministic run has one worker.")
        if self.workers > 1 and not (self.worker_dir or self.land):
            raise _bad(
                f"{self.workers} commands at once would edit the same directory.",
                "Give each its own with --land BRANCH or --worker-dir 'wt/{worker}', "
                "or share with --worker-dir .",
            )
        if self.land and self.worker_dir:
            raise _bad("With --land, warp makes its own worktrees.", "Leave out --worker-dir.")
        if "{" in os.fspath(self.worker_dir or "").replace("{worker}", ""):
            raise _bad("The only placeholder in --worker-dir is {worker}.")

    def _check_sandbox(self) -> None:
        if self.sandbox not in SANDBOXINGS:
            raise _bad(f"--sandbox is one of {', '.join(SANDBOXINGS)}, not {self.sandbox!r}.")
        for name in ("sandbox_read", "sandbox_write", "sandbox_env"):
            if isinstance(listed := getattr(self, name), str | Path):
                raise _bad(f"{name} is a list.", f"Write [{os.fspath(listed)!r}].")
            if not all(os.fspath(each).strip() for each in listed):
                raise _bad(f"{flag(name)} is empty.", "Give it a value, or leave it out.")
        if any("=" in name for name in self.sandbox_env):
            raise _bad("--sandbox-env takes a variable's name.", "Export the variable first.")

    def _check_stages(self) -> None:
        for name in ("verify", "tests", "land", "setup", "review", "on_done", "notify"):
            if (text := getattr(self, name)) is not None and not text.strip():
                raise _bad(f"{flag(name)} is empty.", "Give it a value, or leave it out.")
        if self.setup_inputs and not self.setup:
            raise _bad("--setup-inputs says when --setup runs again.", "Add --setup CMD.")
        if isinstance(self.setup_inputs, str) or not all(p.strip("./") for p in self.setup_inputs):
            raise _bad("--setup-inputs takes a list of files, folders or patterns such as *.proto.")
        if self.land and not self.verify:
            raise _bad(
                "--land needs --verify: the branch only moves to a commit that passed.",
                "Name your tests, as in --verify 'make test'. To check nothing, use --verify true.",
            )
        if self.guard not in (None, *GUARDS):
            raise _bad(f"--guard is one of {', '.join(GUARDS)}, not {self.guard!r}.")
        for name in ("test_files", "check_files"):
            if isinstance(getattr(self, name), str):
                raise _bad(f"{flag(name)} takes a list of patterns, such as ['examples/'].")
        for name in _NEED_LAND:
            if getattr(self, name) and not self.land:
                raise _bad(f"{flag(name)} is part of landing.", "Add --land BRANCH.")

    def _check_missing_work(self) -> None:
        given = [flag(name) for name in ("redo_missing", "accept_missing") if getattr(self, name)]
        if len(given) > 1:
            raise _bad(f"{' and '.join(given)} contradict each other.", "Choose one.")
        if given and not self.land:
            raise _bad(f"{given[0]} is part of landing.", "Add --land BRANCH.")


def check_driver(driver: str | None) -> None:
    if driver is not None and driver not in DRIVERS:
        raise _bad(f"There is no driver {driver!r}.", f"The drivers are {', '.join(DRIVERS)}.")


def check_seconds(what: str, seconds: float | None, least: int = 0) -> None:
    """`least` is in milliseconds."""
    if seconds is not None:
        check_duration(what, round(seconds * 1000) if math.isfinite(seconds) else -1, least)


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _bad(message: str, hint: str = "") -> BadInput:
    return BadInput("bad_usage", message, hint)
