"""What a run asks of its queue, without git or agents."""

from events import requests
from events.attempts import Outcome
from events.values import Caller, Filters, Origin, Sighting, SourceTicket

RUN = Caller("run")


def supervised(queue, ticket):
    return queue.operator.send(requests.Take(RUN, ticket, supervised=True))


def settle(queue, claim, outcome="done", **fields):
    ask = requests.Settle(RUN, claim.id, claim.claim, Outcome(outcome), **fields)
    return queue.operator.send(ask)


def imported(queue, *tickets):
    queue.operator.send(requests.Import(tickets))


def task(id, plan="a.md", missed=0, **fields):
    return SourceTicket(id, id, origin=Origin(plan, missed=missed), **fields)


def drain(queue, *plans):
    """The tickets that a run of these plans finishes."""
    taken, ask = [], requests.Next(RUN, Filters(plans=plans), supervised=True)
    while hasattr(claim := queue.operator.send(ask), "claim"):
        taken.append(settle(queue, claim).id)
    return taken


def land(queue, *tickets, **fields):
    for ticket in tickets:
        report = {"ref": f"{ticket}-commit", "branch": "night", **fields}
        settle(queue, supervised(queue, ticket), **report)


def sight(queue, ticket, state, commit=""):
    sighting = Sighting(ticket, queue.show(ticket).landed.attempt, state, commit)
    queue.operator.send(requests.ReportSightings((sighting,)))


def end_revert(queue, ticket, reason=""):
    """The revert lands, unless there is a reason why not."""
    attempt, commit = queue.show(ticket).landed.attempt, "" if reason else "undo"
    ask = requests.SettleRejection(ticket, attempt, not reason, commit, reason)
    return queue.operator.send(ask)


def ask_both(queue, query, *arguments):
    """A query's answer, which must be the same from Redis as from memory."""
    stored = queue.operator.read(lambda source, _: query(source, *arguments))
    assert stored == query(queue.state, *arguments)
    return stored
