import asyncio
import datetime

import pytest

from dispatcher import AsyncClient, BadInput, Client

SLIPS = [
    ("title", lambda warp: warp.add(None)),
    ("id", lambda warp: warp.add("T", id=7)),
    ("body", lambda warp: warp.add("T", body=b"bytes")),
    ("priority", lambda warp: warp.add("T", priority="1")),
    ("priority", lambda warp: warp.add("T", priority=True)),
    ("labels", lambda warp: warp.add("T", labels=None)),
    ("label", lambda warp: warp.next(labels=[1])),
    ("tickets", lambda warp: warp.reject(7)),
    ("close", lambda warp: warp.reject("t", close="yes")),
    ("wait", lambda warp: warp.next(wait="30s")),
    ("wait", lambda warp: warp.next(float("nan"))),
    ("lease", lambda warp: warp.claim("t", lease=datetime.timedelta(1))),
    ("limit", lambda warp: warp.ready(2.5)),
    ("ticket", lambda warp: warp.complete(None)),
    ("tokens_used", lambda warp: warp.complete("t", tokens_used=1.5)),
    ("failed", lambda warp: warp.release("t", failed="no")),
    ("status", lambda warp: warp.tickets(status="finished")),
    ("status", lambda warp: warp.edit("t", status="claimed")),
    ("ask", lambda warp: warp.send({"op": "ping"})),
    ("wait", lambda warp: warp.working(wait="1")),
]


@pytest.mark.parametrize(("name", "slip"), SLIPS)
def test_a_wrong_argument_is_refused_by_name_before_anything_is_sent(tmp_path, name, slip):
    url = f"unix://{tmp_path}/nobody-listens"

    async def awaited():
        async with AsyncClient(url, agent="ada") as warp:
            call = slip(warp)
            await (call if asyncio.iscoroutine(call) else call.__aenter__())

    with Client(url, agent="ada") as warp, pytest.raises(BadInput, match=name):
        slip(warp).__enter__()
    with pytest.raises(BadInput, match=name):
        asyncio.run(awaited())


@pytest.mark.parametrize("kind", [Client, AsyncClient])
@pytest.mark.parametrize("slip", [{"agent": 7}, {"timeout": None}, {"queue": b"q"}, {"url": 6379}])
def test_so_is_a_wrong_setting(kind, slip):
    with pytest.raises(BadInput, match=next(iter(slip))):
        kind(**slip)
