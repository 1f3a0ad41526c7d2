"""Why an agent program stopped short, and what that makes of the attempt."""

import re
from enum import Enum, auto

from msgspec import Struct

from dispatcher.run.verdict import Away, Broken, Rejected, Unavailable, Verdict
from events.values import Millis

LONGEST_WAIT = 60
"""The seconds that a program may wait by itself for a provider. Past that the run waits."""


class Cause(Enum):
    LIMIT = auto()
    OUTAGE = auto()
    ACCOUNT = auto()  # no login, a bad key, or no credit
    BROKEN = auto()  # the program does not start, as with a flag or model that it does not know
    GONE = auto()  # the conversation to start from
    TOO_LONG = auto()
    KILLED = auto()
    OTHER = auto()


# The programs' own words and error codes. The first that matches decides.
_SIGNS = {
    Cause.GONE: "no conversation found|no message found|no rollout found",
    Cause.TOO_LONG: "prompt.is.too.long|prompt_too_long|context.(window|length)|ContextOverflow",
    Cause.ACCOUNT: r"authentication.(failed|required|error)|unauthorized|not logged in"
    "|missing environment variable|billing_error|credit balance|check your plan and billing"
    "|invalid x-api-key|incorrect api key|api key not valid",
    Cause.BROKEN: "model_not_found|issue with the selected model"
    "|model .*(does not exist|is not supported)",
    Cause.LIMIT: "usage.limit|rate.limit|hit your .*limit|too many requests|status:? 429"
    "|quota exceeded",
    Cause.OUTAGE: r"overloaded|server_error|at capacity|high demand|status:? 5\d\d"
    "|connection (error|failed|refused)|unable to connect|stream disconnected|request timed out"
    "|waiting for network",
}


class Trouble(Struct, frozen=True):
    cause: Cause
    message: str
    retry_at: Millis | None = None

    def verdict(self, program: str) -> Verdict:
        reason = f"{program}: {self.message}"
        if self.cause in (Cause.LIMIT, Cause.OUTAGE):
            retry_at = self.retry_at / 1000 if self.retry_at else None
            return Unavailable(Away.PROVIDER, reason, retry_at=retry_at)
        if self.cause in (Cause.ACCOUNT, Cause.BROKEN):
            return Broken("agent", reason)
        return Rejected(reason)


def cause_of(*said: object) -> Cause:
    """From an error's message and codes. Never give it what the agent or its tools wrote."""
    text = " ".join(map(str, said))
    matching = (cause for cause, signs in _SIGNS.items() if re.search(signs, text, re.IGNORECASE))
    return next(matching, Cause.OTHER)
