"""The checker's own picture of a queue: slow, and simple enough to trust."""

from collections import defaultdict
from dataclasses import dataclass

FINISHED = {"done", "closed", "archived", "cancelled"}
GONE = {"missing", "unsure", "reverted"}


@dataclass
class Card:
    id: str
    parent: str | None = None
    priority: int = 2
    labels: tuple = ()
    epic: bool = False
    status: str = "open"
    awaiting: bool = False
    resting: bool = False
    claim: dict | None = None
    attempts: int = 0  # those that count toward parking
    after: tuple = ()
    finished_here: bool = False  # by warp, and not by its source
    origin: dict | None = None
    filed_from: str | None = None
    work: str | None = None  # what is known of its latest commit
    stands_on_work: bool = False
    undoing: str | None = None  # who has yet to undo that commit: the run or an agent
    closing: bool = False  # it was rejected for good


def holder_of(caller):
    alone = caller.get("loop") is None or caller.get("scope") == "agent"
    return caller["agent"] if alone else caller["loop"]


class Board:
    def __init__(self):
        self.now = 0
        self.cards = {}
        self.open = set()
        self.unfinished_children = defaultdict(set)
        self.warm = {}  # (holder, parent): until when
        self.holds = {}  # ticket: the event that holds it
        self.children = defaultdict(set)
        self.ended = []  # each attempt's outcome and the tokens that it used
        self.paused = False
        self.settings = {"policy": "spread", "ttl": 600_000, "hold": 30_000, "max_attempts": 3}

    def is_shut(self, ticket):
        """Whether this ticket, or any above it, is finished."""
        card = self.cards.get(ticket)
        return card is not None and (card.status in FINISHED or self.is_shut(card.parent))

    def is_workable(self, card):
        waits = card.epic or card.awaiting or card.resting or self.unfinished_children[card.id]
        held_up = self.is_waiting(card) or self._is_in_doubt(card)
        return card.status == "open" and not waits and not held_up

    def plan(self, card):
        if card.origin:
            return card.origin["plan"]
        sources = (self.plan(self.cards[id]) for id in (card.parent, card.filed_from) if id)
        return next(filter(None, sources), None)

    def _is_in_doubt(self, card):
        missed = card.stands_on_work and card.work in GONE
        unwanted = card.undoing == "run" or (card.undoing and card.status in FINISHED)
        children = (self.cards[id] for id in self.children[card.id])
        return missed or unwanted or any(map(self._is_in_doubt, children))

    def blockers(self, card):
        """Its own and its ancestors'."""
        return [*card.after, *self.blockers(self.cards[card.parent])] if card.parent else card.after

    def is_waiting(self, card):
        return not all(map(self._lets_others_go, self.blockers(card)))

    def shown_status(self, card):
        return "blocked" if card.status == "open" and self.is_waiting(card) else card.status

    def _lets_others_go(self, ticket):
        card = self.cards.get(ticket)
        if card is None or self._is_in_doubt(card):
            return False
        return card.status in FINISHED or (self._has_no_work(card) and self._was_worked(card))

    def _has_no_work(self, card):
        children = [self.cards[id] for id in self.children[card.id]]
        whole = card.epic and children and not card.awaiting
        return card.status in FINISHED or (whole and all(map(self._has_no_work, children)))

    def _was_worked(self, card):
        children = (self.cards[id] for id in self.children[card.id])
        return card.finished_here or any(map(self._was_worked, children))

    def is_ready(self, card):
        return self.is_workable(card) and not self.is_shut(card.parent)

    def ready(self):
        return [self.cards[id] for id in sorted(self.open) if self.is_ready(self.cards[id])]

    def is_kept_from(self, holder, ticket):
        hold = self.holds.get(ticket)
        return hold is not None and hold["holder"] != holder and self.settings["policy"] != "cold"

    def pass_time(self, now):
        self.now = now
        self.warm = {pair: until for pair, until in self.warm.items() if until > now}
        self._drop_holds(lambda hold: hold["until"] <= now)

    def apply(self, event):
        if change := getattr(self, f"_{event['type']}", None):
            change(event)
        self._drop_holds(lambda hold: not self.is_workable(self.cards[hold["ticket"]]))

    def _drop_holds(self, is_over):
        self.holds = {ticket: hold for ticket, hold in self.holds.items() if not is_over(hold)}

    def _set(self, ticket, **fields):
        card = self.cards[ticket]
        self.unfinished_children[card.parent].discard(ticket)
        self.children[card.parent].discard(ticket)
        vars(card).update(fields)
        self.children[card.parent].add(ticket)
        if card.status not in FINISHED:
            self.unfinished_children[card.parent].add(ticket)
        (self.open.add if card.status == "open" else self.open.discard)(ticket)

    def _added(self, event):
        self.cards[event["ticket"]] = Card(event["ticket"])
        self._edited(event)

    def _edited(self, event):
        if "parent" in event:
            self.holds.pop(event["ticket"], None)
        names = ("parent", "priority", "labels", "epic", "status", "awaiting", "after")
        names += ("origin", "filed_from")
        self._set(event["ticket"], **{name: event[name] for name in names if name in event})

    def _status_changed(self, event):
        card = self.cards[event["ticket"]]
        if event["status"] == "open" and ("source_status" not in event or card.status in FINISHED):
            card.attempts = 0
        if card.claim:
            self._end(event, "returned")
        here = event["status"] in FINISHED and "source_status" not in event
        if event["status"] not in FINISHED or (here and card.work in GONE):
            card.stands_on_work = False
        if here and card.undoing == "agent":
            card.undoing = None
        self._set(card.id, status=event["status"], resting=False, finished_here=here)

    def _children_awaited(self, event):
        self._set(event["ticket"], awaiting=True)

    def _children_arrived(self, event):
        self._set(event["ticket"], awaiting=False)

    def _claimed(self, event):
        self._set(event["ticket"], status="claimed", claim=dict(event))
        earner = (holder_of(event["caller"]), event["caller"]["agent"])
        self._drop_holds(lambda hold: (hold["holder"], hold["earned_by"]) == earner)

    def _end(self, event, outcome, status="open"):
        card = self.cards[event["ticket"]]
        self.ended.append([outcome, event.get("tokens_used", card.claim.get("tokens_used", 0))])
        card.attempts += outcome in ("failed", "lost")
        self._set(card.id, status=status, claim=None, finished_here=status == "done")

    def _completed(self, event):
        self._end(event, "done", "done")
        card = self.cards[event["ticket"]]
        only_undoes = card.undoing and card.closing
        if card.undoing:
            card.work, card.undoing = "reverted", None
        if "branch" in event and not only_undoes:
            card.work = "there"
        card.stands_on_work = card.work not in GONE

    def _work_sighted(self, event):
        self._set(event["ticket"], work=event["state"])

    def _rejected(self, event):
        self._set(event["ticket"], undoing="run", closing=event.get("close", False))

    def _revert_ended(self, event):
        if event["reverted"]:
            self._set(event["ticket"], work="reverted", stands_on_work=False, undoing=None)
        else:
            self._set(event["ticket"], undoing="agent")

    def _released(self, event):
        self._end(event, "failed" if event.get("failed") else "released")

    def _heartbeat_lost(self, event):
        self._end(event, "lost")

    def _asked(self, event):
        self._end(event, "asked", "blocked")

    def _returned(self, event):
        self._end(event, event["type"])

    _split = _deferred = _returned

    def _reported(self, event):
        if "tokens_used" in event and "attempt" in event:
            self.ended[event["attempt"] - 1][1] = event["tokens_used"]
        elif "tokens_used" in event:
            self.cards[event["ticket"]].claim["tokens_used"] = event["tokens_used"]

    def _rest_began(self, event):
        self._set(event["ticket"], resting=True)

    def _rest_ended(self, event):
        self._set(event["ticket"], resting=False)

    def _affinity_granted(self, event):
        self.warm[event["holder"], event["parent"]] = event["expires_at"]

    _affinity_shortened = _affinity_granted

    def _affinity_cleared(self, event):
        self.warm.pop((event["holder"], event["parent"]), None)

    def _held(self, event):
        self._drop_holds(lambda hold: hold["holder"] == event["holder"])
        self.holds[event["ticket"]] = event

    def _hold_dropped(self, event):
        self.holds.pop(event["ticket"], None)

    def _setting_changed(self, event):
        self.settings[event["key"]] = event["value"]

    def _paused(self, event):
        self.paused = True

    def _resumed(self, event):
        self.paused = False
