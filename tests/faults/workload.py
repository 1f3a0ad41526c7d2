"""What agents and operators do while the faults strike. Each life is one long client call, so the
simulation and real processes run the same ones."""

import contextlib

import msgspec

from dispatcher import WarpError
from dispatcher.client import calls
from dispatcher.client.claim import Keeper
from dispatcher.client.session import Identity, Session
from dispatcher.client.transport.steps import Sleep
from events import requests
from events.attempts import NewTicket, Outcome, Report
from events.facts import FORMAT
from events.replies import Claim
from events.values import Filters, Origin, Remark, Sighting, SourceTicket

AGENTS = ("night/sub-1", "night/sub-2", "day/sub-3", "ada", "bob")
LABELS = ("api", "ui")
PARENTS = {"e0": None, "e1": None, "e2": "e0", "e3": "e2"}
TICKETS = [f"t{number}" for number in range(24)]
PLANS = ("a.md", "b.md")
LONGEST_LEASE = 4.0
_PARTS = (NewTicket("Second", after=("First",)), NewTicket("First"))


class Witness(Session):
    """A session that writes down each call before it is sent, and how it ended."""

    def __init__(self, link, name, note, timeout=10.0):
        loop, _, agent = name.rpartition("/")
        super().__init__(link, Identity(agent, loop, ""), timeout)
        self._note = note

    def send(self, ask, *arguments, **options):
        self._note({"ask": msgspec.to_builtins(ask)})
        try:
            answer = yield from super().send(ask, *arguments, **options)
        except WarpError as error:
            self._note({"error": {"code": error.code, "message": error.message}})
            raise
        self._note({"answer": msgspec.to_builtins(answer)})
        return answer

    def sending(self, request):
        self._note({"sent": f"{request.inbox}:{request.id}", "deadline": request.deadline})


def founder(session, draw):
    """Settings short enough for everything to expire within a run, and a small tree of work."""
    settings = {
        "policy": draw.choice(["spread", "spread", "affinity", "cold"]),
        "ttl": draw.choice([5000, 600_000]),
        "hold": 2000,
        "retry_after": 300,
        "urgent_after": 3000,
        "lease": 2000,
    }
    for key, value in settings.items():
        yield from session.send(requests.Configure(key, value))
    epics = [SourceTicket(id, id, parent=parent, epic=True) for id, parent in PARENTS.items()]
    yield from session.send(requests.Import((*epics, *(_row(id, draw) for id in TICKETS))))


def agent(session, draw, pace):
    """`pace` is the longest that a piece of work takes, in seconds."""
    while True:
        with contextlib.suppress(WarpError):
            if draw.random() < 0.3:
                yield from _run(session, draw, pace)
            claim = yield from _take(session, draw)
            while claim:
                claim = yield from _work(session, claim, draw, pace)
        yield Sleep(draw.random() * pace)


def operator(session, draw, pace):
    while True:
        with contextlib.suppress(WarpError):
            yield from session.send(_meddling(draw))
        yield Sleep(draw.random() * pace)


def sweeper(session, quiet):
    """Once the faults are over, finish all that can be, until nothing comes for `quiet` seconds."""
    with contextlib.suppress(WarpError):  # it is in the journal, for the checker to find
        yield from session.send(requests.Resume())
        while claim := (yield from calls.take_next(session, quiet, lease=60)):
            yield from calls.complete(session, claim)


def _take(session, draw):
    lease = draw.uniform(1, LONGEST_LEASE)
    if draw.random() < 0.1:
        yield from session.send(requests.Offer(session.identity.caller))
    if draw.random() < 0.2:
        return (yield from calls.claim(session, draw.choice(TICKETS), lease=lease))
    filters = draw.choice([{}, {}, {}, {"labels": "api"}, {"without_labels": "ui"}])
    return (yield from calls.take_next(session, draw.choice([0, 3]), lease=lease, **filters))


def _work(session, claim, draw, pace):
    for _ in range(draw.choice([0, 0, 1, 3])):
        yield Sleep(draw.random() * pace)
        yield from calls.heartbeat(session, claim)
    luck = draw.random()
    if luck < 0.05 * pace:
        yield Sleep(draw.uniform(1, 2 * LONGEST_LEASE))  # it may come back as a zombie
    spent = {"tokens_used": draw.randrange(1, 1000)}
    if luck < 0.7:
        return (yield from calls.complete(session, claim, next=draw.random() < 0.3, **spent)).next
    if luck < 0.84:
        yield from calls.release(session, claim, failed=draw.random() < 0.7, **spent)
    elif luck < 0.87:
        # A client may have seen the server's clock an hour ahead, which the queue never did.
        soon = min(session.link.now() + 500, claim.lease_expires_at)
        yield from calls.release(session, claim, retry_at=soon, **spent)
    elif luck < 0.9:
        yield from calls.ask(session, claim, "Which way?", **spent)
    elif luck < 0.94:
        yield from calls.hand_back(session, claim)
    elif luck < 0.97:
        yield from calls.add(session, "A subtask", parent=claim.id)
        yield from calls.release(session, claim)
    return None


