"""The indexed ranking against a plain sort of every ready ticket by the documented terms."""

import contextlib
import re
import uuid
from collections import Counter
from fractions import Fraction
from random import Random

import pytest

from dispatcher.redis import Server
from dispatcher.rules.ledger import Ledger
from events import requests
from events.errors import WarpError
from events.keys import Keys
from events.values import NO_FILTERS, TERMINAL, Caller, Filters, SourceTicket
from projections.ranking.rank import rank
from projections.redis import layout
from projections.redis.stored import Stored
from tests.counting import CountingState

AGENTS = ["ada", "bob", "cy", "di", "ed"]
EPICS = [f"e{n}" for n in range(7)]
LABELS = ["api", "ui", "db"]
START = 1_800_000_000_000


def plainly_sorted(state, holder, filters, now):
    """Rows of held, not urgent, not warm, priority, crowding, not awaited, age, id twice."""
    policy = state.settings.policy
    claims = {(claim.caller.holder, claim.parent) for claim in state.claims.values()}
    warm = {(who, parent) for who, parent, _ in state.affinities(now)}
    tickets = state.tickets.values()
    busy_parents = {ticket.parent for ticket in tickets if ticket.status not in TERMINAL}

    def is_ready(ticket):
        if ticket.status != "open" or ticket.epic or ticket.rest_until or ticket.id in busy_parents:
            return False
        while ticket.parent and ticket.status not in TERMINAL:
            ticket = state.tickets[ticket.parent]
        return ticket.status not in TERMINAL

    ready = list(filter(is_ready, tickets))
    awaited = {blocker for ticket in tickets for blocker in ticket.after}

    def is_awaited(ticket):
        return ticket.id in awaited or bool(
            ticket.parent and is_awaited(state.tickets[ticket.parent])
        )

    stock = Counter(ticket.parent for ticket in ready)

    def crowding(ticket):
        others = {who for who, parent in claims | warm if parent == ticket.parent} - {holder}
        if ticket.parent is None:
            return (1, 0) if len(others) >= 3 and ticket.priority > 0 else (0, 0)
        return (2, Fraction(len(others) + 1, stock[ticket.parent])) if others else (0, 0)

    def terms(ticket):
        hold = ticket.hold if policy != "cold" else None
        held = hold is not None and hold.until > now and hold.holder != holder
        reopened = state.families[ticket.parent].reopened_at if ticket.parent else 0
        waited = now - max(ticket.ready_since, reopened)
        urgent = policy == "spread" and ticket.priority == 0 and waited >= 120_000
        favoured = policy != "cold" and (holder, ticket.parent) in warm
        crowd = crowding(ticket) if policy == "spread" and not favoured else (0, 0)
        natural = [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", ticket.id)]
        first = policy == "spread" and not favoured and is_awaited(ticket)
        ties = (not first, ticket.created_at, natural, ticket.id)
        return held, not urgent, not favoured, ticket.priority, crowd, *ties

    def passes(ticket):
        labels = set(ticket.labels)
        wanted = labels >= set(filters.labels) and not labels & set(filters.without_labels)
        return wanted and filters.parent in (None, ticket.parent)

    return sorted(map(terms, filter(passes, ready)))


class Night:
    """A queue in which random things happen."""

    def __init__(self, seed, policy, share_of_p0):
        self.random, self.now, self.share_of_p0 = Random(seed), START, share_of_p0
        self.ledger = Ledger()
        self.state = self.ledger.state
        layout.start_tracking(self.state)
        self.send(requests.Configure("policy", policy))
        for n, epic in enumerate(EPICS):
            self.send(requests.Add(epic, epic, parent=EPICS[n - 4] if n > 4 else None, epic=True))
        for _ in range(60):
            self.add()

    def send(self, request):
        with contextlib.suppress(WarpError):
            self.ledger.submit(request, self.now)

    def step(self):
        self.now += self.random.choice([0, 1000, 5000, 10_000, 60_000])
        self.ledger.catch_up(self.now)
        deeds = [self.add, self.take, self.finish, self.edit, self.close_or_reopen]
        self.random.choices(deeds, [5, 8, 6, 2, 1])[0]()

    def add(self):
        random = self.random
        ticket = SourceTicket(
            f"t{len(self.state.tickets)}",
            "A ticket",
            parent=random.choice([*EPICS, None, None, None, None]),
            priority=0 if random.random() < self.share_of_p0 else random.randint(1, 3),
            labels=self.labels(),
            created_at=random.randint(1, 5),
            after=self.blockers(),
        )
        self.send(requests.Import((ticket,)))

    def take(self):
        caller = Caller(self.random.choice(AGENTS))
        by_id = requests.Take(caller, self.any_ticket())
        self.send(self.random.choice([requests.Next(caller, self.filters()), by_id]))

    def finish(self):
        if self.state.claims:
            ticket, claim = self.random.choice(list(self.state.claims.items()))
            failing = requests.Release(claim.caller, ticket, claim.token, failed=True)
            completing = requests.Complete(claim.caller, ticket, claim.token)
            self.send(failing if self.random.random() < 0.15 else completing)

    def edit(self):
        random = self.random
        changes = {
            "parent": random.choice([*EPICS, None, self.any_ticket()]),
            "priority": random.randint(0, 4),
            "labels": self.labels(),
            "after": self.blockers(),
        }
        self.send(requests.Edit(self.any_ticket(), **dict([random.choice(list(changes.items()))])))

    def close_or_reopen(self):
        closed = [epic for epic in EPICS if self.state.tickets[epic].status == "closed"]
        epic = self.random.choice(closed if len(closed) > 1 else EPICS)
        self.send(requests.Edit(epic, status="open" if epic in closed else "closed"))

    def any_ticket(self):
        return self.random.choice(list(self.state.tickets)[len(EPICS) :])

    def blockers(self):
        waits = self.random.random() < 0.2
        return (self.random.choice(list(self.state.tickets)),) if waits else ()

    def labels(self):
        return tuple(self.random.sample(LABELS, self.random.choice([0, 0, 1, 2])))

    def filters(self):
        parent = self.random.choice([None, None, None, self.random.choice(EPICS)])
        return self.random.choice([NO_FILTERS, Filters(self.labels(), self.labels()[:1], parent)])

    def check(self, view):
        holder, filters = self.random.choice([*AGENTS, None]), self.filters()
        now = self.now + self.random.choice([0, 0, 40_000, 700_000])
        rows = plainly_sorted(self.state, holder, filters, now)
        ranked = [(it.ticket.id, it.held, it.urgent) for it in rank(view, holder, filters, now)]
        assert ranked == [(row[-1], row[0], not row[1]) for row in rows]
        warm_tier = [it.ticket.id for it in rank(view, holder, filters, now, warm_only=True)]
        if self.state.settings.policy != "cold":
            assert warm_tier == [row[-1] for row in rows if not row[2]]
        return rows


NIGHTS = [("cold", 0.1), ("affinity", 0.1), ("spread", 0.1), ("spread", 0.7)]


@pytest.mark.parametrize(("policy", "share_of_p0"), NIGHTS)
def test_the_ranking_in_memory_is_a_plain_sort(policy, share_of_p0):
    rankings = []
    for seed in range(8):
        night = Night(seed, policy, share_of_p0)
        for _ in range(250):
            night.step()
            rankings.append(night.check(night.state))

    # The nights were eventful enough to put every term to use.
    rows = [row for ranking in rankings for row in ranking]
    assert any(row[0] for row in rows) == any(not row[2] for row in rows) == (policy != "cold")
    if policy == "spread":
        assert {row[4][0] for row in rows} == {0, 1, 2}
        assert any(not row[1] for row in rows)
        assert any(not row[5] for row in rows)


def test_the_ranking_is_a_plain_sort_for_holders_that_are_warm_in_many_parents():
    night = Night(0, "spread", 0.1)
    night.send(requests.Configure("ttl", 86_400_000))
    for n in range(60):
        caller = Caller(AGENTS[n % 3])
        night.send(requests.Add("Epic", f"many{n}", epic=True))
        for child in "abc":
            night.send(
                requests.Add("Task", f"{child}{n}", parent=f"many{n}", labels=night.labels())
            )
        night.send(requests.Take(caller, f"a{n}"))
        night.send(requests.Complete(caller, f"a{n}"))
    shortlisted = 0
    for _ in range(300):
        night.step()
        night.check(night.state)
        shortlisted += bool(night.state.index.shortlists)
    assert shortlisted > 50


@pytest.mark.parametrize(("policy", "share_of_p0"), NIGHTS)
def test_the_ranking_read_from_redis_is_a_plain_sort(redis_url, policy, share_of_p0):
    keys = Keys(uuid.uuid4().hex)
    night = Night(99, policy, share_of_p0)
    with Server(redis_url).connect() as redis:
        for _ in range(120):
            night.step()
            night.step()
            writes = layout.take_writes(night.state, night.ledger.take_records(), keys, night.now)
            for command, key, words in writes:
                redis.execute_command(command, key, *words)
            night.check(Stored(redis, keys))
        redis.delete(*redis.scan_iter(Keys.pattern(keys.prefix)))


class Backlog:
    def __init__(self, state=None, **families):
        """Each family is a number of tickets, older than the next's. `loose` has no parent."""
        self.ledger = Ledger(state)
        for age, (name, size) in enumerate(families.items(), 1):
            parent = None if name == "loose" else name
            epic = [SourceTicket(name, name, epic=True)] if parent else []
            ids = (f"{name}{n}" for n in range(size))
            tickets = [SourceTicket(id, id, parent=parent, created_at=age) for id in ids]
            self.ledger.submit(requests.Import((*epic, *tickets)), START)

    def wait_for(self, *blockers):
        self.ledger.submit(requests.Add("Later", after=blockers), START)

    def next(self, agent):
        claim = self.ledger.submit(requests.Next(Caller(agent)), START)
        return claim.id, self.ledger.records[-1].event.term


def test_an_agent_that_must_join_others_goes_where_most_is_left_for_each():
    backlog = Backlog(a=3, b=5)
    taken = [backlog.next(agent)[0] for agent in AGENTS]
    assert taken == ["a0", "b0", "b1", "a1", "b2"]


def test_with_three_others_on_loose_tickets_an_empty_epic_comes_first_and_a_crowded_one_last():
    backlog = Backlog(loose=5, a=3)
    taken = [backlog.next(agent)[0] for agent in AGENTS]
    assert taken == ["loose0", "loose1", "loose2", "a0", "loose3"]


def test_a_holder_is_no_crowd_to_itself():
    backlog = Backlog(loose=4, a=2)
    taken = [backlog.next(agent)[0] for agent in ["ada", "bob", "cy", "ada"]]
    assert taken == ["loose0", "loose1", "loose2", "loose3"]


def test_spread_is_the_term_when_crowding_beats_age():
    backlog = Backlog(loose=4, a=1)
    assert [backlog.next(agent)[1] for agent in AGENTS[:4]] == ["age", "age", "age", "spread"]


@pytest.mark.parametrize(
    ("policy", "first"),
    [("spread", ("b1", "awaited")), ("affinity", ("a0", "age")), ("cold", ("a0", "age"))],
)
def test_only_under_spread_a_ticket_that_others_wait_for_beats_an_older_one(policy, first):
    backlog = Backlog(a=2, b=2)
    backlog.ledger.submit(requests.Configure("policy", policy), START)
    backlog.wait_for("b1")
    assert backlog.next("ada") == first


def test_the_children_of_an_awaited_epic_go_first_however_many_they_are():
    backlog = Backlog(a=2, b=2500)
    backlog.wait_for("b")
    while backlog.ledger.state.cascading:
        backlog.ledger.catch_up(START)
    ranking = [each.ticket.id for each in rank(backlog.ledger.state, "ada", NO_FILTERS, START)]
    assert (ranking[0], *ranking[-3:]) == ("b0", "b2499", "a0", "a1")


def test_a_ticket_is_not_handed_out_before_the_cascade_of_a_reopened_blocker_reaches_it():
    backlog = Backlog(loose=1)
    ledger = backlog.ledger
    ledger.submit(requests.Edit("loose0", status="closed", priority=4), START)
    waiters = (SourceTicket(f"w{n}", "Waiter", after=("loose0",)) for n in range(2500))
    ledger.submit(requests.Import((*waiters, SourceTicket("x", "Free"))), START)
    ledger.submit(requests.Edit("loose0", status="open"), START)
    assert ledger.state.cascading
    assert [backlog.next(agent)[0] for agent in ("ada", "bob")] == ["x", "loose0"]


def test_an_empty_epic_beats_an_awaited_ticket_in_a_crowded_one():
    backlog = Backlog(a=2, b=3)
    backlog.wait_for("b1", "b2")
    assert [backlog.next(agent)[0] for agent in ("ada", "bob")] == ["b1", "a0"]


def test_a_warm_agent_takes_siblings_by_age_whoever_waits():
    backlog = Backlog(a=3)
    backlog.ledger.submit(requests.Complete(Caller("ada"), backlog.next("ada")[0]), START)
    backlog.wait_for("a2")
    assert backlog.next("ada") == ("a1", "warm")


def test_a_claim_reads_no_more_of_a_large_backlog_than_of_a_small_one():
    def entries_read(size):
        state = CountingState()
        backlog = Backlog(state, loose=size, a=size, b=size)
        backlog.wait_for(f"loose{size - 1}", f"a{size - 1}")
        for n in range(12):
            backlog.next(f"agent-{n}")
        return state.entries_read

    assert 0 < entries_read(2000) == entries_read(20)
