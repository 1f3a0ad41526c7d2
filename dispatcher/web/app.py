"""The routes. All but /metrics and /healthz lie under the key."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from threading import Lock
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from dispatcher.client.status import projector_line
from dispatcher.client.sync_client import Client
from dispatcher.explain.merging import merge_steps
from dispatcher.presenting import READERS_ZONE, to_json
from dispatcher.run.workspace import Workspace
from dispatcher.web.actions import act
from dispatcher.web.board import board
from dispatcher.web.guard import guards
from dispatcher.web.logs import log_text
from dispatcher.web.metrics import Metrics
from dispatcher.web.overview import overview
from dispatcher.web.panel import panel
from dispatcher.web.query import Query
from dispatcher.web.replay import Replayer
from dispatcher.web.snapshot import Snapshot, read_snapshot
from dispatcher.web.timeline import timeline
from dispatcher.web.work import diff_shown
from events.errors import BadInput, Refused, Unreachable, WarpError
from events.limits import NOTE_BYTES

_STATUS = {BadInput: 400, Refused: 409, Unreachable: 503}
_ACTION_BYTES = 8 * NOTE_BYTES  # JSON may spell a byte with six


class _Queue:
    """One of the queues that a dashboard shows."""

    def __init__(self, client: Client) -> None:
        link = client.session.link
        self.client, self.name = client, link.keys.queue
        self.replayer, self._acting = Replayer(), Lock()
        self.logs = Workspace(link.server, self.name).logs

    def act(self, body: bytes) -> None:
        """One at a time, so that the second of two like requests finds its ticket changed."""
        with self._acting:
            act(self.client, body)


_Reader = Callable[[Snapshot, Query, _Queue], Any]


def dashboard(clients: Sequence[Client], hosts: Iterable[str], key: str, note: str) -> Starlette:
    """The first client's queue is the one shown at first. `note` stands at the top of the page."""
    queues = {queue.name: queue for queue in map(_Queue, clients)}
    metrics = Metrics({name: queue.client for name, queue in queues.items()})

    def queue_of(request: Request) -> _Queue:
        name = request.query_params.get("queue") or next(iter(queues))
        if name not in queues:
            raise Refused("unknown_queue", f"This dashboard shows only {', '.join(queues)}.")
        return queues[name]

    def reading(path: str, reader: _Reader, respond: Callable[[Any], Response] = _json) -> Route:
        def endpoint(request: Request) -> Response:
            queue, query = queue_of(request), Query(request.query_params)
            READERS_ZONE.set(query.zone())  # each request has a context of its own
            return respond(
                read_snapshot(queue.client, lambda snapshot: reader(snapshot, query, queue))
            )

        return Route(path, endpoint)

    async def acting(request: Request) -> Response:
        await run_in_threadpool(queue_of(request).act, await request.body())
        return _json({})

    def diff(request: Request) -> Response:
        queue = queue_of(request)
        return _json(diff_shown(queue.client, queue.name, Query(request.query_params)))

    def merge(request: Request) -> Response:
        branches = request.query_params.get("branches", "").split()
        return _json([step for each in branches for step in merge_steps(Path.cwd(), each)])

    def scrape(_: Request) -> Response:
        return Response(generate_latest(metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    page = [
        Route("/api/site", lambda _: _json({"queues": list(queues), "note": note})),
        reading("/api/overview", lambda snapshot, query, _: overview(snapshot, query)),
        reading("/api/timeline", lambda snapshot, query, _: timeline(snapshot, query)),
        reading(
            "/api/board", lambda snapshot, query, queue: board(snapshot, query, queue.replayer)
        ),
        reading(
            "/api/ticket", lambda snapshot, query, queue: panel(snapshot, query, queue.replayer)
        ),
        reading("/api/log", lambda snapshot, query, queue: log_text(snapshot, query, queue.logs)),
        reading(
            "/log.txt",
            lambda snapshot, query, queue: log_text(snapshot, query, queue.logs, whole=True).text,
            PlainTextResponse,
        ),
        Route("/api/diff", diff),
        Route("/api/merge", merge),
        Route("/api/act", acting, methods=["POST"], max_body_size=_ACTION_BYTES),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    public = [reading("/healthz", lambda snapshot, _, queue: _health(snapshot, queue.name))]
    public.append(Route("/metrics", scrape))
    return Starlette(
        routes=[*public, Mount(f"/{key}", routes=page)],
        middleware=guards(hosts, key, [route.path for route in public]),
        exception_handlers={WarpError: _fail},
    )


def _health(snapshot: Snapshot, queue: str) -> Any:
    projector = projector_line(snapshot.history.stored, snapshot.seen)
    if not projector.running:
        message = f"No projector serves queue {queue}."
        raise Unreachable("no_projector", message, "Start one with `warp serve`.")
    return {"status": "ok", "lag_seconds": projector.lag_seconds}


def _json(value: Any, status: int = 200) -> Response:
    return Response(to_json(value), status, media_type="application/json")


def _fail(_: Request, error: Exception) -> Response:
    assert isinstance(error, WarpError)
    failure = {"error": error.code, "message": error.message, "hint": error.hint}
    return _json(failure, _STATUS.get(type(error), 500))
