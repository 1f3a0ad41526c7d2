"""Every check in its order, and those of the queue: its Redis, its projector and its log."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

from redis.exceptions import RedisError

from dispatcher.client.status import queue_status
from dispatcher.client.sync_client import Client
from dispatcher.doctor.check import Check, checked
from dispatcher.doctor.machine import check_disks, git_version, open_files
from dispatcher.embedded.program import redis_program
from dispatcher.embedded.server import EmbeddedServer
from dispatcher.presenting import counted
from dispatcher.redis import Probe
from dispatcher.redis.fitness import caution, diagnose, read_info, server_name
from events import requests
from events.errors import WarpError
from projections.redis.stored import Stored


def examine(
    url: str | None = None,
    queue: str | None = None,
    jobs: int = 1,
    git: bool = True,
    folders: Iterable[Path] = (),
    must_exist: bool = False,
) -> Iterator[Check]:
    """`folders` are those that will be written to, besides the store. It blocks."""
    disks = list(folders)
    try:
        client = Client(url, queue)
    except WarpError as error:
        if error.code != "bad_url":
            yield checked("redis", _private_redis)
        yield Check("store", "failed", error.message, error.hint, error.code)
    else:
        with client:
            client.session.link.must_exist = must_exist
            if isinstance(server := client.session.link.server, EmbeddedServer):
                disks.insert(0, server.folder.path)
            yield from _check_queue(client)
    yield from check_disks(disks)
    yield checked("open files", partial(open_files, jobs))
    if git:
        yield checked("git", git_version)


def _check_queue(client: Client) -> Iterator[Check]:
    server = client.session.link.server
    if isinstance(server, EmbeddedServer):
        redis = checked("redis", partial(_private_redis, server))
    else:
        redis = _check_shared_redis(client)
    yield redis
    if redis.error is None:
        yield checked("store", partial(_served_queue, client))


def _private_redis(server: EmbeddedServer | None = None) -> str:
    try:
        program = redis_program()
    except WarpError:
        if server is None or not server.is_running():
            raise
        return "Redis is running, though no program on PATH could start it again."
    return f"{program.path}, version {program.version}."


def _check_shared_redis(client: Client) -> Check:
    server = client.session.link.server

    def look(stored: Stored, _: Probe) -> Check:
        try:
            diagnose(stored.redis, stored.keys)
        except RedisError as error:
            raise server.unreachable(error) from None  # or the read would wait for it to pass
        info = read_info(stored.redis)
        if warning := caution(info):
            return Check("redis", "warning", warning)
        return Check("redis", "ok", f"{server_name(info)} at {server}.")

    try:
        return client.read(look)
    except WarpError as error:
        return Check("redis", "failed", error.message, error.hint, error.code)


def _served_queue(client: Client) -> str:
    client.send(requests.Ping())
    found = client.read(queue_status)
    paused = " It is paused, until `warp resume`." if found.paused else ""
    where = f"Queue {found.queue} at {client.session.link.server}"
    return f"{where} answers, and has {counted(found.events, 'event')}.{paused}"
