import json
import random
import re
import subprocess
import sys
from typing import get_args

import pytest
from msgspec import inspect as shapes

from events import replies, requests
from events.limits import REQUEST_BYTES, REQUESTS_PER_ENTRY
from tests.harness import eventually
from tests.manual import Page

PAGE = Page("docs/protocol.md")


def request(ask, **fields):
    return json.dumps({"id": "1", "inbox": "me", "ask": ask, **fields}).encode()


def replies_to(queue, fields):
    """Append an entry, see that the projector still serves, and empty the inbox."""
    queue.redis.xadd(queue.keys.requests, fields)
    queue.operator.send(requests.Ping())
    elements = queue.redis.lpop(queue.keys.inbox("me"), 100) or []
    return [json.loads(line) for element in elements for line in element.split(b"\n")]


def test_the_pages_example_works_a_ticket_with_redis_cli_alone(real_queue):
    env = {**real_queue.shell.env, "REDIS": f"-s {real_queue.url.removeprefix('unix://')}"}
    script = PAGE.blocks("sh")[0]
    lines = subprocess.check_output(["sh", "-ec", script], env=env, text=True).splitlines()
    assert lines[0] == PAGE.blocks("json")[0].strip()
    kinds = [json.loads(line)["answer"]["type"] for line in lines]
    assert kinds == ["standing", "claim", "renewal", "completion"]
    assert real_queue.show("t-1").note == "See lex.py"


def test_the_page_lists_the_fields_that_the_code_has():
    report = PAGE.text.split("REPORT is")[1].split("\n\n")[0]
    asks, answers = PAGE.text.split("| `op` |")[1].split("| `answer.type` |")
    for table, union in ((asks, requests.Ask), (answers, replies.Answer)):
        kinds = {kind.__struct_config__.tag: kind for kind in get_args(union)}
        rows = re.findall(r"^\| `(\w+)` \|([^|]*)\|", table, re.MULTILINE)
        assert len(rows) > 5
        for tag, fields in rows:
            named = re.findall(r"`(\w+)`", fields.replace("REPORT", report))
            assert sorted(named) == sorted(kinds[tag].__struct_fields__)


def test_the_python_pages_examples_run(real_queue):
    real_queue.epic("e", children=["r0", "r1", "r2"])
    for example in Page("docs/python.md").blocks("python"):
        real_queue.shell.run("-c", example, program=sys.executable)
    assert len(real_queue.operator.tickets(status="done")) == 4


ADD = {"op": "add", "title": "T"}
NEXT = {"op": "next", "caller": {"agent": "ada"}}
ANSWERED = {
    "no ask": b'{"id":"1","inbox":"me"}',
    "no id": b'{"inbox":"me","ask":{"op":"ping"}}',
    "numeric id": request(ADD, id=1),
    "null id": request(ADD, id=None),
    "long id": request(ADD, id="x" * 257),
    "unknown op": request({"op": "explode"}),
    "ask as text": request("next"),
    "misspelt field": request({**NEXT, "filter": {}}),
    "wrong type": request({**ADD, "priority": "high"}),
    "no caller": request({"op": "next"}),
    "cut short": request(ADD)[:-5],
    "trailing text": request(ADD) + b" and more",
    "byte order mark": b"\xef\xbb\xbf" + request(ADD),
    "in an array": b"[" + request(ADD) + b"]",
    "not UTF-8": request(ADD).replace(b'"T"', b'"\xff"'),
    "lone surrogate": request({**ADD, "title": "\ud800"}),
    "bottomless": request("?").replace(b'"?"', b"[" * 100_000),
    "oversized": request({**ADD, "body": "x" * REQUEST_BYTES}),
    "long title": request({**ADD, "title": "x" * 2000}),
    "control code": request({**ADD, "id": "a\0b"}),
    "huge priority": request({**ADD, "priority": 10**30}),
    "huge lease": request({**NEXT, "lease": 10**30}),
    "negative wait": request({**NEXT, "wait": -1}),
    "empty agent": request({**NEXT, "caller": {"agent": ""}}),
    "far deadline": request(ADD, deadline=10**30),
    "past deadline": request(ADD, deadline=-(10**30)),
    "unknown setting": request({"op": "configure", "key": "__class__", "value": 1}),
}
ENTRIES = {name: {"request": payload} for name, payload in ANSWERED.items()} | {
    "wrong field": {"payload": request(ADD)},
    "spread over fields": {"id": "1", "inbox": "me", "op": "next"},
    "too many": {"requests": b"\n".join([request(ADD)] * (REQUESTS_PER_ENTRY + 1))},
}


