"""What a ticket's earlier attempts mean for this one. There is no I/O here."""

import hashlib
from collections.abc import Iterable, Sequence

from dispatcher.git.kept import Kept, stem_for
from dispatcher.run.policy import goes_on
from events.attempts import Attempt, Outcome
from events.values import TicketId


class History:
    """The attempts since the ticket was last done, before the one with this claim.

    They share a `key`, made from the first one's claim. That holds the time and the place in the
    log, so a reopened ticket has another key, and so has the same id in another queue.
    """

    def __init__(
        self, queue: str, ticket: TicketId, claim: str, attempts: Sequence[Attempt]
    ) -> None:
        done = [index for index, each in enumerate(attempts) if each.outcome is Outcome.DONE]
        self.attempts = attempts[done[-1] + 1 :] if done else attempts
        first = next((each.token for each in self.attempts if each.token), claim)
        self.key = _digest(queue, ticket, first)[:16]
        self.stem = stem_for(ticket, self.key)

    def ref_for(self, claim: str) -> str:
        """It follows from the claim, so it is found even if a killed run never reported it."""
        return self.stem + _digest(claim)[:6]

    def asking_for(self, digest: str) -> Attempt | None:
        """The latest attempt whose work, with this digest, awaited approval."""
        return next(
            (it for it in reversed(self.attempts) if digest and it.approval == digest), None
        )

    def to_go_on_from(self, kept: Iterable[Kept]) -> list[tuple[Attempt, Kept]]:
        """The kept work that is not to be done again, oldest first. Each builds on the last.

        That is what a split, deferred or asked attempt left, and work that was finished when its
        run ended, unless it has failed since.
        """
        by_ref = {each.ref: each for each in kept}
        found: list[tuple[Attempt, Kept]] = []
        for attempt in self.attempts:
            work = by_ref.get(self.ref_for(attempt.token))
            if attempt.outcome is Outcome.FAILED:
                found = [each for each in found if not each[1].finished]
            elif work is not None and (work.finished or goes_on(attempt)):
                found.append((attempt, work))
        return found


def _digest(*words: str) -> str:
    return hashlib.sha256("\0".join(words).encode()).hexdigest()
