"""What an error from Redis means: its name, its cause in words, and whether it may pass."""

import re

from redis.exceptions import (
    AuthenticationError,
    ConnectionError,
    MovedError,
    RedisError,
    ResponseError,
    TimeoutError,
)

from events.values import Value


class Cause(Value, frozen=True):
    """`what` completes a sentence that starts with "Redis at ADDRESS"."""

    code: str
    what: str
    hint: str = ""
    passing: bool = True


class Unfit(RedisError):
    """The server answers, but a queue cannot be served on it as it is."""

    def __init__(self, cause: Cause) -> None:
        super().__init__(cause.what)
        self.cause = cause


MOVING = Cause("queue_moving", "is moving the queue to another node")
_UNAUTHORIZED = Cause(
    "unauthorized", "refused the user name or password", "Check WARP_REDIS_URL.", passing=False
)
_BY_STATUS = {
    "OOM": Cause("server_full", "is full: it has reached maxmemory", "Raise maxmemory."),
    "READONLY": Cause(
        "read_only_server",
        "is a read-only replica",
        "Name its master in the URL, or its Sentinels with redis+sentinel://.",
    ),
    "NOREPLICAS": Cause(
        "replica_behind",
        "refuses writes: fewer replicas follow it than min-replicas-to-write",
        "Bring a replica back.",
    ),
    "UNBLOCKED": Cause("read_only_server", "has just become a read-only replica"),
    "MASTERDOWN": Cause("read_only_server", "is a replica that has lost its master"),
    "CLUSTERDOWN": Cause("cluster_down", "belongs to a cluster that is down", "See CLUSTER INFO."),
    "BUSY": Cause("server_busy", "is busy with another client's script"),
    "LOADING": Cause("server_loading", "is still loading its data"),
    "MOVED": MOVING,
    "ASK": MOVING,
    "TRYAGAIN": MOVING,
}


def cause_of(error: RedisError) -> Cause:
    if isinstance(error, Unfit):
        return error.cause
    if isinstance(error, AuthenticationError):
        return _UNAUTHORIZED
    if isinstance(error, MovedError):
        return MOVING
    status, text = error.status_code or "", _own_words(error)
    if status in _BY_STATUS:
        return _BY_STATUS[status]
    if status == "MISCONF":
        reason = re.search("AOF file: ([^.]*?)( script:|$)", text)
        what = f"cannot write to its disk: {reason[1] if reason else 'its last snapshot failed'}"
        return Cause("disk_full", what, "Free some space there; Redis's log has the details.")
    if status == "NOPERM" or "executing the script can't" in text:
        hint = "Give the user the ACL in docs/servers.md."
        return Cause("forbidden", f"does not allow this: {text}", hint, passing=False)
    if found := re.search("unknown command [`']([^`']*)|Unknown Redis command called", text):
        what = f"lacks the command {found[1].upper()}" if found[1] else "lacks a command"
        hint = "Enable it, or use another server. docs/servers.md lists what warp sends."
        return Cause("missing_command", f"{what}, which warp needs", hint, passing=False)
    if found := re.search(r"certificate verify failed: (.*?)\.? \(", text):
        hint = "Name its authority in the URL with ?ssl_ca_certs=FILE, and use its certified name."
        return Cause("untrusted_server", f"is not trusted: {found[1]}", hint, passing=False)
    if "certificate required" in text:
        hint = "Add ssl_certfile and ssl_keyfile to the URL."
        return Cause("unauthorized", "requires a client certificate", hint, passing=False)
    if isinstance(error, ResponseError):
        return Cause("server_refused", f"refused a command: {text}", passing=False)
    passing = isinstance(error, ConnectionError | TimeoutError)
    hung_up = re.search("reset by peer|closed by server", text)
    hint = "If it expects TLS, write rediss://." if hung_up else ""
    return Cause("redis_unreachable", f"cannot be used: {text}", hint, passing)


def is_passing(error: RedisError) -> bool:
    """Whether trying again may help."""
    return cause_of(error).passing


def _own_words(error: RedisError) -> str:
    """Redis and redis-py both quote a failed command, whose arguments may hold a password."""
    text = str(error).rpartition("of pipeline caused error: ")[2]
    return text.partition(", with args beginning with")[0].rstrip(".")
