"""Which agent sits at which worker. An agent needs a seat to ask for a ticket. There is no I/O."""

import math
from collections import Counter
from collections.abc import Sequence

from dispatcher.run.member import Member
from dispatcher.run.workload import Workload


class Seating:
    """Agents with the most work ahead are seated first, which keeps workers busy to the end.

    Nobody starves: an agent may be overtaken only when it has just had a turn, and only until as
    many tickets have begun as there are agents. Otherwise seats go to whoever queued first.
    """

    def __init__(self, members: Sequence[Member], workers: int, tickets: int | None = None) -> None:
        self.tickets_left = math.inf if tickets is None else tickets
        self.seated: dict[int, Member] = {}
        self.workload = Workload(members)
        self._members = members
        self._workers = workers
        self._begun = 0
        self._line: dict[Member, int] = {}  # how many tickets will have begun when each is due

    def join(self, member: Member, after_a_turn: bool = False) -> None:
        member.activity = "queued"
        self._line[member] = self._begun + len(self._members) * after_a_turn

    def deal(self) -> list[Member]:
        """Seat all who can be, and return them."""
        if len(self.seated) == self._workers:
            return []
        dealt = []
        asking = sum(member.activity == "asking" for member in self.seated.values())
        for member in sorted(self._line, key=self._precedence):
            # Each agent that asks may get a ticket, so no more may ask than there are left.
            if len(self.seated) == self._workers or asking >= self.tickets_left:
                break
            if (worker := self._worker_for(member)) is not None:
                del self._line[member]
                self.seated[worker] = member
                member.seat, member.activity = worker, "asking"
                dealt.append(member)
                asking += 1
        return dealt

    def begin(self, member: Member) -> None:
        """The seated agent has a ticket."""
        member.activity, member.last_worker = "working", member.seat
        self.tickets_left -= 1
        self._begun += 1

    def leave(self, member: Member) -> None:
        self._line.pop(member, None)
        if member.seat is not None:
            del self.seated[member.seat]
        member.seat, member.activity = None, "waiting"

    def _precedence(self, member: Member) -> float:
        is_due = self._line[member] <= self._begun
        return -math.inf if is_due else -self.workload.ahead_of(member)

    def _worker_for(self, member: Member) -> int | None:
        home = member.last_worker if member.pin is None else member.pin
        if home is not None:
            sitter = self.seated.get(home)
            if sitter is None:
                return home
            # A sitter that is only asking may leave in a moment, which is no reason to move.
            if member.pin is not None or sitter.activity == "asking":
                return None
        return self._least_wanted_worker()

    def _least_wanted_worker(self) -> int:
        live = [member for member in self._members if not member.down]
        pinned = Counter(member.pin for member in live)
        last_used = Counter(member.last_worker for member in live)
        free = (worker for worker in range(self._workers) if worker not in self.seated)
        return min(free, key=lambda worker: (pinned[worker], last_used[worker]))
