"""A run's list of agents, and the one rule that gives a ticket to one. There is no I/O here.

Of the agents that may take a ticket, it goes to the first that is available and has not failed it.
If all of those have failed it, it goes to the first that is not `only-checked`.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import force_setattr

from events.attempts import Attempt, Outcome
from events.errors import BadInput

Program = tuple[str | None, tuple[str, ...]]
"""A driver and its words."""
Account = tuple[Program, str]
"""Agents with the same one meet the same usage limits and outages."""


class Profile(Struct, frozen=True, kw_only=True, rename="kebab", forbid_unknown_fields=True):
    """One agent of the list: a driver with `args` for its program, or else a `command`."""

    name: str
    driver: str | None = field(default=None, name="with")
    args: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    only_checked: bool = False
    repairs: int | None = None

    def __post_init__(self) -> None:
        for name in ("args", "command"):
            if isinstance(words := getattr(self, name), str | Path):
                raise BadInput("bad_input", f"The {name} of {self.name} must be a list of words.")
            force_setattr(self, name, tuple(map(str, words)))

    @property
    def program(self) -> Program:
        return self.driver, self.args if self.driver else self.command

    @property
    def account(self) -> Account:
        """One script may stand for several agents of a list, since it is told which it is."""
        return self.program, "" if self.driver else self.name


class Unlisted(Profile, frozen=True):
    """Named by flags or by a fleet, where many agents that run one command are alike."""

    @property
    def account(self) -> Account:
        return self.program, ""


class Past(Struct, frozen=True):
    """What a ticket's attempts mean for the rule. `own` is the agent that it is to go back to."""

    failed: frozenset[str] = frozenset()
    own: str | None = None
    has_sound_check: bool = False

    def after_failure_of(self, name: str) -> "Past":
        return Past(self.failed | {name}, None, self.has_sound_check)


class Assignment(Struct, frozen=True):
    """If the ticket `must_wait`, `profile` is the agent that it would rather have."""

    profile: Profile
    reason: str
    must_wait: bool = False


def past_of(attempts: Sequence[Attempt], is_rejected: bool, has_sound_check: bool) -> Past:
    """`attempts` are all of the ticket's. Work that a person rejected is its agent's failure."""
    failed, own = set[str](), None
    for attempt in attempts:
        if attempt.outcome is Outcome.DONE and not is_rejected:
            failed, own = set(), None
        elif attempt.outcome in (Outcome.FAILED, Outcome.DONE):
            failed, own = failed | {attempt.profile}, None
        elif attempt.outcome is Outcome.ASKED or attempt.stopped_by:
            own = attempt.profile
    return Past(frozenset(failed), own, has_sound_check)


def yet_to_try(profiles: Sequence[Profile], past: Past) -> list[Profile]:
    allowed = (each for each in profiles if past.has_sound_check or not each.only_checked)
    return [each for each in allowed if each.name not in past.failed]


def assign(profiles: Sequence[Profile], past: Past, away: Mapping[str, str]) -> Assignment:
    """`away` says by name why an agent is not available. One agent must not be `only-checked`."""
    untried = yet_to_try(profiles, past)
    candidates = untried or [each for each in profiles if not each.only_checked]
    own = [each for each in candidates if each.name == past.own and each.name not in away]
    if own:
        return Assignment(own[0], f"It goes back to {past.own}, which has worked on it.")
    available = [each for each in candidates if each.name not in away]
    chosen = (available or candidates)[0]

    def why_not(profile: Profile) -> str:
        if profile in candidates:
            return f"{profile.name} {away[profile.name]}"
        if profile.name in past.failed:
            return f"{profile.name} has failed it"
        return f"{profile.name} takes only tickets with a check that fails before the work"

    if not available:
        return Assignment(chosen, f"It waits: {'; '.join(map(why_not, profiles))}.", must_wait=True)
    if not untried:
        reason = f"Every agent that may take it has failed it, so {chosen.name} tries again."
        return Assignment(chosen, reason)
    passed_over = "; ".join(map(why_not, profiles[: profiles.index(chosen)]))
    if passed_over:
        return Assignment(chosen, f"It went to {chosen.name}, because {passed_over}.")
    return Assignment(chosen, f"{chosen.name} is the first agent of the list.")
