"""The routes. Each one reads a queue and answers; none can change it."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from dispatcher.client.status import projector_line
from dispatcher.client.sync_client import Client
from dispatcher.explain.moments import parse_moment
from dispatcher.presenting import to_json
from dispatcher.redis import Probe
from dispatcher.web.board import past_board, present_board
from dispatcher.web.guard import guards
from dispatcher.web.metrics import Metrics
from dispatcher.web.reasons import reasons
from dispatcher.web.rewind import Rewinder
from dispatcher.web.spans import choose_span
from dispatcher.web.timeline import timeline
from events.errors import BadInput, Refused, Unreachable, WarpError
from events.limits import check_name
from projections.redis.stored import Stored

Query = dict[str, str]
Reader = Callable[[Query, Stored, Probe], Any]

_STATUS = {BadInput: 400, Refused: 404, Unreachable: 503}


def dashboard(clients: Sequence[Client], hosts: Iterable[str], note: str = "") -> Starlette:
    """The first client's queue is the one shown at first. `note` stands at the top of the page."""
    queues = {client.session.link.keys.queue: client for client in clients}
    rewinders = {name: Rewinder() for name in queues}
    metrics = Metrics(queues)

    def reading(path: str, reader: Reader) -> Route:
        def endpoint(request: Request) -> Response:
            query = {name: value for name, value in request.query_params.items() if value}
            client = queues.get(query["queue"]) if "queue" in query else clients[0]
            if client is None:
                raise Refused("unknown_queue", f"This dashboard shows only {', '.join(queues)}.")
            return _json(client.read(lambda stored, seen: reader(query, stored, seen)))

        return Route(path, endpoint)

    def board(query: Query, stored: Stored, seen: Probe) -> Any:
        if (agent := query.get("agent")) is not None:
            check_name("agent id", agent)
        if "at" not in query:
            return present_board(stored, seen, agent)
        moment = parse_moment(query["at"], seen.now)
        return past_board(stored, seen, agent, moment, rewinders[stored.keys.queue])

    def scrape(_: Request) -> Response:
        return Response(generate_latest(metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)

    routes = [
        Route("/api/site", lambda _: _json({"queues": list(queues), "note": note})),
        reading("/api/board", board),
        reading("/api/timeline", _timeline),
        reading("/api/why", _why),
        reading("/healthz", _health),
        Route("/metrics", scrape),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return Starlette(routes=routes, middleware=guards(hosts), exception_handlers={WarpError: _fail})


def _timeline(query: Query, stored: Stored, seen: Probe) -> Any:
    span = choose_span(stored, seen.now, query.get("since"), query.get("until"), query.get("at"))
    return timeline(stored, span, seen.now)


def _why(query: Query, stored: Stored, seen: Probe) -> Any:
    return reasons(stored, query.get("ticket", ""), query.get("claim"), query.get("not"), seen.now)


def _health(_: Query, stored: Stored, seen: Probe) -> Any:
    stored.check_whole()
    if seen.leader is None:
        message = f"No projector serves queue {stored.keys.queue}."
        raise Unreachable("no_projector", message, "Start one with `warp serve`.")
    return {"status": "ok", "lag_seconds": projector_line(stored, seen).lag_seconds}


def _json(value: Any, status: int = 200) -> Response:
    return Response(to_json(value), status, media_type="application/json")


def _fail(_: Request, error: Exception) -> Response:
    assert isinstance(error, WarpError)
    failure = {"error": error.code, "message": error.message, "hint": error.hint}
    return _json(failure, _STATUS.get(type(error), 500))
