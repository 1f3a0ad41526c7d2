"""Whether a Redis server can be trusted with a queue, as projectors and clients both judge it."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

import msgspec
from redis import Redis
from redis.exceptions import ResponseError

from dispatcher.redis.causes import Cause, Unfit, is_passing
from dispatcher.redis.leader import millis
from events.keys import Keys
from events.values import Millis

Info = dict[str, Any]

NEEDED = "Redis 7.0 or later, or Valkey"
_OLDEST = 7
_COMPLAINT_LIFE: Millis = 15_000


def read_info(redis: Redis) -> Info:
    """INFO, which hosted servers allow where they forbid CONFIG. Empty if it is forbidden too."""
    with _unless_unsupported():
        info: Any = redis.info()
        return dict(info)
    return {}


def is_too_old(version: str) -> bool:
    major = re.match("[0-9]+", version)
    return major is not None and int(major[0]) < _OLDEST


def server_name(info: Info) -> str:
    if valkey := info.get("valkey_version"):
        return f"Valkey {valkey}"
    return f"Redis {info.get('redis_version')}"


def check_version(info: Info) -> None:
    if is_too_old(version := str(info.get("redis_version", ""))):
        what = f"is version {version}, and warp needs {NEEDED}"
        hint = "Upgrade it. For a private store, `warp stop` lets a newer one on PATH take over."
        raise Unfit(Cause("redis_too_old", what, hint, passing=False))


def check_info(info: Info) -> None:
    check_version(info)
    policy = info.get("maxmemory_policy", "noeviction")
    if policy != "noeviction":
        what = f"has maxmemory-policy {policy}, and would drop warp's keys when it is full"
        raise Unfit(Cause("evicting_server", what, "Set it to noeviction."))


def caution(info: Info) -> str:
    """What a server's owner should know, though work goes on."""
    if not info:
        return "Redis forbids INFO, so its eviction policy, persistence and replicas go unchecked."
    if not info.get("aof_enabled"):
        return "Redis has no append-only file, so a restart loses tickets. Set appendonly yes."
    return ""


def complain(redis: Redis, keys: Keys, cause: Cause) -> None:
    """Leave word of why a projector does not serve, for the clients that wait for it."""
    redis.hset(keys.progress, "complaint", msgspec.json.encode((millis(redis.time()), cause)))


def diagnose(redis: Redis, keys: Keys) -> None:
    """Raises whatever keeps a queue from being served. It needs only an agent's rights."""
    with _unless_unsupported():
        # No entry can have this id, but a server that refuses writes says so first.
        redis.xadd(keys.requests, {"": ""}, id="0-0", nomkstream=True)
    check_info(read_info(redis))
    complaint: Any = redis.hget(keys.progress, "complaint")
    if complaint:
        at, cause = msgspec.json.decode(complaint, type=tuple[Millis, Cause])
        if millis(redis.time()) - at < _COMPLAINT_LIFE:
            raise Unfit(cause)


@contextlib.contextmanager
def _unless_unsupported() -> Iterator[None]:
    try:
        yield
    except ResponseError as error:
        if is_passing(error):
            raise
