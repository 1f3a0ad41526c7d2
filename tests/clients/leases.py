"""Letting leases pass on the queue's clock, so that no test races a short one."""

from tests.harness import eventually


def lease_left(queue, ticket):
    """In seconds."""
    engine = eventually(lambda: queue.service.projector.engine)
    return (engine.leases.deadline(ticket) - engine.clock.now) / 1000


def outlive_a_lease(queue, ticket):
    """Let 80 s pass on a claim of 60 s, stopping half way until somebody has renewed it."""
    queue.advance(seconds=40)
    eventually(lambda: lease_left(queue, ticket) > 50)
    queue.advance(seconds=40)
