"""Long histories, decided in memory and then stored as a projector would have stored them."""

import contextlib
import time
from random import Random

from dispatcher import WarpError
from dispatcher.redis import Server
from dispatcher.rules.ledger import Ledger
from events import requests
from events.attempts import NewTicket, Outcome
from events.encoding import encode
from events.keys import Keys
from events.log import FIELD
from events.values import TERMINAL, Caller, Filters, Origin, Remark, Sighting, SourceTicket
from projections.redis import layout

CALLERS = [Caller("ada"), Caller("bob"), Caller("cy"), Caller("dee"), Caller("eve")]
CALLERS += [Caller("sub-1", "loop"), Caller("sub-2", "loop")]
_HOUR = 3_600_000


class History:
    def __init__(self, hours_ago=48):
        self.ledger = Ledger()
        self.state = self.ledger.state
        self.now = time.time_ns() // 1_000_000 - hours_ago * _HOUR
        layout.start_tracking(self.state)

    def send(self, ask, after=0):
        self.now += after
        self.ledger.catch_up(self.now)
        return self.ledger.submit(ask, self.now, "request", "operator")

    def ship(self, count):
        """Epics of five, each ticket taking a minute."""
        for number in range(count):
            if number % 5 == 0:
                epic = self.send(requests.Add("An epic", epic=True)).id
            ticket = self.send(requests.Add("A ticket", id=f"t{number}", parent=epic)).id
            caller = CALLERS[number // 5 % 2]
            self.send(requests.Take(caller, ticket))
            self.send(requests.Complete(caller, ticket), after=60_000)
        return self

    def store(self, url, queue):
        records, keys = self.ledger.take_records(), Keys(queue)
        with Server(url).connect() as redis:
            pipeline = redis.pipeline(transaction=False)
            for record in records:
                pipeline.xadd(keys.events, {FIELD: encode(record)}, f"{record.seq}-0")
            for command, key, words in layout.take_writes(self.state, records, keys, self.now):
                pipeline.execute_command(command, key, *words)
            pipeline.execute()


class RandomHistory(History):
    """Every outcome, with blockers across epics, moves, closings, holds, pauses and plans.
    Landed work goes missing or is rejected."""

    def __init__(self, seed, steps):
        super().__init__()
        self.chance, self.working, self.lost = Random(seed), {}, []
        for key, value in {"ttl": 60_000, "urgent_after": 40_000, "max_attempts": 2}.items():
            self.send(requests.Configure(key, value))
        acts = {self.add: 9, self.work: 22, self.edit: 4, self.peek: 2, self.override: 1}
        acts |= {self.pause: 0.3, self.report_late: 1}
        acts |= {self.plan: 2, self.sight: 2, self.reject: 1, self.revert: 1.5}
        for act in self.chance.choices(list(acts), acts.values(), k=steps):
            self.now += self.chance.randint(0, 6000)
            with contextlib.suppress(WarpError):
                act()

    def some(self, latest=None, **like):
        tickets = list(self.state.tickets.values())[-(latest or 0) :]
        alike = [t.id for t in tickets if all(getattr(t, k) == v for k, v in like.items())]
        return self.chance.choice(alike) if alike else None

    def add(self):
        draw = self.chance.random
        epic, blocker = draw() < 0.25, draw() < 0.3 and self.some(40)
        parent = self.some(15, epic=True) if draw() < (0.15 if epic else 0.7) else None
        after, priority = (blocker,) if blocker else (), self.chance.choice([0, 1, 2, 2, 2, 3])
        self.send(requests.Add("T", parent=parent, epic=epic, priority=priority, after=after))

    def work(self):
        caller = self.chance.choice(CALLERS)
        if (claim := self.working.pop(caller, None)) is None:
            filters = Filters(plans=self.chance.choice([(), (), ("a.md",)]))
            if hasattr(claim := self.send(requests.Next(caller, filters)), "claim"):
                self.working[caller] = claim
            return
        outcome = self.chance.choice([*Outcome, *[Outcome.DONE] * 8, Outcome.FAILED])
        if outcome is not Outcome.LOST:
            more = {
                Outcome.DONE: {"ref": claim.claim, "branch": "night"},
                Outcome.SPLIT: {"subtasks": (NewTicket("Part"),)},
                Outcome.ASKED: {"question": "Which?"},
            }.get(outcome, {})
            self.send(requests.Settle(caller, claim.id, claim.claim, outcome, **more))
        elif claim.id in self.state.claims:
            self.ledger.lose_heartbeat(claim.id, self.now)
            self.lost.append((caller, claim))

    def edit(self):
        ticket = self.some(self.chance.choice([30, None]))
        changes = [{"status": status} for status in ("open", "blocked", *sorted(TERMINAL)[:2])]
        changes += [{"parent": self.some(epic=True)}, {"priority": 1}, {"note": "Try this"}]
        changes += [{"after": ()}, {"after": (self.some() or "none",)}]
        self.send(requests.Edit(ticket or "none", **self.chance.choice(changes)))

    def plan(self):
        id, plan = f"p{self.chance.randrange(60)}", self.chance.choice(["a.md", "b.md"])
        self.send(requests.Import((SourceTicket(id, "T", origin=Origin(plan)),)))
        kind = self.chance.choice(["moved", "body_changed", "refused"])
        self.send(requests.RemarkOnPlan(plan, (Remark(kind, f"At {self.now}", id),)))
        self.send(requests.Dismiss(self.chance.choice([id, plan, "none"])))

    def landed(self, wanted=lambda ticket: True):
        found = [each for each in self.state.tickets.values() if each.landed and wanted(each)]
        return self.chance.sample(found, min(1, len(found)))

    def sight(self):
        state = self.chance.choice(["missing", "unsure", "reverted", "there", "there", "accepted"])
        for ticket in self.landed(lambda each: each.needed or each.doubts):
            sighting = Sighting(ticket.id, ticket.landed.attempt, state, f"at-{self.now}")
            self.send(requests.ReportSightings((sighting,)))

    def reject(self):
        for ticket in self.landed():
            close, everything = self.chance.random() < 0.3, self.chance.random() < 0.7
            self.send(requests.Reject((ticket.id,), "No", close, everything))

    def revert(self):
        for ticket in self.landed(lambda each: each.landed.stage == "pending"):
            reverted = self.chance.random() < 0.6
            self.send(
                requests.SettleRejection(ticket.id, ticket.landed.attempt, reverted, reason="x")
            )

    def peek(self):
        self.send(requests.Offer(self.chance.choice(CALLERS)))

    def override(self):
        for holder, parent, _ in list(self.state.affinities(self.now))[:1]:
            self.send(requests.ExpireAffinity(holder, parent, self.chance.choice([0, 9000])))

    def pause(self):
        self.send(requests.Pause())
        self.add()
        self.send(requests.Resume())

    def report_late(self):
        for caller, claim in self.lost[-1:]:
            cost = self.chance.random()
            self.send(requests.AddToReport(caller, claim.id, claim.claim, cost_usd=cost))
