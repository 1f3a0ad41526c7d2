"""On seeded histories, replay shows what the live queue showed, and `why` says what happened."""

import contextlib
import io
import random
from collections import Counter
from types import SimpleNamespace

import pytest

from dispatcher import Refused
from dispatcher.client import views
from dispatcher.explain.moments import Moment
from dispatcher.explain.recheck import Recheck
from dispatcher.explain.replay import replay_export, replay_queue
from dispatcher.explain.stats import stats
from dispatcher.export_file import write_export
from events import facts, requests
from events.values import NO_FILTERS, Caller, Filters
from projections.queries.tickets import list_tickets

AGENTS = {"night/a": "night", "night/b": "night", "day/c": "day", "solo": "solo"}
HOLDERS = sorted(set(AGENTS.values()))
EPICS = ["e0", "e1", "e2"]
STEPS = 220


def look(queue):
    """What the live projections show, all as of one event and one time."""

    def read(stored, seen):
        now = seen.now
        return SimpleNamespace(
            events=stored.summary.seq,
            now=now,
            counts=stored.summary.counts,
            policy=stored.settings.policy,
            affinities=views.affinities(stored, None, now),
            tickets={each.id: each for each in list_tickets(stored, None, None, None, now)},
            ready={
                holder: views.ready_list(stored, caller(by), NO_FILTERS, None, now)
                for by, holder in AGENTS.items()
            },
            head=stored.log.head(),
        )

    while (seen := queue.operator.read(read)).head != seen.events:
        pass  # a rest or a lease ran out meanwhile
    return seen


def caller(by):
    loop, _, agent = by.rpartition("/")
    return Caller(agent, loop or None)


class Night:
    """Random work, with notes taken from outside on what each claim should be put down to."""

    def __init__(self, queue, seed):
        self.queue, self.chance = queue, random.Random(seed)
        self.looks, self.claims = [], []
        self.filters = {}  # of each name's last claim
        self.promised = {}  # when each affinity last seen was to end
        self.ended = {}  # how each one did
        self.added = 0
        for epic in EPICS:
            queue.epic(epic)
        for _ in range(12):
            self.add(None, None)

    def run(self):
        acts = {self.take: 9, self.complete: 8, self.add: 4, self.wait: 3, self.peek: 2}
        acts |= {self.release: 1, self.edit: 2, self.override: 1}
        for _ in range(STEPS):
            seen = look(self.queue)
            self.note_affinities(seen)
            self.looks.append(seen)
            (act,) = self.chance.choices(list(acts), acts.values())
            with contextlib.suppress(Refused):
                act(self.chance.choice(list(AGENTS)), seen)

    def note_affinities(self, seen):
        live = {(each.agent_id, each.parent_id): each.expires_at for each in seen.affinities}
        for pair in self.promised.keys() - live.keys():
            # One that a lapsed lease cleared may also have been due to expire during the same wait.
            self.ended[pair] = "expired" if self.promised[pair] <= seen.now else "cleared"
        self.promised = live

    def add(self, by, seen):
        self.added += 1
        self.queue.add(
            f"t{self.added}",
            parent=self.chance.choice([*EPICS, None]),
            priority=self.chance.choices(range(4), (1, 2, 9, 1))[0],
            labels=self.chance.choice([(), (), ("ui",)]),
        )

    def take(self, by, seen):
        client, listed = self.queue.client(by), seen.ready[AGENTS[by]]
        if sum(each.claimed_by == caller(by).agent for each in seen.tickets.values()) > (
            self.chance.random() < 0.2
        ):
            return
        filters = self.chance.choice([NO_FILTERS] * 4 + [Filters(without_labels=("ui",))])
        lease = self.chance.choice([90, 3600, 3600])
        if listed and self.chance.random() < 0.15:
            filters, claim = NO_FILTERS, client.claim(self.chance.choice(listed).id, lease=lease)
        else:
            claim = client.next(lease=lease, without_labels=filters.without_labels)
        if claim is not None:
            ticket = seen.tickets[claim.id]
            names = {caller(other).agent: holder for other, holder in AGENTS.items()}
            names |= {holder: holder for holder in HOLDERS}
            del names[caller(by).agent]
            names.pop(AGENTS[by], None)
            misses = {name: self.miss(name, held, ticket, seen) for name, held in names.items()}
            reasons = self.reasons(ticket, AGENTS[by], filters, seen)
            self.claims.append((claim, caller(by), reasons, misses))
            self.filters[caller(by).agent] = self.filters[AGENTS[by]] = filters

    def reasons(self, ticket, holder, filters, seen):
        top, *others = (
            line
            for line in seen.ready[holder]
            if line.held_by in (None, holder) and filters.admit_kind(line.labels, "")
        )
        if top.id != ticket.id:
            return {"direct"}
        if top.urgent:
            return {"urgent"}
        if top.warm and seen.policy != "cold":
            return {"warm"}
        if others and others[0].priority != top.priority:
            return {"priority"}
        if others and seen.tickets[others[0].id].created_at < ticket.created_at:
            return {"spread"}
        apart = others and others[0].parent_id != top.parent_id and seen.policy == "spread"
        return {"age", "spread"} if apart else {"age"}

    def miss(self, name, holder, ticket, seen):
        pair = (holder, ticket.parent_id)
        if any(name in (each.claimed_by, each.holder) for each in seen.tickets.values()):
            return "busy"
        if not self.filters.get(name, NO_FILTERS).admit_kind(ticket.labels, ""):
            return "filtered"
        if pair in self.ended and pair not in self.promised:
            return self.ended[pair]
        if ticket.held_by not in (None, holder):
            return "held"
        return "never_warm" if ticket.parent_id and pair not in self.promised else "asked_later"

    def own(self, by, seen):
        return [each.id for each in seen.tickets.values() if each.claimed_by == caller(by).agent]

    def token(self, ticket):
        return next(claim.claim for claim, *_ in reversed(self.claims) if claim.id == ticket)

    def complete(self, by, seen):
        for ticket in self.own(by, seen)[-1:]:
            self.queue.client(by).complete(ticket, claim=self.token(ticket))

    def release(self, by, seen):
        for ticket in self.own(by, seen)[:1]:
            failed = self.chance.random() < 0.5
            self.queue.client(by).release(ticket, claim=self.token(ticket), failed=failed)

    def wait(self, by, seen):
        self.queue.advance(seconds=self.chance.choice([20, 40, 40, 140, 400]))

    def peek(self, by, seen):
        self.queue.client(by).ready()

    def edit(self, by, seen):
        ticket, epic = f"t{self.chance.randint(1, self.added)}", self.chance.choice(EPICS)
        flipped = "open" if seen.tickets[epic].status != "open" else "closed"
        subject, change = self.chance.choice(
            [
                (ticket, {"parent": epic}),
                (ticket, {"priority": self.chance.randrange(4)}),
                (ticket, {"labels": ["ui"]}),
                (ticket, {"status": self.chance.choice(["open", "blocked"])}),
                (epic, {"status": flipped}),
                (epic, {"status": "open"}),
            ]
        )
        self.queue.operator.edit(subject, **change)

    def override(self, by, seen):
        if seen.affinities and self.chance.random() < 0.6:
            warmth = self.chance.choice(seen.affinities)
            self.queue.operator.send(requests.ClearAffinity(warmth.agent_id, warmth.parent_id))
        else:
            self.queue.set(policy=self.chance.choice(["spread", "spread", "affinity", "cold"]))