def _run(session, draw, pace):
    """As `warp run` does: its command says what it likes, and then the claim is settled once."""
    filters = Filters(plans=draw.choice([(), PLANS[:1], PLANS[1:]]))
    claim = yield from session.send(
        requests.Next(session.identity.caller, filters, supervised=True)
    )
    if type(claim) is not Claim:
        return
    keeper = Keeper(claim.id, claim.claim, LONGEST_LEASE)
    ticked = SourceTicket(claim.id, claim.title, parent=claim.parent_id, status="done")
    says = [
        calls.complete(session, claim, tokens_used=1),
        calls.release(session, claim, failed=True),
        calls.ask(session, claim, "Which way?"),
        session.send(requests.Import((ticked,))),
        keeper.report(session, Report(tokens_used=2)),
    ]
    with contextlib.suppress(WarpError):
        yield from draw.choice(says)
    yield Sleep(draw.random() * (3 if draw.random() < 0.2 * pace else pace))
    outcome = draw.choice([Outcome.DONE] * 5 + [each for each in Outcome if each != "lost"])
    report = Report(tokens_used=draw.randrange(1, 1000), question="Which way?")
    if outcome is Outcome.DONE:
        report = Report(tokens_used=report.tokens_used, ref=claim.claim, branch="night")
    new = {draw.choice(["subtasks", "follow_ups"]): _PARTS} if draw.random() < 0.1 else {}
    settled = yield from keeper.settle(session, outcome, report, **new)
    if outcome is Outcome.DONE:
        yield from _afterwards(session, draw, settled.attempt, pace)


def _afterwards(session, draw, attempt, pace):
    """Landed work goes missing and comes back, or is rejected. A run may say a thing twice."""
    ticket, number = attempt.ticket, attempt.number
    states = draw.sample(["missing", "unsure", "reverted", "there", "there", "accepted"], 2)
    asks = [requests.ReportSightings((Sighting(ticket, number, each),)) for each in states]
    if draw.random() < 0.5:
        ending = requests.SettleRejection(ticket, number, draw.random() < 0.6, reason="conflict")
        asks = [requests.Reject((ticket,), "No", draw.random() < 0.3, True), ending, ending]
    for ask in asks[: draw.randrange(4)]:
        yield Sleep(draw.random() * pace / 2)
        yield from session.send(ask)


def _meddling(draw):
    ticket, epic = draw.choice(TICKETS), draw.choice(list(PARENTS))
    mark = f"{draw.getrandbits(64):x}"  # makes each change of status one that the log must show
    after = tuple(draw.sample([*TICKETS, *PARENTS], draw.choice([0, 0, 1, 2])))
    asks = [
        (3, requests.Edit(draw.choice([ticket, ticket, epic]), after=after)),
        (1, requests.Add(mark, parent=epic, after=after)),
        (8, requests.Add(mark, parent=draw.choice([epic, None]), priority=draw.randrange(5))),
        (5, requests.Edit(ticket, status="open", reason=mark)),
        (4, requests.Edit(epic, status="open", reason=mark)),
        (2, requests.Edit(epic, status="closed", reason=mark)),
        (1, requests.Edit(ticket, status=draw.choice(["blocked", "closed"]), reason=mark)),
        (2, requests.Edit(draw.choice([ticket, "e3"]), parent=draw.choice([epic, None]))),
        (1, requests.Release(None, ticket, force=True)),
        (1, requests.ClearAffinity("night", epic)),
        (1, requests.ExpireAffinity("night", epic, 500)),
        (1, requests.Import(tuple(_row(id, draw) for id in draw.sample(TICKETS, 3)))),
        (1, requests.Reject((ticket,), mark)),
        (
            1,
            requests.RemarkOnPlan(
                "a.md", (Remark("body_changed", mark, ticket), Remark("refused", mark))
            ),
        ),
        (1, requests.Dismiss(draw.choice([ticket, "a.md", "a.md"]))),
        (0.3, requests.Rebuild(mark, FORMAT)),
        (0.2, requests.Pause()),
        (2, requests.Resume()),
    ]
    return draw.choices([ask for _, ask in asks], [weight for weight, _ in asks])[0]


def _row(id, draw):
    labels = tuple(label for label in LABELS if draw.random() < 0.4)
    after = tuple(draw.sample([*TICKETS, "e3"], draw.choice([0, 0, 0, 1])))
    parent, priority = draw.choice([*PARENTS, None]), draw.randrange(5)
    origin = draw.choice([None, *map(Origin, PLANS)])
    return SourceTicket(
        id, id, parent=parent, priority=priority, labels=labels, after=after, origin=origin
    )
