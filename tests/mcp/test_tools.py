import asyncio
import contextlib
import json
import os
import signal
import sys
import tomllib

import psutil
import pytest
from mcp import Client, MCPError, StdioServerParameters

from dispatcher import AsyncClient
from dispatcher.mcp.desk import Desk
from dispatcher.mcp.server import build
from tests.harness import BIN, eventually
from tests.manual import Page

ADA = {"command": str(BIN / "warp"), "args": ["mcp", "--agent", "ada"]}


class Model:
    """Calls tools through the SDK's client, as a model would."""

    def __init__(self, client):
        self.client = client

    async def texts(self, tool, failing=False, **arguments):
        result = await self.client.call_tool(tool, arguments)
        assert result.is_error == failing, result.content
        return [part.text for part in result.content]

    async def call(self, tool, **arguments):
        return json.loads((await self.texts(tool, **arguments))[0])

    async def error(self, tool, **arguments):
        return (await self.texts(tool, failing=True, **arguments))[0]


def over_stdio(queue, story, mode="auto", entry=ADA):
    async def run():
        server = StdioServerParameters(**entry, env=queue.shell.env)
        async with Client(server, mode=mode) as client:
            await story(Model(client))

    asyncio.run(run())


def in_process(queue, story, agent="ada"):
    async def run():
        desk = Desk(lambda: AsyncClient(queue.url, queue.name, agent))
        async with Client(build(desk)) as client:
            await story(Model(client))
        await desk.close()

    asyncio.run(run())


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_sdks_client_takes_a_ticket_completes_it_and_is_offered_its_sibling(real_queue, mode):
    real_queue.epic("e", children=["r0"])
    real_queue.add("r0-unrelated")
    real_queue.add("r1", parent="e")

    async def story(model):
        taken = await model.call("next")
        assert taken == {
            "id": "r0",
            "title": "Ticket r0",
            "parent_id": "e",
            "priority": 2,
            "warm": False,
            "parent": {"id": "e", "title": "Ticket e"},
        }
        assert (await model.call("complete", id="r0", note="see lex.py"))["up_next"] == "r1"
        sibling = await model.call("next")
        assert (sibling["id"], sibling["warm"]) == ("r1", True)
        assert sibling["previous"]["note"] == "see lex.py"

    over_stdio(real_queue, story, mode)
    unfinished = real_queue.show("r1")
    assert (unfinished.ready, real_queue.outcomes("r1")) == (True, ["released"])


def test_a_server_that_is_told_to_stop_releases_its_claims(real_queue):
    real_queue.add("t")

    async def story(model):
        await model.call("next")
        [server] = (each for each in psutil.Process().children() if "mcp" in each.cmdline())
        os.kill(server.pid, signal.SIGTERM)
        await asyncio.to_thread(eventually, lambda: real_queue.show("t").ready)

    over_stdio(real_queue, story)
    assert real_queue.outcomes("t") == ["released"]


def test_every_claim_is_kept_alive_and_a_lost_one_is_reported(real_queue):
    real_queue.set(lease=1000)
    real_queue.epic("e", children=["r0", "r1", "r2"])

    def outlast_a_lease():
        clock = real_queue.service.projector.engine.clock
        later = clock.now + 1500
        eventually(lambda: clock.now > later)

    async def story(model):
        await model.call("next")
        assert (await model.call("complete", id="r0", next=True))["next"]["id"] == "r1"
        assert "You hold r1, r2" in (await model.texts("claim", id="r2"))[1]
        real_queue.operator.release("r2", force=True)
        await asyncio.to_thread(outlast_a_lease)
        assert "lost your claim on r2" in (await model.texts("complete", id="r1"))[1]
        assert "Stop working on it. Call next" in await model.error("complete", id="r2")

    in_process(real_queue, story)


def test_refusals_and_slips_are_tool_errors_that_say_what_to_do(real_queue):
    real_queue.epic("e", children=["r0"])
    real_queue.claim("r0", by="bob")

    async def story(model):
        taken = await model.error("claim", id="r0")
        assert taken.startswith("already_claimed: ")
        assert taken.endswith("Call next for another ticket.")
        assert "Call ready" in await model.error("show", id="nope")
        assert "complete takes id, note" in await model.error("complete", ticket="r0")
        with pytest.raises(MCPError, match="Use next, ready") as unknown:
            await model.call("finish")
        assert unknown.value.code == -32602
        assert "from 0 to 4" in await model.error("add", title="T", priority=9)
        assert (await model.error("release", id="e")).startswith("not_claimant")
        assert "Nothing to take" in (await model.call("next", wait="0", parent=None))["message"]

    in_process(real_queue, story)
    assert real_queue.show("e").status == "open"


