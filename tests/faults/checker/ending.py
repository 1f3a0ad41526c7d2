"""Whether the queue ended as its log says, with no work left undone."""

from collections import Counter

from .history import Violation


def judge_projections(history, board):
    stored = history.stored
    summary = stored["summary"] or {}
    board.pass_time(max(board.now, stored["now"]))
    counts = Counter(board.shown_status(card) for card in board.cards.values())
    workable = {card.id for card in board.cards.values() if board.is_workable(card)}
    counts["ready"] = len(board.ready())
    counts["withheld"] = len(workable) - counts["ready"]
    tickets, spent = stored["tickets"], summary.get("spent", {})
    holds = {id: ticket["hold"] for id, ticket in tickets.items() if "hold" in ticket}
    pairs = {
        "summary": ({"seq": summary.get("seq", 0)}, {"seq": len(history.log)}),
        "record of": (
            {"attempts": summary.get("attempts", 0), "tokens": spent.get("tokens_used", 0)},
            {"attempts": len(board.ended), "tokens": sum(tokens for _, tokens in board.ended)},
        ),
        "count": (+Counter(summary.get("counts")), +counts),
        "ticket": (
            {id: _stored_ticket(ticket) for id, ticket in tickets.items()},
            {id: _logged_ticket(board, card) for id, card in board.cards.items()},
        ),
        "index": (Counter(_indexed(stored["ready"], "b")), Counter(workable)),
        "offer": (
            Counter(_parent(tickets, id) for id in _indexed(stored["ready"], "k")),
            Counter(
                parent for parent, _ in {_kind(board, card) for card in board.ready()} if parent
            ),
        ),
        "hold": (
            {id: hold["holder"] for id, hold in holds.items() if hold["until"] > board.now},
            {id: hold["holder"] for id, hold in board.holds.items()},
        ),
        "affinity": (
            {pair: until for pair, until in stored["affinities"].items() if until > board.now},
            board.warm,
        ),
    }
    for kind, (found, logged) in pairs.items():
        for name in sorted(found.keys() | logged.keys()):
            if found.get(name) != logged.get(name):
                detail = f"{kind} {name} is {found.get(name)}; the log says {logged.get(name)}"
                yield Violation("projections", detail)


def judge_progress(history, board):
    if (last := history.calls[-1]).answer is None:
        yield Violation("nothing stuck", f"with the faults over, {last} got {last.error}")
    for card in board.cards.values():
        if card.claim or card.resting or board.is_ready(card):
            yield Violation("nothing stuck", f"{card} was left unfinished")


def _indexed(members, level):
    """Each ticket on offer stands at level b. At level k stands one ready ticket of each parent,
    plan and set of labels."""
    return (member.rpartition("\0")[2] for member in members if member.startswith(level))


def _parent(tickets, id):
    return tickets.get(id, {}).get("parent")


def _kind(board, card):
    return card.parent, (frozenset(card.labels), board.plan(card))


def _stored_ticket(ticket):
    return (
        ticket.get("status", "open"),
        ticket.get("parent"),
        ticket.get("priority", 2),
        list(ticket.get("labels", ())),
        ticket.get("claim", {}).get("token"),
        ticket.get("failures", 0) + ticket.get("lapses", 0),
    )


def _logged_ticket(board, card):
    token = card.claim and card.claim["token"]
    status = board.shown_status(card)
    return status, card.parent, card.priority, list(card.labels), token, card.attempts
