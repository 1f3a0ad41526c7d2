"""Whether each event of the log was allowed when it happened, and had its consequences."""

from .board import Board, holder_of
from .history import Violation

KEEPING_WARM = {"returned", "split", "deferred", "asked"}
ENDINGS = {"completed", "released", "heartbeat_lost", *KEEPING_WARM}
CONSEQUENCES = {"affinity_granted", "affinity_cleared", "hold_dropped", "held", "rest_began"}


class Referee:
    def __init__(self):
        self.board = Board()
        self.understood = True
        self._sliced = False

    def follow(self, log):
        # A tree that reopens in slices offers its tickets bit by bit, in an order of its own.
        self._sliced = any(record["event"]["type"] == "cascade_continued" for record in log)
        for step in _steps(log):
            for record in step:
                if problem := self._out_of_place(record):
                    self.understood = False
                    yield Violation("sound log", f"event {record['seq']} {problem}")
                    return
                self.board.pass_time(record["at"])
                yield from _about(record, self._objections(record))
                self.board.apply(record["event"])
            yield from _about(step[0], self._loose_ends(*(each["event"] for each in step)))

    def _out_of_place(self, record):
        event, board = record["event"], self.board
        if record["seq"] != record["place"]:
            return f"stands in place {record['place']}"
        if record["at"] < board.now:
            return "is earlier than the one before"
        if event.get("ticket") and (event["ticket"] in board.cards) == (event["type"] == "added"):
            return f"adds {event['ticket']} again, or comes before it was added"
        return None

    def _objections(self, record):
        event = record["event"]
        if event["type"] == "claimed":
            return self._to_claim(event)
        if event["type"] in ENDINGS:
            return self._to_ending(event, record["by"])
        if event["type"] == "held":
            return self._to_hold(event)
        if event["type"] == "revert_ended" and self.board.cards[event["ticket"]].undoing != "run":
            return [("acts once", "no rejection was waiting for it")]
        return ()

    def _to_claim(self, event):
        board, holder = self.board, holder_of(event["caller"])
        card = board.cards[event["ticket"]]
        if card.claim is not None:
            yield "one claim", f"{card.claim['caller']} still has it"
        elif board.is_shut(card.parent):
            yield "cascade", "it is under a finished parent"
        elif board.is_waiting(card):
            yield "blockers", f"one of {board.blockers(card)} was unfinished"
        elif board.paused or not board.is_workable(card):
            yield "ranking", "it was not ready"
        if board.is_kept_from(holder, card.id):
            yield "holds", f"it was held for {board.holds[card.id]['holder']}"
        if ("grant" in event) != ((holder, card.parent) in board.warm):
            yield "affinity", "its warmth is misstated"
        if not event.get("by_id") and (problem := self._misrouted(card, holder, event)):
            yield "ranking", problem

    def _misrouted(self, taken, holder, event):
        board, filters = self.board, event.get("filters", {})
        if not _passes(board, taken, filters):
            return "it does not pass the filters"
        if event["term"] == "urgent":
            return "only a P0 is urgent" if taken.priority else None

        def order(card):
            warm = board.settings["policy"] != "cold" and (holder, card.parent) in board.warm
            return not warm, card.priority

        for card in board.ready():
            free = _passes(board, card, filters) and not board.is_kept_from(holder, card.id)
            behind = self._sliced and (card.parent or card.after)
            if free and order(card) < order(taken) and not behind:
                return f"{card.id} was better"
        return None

    def _to_ending(self, event, by):
        claim = self.board.cards[event["ticket"]].claim
        imposed = event["type"] == "heartbeat_lost" or event.get("forced")
        if claim is None:
            yield "one claim", "it has no claim to end"
        elif not imposed and by.rpartition("/")[2] != claim["caller"]["agent"]:
            yield "one claim", f"{by} ended the claim of {claim['caller']}"
        if event["type"] == "completed" and self.board.unfinished_children[event["ticket"]]:
            yield "cascade", "it has unfinished children"

    def _to_hold(self, event):
        board, holder = self.board, event["holder"]
        card = board.cards[event["ticket"]]
        if not board.is_ready(card) or board.is_kept_from(holder, card.id):
            yield "holds", "it was not free"
        if (holder, card.parent) not in board.warm:
            yield "holds", f"{holder} is not warm there"
        if event["until"] != board.now + board.settings["hold"]:
            yield "holds", "the window has the wrong length"

    def _loose_ends(self, cause, *consequences):
        board = self.board
        for holder, parent in board.warm:
            if board.is_shut(parent):
                yield "cascade", f"{holder} stays warm in {parent}"
        for ticket in board.holds:
            if board.is_shut(ticket):
                yield "cascade", f"{ticket} stays held"
        if cause["type"] not in ENDINGS:
            return
        card, holder = board.cards[cause["ticket"]], cause["holder"]
        if cause["type"] in KEEPING_WARM:
            if any(each["type"] == "affinity_cleared" for each in consequences):
                yield "affinity", f"{holder} went cold"
            wanted = cause.get("retry_at", 0) > board.now
            if card.status == "parked" or (wanted and not card.resting):
                yield "attempts", "it was parked, or does not rest until the time given"
            return
        if cause["type"] == "completed":
            earns = card.parent is not None and not board.is_shut(card.parent)
            if earns and board.warm.get((holder, card.parent)) != board.now + board.settings["ttl"]:
                yield "affinity", f"{holder} was not made warm for the full time"
            return
        favoured = {each for each, _ in board.warm} | {h["holder"] for h in board.holds.values()}
        if holder in favoured:
            yield "affinity", f"{holder} keeps an affinity or a hold"
        if (card.attempts >= board.settings["max_attempts"]) != (card.status == "parked"):
            yield "attempts", f"it is {card.status} after {card.attempts}"


def _steps(log):
    """Each event, together with those that follow from it."""
    step = []
    for place, record in enumerate(log, 1):
        event = record["event"]
        follows = event["type"] in CONSEQUENCES or event.get("status") == "parked"
        follows = follows or (event.get("status") == "closed" and _completes(step, event))
        if step and not (follows and record["request"] == step[0]["request"]):
            yield step
            step = []
        step.append({**record, "place": place})
    if step:
        yield step


def _completes(step, event):
    return any(
        (each["event"]["type"], each["event"].get("ticket")) == ("completed", event["ticket"])
        for each in step[:1]
    )


def _passes(board, card, filters):
    plan = board.plan(card)
    return (
        (plan is None or plan in filters.get("plans", [plan]))
        and filters.get("parent", card.parent) == card.parent
        and set(filters.get("labels", ())) <= set(card.labels)
        and not set(filters.get("without_labels", ())) & set(card.labels)
    )


def _about(record, objections):
    event = record["event"]
    for promise, problem in objections:
        subject = f"event {record['seq']}, {event['type']} {event.get('ticket', '')}"
        yield Violation(promise, f"{subject}: {problem}")