def test_an_agent_splits_its_ticket_and_fails_a_part(real_queue):
    real_queue.add("t")

    async def story(model):
        await model.call("next")
        part = (await model.call("add", title="Part", parent="t", labels=["ui"]))["id"]
        assert "offered again" in (await model.call("complete", id="t"))["message"]
        await model.call("release", id="t")
        assert [line["id"] for line in await model.call("ready", labels=["ui"])] == [part]
        await model.call("claim", id=part)
        await model.call("release", id=part, failed=True, reason="tests hang")
        assert (await model.call("show", id=part))["attempts"][0]["reason"] == "tests hang"

    in_process(real_queue, story)


def test_an_agent_that_goes_on_at_once_is_still_told_that_its_ticket_was_split(real_queue):
    real_queue.add("t")

    async def story(model):
        await model.call("next")
        part = (await model.call("add", title="Part", parent="t"))["id"]
        answer = await model.call("complete", id="t", next=True)
        assert ("offered again" in answer["message"], answer["next"]["id"]) == (True, part)
        assert "claim" not in answer["next"]

    in_process(real_queue, story)


def test_an_agent_files_work_in_order_asks_and_is_given_the_answer(real_queue):
    real_queue.add("t")

    async def story(model):
        later = (await model.call("add", title="Later", after="t"))["id"]
        assert (await model.call("show", id=later))["waits_for"] == ["t"]
        await model.call("next")
        assert (await model.call("ask", id="t", question="Which port?"))["status"] == "blocked"
        real_queue.operator.edit("t", status="open", note="8080")
        again = await model.call("next")
        assert again["notes"] == [{"text": "8080"}]
        assert again["attempts"] == [
            {"outcome": "asked", "agent": "ada", "question": "Which port?"}
        ]

    in_process(real_queue, story)


def test_a_cancelled_wait_takes_nothing(real_queue):
    async def story(model):
        waiting = asyncio.create_task(model.call("next", wait=30))
        waiters = real_queue.service.projector.engine.waiters
        await asyncio.to_thread(eventually, lambda: waiters.waiting)
        waiting.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await waiting
        await model.call("add", title="T")
        assert await asyncio.to_thread(real_queue.next, "bob", wait=5)

    in_process(real_queue, story)


def test_without_an_agent_the_error_says_where_to_set_one(real_queue):
    async def story(model):
        assert "--agent NAME" in await model.error("next")

    in_process(real_queue, story, agent=None)


def test_the_tools_cost_little_to_read(real_queue):
    async def story(model):
        listed = await model.client.list_tools()
        assert len(listed.model_dump_json(by_alias=True, exclude_none=True)) < 2600

    in_process(real_queue, story)


def test_without_the_extra_the_command_says_how_to_get_it(real_queue):
    hidden = "import sys; sys.modules['mcp'] = None; from dispatcher.cli.main import main; main()"
    failed = real_queue.shell.run("-c", hidden, "mcp", program=sys.executable, expect=2)
    assert "warp-dispatcher[mcp]" in failed.stderr


@pytest.mark.parametrize(("language", "parse"), [("json", json.loads), ("toml", tomllib.loads)])
def test_a_configuration_from_the_manual_starts_a_server_for_its_agent(real_queue, language, parse):
    [servers] = parse(*Page("docs/mcp.md").blocks(language)).values()
    real_queue.add("t")

    async def story(model):
        await model.call("next")
        assert real_queue.show("t").claimed_by == servers["warp"]["args"][-1]

    over_stdio(real_queue, story, entry=servers["warp"])


def test_a_number_is_understood_as_an_id_and_one_label_as_a_list(real_queue):
    real_queue.epic("7", children=["8"])
    real_queue.add("9", parent="7", labels="ui")

    async def story(model):
        assert (await model.call("next", parent=7, labels="ui"))["id"] == "9"
        await model.call("complete", id=9)

    in_process(real_queue, story)
    assert real_queue.show("9").status == "done"