def assert_same(then, seen, holder):
    assert (then.events, then.counts, then.policy) == (seen.events, seen.counts, seen.policy)
    assert then.affinities == seen.affinities
    assert then.ready == seen.ready[holder]
    tickets = seen.tickets.values()
    assert {(h.id, h.held_by) for h in then.holds} == {
        (t.id, t.held_by) for t in tickets if t.held_by
    }
    claimed = {(t.id, t.claimed_by) for t in tickets if t.claimed_by}
    assert {(claim.id, claim.agent) for claim in then.claims} == claimed


@pytest.mark.parametrize("seed", range(3))
def test_replay_and_why_agree_with_what_the_live_queue_showed(real_queue, seed):
    night = Night(real_queue, seed)
    night.run()
    operator, records = real_queue.operator, real_queue.records()
    export = io.BytesIO()
    write_export(export, records, len(records))
    exported = export.getvalue()

    for step, seen in enumerate(night.looks):
        moment, holder = Moment(seen.events, seen.now), HOLDERS[step % len(HOLDERS)]
        live = operator.read(lambda at, _, m=moment, h=holder: replay_queue(at, 0, m, h))
        assert_same(live, seen, holder)
        assert replay_export(io.BytesIO(exported), moment, holder) == live

    met = Counter()
    for claim, who, reasons, misses in night.claims:
        every = operator.why(claim.id).claims
        (told,) = (each for each in every if each.because[-1].event.token == claim.claim)
        assert (told.agent, told.holder, told.warm) == (who.agent, who.holder, claim.warm)
        assert told.reason in reasons
        if claim.warm:
            done = [r.event.ticket for r in told.because if type(r.event) is facts.Completed]
            assert done == [claim.previous.id]
        if told is every[-1]:
            for name, reason in misses.items():
                assert operator.why(claim.id, not_=name).not_.reason == reason, (claim.id, name)
                met[reason] += 1
    assert len(met) >= 5, "the history is too tame to show much"

    recheck = Recheck()
    replay_export(io.BytesIO(exported), step=recheck)
    assert recheck.checked > 20
    assert recheck.findings == []

    counted = operator.read(lambda stored, seen: stats(stored, None, seen.now))
    claims = [claim for claim, *_ in night.claims]
    assert counted.warm_starts == sum(claim.warm for claim in claims)
    assert counted.cold_starts == sum(not c.warm and c.parent_id is not None for c in claims)