@pytest.mark.parametrize("name", ENTRIES)
def test_a_malformed_entry_gets_an_error_and_harms_nothing(real_queue, name):
    real_queue.add("t")
    engine = real_queue.service.projector.engine
    [reply] = replies_to(real_queue, ENTRIES[name])
    assert reply["answer"]["type"] == "failure"
    assert reply["answer"]["error"] != "internal_error"
    assert len(real_queue.records()) == 1
    assert real_queue.service.projector.engine is engine


@pytest.mark.parametrize(
    "junk",
    [b"", b"\xff\0", b"null", b"{}", request(ADD, inbox=""), request(ADD, inbox=7), b"x\n" * 10**6],
    ids=range(7),
)
@pytest.mark.parametrize("field", ["request", "requests", b"\xff"])
def test_an_entry_with_no_address_is_passed_over(real_queue, field, junk):
    assert replies_to(real_queue, {field: junk}) == []
    assert real_queue.records() == []


def test_a_bad_line_spares_its_neighbours(queue):
    lines = [request(ADD, id="1"), b'{"id":"2","inbox":"me",', request(ADD, id="3"), b""]
    answers = replies_to(queue, {"requests": b"\n".join(lines)})
    kinds = [(reply["id"], reply["answer"]["type"]) for reply in answers]
    assert kinds == [("1", "standing"), ("2", "failure"), ("3", "standing")]


def test_an_inbox_that_is_no_list_spares_other_clients(real_queue):
    real_queue.redis.set(real_queue.keys.inbox("taken"), "text")
    both = request(ADD, inbox="taken") + b"\n" + request(ADD)
    assert len(replies_to(real_queue, {"requests": both})) == 1


def test_a_repeat_gets_the_first_answer_and_acts_once(queue):
    first, again = (replies_to(queue, {"request": request(ADD)}) for _ in range(2))
    assert first == again
    assert len(queue.operator.tickets()) == 1


def odd_value(kind, draw):
    """A value that the schema admits, chosen to be awkward."""
    match kind:
        case shapes.UnionType():
            return odd_value(draw.choice(kind.types), draw)
        case shapes.StructType():
            fields = [field for field in kind.fields if field.required or draw.random() < 0.4]
            tag = {kind.tag_field: kind.tag} if kind.tag else {}
            return tag | {field.name: odd_value(field.type, draw) for field in fields}
        case shapes.VarTupleType():
            return [odd_value(kind.item_type, draw) for _ in range(draw.randrange(3))]
        case shapes.DictType():
            return {odd_value(kind.key_type, draw): odd_value(kind.value_type, draw)}
        case shapes.LiteralType():
            return draw.choice(kind.values)
        case shapes.IntType():
            return draw.choice([0, 1, 1, 2, 200, 200, -1, 2**63, 10**30, -(10**30)])
        case shapes.BoolType():
            return draw.random() < 0.5
        case shapes.NoneType():
            return None
    return draw.choice([*"abcd" * 5, "", "\0", "a:{b}", "ttl", "max_attempts", "YTpi", "é" * 200])


def test_well_formed_nonsense_is_answered_without_a_fault(real_queue):
    draw, asks = random.Random(4), shapes.type_info(requests.Ask)
    engine = real_queue.service.projector.engine
    for batch in range(40):
        lines = [request(odd_value(asks, draw), id=f"{batch}.{n}") for n in range(100)]
        for reply in replies_to(real_queue, {"requests": b"\n".join(lines)}):
            assert reply["answer"].get("error") != "internal_error", reply
    assert real_queue.service.projector.engine is engine
    assert len(real_queue.records()) > 100


def test_a_new_projector_tells_whoever_waited_to_ask_again(real_queue):
    assert replies_to(real_queue, {"request": request({**NEXT, "wait": 30_000})}) == []
    real_queue.stop_projector()
    real_queue.start_projector()
    _, reply = real_queue.redis.blpop(real_queue.keys.inbox("me"), 3)
    assert json.loads(reply) == {"id": "1", "answer": {"type": "nothing"}}


def test_a_waiter_that_asked_while_no_projector_ran_must_show_that_it_still_lives(real_queue):
    real_queue.add("t")
    real_queue.stop_projector()
    ask = {"request": request({**NEXT, "wait": 30_000})}
    appended = int(real_queue.redis.xadd(real_queue.keys.requests, ask).partition(b"-")[0])
    eventually(lambda: real_queue.operator.read(lambda _, seen: seen.now) > appended)
    real_queue.start_projector()
    assert real_queue.show("t").ready


def test_an_entry_with_the_last_id_of_its_millisecond_harms_nothing(real_queue):
    engine = real_queue.service.projector.engine
    last = f"{engine.clock.now + 5000}-{2**64 - 1}"
    real_queue.redis.xadd(real_queue.keys.requests, {"request": "junk"}, id=last)
    eventually(lambda: real_queue.redis.xlen(real_queue.keys.requests) == 0, seconds=5)
    assert real_queue.service.projector.engine is engine
