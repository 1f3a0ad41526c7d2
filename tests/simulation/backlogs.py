"""Backlogs for the simulator's tests and the routing benchmark."""

from pathlib import Path
from random import Random
from typing import NamedTuple

from msgspec.structs import replace

from dispatcher.imports import read_tickets
from dispatcher.simulation.model import Assumptions, modelled
from events.values import SourceTicket

SAMPLE = Path(__file__).with_name("backlog.csv")

_PRIORITY_WEIGHTS = (3, 22, 50, 20, 5)
_MEAN_CYCLE = 1_400_000  # about one agent's time for one ticket, priming and gap included


class Shape(NamedTuple):
    """`sizes` draws the epics' sizes. `blocked` is the share of tickets with a blocker."""

    sizes: object
    loose: int = 0
    blocked: float = 0.2
    steady: bool = False


def read(path, agents):
    return modelled(path.name, read_tickets(path), Assumptions(agents))


def long_tail(draw):
    return [min(60, int(2 * draw.paretovariate(1.1))) for _ in range(40)]


LIKE_THE_PUBLIC = "32 epics, 220 loose tickets"
SHAPES = {
    LIKE_THE_PUBLIC: Shape(lambda d: [d.randint(2, 11) for _ in range(32)], loose=220),
    "one huge epic, 12 small": Shape(lambda d: [150, *(d.randint(2, 6) for _ in range(12))]),
    "100 tiny epics": Shape(lambda d: [d.randint(1, 3) for _ in range(100)]),
    "4 epics": Shape(lambda d: [d.randint(5, 60) for _ in range(4)]),
    "40 uneven epics, 150 loose tickets": Shape(long_tail, loose=150),
    "30 epics, steady arrivals": Shape(
        lambda d: [d.randint(2, 12) for _ in range(30)], steady=True
    ),
}


def generated(name, assumed):
    """Most tickets share their epic's priority, and neighbouring epics overlap in age. A blocker
    is usually the sibling before, and otherwise any earlier ticket."""
    shape, draw = SHAPES[name], Random(assumed.seed)
    sizes, tickets = shape.sizes(draw), []

    def priority():
        return draw.choices(range(5), _PRIORITY_WEIGHTS)[0]

    def add(parent, priority, created_at):
        id, after = f"t{len(tickets)}", ()
        if tickets and draw.random() < shape.blocked:
            beside = tickets[-1].parent == parent and draw.random() < 0.8
            after = ((tickets[-1] if beside else draw.choice(tickets)).id,)
        tickets.append(
            SourceTicket(
                id, id, parent=parent, priority=priority, created_at=created_at, after=after
            )
        )

    for epic, size in enumerate(sizes):
        usual = priority()
        for _ in range(size):
            own = usual if draw.random() < 0.6 else priority()
            add(f"e{epic}", own, 1000 * epic + draw.randint(1, 2500))
    for _ in range(shape.loose):
        add(None, priority(), draw.randint(1, 1000 * len(sizes)))
    if shape.steady:  # about as fast as the fleet can work
        assumed = replace(assumed, arrive_every=_MEAN_CYCLE // assumed.agents)
    return modelled(name, tickets, assumed)
