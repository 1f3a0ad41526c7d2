"""Whether the log bears out what each client was told."""

from collections import Counter, defaultdict
from itertools import pairwise

from .history import Violation
from .routing import ENDINGS

ONCE_A_CALL = {"claimed", *ENDINGS}

# A projector commits at least this often, and may have run for this long after its last commit.
OUTAGE, UNSEEN = 2000, 700


def judge_calls(history):
    by_request = defaultdict(list)
    for record in history.log:
        by_request[record["request"]].append(record)
    for call in history.calls:
        records = [record for name in call.deadlines for record in by_request[name]]
        for promise, problem in _faults(call, records):
            yield Violation(promise, f"{call} {problem}")


def _faults(call, records):
    events = [record["event"] for record in records]
    for wanted in _acknowledged(call):
        if not any(wanted.items() <= event.items() for event in events):
            yield "nothing lost", f"was acknowledged, but the log lacks {wanted}"
    if not records:
        return
    kinds = Counter(event["type"] for event in events if not event.get("imported"))
    occasions = {(record["request"], record["at"]) for record in records}
    filed = len(call.ask.get("subtasks", ())) + len(call.ask.get("follow_ups", ()))
    repeated = kinds["added"] > max(1, filed) or any(kinds[kind] > 1 for kind in ONCE_A_CALL)
    if len(occasions) > 1 or repeated:
        yield "acts once", f"acted again: events {[record['seq'] for record in records]}"
    if _said_to_change_nothing(call):
        yield "acts once", f"got {call.error or call.answer}, yet made event {records[0]['seq']}"
    if any(record["at"] > call.deadlines[record["request"]] for record in records):
        yield "deadline", "was carried out too late"


def _said_to_change_nothing(call):
    if call.error is not None:
        return "may have been" not in call.error["message"]
    return call.answer is not None and call.answer["type"] == "nothing"


def _acknowledged(call):
    """Parts of the events that the answer vouches for."""
    answer, op = call.answer, call.ask["op"]
    if answer is None:
        return
    if claim := _claim_in(answer):
        yield {"type": "claimed", "ticket": claim["id"], "token": claim["claim"]}
    if answer["type"] == "pending" or (op in ("release", "ask") and answer["status"] == "claimed"):
        yield {"type": "reported", "ticket": answer["id"]}
    elif op == "complete":
        yield {"type": "completed", "ticket": answer["id"]}
        if answer["affinity"]:
            yield {"type": "affinity_granted", "expires_at": answer["affinity"]["expires_at"]}
        if answer["up_next"] and not answer["next"]:
            yield {"type": "held", "ticket": answer["up_next"]}
    elif op == "add":
        yield {"type": "added", "ticket": answer["id"], "title": call.ask["title"]}
    elif op == "edit" and "reason" in call.ask:
        yield {"type": "status_changed", "status": call.ask["status"], "reason": call.ask["reason"]}
    elif op in ("release", "return", "ask"):
        kind = {"return": {"type": "returned"}, "ask": {"type": "asked"}}.get(op, {})
        yield kind | {"ticket": answer["id"]} | _only(call.ask, "tokens_used", "retry_at")
    elif op == "remark_on_plan":
        yield {"type": "plan_remarked", "text": call.ask["remarks"][0]["text"]}
    elif op == "clear_affinity":
        yield {"type": "affinity_cleared", "parent": call.ask["parent"]}


def _only(fields, *names):
    return {name: fields[name] for name in names if name in fields}


def judge_attempts(history, board):
    """A settled attempt is on record as its agent was told, and only a run ends its own claim."""
    asks = {name: call.ask for call in history.calls for name in call.deadlines}
    for call in history.calls:
        if call.answer and call.answer["type"] == "settled":
            attempt = call.answer["attempt"]
            told = [attempt["outcome"], call.ask["tokens_used"]]
            if board.ended[attempt["number"] - 1 : attempt["number"]] != [told]:
                yield Violation("nothing lost", f"{call} is not on record as {told}")
    supervised = {}
    for record in history.log:
        event = record["event"]
        if event["type"] == "claimed":
            supervised[event["ticket"]] = event.get("supervised")
        elif supervised.get(event.get("ticket")) and _makes_done(event):
            supervised[event["ticket"]] = False
            if asks.get(record["request"], {}).get("op") != "settle":
                yield Violation("done means done", f"event {record['seq']} came before the checks")
        elif event["type"] in ENDINGS or "ousted" in event:
            supervised[event["ticket"]] = False


def _makes_done(event):
    return (
        event["type"] == "completed" or event.get("source_status") == event.get("status") == "done"
    )


def _claim_in(answer):
    return answer if answer["type"] == "claim" else answer.get("next")


def judge_leases(history):
    """A claim lasts as long as its claimant was told, and longer by any outage meanwhile."""
    renewed = defaultdict(int)
    for call in history.calls:
        if call.answer and call.answer["type"] == "renewal":
            token = call.ask["token"]
            renewed[token] = max(renewed[token], call.answer["lease_expires_at"])
    outages = [(start, end) for start, end in pairwise(history.beats) if end - start > OUTAGE]
    claims = {}
    for record in history.log:
        event = record["event"]
        if event["type"] == "claimed":
            claims[event["ticket"]] = record
        elif event["type"] == "heartbeat_lost" and (claimed := claims.get(event["ticket"])):
            lease, token = claimed["event"]["lease"], claimed["event"]["token"]
            since = max(claimed["at"], renewed[token] - lease)
            away = sum(
                end - start - UNSEEN for start, end in outages if since <= start < record["at"]
            )
            if (early := since + lease + away - record["at"]) > 0:
                detail = f"event {record['seq']} took {event['ticket']} away {early} ms early"
                yield Violation("leases", detail)
